// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The choice of a QP for each packet. All under the link's lock. */
#include <linux/tcp.h>

#include "account.h"
#include "ah.h"
#include "backoff.h"
#include "cm_tx.h"
#include "dest.h"
#include "dest_send.h"
#include "pmtu.h"
#include "priv.h"
#include "schedule.h"
#include "sq.h"
#include "stats.h"

#define IPOIB_USER_QUEUE_MAX	4096
/* For each destination. */
#define IPOIB_DEST_QUEUE_MIN	3
#define IPOIB_DEST_QUEUE_MAX	64

void ipoib_dest_drop_queued(struct ipoib_dest *dest, enum ipoib_reason reason)
{
	dest->account->nr_queued -= skb_queue_len(&dest->queue);
	ipoib_drop_all(dest->priv, &dest->queue, reason);
}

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

/* A TSO packet may be left from datagram mode, and only the UD QP can segment it. */
static bool ipoib_may_use_rc(const struct ipoib_dest *dest, const struct sk_buff *skb)
{
	return READ_ONCE(dest->priv->connected_mode) && dest->addr.flags & IPOIB_FLAGS_RC &&
	       ipoib_skb_ethertype(skb) != htons(ETH_P_ARP) &&
	       ipoib_skb_ethertype(skb) != htons(ETH_P_RARP) && !skb_is_gso(skb);
}

/* The longest frame that the packet puts on the wire. */
static u32 ipoib_frame_length(const struct sk_buff *skb)
{
	return skb_is_gso(skb) ? skb_tcp_all_headers(skb) + skb_shinfo(skb)->gso_size : skb->len;
}

/* Returns whether it took the packet. While a connection is being made, what fits goes on. */
static bool ipoib_dest_send_rc(struct ipoib_dest *dest, struct sk_buff *skb)
{
	struct ipoib_peer *peer = &dest->peer;
	struct ipoib_priv *priv = dest->priv;
	bool fits = skb->len <= priv->bcast_mtu;
	struct ipoib_cm_tx *tx = peer->tx;

	if (tx && tx->frame_max) {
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
	/* A dead peer must not use up the send buffer of a socket that has other peers too. */
	if (skb_queue_len(&dest->queue) >= IPOIB_DEST_QUEUE_MIN)
		skb_orphan(skb);
	ipoib_dest_enqueue(dest, skb);
	return true;
}

/* Only a few packets wait for the next try at a destination that was not found. */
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
		else
			ipoib_sq_send(&priv->ud_sq, skb, dest->ah, ipoib_addr_qpn(&dest->addr));
	}
}

/* Something has changed for the packets that are held. */
void ipoib_dest_send_queued(struct ipoib_dest *dest)
{
	struct sk_buff_head queue;
	struct sk_buff *skb;

	__skb_queue_head_init(&queue);
	dest->account->nr_queued -= skb_queue_len(&dest->queue);
	skb_queue_splice_init(&dest->queue, &queue);
	while ((skb = __skb_dequeue(&queue)))
		ipoib_dest_send(dest, skb);
}

/* Takes over the reference to @ah. */
void ipoib_dest_set_ah(struct ipoib_dest *dest, struct ipoib_ah *ah)
{
	ipoib_ah_put(dest->ah);
	dest->ah = ah;
	dest->sa_backoff.delay = 0;
	ipoib_dest_send_queued(dest);
}
