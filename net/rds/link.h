/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A link is one RC QP or one TCP socket. This header has the core's part of a link, and the calls
 * that a transport makes on it.
 */
#ifndef RDS_LINK_H
#define RDS_LINK_H

#include <compat/compat.h>

#include "addr.h"
#include "attempt.h"

struct rds_conn;
struct rds_conn_path;
struct rds_msg;
struct rds_transport;

/**
 * struct rds_link - the core's part of a QP or TCP socket, embedded in the transport's structure
 * @key: the key of its connection
 * @conn: its connection, which outlives the link
 * @path: its path; NULL for a request that has none yet
 * @user: the user who is charged for the connection, and so for the link's memory
 * @lock: points to rds_conn.lock, so that a transport can take it
 * @req_node: in rds_conn.requests; guarded by @lock
 * @attempt: the attempt that created the link, ours or the peer's
 * @port: the TCP port of the connecting end. Before ->connect() it is the port to reuse, or the
 *     path's index; see multipath.c
 * @last_activity: jiffies at the last sign of life from the peer; the transport updates it
 * @failure: the enum rds_reason of the first rds_link_fail(), or RDS_OK
 * @established: the link is ready to carry messages
 * @unconfirmed: the peer's RDS may not be reading this TCP socket, so TCP's acknowledgments do
 *     not count as delivery yet
 * @may_be_swapped: the peer may have given this link to another path than the link it replaces
 * @waiting: the link is a request that has found no free path
 * @req_sent: the link is our attempt, and its REQ may have reached the peer; only RDMA sets it
 *
 * Only the connection worker writes @path, @may_be_swapped and @waiting.
 */
struct rds_link {
	struct rds_conn_key key;
	struct rds_conn *conn;
	struct rds_conn_path *path;
	kuid_t user;
	spinlock_t *lock;	/* taken with bottom halves disabled */
	struct list_head req_node;
	struct rds_attempt attempt;
	u16 port;
	unsigned long last_activity;
	int failure;
	bool established;
	bool unconfirmed;
	bool may_be_swapped;
	bool waiting;
	bool req_sent;
};

/* link.c */
void rds_link_fail(struct rds_link *link, enum rds_reason reason);
void rds_link_established(struct rds_link *link);
void rds_link_confirm(struct rds_link *link);
void rds_link_attach(struct rds_link *link, struct rds_conn *conn);

/* conn_create.c */
bool rds_link_queue_request(struct rds_link *link, const struct rds_transport *transport);

/* rx.c */
enum rds_reason rds_link_deliver(struct rds_link *link, struct rds_msg *msg, bool acked_to_peer);

/* queue.c; the caller holds rds_link.lock */
struct rds_msg *rds_link_next_msg(struct rds_link *link);
bool rds_link_has_sent(struct rds_link *link, u64 sequence);
void rds_link_acked(struct rds_link *link, u64 ack_mark);
void rds_link_op_done(struct rds_link *link, struct rds_msg *msg, u8 status);

/* multipath.c; the caller holds rds_link.lock */
struct rds_link *rds_link_of_path_0(struct rds_link *link);
bool rds_link_other_is_closing(const struct rds_link *link);

#endif
