/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A connection: all the paths between two addresses, for one type of service.
 *
 * Lock order in the module rds:
 *   rds_conns_lock -> rds_laddrs_lock (both mutexes)
 *   rds_conn.lock -> rds_sock.lock -> the xa_lock of rds_laddr.ports
 *   rds_sock.lock -> rds_cong_waiters_lock
 * All spinlocks are held with bottom halves disabled.
 */
#ifndef RDS_CONN_H
#define RDS_CONN_H

#include <linux/rhashtable.h>
#include <linux/xarray.h>

#include <compat/compat.h>

#include "addr.h"
#include "fsm.h"
#include "main.h"
#include "path.h"
#include "quota.h"

struct rds_laddr;
struct rds_msg;
struct rds_sender;
struct rds_transport;

#define RDS_PONG_GROUPS		64

/* What anyone may tell a connection's owner. */
enum rds_pending {
	RDS_PENDING_RETRY_NOW,
	RDS_PENDING_PEER_CONNECT,
	RDS_PENDING_CONG_MAP,
	RDS_PENDING_RESET,
	RDS_PENDING_DESTROY,
};

/**
 * struct rds_handshake - what the peer's latest handshake said
 * @generation: 0 if it sends none
 * @paths: how many both ends have; 0 before the first handshake
 * @indexed: a socket's source port tells its path
 */
struct rds_handshake {
	u32 generation;
	u8 paths;
	bool indexed;
};

/**
 * struct rds_conn - all that passes between two addresses
 * @key: whose
 * @node: in the table of them, by namespace and peer
 * @id: in rds_conns
 * @user: who is charged for it: whoever needed it first
 * @generation: random, and not 0: it tells the peer that our sequences are new
 * @max_paths: the size of @paths: 8 on TCP, and otherwise 1
 * @transport: rds_loop for one that stays inside this host, whatever its key says
 * @laddr: its local address
 * @laddr_node: in that
 * @work: the one context that changes its paths' states, and opens and closes their links
 * @timer: wakes that
 * @pending: a mask of enum rds_pending
 * @rcu: frees it
 * @cached: it is loopback's and outlives its sockets, uncharged.
 *	The owner writes this and the next 3
 * @may_be_swapped: two paths have been down at once, since all were last up
 * @nr_paths: @peer's count, once the owner has acted on it
 * @indexed: the same
 * @port_sequences: what each port of a peer with anonymous paths has sent; see dedup.c
 * @lock: guards the rest
 * @refs: sockets' flows, and lookups in progress
 * @requests: requests that no path has taken
 * @nr_requests: how many
 * @peer: see there
 * @handshake_path: the path on which its generation was first heard
 * @closing: the path whose link the owner is closing, or NULL
 * @nr_tx_paths: how many paths carry our users' messages, a power of 2
 * @fan_out: those after path 0 wait until it has no sequence number below this in flight; or 0
 * @senders: one for each user with a flow or a message, and @pongs
 * @pongs: the sender of the answers to pings
 * @nr_pongs: how many are unacknowledged
 * @nr_pongs_in: the same, by group of ports; the last is for handshakes
 * @orphans: messages whose sockets have closed
 * @map_pending: the peer is to be told of our congestion, on path 0
 * @sent_clear_map: the last that it was told on that path's link is that there is none
 * @peer_map: the peer's congestion, or NULL for none
 * @map_path: the path of its latest map
 * @map_at: jiffies when that was delivered
 * @map_maybe_stale: that map may be older than one that another path delivered before it
 * @paths: path 0's state is the connection's
 */
struct rds_conn {
	struct rds_conn_key key;
	struct rhlist_head node;
	u32 id;
	kuid_t user;
	u32 generation;
	u8 max_paths;
	const struct rds_transport *transport;
	struct rds_laddr *laddr;
	struct list_head laddr_node;
	struct work_struct work;
	struct timer_list timer;
	unsigned long pending;
	struct rcu_head rcu;

	bool cached;
	bool may_be_swapped;
	u8 nr_paths;
	bool indexed;
	struct xarray port_sequences;

	spinlock_t lock;	/* see above */
	unsigned int refs;
	struct list_head requests;
	u32 nr_requests;
	struct rds_handshake peer;
	const struct rds_conn_path *handshake_path;
	const struct rds_conn_path *closing;
	u8 nr_tx_paths;
	u64 fan_out;
	struct list_head senders;
	struct rds_sender *pongs;
	u32 nr_pongs;
	u16 nr_pongs_in[RDS_PONG_GROUPS + 1];
	struct list_head orphans;
	bool map_pending;
	bool sent_clear_map;
	struct rds_msg *peer_map;
	const struct rds_conn_path *map_path;
	unsigned long map_at;
	bool map_maybe_stale;
	struct rds_conn_path paths[];
};

extern struct mutex rds_conns_lock;
extern struct xarray rds_conns;
extern struct rds_quota rds_conn_quota;

#define rds_for_each_path(path, of) \
	for (path = (of)->paths; path < (of)->paths + (of)->max_paths; path++)

static inline enum rds_state rds_conn_state(const struct rds_conn *conn)
{
	return READ_ONCE(conn->paths->state);
}

/* The peer has several paths, and nothing on the wire says which one a socket is for. */
static inline bool rds_paths_are_anonymous(const struct rds_conn *conn)
{
	return READ_ONCE(conn->nr_paths) > 1 && !READ_ONCE(conn->indexed);
}

static inline void rds_conn_schedule(struct rds_conn *conn)
{
	queue_work(rds_wq, &conn->work);
}

/* The caller keeps it from being retired: as its user, or by a lock on a list that it is in. */
static inline void rds_conn_set_pending(struct rds_conn *conn, enum rds_pending pending)
{
	set_bit(pending, &conn->pending);
	queue_work(rds_wq, &conn->work);
}

struct rds_conn *rds_conn_lookup(const struct rds_conn_key *key);
void rds_conn_free(struct rds_conn *conn);
int rds_conn_add(struct rds_conn *conn);
void rds_conn_put(struct rds_conn *conn);
void rds_conn_free_if_unused(struct rds_conn *conn);
int rds_conns_init(void);
void rds_conns_cleanup(void);

#endif
