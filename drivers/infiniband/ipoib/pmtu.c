// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Packets that exceed the MTU of their connection or of the broadcast group. Each lowers its
 * route's path MTU and earns its sender an ICMP error. That error may be sent through this same
 * interface, so it cannot be sent under priv->lock, and a tasklet sends it later.
 */
#include <linux/icmpv6.h>
#include <net/dst.h>
#include <net/icmp.h>

#include "pmtu.h"
#include "priv.h"
#include "sq.h"
#include "stats.h"

/* With this many packets waiting for it, further ones are dropped without an ICMP error. */
#define IPOIB_TOO_LONG_QUEUE_MAX	64

/*
 * Count @skb as too long for @frame_max, and queue it for ipoib_too_long_send_icmp().
 *
 * Context: priv->lock held. Consumes @skb.
 */
void ipoib_packet_too_long(struct ipoib_priv *priv, struct sk_buff *skb, u32 frame_max)
{
	if (skb_queue_len(&priv->too_long) == IPOIB_TOO_LONG_QUEUE_MAX || !skb_dst_force(skb)) {
		ipoib_drop(priv, skb, IPOIB_TX_TOO_LONG);
		return;
	}
	ipoib_cb(skb)->mtu = frame_max - IPOIB_ENCAP_LEN;
	ipoib_count(priv, (const struct ipoib_addr *)skb->data - 1, IPOIB_TX_TOO_LONG);
	__skb_queue_tail(&priv->too_long, skb);
	tasklet_schedule(&priv->tx_tasklet);
}

/*
 * For each queued packet, lower its route's MTU, send the ICMP error and free the packet.
 *
 * Context: priv->tx_tasklet. Takes priv->lock.
 */
void ipoib_too_long_send_icmp(struct ipoib_priv *priv)
{
	struct sk_buff_head queue;
	struct sk_buff *skb;

	if (skb_queue_empty_lockless(&priv->too_long))
		return;
	__skb_queue_head_init(&queue);
	spin_lock(&priv->lock);
	skb_queue_splice_init(&priv->too_long, &queue);
	spin_unlock(&priv->lock);

	while ((skb = __skb_dequeue(&queue))) {
		u32 mtu = ipoib_cb(skb)->mtu;

		memset(skb->cb, 0, sizeof(skb->cb));
		__skb_pull(skb, IPOIB_ENCAP_LEN);
		rcu_read_lock();
		skb_dst_update_pmtu_no_confirm(skb, mtu);
		if (skb->protocol == htons(ETH_P_IP))
			icmp_ndo_send(skb, ICMP_DEST_UNREACH, ICMP_FRAG_NEEDED, htonl(mtu));
		else if (skb->protocol == htons(ETH_P_IPV6))
			icmpv6_ndo_send(skb, ICMPV6_PKT_TOOBIG, 0, mtu);
		rcu_read_unlock();
		kfree_skb_reason(skb, SKB_DROP_REASON_PKT_TOO_BIG);
	}
}
