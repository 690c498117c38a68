/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A connection, its paths, and the users and sockets that send on it. */
#ifndef RDS_CONN_H
#define RDS_CONN_H

#include <linux/rhashtable.h>

#include "fsm.h"
#include "transport.h"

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
 * struct rds_conn_path - one sequence of messages each way, across any number of links
 * @conn: its connection
 * @index: in that
 * @next_is_ours: @next_link is our attempt. This and all down to @generation are the owner's
 * @was_up: it has been up, so it has numbers to remember
 * @reset_pending: it is to be reset once path 0 is up again
 * @port: the TCP port of the connecting end of its latest link
 * @next_link: the link that is being set up
 * @local_attempt: our latest attempt
 * @peer_attempts: the peer's
 * @setup_start: jiffies when the latest link was begun
 * @retry_at: when the back-off ends
 * @backoff: of the next back-off
 * @up_since: when the latest link began to carry messages
 * @down_since: the last sign of life before it went down
 * @closed_at: when it was closed
 * @probed_at: when @probe was queued
 * @drop_reason: why its latest carrying link ended
 * @fail_reason: why its latest link that never carried did
 * @reconnects: how often it came up again
 * @brownout: jiffies for which it was last down
 * @generation: the peer's, in which @next_rx_seq counts.
 *	This and the next 2 are the delivering link's
 * @next_rx_seq: the sequence number that is expected
 * @digests: of its latest messages, or NULL; see dedup.c
 * @state: an enum rds_state. The connection's lock guards this and the rest
 * @link: the one that carries
 * @prio_queue: messages that go before any sender's:
 *	retransmissions, then heartbeats and handshakes
 * @rr_list: the senders' backlogs that may have messages, in round-robin order
 * @unacked: messages that @link has had
 * @nr_msgs: in all of those
 * @next_tx_seq: the next sequence number to give out
 * @acked: the highest that was acknowledged; 0 until the peer knows where ours start
 * @unacked_packets: sent since an acknowledgment was last asked for, or had for all
 * @unacked_bytes: the same
 * @probe: the heartbeat or greeting that is unacknowledged, or NULL
 */
struct rds_conn_path {
	struct rds_conn *conn;
	u8 index;

	bool next_is_ours;
	bool was_up;
	bool reset_pending;
	u16 port;
	struct rds_link *next_link;
	struct rds_attempt local_attempt;
	struct rds_attempts peer_attempts;
	unsigned long setup_start;
	unsigned long retry_at;
	unsigned long backoff;
	unsigned long up_since;
	unsigned long down_since;
	unsigned long closed_at;
	unsigned long probed_at;
	u8 drop_reason;
	u8 fail_reason;
	u32 reconnects;
	unsigned long brownout;

	u32 generation;
	u64 next_rx_seq;
	u32 *digests;

	u8 state;
	struct rds_link *link;
	struct list_head prio_queue;
	struct list_head rr_list;
	struct list_head unacked;
	unsigned long nr_msgs;
	u64 next_tx_seq;
	u64 acked;
	u32 unacked_packets;
	u64 unacked_bytes;
	struct rds_msg *probe;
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

/**
 * struct rds_backlog - one user's unsent messages on one path
 * @rr_node: in the path's round robin, or empty
 * @msgs: in the order of their sends
 * @held: older ones, for ports that the peer has asked us to hold back
 */
struct rds_backlog {
	struct list_head rr_node;
	struct list_head msgs;
	struct list_head held;
};

/**
 * struct rds_sender - one user's place on a connection, under the connection's lock
 * @conn_node: in the connection's list
 * @user: who
 * @refs: its flows and its messages
 * @backlogs: one for each path
 */
struct rds_sender {
	struct list_head conn_node;
	kuid_t user;
	unsigned long refs;
	struct rds_backlog backlogs[];
};

/**
 * struct rds_flow - a socket's use of a connection, until the socket closes
 * @rs: the socket
 * @conn: the connection, held, whose lock guards the rest
 * @sender: the place of the socket's user, held
 * @msgs: the socket's messages in the connection's queues
 * @ack_req_seq: the sequence number of the last of them that asked for an acknowledgment
 */
struct rds_flow {
	struct rds_sock *rs;
	struct rds_conn *conn;
	struct rds_sender *sender;
	struct list_head msgs;
	u64 ack_req_seq;
};

#define rds_for_each_path(path, of) \
	for (path = (of)->paths; path < (of)->paths + (of)->max_paths; path++)

static inline enum rds_state rds_conn_state(const struct rds_conn *conn)
{
	return READ_ONCE(conn->paths->state);
}

static inline bool rds_path_is_up(const struct rds_conn_path *path)
{
	u8 state = READ_ONCE(path->state);

	return state == RDS_UP || state == RDS_REPLACING;
}

/* The peer has several paths, and nothing on the wire says which one a socket is for. */
static inline bool rds_paths_are_anonymous(const struct rds_conn *conn)
{
	return READ_ONCE(conn->nr_paths) > 1 && !READ_ONCE(conn->indexed);
}

#endif
