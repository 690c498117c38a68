// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Schedules unsent messages fairly between users.
 *
 * Each user of a connection has a backlog on each path, and the backlogs are served round-robin,
 * one message at a time. A user's messages on a path stay in order, except those to a port that
 * the peer has asked us to hold back. Those wait on a separate list, in order among themselves.
 *
 * Except for rds_sender_alloc() and rds_sender_get(), the caller holds conn->lock.
 */
#include <linux/hash.h>

#include "cong.h"
#include "conn.h"
#include "msg.h"
#include "path.h"
#include "sender.h"
#include "stats.h"
#include "wire.h"

struct rds_sender *rds_sender_alloc(struct rds_conn *conn, kuid_t user)
{
	struct rds_sender *sender = kmalloc(struct_size(sender, backlogs, conn->max_paths),
					    GFP_KERNEL);
	u8 i;

	if (!sender)
		return NULL;
	sender->user = user;
	sender->refs = 1;
	for (i = 0; i < conn->max_paths; i++) {
		INIT_LIST_HEAD(&sender->backlogs[i].rr_node);
		INIT_LIST_HEAD(&sender->backlogs[i].msgs);
		INIT_LIST_HEAD(&sender->backlogs[i].held);
	}
	return sender;
}

static struct rds_sender *rds_sender_lookup(struct rds_conn *conn, kuid_t user)
{
	struct rds_sender *sender;

	list_for_each_entry(sender, &conn->senders, conn_node)
		if (uid_eq(sender->user, user))
			return sender;
	return NULL;
}

/* Looks up or creates @user's sender, and takes a reference. Returns NULL if out of memory. */
struct rds_sender *rds_sender_get(struct rds_conn *conn, kuid_t user)
{
	struct rds_sender *fresh = rds_sender_alloc(conn, user), *sender;

	spin_lock_bh(&conn->lock);
	sender = rds_sender_lookup(conn, user);
	if (sender) {
		sender->refs++;
		kfree(fresh);
	} else if (fresh) {
		list_add_tail(&fresh->conn_node, &conn->senders);
	}
	spin_unlock_bh(&conn->lock);
	return sender ?: fresh;
}

void rds_sender_put(struct rds_conn *conn, struct rds_sender *sender)
{
	u8 i;

	lockdep_assert_held(&conn->lock);
	if (--sender->refs)
		return;
	for (i = 0; i < conn->max_paths; i++)
		list_del(&sender->backlogs[i].rr_node);
	list_del(&sender->conn_node);
	kfree(sender);
}

static void rds_backlog_schedule(struct rds_backlog *backlog, struct rds_conn_path *path)
{
	if (list_empty(&backlog->rr_node))
		list_add_tail(&backlog->rr_node, &path->rr_list);
}

/*
 * Appends @msg to its sender's backlog. A hash of the source port picks the path, so that one
 * socket's messages stay in order. A pong uses its destination port.
 */
void rds_sender_enqueue(struct rds_conn *conn, struct rds_msg *msg)
{
	u32 hash = hash_32(msg->hdr.src_port ?: msg->hdr.dst_port, ilog2(RDS_MAX_PATHS));
	struct rds_conn_path *path = &conn->paths[hash & (conn->nr_tx_paths - 1)];
	struct rds_backlog *backlog = &msg->sender->backlogs[path->index];

	msg->path = path;
	path->nr_msgs++;
	list_add_tail(&msg->node, &backlog->msgs);
	rds_backlog_schedule(backlog, path);
}

/*
 * Returns the next message in round-robin order, or NULL. The caller removes it from its backlog.
 */
struct rds_msg *rds_senders_next(struct rds_conn_path *path)
{
	struct rds_backlog *backlog;
	struct rds_msg *msg;

	while (!list_empty(&path->rr_list)) {
		backlog = list_first_entry(&path->rr_list, struct rds_backlog, rr_node);
		msg = list_first_entry_or_null(&backlog->msgs, struct rds_msg, node);
		if (!msg) {
			list_del_init(&backlog->rr_node);
		} else if (rds_peer_port_is_held(path->conn, msg->hdr.dst_port)) {
			rds_count(send_held);
			list_move_tail(&msg->node, &backlog->held);
		} else {
			list_move_tail(&backlog->rr_node, &path->rr_list);
			return msg;
		}
	}
	return NULL;
}

/* Puts all held messages back at the front of their backlogs, to be tested again. */
void rds_senders_requeue_held(struct rds_conn *conn)
{
	struct rds_backlog *backlog;
	struct rds_sender *sender;
	struct rds_conn_path *path;

	list_for_each_entry(sender, &conn->senders, conn_node) {
		rds_for_each_path(path, conn) {
			backlog = &sender->backlogs[path->index];
			list_splice_init(&backlog->held, &backlog->msgs);
			if (!list_empty(&backlog->msgs))
				rds_backlog_schedule(backlog, path);
		}
	}
}

/* After nr_tx_paths has changed, moves each unsent message to its new path. */
void rds_senders_rehash(struct rds_conn *conn)
{
	struct rds_msg *msg, *next;
	struct rds_sender *sender;
	LIST_HEAD(msgs);
	u8 i;

	rds_senders_requeue_held(conn);
	list_for_each_entry(sender, &conn->senders, conn_node)
		for (i = 0; i < conn->max_paths; i++)
			list_splice_tail_init(&sender->backlogs[i].msgs, &msgs);
	list_for_each_entry_safe(msg, next, &msgs, node) {
		msg->path->nr_msgs--;
		rds_sender_enqueue(conn, msg);
	}
}
