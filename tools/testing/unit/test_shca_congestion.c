// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The adapter's congestion window and RTO. */
#include <stdlib.h>

#include "check.h"
#include "shca/congestion.h"

#define MS	NSEC_PER_MSEC
#define TIMEOUT	(64 * MS)

static void a_timeout_leaves_one_packet_and_slow_start_regains_half(void)
{
	struct shca_congestion cc;

	shca_congestion_init(&cc);
	shca_congestion_timeout(&cc);
	shca_congestion_timeout(&cc);
	for (u32 expected = 1; expected <= 32; expected *= 2) {
		EQUAL(cc.cwnd, expected);
		shca_congestion_acked(&cc, cc.cwnd);
	}
	EQUAL(cc.cwnd, 33);
}

static void a_sample_that_spans_a_timeout_keeps_the_threshold(void)
{
	struct shca_congestion cc;

	shca_congestion_init(&cc);
	shca_congestion_rtt_sample(&cc, MS, TIMEOUT);
	shca_congestion_timeout(&cc);
	shca_congestion_rtt_sample(&cc, TIMEOUT + MS, TIMEOUT);
	EQUAL(cc.ssthresh, 32);
	shca_congestion_rtt_sample(&cc, TIMEOUT + MS, TIMEOUT);
	EQUAL(cc.ssthresh, 4);
}

static void only_queueing_delay_shrinks_the_window(void)
{
	struct shca_congestion cc;

	shca_congestion_init(&cc);
	shca_congestion_rtt_sample(&cc, 100 * MS, TIMEOUT);
	shca_congestion_rtt_sample(&cc, 132 * MS, TIMEOUT);
	EQUAL(cc.cwnd, 64);
	CHECK(shca_congestion_rto(&cc, TIMEOUT) > 132 * MS);
	shca_congestion_rtt_sample(&cc, 140 * MS, TIMEOUT);
	EQUAL(cc.cwnd, 64 * 32 / 40);
	shca_congestion_rtt_sample(&cc, 900 * MS, TIMEOUT);
	EQUAL(cc.cwnd, 64 * 32 / 40 / 2);
}

/* The packets after the last request for an ACK are at most one less than the interval. */
static void a_shrunken_window_has_room_for_a_request_for_an_ack(void)
{
	for (u32 cwnd = 1; cwnd <= 256; cwnd++) {
		struct shca_congestion cc;
		u32 interval;

		shca_congestion_init(&cc);
		shca_congestion_rtt_sample(&cc, MS, TIMEOUT);
		cc.cwnd = cwnd;
		interval = shca_congestion_ack_interval(&cc);
		shca_congestion_rtt_sample(&cc, 900 * MS, TIMEOUT);
		CHECK(interval >= 1 && interval <= cc.cwnd);
		if (cwnd >= 32)
			EQUAL(interval, 16);
	}
}

static void the_window_and_the_rto_stay_in_bounds(void)
{
	for (int seed = 0; seed < 200; seed++) {
		u64 timeout = 4096ULL << (10 + seed % 22), rto;
		struct shca_congestion cc;

		srandom(seed);
		shca_congestion_init(&cc);
		EQUAL(shca_congestion_rto(&cc, timeout), timeout);
		for (int step = 0; step < 1000; step++) {
			int event = random() % (4 + seed);

			if (event == 0)
				shca_congestion_loss(&cc);
			else if (event == 1)
				shca_congestion_timeout(&cc);
			else if (event == 2)
				shca_congestion_rtt_sample(&cc, random() << random() % 16, timeout);
			else
				shca_congestion_acked(&cc, 1 + random() % 320);
			rto = shca_congestion_rto(&cc, timeout);
			if (!CHECK(cc.cwnd >= 1 && cc.cwnd <= 256 && cc.ssthresh >= 4) ||
			    !CHECK(rto >= timeout && rto <= 4 * timeout))
				return;
		}
	}
}

int main(void)
{
	static const struct test_case cases[] = {
		CASE(a_timeout_leaves_one_packet_and_slow_start_regains_half),
		CASE(a_sample_that_spans_a_timeout_keeps_the_threshold),
		CASE(only_queueing_delay_shrinks_the_window),
		CASE(a_shrunken_window_has_room_for_a_request_for_an_ack),
		CASE(the_window_and_the_rto_stay_in_bounds),
	};

	return run_cases(cases, ARRAY_SIZE(cases));
}
