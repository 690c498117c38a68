// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A connection's messages, from their queueing to their acknowledgment, under its lock.
 * Each gets its sequence number when a link first takes it.
 *
 * A peer that remembers higher numbers from before our restart would take a resent message
 * for a duplicate. So nothing but a heartbeat, which is never resent, goes out until the
 * peer has acknowledged one.
 */
#include "rds.h"

/*
 * A peer that pings and never acknowledges gets no more answers than this. All the pings that
 * a socket has queued during an outage may come before the first pong is acknowledged.
 */
#define RDS_MAX_OWN	(RDS_MAX_QUEUED + 1024)

void rds_queue_push(struct rds_conn *conn)
{
	lockdep_assert_held(&conn->lock);
	conn->transport->push(conn->link);
}

static void rds_queue_insert(struct rds_conn *conn, struct rds_msg *msg, bool first)
{
	bool was_empty = list_empty(&conn->queued);

	list_add_tail(&msg->node, first ? conn->queued.next : &conn->queued);
	if (conn->link)
		rds_queue_push(conn);
	else if (was_empty)
		queue_work(rds_workers, &conn->owner);
}

static void rds_queue_retire(struct rds_conn *conn, struct rds_msg *msg)
{
	list_del_init(&msg->node);
	if (msg->flow) {
		list_del(&msg->in_flow);
		rds_send_uncharge(msg->flow->rs, msg->head.length);
		msg->flow = NULL;
	} else {
		conn->nr_own--;
	}
	if (msg == conn->probe)
		WRITE_ONCE(conn->probe, NULL);
	rds_msg_put(msg);
}

/* Takes over @msg, which is charged to the flow's socket. */
void rds_queue_add(struct rds_flow *flow, struct rds_msg *msg)
{
	spin_lock_bh(&flow->conn->lock);
	msg->flow = flow;
	list_add_tail(&msg->in_flow, &flow->msgs);
	rds_queue_insert(flow->conn, msg, false);
	spin_unlock_bh(&flow->conn->lock);
}

/* One path is all that we offer: the wire does not say which of several a socket is for. */
void rds_queue_pong(struct rds_conn *conn, const struct rds_head *ping)
{
	struct rds_msg *msg = NULL;

	spin_lock_bh(&conn->lock);
	if (conn->nr_own < RDS_MAX_OWN)
		msg = rds_msg_alloc(0, GFP_ATOMIC | __GFP_NOWARN);
	if (msg) {
		rds_count(send_pong);
		msg->head.dst_port = ping->src_port;
		msg->head.paths = conn->transport->greets && ping->src_port == RDS_PORT_GREETING;
		conn->nr_own++;
		rds_queue_insert(conn, msg, false);
	} else {
		rds_count(send_drop_pong);
	}
	spin_unlock_bh(&conn->lock);
}

/*
 * Queue a heartbeat, unless there is one; returns whether it did. It is a ping from no port,
 * which any peer acknowledges and none answers. Its one byte tells it from an ACK frame.
 */
bool rds_queue_probe(struct rds_conn *conn, bool greeting)
{
	struct rds_msg *msg = READ_ONCE(conn->probe) ? NULL : rds_msg_alloc(!greeting, GFP_KERNEL);

	if (!msg)
		return false;
	if (greeting) {
		msg->head.src_port = RDS_PORT_GREETING;
		msg->head.paths = 1;
	} else {
		*(u8 *)bvec_virt(msg->vecs) = 0;
	}
	msg->urgent = true;
	rds_count(send_heartbeat);

	spin_lock_bh(&conn->lock);
	WRITE_ONCE(conn->probe, msg);
	conn->nr_own++;
	rds_queue_insert(conn, msg, !conn->acked);
	spin_unlock_bh(&conn->lock);
	return true;
}

/* Withdraw a socket's messages to one port or, if it is negative, to all. */
void rds_queue_cancel(struct rds_flow *flow, int port)
{
	struct rds_msg *msg, *next;

	spin_lock_bh(&flow->conn->lock);
	list_for_each_entry_safe(msg, next, &flow->msgs, in_flow)
		if (port < 0 || msg->head.dst_port == port)
			rds_queue_retire(flow->conn, msg);
	spin_unlock_bh(&flow->conn->lock);
}

/* The link has closed. */
void rds_queue_rewind(struct rds_conn *conn)
{
	spin_lock_bh(&conn->lock);
	list_splice_init(&conn->sent, &conn->queued);
	if (conn->probe)
		rds_queue_retire(conn, conn->probe);
	spin_unlock_bh(&conn->lock);
}

void rds_queue_purge(struct rds_conn *conn)
{
	while (!list_empty(&conn->queued))
		rds_queue_retire(conn, list_first_entry(&conn->queued, struct rds_msg, node));
}

/* Where answers flow, their ack fields keep the counts down and no ACK frame is asked for. */
static bool rds_queue_asks(struct rds_conn *conn, const struct rds_msg *msg)
{
	conn->unasked_packets++;
	conn->unasked_bytes += msg->head.length;
	if (!msg->urgent && !(msg->head.flags & RDS_FLAG_RETRANSMITTED) &&
	    !(msg->filling && msg->flow->asked <= conn->acked) &&
	    conn->unasked_packets <= rds_setting(max_unacked_packets) &&
	    conn->unasked_bytes <= rds_setting(max_unacked_bytes))
		return false;

	conn->unasked_packets = 0;
	conn->unasked_bytes = 0;
	if (msg->flow)
		msg->flow->asked = msg->head.sequence;
	rds_count(send_ack_required);
	return true;
}

/* The next message to send, held; or NULL. The link must send it whole, or fail. */
struct rds_msg *rds_link_next(struct rds_link *link)
{
	struct rds_conn *conn = link->conn;
	struct rds_msg *msg;

	lockdep_assert_held(&conn->lock);
	if (conn->link != link)
		return NULL;
	msg = conn->map_due ? rds_cong_map(conn) : NULL;
	if (msg || link->unproven)
		return msg;
	msg = list_first_entry_or_null(&conn->queued, struct rds_msg, node);
	if (!msg || (!conn->acked && msg != conn->probe))
		return NULL;

	list_move_tail(&msg->node, &conn->sent);
	if (msg->head.sequence) {
		msg->head.flags |= RDS_FLAG_RETRANSMITTED;
		rds_count(send_retransmitted);
	} else {
		msg->head.sequence = conn->tx_next++;
	}
	if (!msg->silent && rds_queue_asks(conn, msg))
		msg->head.flags |= RDS_FLAG_ACK_REQUIRED;
	msg->mark = msg->head.sequence;
	return rds_msg_get(msg);
}
EXPORT_SYMBOL_NS_GPL(rds_link_next, HAWSER);

/* An acknowledgment of what we never sent is from before our restart, and is only counted. */
bool rds_link_has_sent(struct rds_link *link, u64 sequence)
{
	if (sequence < link->conn->tx_next)
		return true;
	rds_count(recv_drop_bad_ack);
	return false;
}
EXPORT_SYMBOL_NS_GPL(rds_link_has_sent, HAWSER);

/* The peer has all messages up to @mark. That may let rds_link_next() give more. */
void rds_link_acked(struct rds_link *link, u64 mark)
{
	struct rds_conn *conn = link->conn;
	struct rds_msg *msg, *next;

	lockdep_assert_held(&conn->lock);
	list_for_each_entry_safe(msg, next, &conn->sent, node) {
		if (msg->mark > mark)
			return;
		conn->acked = msg->head.sequence;
		rds_count(send_drop_acked);
		rds_queue_retire(conn, msg);
	}
	conn->unasked_packets = 0;
	conn->unasked_bytes = 0;
}
EXPORT_SYMBOL_NS_GPL(rds_link_acked, HAWSER);

/*
 * The adapter is done with the operation of a message that the link holds. After a failure
 * nobody knows what the peer has seen, so neither of them is ever sent again.
 */
void rds_link_op_done(struct rds_link *link, struct rds_msg *msg, u8 status)
{
	lockdep_assert_held(link->lock);
	rds_op_end(msg->op, status);
	msg->op = NULL;
	if ((status != RDS_RDMA_SUCCESS || msg->silent) && !list_empty(&msg->node))
		rds_queue_retire(link->conn, msg);
}
EXPORT_SYMBOL_NS_GPL(rds_link_op_done, HAWSER);
