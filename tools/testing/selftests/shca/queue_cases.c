// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The states, events and limits of QPs, SRQs and CQs, and a process that abuses their rings. */
#include <fcntl.h>

#include "../../../provider/provider.h"
#include <sys/resource.h>

#include "ends.h"

CASE(a_send_waits_for_a_receive)
{
	long naks = counter(&a, "rnr_nak");

	pair(IBV_QPT_RC);
	post(&a, request(IBV_WR_RDMA_WRITE_WITH_IMM, 0, 3000));
	CHECK(EVENTUALLY(counter(&a, "rnr_nak") > naks + 8));
	post_recv(&b, 0, 0, 0);
	COMPLETES(&a, SUCCESS);
	EQUAL(next_wc(&b).byte_len, 3000);

	params.rnr_retry = 2;
	pair(IBV_QPT_RC);
	naks = counter(&a, "rnr_nak");
	post(&a, request(IBV_WR_SEND, 0, 1));
	COMPLETES(&a, RNR_RETRY_EXC_ERR);
	EQUAL(counter(&a, "rnr_nak"), naks + 3);
}

CASE(a_silent_peer_uses_up_the_retries)
{
	long timeouts = counter(&a, "ack_timeout");

	params.timeout = 1;
	params.retry_cnt = 2;
	pair(IBV_QPT_RC);
	qp_move(&b, IBV_QPS_RESET);
	post(&a, request(IBV_WR_RDMA_WRITE, 0, 1));
	post(&a, request(IBV_WR_RDMA_WRITE, 0, 1));
	COMPLETES(&a, RETRY_EXC_ERR);
	COMPLETES(&a, WR_FLUSH_ERR);
	EQUAL(counter(&a, "ack_timeout"), timeouts + 3);
}

CASE(the_first_packet_establishes_a_qp)
{
	qp_create(&a, IBV_QPT_RC);
	qp_create(&b, IBV_QPT_RC);
	qp_to_rtr(&a, b.address, b.qp->qp_num);
	qp_to_rts(&a);
	/* It is sent again until the peer is there. */
	post(&a, request(IBV_WR_RDMA_READ, 0, 1));
	qp_to_rtr(&b, a.address, a.qp->qp_num);
	COMPLETES(&a, SUCCESS);
	EQUAL(next_event(&b), IBV_EVENT_COMM_EST);
}

CASE(a_failed_qp_flushes_all_in_order_and_can_start_over)
{
	struct ibv_send_wr *bad, *wr;

	pair(IBV_QPT_RC);
	for (int i = 0; i < DEPTH; i++) {
		wr = request(IBV_WR_SEND, i, 1);
		wr->send_flags = 0;
		post(&a, wr);
	}
	EQUAL(ibv_post_send(a.qp, wr, &bad), ENOMEM);
	qp_move(&a, IBV_QPS_ERR);
	for (int i = 0; i < DEPTH; i++) {
		struct ibv_wc wc = next_wc(&a);

		EQUAL(wc.status, IBV_WC_WR_FLUSH_ERR);
		EQUAL(wc.wr_id, i);
	}
	post(&a, wr);
	COMPLETES(&a, WR_FLUSH_ERR);
	post_recv(&a, 0, 0, 1);
	COMPLETES(&a, WR_FLUSH_ERR);

	qp_move(&a, IBV_QPS_RESET);
	EQUAL(ibv_post_send(a.qp, wr, &bad), EINVAL);
	qp_to_rtr(&a, b.address, b.qp->qp_num);
	qp_to_rts(&a);
	post(&a, request(IBV_WR_RDMA_WRITE, 0, 1));
	COMPLETES(&a, SUCCESS);
}

CASE(a_drained_qp_holds_its_sends)
{
	pair(IBV_QPT_RC);
	post(&a, request(IBV_WR_SEND, 0, 1));
	qp_move(&a, IBV_QPS_SQD);
	post(&a, request(IBV_WR_RDMA_WRITE, 0, 1));
	CHECK(!is_readable(a.context->async_fd, QUIET_MS));
	post_recv(&b, 0, 0, 1);
	EQUAL(next_event(&a), IBV_EVENT_SQ_DRAINED);
	COMPLETES(&a, SUCCESS);
	CHECK(is_quiet(&a));
	qp_move(&a, IBV_QPS_RTS);
	COMPLETES(&a, SUCCESS);
}

CASE(an_unreliable_qp_recovers_from_a_bad_send)
{
	pair(IBV_QPT_UC);
	post(&a, request(IBV_WR_SEND, BUFFER, 9));
	COMPLETES(&a, LOC_PROT_ERR);
	EQUAL(qp_state(&a), IBV_QPS_SQE);
	post(&a, request(IBV_WR_SEND, 0, 9));
	COMPLETES(&a, WR_FLUSH_ERR);
	qp_move(&a, IBV_QPS_RTS);
	post_recv(&b, 0, 0, 9);
	post(&a, request(IBV_WR_SEND, 0, 9));
	COMPLETES(&b, SUCCESS);
}

CASE(an_srq_raises_limit_reached_and_last_wqe_reached)
{
	struct ibv_srq_attr attr = { .srq_limit = 2 };

	CHECK(b.srq = ibv_create_srq(b.pd, &(struct ibv_srq_init_attr) { .attr = { 4, 3 } }));
	for (int i = 0; i < 4; i++)
		post_recv(&b, i, 0, 2000);
	OK(ibv_modify_srq(b.srq, &attr, IBV_SRQ_LIMIT));
	for (int i = 0; i < 3; i++) {
		pair(IBV_QPT_RC);
		CHECK(!is_readable(b.context->async_fd, 0));
		post(&a, request(IBV_WR_SEND, 0, 2000));
		EQUAL(next_wc(&b).wr_id, i);
	}
	EQUAL(next_event(&b), IBV_EVENT_SRQ_LIMIT_REACHED);
	OK(ibv_query_srq(b.srq, &attr));
	EQUAL(attr.srq_limit, 0);
	qp_move(&b, IBV_QPS_ERR);
	EQUAL(next_event(&b), IBV_EVENT_QP_LAST_WQE_REACHED);
	CHECK(is_quiet(&b));
}

static int resize_srq(uint32_t entries)
{
	return ibv_modify_srq(b.srq, &(struct ibv_srq_attr) { .max_wr = entries }, IBV_SRQ_MAX_WR);
}

static void srq_delivers(int first, int last)
{
	for (int i = first; i <= last; i++) {
		post(&a, request(IBV_WR_SEND, 100 * i, 100));
		COMPLETES(&a, SUCCESS);
		EQUAL(next_wc(&b).wr_id, i);
		OK(memcmp(a.bytes + 100 * i, b.bytes + 100 * i, 100));
	}
}

CASE(an_srq_keeps_its_receives_when_it_is_resized)
{
	struct ibv_srq_attr attr;
	int posted = 0;

	CHECK(b.srq = ibv_create_srq(b.pd, &(struct ibv_srq_init_attr) { .attr = { 4, 3 } }));
	pair(IBV_QPT_RC);
	for (; posted < 4; posted++)
		post_recv(&b, posted, 100 * posted, 100);
	srq_delivers(0, 2);
	for (; posted < 7; posted++)
		post_recv(&b, posted, 100 * posted, 100);
	OK(resize_srq(16));
	for (; posted < 19; posted++)
		post_recv(&b, posted, 100 * posted, 100);
	EQUAL(resize_srq(8), EINVAL);
	EQUAL(resize_srq(0), EINVAL);
	srq_delivers(3, 16);
	OK(resize_srq(2));
	OK(ibv_query_srq(b.srq, &attr));
	EQUAL(attr.max_wr, 2);
	srq_delivers(17, 18);
}

static bool wakes(unsigned int flags)
{
	struct ibv_send_wr *wr = request(IBV_WR_SEND, 0, 1);
	struct ibv_cq *cq;
	void *context;

	wr->send_flags |= flags;
	post_recv(&b, 0, 0, 1);
	post(&a, wr);
	COMPLETES(&a, SUCCESS);
	if (!is_readable(b.channel->fd, 3 * QUIET_MS))
		return false;
	OK(ibv_get_cq_event(b.channel, &cq, &context));
	ibv_ack_cq_events(cq, 1);
	return true;
}

CASE(a_cq_wakes_once_for_what_it_is_armed_for_and_can_be_resized)
{
	pair(IBV_QPT_RC);
	OK(ibv_req_notify_cq(b.cq, true));
	CHECK(!wakes(0));
	CHECK(wakes(IBV_SEND_SOLICITED));
	CHECK(!wakes(IBV_SEND_SOLICITED));
	OK(ibv_req_notify_cq(b.cq, false));
	EQUAL(ibv_resize_cq(b.cq, 2), EINVAL);
	OK(ibv_resize_cq(b.cq, 33153));
	CHECK(b.cq->cqe >= 33153);
	CHECK(wakes(0));
	OK(ibv_resize_cq(b.cq, 4));
	for (int i = 0; i < 4; i++)
		COMPLETES(&b, SUCCESS);
	CHECK(is_quiet(&b));
}

CASE(a_cq_overrun_moves_its_qp_to_error)
{
	int events;

	OK(ibv_resize_cq(a.cq, 1));
	pair(IBV_QPT_RC);
	for (int i = 0; i <= a.cq->cqe; i++)
		post(&a, request(IBV_WR_RDMA_WRITE, 0, 1));
	events = 1 << next_event(&a);
	events |= 1 << next_event(&a);
	EQUAL(events, 1 << IBV_EVENT_CQ_ERR | 1 << IBV_EVENT_QP_FATAL);
	COMPLETES(&a, SUCCESS);
	CHECK(is_quiet(&a));
}

/* Nothing can reach the kernel through a descriptor of /dev/null. */
CASE(receiving_and_polling_need_no_system_call)
{
	int real = dup(b.context->cmd_fd), null = open("/dev/null", O_RDONLY);

	pair(IBV_QPT_RC);
	CHECK(dup2(null, b.context->cmd_fd) > 0);
	CHECK(!ibv_alloc_pd(b.context));
	OK(ibv_req_notify_cq(b.cq, false));
	CHECK(wakes(0));
	COMPLETES(&b, SUCCESS);
	CHECK(dup2(real, b.context->cmd_fd) > 0);
	OK(close(real) || close(null));
}

static bool qp_can_have(struct ibv_qp_cap cap)
{
	struct ibv_qp *qp = ibv_create_qp(a.pd, &(struct ibv_qp_init_attr) {
		.send_cq = a.cq, .recv_cq = a.cq, .cap = cap, .qp_type = IBV_QPT_RC });

	return qp && !ibv_destroy_qp(qp);
}

CASE(the_reported_limits_hold)
{
	union ibv_gid gid = { .raw = { 0xff, 0x0e, 1 } };
	struct ibv_device_attr most;
	struct ibv_qp *qps[1024];
	int i;

	OK(ibv_query_device(a.context, &most));
	CHECK(qp_can_have((struct ibv_qp_cap) { most.max_qp_wr, most.max_qp_wr }));
	CHECK(qp_can_have((struct ibv_qp_cap) { 1, 1, most.max_sge, most.max_sge, 1024 }));
	CHECK(!qp_can_have((struct ibv_qp_cap) { most.max_qp_wr + 1 }));
	CHECK(!qp_can_have((struct ibv_qp_cap) { 1, most.max_qp_wr + 1 }));
	CHECK(!qp_can_have((struct ibv_qp_cap) { 1, 1, most.max_sge + 1 }));
	CHECK(!qp_can_have((struct ibv_qp_cap) { 1, 1, 1, most.max_sge + 1 }));
	CHECK(!qp_can_have((struct ibv_qp_cap) { 1, 1, 1, 1, 1025 }));
	CHECK(most.max_cqe >= 1048961 &&
	      !ibv_create_cq(a.context, most.max_cqe + 1, NULL, NULL, 0));
	CHECK(!ibv_create_srq(a.pd,
			      &(struct ibv_srq_init_attr) { .attr = { most.max_srq_wr + 1 } }));

	for (i = 0; i <= most.max_mcast_qp_attach; i++, a.qp = NULL) {
		qp_create(&a, IBV_QPT_UD);
		qps[i] = a.qp;
		EQUAL(ibv_attach_mcast(a.qp, &gid, 0xc001),
		      i < most.max_mcast_qp_attach ? 0 : ENOMEM);
	}
	while (i--) {
		ibv_detach_mcast(qps[i], &gid, 0xc001);
		OK(ibv_destroy_qp(qps[i]));
	}
}

static void forge(struct shca_send_entry entry, enum ibv_qp_type type, enum ibv_wc_status status)
{
	struct qp *qp;

	pair(type);
	qp = (struct qp *)a.qp;
	memcpy(ring_slot(&qp->sq, 0), &entry, sizeof(entry));
	qp->sq.header->head = 1;
	OK(ibv_cmd_post_send(a.qp, NULL, NULL));
	EQUAL(next_wc(&a).status, status);
}

CASE(a_forged_entry_fails_its_qp_alone)
{
	const uint8_t kernels_reg_mr = 0x20;
	struct ibv_send_wr *bad;
	struct qp *qp;

	forge((struct shca_send_entry) { .opcode = 0xff }, IBV_QPT_RC, IBV_WC_LOC_QP_OP_ERR);
	forge((struct shca_send_entry) { .opcode = kernels_reg_mr }, IBV_QPT_RC,
	      IBV_WC_LOC_QP_OP_ERR);
	forge((struct shca_send_entry) { .count = 4 }, IBV_QPT_RC, IBV_WC_LOC_QP_OP_ERR);
	forge((struct shca_send_entry) { .flags = IBV_SEND_INLINE, .count = 0xffff }, IBV_QPT_RC,
	      IBV_WC_LOC_QP_OP_ERR);
	forge((struct shca_send_entry) { .opcode = IBV_WR_SEND, .ud.ah = -1ULL }, IBV_QPT_UD,
	      IBV_WC_LOC_QP_OP_ERR);
	forge((struct shca_send_entry) {
		.opcode = IBV_WR_SEND,
		.ud.ah = ((struct ah *)ah_create(&b, a.address))->number + (1ULL << 32),
	      }, IBV_QPT_UD, IBV_WC_LOC_QP_OP_ERR);

	pair(IBV_QPT_RC);
	EQUAL(ibv_cmd_post_send(a.qp, request(IBV_WR_SEND, 0, 1), &bad), EINVAL);
	qp = (struct qp *)b.qp;
	post_recv(&b, 0, 0, 9);
	((struct shca_recv_entry *)ring_slot(&qp->rq, 0))->count = -1;
	post(&a, request(IBV_WR_SEND, 0, 1));
	COMPLETES(&b, LOC_QP_OP_ERR);
	COMPLETES(&a, REM_OP_ERR);
}

CASE(a_resize_moves_only_so_many_completions)
{
	struct ibv_cq *ibv = ibv_create_cq(a.context, 1 << 17, NULL, NULL, 0);
	struct cq *cq = (struct cq *)ibv;

	cq->ring.header->tail = -(1 << 16) - 1;
	EQUAL(ibv_resize_cq(ibv, 1 << 17), EBUSY);
	cq->ring.header->tail++;
	OK(ibv_resize_cq(ibv, 1 << 17));
	OK(ibv_destroy_cq(ibv));
}

CASE(a_cq_that_could_not_be_mapped_says_so)
{
	struct rlimit old, none;
	struct ibv_wc wc;
	int error;

	pair(IBV_QPT_RC);
	OK(getrlimit(RLIMIT_AS, &old));
	none = (struct rlimit) { 0, old.rlim_max };
	OK(setrlimit(RLIMIT_AS, &none));
	error = ibv_resize_cq(a.cq, 1000);
	OK(setrlimit(RLIMIT_AS, &old));
	EQUAL(error, ENOMEM);
	post(&a, request(IBV_WR_RDMA_WRITE, 0, 1));
	EQUAL(ibv_poll_cq(a.cq, 1, &wc), -ENOMEM);
	OK(ibv_resize_cq(a.cq, 1000));
	COMPLETES(&a, SUCCESS);
}

CASE(rings_of_noise_harm_nothing)
{
	static const int types[] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD };
	long bad_rings = counter(&a, "bad_ring"), bad_sends = counter(&a, "bad_send");
	struct ibv_wc wc;

	for (int round = 0; round < 45; round++) {
		struct qp *qp;

		pair(types[round % 3]);
		qp = (struct qp *)a.qp;
		randomize(qp->mapping.start, qp->mapping.size);
		if (round > 5) {
			struct shca_send_entry *entry = ring_slot(&qp->sq, 0);

			entry->opcode %= 10;
			entry->count %= 4;
			qp->sq.header->head = DEPTH;
		}
		OK(ibv_cmd_post_send(a.qp, NULL, NULL));
		qp_move(&a, IBV_QPS_ERR);
		while (ibv_poll_cq(a.cq, 1, &wc))
			;
	}
	CHECK(counter(&a, "bad_ring") > bad_rings && counter(&a, "bad_send") > bad_sends);
	pair(IBV_QPT_RC);
	while (!is_quiet(&a))
		;
	post(&a, request(IBV_WR_RDMA_WRITE, 0, 1));
	COMPLETES(&a, SUCCESS);
}
