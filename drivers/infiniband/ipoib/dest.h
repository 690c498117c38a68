/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Destinations: the unicast peers and multicast groups of an interface. */
#ifndef IPOIB_DEST_H
#define IPOIB_DEST_H

#include <linux/rhashtable.h>
#include <linux/skbuff.h>
#include <rdma/ib_sa.h>

#include "backoff.h"
#include "fsm.h"
#include "schedule.h"
#include "wire.h"

struct ipoib_account;
struct ipoib_ah;
struct ipoib_cm_tx;

/**
 * struct ipoib_peer - The state of a unicast destination
 * @query: the pending path query, for cancelling it; under priv->mutex
 * @query_id: its id; under priv->mutex
 *
 * Under priv->lock.
 *
 * @path: the last path that the SA gave; valid if &ipoib_dest.ah is set
 * @path_state: written only by ipoib_path_apply()
 * @connect_pending: a request to the worker. A packet has asked for a connection, and the worker
 *   has yet to open it, so @tx is NULL.
 * @last_probe: when ARP or a neighbour solicitation was last sent to the peer, in jiffies, or 0
 * @tx: our connection to the peer while it is connecting or up, or else NULL
 * @cm_backoff: delays the next connection after a failed one, by 1 to 64 s
 * @ud_fallback: an attribute of @cm_backoff. The last failure was not due to the peer's absence, so
 *   until the backoff expires, long packets get an ICMP error instead of starting a connection.
 */
struct ipoib_peer {
	struct sa_path_rec path;
	struct ib_sa_query *query;
	int query_id;
	enum ipoib_path_state path_state;
	bool connect_pending;
	unsigned long last_probe;
	struct ipoib_cm_tx *tx;
	struct ipoib_backoff cm_backoff;
	bool ud_fallback;
};

/**
 * struct ipoib_mcast - The state of a multicast destination
 * @join: ib_core's handle for a pending or completed join, or NULL
 * @full_member: the kind of this join or of the next: to receive as well as to send. It changes
 *   only while there is no join.
 * @use_nonmember: make send-only joins as a SendOnlyNonMember, not a SendOnlyFullMember, which an
 *   SM may not support. Each join that fails with -EINVAL toggles this.
 * @attached_mlid: the MLID with which the UD QP is attached to the group, or 0
 * @mc_list_seq: the last scan of the netdev's multicast list that found the group, or 0
 *
 * The fields above are under priv->mutex, and those below under priv->lock.
 *
 * @state: written only by ipoib_mcast_apply(). The worker also reads it with READ_ONCE(), since
 *   nobody else changes it except from throttled to idle.
 * @record: the MCMemberRecord from the last join callback
 * @status: the status from that callback
 * @result_pending: a pending event. The worker has yet to handle @record and @status.
 * @shared: a user other than the one charged has sent to the group, so it is never throttled.
 *   Once set, this stays set.
 */
struct ipoib_mcast {
	enum ipoib_mcast_state state;
	struct ib_sa_multicast *join;
	struct ib_sa_mcmember_rec record;
	int status;
	bool result_pending;
	bool full_member;
	bool use_nonmember;
	bool shared;
	u16 attached_mlid;
	u32 mc_list_seq;
};

/**
 * struct ipoib_dest - A link address that we send to, or a group that we receive from
 * @addr: the address, flags included; a group's has our P_Key in it
 * @priv: the interface
 * @account: that of the user who caused its creation, with a reference
 * @created: when it was allocated, in jiffies
 * @rcu: for kfree_rcu()
 *
 * Under priv->lock. An accelerated netdev also reads @ah, and writes @last_used, under RCU alone.
 *
 * @task: runs ipoib_peer_run() or ipoib_mcast_run()
 * @node: entry in &ipoib_priv.dests
 * @hash: entry in &ipoib_priv.dest_table
 * @ah: the address handle, or NULL until the first path query or join succeeds
 * @queue: packets that wait for @ah or for a connection
 * @sa_backoff: delays the next path query or join after a failed one
 * @last_used: when the stack last sent to it, in jiffies
 * @peer: the rest of the state if @addr is unicast
 * @mcast: the rest of the state if @addr is multicast
 */
struct ipoib_dest {
	struct ipoib_task task;
	struct list_head node;
	struct rhash_head hash;
	struct ipoib_addr addr;
	struct ipoib_priv *priv;
	struct ipoib_account *account;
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
struct ipoib_dest *ipoib_dest_lookup(struct ipoib_priv *priv, const struct ipoib_addr *addr);
struct ipoib_dest *ipoib_dest_lookup_or_alloc(struct ipoib_priv *priv,
					      const struct ipoib_addr *addr, kuid_t uid);
void ipoib_dest_free(struct ipoib_dest *dest);
bool ipoib_dest_is_idle(const struct ipoib_dest *dest);

#endif
