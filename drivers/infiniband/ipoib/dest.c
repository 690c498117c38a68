// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Destinations, and the choice of a way for each packet. All under the link's lock. */
#include <linux/tcp.h>
#include <net/ndisc.h>
#include <net/sock.h>

#include "ipoib.h"

/* For each user. A subnet has 49,151 unicast LIDs and 16,383 multicast ones. */
#define IPOIB_MAX_DESTS		65536
#define IPOIB_MAX_MCASTS	16384
#define IPOIB_USER_QUEUE_MAX	4096
/* For each destination. */
#define IPOIB_DEST_QUEUE_MIN	3
#define IPOIB_DEST_QUEUE_MAX	64

#define IPOIB_DEST_IDLE_TIMEOUT	(60 * HZ)
/* So many completed sends are worth a look at their CQ. */
#define IPOIB_TX_POLL_THRESHOLD	16

static const struct rhashtable_params ipoib_dest_params = {
	.head_offset = offsetof(struct ipoib_dest, hash),
	.key_offset = offsetof(struct ipoib_dest, addr),
	.key_len = sizeof(struct ipoib_addr),
	.automatic_shrinking = true,
};

int ipoib_dest_table_init(struct ipoib_priv *priv)
{
	INIT_LIST_HEAD(&priv->dests);
	return rhashtable_init(&priv->dest_table, &ipoib_dest_params);
}

/* Neighbour discovery is root's, and has a group for each IPv6 peer. Those may share an MLID. */
static u32 ipoib_dest_limit(kuid_t uid, bool mcast)
{
	if (mcast && !uid_eq(uid, GLOBAL_ROOT_UID) && !uid_eq(uid, IPOIB_MC_LIST_UID))
		return IPOIB_MAX_MCASTS;
	return IPOIB_MAX_DESTS;
}

static struct ipoib_dest *ipoib_dest_alloc(struct ipoib_priv *priv, const struct ipoib_addr *addr,
					   struct ipoib_account *account)
{
	bool mcast = ipoib_addr_is_mcast(addr);
	struct ipoib_dest *dest;

	if (account->nr_dests[mcast] == ipoib_dest_limit(account->key.uid, mcast))
		return ERR_PTR(-ENOSPC);
	dest = kzalloc(sizeof(*dest), GFP_ATOMIC | __GFP_NOWARN);
	if (!dest)
		return ERR_PTR(-ENOMEM);
	ipoib_task_init(&dest->task, mcast ? ipoib_mcast_run : ipoib_peer_run);
	__skb_queue_head_init(&dest->queue);
	dest->priv = priv;
	dest->account = account;
	dest->addr = *addr;
	dest->created = jiffies;
	dest->last_used = jiffies - IPOIB_DEST_IDLE_TIMEOUT;
	if (rhashtable_insert_fast(&priv->dest_table, &dest->hash, ipoib_dest_params)) {
		kfree(dest);
		return ERR_PTR(-ENOMEM);
	}
	list_add_tail_rcu(&dest->node, &priv->dests);
	account->nr_dests[mcast]++;
	return dest;
}

/* Find it, or make it and charge @uid. Returns -ENOSPC past that user's limit, or -ENOMEM. */
struct ipoib_dest *ipoib_dest_lookup_or_alloc(struct ipoib_priv *priv,
					      const struct ipoib_addr *addr, kuid_t uid)
{
	struct ipoib_addr key __aligned(4) = *addr;
	struct ipoib_account *account;
	struct ipoib_dest *dest;

	lockdep_assert_held(&priv->lock);
	if (ipoib_addr_is_mcast(addr))
		ipoib_mcast_addr_set_pkey(&key, priv->port_attrs.pkey);
	dest = rhashtable_lookup_fast(&priv->dest_table, &key, ipoib_dest_params);
	if (dest)
		return dest;

	account = ipoib_account_get_user(priv, uid);
	if (!account)
		return ERR_PTR(-ENOMEM);
	dest = ipoib_dest_alloc(priv, &key, account);
	if (IS_ERR(dest))
		ipoib_account_put(priv, account);
	return dest;
}

void ipoib_dest_drop_queued(struct ipoib_dest *dest, enum ipoib_reason reason)
{
	dest->account->nr_queued -= skb_queue_len(&dest->queue);
	ipoib_drop_all(dest->priv, &dest->queue, reason);
}

/* For the owner, once no query, join or connection refers to it. */
void ipoib_dest_free(struct ipoib_dest *dest)
{
	struct ipoib_priv *priv = dest->priv;

	lockdep_assert_held(&priv->mutex);
	ipoib_dest_drop_queued(dest, IPOIB_TX_NO_LINK);
	ipoib_ah_put(dest->ah);
	rhashtable_remove_fast(&priv->dest_table, &dest->hash, ipoib_dest_params);
	list_del(&dest->task.node);
	list_del_rcu(&dest->node);
	dest->account->nr_dests[ipoib_addr_is_mcast(&dest->addr)]--;
	ipoib_account_put(priv, dest->account);
	priv->last_dest = NULL;
	kfree_rcu(dest, rcu);
}

bool ipoib_dest_is_idle(const struct ipoib_dest *dest)
{
	return time_after_eq(jiffies, dest->last_used + IPOIB_DEST_IDLE_TIMEOUT);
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

static __be16 ipoib_skb_ethertype(const struct sk_buff *skb)
{
	return get_unaligned((const __be16 *)skb->data);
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

static void ipoib_dest_send(struct ipoib_dest *dest, struct sk_buff *skb)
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

static bool ipoib_ethertype_supported(__be16 type)
{
	return type == htons(ETH_P_IP) || type == htons(ETH_P_IPV6) || type == htons(ETH_P_ARP) ||
	       type == htons(ETH_P_RARP) || type == htons(ETH_P_TIPC);
}

/* Whether the neighbour table is asking after a peer, or answering one that asks after us. */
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

/* What is forwarded, or sent by the kernel itself, is root's. */
static kuid_t ipoib_skb_uid(const struct sk_buff *skb)
{
	return skb->sk && sk_fullsock(skb->sk) ? READ_ONCE(skb->sk->sk_uid) : GLOBAL_ROOT_UID;
}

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
	dest->last_used = jiffies;
	if (ipoib_addr_is_mcast(addr) && !uid_eq(ipoib_skb_uid(skb), dest->account->key.uid))
		ipoib_mcast_mark_shared(dest);
	if (ipoib_is_neigh_probe(skb) && !ipoib_addr_is_mcast(addr))
		ipoib_peer_neigh_probe(dest);
	ipoib_dest_send(dest, skb);
}

netdev_tx_t ipoib_start_xmit(struct sk_buff *skb, struct net_device *dev)
{
	struct ipoib_priv *priv = netdev_priv(dev);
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
	spin_lock(&priv->lock);
	ipoib_xmit_locked(priv, skb, addr);
	spin_unlock(&priv->lock);
	return NETDEV_TX_OK;
}
