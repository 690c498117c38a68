// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* XRC's objects and their rules. data_cases.c moves data over it. */
#include "ends.h"

/* An end like another process's: on b's adapter and XRCD, with its own PD, CQ and SRQ. */
static struct end *other_process(void)
{
	static uint8_t bytes[BUFFER];
	static struct end end;

	if (end.context)
		end_close(&end);
	end_open(&end, b.device, bytes);
	xrcd_open(&end, XRCD_FILE);
	xrc_srq_create(&end);
	return &end;
}

static void shared_pair(void)
{
	xrcd_open(&b, XRCD_FILE);
	pair(IBV_QPT_XRC_SEND);
}

static struct ibv_send_wr *request_to(struct end *end, enum ibv_wr_opcode opcode, uint32_t length)
{
	struct ibv_send_wr *wr = request(opcode, 0, length);

	wr->qp_type.xrc.remote_srqn = end->srqn;
	wr->wr.rdma.remote_addr = (uintptr_t)end->bytes;
	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		wr->wr.atomic.rkey = end->mr->rkey;
	else
		wr->wr.rdma.rkey = end->mr->rkey;
	return wr;
}

static void reaches(struct end *end)
{
	struct ibv_wc wc;

	randomize(a.bytes, 5000);
	post_recv(end, 7, 0, 5000);
	post(&a, request_to(end, IBV_WR_SEND, 5000));
	COMPLETES(&a, SUCCESS);
	wc = next_wc(end);
	OK(wc.status);
	EQUAL(wc.wr_id, 7);
	OK(memcmp(a.bytes, end->bytes, 5000));
}

/* @wr fails with @status, and no data moves. Afterwards a and b are a new pair. */
static void is_refused(struct ibv_send_wr *wr, struct end *owner, enum ibv_wc_status status)
{
	uint8_t ours[8], theirs[8];

	randomize(a.bytes, sizeof(ours));
	memcpy(ours, a.bytes, sizeof(ours));
	memcpy(theirs, owner->bytes, sizeof(theirs));
	post(&a, wr);
	EQUAL(next_wc(&a).status, status);
	EQUAL(next_event(&b), IBV_EVENT_QP_ACCESS_ERR);
	EQUAL(next_event(&b), IBV_EVENT_QP_LAST_WQE_REACHED);
	EQUAL(qp_state(&b), IBV_QPS_ERR);
	CHECK(!memcmp(ours, a.bytes, sizeof(ours)) && !memcmp(theirs, owner->bytes, sizeof(ours)));
	pair(IBV_QPT_XRC_SEND);
}

static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
					      IBV_WR_ATOMIC_FETCH_AND_ADD };

static void is_out_of_reach(struct end *end)
{
	long before = counter(&b, "bad_srq");

	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++)
		is_refused(request_to(end, opcodes[i], 8), end, IBV_WC_REM_INV_REQ_ERR);
	EQUAL(counter(&b, "bad_srq"), before + ARRAY_SIZE(opcodes));
	CHECK(is_quiet(end) && is_quiet(&b));
	reaches(&b);
}

CASE(each_xrc_message_completes_where_its_srq_does)
{
	struct end *other = other_process();

	shared_pair();
	reaches(other);
	reaches(&b);
	post(&a, request_to(other, IBV_WR_RDMA_READ, 70000));
	post(&a, request_to(&b, IBV_WR_RDMA_WRITE, 0));
	COMPLETES(&a, SUCCESS);
	COMPLETES(&a, SUCCESS);
	OK(memcmp(a.bytes, other->bytes, 70000));
	CHECK(is_quiet(other) && is_quiet(&b));
}

CASE(an_empty_xrc_srq_is_waited_for)
{
	long before = counter(&a, "rnr_nak");

	pair(IBV_QPT_XRC_SEND);
	post(&a, request(IBV_WR_SEND, 0, 3000));
	CHECK(EVENTUALLY(counter(&a, "rnr_nak") > before));
	post_recv(&b, 0, 0, 3000);
	COMPLETES(&a, SUCCESS);
	EQUAL(next_wc(&b).byte_len, 3000);
}

CASE(an_xrc_srq_that_has_gone_is_refused)
{
	struct end *other = other_process();

	shared_pair();
	reaches(other);
	OK(ibv_destroy_srq(other->srq));
	is_out_of_reach(other);
}

CASE(an_xrc_srq_of_another_domain_is_refused)
{
	struct end *other = other_process();

	pair(IBV_QPT_XRC_SEND);
	post_recv(other, 0, 0, 8);
	is_out_of_reach(other);
}

/* A plain SRQ has no number. The nearest thing that a program could use is its handle. */
CASE(a_plain_srq_is_refused_to_xrc)
{
	struct end *other = other_process();

	shared_pair();
	CHECK(other->srq = ibv_create_srq(other->pd,
					  &(struct ibv_srq_init_attr) { .attr = { DEPTH, 3 } }));
	post_recv(other, 0, 0, 8);
	EQUAL(ibv_get_srq_num(other->srq, &other->srqn), EOPNOTSUPP);
	other->srqn = other->srq->handle;
	is_out_of_reach(other);
}

CASE(an_xrc_key_must_be_of_the_srqs_pd)
{
	struct end *other = other_process();
	struct ibv_send_wr *wr;

	shared_pair();
	for (size_t i = 1; i < ARRAY_SIZE(opcodes); i++) {
		wr = request_to(other, opcodes[i], 8);
		wr->qp_type.xrc.remote_srqn = b.srqn;
		is_refused(wr, other, IBV_WC_REM_ACCESS_ERR);
	}

	b.bytes = other->bytes;
	b.mr = other->mr;
	b.bytes[0] = ~a.bytes[0];
	post_recv(&b, 0, 0, 8);
	post(&a, request(IBV_WR_SEND, 0, 8));
	COMPLETES(&a, REM_OP_ERR);
	COMPLETES(&b, LOC_PROT_ERR);
	CHECK(b.bytes[0] != a.bytes[0]);
}

static struct ibv_send_wr bind_request(struct end *end, struct ibv_mw *mw)
{
	mw->rkey = ibv_inc_rkey(mw->rkey);
	return (struct ibv_send_wr) {
		.opcode = IBV_WR_BIND_MW,
		.send_flags = IBV_SEND_SIGNALED,
		.bind_mw = { mw, mw->rkey, { end->mr, (uintptr_t)end->bytes, 100, REMOTE } },
	};
}

CASE(xrc_takes_type_1_windows_and_refuses_type_2)
{
	struct ibv_mw *first = ibv_alloc_mw(b.pd, IBV_MW_TYPE_1);
	struct ibv_mw *second = ibv_alloc_mw(b.pd, IBV_MW_TYPE_2);
	struct ibv_send_wr *wr, bind = bind_request(&b, second);

	pair(IBV_QPT_RC);
	post(&b, &bind);
	COMPLETES(&b, SUCCESS);
	bind = bind_request(&b, first);
	post(&b, &bind);
	COMPLETES(&b, SUCCESS);

	pair(IBV_QPT_XRC_SEND);
	wr = request(IBV_WR_RDMA_WRITE, 0, 8);
	wr->wr.rdma.rkey = first->rkey;
	post(&a, wr);
	COMPLETES(&a, SUCCESS);
	wr->wr.rdma.rkey = second->rkey;
	is_refused(wr, &b, IBV_WC_REM_ACCESS_ERR);

	post_recv(&b, 0, 0, 0);
	wr = request(IBV_WR_SEND_WITH_INV, 0, 0);
	wr->invalidate_rkey = second->rkey;
	post(&a, wr);
	COMPLETES(&a, REM_ACCESS_ERR);
	COMPLETES(&b, LOC_ACCESS_ERR);

	pair(IBV_QPT_XRC_SEND);
	bind = bind_request(&a, ibv_alloc_mw(a.pd, IBV_MW_TYPE_2));
	post(&a, &bind);
	COMPLETES(&a, MW_BIND_ERR);
}

/* Within one adapter the target has taken a receive before the sender's key is found dead. */
CASE(an_xrc_send_that_never_left_binds_nothing)
{
	struct end *other = other_process();

	shared_pair();
	post(&a, request(IBV_WR_SEND, 0, 8));
	CHECK(is_quiet(&a));
	OK(ibv_dereg_mr(a.mr));
	/*
	 * Between two adapters, a retransmission may have left before the MR went. A receive would
	 * rightly take it, and the send would succeed, so only one adapter can show this order.
	 */
	if (!strcmp(a.device, b.device))
		post_recv(&b, 0, 0, 8);
	COMPLETES(&a, LOC_PROT_ERR);

	CHECK(a.mr = ibv_reg_mr(a.pd, a.bytes, BUFFER, ALL_ACCESS));
	qp_move(&a, IBV_QPS_RESET);
	qp_to_rtr(&a, b.address, b.qp->qp_num);
	qp_to_rts(&a);
	reaches(other);
}

CASE(an_xrc_target_outlives_its_creator)
{
	struct end *other = other_process();
	struct ibv_qp *handle;
	uint32_t qpn;

	shared_pair();
	qpn = b.qp->qp_num;
	CHECK(handle = target_open(other, qpn));
	end_close(&b);
	end_open(&b, b.device, b.bytes);
	reaches(other);
	EQUAL(ibv_attach_mcast(handle, &(union ibv_gid) { { 0xff } }, 0xc000), EINVAL);
	EQUAL(ibv_detach_mcast(handle, &(union ibv_gid) { { 0xff } }, 0xc000), EINVAL);

	/* Only its own domain opens it, and only while someone holds it. */
	xrcd_open(&b, NULL);
	CHECK(!target_open(&b, qpn));
	OK(ibv_modify_qp(handle, &(struct ibv_qp_attr) { .qp_state = IBV_QPS_ERR }, IBV_QP_STATE));
	other->qp = handle;
	EQUAL(qp_state(other), IBV_QPS_ERR);
	other->qp = NULL;
	OK(ibv_destroy_qp(handle));
	CHECK(!target_open(other, qpn));
}

/* For an opened QP, ib_uverbs would take a mutex that it never initialised. */
CASE(the_multicast_commands_of_uverbs_are_closed)
{
	struct {
		struct ib_uverbs_cmd_hdr header;
		struct ib_uverbs_attach_mcast body;
	} command = { { IB_USER_VERBS_CMD_ATTACH_MCAST, sizeof(command) / 4 }, { { 0xff } } };
	struct ibv_qp *handle;

	shared_pair();
	CHECK(handle = target_open(&b, b.qp->qp_num));
	command.body.qp_handle = handle->handle;
	CHECK(write(b.context->cmd_fd, &command, sizeof(command)) < 0);
	EQUAL(errno, EOPNOTSUPP);
	command.header.command = IB_USER_VERBS_CMD_DETACH_MCAST;
	CHECK(write(b.context->cmd_fd, &command, sizeof(command)) < 0);
	EQUAL(errno, EOPNOTSUPP);
	OK(ibv_destroy_qp(handle));
}

CASE(an_xrc_qp_only_sends_or_only_receives)
{
	struct ibv_recv_wr *bad_recv, recv = {};
	struct ibv_send_wr *bad;

	pair(IBV_QPT_XRC_SEND);
	EQUAL(ibv_post_recv(a.qp, &recv, &bad_recv), EINVAL);
	EQUAL(ibv_post_recv(b.qp, &recv, &bad_recv), EINVAL);
	EQUAL(ibv_post_send(b.qp, request(IBV_WR_SEND, 0, 0), &bad), EINVAL);
	CHECK(ibv_close_xrcd(b.xrcd) == EBUSY && ibv_destroy_cq(b.cq) == EBUSY);
	qp_move(&b, IBV_QPS_SQD);
	EQUAL(next_event(&b), IBV_EVENT_SQ_DRAINED);
	reaches(&b);
	qp_move(&a, IBV_QPS_ERR);
	qp_move(&b, IBV_QPS_RESET);
}
