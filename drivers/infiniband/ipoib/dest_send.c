// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Decides what happens to each packet for a destination: it goes over the peer's connection, goes
 * as a datagram, waits in the destination's queue, or is dropped. A packet waits when there is no
 * address handle yet, or when it is too long for a datagram and a connection is being set up.
 *
 * All but ipoib_dest_send_lockless() runs under priv->lock. An account's nr_queued is always the
 * sum of the queue lengths of its destinations.
 */
#include <linux/tcp.h>

#include "account.h"
#include "ah.h"
#include "backoff.h"
#include "cm_tx.h"
#include "dest.h"
#include "dest_send.h"
#include "pmtu.h"
#include "priv.h"
#include "rdma_netdev.h"
#include "schedule.h"
#include "sq.h"
#include "stats.h"

/* A destination queues up to 64 packets, but only 3 once its user has 4,096 queued in all. */
#define IPOIB_USER_QUEUE_MAX	4096
#define IPOIB_DEST_QUEUE_MIN	3
#define IPOIB_DEST_QUEUE_MAX	64

void ipoib_dest_drop_queued(struct ipoib_dest *dest, enum ipoib_reason reason)
{
	dest->account->nr_queued -= skb_queue_len(&dest->queue);
	ipoib_drop_all(dest->priv, &dest->queue, reason);
}

/* Queue @skb at @dest, or drop it if a limit is reached. */
static void ipoib_dest_enqueue(struct ipoib_dest *dest, struct sk_buff *skb)
{
	u32 queued = skb_queue_len(&dest->queue);

	if (queued == IPOIB_DEST_QUEUE_MAX ||
	    (queued >= IPOIB_DEST_QUEUE_MIN && dest->account->nr_queued >= IPOIB_USER_QUEUE_MAX)) {
		ipoib_drop(dest->priv, skb, IPOIB_TX_QUEUE_FULL);
		return;
	}
	skb_dst_force(skb);
	__skb_queue_tail(&dest->queue, skb);
	dest->account->nr_queued++;
}

/*
 * Whether @skb may go over a connection. ARP and RARP always go as datagrams. So does a TSO packet
 * left over from datagram mode, since only the UD QP can segment it.
 */
static bool ipoib_may_use_rc(const struct ipoib_dest *dest, const struct sk_buff *skb)
{
	return READ_ONCE(dest->priv->connected_mode) && dest->addr.flags & IPOIB_FLAGS_RC &&
	       ipoib_skb_ethertype(skb) != htons(ETH_P_ARP) &&
	       ipoib_skb_ethertype(skb) != htons(ETH_P_RARP) && !skb_is_gso(skb);
}

/* The longest frame that @skb puts on the wire, after any segmentation. */
static u32 ipoib_frame_length(const struct sk_buff *skb)
{
	return skb_is_gso(skb) ? skb_tcp_all_headers(skb) + skb_shinfo(skb)->gso_size : skb->len;
}

/*
 * Send @skb over the peer's connection if that is up. If there is none, ask the worker for one,
 * unless the backoff forbids it. A packet that is too long for a datagram overrides the backoff,
 * except for a peer in UD fallback, and waits while the connection is set up.
 *
 * Return: True if @skb was consumed, or false if the caller must send it as a datagram.
 */
static bool ipoib_dest_send_rc(struct ipoib_dest *dest, struct sk_buff *skb)
{
	struct ipoib_peer *peer = &dest->peer;
	struct ipoib_priv *priv = dest->priv;
	bool fits = skb->len <= priv->bcast_mtu;
	struct ipoib_cm_tx *tx = peer->tx;

	if (tx && tx->state == IPOIB_CM_TX_UP) {
		if (skb->len > tx->frame_max)
			ipoib_packet_too_long(priv, skb, tx->frame_max);
		else
			ipoib_sq_send(&tx->sq, skb, NULL, 0);
		return true;
	}
	if (!tx && !peer->connect_pending &&
	    (ipoib_backoff_expired(&peer->cm_backoff) || (!fits && !peer->ud_fallback))) {
		peer->connect_pending = true;
		ipoib_task_schedule(priv, &dest->task);
	}
	if (fits || !(tx || peer->connect_pending))
		return false;
	/*
	 * Only the first 3 queued packets stay charged to their sockets, so that a dead peer cannot
	 * fill the send buffer of a socket that has other peers too.
	 */
	if (skb_queue_len(&dest->queue) >= IPOIB_DEST_QUEUE_MIN)
		skb_orphan(skb);
	ipoib_dest_enqueue(dest, skb);
	return true;
}

/*
 * Queue @skb at a destination that has no address handle, and schedule the path query or join
 * unless it is backing off. After a failed attempt, only 3 packets wait for the next.
 */
static void ipoib_dest_enqueue_unresolved(struct ipoib_dest *dest, struct sk_buff *skb)
{
	bool failed = dest->sa_backoff.delay;

	if ((failed || skb_queue_empty(&dest->queue)) && ipoib_backoff_expired(&dest->sa_backoff))
		ipoib_task_schedule(dest->priv, &dest->task);
	if (failed && skb_queue_len(&dest->queue) >= IPOIB_DEST_QUEUE_MIN)
		ipoib_drop(dest->priv, skb, IPOIB_TX_NO_PATH);
	else
		ipoib_dest_enqueue(dest, skb);
}

/*
 * On an accelerated netdev, send @skb if it can leave as a datagram at once, which is the common
 * case. The queues then share no lock. Returns false if the caller must use ipoib_dest_send().
 *
 * Context: ndo_start_xmit, under RCU.
 */
bool ipoib_dest_send_lockless(struct ipoib_dest *dest, struct sk_buff *skb)
{
	/* Pairs with ipoib_dest_set_ah(). */
	struct ipoib_ah *ah = smp_load_acquire(&dest->ah);

	if (!ah || ipoib_may_use_rc(dest, skb) ||
	    ipoib_frame_length(skb) > READ_ONCE(dest->priv->bcast_mtu))
		return false;
	if (time_is_before_jiffies(READ_ONCE(dest->last_used)))
		WRITE_ONCE(dest->last_used, jiffies);
	ipoib_rn_send(dest->priv, skb, ah, ipoib_addr_qpn(&dest->addr));
	return true;
}

/*
 * Send, queue or drop @skb, as the state of @dest allows.
 *
 * Context: priv->lock held, and on an accelerated netdev in ndo_start_xmit. Consumes @skb.
 */
void ipoib_dest_send(struct ipoib_dest *dest, struct sk_buff *skb)
{
	struct ipoib_priv *priv = dest->priv;

	if (!priv->bcast_mtu) {
		ipoib_drop(priv, skb, IPOIB_TX_NO_LINK);
	} else if (!dest->ah) {
		ipoib_dest_enqueue_unresolved(dest, skb);
	} else if (!ipoib_may_use_rc(dest, skb) || !ipoib_dest_send_rc(dest, skb)) {
		if (ipoib_frame_length(skb) > priv->bcast_mtu)
			ipoib_packet_too_long(priv, skb, priv->bcast_mtu);
		else if (priv->accelerated)
			ipoib_rn_send(priv, skb, dest->ah, ipoib_addr_qpn(&dest->addr));
		else
			ipoib_sq_send(&priv->ud_sq, skb, dest->ah, ipoib_addr_qpn(&dest->addr));
	}
}

/* Retry every queued packet, in order, after @dest has changed state. Some may be queued again. */
void ipoib_dest_send_queued(struct ipoib_dest *dest)
{
	struct sk_buff_head queue;
	struct sk_buff *skb;

	__skb_queue_head_init(&queue);
	dest->account->nr_queued -= skb_queue_len(&dest->queue);
	skb_queue_splice_init(&dest->queue, &queue);
	if (dest->priv->accelerated)
		ipoib_rn_requeue(dest->priv, &queue);
	while ((skb = __skb_dequeue(&queue)))
		ipoib_dest_send(dest, skb);
}

/*
 * Complete a path query or a join: install @ah, reset the SA backoff and retry the queued packets.
 * @dest takes over the caller's reference to @ah.
 */
void ipoib_dest_set_ah(struct ipoib_dest *dest, struct ipoib_ah *ah)
{
	struct ipoib_ah *old = dest->ah;

	/* Pairs with ipoib_dest_send_lockless(). */
	smp_store_release(&dest->ah, ah);
	ipoib_ah_put(old);
	dest->sa_backoff.delay = 0;
	ipoib_dest_send_queued(dest);
}
