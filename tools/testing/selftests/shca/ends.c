// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Verbs helpers for the test programs in C. An end is one side of a test: a device and its QP. */
#include <fcntl.h>
#include <poll.h>

#include "ends.h"

struct end a, b;
struct ibv_qp_attr params;
const struct ibv_qp_attr default_params = {
	.qp_access_flags = REMOTE, .port_num = 1, .qkey = QKEY,
	.path_mtu = IBV_MTU_1024, .rq_psn = FIRST_PSN, .sq_psn = FIRST_PSN,
	.max_rd_atomic = 4, .max_dest_rd_atomic = 4, .min_rnr_timer = 14,
	.timeout = 16, .retry_cnt = 7, .rnr_retry = 7, .en_sqd_async_notify = 1,
};

void check_equal(long long actual, long long expected, const char *text, const char *file, int line)
{
	if (actual == expected)
		return;
	printf("%s:%d: %s is %lld, expected %lld\n", file, line, text, actual, expected);
	exit(EXIT_FAILURE);
}

void randomize(void *bytes, size_t length)
{
	static uint64_t state = 1;

	for (size_t at = 0; at < length; at += sizeof(uint32_t)) {
		uint32_t word = (state = state * 6364136223846793005 + 1) >> 32;

		memcpy(bytes + at, &word, length - at < sizeof(word) ? length - at : sizeof(word));
	}
}

/* On RoCE, use the last GID, which belongs to the address that was added last. */
static void end_find_address(struct end *end)
{
	struct ibv_gid_entry gids[8];
	ssize_t count = ibv_query_gid_table(end->context, gids, ARRAY_SIZE(gids), 0);
	struct ibv_port_attr port;

	CHECK(count > 0);
	OK(ibv_query_port(end->context, 1, &port));
	end->gid_index = gids[count - 1].gid_index;
	end->address = (struct ibv_ah_attr) {
		.grh = { .dgid = gids[count - 1].gid, .hop_limit = 9 },
		.dlid = port.lid,
		.is_global = !port.lid,
		.port_num = 1,
	};
}

void end_open(struct end *end, const char *name, uint8_t *bytes)
{
	struct ibv_device **all = ibv_get_device_list(NULL), **devices = all;

	CHECK(all);
	*end = (struct end) { .device = name, .bytes = bytes, .depth = DEPTH };
	while (*devices && strcmp(ibv_get_device_name(*devices), name))
		devices++;
	CHECK(*devices && (end->context = ibv_open_device(*devices)));
	ibv_free_device_list(all);
	CHECK(end->pd = ibv_alloc_pd(end->context));
	CHECK(end->channel = ibv_create_comp_channel(end->context));
	CHECK(end->cq = ibv_create_cq(end->context, 4 * DEPTH, NULL, end->channel, 0));
	randomize(bytes, BUFFER);
	CHECK(end->mr = ibv_reg_mr(end->pd, bytes, BUFFER, ALL_ACCESS));
	end_find_address(end);
}

/* The kernel frees a device's objects when its last mapping goes, which a case may keep. */
void end_close(struct end *end)
{
	if (end->qp)
		OK(ibv_destroy_qp(end->qp));
	ibv_destroy_cq(end->cq);
	close(end->channel->fd);
	OK(ibv_close_device(end->context));
}

struct ibv_xrcd *xrcd_open(struct end *end, const char *path)
{
	struct ibv_xrcd_init_attr init = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = path ? open(path, O_RDONLY | O_CREAT, 0600) : -1,
		.oflags = O_CREAT,
	};

	CHECK(end->xrcd = ibv_open_xrcd(end->context, &init));
	close(init.fd);
	return end->xrcd;
}

uint32_t xrc_srq_create(struct end *end)
{
	struct ibv_srq_init_attr_ex init = {
		.srq_context = end,
		.attr = { DEPTH, 3 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = end->pd,
		.xrcd = end->xrcd ?: xrcd_open(end, NULL),
		.cq = end->cq,
	};

	CHECK(end->srq = ibv_create_srq_ex(end->context, &init));
	CHECK(end->srq->srq_context == end && end->srq->pd == end->pd);
	OK(ibv_get_srq_num(end->srq, &end->srqn));
	return end->srqn;
}

struct ibv_qp *target_open(struct end *end, uint32_t qpn)
{
	return ibv_open_qp(end->context, &(struct ibv_qp_open_attr) {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = qpn, .xrcd = end->xrcd, .qp_type = IBV_QPT_XRC_RECV });
}

void qp_create(struct end *end, enum ibv_qp_type type)
{
	struct ibv_qp_init_attr_ex init = {
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = end->pd,
		.send_cq = end->cq,
		.recv_cq = end->cq,
		.srq = type == IBV_QPT_XRC_SEND ? NULL : end->srq,
		.cap = { end->depth, end->depth, 3, 3, 100 },
		.qp_type = type,
	};

	if (type == IBV_QPT_XRC_RECV) {
		if (!end->srq)
			xrc_srq_create(end);
		init = (struct ibv_qp_init_attr_ex) { .comp_mask = IBV_QP_INIT_ATTR_XRCD,
						      .xrcd = end->xrcd, .qp_type = type };
	}
	if (end->qp)
		OK(ibv_destroy_qp(end->qp));
	CHECK(end->qp = ibv_create_qp_ex(end->context, &init));
}

static void modify(struct end *end, struct ibv_qp_attr attr, enum ibv_qp_state state, int mask)
{
	attr.qp_state = state;
	OK(ibv_modify_qp(end->qp, &attr, mask | IBV_QP_STATE));
}

static int by_type(struct end *end, int ud, int connected, int requester, int responder)
{
	enum ibv_qp_type type = end->qp->qp_type;

	return type == IBV_QPT_UD ? ud :
	       connected | (type == IBV_QPT_RC || type == IBV_QPT_XRC_SEND ? requester : 0) |
	       (type == IBV_QPT_RC || type == IBV_QPT_XRC_RECV ? responder : 0);
}

void qp_to_rtr(struct end *end, struct ibv_ah_attr to, uint32_t qpn)
{
	struct ibv_qp_attr attr = params;

	attr.ah_attr = to;
	attr.ah_attr.grh.sgid_index = end->gid_index;
	attr.dest_qp_num = qpn;
	modify(end, attr, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT |
	       by_type(end, IBV_QP_QKEY, IBV_QP_ACCESS_FLAGS, 0, 0));
	modify(end, attr, IBV_QPS_RTR,
	       by_type(end, 0, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN, 0,
		       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
}

void qp_to_rts(struct end *end)
{
	modify(end, params, IBV_QPS_RTS, IBV_QP_SQ_PSN |
	       by_type(end, 0, 0, IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				  IBV_QP_MAX_QP_RD_ATOMIC, IBV_QP_TIMEOUT));
}

void qp_move(struct end *end, enum ibv_qp_state state)
{
	modify(end, params, state, state == IBV_QPS_SQD ? IBV_QP_EN_SQD_ASYNC_NOTIFY : 0);
}

enum ibv_qp_state qp_state(struct end *end)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	OK(ibv_query_qp(end->qp, &attr, IBV_QP_STATE, &init));
	return attr.qp_state;
}

void pair(enum ibv_qp_type type)
{
	qp_create(&a, type);
	qp_create(&b, type == IBV_QPT_XRC_SEND ? IBV_QPT_XRC_RECV : type);
	qp_to_rtr(&a, b.address, b.qp->qp_num);
	qp_to_rtr(&b, a.address, a.qp->qp_num);
	qp_to_rts(&a);
	qp_to_rts(&b);
}

struct ibv_ah *ah_create(struct end *end, struct ibv_ah_attr to)
{
	struct ibv_ah *ah;

	to.grh.sgid_index = end->gid_index;
	CHECK(ah = ibv_create_ah(end->pd, &to));
	return ah;
}

struct ibv_sge sge(struct end *end, uint32_t offset, uint32_t length)
{
	return (struct ibv_sge) { (uintptr_t)end->bytes + offset, length, end->mr->lkey };
}

/* Splits a range into three SGEs, of which some may be empty. */
static void split(struct end *end, struct ibv_sge *pieces, uint32_t offset, uint32_t length)
{
	pieces[0] = sge(end, offset, length / 3);
	pieces[1] = sge(end, offset + length / 3, length / 5);
	pieces[2] = sge(end, offset + length / 3 + length / 5, length - length / 3 - length / 5);
}

void post_recv(struct end *end, uint64_t id, uint32_t offset, uint32_t length)
{
	struct ibv_sge pieces[3];
	struct ibv_recv_wr *bad, wr = { .wr_id = id, .sg_list = pieces, .num_sge = 3 };

	split(end, pieces, offset, length);
	OK(end->srq ? ibv_post_srq_recv(end->srq, &wr, &bad) : ibv_post_recv(end->qp, &wr, &bad));
}

struct ibv_send_wr *request(enum ibv_wr_opcode opcode, uint32_t offset, uint32_t length)
{
	static struct ibv_sge pieces[3];
	static struct ibv_send_wr wr;

	split(&a, pieces, offset, length);
	wr = (struct ibv_send_wr) { .wr_id = offset, .sg_list = pieces, .num_sge = 3,
				    .opcode = opcode, .send_flags = IBV_SEND_SIGNALED };
	wr.qp_type.xrc.remote_srqn = b.srqn;
	if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.wr.atomic.remote_addr = (uintptr_t)b.bytes + offset;
		wr.wr.atomic.rkey = b.mr->rkey;
	} else {
		wr.wr.rdma.remote_addr = (uintptr_t)b.bytes + offset;
		wr.wr.rdma.rkey = b.mr->rkey;
	}
	return &wr;
}

void post(struct end *end, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	OK(ibv_post_send(end->qp, wr, &bad));
}

struct ibv_wc next_wc(struct end *end)
{
	struct ibv_wc wc;

	CHECK(EVENTUALLY(ibv_poll_cq(end->cq, 1, &wc)));
	return wc;
}

bool is_quiet(struct end *end)
{
	struct ibv_wc wc;

	usleep(QUIET_MS * 1000);
	return !ibv_poll_cq(end->cq, 1, &wc);
}

bool is_readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout_ms) > 0;
}

enum ibv_event_type next_event(struct end *end)
{
	struct ibv_async_event event;

	CHECK(is_readable(end->context->async_fd, TIMEOUT_MS));
	OK(ibv_get_async_event(end->context, &event));
	ibv_ack_async_event(&event);
	return event.event_type;
}

long counter(struct end *end, const char *name)
{
	char path[256], text[32];
	FILE *file;

	/* ib_core answers from its cache until the next tick. */
	usleep(11000);
	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/ports/1/hw_counters/%s", end->device,
		 name);
	CHECK((file = fopen(path, "r")) && fgets(text, sizeof(text), file));
	fclose(file);
	return atol(text);
}

bool counter_reaches(struct end *end, const char *name, long value)
{
	return EVENTUALLY(counter(end, name) >= value) && counter(end, name) == value;
}
