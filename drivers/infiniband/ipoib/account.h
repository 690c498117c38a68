/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Accounts of local users and remote ports. */
#ifndef IPOIB_ACCOUNT_H
#define IPOIB_ACCOUNT_H

#include <linux/rhashtable.h>
#include <linux/uidgid.h>

struct ipoib_addr;
struct ipoib_priv;

/* Compared as bytes, so it has no holes. */
struct ipoib_account_key {
	u32 is_remote_port;
	kuid_t uid;		/* A user's */
	u8 gid[16];		/* A remote port's */
};

/* The netdev's multicast list does not say who joined, so it has an account of its own. */
#define IPOIB_MC_LIST_UID	INVALID_UID

/* What one user, or one remote port, has of an interface. Under the link's lock. */
struct ipoib_account {
	struct rhash_head hash;
	struct ipoib_account_key key;
	u32 refcount;		/* One for each destination, or accepted connection */
	u32 nr_dests[2];		/* Peers, and groups */
	u32 nr_queued;		/* Packets that wait at those */
	u32 pending_joins;		/* Send-only joins that the SA has yet to answer */
	struct list_head throttled_joins;	/* Groups that wait to be among those */
	struct rcu_head rcu;
};

int ipoib_accounts_init(struct ipoib_priv *priv);
struct ipoib_account *ipoib_account_get_user(struct ipoib_priv *priv, kuid_t uid);
struct ipoib_account *ipoib_account_get_port(struct ipoib_priv *priv,
					     const struct ipoib_addr *addr);
void ipoib_account_put(struct ipoib_priv *priv, struct ipoib_account *account);

#endif
