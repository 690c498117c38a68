// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Path queries to the subnet administrator (SA), and the worker's task for a peer.
 *
 * A peer has at most one query outstanding, and is not freed until that has called back. A stale
 * path stays in use until a new query succeeds, so an SA outage stops no traffic to known peers.
 */
#include <common/ticket.h>

#include "ah.h"
#include "backoff.h"
#include "cm_tx.h"
#include "cm_tx_state.h"
#include "dest.h"
#include "dest_send.h"
#include "path.h"
#include "peer.h"
#include "priv.h"
#include "schedule.h"
#include "stats.h"

#define IPOIB_PATH_TIMEOUT_MS	1000
/* The wait after a failed query. It does not grow, since no event tells us that a peer is back. */
#define IPOIB_PATH_RETRY_DELAY	(HZ / 4)

/* ib_core may call back twice for one query. A ticket makes the second call find no destination. */
static DEFINE_TICKETS(ipoib_tickets);

/* Count a failed query and back off. */
static void ipoib_path_backoff(struct ipoib_dest *dest)
{
	ipoib_count(dest->priv, &dest->addr, IPOIB_PATH_FAILED);
	ipoib_backoff_extend(&dest->sa_backoff, IPOIB_PATH_RETRY_DELAY, IPOIB_PATH_RETRY_DELAY);
}

/* If @path has a new DLID, close the connection, which still uses the old one. */
static void ipoib_path_check_lid(struct ipoib_dest *dest, struct sa_path_rec *path)
{
	struct ipoib_peer *peer = &dest->peer;

	if (sa_path_get_dlid(path) != sa_path_get_dlid(&peer->path)) {
		ipoib_count(dest->priv, &dest->addr, IPOIB_PATH_CHANGED);
		if (peer->tx)
			ipoib_cm_tx_close(peer->tx, IPOIB_CONN_RECONFIGURED);
		peer->cm_backoff.delay = 0;
	}
}

/* Install a new path and its address handle. priv->lock is held. */
static void ipoib_path_install(struct ipoib_dest *dest, struct sa_path_rec *path,
			       struct ipoib_ah *ah)
{
	struct ipoib_peer *peer = &dest->peer;

	/*
	 * The peer is back after a failed query. Restart a connection that is still being set up,
	 * since the CM may not retransmit its REQ for seconds.
	 */
	if (dest->sa_backoff.delay && peer->tx && peer->tx->state == IPOIB_CM_TX_CONNECTING)
		ipoib_cm_tx_close(peer->tx, IPOIB_CONN_RECONFIGURED);
	peer->path = *path;
	ipoib_dest_set_ah(dest, ah);
}

/*
 * Finish a query. @status is -EINTR for a cancelled one, which is not counted as a failure.
 *
 * Context: Process: the SA callback, or the worker if the query did not start. Takes priv->lock.
 */
static void ipoib_path_query_done(struct ipoib_dest *dest, int status, struct sa_path_rec *path)
{
	struct ipoib_priv *priv = dest->priv;
	struct ipoib_ah *ah = NULL;
	struct rdma_ah_attr attr;
	unsigned int actions;

	if (!status && !ib_init_ah_attr_from_path(priv->ibdev, priv->port, path, &attr, NULL))
		ah = ipoib_ah_create(priv, &attr);
	spin_lock_bh(&priv->lock);
	actions = ipoib_path_apply(dest, ah ? IPOIB_PATH_ON_RESOLVED :
				   status == -EINTR ? IPOIB_PATH_ON_CANCELLED :
						      IPOIB_PATH_ON_FAILED);
	if (actions & IPOIB_PATH_DO_CHECK_LID)
		ipoib_path_check_lid(dest, path);
	if (actions & IPOIB_PATH_DO_INSTALL)
		ipoib_path_install(dest, path, ah);
	if (actions & IPOIB_PATH_DO_BACKOFF)
		ipoib_path_backoff(dest);
	if (actions & IPOIB_PATH_DO_DROP)
		ipoib_dest_drop_queued(dest, IPOIB_TX_NO_PATH);
	spin_unlock_bh(&priv->lock);
}

static void ipoib_path_rec_callback(int status, struct sa_path_rec *path, compat_path_count_t count,
				    void *ticket)
{
	struct ipoib_dest *dest = ticket_redeem(&ipoib_tickets, ticket);

	if (dest)
		ipoib_path_query_done(dest, status, path);
}

/* Start a path query. The worker has applied IPOIB_PATH_ON_QUERY, and holds no spinlock. */
static void ipoib_path_query(struct ipoib_dest *dest)
{
	void *ticket = ticket_issue(&ipoib_tickets, dest);
	struct ipoib_priv *priv = dest->priv;
	struct sa_path_rec rec = {
		.rec_type = rdma_cap_opa_ah(priv->ibdev, priv->port) ? SA_PATH_REC_TYPE_OPA :
								       SA_PATH_REC_TYPE_IB,
		.dgid = ipoib_addr_gid(&dest->addr),
		.sgid = priv->port_attrs.gid,
		.pkey = cpu_to_be16(priv->port_attrs.pkey),
		.traffic_class = priv->bcast_rec.traffic_class,
		.numb_path = 1,
	};

	if (!ticket) {
		ipoib_path_query_done(dest, -ENOMEM, NULL);
		return;
	}
	dest->peer.query_id = ib_sa_path_rec_get(&priv->sa_client, priv->ibdev, priv->port, &rec,
						 IB_SA_PATH_REC_DGID | IB_SA_PATH_REC_SGID |
						 IB_SA_PATH_REC_PKEY | IB_SA_PATH_REC_NUMB_PATH |
						 IB_SA_PATH_REC_TRAFFIC_CLASS,
						 IPOIB_PATH_TIMEOUT_MS, GFP_KERNEL,
						 ipoib_path_rec_callback, ticket,
						 &dest->peer.query);
	if (dest->peer.query_id < 0)
		ipoib_path_rec_callback(dest->peer.query_id, NULL, 0, ticket);
}

/*
 * Cancel the peer's path query, if it has one, without waiting for the callback.
 * ib_sa_cancel_query() reads a MAD that ib_core frees once the callback has returned. Holding
 * priv->lock while the state has a query keeps the callback from returning.
 *
 * Context: priv->mutex held. Takes priv->lock.
 */
void ipoib_path_query_cancel(struct ipoib_dest *dest)
{
	spin_lock_bh(&dest->priv->lock);
	if (ipoib_path_has_query(dest->peer.path_state))
		ib_sa_cancel_query(dest->peer.query_id, dest->peer.query);
	spin_unlock_bh(&dest->priv->lock);
}

/* Whether the worker's periodic scan should schedule this peer. priv->lock is held. */
bool ipoib_peer_needs_work(const struct ipoib_dest *dest)
{
	return ipoib_dest_is_idle(dest) || ipoib_peer_needs_path(dest);
}

/*
 * A peer's task. It frees the peer and closes its connection after 60 s without a packet. Otherwise
 * it starts the path query and the connection that the peer needs.
 *
 * Context: The worker, with priv->mutex held. Takes priv->lock.
 */
void ipoib_peer_run(struct ipoib_priv *priv, struct ipoib_task *task)
{
	struct ipoib_dest *dest = container_of(task, struct ipoib_dest, task);
	struct ipoib_peer *peer = &dest->peer;
	bool query = false, connect = false;

	spin_lock_bh(&priv->lock);
	if (ipoib_dest_is_idle(dest) && !ipoib_path_has_query(peer->path_state)) {
		if (peer->tx)
			ipoib_cm_tx_close(peer->tx, IPOIB_CONN_IDLE);
		ipoib_dest_free(dest);
	} else {
		query = ipoib_peer_needs_path(dest);
		if (query)
			ipoib_path_apply(dest, IPOIB_PATH_ON_QUERY);
		connect = peer->connect_pending;
	}
	spin_unlock_bh(&priv->lock);
	if (query)
		ipoib_path_query(dest);
	if (connect)
		ipoib_cm_tx_open(dest);
}
