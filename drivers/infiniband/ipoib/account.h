/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Accounts: what each local user and each remote port is charged for on an interface. */
#ifndef IPOIB_ACCOUNT_H
#define IPOIB_ACCOUNT_H

#include <linux/rhashtable.h>
#include <linux/uidgid.h>

struct ipoib_addr;
struct ipoib_priv;

/**
 * struct ipoib_account_key - Whose account it is; hashed as bytes, so it must have no padding
 * @is_remote_port: 1 for a remote port, 0 for a local user
 * @uid: the user, or 0 for a remote port
 * @gid: the remote port's GID, or zeros for a user
 */
struct ipoib_account_key {
	u32 is_remote_port;
	kuid_t uid;
	u8 gid[16];
};

/* The netdev's multicast list does not record who joined, so its groups go to this pseudo-user. */
#define IPOIB_MC_LIST_UID	INVALID_UID

/**
 * struct ipoib_account - The resources that one user or one remote port holds
 * @hash: entry in &ipoib_priv.accounts
 * @key: the user or the port
 * @refcount: one for each destination of a user, or each accepted connection of a port
 * @nr_dests: a user's peers at index 0, and its multicast groups at index 1
 * @nr_queued: packets queued at those destinations
 * @pending_joins: the user's send-only joins whose results the worker has not yet handled
 * @throttled_joins: the tasks of the groups that wait for @pending_joins to fall below its limit
 * @rcu: for kfree_rcu()
 *
 * All under priv->lock.
 */
struct ipoib_account {
	struct rhash_head hash;
	struct ipoib_account_key key;
	u32 refcount;
	u32 nr_dests[2];
	u32 nr_queued;
	u32 pending_joins;
	struct list_head throttled_joins;
	struct rcu_head rcu;
};

int ipoib_accounts_init(struct ipoib_priv *priv);
struct ipoib_account *ipoib_account_get_user(struct ipoib_priv *priv, kuid_t uid);
struct ipoib_account *ipoib_account_get_port(struct ipoib_priv *priv,
					     const struct ipoib_addr *addr);
void ipoib_account_put(struct ipoib_priv *priv, struct ipoib_account *account);

#endif
