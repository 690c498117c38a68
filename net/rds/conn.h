/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A connection: all the paths between two addresses, for one type of service.
 *
 * Lock order in the module rds:
 *   lock_sock() -> rds_conns_lock -> rds_laddrs_lock
 *   rds_conns_lock -> rds_conn.lock -> rds_sock.lock -> the xa_lock of rds_laddr.ports
 *   rds_socks_lock or rds_sock.recv_mutex -> rds_sock.lock
 *   rds_sock.lock -> rds_cong_waiters_lock, or the xa_lock of rds_sock.mrs
 * A quota's xa_lock nests inside any of these. Spinlocks are held with bottom halves disabled.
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

/* Unacknowledged pongs are also counted by destination port, modulo 64. */
#define RDS_PONG_GROUPS		64

/**
 * enum rds_pending - events that any context may leave for a connection's worker
 * @RDS_PENDING_RETRY_NOW: the peer may be reachable again or may have restarted, so end the
 *     backoff and probe the links that are up
 * @RDS_PENDING_PEER_CONNECT: a TCP peer with the higher address wants us to connect to it
 * @RDS_PENDING_CONG_MAP: the congestion of a local port has changed
 * @RDS_PENDING_RESET: an admin asked for a reset, or changed TCP's buffer sizes
 * @RDS_PENDING_DESTROY: the module or the network namespace is going away
 */
enum rds_pending {
	RDS_PENDING_RETRY_NOW,
	RDS_PENDING_PEER_CONNECT,
	RDS_PENDING_CONG_MAP,
	RDS_PENDING_RESET,
	RDS_PENDING_DESTROY,
};

/**
 * struct rds_handshake - the contents of the peer's latest multipath handshake
 * @generation: the peer's generation number; 0 if it sends none
 * @paths: the number of paths that both ends support; 0 before the first handshake
 * @indexed: the source port of a TCP socket, modulo 8, is the index of its path
 */
struct rds_handshake {
	u32 generation;
	u8 paths;
	bool indexed;
};

/**
 * struct rds_conn - a connection between a local address and a peer's address
 * @key: identifies the connection
 * @node: in rds_peers, which is hashed by namespace and peer address
 * @id: the index in rds_conns, which users see
 * @user: the user who is charged for the connection: the first that needed it
 * @generation: random and not 0; a new value tells the peer that our sequence numbers restart
 * @max_paths: the size of @paths: 8 on TCP, otherwise 1
 * @transport: rds_loop if the traffic stays on this host, whatever @key says
 * @laddr: the local address, with a reference
 * @laddr_node: in rds_laddr.conns
 * @work: the connection worker; see worker.c
 * @timer: schedules @work
 * @pending: atomic bits, numbered by enum rds_pending
 * @rcu: delays the free, because lookups use RCU
 * @cached: an unused loopback connection that stays listed, and is charged to no user
 * @may_be_swapped: two paths have been down at the same time since all were last up, or they have
 *     never all been up
 * @nr_paths: the number of paths in use; on TCP, 0 until the worker has applied a handshake
 * @indexed: @peer.indexed, as the worker last applied it
 * @port_sequences: the sequence numbers that each port of the peer has sent; see dedup.c
 * @lock: see below
 * @refs: one for each flow, and one for each rds_conn_get() whose caller is still running
 * @requests: the peer's connection requests that have no path yet
 * @nr_requests: the length of @requests
 * @peer: the peer's latest handshake
 * @handshake_path: the path on which the peer's current generation first arrived
 * @closing: the path whose link the worker is closing, or NULL
 * @nr_tx_paths: the number of paths that carry our sockets' messages, a power of 2
 * @fan_out: if not 0, the other paths send nothing from their backlogs until path 0 has no
 *     unacknowledged message with a sequence number below this one
 * @senders: one rds_sender for each user with a flow or a message, and @pongs
 * @pongs: the rds_sender that queues the replies to pings
 * @nr_pongs: the number of unacknowledged pongs
 * @nr_pongs_in: @nr_pongs by port group; the last entry counts handshake pongs
 * @orphans: queued messages whose sockets have closed
 * @map_pending: our congestion map must be sent, on path 0
 * @sent_clear_map: the last map sent on path 0's current link had no port set
 * @peer_map: the peer's latest congestion map; NULL if none of its ports is congested
 * @map_path: the path on which the peer's latest map arrived
 * @map_at: jiffies when that map arrived
 * @map_maybe_stale: that map may be older than one that arrived before it on another path
 * @paths: the paths; the state of path 0 is the state of the connection
 *
 * Locking:
 * - @key, @id, @user, @generation, @max_paths, @transport and @laddr never change.
 * - Only the worker writes @cached, @may_be_swapped, @nr_paths and @indexed.
 * - @port_sequences has its own xa_lock.
 * - @lock guards @refs to @map_maybe_stale, and the send queues of all paths.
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

	spinlock_t lock;	/* guards the fields below */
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

/* Whether the peer has several paths but does not say which one a TCP socket is for. */
static inline bool rds_paths_are_anonymous(const struct rds_conn *conn)
{
	return READ_ONCE(conn->nr_paths) > 1 && !READ_ONCE(conn->indexed);
}

/* Schedules the connection worker. Any context. */
static inline void rds_conn_schedule(struct rds_conn *conn)
{
	queue_work(rds_wq, &conn->work);
}

/*
 * Leaves an event for the worker, from any context. The caller must keep @conn from being freed,
 * by a reference or by the lock of a list that @conn is on.
 */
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
