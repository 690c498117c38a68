// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* RDS's state table, its checks of attempt numbers, and its wire formats. */
#include "check.h"
#include "rds/fsm.h"
#include "rds/rdma/private_data.h"
#include "rds/wire.h"

#define for_each_edge(state, event) \
	for (int state = RDS_IDLE; state < RDS_NR_STATES; state++) \
		for (int event = RDS_ON_DEMAND; event < RDS_NR_EVENTS; event++)

/* After a failed check, prints the cell of the table that it was about. */
static void locate(bool holds, int state, int event)
{
	if (!holds)
		printf("#   in %s on %s\n", rds_state_name(state), rds_event_name(event));
}

static bool has_link(int state)
{
	return state == RDS_UP || state == RDS_REPLACING;
}

static bool has_next_link(int state)
{
	return state == RDS_CONNECTING || state == RDS_ACCEPTING || state == RDS_REPLACING;
}

static int count(const struct rds_edge *edge, int actions)
{
	return __builtin_popcount(edge->actions & actions);
}

static void no_link_is_lost_or_closed_twice(void)
{
	for_each_edge(state, event) {
		const struct rds_edge *edge = rds_fsm_edge(state, event);
		int link = has_link(state) - count(edge, RDS_DO_CLOSE);
		int next = has_next_link(state) - count(edge, RDS_DO_ABORT_NEXT | RDS_DO_START);

		if (!edge->next)
			continue;
		locate(CHECK(link >= 0 && next >= 0), state, event);
		link += count(edge, RDS_DO_START);
		next += count(edge, RDS_DO_ACCEPT | RDS_DO_CONNECT);
		locate(CHECK(link == has_link(edge->next)), state, event);
		locate(CHECK(next == has_next_link(edge->next)), state, event);
	}
}

static void every_request_gets_one_answer(void)
{
	for_each_edge(state, event) {
		const struct rds_edge *edge = rds_fsm_edge(state, event);
		bool request = event == RDS_ON_REQUEST || event == RDS_ON_UNNUMBERED ||
			       (event == RDS_ON_OUTRANKED && state == RDS_CONNECTING);

		locate(CHECK(count(edge, RDS_DO_ACCEPT | RDS_DO_REJECT) == request), state, event);
		locate(CHECK(!request || !count(edge, RDS_DO_CLOSE)), state, event);
	}
}

static void every_close_has_a_reason_and_every_failure_a_retry(void)
{
	for_each_edge(state, event) {
		const struct rds_edge *edge = rds_fsm_edge(state, event);

		if (count(edge, RDS_DO_CLOSE | RDS_DO_ABORT_NEXT | RDS_DO_REJECT))
			locate(CHECK(edge->reason || event == RDS_ON_LOST), state, event);
		if ((event == RDS_ON_LOST && has_link(state)) ||
		    (event == RDS_ON_FAILED && has_next_link(state)))
			locate(CHECK(edge->next > RDS_IDLE && edge->next != state), state, event);
		locate(CHECK(count(edge, RDS_DO_BACKOFF) == (edge->next == RDS_WAITING)),
		       state, event);
		if (event == RDS_ON_DESTROY && state != RDS_DEAD)
			locate(CHECK(edge->next == RDS_DEAD), state, event);
	}
}

static struct rds_attempt numbered(int number)
{
	return (struct rds_attempt) { RDS_ATTEMPT_NUMBERED | (number & RDS_ATTEMPT_MASK) };
}

static void any_number_may_come_first_and_any_may_wrap(void)
{
	for (int first = 0; first < 128; first++) {
		struct rds_attempt attempt = numbered(first);
		struct rds_attempts seen = {};

		EQUAL(rds_attempts_check(&seen, attempt, 0), RDS_OK);
		EQUAL(rds_attempts_check(&seen, attempt, 0), RDS_OK);
		rds_attempts_reject(&seen, attempt, 0);
		EQUAL(rds_attempts_check(&seen, attempt, 0), RDS_WHY_REPEATED);
		rds_attempt_advance(&attempt);
		EQUAL(attempt.number, 0x80 + (first + 1) % 128);
		EQUAL(rds_attempts_check(&seen, attempt, 0), RDS_OK);
		EQUAL(rds_attempts_check(&seen, numbered(first), 0), RDS_WHY_STALE);
		EQUAL(rds_attempts_check(&seen, numbered(first - 15), 0), RDS_WHY_STALE);
		rds_attempts_reject(&seen, numbered(first), 0);
		EQUAL(rds_attempts_check(&seen, attempt, 0), RDS_OK);
		EQUAL(rds_attempts_check(&seen, numbered(first - 16), 0), RDS_OK);
	}
}

static void a_rejection_expires_with_its_epoch_or_after_10_s(void)
{
	struct rds_attempt first = numbered(1), restarted = { first.number, 7 };
	struct rds_attempts seen = {}, copy;

	rds_attempts_check(&seen, first, 0);
	rds_attempts_reject(&seen, first, 0);
	EQUAL(rds_attempts_check(&seen, (struct rds_attempt) { 1 }, 0), RDS_OK);
	EQUAL(rds_attempts_check(&seen, first, 9 * NSEC_PER_SEC), RDS_WHY_REPEATED);
	copy = seen;
	EQUAL(rds_attempts_check(&copy, restarted, 0), RDS_OK);
	EQUAL(rds_attempts_check(&seen, first, 10 * NSEC_PER_SEC), RDS_OK);
}

static void a_header_has_its_layout_and_its_checksum(void)
{
	static const u8 bytes[48] = { [7] = 1, [15] = 2, [19] = 3, 0, 4, 0, 5, 6, [32] = 3,
				      0, 0, 0, 7, 0, 0, 0, 3 };
	struct rds_hdr_info hdr = { 1, 3, 4, 5, .rdma_cookie = 0x300000007, .flags = 6 };
	struct rds_header header;

	rds_header_build(&header, &hdr);
	CHECK(rds_header_csum_ok(&header));
	rds_header_set_ack_csum(&header, 2);
	CHECK(!memcmp(&header, bytes, 30) && !memcmp(header.extensions, bytes + 32, 16));
	EQUAL(be16toh(header.checksum), 0xffff - (1 + 2 + 3 + 4 + 5 + 0x600 + 0xd00));
	for (size_t bit = 0; bit < 8 * sizeof(header); bit++) {
		struct rds_header bad = header;

		((u8 *)&bad)[bit / 8] ^= 1 << bit % 8;
		CHECK(!rds_header_csum_ok(&bad));
	}
}

static void a_handshake_and_a_hold_have_their_layouts(void)
{
	struct rds_hdr_info hdr = { .npaths = 8, .generation = 0x01020304, .indexed = true }, again;
	struct rds_header header;

	rds_header_build(&header, &hdr);
	CHECK(!memcmp(header.extensions, (u8[16]) { 5, 0, 8, 6, 1, 2, 3, 4, 8, 0 }, 16));
	EQUAL(rds_header_parse(&again, &header), RDS_OK);
	CHECK(again.npaths == 8 && again.generation == 0x01020304 && again.indexed);

	hdr = (struct rds_hdr_info) { .hold = 0x0100000000000002 };
	rds_header_build(&header, &hdr);
	CHECK(!memcmp(header.extensions, (u8[16]) { 15, 1, 0, 0, 0, 0, 0, 0, 2 }, 16));
	EQUAL(rds_header_parse(&again, &header), RDS_OK);
	CHECK(again.hold == hdr.hold);
}

/* Linux 7.3 may put the count of RDMA bytes beside the key that the operation used. */
static void a_key_is_found_behind_a_count_of_rdma_bytes(void)
{
	struct rds_header header = { .extensions = { 4, 0, 0, 16, 0, 1, 0, 0, 0, 2, 0, 0, 0, 7 } };
	struct rds_hdr_info hdr;

	EQUAL(rds_header_parse(&hdr, &header), RDS_OK);
	EQUAL(hdr.used_rkey, 7);
}

static void the_attempt_number_follows_the_tos(void)
{
	struct rds_private_data pdata = { .version = RDS_VERSION_3_1, .tos = 9,
					  .attempt = numbered(5) };
	u8 bytes[RDS_PRIVATE_DATA_MAX];

	EQUAL(rds_private_data_build(bytes, &pdata, false), 32);
	CHECK(!memcmp(bytes + 8, (u8[24]) { 3, 1, 0, 3, 9, 0x85 }, 24));
	EQUAL(rds_private_data_parse(&pdata, bytes, 31, false), RDS_WHY_BAD_TERMS);
	EQUAL(rds_private_data_build(bytes, &pdata, true), 56);
	CHECK(!memcmp(bytes + 32, (u8[24]) { 3, 1, 0, 3, 9, 0x85 }, 24));
	EQUAL(rds_private_data_parse(&pdata, bytes, 55, true), RDS_WHY_BAD_TERMS);
}

int main(void)
{
	static const struct test_case cases[] = {
		CASE(no_link_is_lost_or_closed_twice),
		CASE(every_request_gets_one_answer),
		CASE(every_close_has_a_reason_and_every_failure_a_retry),
		CASE(any_number_may_come_first_and_any_may_wrap),
		CASE(a_rejection_expires_with_its_epoch_or_after_10_s),
		CASE(a_header_has_its_layout_and_its_checksum),
		CASE(a_handshake_and_a_hold_have_their_layouts),
		CASE(a_key_is_found_behind_a_count_of_rdma_bytes),
		CASE(the_attempt_number_follows_the_tos),
	};

	return run_cases(cases, ARRAY_SIZE(cases));
}
