/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The unsent messages of each user on a connection. */
#ifndef RDS_SENDER_H
#define RDS_SENDER_H

#include <compat/compat.h>

struct rds_conn;
struct rds_conn_path;
struct rds_msg;

/**
 * struct rds_backlog - one user's unsent messages on one path
 * @rr_node: in rds_conn_path.rr_list, or empty
 * @msgs: the messages, in the order in which they were queued
 * @held: older messages, for ports that the peer has asked us to hold back
 */
struct rds_backlog {
	struct list_head rr_node;
	struct list_head msgs;
	struct list_head held;
};

/**
 * struct rds_sender - one user's unsent messages on one connection
 * @conn_node: in rds_conn.senders
 * @user: the user
 * @refs: one for each of the user's flows and queued messages
 * @backlogs: one for each path
 *
 * rds_conn.lock guards all fields, including the backlogs.
 */
struct rds_sender {
	struct list_head conn_node;
	kuid_t user;
	unsigned long refs;
	struct rds_backlog backlogs[];
};

struct rds_sender *rds_sender_alloc(struct rds_conn *conn, kuid_t user);
struct rds_sender *rds_sender_get(struct rds_conn *conn, kuid_t user);
void rds_sender_put(struct rds_conn *conn, struct rds_sender *sender);
void rds_sender_enqueue(struct rds_conn *conn, struct rds_msg *msg);
struct rds_msg *rds_senders_next(struct rds_conn_path *path);
void rds_senders_requeue_held(struct rds_conn *conn);
void rds_senders_rehash(struct rds_conn *conn);

#endif
