// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The simulated MAD layer and network. A posted MAD may be refused, lost, duplicated or delayed,
 * as struct fabric says. Each host handles one packet at a time, and drops a packet that finds
 * its receive queue of RING entries full.
 */
#include "fabric.h"

struct fabric fabric;
static unsigned int nr_hosts;

struct ib_ah {
	u16 dlid;
};

struct send {
	struct ib_mad_send_buf buf;
	struct ib_mad_agent *agent;
	struct sim_event done;
	enum ib_wc_status status;
	union cm_mad mad;
};

struct packet {
	struct sim_event event;
	u16 from, to;
	union cm_mad mad;
};

struct ib_ah *sim_create_ah(const struct rdma_ah_attr *attr)
{
	return kmemdup(&attr->dlid, sizeof(struct ib_ah), GFP_ATOMIC) ?: ERR_PTR(-ENOMEM);
}

struct ib_mad_send_buf *sim_create_mad(struct ib_mad_agent *agent)
{
	struct send *send = kzalloc(sizeof(*send), GFP_ATOMIC);

	if (!send)
		return ERR_PTR(-ENOMEM);
	send->agent = agent;
	send->buf.mad = &send->mad;
	return &send->buf;
}

void ib_free_send_mad(struct ib_mad_send_buf *buf)
{
	kfree(buf);
}

static void visit_messages(void (*call)(struct host *host, const union cm_mad *mad),
			   struct host *host, const union cm_mad *mad)
{
	unsigned int count = cm_wire_bundle_count(mad);
	union cm_mad part;

	if (call && !count)
		call(host, mad);
	for (unsigned int i = 0; call && i < count; i++) {
		cm_wire_bundle_get(mad, i, &part);
		call(host, &part);
	}
}

void host_receive(struct host *host, u16 from, const union cm_mad *mad, u32 length)
{
	struct ib_mad_agent *agent = &host->ib.agent;
	struct ib_wc wc = { sizeof(struct ib_grh) + length, from };
	struct ib_grh grh = {};

	if (!agent->received || (fabric.ignores_pings && cm_wire_is_ping(mad)))
		return;
	visit_messages(fabric.on_arrival, host, mad);
	agent->received(agent, NULL, &(struct ib_mad_recv_wc) { &wc, { &grh, mad } });
}

static void packet_handled(struct sim_event *event)
{
	struct packet *packet = (struct packet *)event;

	host_receive(&fabric.hosts[packet->to], packet->from, &packet->mad, sizeof(packet->mad));
	free(packet);
}

static void packet_arrives(struct sim_event *event)
{
	struct host *host = &fabric.hosts[((struct packet *)event)->to];

	if (host->busy_until - sim.now > (RING - 1) * host->cost) {
		host->overruns++;
		free(event);
		return;
	}
	host->busy_until = max(host->busy_until, sim.now) + host->cost;
	event->fire = packet_handled;
	sim_schedule(event, host->busy_until);
}

static void transmit(struct host *from, u16 to, const union cm_mad *mad)
{
	do {
		struct packet *packet;

		if (chance(fabric.loss) || !to || to > nr_hosts)
			continue;
		packet = malloc(sizeof(*packet));
		*packet = (struct packet) { { .fire = packet_arrives }, from->lid, to, *mad };
		sim_schedule(&packet->event, sim.now + fabric.delay +
					     (sim_random(fabric.jitter) >> sim_random(8)));
	} while (chance(fabric.copies));
}

static void send_done(struct sim_event *event)
{
	struct send *send = container_of(event, struct send, done);

	send->agent->posted--;
	send->agent->sent(send->agent, &(struct ib_mad_send_wc) { &send->buf, send->status });
}

int ib_post_send_mad(struct ib_mad_send_buf *buf, void *bad)
{
	struct send *send = (struct send *)buf;
	struct host *host = container_of(send->agent, struct host, ib.agent);

	REQUIRE(send->agent->received);
	/* rxe takes locks here that are not safe against interrupts. */
	REQUIRE(in_task());
	if (chance(fabric.refusals))
		return -EINVAL;
	if (fabric.on_wire)
		fabric.on_wire(&send->mad);
	visit_messages(fabric.on_send, host, &send->mad);
	if (chance(fabric.refusals))
		send->status = IB_WC_GENERAL_ERR;
	else
		transmit(host, buf->ah->dlid, &send->mad);
	send->agent->posted++;
	send->done.fire = send_done;
	sim_schedule(&send->done, sim.now + sim_random(sim.latency));
	return 0;
}

void ib_unregister_mad_agent(struct ib_mad_agent *agent)
{
	agent->received = NULL;
	while (agent->posted)
		REQUIRE(sim_step(KTIME_MAX));
}

struct cm_port *host_port(const struct host *host)
{
	return ((struct cm_dev *)host->ib.client_data)->ports;
}

long host_counter(const struct host *host, enum cm_counter counter, enum cm_type type)
{
	return host_port(host)->counters[counter][type];
}

static int request(struct ib_cm_id *id, u16 lid, enum ib_qp_type type, __be64 service, u32 qpn,
		   u32 tag)
{
	struct sa_path_rec path = { { cpu_to_be16(lid) }, IB_DEFAULT_PKEY_FULL, IB_MTU_4096, 16 };

	if (type == IB_QPT_UD)
		return ib_send_cm_sidr_req(id, &(struct ib_cm_sidr_req_param) {
			.path = &path, .service_id = service, .timeout_ms = 4608,
			.max_cm_retries = 15, .private_data = &tag, .private_data_len = 4 });
	return ib_send_cm_req(id, &(struct ib_cm_req_param) {
		.primary_path = &path, .service_id = service, .qp_num = qpn,
		.qp_type = type, .remote_cm_response_timeout = 20, .local_cm_response_timeout = 20,
		.max_cm_retries = 15, .private_data = &tag, .private_data_len = 4 });
}

int connect_to(struct ib_cm_id *id, u16 lid, enum ib_qp_type type, u32 tag)
{
	return request(id, lid, type, SERVICE, 2 * tag + 2, tag);
}

int connect_with(struct ib_cm_id *id, u16 lid, __be64 service, u32 qpn, u32 tag)
{
	return request(id, lid, IB_QPT_RC, service, qpn, tag);
}

void fabric_begin(u64 seed, unsigned int hosts)
{
	sim_begin(seed);
	cm_params = (struct cm_params)CM_PARAM_DEFAULTS;
	REQUIRE(!cm_ids_init());
	cm_peers.next = 0;
	REQUIRE(!cm_msgs_init());
	nr_hosts = hosts;
	fabric = (struct fabric) { calloc(hosts + 1, sizeof(struct host)), .delay = MICROSECOND };
	for (u16 lid = 1; lid <= hosts; lid++) {
		struct host *host = &fabric.hosts[lid];

		host->lid = lid;
		host->ib = (struct ib_device) { .node_guid = cpu_to_be64(lid), .phys_port_cnt = 1 };
		REQUIRE(!cm_client.add(&host->ib));
	}
}

void fabric_end(void)
{
	for (u16 lid = 1; lid <= nr_hosts; lid++)
		cm_client.remove(&fabric.hosts[lid].ib, fabric.hosts[lid].ib.client_data);
	sim_run(sim.now + 1000 * NSEC_PER_SEC);
	for (u16 lid = 1; lid <= nr_hosts; lid++)
		REQUIRE(!fabric.hosts[lid].ib.dev);
	REQUIRE(!sim.allocations && !sim_step(KTIME_MAX));
	free(fabric.hosts);
}
