// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The path's step "traffic-class". Only a UD QP shows a program the header with which a packet
 * arrived. So each end sends a datagram for each DSCP that the client names, and the other compares
 * the header with the payload. The two ECN bits are left out, because switches may change them.
 */
#include <endian.h>

#include "check.h"

#define NR_DSCPS	64

/* A class that has not arrived after this many sends, each with this long to arrive, is dropped. */
#define ROUNDS		4
#define ROUND_SECONDS	0.4

#define SEND_ID		NR_DSCPS	/* The wr_id of a receive is its slot */

struct datagram {
	uint64_t token;
	uint8_t dscp;
	uint8_t sl;
	uint8_t unused[6];
};

struct slot {
	uint8_t grh[sizeof(struct ibv_grh)];
	struct datagram payload;
};

/* What one end has received. A mask has a bit for each DSCP that was sent. */
struct findings {
	uint64_t missing, rewritten;
	uint8_t new_dscp;	/* Of the lowest one that was rewritten */
	uint8_t old_sl, new_sl;	/* Equal unless a service level has changed */
};

static struct slot slots[NR_DSCPS + 1];
static struct findings found;
static struct rdma_cm_id *id;
static struct ibv_mr *mr;
static struct ibv_ah_attr path;
static bool on_infiniband, has_ipv4_header;

/* Datagrams take the path of the RC connection. On InfiniBand they add a GRH if it has none. */
static void find_path(void)
{
	struct rdma_cm_id *connection = path_connection();
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTR };
	struct ibv_gid_entry gid;
	int mask;

	step("finding the path");
	if (rdma_init_qp_attr(connection, &attr, &mask))
		fail("rdma_init_qp_attr: %m");
	path = attr.ah_attr;
	if (!path.is_global)
		path.grh = (struct ibv_global_route) {
			.dgid = connection->route.addr.addr.ibaddr.dgid, .hop_limit = 1,
		};
	path.is_global = true;
	errno = ibv_query_gid_ex(id->verbs, id->port_num, path.grh.sgid_index, &gid, 0);
	if (errno)
		fail("ibv_query_gid_ex: %m");
	on_infiniband = gid.gid_type == IBV_GID_TYPE_IB;
	has_ipv4_header = gid.gid_type == IBV_GID_TYPE_ROCE_V2 && job->peer.sa.sa_family == AF_INET;
}

static void post_recv(uint64_t slot)
{
	struct ibv_sge sge = { (uintptr_t)&slots[slot], sizeof(*slots), mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = slot, .sg_list = &sge, .num_sge = 1 }, *bad;

	errno = ibv_post_recv(id->qp, &wr, &bad);
	if (errno)
		fail("ibv_post_recv: %m");
}

/* An IPv4 header takes the last 20 bytes of the GRH's 40: IBA annex A17.4.5.2. */
static uint8_t traffic_class(const uint8_t *grh)
{
	return has_ipv4_header ? grh[20 + 1] : grh[0] << 4 | grh[1] >> 4;
}

static void record(const struct slot *slot, uint8_t sl)
{
	uint8_t dscp = traffic_class(slot->grh) >> ECN_BITS;
	uint64_t bit = 1ULL << slot->payload.dscp;

	if (!(found.missing & bit))
		return;
	found.missing &= ~bit;
	if (dscp != slot->payload.dscp) {
		if (!(found.rewritten & (bit - 1)))
			found.new_dscp = dscp;
		found.rewritten |= bit;
	}
	if (on_infiniband && sl != slot->payload.sl) {
		found.old_sl = slot->payload.sl;
		found.new_sl = sl;
	}
}

/* Any host can send to a UD QP, so a datagram counts only if it has the job's token. */
static void receive(struct ibv_wc wc)
{
	const struct slot *slot = &slots[wc.wr_id];

	if (wc.byte_len == sizeof(*slot) && wc.wc_flags & IBV_WC_GRH &&
	    slot->payload.token == htobe64(job->seed) && slot->payload.dscp < NR_DSCPS)
		record(slot, wc.sl);
	post_recv(wc.wr_id);
}

static void send_datagram(uint32_t qpn, uint8_t dscp)
{
	struct datagram *payload = &slots[SEND_ID].payload;
	struct ibv_sge sge = { (uintptr_t)payload, sizeof(*payload), mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.wr_id = SEND_ID, .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED, .wr.ud = { NULL, qpn, RDMA_UDP_QKEY },
	};
	struct ibv_wc wc;

	*payload = (struct datagram) { htobe64(job->seed), dscp, path.sl };
	path.grh.traffic_class = dscp << ECN_BITS;
	wr.wr.ud.ah = ibv_create_ah(id->qp->pd, &path);
	if (!wr.wr.ud.ah)
		fail("ibv_create_ah: %m");
	errno = ibv_post_send(id->qp, &wr, &bad);
	if (errno)
		fail("ibv_post_send: %m");
	while ((wc = require_success(next_completion(id))).wr_id != SEND_ID)
		receive(wc);
	ibv_destroy_ah(wr.wr.ud.ah);
}

static void collect(void)
{
	struct ibv_wc wc;

	for (double until = now() + ROUND_SECONDS; found.missing && now() < until;) {
		if (ibv_poll_cq(id->qp->recv_cq, 1, &wc) > 0)
			receive(require_success(wc));
		else
			poll(NULL, 0, 5);
	}
}

/* Returns what the other end has found. */
static struct findings send_and_receive(uint32_t qpn, uint64_t dscps)
{
	uint64_t unconfirmed = dscps;
	struct values other;

	step("sending datagrams");
	for (int round = 0; round < ROUNDS && (unconfirmed || found.missing); round++) {
		for (uint8_t dscp = 0; dscp < NR_DSCPS; dscp++)
			if (unconfirmed >> dscp & 1)
				send_datagram(qpn, dscp);
		exchange(0, 0);
		collect();
		unconfirmed = exchange(found.missing, 0).first;
	}
	other = exchange(found.rewritten, found.new_dscp | found.old_sl << 8 | found.new_sl << 16);
	return (struct findings) {
		unconfirmed, other.first, other.second, other.second >> 8, other.second >> 16
	};
}

static void judge(const struct findings *got, const char *direction)
{
	uint64_t bad = got->rewritten ?: got->missing;
	unsigned int dscp = bad ? __builtin_ctzll(bad) : 0;

	step("%s the peer", direction);
	if (got->old_sl != got->new_sl)
		fail("service level %u arrives as %u", got->old_sl, got->new_sl);
	if (!bad)
		return;
	if (job->dscps == ALL_DSCPS)
		hint("%d of the %d DSCPs %s, and -Q TOS checks only one", __builtin_popcountll(bad),
		     NR_DSCPS, got->rewritten ? "changed" : "were dropped");
	if (got->rewritten)
		fail("DSCP %u (ToS %u) arrives as DSCP %u", dscp, dscp << ECN_BITS, got->new_dscp);
	fail("DSCP %u (ToS %u) does not arrive", dscp, dscp << ECN_BITS);
}

static void describe_success(void)
{
	char classes[32], level[32] = "";

	if (job->dscps == ALL_DSCPS)
		snprintf(classes, sizeof(classes), "all %d DSCPs", NR_DSCPS);
	else
		snprintf(classes, sizeof(classes), "DSCP %d", __builtin_ctzll(job->dscps));
	if (on_infiniband)
		snprintf(level, sizeof(level), "service level %u and ", path.sl);
	detail("%s%s kept, in both directions", level, classes);
}

void check_traffic_class(void)
{
	struct findings theirs;
	struct values other;

	id = bind_id(RDMA_PS_UDP);
	if (!create_qp(id, NR_DSCPS))
		skip("%s has no UD QP, and only that shows a packet's traffic class",
		     ibv_get_device_name(id->verbs->device));
	mr = register_buffer(id, slots, sizeof(slots), false);
	find_path();
	for (uint64_t slot = 0; slot < NR_DSCPS; slot++)
		post_recv(slot);
	other = exchange(id->qp->qp_num, job->dscps);
	found.missing = job->is_responder ? other.second : job->dscps;
	theirs = send_and_receive(other.first, found.missing);
	if (job->is_responder)
		return;
	judge(&theirs, "to");
	judge(&found, "from");
	describe_success();
}
