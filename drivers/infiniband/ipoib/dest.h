/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Destinations: peers and multicast groups. */
#ifndef IPOIB_DEST_H
#define IPOIB_DEST_H

#include <linux/rhashtable.h>
#include <linux/skbuff.h>
#include <rdma/ib_sa.h>

#include "backoff.h"
#include "schedule.h"
#include "wire.h"

struct ipoib_account;
struct ipoib_ah;
struct ipoib_cm_tx;

struct ipoib_peer {
	struct sa_path_rec path;
	struct ib_sa_query *query;
	int query_id;
	bool query_pending;
	bool path_stale;		/* The path serves until a new one comes */
	bool connect_pending;		/* A packet has asked for a connection */
	unsigned long last_probe;	/* When the neighbour table last asked after it */
	struct ipoib_cm_tx *tx;
	struct ipoib_backoff cm_backoff;
	bool ud_fallback;	/* It is there, but cannot be connected to until @cm_backoff ends */
};

struct ipoib_mcast {
	struct ib_sa_multicast *join;
	struct ib_sa_mcmember_rec record;
	int status;
	bool result_pending;		/* The two above are news */
	bool full_member;		/* The join is for receiving too */
	bool use_nonmember;		/* The SM may not know send-only full members */
	bool charged;		/* Among its account's joins */
	bool throttled;		/* Its task is on its account's list, and so cannot be due */
	bool shared;		/* A second user sends to it, so it does not wait */
	u16 attached_mlid;		/* The MLID that the QP hears, or 0 */
	u32 mc_list_seq;		/* The last reading of the netdev's list that had it */
};

/* Where packets go: a peer or a group. Under the link's lock. */
struct ipoib_dest {
	struct ipoib_task task;
	struct list_head node;
	struct rhash_head hash;
	struct ipoib_addr addr;
	struct ipoib_priv *priv;
	struct ipoib_account *account;	/* Of the user who first sent to it */
	struct ipoib_ah *ah;
	struct sk_buff_head queue;
	struct ipoib_backoff sa_backoff;
	unsigned long created;
	unsigned long last_used;
	struct rcu_head rcu;
	union {
		struct ipoib_peer peer;
		struct ipoib_mcast mcast;
	};
};

int ipoib_dest_table_init(struct ipoib_priv *priv);
struct ipoib_dest *ipoib_dest_lookup_or_alloc(struct ipoib_priv *priv,
					      const struct ipoib_addr *addr, kuid_t uid);
void ipoib_dest_free(struct ipoib_dest *dest);
bool ipoib_dest_is_idle(const struct ipoib_dest *dest);

#endif
