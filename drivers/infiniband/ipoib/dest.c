// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The table of destinations. Peers (path.c) and multicast groups (multicast.c) share one hash
 * table, keyed by link address.
 *
 * The transmit path or a scan of the multicast list creates a destination. Only a holder of
 * priv->mutex frees one, so the worker may use a destination after it drops priv->lock.
 */
#include "account.h"
#include "ah.h"
#include "dest.h"
#include "dest_send.h"
#include "multicast.h"
#include "path.h"
#include "priv.h"
#include "schedule.h"

/* Limits for each user. A subnet has 49,151 unicast LIDs and 16,383 multicast ones. */
#define IPOIB_MAX_DESTS		65536
#define IPOIB_MAX_MCASTS	16384

/*
 * The worker frees a destination that has had no packet for this long, unless it is a listed group.
 */
#define IPOIB_DEST_IDLE_TIMEOUT	(60 * HZ)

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

/*
 * The most peers, or groups, that @uid may have. Root and the multicast list get the higher limit
 * for groups too, because neighbour discovery uses a group for each IPv6 peer. Those groups may
 * share an MLID.
 */
static u32 ipoib_dest_limit(kuid_t uid, bool mcast)
{
	if (mcast && !uid_eq(uid, GLOBAL_ROOT_UID) && !uid_eq(uid, IPOIB_MC_LIST_UID))
		return IPOIB_MAX_MCASTS;
	return IPOIB_MAX_DESTS;
}

/* Add a destination. It starts out idle, and on success takes over the reference to @account. */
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

static struct ipoib_addr ipoib_dest_key(const struct ipoib_priv *priv,
					const struct ipoib_addr *addr)
{
	struct ipoib_addr key = *addr;

	if (ipoib_addr_is_mcast(addr))
		ipoib_mcast_addr_set_pkey(&key, READ_ONCE(priv->port_attrs.pkey));
	return key;
}

/* Find the destination for @addr, or return NULL. The caller holds priv->lock or RCU. */
struct ipoib_dest *ipoib_dest_lookup(struct ipoib_priv *priv, const struct ipoib_addr *addr)
{
	struct ipoib_addr key __aligned(4) = ipoib_dest_key(priv, addr);

	return rhashtable_lookup_fast(&priv->dest_table, &key, ipoib_dest_params);
}

/*
 * Find the destination for @addr, or create it and charge it to @uid.
 *
 * Context: priv->lock held.
 * Return: The destination, ERR_PTR(-ENOSPC) if @uid is at its limit, or ERR_PTR(-ENOMEM).
 */
struct ipoib_dest *ipoib_dest_lookup_or_alloc(struct ipoib_priv *priv,
					      const struct ipoib_addr *addr, kuid_t uid)
{
	struct ipoib_dest *dest = ipoib_dest_lookup(priv, addr);
	struct ipoib_addr key = ipoib_dest_key(priv, addr);
	struct ipoib_account *account;

	lockdep_assert_held(&priv->lock);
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

/*
 * Drop the queued packets and free @dest. No query, join or connection may still refer to it.
 *
 * Context: priv->mutex and priv->lock held.
 */
void ipoib_dest_free(struct ipoib_dest *dest)
{
	struct ipoib_priv *priv = dest->priv;

	lockdep_assert_held(&priv->mutex);
	ipoib_dest_drop_queued(dest, IPOIB_TX_NO_LINK);
	rhashtable_remove_fast(&priv->dest_table, &dest->hash, ipoib_dest_params);
	ipoib_ah_put(dest->ah);
	list_del(&dest->task.node);
	list_del_rcu(&dest->node);
	dest->account->nr_dests[ipoib_addr_is_mcast(&dest->addr)]--;
	ipoib_account_put(priv, dest->account);
	priv->last_dest = NULL;
	kfree_rcu(dest, rcu);
}

bool ipoib_dest_is_idle(const struct ipoib_dest *dest)
{
	return time_after_eq(jiffies, READ_ONCE(dest->last_used) + IPOIB_DEST_IDLE_TIMEOUT);
}
