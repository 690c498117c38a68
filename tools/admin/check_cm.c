// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A job's rdma_cm ids, with their QPs and completions. Each id has an event channel of its own. */
#include <endian.h>

#include "check.h"

static bool has_provider(const char *name)
{
	for (struct ibv_device **each = ibv_get_device_list(NULL); each && *each; each++)
		if (!strcmp(ibv_get_device_name(*each), name))
			return true;
	return false;
}

/* Returns an id on the local address. Skips the suite unless that leads to the job's port. */
struct rdma_cm_id *bind_id(enum rdma_port_space space)
{
	json_object *port = job->local.port;
	struct rdma_event_channel *events;
	struct rdma_cm_id *id;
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
	if (!events || rdma_create_id(events, &id, NULL, space))
		fail("rdma_create_id: %m");
	if (rdma_bind_addr(id, &job->local.address.sa))
		fail("rdma_bind_addr: %m");
	if (!id->verbs)
		fail("rdma_cm finds no adapter for the address");
	name = ibv_get_device_name(id->verbs->device);
	if (port && (strcmp(name, text_of(port, "dev")) ||
		     id->port_num != atoi(text_of(port, "port"))))
		skip("rdma_cm uses %s port %u for this address", name, id->port_num);
	return id;
}

/* The caller acknowledges the event. */
static struct rdma_cm_event *next_event(struct rdma_cm_id *id, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;

	await(id->channel->fd, POLLIN, rdma_event_str(type));
	if (rdma_get_cm_event(id->channel, &event))
		fail("rdma_get_cm_event: %m");
	if (event->status < 0)
		fail("%s: %s", rdma_event_str(event->event), strerror(-event->status));
	if (event->event != type || event->status)
		fail("%s with status %d", rdma_event_str(event->event), event->status);
	return event;
}

void expect_event(struct rdma_cm_id *id, enum rdma_cm_event_type type)
{
	rdma_ack_cm_event(next_event(id, type));
}

/* The QP has a PD and a CQ of its own. Returns false if the adapter has no QP of the id's type. */
bool create_qp(struct rdma_cm_id *id, unsigned int depth)
{
	struct ibv_qp_init_attr attr = {
		.cap = { depth, depth, .max_send_sge = 1, .max_recv_sge = 1 },
		.qp_type = id->qp_type,
	};
	struct ibv_comp_channel *channel;
	struct ibv_pd *pd;
	struct ibv_cq *cq;

	step("creating the QP");
	pd = ibv_alloc_pd(id->verbs);
	if (!pd)
		fail("ibv_alloc_pd: %m");
	channel = ibv_create_comp_channel(id->verbs);
	if (!channel)
		fail("ibv_create_comp_channel: %m");
	cq = ibv_create_cq(id->verbs, 2 * depth, NULL, channel, 0);
	if (!cq)
		fail_to_pin("ibv_create_cq");
	attr.send_cq = cq;
	attr.recv_cq = cq;
	if (!rdma_create_qp(id, pd, &attr))
		return true;
	if (errno != EOPNOTSUPP || id->qp_type == IBV_QPT_RC)
		fail_to_pin("rdma_create_qp");
	return false;
}

/* Takes the request that carries @token, which only the other end knows, and rejects any other. */
static struct rdma_cm_id *take_request(struct rdma_cm_id *listener, uint64_t token)
{
	struct rdma_cm_id *id;

	for (bool found = false; !found;) {
		struct rdma_cm_event *event = next_event(listener, RDMA_CM_EVENT_CONNECT_REQUEST);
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
	return id;
}

static void set_ack_timeout(struct rdma_cm_id *id, uint8_t timeout)
{
	if (timeout && rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout,
				       sizeof(timeout)))
		fail("rdma_set_option: %m");
}

static struct rdma_cm_id *accept_other_end(struct rdma_conn_param *param, uint8_t ack_timeout)
{
	struct rdma_cm_id *id = bind_id(RDMA_PS_TCP);

	step("listening");
	if (rdma_listen(id, 1))
		fail("rdma_listen: %m");
	exchange(ntohs(rdma_get_src_port(id)), 0);
	id = take_request(id, htobe64(job->seed));
	set_ack_timeout(id, ack_timeout);
	create_qp(id, QUEUE_DEPTH);
	step("accepting");
	if (rdma_accept(id, param))
		fail("rdma_accept: %m");
	expect_event(id, RDMA_CM_EVENT_ESTABLISHED);
	return id;
}

/* Resolves the other end's address, with @port as the port of rdma_cm. */
void resolve_address(struct rdma_cm_id *id, uint16_t port)
{
	union address peer = job->peer;

	peer.in.sin_port = htons(port);
	if (rdma_resolve_addr(id, NULL, &peer.sa, 500 * job->seconds))
		fail("rdma_resolve_addr: %m");
	expect_event(id, RDMA_CM_EVENT_ADDR_RESOLVED);
}

void resolve_route(struct rdma_cm_id *id)
{
	if (rdma_resolve_route(id, 500 * job->seconds))
		fail("rdma_resolve_route: %m");
	expect_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

static struct rdma_cm_id *connect_to_listener(struct rdma_conn_param param, uint8_t ack_timeout)
{
	struct rdma_cm_id *id = bind_id(RDMA_PS_TCP);
	uint64_t token = htobe64(job->seed);
	uint16_t port = exchange(0, 0).first;
	double began = now();

	set_ack_timeout(id, ack_timeout);
	step("resolving the address");
	resolve_address(id, port);
	step("resolving the route");
	resolve_route(id);
	create_qp(id, QUEUE_DEPTH);
	step("connecting");
	param.private_data = &token;
	param.private_data_len = sizeof(token);
	if (rdma_connect(id, &param))
		fail("rdma_connect: %m");
	expect_event(id, RDMA_CM_EVENT_ESTABLISHED);
	detail("%.1f ms", 1000 * (now() - began));
	return id;
}

/*
 * Both ends call this, one with @is_active, and get an RC connection. Its ACK timeout is
 * 4.096 us * 2^@ack_timeout, or for 0 the path's.
 */
struct rdma_cm_id *connect_ends(bool is_active, uint8_t ack_timeout)
{
	/* With a count of 7, rxe would retry for ever. */
	struct rdma_conn_param param = {
		.responder_resources = 1, .initiator_depth = 1, .retry_count = 6,
		.rnr_retry_count = 6,
	};

	return is_active ? connect_to_listener(param, ack_timeout) :
			   accept_other_end(&param, ack_timeout);
}

/* Allows the other end to read and write the buffer only if @is_remote. */
struct ibv_mr *register_buffer(struct rdma_cm_id *id, void *buffer, size_t size, bool is_remote)
{
	int remote = is_remote ? IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ : 0;
	struct ibv_mr *mr;

	step("registering memory");
	mr = ibv_reg_mr(id->qp->pd, buffer, size, IBV_ACCESS_LOCAL_WRITE | remote);
	if (!mr)
		fail_to_pin("ibv_reg_mr");
	return mr;
}

/* Sleeps on the completion channel, so that the adapter's interrupts are checked too. */
struct ibv_wc next_completion(struct rdma_cm_id *id)
{
	struct ibv_cq *cq = id->qp->send_cq;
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
	return wc;
}

struct ibv_wc require_success(struct ibv_wc wc)
{
	if (wc.status)
		fail("%s, vendor error 0x%x", ibv_wc_status_str(wc.status), wc.vendor_err);
	return wc;
}
