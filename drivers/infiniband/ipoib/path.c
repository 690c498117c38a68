// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Peers, and the paths to them. An old path serves until the new one is known. */
#include <common/ticket.h>

#include "ipoib.h"

#define IPOIB_QUERY_MS		1000
/* After a failed query. It does not grow, since nothing tells us when the peer is back. */
#define IPOIB_QUERY_GAP		(HZ / 4)
/* The neighbour table probes every second while it has no answer. */
#define IPOIB_PROBE_GAP		(3 * HZ)

static DEFINE_TICKETS(ipoib_tickets);

static void ipoib_path_failed(struct ipoib_dest *dest)
{
	ipoib_note(dest->link, &dest->addr, IPOIB_PATH_FAILED);
	ipoib_back_off(&dest->failures, IPOIB_QUERY_GAP, IPOIB_QUERY_GAP);
	if (!dest->ah)
		ipoib_dest_drop_held(dest, IPOIB_TX_NO_PATH);
}

static void ipoib_path_found(struct ipoib_dest *dest, struct sa_path_rec *path,
			     struct ipoib_ah *ah)
{
	struct ipoib_peer *peer = &dest->peer;

	if (dest->ah && sa_path_get_dlid(path) != sa_path_get_dlid(&peer->path)) {
		ipoib_note(dest->link, &dest->addr, IPOIB_PATH_CHANGED);
		if (peer->out)
			ipoib_out_close(peer->out, IPOIB_CONN_RECONFIGURED);
		peer->refusals.delay = 0;
	}
	/* The peer is back. Connect afresh, since the next copy of the REQ may be seconds away. */
	if (dest->failures.delay && peer->out && !peer->out->frame_max)
		ipoib_out_close(peer->out, IPOIB_CONN_RECONFIGURED);
	peer->path = *path;
	peer->stale = false;
	ipoib_dest_reach(dest, ah);
}

static void ipoib_path_settle(struct ipoib_dest *dest, int status, struct sa_path_rec *path)
{
	struct ipoib_link *link = dest->link;
	struct ipoib_ah *ah = NULL;
	struct rdma_ah_attr attr;

	if (!status && !ib_init_ah_attr_from_path(link->ib, link->port, path, &attr, NULL))
		ah = ipoib_ah_create(link, &attr);
	spin_lock_bh(&link->lock);
	dest->peer.asking = false;
	if (ah)
		ipoib_path_found(dest, path, ah);
	else if (status != -EINTR)
		ipoib_path_failed(dest);
	spin_unlock_bh(&link->lock);
}

static void ipoib_path_answer(int status, struct sa_path_rec *path, compat_path_count_t count,
			      void *ticket)
{
	struct ipoib_dest *dest = ticket_redeem(&ipoib_tickets, ticket);

	if (dest)
		ipoib_path_settle(dest, status, path);
}

static void ipoib_path_ask(struct ipoib_dest *dest)
{
	void *ticket = ticket_issue(&ipoib_tickets, dest);
	struct ipoib_link *link = dest->link;
	struct sa_path_rec wanted = {
		.rec_type = rdma_cap_opa_ah(link->ib, link->port) ? SA_PATH_REC_TYPE_OPA :
								    SA_PATH_REC_TYPE_IB,
		.dgid = ipoib_addr_gid(&dest->addr),
		.sgid = link->place.gid,
		.pkey = cpu_to_be16(link->place.pkey),
		.traffic_class = link->model.traffic_class,
		.numb_path = 1,
	};

	if (!ticket) {
		ipoib_path_settle(dest, -ENOMEM, NULL);
		return;
	}
	dest->peer.query_id = ib_sa_path_rec_get(&link->sa, link->ib, link->port, &wanted,
						 IB_SA_PATH_REC_DGID | IB_SA_PATH_REC_SGID |
						 IB_SA_PATH_REC_PKEY | IB_SA_PATH_REC_NUMB_PATH |
						 IB_SA_PATH_REC_TRAFFIC_CLASS, IPOIB_QUERY_MS,
						 GFP_KERNEL, ipoib_path_answer, ticket,
						 &dest->peer.query);
	if (dest->peer.query_id < 0)
		ipoib_path_answer(dest->peer.query_id, NULL, 0, ticket);
}

/* The lock keeps the callback from returning, after which ib_core frees what a cancel reads. */
void ipoib_peer_cancel(struct ipoib_dest *dest)
{
	spin_lock_bh(&dest->link->lock);
	if (dest->peer.asking)
		ib_sa_cancel_query(dest->peer.query_id, dest->peer.query);
	spin_unlock_bh(&dest->link->lock);
}

static bool ipoib_peer_wants_path(const struct ipoib_dest *dest)
{
	return !dest->peer.asking && ipoib_may_try(&dest->failures) &&
	       (dest->ah ? dest->peer.stale : !skb_queue_empty(&dest->held));
}

bool ipoib_peer_is_due(const struct ipoib_dest *dest)
{
	return ipoib_dest_is_idle(dest) || ipoib_peer_wants_path(dest);
}

/* The peer may have another LID by now. */
void ipoib_peer_doubt(struct ipoib_dest *dest)
{
	dest->peer.stale = true;
	if (ipoib_peer_wants_path(dest))
		ipoib_due(dest->link, &dest->task);
}

/* A second probe means that the first was not answered. */
void ipoib_peer_probed(struct ipoib_dest *dest)
{
	if (dest->peer.probed && time_before(jiffies, dest->peer.probed + IPOIB_PROBE_GAP))
		ipoib_peer_doubt(dest);
	dest->peer.probed = jiffies;
}

void ipoib_peer_run(struct ipoib_link *link, struct ipoib_task *task)
{
	struct ipoib_dest *dest = container_of(task, struct ipoib_dest, task);
	struct ipoib_peer *peer = &dest->peer;
	bool ask = false, connect = false;

	spin_lock_bh(&link->lock);
	if (ipoib_dest_is_idle(dest) && !peer->asking) {
		if (peer->out)
			ipoib_out_close(peer->out, IPOIB_CONN_IDLE);
		ipoib_dest_free(dest);
	} else {
		ask = ipoib_peer_wants_path(dest);
		peer->asking |= ask;
		connect = peer->connect;
	}
	spin_unlock_bh(&link->lock);
	if (ask)
		ipoib_path_ask(dest);
	if (connect)
		ipoib_out_open(dest);
}
