// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a failure does to a peer's path and connection. */
#include "backoff.h"
#include "cm_tx.h"
#include "dest.h"
#include "dest_send.h"
#include "peer.h"
#include "priv.h"
#include "schedule.h"
#include "stats.h"
#include "trace.h"

/* The neighbour table probes every second while it has no answer. */
#define IPOIB_PROBE_WINDOW	(3 * HZ)

bool ipoib_peer_needs_path(const struct ipoib_dest *dest)
{
	return !dest->peer.query_pending && ipoib_backoff_expired(&dest->sa_backoff) &&
	       (dest->ah ? dest->peer.path_stale : !skb_queue_empty(&dest->queue));
}

/* The peer may have another LID by now. */
void ipoib_peer_mark_stale(struct ipoib_dest *dest)
{
	dest->peer.path_stale = true;
	if (ipoib_peer_needs_path(dest))
		ipoib_task_schedule(dest->priv, &dest->task);
}

/* A second probe means that the first was not answered. */
void ipoib_peer_neigh_probe(struct ipoib_dest *dest)
{
	if (dest->peer.last_probe &&
	    time_before(jiffies, dest->peer.last_probe + IPOIB_PROBE_WINDOW))
		ipoib_peer_mark_stale(dest);
	dest->peer.last_probe = jiffies;
}

static bool ipoib_peer_is_absent(enum ipoib_reason reason)
{
	return reason == IPOIB_CONN_TIMEOUT || reason == IPOIB_CONN_NO_LISTENER ||
	       reason == IPOIB_CONN_PEER_CLOSED;
}

/*
 * Falling back to datagrams lowers the route's MTU for minutes. That does not help to reach a
 * peer that is @absent, and would slow it down when it is back.
 */
void ipoib_peer_connect_failed(struct ipoib_dest *dest, bool absent)
{
	ipoib_backoff_extend(&dest->peer.cm_backoff, HZ, 64 * HZ);
	dest->peer.ud_fallback = !absent;
	if (absent)
		ipoib_dest_drop_queued(dest, IPOIB_TX_CLOSED);
}

/* The link is locked. What its destination holds goes on by datagram, or waits for the next. */
void ipoib_cm_tx_close(struct ipoib_cm_tx *tx, enum ipoib_reason reason)
{
	struct ipoib_priv *priv = tx->sq.priv;
	struct ipoib_dest *dest = tx->dest;

	ipoib_task_schedule(priv, &tx->task);
	if (!dest)
		return;
	tx->dest = NULL;
	tx->sq.closed = true;
	dest->peer.tx = NULL;
	ipoib_count(priv, &tx->addr, reason);
	trace_ipoib_connection(priv->dev, &tx->addr, false, "closing");
	ipoib_drop_all(priv, &tx->sq.backlog, IPOIB_TX_CLOSED);

	if (reason == IPOIB_CONN_TIMEOUT || reason == IPOIB_CONN_BROKEN)
		ipoib_peer_mark_stale(dest);
	/* The next may come at once if this one served for a while, or was the first stale one. */
	if (tx->frame_max && time_after(jiffies, tx->created + HZ))
		dest->peer.cm_backoff.delay = 0;
	else if (reason == IPOIB_CONN_REPLACED && !dest->peer.cm_backoff.delay)
		dest->peer.cm_backoff = (struct ipoib_backoff) { jiffies, 1 };
	else if (reason != IPOIB_CONN_RECONFIGURED)
		ipoib_peer_connect_failed(dest, ipoib_peer_is_absent(reason));
	ipoib_dest_send_queued(dest);
}
