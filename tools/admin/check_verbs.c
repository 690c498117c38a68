// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The checks of rdma_cm and an RC QP. They need one SGE, two work requests, one outstanding read
 * and no inline data. The QP's protection domain has one MR, which is the test buffer.
 */
#include <endian.h>
#include <rdma/rdma_cma.h>

#include "check.h"

#define QUEUE_DEPTH	2

/* The second takes two packets at the largest MTU. */
static const size_t sizes[] = { 1, 4097, RDMA_BYTES };

static struct rdma_event_channel *events;
static struct rdma_cm_id *id;
static struct ibv_cq *cq;
static struct ibv_mr *mr;
static struct values remote;	/* The address and R_Key of the other end's buffer */

static bool has_provider(const char *name)
{
	for (struct ibv_device **each = ibv_get_device_list(NULL); each && *each; each++)
		if (!strcmp(ibv_get_device_name(*each), name))
			return true;
	return false;
}

/* Binds @id to the local address, and skips the suite unless that leads to the job's port. */
void require_port(void)
{
	json_object *port = job->local.port;
	const char *name;

	/* The libraries would make the kernel load these modules. */
	if (access("/sys/class/misc/rdma_cm", F_OK))
		skip("rdma_ucm is not loaded: modprobe rdma_ucm");
	if (access("/sys/class/infiniband_verbs", F_OK))
		skip("ib_uverbs is not loaded: modprobe ib_uverbs");
	step("opening the adapter");
	if (port && !has_provider(text_of(port, "dev")))
		skip("libibverbs has no provider for this adapter, or no device file");
	events = rdma_create_event_channel();
	if (!events && errno == EACCES)
		skip("this user may not open /dev/infiniband/rdma_cm");
	if (!events || rdma_create_id(events, &id, NULL, RDMA_PS_TCP))
		fail("rdma_create_id: %m");
	if (rdma_bind_addr(id, &job->local.address.sa))
		fail("rdma_bind_addr: %m");
	if (!id->verbs)
		fail("rdma_cm finds no adapter for the address");
	name = ibv_get_device_name(id->verbs->device);
	if (port && (strcmp(name, text_of(port, "dev")) ||
		     id->port_num != atoi(text_of(port, "port"))))
		skip("rdma_cm uses %s port %u for this address", name, id->port_num);
}

/* The caller acknowledges the event. */
static struct rdma_cm_event *next_event(enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;

	await(events->fd, POLLIN, rdma_event_str(type));
	if (rdma_get_cm_event(events, &event))
		fail("rdma_get_cm_event: %m");
	if (event->status < 0)
		fail("%s: %s", rdma_event_str(event->event), strerror(-event->status));
	if (event->event != type || event->status)
		fail("%s with status %d", rdma_event_str(event->event), event->status);
	return event;
}

static void expect_event(enum rdma_cm_event_type type)
{
	rdma_ack_cm_event(next_event(type));
}

static void create_qp(void)
{
	struct ibv_qp_init_attr attr = {
		.cap = { QUEUE_DEPTH, QUEUE_DEPTH, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RC,
	};
	struct ibv_comp_channel *channel;
	struct ibv_pd *pd;

	step("creating the QP");
	pd = ibv_alloc_pd(id->verbs);
	if (!pd)
		fail("ibv_alloc_pd: %m");
	channel = ibv_create_comp_channel(id->verbs);
	if (!channel)
		fail("ibv_create_comp_channel: %m");
	cq = ibv_create_cq(id->verbs, 2 * QUEUE_DEPTH, NULL, channel, 0);
	if (!cq)
		fail_to_pin("ibv_create_cq");
	attr.send_cq = cq;
	attr.recv_cq = cq;
	if (rdma_create_qp(id, pd, &attr))
		fail_to_pin("rdma_create_qp");
}

/* Takes the request that carries @token, which only the client knows, and rejects any other. */
static void take_request(uint64_t token)
{
	struct rdma_cm_id *listener = id;

	for (bool found = false; !found;) {
		struct rdma_cm_event *event = next_event(RDMA_CM_EVENT_CONNECT_REQUEST);
		struct rdma_conn_param *param = &event->param.conn;

		id = event->id;
		found = param->private_data_len >= sizeof(token) &&
			!memcmp(param->private_data, &token, sizeof(token));
		rdma_ack_cm_event(event);
		if (!found) {
			rdma_reject(id, NULL, 0);
			rdma_destroy_id(id);
		}
	}
	rdma_destroy_id(listener);
}

static void accept_client(struct rdma_conn_param *param)
{
	step("listening");
	if (rdma_listen(id, 1))
		fail("rdma_listen: %m");
	exchange(ntohs(rdma_get_src_port(id)), 0);
	take_request(htobe64(job->seed));
	create_qp();
	step("accepting");
	if (rdma_accept(id, param))
		fail("rdma_accept: %m");
	expect_event(RDMA_CM_EVENT_ESTABLISHED);
}

static void connect_to_listener(struct rdma_conn_param *param)
{
	uint64_t token = htobe64(job->seed);
	union address peer = job->peer;
	int timeout_ms = 500 * job->seconds;
	double began;

	peer.in.sin_port = htons(exchange(0, 0).first);
	began = now();
	step("resolving the address");
	if (rdma_resolve_addr(id, NULL, &peer.sa, timeout_ms))
		fail("rdma_resolve_addr: %m");
	expect_event(RDMA_CM_EVENT_ADDR_RESOLVED);
	step("resolving the route");
	if (rdma_resolve_route(id, timeout_ms))
		fail("rdma_resolve_route: %m");
	expect_event(RDMA_CM_EVENT_ROUTE_RESOLVED);
	create_qp();
	step("connecting");
	param->private_data = &token;
	param->private_data_len = sizeof(token);
	if (rdma_connect(id, param))
		fail("rdma_connect: %m");
	expect_event(RDMA_CM_EVENT_ESTABLISHED);
	detail("%.1f ms", 1000 * (now() - began));
}

static void check_connect(void)
{
	struct rdma_conn_param param = {
		.responder_resources = 1, .initiator_depth = 1, .retry_count = 7,
		.rnr_retry_count = 6,
	};

	require_port();
	if (job->is_responder)
		accept_client(&param);
	else
		connect_to_listener(&param);
}

/* Sleeps on the completion channel, so that the adapter's interrupts are checked too. */
static struct ibv_wc next_completion(void)
{
	struct ibv_wc wc;
	void *context;
	int count;

	for (;;) {
		errno = ibv_req_notify_cq(cq, 0);
		if (errno)
			fail("ibv_req_notify_cq: %m");
		count = ibv_poll_cq(cq, 1, &wc);
		if (count)
			break;
		await(cq->channel->fd, POLLIN, "completion");
		if (ibv_get_cq_event(cq->channel, &cq, &context))
			fail("ibv_get_cq_event: %m");
		ibv_ack_cq_events(cq, 1);
	}
	if (count < 0)
		fail("ibv_poll_cq returned %d", count);
	if (wc.status)
		fail("%s, vendor error 0x%x", ibv_wc_status_str(wc.status), wc.vendor_err);
	return wc;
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
	next_completion();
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
		received = next_completion().byte_len;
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
	step("registering memory");
	mr = ibv_reg_mr(id->qp->pd, alloc_buffer(RDMA_BYTES), RDMA_BYTES,
			IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ);
	if (!mr)
		fail_to_pin("ibv_reg_mr");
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
	expect_event(RDMA_CM_EVENT_DISCONNECTED);
	/* This sends the DREP. On iWARP the connection has already gone, and the call may fail. */
	if (job->is_responder)
		rdma_disconnect(id);
	detail("%.1f ms", 1000 * (now() - began));
}

const struct check verbs_suite[] = {
	{ "connect", check_connect }, { "send", check_send }, { "rdma-write", check_write },
	{ "rdma-read", check_read }, { "disconnect", check_disconnect }, {}
};
