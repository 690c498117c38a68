// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Timeout fields, the RTT estimate and exponential backoff. */
#include <common/backoff.h>

#include "check.h"
#include "timing.h"

#define MS	NSEC_PER_MSEC

static void fields(void)
{
	EQUAL(cm_exponent_ms(0), 1);
	EQUAL(cm_exponent_ms(8), 1);
	EQUAL(cm_exponent_ms(20), 4096);
	EQUAL(cm_exponent_ms(31), 1 << 23);
	EQUAL(cm_exponent_ms(255), 1 << 23);
}

static void ack_timeouts(void)
{
	EQUAL(cm_ack_timeout_field(15, 16), 17);
	EQUAL(cm_ack_timeout_field(15, 15), 17);
	EQUAL(cm_ack_timeout_field(15, 14), 16);
	EQUAL(cm_ack_timeout_field(15, 13), 16);
	EQUAL(cm_ack_timeout_field(15, 12), 15);
	EQUAL(cm_ack_timeout_field(31, 30), 31);
	EQUAL(cm_ack_timeout_field(0, 255), 31);
}

static void estimate_follows_the_peer(void)
{
	struct cm_rtt rtt = {};
	int i;

	EQUAL(cm_rtt_rto(&rtt, 10 * MS), CM_INITIAL_RTO);
	cm_rtt_sample(&rtt, 100 * MS);
	EQUAL(cm_rtt_rto(&rtt, 10 * MS), 300 * MS);

	for (i = 0; i < 200; i++)
		cm_rtt_sample(&rtt, MS);
	EQUAL(cm_rtt_rto(&rtt, 10 * MS) / MS, 11);

	cm_rtt_sample(&rtt, 1000 * MS);
	CHECK(cm_rtt_rto(&rtt, 10 * MS) > 1000 * MS);
}

static void backoff_doubles_within_its_bounds(void)
{
	EQUAL(backoff_delay(0, 1, 5, 64), 5);
	EQUAL(backoff_delay(5, 0, 0, 64), 5);
	EQUAL(backoff_delay(5, 3, 5, 64), 40);
	EQUAL(backoff_delay(32, 1, 5, 65), 64);
	EQUAL(backoff_delay(33, 1, 5, 65), 65);
	EQUAL(backoff_delay(1, 1, 100, 64), 64);
	for (unsigned int doublings = 23; doublings < 200; doublings++)
		EQUAL(backoff_delay(1ULL << 40, doublings, 0, KTIME_MAX), KTIME_MAX);
}

int main(void)
{
	static const struct test_case cases[] = {
		CASE(fields), CASE(ack_timeouts), CASE(estimate_follows_the_peer),
		CASE(backoff_doubles_within_its_bounds),
	};

	return run_cases(cases, ARRAY_SIZE(cases));
}
