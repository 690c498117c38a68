// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The checks of rdma_cm and an RC QP. They need one SGE, two work requests, one outstanding read
 * and no inline data. The QP's protection domain has one MR, which is the test buffer.
 */
#include "check.h"

/* The second takes two packets at the largest MTU. */
static const size_t sizes[] = { 1, 4097, RDMA_BYTES };

static struct rdma_cm_id *id;
static struct ibv_mr *mr;
static struct values remote;	/* The address and R_Key of the other end's buffer */

static void check_connect(void)
{
	id = connect_ends(!job->is_responder, 0);
}

static void post_recv(void)
{
	struct ibv_sge sge = { (uintptr_t)mr->addr, mr->length, mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

	errno = ibv_post_recv(id->qp, &wr, &bad);
	if (errno)
		fail("ibv_post_recv: %m");
}

static void post_and_complete(enum ibv_wr_opcode opcode, size_t size)
{
	struct ibv_sge sge = { (uintptr_t)mr->addr, size, mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge, .num_sge = size ? 1 : 0, .opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED, .wr.rdma = { remote.first, remote.second },
	};

	errno = ibv_post_send(id->qp, &wr, &bad);
	if (errno)
		fail("ibv_post_send: %m");
	require_success(next_completion(id));
}

/* An empty send follows a write, because only a completion shows the target that data is placed. */
static void transfer(enum ibv_wr_opcode opcode, size_t size, bool is_requester)
{
	bool is_read = opcode == IBV_WR_RDMA_READ, is_source = is_requester != is_read;
	size_t sent = opcode == IBV_WR_SEND ? size : 0, received;

	prepare_buffer(is_source);
	if (!is_requester && !is_read)
		post_recv();
	exchange(0, 0);
	if (is_requester) {
		post_and_complete(opcode, size);
		if (opcode == IBV_WR_RDMA_WRITE)
			post_and_complete(IBV_WR_SEND, 0);
	} else if (!is_read) {
		received = require_success(next_completion(id)).byte_len;
		if (received != sent)
			fail("the completion has %zu bytes, and should have %zu", received, sent);
	}
	if (!is_source)
		verify_buffer(size);
	exchange(0, 0);
}

/* The client goes first, as iWARP requires. */
static void transfer_both_ways(enum ibv_wr_opcode opcode, const char *name)
{
	for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
		bool by_responder = i % 2;

		step("the %s's %zu-byte %s", by_responder ? "responder" : "client", sizes[i / 2],
		     name);
		transfer(opcode, sizes[i / 2], by_responder == job->is_responder);
	}
	detail("up to %u bytes, by each end", RDMA_BYTES);
}

static void check_send(void)
{
	mr = register_buffer(id, alloc_buffer(RDMA_BYTES), RDMA_BYTES, true);
	remote = exchange((uintptr_t)mr->addr, mr->rkey);
	transfer_both_ways(IBV_WR_SEND, "send");
}

static void check_write(void)
{
	transfer_both_ways(IBV_WR_RDMA_WRITE, "write");
}

static void check_read(void)
{
	transfer_both_ways(IBV_WR_RDMA_READ, "read");
}

static void check_disconnect(void)
{
	double began = now();

	step("disconnecting");
	if (!job->is_responder && rdma_disconnect(id))
		fail("rdma_disconnect: %m");
	expect_event(id, RDMA_CM_EVENT_DISCONNECTED);
	/* This sends the DREP. On iWARP the connection has already gone, and the call may fail. */
	if (job->is_responder)
		rdma_disconnect(id);
	detail("%.1f ms", 1000 * (now() - began));
}

const struct check verbs_suite[] = {
	{ "connect", check_connect }, { "send", check_send }, { "rdma-write", check_write },
	{ "rdma-read", check_read }, { "disconnect", check_disconnect }, {}
};
