// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * How a peer's state changes when its path or its connection fails: when the path is queried again,
 * when we connect again, and whether packets go as datagrams until then.
 *
 * The transmit path, send completions and callbacks all report failures here, so everything runs
 * under priv->lock. Queries are left to the worker, in path.c.
 */
#include "backoff.h"
#include "dest.h"
#include "dest_send.h"
#include "peer.h"
#include "priv.h"
#include "schedule.h"

/* Two probes within this time make a path stale. An unanswered probe is repeated every second. */
#define IPOIB_PROBE_WINDOW	(3 * HZ)

/*
 * Apply @event to the peer's path.
 *
 * Context: priv->lock held.
 * Return: The actions. Only the end of a query has any, and ipoib_path_query_done() runs them.
 */
unsigned int ipoib_path_apply(struct ipoib_dest *dest, enum ipoib_path_event event)
{
	struct ipoib_peer *peer = &dest->peer;
	const struct ipoib_edge *edge = ipoib_fsm_edge(&ipoib_path_fsm, peer->path_state, event);

	lockdep_assert_held(&dest->priv->lock);
	if (!edge)
		return 0;
	peer->path_state = edge->next;
	return edge->actions;
}

/*
 * Whether to start a path query now: the path is stale, or there is none and packets are waiting.
 */
bool ipoib_peer_needs_path(const struct ipoib_dest *dest)
{
	enum ipoib_path_state state = dest->peer.path_state;

	return ipoib_backoff_expired(&dest->sa_backoff) &&
	       (state == IPOIB_PATH_STALE ||
		(state == IPOIB_PATH_UNRESOLVED && !skb_queue_empty(&dest->queue)));
}

/* The peer's LID may have changed: query its path again, and use the old one meanwhile. */
void ipoib_peer_mark_stale(struct ipoib_dest *dest)
{
	ipoib_path_apply(dest, IPOIB_PATH_ON_INVALIDATE);
	if (ipoib_peer_needs_path(dest))
		ipoib_task_schedule(dest->priv, &dest->task);
}

/*
 * Note an ARP packet or a neighbour solicitation to the peer. A second one within 3 s suggests that
 * the first did not arrive.
 */
void ipoib_peer_neigh_probe(struct ipoib_dest *dest)
{
	if (dest->peer.last_probe &&
	    time_before(jiffies, dest->peer.last_probe + IPOIB_PROBE_WINDOW))
		ipoib_peer_mark_stale(dest);
	dest->peer.last_probe = jiffies;
}

/* Whether @reason suggests that the peer is down, rather than up and unable to connect. */
static bool ipoib_peer_is_absent(enum ipoib_reason reason)
{
	return reason == IPOIB_CONN_TIMEOUT || reason == IPOIB_CONN_NO_LISTENER ||
	       reason == IPOIB_CONN_PEER_CLOSED;
}

/*
 * Back off from connecting, for 1 to 64 s, and fall back to datagrams unless the peer is @absent.
 * The fallback lowers the route's MTU for minutes. That would not help to reach an absent peer, and
 * would slow traffic to it once it is back.
 */
void ipoib_peer_connect_failed(struct ipoib_dest *dest, bool absent)
{
	ipoib_backoff_extend(&dest->peer.cm_backoff, HZ, 64 * HZ);
	dest->peer.ud_fallback = !absent;
	if (absent)
		ipoib_dest_drop_queued(dest, IPOIB_TX_CLOSED);
}

/*
 * The peer has lost its connection for @reason, which decides the backoff. @lasted means that the
 * connection came up and was over 1 s old. The packets queued at the peer are then retried, unless
 * ipoib_peer_connect_failed() has dropped them.
 */
void ipoib_peer_connection_closed(struct ipoib_dest *dest, enum ipoib_reason reason, bool lasted)
{
	if (reason == IPOIB_CONN_TIMEOUT || reason == IPOIB_CONN_BROKEN)
		ipoib_peer_mark_stale(dest);
	/*
	 * Reconnect without delay if the connection lasted, or after a first REJ for a stale
	 * connection. A mode or path change leaves the backoff as it is.
	 */
	if (lasted) {
		dest->peer.cm_backoff.delay = 0;
	} else if (reason == IPOIB_CONN_REPLACED && !dest->peer.cm_backoff.delay) {
		dest->peer.cm_backoff = (struct ipoib_backoff) { jiffies, 1 };
		dest->peer.ud_fallback = false;
	} else if (reason != IPOIB_CONN_RECONFIGURED) {
		ipoib_peer_connect_failed(dest, ipoib_peer_is_absent(reason));
	}
	ipoib_dest_send_queued(dest);
}
