// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * ndo_start_xmit: check a packet, find or create its destination, and pass it to dest_send.c. Every
 * packet is consumed, and every drop is counted with a reason.
 */
#include <net/ndisc.h>
#include <net/sock.h>

#include "account.h"
#include "dest.h"
#include "dest_send.h"
#include "multicast.h"
#include "peer.h"
#include "pmtu.h"
#include "priv.h"
#include "rdma_netdev.h"
#include "stats.h"
#include "tx_cq.h"
#include "xmit.h"

/* With this many sends outstanding, the transmit path polls the send CQ before it sends. */
#define IPOIB_TX_POLL_THRESHOLD	16

static bool ipoib_ethertype_supported(__be16 type)
{
	return type == htons(ETH_P_IP) || type == htons(ETH_P_IPV6) || type == htons(ETH_P_ARP) ||
	       type == htons(ETH_P_RARP) || type == htons(ETH_P_TIPC);
}

/* Whether @skb is an ARP request, an ARP reply or an IPv6 neighbour solicitation. */
static bool ipoib_is_neigh_probe(const struct sk_buff *skb)
{
	const struct ipv6hdr *ipv6 = (const void *)(skb->data + IPOIB_ENCAP_LEN);
	u32 length = skb_headlen(skb) - IPOIB_ENCAP_LEN;

	if (ipoib_skb_ethertype(skb) == htons(ETH_P_ARP))
		return true;
	return ipoib_skb_ethertype(skb) == htons(ETH_P_IPV6) && length > sizeof(*ipv6) &&
	       ipv6->nexthdr == IPPROTO_ICMPV6 &&
	       *(const u8 *)(ipv6 + 1) == NDISC_NEIGHBOUR_SOLICITATION;
}

/*
 * The user to charge for @skb. A packet without a full socket, such as a forwarded one, is root's.
 */
static kuid_t ipoib_skb_uid(const struct sk_buff *skb)
{
	return skb->sk && sk_fullsock(skb->sk) ? READ_ONCE(skb->sk->sk_uid) : GLOBAL_ROOT_UID;
}

/* Send @skb to @addr, and note the use of that destination. priv->lock is held. */
static void ipoib_xmit_locked(struct ipoib_priv *priv, struct sk_buff *skb,
			      const struct ipoib_addr *addr)
{
	struct ipoib_dest *dest = priv->last_dest;

	if (!priv->bcast_mtu) {
		ipoib_drop(priv, skb, IPOIB_TX_NO_LINK);
		return;
	}
	if (priv->tx_outstanding >= IPOIB_TX_POLL_THRESHOLD)
		ipoib_tx_cq_poll(priv);
	if (!dest || !ipoib_addr_equal(&dest->addr, addr))
		dest = ipoib_dest_lookup_or_alloc(priv, addr, ipoib_skb_uid(skb));
	if (IS_ERR(dest)) {
		ipoib_drop(priv, skb,
			   PTR_ERR(dest) == -ENOSPC ? IPOIB_TX_PEER_LIMIT : IPOIB_TX_NO_MEMORY);
		return;
	}
	priv->last_dest = dest;
	WRITE_ONCE(dest->last_used, jiffies);
	if (ipoib_addr_is_mcast(addr) && !uid_eq(ipoib_skb_uid(skb), dest->account->key.uid))
		ipoib_mcast_mark_shared(dest);
	if (ipoib_is_neigh_probe(skb) && !ipoib_addr_is_mcast(addr))
		ipoib_peer_neigh_probe(dest);
	ipoib_dest_send(dest, skb);
}

/* Returns whether @skb was sent without priv->lock. A neighbour probe needs the lock. */
static bool ipoib_xmit_lockless(struct ipoib_priv *priv, struct sk_buff *skb,
				const struct ipoib_addr *addr)
{
	struct ipoib_dest *dest;

	guard(rcu)();
	dest = ipoib_is_neigh_probe(skb) ? NULL : ipoib_dest_lookup(priv, addr);
	return dest && ipoib_dest_send_lockless(dest, skb);
}

/*
 * Pull the destination address that ipoib_hard_header() pushed, and send the frame. The address
 * stays in the headroom, where ipoib_drop() finds it.
 *
 * Context: Softirqs off. Takes priv->lock.
 */
netdev_tx_t ipoib_start_xmit(struct sk_buff *skb, struct net_device *dev)
{
	struct ipoib_priv *priv = ipoib_priv(dev);
	const struct ipoib_addr *addr;

	if (!pskb_may_pull(skb, IPOIB_HARD_LEN)) {
		ipoib_count(priv, NULL, IPOIB_TX_MALFORMED);
		dev_kfree_skb_any(skb);
		return NETDEV_TX_OK;
	}
	addr = skb_pull_data(skb, sizeof(*addr));
	if (!ipoib_ethertype_supported(ipoib_skb_ethertype(skb))) {
		ipoib_drop(priv, skb, IPOIB_TX_MALFORMED);
		return NETDEV_TX_OK;
	}
	if (priv->accelerated && ipoib_xmit_lockless(priv, skb, addr))
		return NETDEV_TX_OK;
	spin_lock(&priv->lock);
	ipoib_xmit_locked(priv, skb, addr);
	spin_unlock(&priv->lock);
	return NETDEV_TX_OK;
}

/* priv->tx_tasklet. What it sends may come back to ipoib_start_xmit(). */
void ipoib_tx_tasklet(struct tasklet_struct *tasklet)
{
	struct ipoib_priv *priv = from_tasklet(priv, tasklet, tx_tasklet);

	ipoib_too_long_send_icmp(priv);
	ipoib_rn_xmit_requeued(priv);
}
