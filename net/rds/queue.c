// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A connection's messages, from their queueing to their acknowledgment, under its lock.
 * Each gets its sequence number when a link first takes it.
 *
 * A peer that remembers higher numbers from before our restart would take a resent message
 * for a duplicate. So nothing but a heartbeat, which is never resent, goes out on a path until
 * the peer has acknowledged one.
 */
#include <linux/rds.h>

#include "cong.h"
#include "conn.h"
#include "link.h"
#include "msg.h"
#include "op.h"
#include "path.h"
#include "queue.h"
#include "quota.h"
#include "sender.h"
#include "sndbuf.h"
#include "socket.h"
#include "stats.h"
#include "sysctl.h"
#include "transport.h"
#include "wire.h"

/*
 * A peer that pings and never acknowledges gets no more answers than this. All the pings that
 * a socket has queued during an outage may come before the first pong is acknowledged. Past the
 * limit, a port still gets its answer if its group has few waiting.
 */
#define RDS_MAX_PONGS		(RDS_MAX_QUEUED + 1024)
#define RDS_GROUP_PONGS		16

/* The messages of closed sockets, in bytes, charged to the sockets' users. */
static DEFINE_RDS_QUOTA(rds_orphans);

void rds_queue_push(struct rds_conn_path *path)
{
	lockdep_assert_held(&path->conn->lock);
	if (path->link)
		path->conn->transport->push(path->link);
}

void rds_queue_push_all(struct rds_conn *conn)
{
	struct rds_conn_path *path;

	rds_for_each_path(path, conn)
		rds_queue_push(path);
}

static void rds_queue_kick(struct rds_conn_path *path)
{
	if (path->link)
		rds_queue_push(path);
	else if (path->nr_msgs == 1)
		rds_conn_schedule(path->conn);
}

static void rds_queue_to_sender(struct rds_conn *conn, struct rds_sender *sender,
				struct rds_msg *msg)
{
	msg->sender = sender;
	sender->refs++;
	rds_sender_enqueue(conn, msg);
	rds_queue_kick(msg->path);
}

/* Queue a heartbeat or a handshake: behind the retransmissions, unless it is to lead. */
static void rds_queue_to_path(struct rds_conn_path *path, struct rds_msg *msg, bool at_front)
{
	msg->path = path;
	path->nr_msgs++;
	list_add_tail(&msg->node, at_front ? path->prio_queue.next : &path->prio_queue);
	rds_queue_kick(path);
}

static u16 *rds_pong_group(struct rds_conn *conn, u16 port)
{
	return &conn->nr_pongs_in[port == RDS_PORT_HANDSHAKE ? RDS_PONG_GROUPS :
							       port % RDS_PONG_GROUPS];
}

static void rds_queue_remove(struct rds_msg *msg)
{
	struct rds_conn_path *path = msg->path;
	struct rds_conn *conn = path->conn;

	list_del_init(&msg->node);
	path->nr_msgs--;
	if (msg->flow) {
		list_del(&msg->flow_node);
		rds_sndbuf_uncharge(msg->flow->rs, msg);
		msg->flow = NULL;
	} else if (msg == path->probe) {
		WRITE_ONCE(path->probe, NULL);
	} else if (msg->hdr.src_port == RDS_PORT_PING) {
		conn->nr_pongs--;
		--*rds_pong_group(conn, msg->hdr.dst_port);
	} else {
		list_del(&msg->flow_node);
		rds_quota_uncharge(&rds_orphans, msg->sender->user, rds_msg_truesize(msg));
	}
	if (msg->sender)
		rds_sender_put(conn, msg->sender);
	rds_msg_put(msg);
}

/* Let the other paths start once path 0 has none of what it sent before the fan-out. */
static void rds_queue_check_fan_out(struct rds_conn *conn)
{
	struct rds_conn_path *path = conn->paths;
	struct rds_msg *oldest;

	if (!conn->fan_out)
		return;
	oldest = list_first_entry_or_null(list_empty(&path->unacked) ? &path->prio_queue :
								       &path->unacked,
					  struct rds_msg, node);
	if (oldest && oldest->hdr.sequence && oldest->hdr.sequence < conn->fan_out)
		return;
	conn->fan_out = 0;
	rds_queue_push_all(conn);
}

/* Takes over @msg, which is charged to the flow's socket. */
void rds_queue_add(struct rds_flow *flow, struct rds_msg *msg)
{
	spin_lock_bh(&flow->conn->lock);
	msg->flow = flow;
	list_add_tail(&msg->flow_node, &flow->msgs);
	rds_queue_to_sender(flow->conn, flow->sender, msg);
	spin_unlock_bh(&flow->conn->lock);
}

/* Fill in a handshake. Linux 6.12 logs a line for each one that is @indexed. */
static void rds_queue_fill_handshake(struct rds_conn *conn, struct rds_hdr_info *hdr, bool indexed)
{
	hdr->npaths = conn->max_paths;
	hdr->generation = conn->generation;
	hdr->indexed = indexed;
}

/* Like stock, we do not answer a port that is congested: it is not reading its pongs. */
void rds_queue_pong(struct rds_conn_path *path, const struct rds_hdr_info *ping)
{
	struct rds_conn *conn = path->conn;
	u16 *group = rds_pong_group(conn, ping->src_port);
	struct rds_msg *msg = NULL;

	spin_lock_bh(&conn->lock);
	if ((conn->nr_pongs < RDS_MAX_PONGS || *group < RDS_GROUP_PONGS) &&
	    !rds_peer_port_is_congested(conn, ping->src_port))
		msg = rds_msg_alloc(0, GFP_ATOMIC | __GFP_NOWARN);
	if (!msg) {
		spin_unlock_bh(&conn->lock);
		rds_count(send_drop_pong);
		return;
	}
	rds_count(send_pong);
	msg->hdr.dst_port = ping->src_port;
	conn->nr_pongs++;
	++*group;
	if (conn->transport->mp_capable && rds_hdr_is_handshake(ping)) {
		rds_queue_fill_handshake(conn, &msg->hdr, ping->indexed);
		rds_queue_to_path(path, msg, false);
	} else {
		rds_queue_to_sender(conn, conn->pongs, msg);
	}
	spin_unlock_bh(&conn->lock);
}

/*
 * Queue a heartbeat, unless there is one; returns whether it did. It is a ping from no port,
 * which any peer acknowledges and none answers. Its one byte tells it from an ACK frame.
 */
bool rds_queue_probe(struct rds_conn_path *path, bool handshake)
{
	struct rds_msg *msg = READ_ONCE(path->probe) ? NULL : rds_msg_alloc(!handshake, GFP_KERNEL);
	struct rds_conn *conn = path->conn;

	if (!msg)
		return false;
	if (handshake) {
		msg->hdr.src_port = RDS_PORT_HANDSHAKE;
		rds_queue_fill_handshake(conn, &msg->hdr,
					 !path->index || !rds_paths_are_anonymous(conn));
	} else {
		*(u8 *)bvec_virt(msg->vecs) = 0;
	}
	msg->needs_ack = true;
	rds_count(send_heartbeat);

	spin_lock_bh(&conn->lock);
	WRITE_ONCE(path->probe, msg);
	rds_queue_to_path(path, msg, !path->acked);
	spin_unlock_bh(&conn->lock);
	return true;
}

/* Withdraw a socket's messages to one port. */
void rds_queue_cancel(struct rds_flow *flow, int port)
{
	struct rds_msg *msg, *next;

	spin_lock_bh(&flow->conn->lock);
	list_for_each_entry_safe(msg, next, &flow->msgs, flow_node)
		if (msg->hdr.dst_port == port)
			rds_queue_remove(msg);
	rds_queue_check_fan_out(flow->conn);
	spin_unlock_bh(&flow->conn->lock);
}

/* A closed socket has given back its operations' memory, and revoked the keys that it offered. */
static bool rds_queue_orphan_msg(struct rds_conn *conn, struct rds_msg *msg)
{
	if ((msg->op || msg->hdr.rdma_cookie) && !msg->hdr.sequence)
		return false;
	if (rds_quota_charge(&rds_orphans, msg->sender->user, rds_msg_truesize(msg),
			     rds_setting(max_orphan_bytes), GFP_ATOMIC | __GFP_NOWARN))
		return false;
	msg->flow = NULL;
	list_move_tail(&msg->flow_node, &conn->orphans);
	return true;
}

/*
 * The flow's socket is closing. If the connection is up its messages still go, as orphans, up to
 * the first that cannot. Otherwise they are discarded, as on stock.
 */
void rds_queue_orphan(struct rds_flow *flow)
{
	struct rds_conn *conn = flow->conn;
	struct rds_msg *msg, *next;
	bool keeps;

	spin_lock_bh(&conn->lock);
	keeps = rds_path_is_up(conn->paths);
	list_for_each_entry_safe(msg, next, &flow->msgs, flow_node) {
		keeps = keeps && rds_queue_orphan_msg(conn, msg);
		if (keeps)
			continue;
		rds_count(send_drop_orphan);
		rds_queue_remove(msg);
	}
	rds_sender_put(conn, flow->sender);
	rds_queue_check_fan_out(conn);
	spin_unlock_bh(&conn->lock);
}

void rds_queue_drop_orphans(struct rds_conn *conn)
{
	struct rds_msg *msg, *next;

	spin_lock_bh(&conn->lock);
	list_for_each_entry_safe(msg, next, &conn->orphans, flow_node) {
		rds_count(send_drop_orphan);
		rds_queue_remove(msg);
	}
	rds_queue_check_fan_out(conn);
	spin_unlock_bh(&conn->lock);
}

/* The path's link has closed. */
void rds_queue_requeue_unacked(struct rds_conn_path *path)
{
	spin_lock_bh(&path->conn->lock);
	list_splice_init(&path->unacked, &path->prio_queue);
	if (path->probe)
		rds_queue_remove(path->probe);
	rds_queue_check_fan_out(path->conn);
	spin_unlock_bh(&path->conn->lock);
}

/* Turn a closed path's retransmissions back into unsent messages, and drop its handshakes. */
static void rds_queue_clear_sequences(struct rds_conn_path *path)
{
	struct rds_msg *msg, *previous;
	struct rds_backlog *backlog;

	list_for_each_entry_safe_reverse(msg, previous, &path->prio_queue, node) {
		if (!msg->sender) {
			rds_queue_remove(msg);
			continue;
		}
		backlog = &msg->sender->backlogs[path->index];
		msg->hdr.sequence = 0;
		msg->hdr.flags = 0;
		list_move(&msg->node, &backlog->held);
	}
}

/*
 * For the owner, which has closed the paths that stop sending. The count falls only when the peer
 * has restarted, so what those paths had sent can go again under new numbers. The peer may have
 * taken one of them for its path 0, so ours goes on from the highest number of any.
 */
void rds_queue_set_tx_paths(struct rds_conn *conn, u8 nr_tx_paths)
{
	struct rds_conn_path *first = conn->paths, *path;

	/* Only the owner writes the count. */
	if (nr_tx_paths == conn->nr_tx_paths)
		return;
	spin_lock_bh(&conn->lock);
	for (path = first + nr_tx_paths; path < first + conn->nr_tx_paths; path++) {
		rds_queue_clear_sequences(path);
		first->next_tx_seq = max(first->next_tx_seq, path->next_tx_seq);
	}
	if (nr_tx_paths < conn->nr_tx_paths && !first->link)
		rds_queue_clear_sequences(first);
	conn->nr_tx_paths = nr_tx_paths;
	conn->fan_out = first->next_tx_seq;
	rds_senders_rehash(conn);
	rds_queue_check_fan_out(conn);
	rds_queue_push(first);
	spin_unlock_bh(&conn->lock);
}

/* The connection has no link and no socket, so only orphans and answers are left. */
void rds_queue_purge(struct rds_conn *conn)
{
	struct rds_msg *msg, *next;
	struct rds_conn_path *path;

	list_for_each_entry_safe(msg, next, &conn->orphans, flow_node)
		rds_queue_remove(msg);
	rds_senders_requeue_held(conn);
	rds_for_each_path(path, conn) {
		list_splice_init(&conn->pongs->backlogs[path->index].msgs, &path->prio_queue);
		list_for_each_entry_safe(msg, next, &path->prio_queue, node)
			rds_queue_remove(msg);
	}
}

/* Where answers flow, their ack fields keep the counts down and no ACK frame is asked for. */
static bool rds_queue_ack_required(struct rds_conn_path *path, const struct rds_msg *msg)
{
	path->unacked_packets++;
	path->unacked_bytes += msg->hdr.length;
	if (!msg->needs_ack && !(msg->hdr.flags & RDS_FLAG_RETRANSMITTED) &&
	    !(msg->sndbuf_half_full && msg->flow && msg->flow->ack_req_seq <= path->acked) &&
	    path->unacked_packets <= rds_setting(max_unacked_packets) &&
	    path->unacked_bytes <= rds_setting(max_unacked_bytes))
		return false;

	path->unacked_packets = 0;
	path->unacked_bytes = 0;
	if (msg->flow)
		msg->flow->ack_req_seq = msg->hdr.sequence;
	rds_count(send_ack_required);
	return true;
}

static struct rds_msg *rds_queue_next(struct rds_conn_path *path)
{
	struct rds_msg *msg = list_first_entry_or_null(&path->prio_queue, struct rds_msg, node);

	if (!path->acked)
		return msg == path->probe ? msg : NULL;
	if (msg || (path->index && path->conn->fan_out))
		return msg;
	return rds_senders_next(path);
}

/* The next message to send, held; or NULL. The link must send it whole, or fail. */
struct rds_msg *rds_link_next_msg(struct rds_link *link)
{
	struct rds_conn *conn = link->conn;
	struct rds_conn_path *path = link->path;
	struct rds_msg *msg;

	lockdep_assert_held(&conn->lock);
	if (path->link != link)
		return NULL;
	msg = !path->index && conn->map_pending ? rds_cong_build_map(conn) : NULL;
	if (msg)
		return msg;
	msg = rds_queue_next(path);
	if (!msg)
		return NULL;

	list_move_tail(&msg->node, &path->unacked);
	if (msg->hdr.sequence) {
		msg->hdr.flags |= RDS_FLAG_RETRANSMITTED;
		rds_count(send_retransmitted);
	} else {
		/* See multipath.c for the paths that carry no user's messages. */
		msg->hdr.sequence = path->index < conn->nr_tx_paths ? path->next_tx_seq++ : 1;
	}
	if (!msg->silent && rds_queue_ack_required(path, msg))
		msg->hdr.flags |= RDS_FLAG_ACK_REQUIRED;
	msg->ack_mark = msg->hdr.sequence;
	return rds_msg_get(msg);
}
EXPORT_SYMBOL_NS_GPL(rds_link_next_msg, HAWSER_NS);

/* An acknowledgment of what we never sent is from before our restart, and is only counted. */
bool rds_link_has_sent(struct rds_link *link, u64 sequence)
{
	if (sequence < link->path->next_tx_seq)
		return true;
	rds_count(recv_drop_bad_ack);
	return false;
}
EXPORT_SYMBOL_NS_GPL(rds_link_has_sent, HAWSER_NS);

/* The peer has all messages up to @ack_mark. That may let rds_link_next_msg() give more. */
void rds_link_acked(struct rds_link *link, u64 ack_mark)
{
	struct rds_conn_path *path = link->path;
	struct rds_msg *msg, *next;

	lockdep_assert_held(link->lock);
	list_for_each_entry_safe(msg, next, &path->unacked, node) {
		if (msg->ack_mark > ack_mark)
			break;
		path->acked = msg->hdr.sequence;
		path->next_tx_seq = max(path->next_tx_seq, path->acked + 1);
		rds_count(send_drop_acked);
		rds_queue_remove(msg);
	}
	if (list_empty(&path->unacked)) {
		path->unacked_packets = 0;
		path->unacked_bytes = 0;
	}
	rds_queue_check_fan_out(link->conn);
}
EXPORT_SYMBOL_NS_GPL(rds_link_acked, HAWSER_NS);

/*
 * The adapter is done with the operation of a message that the link holds. After a failure
 * nobody knows what the peer has seen, so neither of them is ever sent again.
 */
void rds_link_op_done(struct rds_link *link, struct rds_msg *msg, u8 status)
{
	lockdep_assert_held(link->lock);
	rds_op_complete(msg->op, status);
	msg->op = NULL;
	if ((status != RDS_RDMA_SUCCESS || msg->silent) && !list_empty(&msg->node))
		rds_queue_remove(msg);
}
EXPORT_SYMBOL_NS_GPL(rds_link_op_done, HAWSER_NS);
