// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The path's steps "responder" and "mtu". A connection's MTU can depend on which end opened it, so
 * each end opens one. On both, each end writes one packet of each MTU up to the connection's, in
 * rising order. The first packet that is never acknowledged gives the largest MTU that passes.
 */
#include "check.h"

#define MIN_MTU		256
#define MAX_MTU		4096

/* A packet is sent 7 times, 268 ms apart, before it counts as too large. */
#define ACK_TIMEOUT	16

/* What an RDMA write adds to its payload on RoCE v2, after the IP header: UDP, BTH, RETH, ICRC. */
#define WRITE_HEADERS	(8 + 12 + 16 + 4)

/* The MTU of one end: on InfiniBand its port's, and on RoCE its interface's or its route's. */
struct end_mtu {
	uint32_t bytes;
	bool is_routes;
};

static struct end_mtu ours, theirs;
static struct rdma_cm_id *ids[2];	/* Opened by the client, and by the responder */
static bool on_infiniband;

static unsigned int mtu_bytes(enum ibv_mtu mtu)
{
	return mtu < IBV_MTU_4096 ? 128 << mtu : MAX_MTU;
}

static struct end_mtu find_own_mtu(void)
{
	struct rdma_cm_id *id = bind_id(RDMA_PS_TCP);
	struct route route = find_route(&job->peer, &job->local.address);
	struct ibv_port_attr port;

	errno = ibv_query_port(id->verbs, id->port_num, &port);
	if (errno)
		fail("ibv_query_port: %m");
	on_infiniband = port.link_layer == IBV_LINK_LAYER_INFINIBAND;
	if (on_infiniband)
		return (struct end_mtu) { mtu_bytes(port.active_mtu) };
	/* An MTU that expires was learnt from a router, and is no setting of this end. */
	if (route.mtu && route.mtu < route.netdev_mtu && !route.expires)
		return (struct end_mtu) { route.mtu, true };
	return (struct end_mtu) { route.netdev_mtu };
}

static const char *owner(const struct end_mtu *mtu)
{
	return on_infiniband ? "port" : mtu->is_routes ? "route" : "interface";
}

static const char *describe_ends(void)
{
	static char text[TEXT_SIZE / 2];

	if (ours.bytes == theirs.bytes && ours.is_routes == theirs.is_routes)
		snprintf(text, sizeof(text), "both %ss have an MTU of %u", owner(&ours),
			 ours.bytes);
	else
		snprintf(text, sizeof(text),
			 "this host's %s has an MTU of %u, and the peer's %s %u", owner(&ours),
			 ours.bytes, owner(&theirs), theirs.bytes);
	return text;
}

static void connect_both_ways(void)
{
	for (int by_responder = 0; by_responder < 2; by_responder++)
		ids[by_responder] = connect_ends(by_responder == job->is_responder, ACK_TIMEOUT);
}

/* Some adapters refuse an MTU above their port's, so unequal ends connect only in the next step. */
void check_responder(void)
{
	struct values other;

	ours = find_own_mtu();
	other = exchange(ours.bytes, ours.is_routes);
	theirs = (struct end_mtu) { other.first, other.second };
	if (ours.bytes == theirs.bytes)
		connect_both_ways();
	detail("on TCP port %u", ntohs(job->peer.in.sin_port));
}

/* Returns the connection that the client opened. The step "mtu" must have passed. */
struct rdma_cm_id *path_connection(void)
{
	return ids[0];
}

/* Returns the MTU of the connection, which is the larger one if the two QPs disagree. */
static unsigned int connection_mtu(struct rdma_cm_id *id)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTR };
	uint64_t other;
	int mask;

	if (rdma_init_qp_attr(id, &attr, &mask))
		fail("rdma_init_qp_attr: %m");
	other = exchange(attr.path_mtu, 0).first;
	if (other < IBV_MTU_256 || other > UINT8_MAX)
		fail("the other end's MTU is out of range");
	return mtu_bytes(other > attr.path_mtu ? other : attr.path_mtu);
}

static enum ibv_wc_status write_packet(struct rdma_cm_id *id, struct ibv_mr *mr,
				       struct values remote, unsigned int size)
{
	struct ibv_sge sge = { (uintptr_t)mr->addr, size, mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED, .wr.rdma = { remote.first, remote.second },
	};

	errno = ibv_post_send(id->qp, &wr, &bad);
	if (errno)
		fail("ibv_post_send: %m");
	return next_completion(id).status;
}

_Noreturn static void fail_for_size(unsigned int size, unsigned int mtu, bool by_responder)
{
	unsigned int ip_header = job->peer.sa.sa_family == AF_INET ? 20 : 40;
	unsigned int packet = size + (on_infiniband ? 0 : ip_header + WRITE_HEADERS);

	if (size == MIN_MTU)
		fail("not even the smallest MTU passes");
	if (packet <= ours.bytes && packet <= theirs.bytes)
		hint("%s, so a hop between them drops %s of %u bytes", describe_ends(),
		     on_infiniband ? "payloads" : "IP packets", packet);
	fail("the largest MTU that passes is %u, but connections from %s use %u", size / 2,
	     by_responder ? "the peer" : "this host", mtu);
}

/* Returns the connection's MTU, if that passes. Only the client judges, so its words are shown. */
static unsigned int probe_connection(bool by_responder, void *buffer)
{
	struct rdma_cm_id *id = ids[by_responder];
	struct ibv_mr *mr = register_buffer(id, buffer, MAX_MTU, true);
	struct values remote = exchange((uintptr_t)mr->addr, mr->rkey);
	unsigned int mtu = connection_mtu(id);

	for (unsigned int size = MIN_MTU; size <= mtu; size *= 2) {
		for (int inbound = 0; inbound < 2; inbound++) {
			bool lost = false;

			step("the %s's %u-byte write", inbound ? "responder" : "client", size);
			if (inbound == job->is_responder)
				lost = write_packet(id, mr, remote, size) != IBV_WC_SUCCESS;
			lost |= exchange(lost, 0).first != 0;
			if (lost && job->is_responder)
				await_verdict();
			if (lost)
				fail_for_size(size, mtu, by_responder);
		}
	}
	return mtu;
}

void check_mtu(void)
{
	uint8_t *buffer = alloc_buffer(MAX_MTU);
	unsigned int outbound, inbound;

	hint("%s", describe_ends());
	if (!ids[0])
		connect_both_ways();
	outbound = probe_connection(false, buffer);
	inbound = probe_connection(true, buffer);
	if (outbound == inbound)
		detail("%u bytes, by each end; %s", outbound, describe_ends());
	else
		detail("%u bytes on connections from this host, and %u from the peer; %s", outbound,
		       inbound, describe_ends());
}
