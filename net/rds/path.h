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
