// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An RC or UC QP against a script. */
#include <sys/socket.h>

#include "script.h"

static void dropped_as(const char *reason, uint32_t damage)
{
	long before = counter(&a, reason);

	send_with(damage);
	if (!counter_reaches(&a, reason, before + 1))
		CHECK(!puts(reason));
	begin(SEND_ONLY, 0);
}

CASE(a_bad_packet_is_counted_by_its_reason)
{
	start();
	post_recv(&a, 0, 0, 2 * MTU);
	begin(SEND_ONLY, 0);
	dropped_as("bad_icrc", 0x100);
	out[BTH] = 0x15;
	dropped_as("bad_opcode", 0);
	out[BTH] = 0x82;
	dropped_as("bad_opcode", 0);
	out[BTH + 1] = 1;
	dropped_as("bad_header", 0);
	out_size -= 4;
	dropped_as("bad_length", 0);
	out[BTH + 1] = 3 << 4;
	dropped_as("bad_length", 0);
	out[BTH] = WRITE_ONLY;
	dropped_as("bad_length", 0);
	payload(0, MTU + 1);
	dropped_as("bad_length", 0);
	out[BTH + 7] ^= 1;
	dropped_as("unknown_qp", 0);
	set(BTH + 4, 0xffffff, 4);
	dropped_as("wrong_destination", 0);
	out[BTH] |= UC;
	dropped_as("wrong_transport", 0);
	out[BTH + 3] = 1;
	dropped_as("bad_pkey", 0);
	out[IP + 15]++;
	dropped_as("wrong_source", 0);
	out[BTH] = ACK;
	put(0, 4);
	dropped_as("stale_response", 0);
	EXPECT_NOTHING();

	/*
	 * The ICRC omits fields that a router may change. A limited P_Key member may reach a full
	 * one.
	 */
	set(IP + 1, 0xb9, 1);
	set(BTH + 2, 0x7fffc0, 3);
	SEND();
	EXPECT_ACK(ACKED, 0);
	COMPLETES(&a, SUCCESS);
}

CASE(a_cnp_is_no_error)
{
	long errors = counter(&a, "bad_opcode");

	start();
	begin(0x81, 0);
	out[BTH + 4] = 0x40;
	payload(0, 16);
	SEND();
	EXPECT_NOTHING();
	EQUAL(counter(&a, "bad_opcode"), errors);
	CHECK(counter_reaches(&a, "rx_cnp", 1));
}

/* The link is too slow for the read's response, and 256 requests can wait behind that. */
CASE(requests_behind_a_slow_read_wait_or_are_asked_for_again)
{
	const int replies = BUFFER / MTU;

	start();
	OK(setsockopt(wire, SOL_SOCKET, SO_RCVBUFFORCE, &(int){ 1 << 24 }, sizeof(int)));
	OK(system("tc -n hawser0 qdisc add dev v root tbf rate 80kbit burst 2k limit 1m"));
	begin(READ, 0);
	reth(0, BUFFER);
	SEND();
	memset(a.bytes + BUFFER - 300, 0, 300);
	for (int i = 0; i < 300; i++) {
		begin(WRITE_ONLY, replies + i);
		reth(BUFFER - 300 + i, 1);
		payload(1, 1);
		SEND();
	}
	OK(system("tc -n hawser0 qdisc change dev v root tbf rate 1gbit burst 1m limit 1m"));
	for (int psn = 0; psn < replies; psn++)
		EQUAL(receive() % 1000, psn);
	CHECK(!memchr(in + BODY + 4 + MTU - 300, 1, 300));
	do
		EQUAL(receive() / 1000, ACK);
	while (in[BODY] == ACKED);
	EQUAL(in[BODY], SEQUENCE);
	EQUAL((got(BTH + 9, 3) - FIRST_PSN) & 0xffffff, replies + 256);
	CHECK(a.bytes[BUFFER - 300 + 255] && !a.bytes[BUFFER - 300 + 256]);
	OK(system("tc -n hawser0 qdisc del dev v root"));
}

/* A new QP of @user's, with 256 writes behind a read that the link holds up. */
static struct ibv_qp *backlog_requests_as(uid_t user)
{
	OK(setreuid(user, 0));
	a.qp = NULL;
	start();
	OK(setreuid(0, 0));
	begin(READ, 0);
	reth(0, BUFFER);
	SEND();
	for (int i = 0; i < 256; i++) {
		begin(WRITE_ONLY, BUFFER / MTU + i);
		reth(0, 0);
		SEND();
	}
	return a.qp;
}

CASE(one_user_cannot_take_the_whole_backlog_behind_reads)
{
	long refused = counter(&a, "no_hold");
	struct ibv_qp *greedy[4096 / 256 + 1];

	OK(system("tc -n hawser0 qdisc add dev v root tbf rate 8kbit burst 2k limit 9m"));
	for (size_t i = 0; i < ARRAY_SIZE(greedy); i++)
		greedy[i] = backlog_requests_as(1001);
	CHECK(counter_reaches(&a, "no_hold", refused + 256));
	backlog_requests_as(1002);
	/* What a destroyed QP held is its user's again. */
	OK(ibv_destroy_qp(greedy[0]));
	OK(ibv_destroy_qp(a.qp));
	greedy[0] = backlog_requests_as(1001);
	EQUAL(counter(&a, "no_hold"), refused + 256);
	for (size_t i = 0; i < ARRAY_SIZE(greedy); i++)
		OK(ibv_destroy_qp(greedy[i]));
	a.qp = NULL;
	OK(system("tc -n hawser0 qdisc del dev v root"));
}

CASE(duplicates_of_backlogged_requests_draw_no_nak)
{
	const int replies = BUFFER / MTU, writes = 200;

	start();
	OK(setsockopt(wire, SOL_SOCKET, SO_RCVBUFFORCE, &(int){ 1 << 24 }, sizeof(int)));
	OK(system("tc -n hawser0 qdisc add dev v root tbf rate 80kbit burst 2k limit 1m"));
	begin(READ, 0);
	reth(0, BUFFER);
	SEND();
	for (int i = 0; i < 2 * writes; i++) {
		begin(WRITE_ONLY, replies + i % writes);
		reth(0, 1);
		payload(1, 1);
		SEND();
	}
	OK(system("tc -n hawser0 qdisc change dev v root tbf rate 1gbit burst 1m limit 1m"));
	for (int psn = 0; psn < replies; psn++)
		EQUAL(receive() % 1000, psn);
	do {
		EQUAL(receive() / 1000, ACK);
		EQUAL(in[BODY], ACKED);
	} while (((got(BTH + 9, 3) - FIRST_PSN) & 0xffffff) != replies + writes - 1);
	while (is_readable(wire, QUIET_MS)) {
		EQUAL(receive() / 1000, ACK);
		EQUAL(in[BODY], ACKED);
	}
	OK(system("tc -n hawser0 qdisc del dev v root"));
}

CASE(a_gap_gets_one_nak_and_a_duplicate_is_not_redone)
{
	start();
	post_recv(&a, 0, 0, 10);
	post_recv(&a, 1, 10, 10);
	send_data(SEND_ONLY, 1, 'b', 1);
	EXPECT_ACK(SEQUENCE, 0);
	send_data(SEND_ONLY, 2, 'c', 1);
	EXPECT_NOTHING();
	send_data(SEND_ONLY, 0, 'a', 1);
	EXPECT_ACK(ACKED, 0);
	send_data(SEND_ONLY, 0, 'x', 1);
	EXPECT_ACK(ACKED, 0);
	send_data(SEND_ONLY, 1, 'b', 1);
	EXPECT_ACK(ACKED, 1);
	EQUAL(got(BODY + 1, 3), 2);
	CHECK(a.bytes[0] == 'a' && a.bytes[10] == 'b');
	send_data(SEND_ONLY, 2, 'c', 1);
	EXPECT_ACK(0x20 + params.min_rnr_timer, 2);
}

CASE(a_repeated_read_is_redone_and_an_atomic_is_not)
{
	start();
	*(uint64_t *)a.bytes = 40;
	for (int i = 0; i < 2; i++) {
		begin(FETCH_ADD, 0);
		reth(0, 0);
		put(2, 4);
		put(0, 8);
		SEND();
		EXPECT(ATOMIC_ACK, 0);
		EQUAL(got(BODY + 4, 8), 40);
	}
	EQUAL(*(uint64_t *)a.bytes, 42);

	begin(READ, 1);
	reth(0, 2 * MTU + 1);
	SEND();
	EXPECT(REPLY_FIRST, 1);
	EXPECT(REPLY_MIDDLE, 2);
	EXPECT(REPLY_LAST, 3);
	begin(READ, 3);
	reth(2 * MTU, 1);
	SEND();
	EXPECT(REPLY_ONLY, 3);
	EQUAL(in[BODY + 4], a.bytes[2 * MTU]);

	/* A duplicate gets no more PSNs than the read had, and no other bytes than its key's. */
	set(BODY + 12, MTU + 1, 4);
	SEND();
	begin(READ, 3);
	reth(BUFFER, 1);
	SEND();
	EXPECT_NOTHING();
	EQUAL(qp_state(&a), IBV_QPS_RTS);
}

static void is_invalid(int psn)
{
	SEND();
	EXPECT_ACK(INVALID, psn);
	CHECK(EVENTUALLY(qp_state(&a) == IBV_QPS_ERR));
	start();
}

static void write_first(uint32_t length)
{
	begin(WRITE_FIRST, 0);
	reth(0, length);
	payload(1, MTU);
}

CASE(a_message_of_the_wrong_shape_is_invalid)
{
	uint8_t beyond = a.bytes[MTU + 4] = 0;

	start();
	begin(SEND_MIDDLE, 0);
	payload(1, MTU);
	is_invalid(0);
	begin(SEND_FIRST, 0);
	payload(1, MTU - 4);
	is_invalid(0);
	write_first(MTU);
	is_invalid(0);
	begin(READ, 0);
	reth(0, 0x80000001);
	is_invalid(0);

	for (int i = 0; i < 4; i++) {
		static const int opcodes[] = { WRITE_LAST, WRITE_LAST, SEND_LAST, SEND_ONLY };
		static const int lengths[] = { 5, 3, 4, 4 };

		write_first(MTU + 4);
		SEND();
		EXPECT_ACK(ACKED, 0);
		begin(opcodes[i], 1);
		payload(1, lengths[i]);
		is_invalid(1);
	}
	EQUAL(a.bytes[MTU + 4], beyond);
}

CASE(uc_drops_a_message_with_a_gap_and_keeps_its_receive)
{
	start_as(IBV_QPT_UC);
	post_recv(&a, 7, 0, 3 * MTU);
	send_data(UC | SEND_FIRST, 0, 1, MTU);
	send_data(UC | SEND_LAST, 2, 1, 5);
	send_data(UC | SEND_ONLY, 9, 2, 6);
	EQUAL(next_wc(&a).byte_len, 6);
	EXPECT_NOTHING();
}

static void respond(uint8_t opcode, int psn, uint8_t syndrome, size_t length)
{
	begin(opcode, psn);
	if (opcode != REPLY_MIDDLE)
		put((uint32_t)syndrome << 24, 4);
	payload(psn, length);
	SEND();
}

CASE(a_nak_acknowledges_and_the_rest_is_retransmitted)
{
	start();
	post(&a, request(IBV_WR_SEND, 0, 1));
	post(&a, request(IBV_WR_SEND, 0, 2 * MTU + 1));
	EXPECT(SEND_ONLY, 0);
	EXPECT(SEND_FIRST, 1);
	EXPECT(SEND_MIDDLE, 2);
	EXPECT(SEND_LAST, 3);
	respond(ACK, 4, ACKED, 0);
	CHECK(is_quiet(&a));
	respond(ACK, 2, SEQUENCE, 0);
	respond(ACK, 2, SEQUENCE, 0);
	COMPLETES(&a, SUCCESS);
	EXPECT(SEND_MIDDLE, 2);
	OK(memcmp(in + BODY, a.bytes + MTU, MTU));
	EXPECT(SEND_LAST, 3);
	EXPECT_NOTHING();
	respond(ACK, 3, 0x05, 0);
	COMPLETES(&a, SUCCESS);
}

CASE(after_a_lost_response_the_rest_of_the_read_is_requested)
{
	start();
	post(&a, request(IBV_WR_RDMA_READ, 0, 3 * MTU));
	post(&a, request(IBV_WR_SEND, 9000, 1));
	EXPECT(READ, 0);
	EXPECT(SEND_ONLY, 3);
	respond(REPLY_FIRST, 0, ACKED, MTU);
	respond(REPLY_LAST, 2, ACKED, MTU);
	respond(ACK, 3, ACKED, 0);
	EXPECT(READ, 1);
	EQUAL(got(BODY, 8), (uintptr_t)b.bytes + MTU);
	EQUAL(got(BODY + 12, 4), 2 * MTU);
	EXPECT(SEND_ONLY, 3);
	CHECK(is_quiet(&a));
	/* rxe resumes a read in the middle. */
	respond(REPLY_MIDDLE, 1, ACKED, MTU);
	respond(REPLY_LAST, 2, ACKED, MTU);
	COMPLETES(&a, SUCCESS);
	CHECK(a.bytes[0] == 0 && a.bytes[MTU] == 1 && a.bytes[3 * MTU - 1] == 2);
}

CASE(outstanding_reads_stay_within_max_rd_atomic)
{
	start();
	for (int i = 0; i <= params.max_rd_atomic; i++)
		post(&a, request(IBV_WR_RDMA_READ, 0, 4));
	for (int i = 0; i < params.max_rd_atomic; i++)
		EXPECT(READ, i);
	EXPECT_NOTHING();
	respond(REPLY_ONLY, 0, ACKED, 4);
	EXPECT(READ, params.max_rd_atomic);
}

CASE(each_refusal_and_each_bad_response_has_its_status)
{
	static const struct {
		int request, opcode, syndrome, length, status;
	} tries[] = {
		{ IBV_WR_SEND, ACK, INVALID, 0, IBV_WC_REM_INV_REQ_ERR },
		{ IBV_WR_SEND, ACK, ACCESS, 0, IBV_WC_REM_ACCESS_ERR },
		{ IBV_WR_SEND, ACK, OPERATION, 0, IBV_WC_REM_OP_ERR },
		{ IBV_WR_SEND, ACK, 0x7f, 0, IBV_WC_BAD_RESP_ERR },
		{ IBV_WR_SEND, REPLY_ONLY, ACKED, 8, IBV_WC_BAD_RESP_ERR },
		{ IBV_WR_RDMA_READ, REPLY_ONLY, ACKED, 9, IBV_WC_BAD_RESP_ERR },
		{ IBV_WR_RDMA_READ, REPLY_ONLY, ACKED, 7, IBV_WC_BAD_RESP_ERR },
		{ IBV_WR_RDMA_READ, ATOMIC_ACK, ACKED, 8, IBV_WC_BAD_RESP_ERR },
		{ IBV_WR_ATOMIC_FETCH_AND_ADD, REPLY_ONLY, ACKED, 8, IBV_WC_BAD_RESP_ERR },
	};

	memset(a.bytes, 0xee, 16);
	for (size_t i = 0; i < ARRAY_SIZE(tries); i++) {
		start();
		post(&a, request(tries[i].request, 0, 8));
		receive();
		respond(tries[i].opcode, 0, tries[i].syndrome, tries[i].length);
		EQUAL(next_wc(&a).status, tries[i].status);
		CHECK(!memchr(a.bytes, 0, 16));
	}
}

/* Random packets with a valid ICRC and rkey, for an MR with guard bytes on both sides. */
CASE(noise_touches_only_what_its_key_allows)
{
	long seen = counter(&a, "bad_rkey") + counter(&a, "bad_request");
	long damaged = counter(&a, "bad_icrc");
	struct ibv_wc wc;

	memcpy(b.bytes, a.bytes, BUFFER);
	CHECK(a.mr = ibv_reg_mr(a.pd, a.bytes + 4096, 4096, ALL_ACCESS));
	for (int round = 0; round < 150; round++) {
		start();
		post_recv(&a, 0, 4096, 2000);
		post(&a, request(IBV_WR_RDMA_READ, 5000, 2000));
		for (int psn = 0; psn < 6; psn++) {
			static const int lengths[] = { 0, 12, MTU, MTU - 16 };
			uint16_t draws[6];

			randomize(draws, sizeof(draws));
			begin(draws[0] % 24, psn - draws[1] % 3 / 2);
			reth(3500 + draws[2] % 5000, draws[3] % 2 ? MTU : draws[3] % 5000);
			payload(draws[4],
				draws[5] % 5 < 4 ? lengths[draws[5] % 5] : draws[4] % MTU);
			SEND();
		}
		/* Packets keep their order, so the others have come once this is counted. */
		begin(SEND_ONLY, 0);
		send_with(0x100);
		CHECK(EVENTUALLY(counter(&a, "bad_icrc") > damaged + round));
		qp_move(&a, IBV_QPS_RESET);
		while (ibv_poll_cq(a.cq, 1, &wc))
			;
	}
	CHECK(counter(&a, "bad_rkey") + counter(&a, "bad_request") > seen + 50);
	OK(memcmp(a.bytes, b.bytes, 4096));
	OK(memcmp(a.bytes + 8192, b.bytes + 8192, BUFFER - 8192));
}
