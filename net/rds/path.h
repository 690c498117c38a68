/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A path is one ordered stream of messages in each direction, which outlives the links that carry
 * it. The tracepoint, /proc/net/rds_connections and the reasons' texts call it a lane.
 */
#ifndef RDS_PATH_H
#define RDS_PATH_H

#include <compat/compat.h>

#include "attempt.h"
#include "fsm.h"

struct rds_conn;
struct rds_link;
struct rds_msg;

#define RDS_EARLY_DIGESTS	32

/**
 * struct rds_conn_path - one ordered stream of messages in each direction
 * @conn: its connection
 * @index: its index in rds_conn.paths
 * @next_is_ours: @next_link is our attempt, and not the peer's request
 * @was_up: the path has been up, so it has sequence numbers to remember
 * @peer_asked: the peer has asked us to connect the path
 * @reset_pending: the path is to be reset once path 0 is up again
 * @port: the TCP port of the connecting end of the latest link
 * @next_link: the link that is being set up, or NULL
 * @local_attempt: the number of our latest attempt
 * @peer_attempts: the record of the peer's latest attempt
 * @setup_start: jiffies when the setup of the latest link began
 * @retry_at: jiffies when the backoff ends
 * @backoff: the length of the next backoff in jiffies, before jitter
 * @up_since: jiffies when the latest link began to carry messages
 * @down_since: jiffies at the last sign of life on the link that was closed last
 * @closed_at: jiffies when that link was closed
 * @probed_at: jiffies when @probe was queued
 * @drop_reason: why the last link that had been up was closed
 * @fail_reason: why the last link that never came up was closed
 * @reconnects: the number of times that the path has come up again
 * @brownout: the length of the last outage, in jiffies
 * @generation: the peer's generation to which @next_rx_seq belongs
 * @next_rx_seq: the sequence number that is expected next
 * @early_digests: for each of the first sequence numbers, its latest message's digest, or 0
 * @digests: digests of the latest received messages, or NULL; see dedup.c
 * @state: an enum rds_state
 * @link: the current link, or NULL
 * @prio_queue: messages that go before those of any rds_sender: retransmissions, heartbeats and
 *     handshakes
 * @rr_list: the backlogs that may have messages, in round-robin order
 * @unacked: messages that @link has taken and the peer has not acknowledged
 * @nr_msgs: the number of messages in @prio_queue, @unacked and all backlogs of the path
 * @next_tx_seq: the next sequence number to assign
 * @acked: the last sequence number that was acknowledged; 0 until the first probe is
 * @unacked_packets: messages sent since an ACK was last requested or @unacked was last empty
 * @unacked_bytes: the payload of those messages
 * @probe: the unacknowledged heartbeat or handshake ping, or NULL
 *
 * Locking:
 * - Only the connection worker writes @next_is_ours to @brownout.
 * - The link that delivers on the path writes @generation to @digests. The worker resets the first
 *   two before a link starts.
 * - rds_conn.lock guards @state to @probe. The worker reads @state and @link without it, because
 *   it is their only writer, except on loopback.
 */
struct rds_conn_path {
	struct rds_conn *conn;
	u8 index;

	bool next_is_ours;
	bool was_up;
	bool peer_asked;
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
	u32 early_digests[RDS_EARLY_DIGESTS];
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

static inline bool rds_path_is_up(const struct rds_conn_path *path)
{
	u8 state = READ_ONCE(path->state);

	return state == RDS_UP || state == RDS_REPLACING;
}

void rds_path_apply(struct rds_conn_path *path, enum rds_event event, struct rds_link *req);
void rds_path_handle_request(struct rds_conn_path *path, struct rds_link *req);
enum rds_event rds_path_link_event(struct rds_conn_path *path);
enum rds_event rds_path_connect_event(struct rds_conn_path *path);
void rds_path_set_timer(struct rds_conn_path *path);
void rds_path_peer_wants_connect(struct rds_conn_path *path);
void rds_path_init(struct rds_conn *conn, u8 index);

#endif
