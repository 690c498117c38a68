// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The send queues of a connection, which hold each message until the peer acknowledges it.
 * conn->lock guards them all.
 *
 * A message waits in its sender's backlog (see sender.c), gets its sequence number when a link
 * first takes it, and then moves to the path's unacked list. When a link closes, its
 * unacknowledged messages move to the front of prio_queue, to be retransmitted.
 *
 * After we restart, the peer may still expect higher sequence numbers, and would drop a
 * retransmitted message as a duplicate. So a new path sends only a ping, which is never
 * retransmitted, until the peer has acknowledged one.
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
 * The limit on unacknowledged pongs, against a peer that pings and never acknowledges. It is
 * above RDS_MAX_QUEUED because all the pings that a socket queued during an outage may arrive
 * before the first pong is acknowledged. Past the limit, a port still gets a pong if its group
 * has fewer than 16.
 */
#define RDS_MAX_PONGS		(RDS_MAX_QUEUED + 1024)
#define RDS_GROUP_PONGS		16

/* Bytes of queued messages whose sockets have closed, charged to the sockets' users. */
static DEFINE_RDS_QUOTA(rds_orphans);

/* Tells the path's link, if it has one, that there may be more to send. Needs conn->lock. */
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

/*
 * After a message is queued, pushes the link. The first message on a path with no link wakes the
 * worker.
 */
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
}

/* Queues a heartbeat or a handshake, behind the retransmissions unless @at_front. */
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

/* Removes an acknowledged or discarded message from the queues, uncharges it and puts it. */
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

/* Lets the other paths send once path 0 has no message left from before the fan-out. */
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

/*
 * Queues and consumes @msg, which is charged to the send buffer of the flow's socket. With
 * @directly, the caller does the sending that the transport would defer. Takes conn->lock, and may
 * sleep.
 */
void rds_queue_add(struct rds_flow *flow, struct rds_msg *msg, bool directly)
{
	const struct rds_transport *transport = flow->conn->transport;
	struct rds_link *link;

	spin_lock_bh(&flow->conn->lock);
	msg->flow = flow;
	list_add_tail(&msg->flow_node, &flow->msgs);
	rds_queue_to_sender(flow->conn, flow->sender, msg);
	link = msg->path->link;
	directly = directly && link && transport->claim_tx && transport->claim_tx(link);
	if (!directly)
		rds_queue_kick(msg->path);
	spin_unlock_bh(&flow->conn->lock);
	if (directly)
		transport->send(link);
}

/* Fills in the extensions of a handshake. Linux 6.12 logs a line for each one that is @indexed. */
static void rds_queue_fill_handshake(struct rds_conn *conn, struct rds_hdr_info *hdr, bool indexed)
{
	hdr->npaths = conn->max_paths;
	hdr->generation = conn->generation;
	hdr->indexed = indexed;
}

/*
 * Queues the reply to @ping. As on stock, a congested port gets none, because it is not reading
 * its pongs. Takes conn->lock.
 */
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
		rds_queue_kick(msg->path);
	}
	spin_unlock_bh(&conn->lock);
}

/*
 * Queues a heartbeat or, with @handshake, the handshake ping. Returns false if the path already
 * has a probe, or if out of memory. Called by the worker; takes conn->lock.
 *
 * A heartbeat is a ping from port 0, which every peer acknowledges and none replies to. It has
 * one byte of payload so that it differs from an ACK frame.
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

/* Discards the flow's messages to @port (RDS_CANCEL_SENT_TO). Takes conn->lock. */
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

/*
 * Moves @msg from its closing socket to the connection's orphans, and returns true. Returns false
 * past max_orphan_bytes, and for an unsent message with an operation or an MR's key: the close
 * gives that memory back to the process, and invalidates the keys.
 */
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
 * Detaches a closing socket's messages. If the connection is up they are still sent, as orphans,
 * up to the first that cannot be orphaned. The rest are discarded; if the connection is down all
 * are, as on stock. Takes conn->lock.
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

/*
 * After the path's link has closed, requeues its unacknowledged messages for retransmission and
 * discards its probe. Takes conn->lock.
 */
void rds_queue_requeue_unacked(struct rds_conn_path *path)
{
	spin_lock_bh(&path->conn->lock);
	list_splice_init(&path->unacked, &path->prio_queue);
	if (path->probe)
		rds_queue_remove(path->probe);
	rds_queue_check_fan_out(path->conn);
	spin_unlock_bh(&path->conn->lock);
}

/* Turns a closed path's retransmissions back into unsent messages, and drops its handshakes. */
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
 * Changes the number of paths that carry sockets' messages. The worker calls this after it has
 * closed the paths that stop sending.
 *
 * The number falls only when the peer has restarted, so those paths' messages can be sent again
 * with new sequence numbers. The peer may have used one of those paths as its path 0, so our path
 * 0 continues from the highest number of any of them.
 */
void rds_queue_set_tx_paths(struct rds_conn *conn, u8 nr_tx_paths)
{
	struct rds_conn_path *first = conn->paths, *path;

	/* Only the worker writes nr_tx_paths, so it may read it without the lock. */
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

/*
 * Discards the orphans and pongs of a connection that has no link and no socket. Needs
 * conn->lock.
 */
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

/*
 * Whether @msg should ask for an ACK. While the peer sends too, its piggybacked ACKs keep
 * resetting the counts, and no separate ACK frame is needed.
 */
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

/**
 * rds_link_next_msg() - take the next message to transmit
 * @link: the link that will send it
 *
 * A pending congestion map comes first, then prio_queue, then the senders' backlogs. The link
 * must send the whole message, or fail.
 *
 * Context: the caller holds link->lock.
 * Return: the message, with a reference for the link; or NULL if there is none, or if @link is
 * not the current link of its path.
 */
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
		/* Paths that carry no socket's messages always use number 1; see multipath.c. */
		msg->hdr.sequence = path->index < conn->nr_tx_paths ? path->next_tx_seq++ : 1;
	}
	if (!msg->silent && rds_queue_ack_required(path, msg))
		msg->hdr.flags |= RDS_FLAG_ACK_REQUIRED;
	msg->ack_mark = msg->hdr.sequence;
	return rds_msg_get(msg);
}
EXPORT_SYMBOL_NS_GPL(rds_link_next_msg, HAWSER_NS);

/*
 * Whether we have sent @sequence. An ACK for a higher number dates from before our restart, so it
 * is counted and must be ignored. The caller holds link->lock.
 */
bool rds_link_has_sent(struct rds_link *link, u64 sequence)
{
	if (sequence < link->path->next_tx_seq)
		return true;
	rds_count(recv_drop_bad_ack);
	return false;
}
EXPORT_SYMBOL_NS_GPL(rds_link_has_sent, HAWSER_NS);

/*
 * Frees the messages that the peer has acknowledged, up to @ack_mark. The caller holds
 * link->lock. The path's first acknowledgment lets it send more than its probe, so that one pushes
 * the path's current link.
 */
void rds_link_acked(struct rds_link *link, u64 ack_mark)
{
	struct rds_conn_path *path = link->path;
	bool had_none = !path->acked;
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
	if (had_none && path->acked)
		rds_queue_push(path);
}
EXPORT_SYMBOL_NS_GPL(rds_link_acked, HAWSER_NS);

/*
 * Completes the operation of @msg, when the device has finished with it. After a failure we
 * cannot know what the peer has seen, so neither the operation nor the message is retransmitted.
 * The caller holds link->lock and a reference to @msg.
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
