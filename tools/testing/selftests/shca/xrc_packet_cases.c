// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An XRC QP against a script. */
#include <signal.h>
#include <sys/wait.h>

#include "script.h"

#define EXPECT_XRC_ACK(syndrome, psn) \
	do { EXPECT(XRC | ACK, psn); EQUAL(in[BODY], syndrome); } while (0)

static void begin_for(uint32_t srqn, uint8_t opcode, int psn)
{
	begin(XRC | opcode, psn);
	put(srqn, 4);
}

static void send_to(uint32_t srqn, uint8_t opcode, int psn, uint8_t fill, size_t length)
{
	begin_for(srqn, opcode, psn);
	payload(fill, length);
	SEND();
}

/* The target is a's. Both ends have an SRQ in its domain, with a receive. */
static void start_target(void)
{
	xrcd_open(&a, XRCD_FILE);
	xrcd_open(&b, XRCD_FILE);
	xrc_srq_create(&b);
	start_as(IBV_QPT_XRC_RECV);
	memset(a.bytes, 0, 3 * MTU);
	memset(b.bytes, 0, 3 * MTU);
	post_recv(&a, 1, 0, 3 * MTU);
	post_recv(&b, 2, 0, 3 * MTU);
}

static void begin_message(uint32_t srqn)
{
	send_to(srqn, SEND_FIRST, 0, 'x', MTU);
	EXPECT_XRC_ACK(ACKED, 0);
}

static void rest_is_refused(uint32_t srqn)
{
	send_to(srqn, SEND_LAST, 1, 'y', 4);
	EXPECT_XRC_ACK(INVALID, 1);
	EQUAL(next_event(&a), IBV_EVENT_QP_ACCESS_ERR);
	CHECK(EVENTUALLY(qp_state(&a) == IBV_QPS_ERR));
	CHECK(!memchr(a.bytes, 'y', 3 * MTU) && !memchr(b.bytes, 'y', 3 * MTU));
}

static void still_has_its_receive(struct end *end, uint64_t id)
{
	CHECK(is_quiet(end));
	start_as(IBV_QPT_XRC_RECV);
	send_to(end->srqn, SEND_ONLY, 0, 'z', 4);
	EXPECT_XRC_ACK(ACKED, 0);
	EQUAL(next_wc(end).wr_id, id);
	EQUAL(end->bytes[0], 'z');
}

CASE(every_xrc_request_names_its_srq)
{
	static const struct {
		int request, length, opcode, packets;
	} tries[] = {
		{ IBV_WR_SEND, 2 * MTU + 1, SEND_FIRST, 3 },
		{ IBV_WR_SEND_WITH_INV, 4, SEND_ONLY_INV, 1 },
		{ IBV_WR_RDMA_WRITE, 2 * MTU + 1, WRITE_FIRST, 3 },
		{ IBV_WR_RDMA_WRITE_WITH_IMM, 4, WRITE_ONLY_IMM, 1 },
		{ IBV_WR_RDMA_READ, 4, READ, 1 },
		{ IBV_WR_ATOMIC_FETCH_AND_ADD, 8, FETCH_ADD, 1 },
	};
	int psn = 0;

	start_as(IBV_QPT_XRC_SEND);
	for (size_t i = 0; i < ARRAY_SIZE(tries); i++) {
		b.srqn = 0x123400 + i;
		post(&a, request(tries[i].request, 0, tries[i].length));
		for (int packet = 0; packet < tries[i].packets; packet++) {
			EXPECT(XRC | (tries[i].opcode + packet), psn++);
			EQUAL(got(BODY, 4), b.srqn);
			CHECK(i < 2 || packet || got(BODY + 4, 8) == (uintptr_t)b.bytes);
		}
	}
	/* After a NAK, each retransmitted request has its own SRQ number again. */
	begin(XRC | ACK, 3);
	put(SEQUENCE << 24, 4);
	SEND();
	COMPLETES(&a, SUCCESS);
	EXPECT(XRC | SEND_ONLY_INV, 3);
	EQUAL(got(BODY, 4), 0x123401);
}

CASE(an_xrc_qp_drops_packets_of_the_other_direction)
{
	long before = counter(&a, "wrong_transport");

	start_as(IBV_QPT_XRC_SEND);
	send_to(xrc_srq_create(&a), SEND_ONLY, 0, 'x', 4);
	CHECK(counter_reaches(&a, "wrong_transport", before + 1));
	start_as(IBV_QPT_XRC_RECV);
	send_to(0, ACK, 0, 0, 0);
	send_data(SEND_ONLY, 0, 'x', 4);
	CHECK(counter_reaches(&a, "wrong_transport", before + 3));
	EXPECT_NOTHING();
}

CASE(xrc_duplicates_are_answered_as_rcs_are)
{
	start_target();
	for (int i = 0; i < 2; i++) {
		begin_for(a.srqn, FETCH_ADD, 0);
		reth(0, 0);
		put(2, 4);
		put(0, 8);
		SEND();
		EXPECT(XRC | ATOMIC_ACK, 0);
		EQUAL(got(BODY + 4, 8), 0);
		begin_for(a.srqn, READ, 1);
		reth(0, MTU + 1);
		SEND();
		EXPECT(XRC | REPLY_FIRST, 1);
		EQUAL(in[BODY + 4], 2);
		EXPECT(XRC | REPLY_LAST, 2);
	}
	/* A read stays with its SRQ, and an out-of-sequence packet cannot fail the QP. */
	set(BODY, b.srqn, 4);
	SEND();
	EXPECT_NOTHING();
	send_to(0, SEND_ONLY, 0, 'x', 4);
	EXPECT_XRC_ACK(ACKED, 2);
	send_to(0, SEND_ONLY, 4, 'x', 4);
	EXPECT_XRC_ACK(SEQUENCE, 3);
	send_to(b.srqn, SEND_ONLY, 3, 'x', 4);
	EXPECT_XRC_ACK(ACKED, 3);
	EQUAL(next_wc(&b).qp_num, a.qp->qp_num);
	send_to(b.srqn, SEND_ONLY, 4, 'x', 4);
	EXPECT_XRC_ACK(0x20 + params.min_rnr_timer, 4);
}

CASE(an_xrc_send_keeps_to_its_srq)
{
	start_target();
	begin_message(a.srqn);
	rest_is_refused(b.srqn);
	COMPLETES(&a, WR_FLUSH_ERR);
	still_has_its_receive(&b, 2);
}

CASE(an_xrc_write_keeps_to_its_srq)
{
	start_target();
	begin_for(a.srqn, WRITE_FIRST, 0);
	reth(0, MTU + 4);
	payload('x', MTU);
	SEND();
	EXPECT_XRC_ACK(ACKED, 0);
	/* Another SRQ is refused even if it has the same PD. */
	send_to(xrc_srq_create(&a), WRITE_LAST, 1, 'y', 4);
	EXPECT_XRC_ACK(INVALID, 1);
	EQUAL(a.bytes[MTU], 0);
}

CASE(an_xrc_srq_is_destroyed_in_mid_message)
{
	start_target();
	begin_message(b.srqn);
	OK(ibv_destroy_srq(b.srq));
	rest_is_refused(b.srqn);
	CHECK(is_quiet(&b));
	still_has_its_receive(&a, 1);
}

CASE(an_xrc_srqs_process_is_killed_in_mid_message)
{
	uint32_t srqn;
	int ends[2];
	pid_t child;

	start_target();
	OK(pipe(ends));
	child = fork();
	if (!child) {
		end_open(&b, b.device, b.bytes);
		xrcd_open(&b, XRCD_FILE);
		xrc_srq_create(&b);
		post_recv(&b, 0, 0, 3 * MTU);
		CHECK(write(ends[1], &b.srqn, sizeof(srqn)) > 0);
		sleep(TIMEOUT_MS / 1000);
		exit(EXIT_FAILURE);
	}
	close(ends[1]);
	EQUAL(read(ends[0], &srqn, sizeof(srqn)), sizeof(srqn));
	begin_message(srqn);
	OK(kill(child, SIGKILL));
	EQUAL(waitpid(child, NULL, 0), child);
	rest_is_refused(srqn);
	still_has_its_receive(&b, 2);
}

CASE(a_destroyed_xrc_target_flushes_its_receive)
{
	start_target();
	begin_message(b.srqn);
	start_as(IBV_QPT_XRC_RECV);
	COMPLETES(&b, WR_FLUSH_ERR);
}
