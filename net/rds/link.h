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
 * struct rds_link - one QP or socket, inside its transport's own structure
 * @key: its connection's
 * @conn: that, which outlives it
 * @path: its place in the connection; NULL for a request that has none yet
 * @user: who is charged for the connection, and so for the link's memory
 * @lock: the connection's, which disables bottom halves
 * @req_node: among the requests that wait for the connection's owner
 * @attempt: the number of the request that made it, ours or the peer's
 * @port: the TCP port of the end that connects. For an attempt, the one to use; see multipath.c
 * @last_activity: jiffies at the latest sign of life; the transport keeps it
 * @failure: an enum rds_reason; the first one stays
 * @established: it is ready to carry
 * @unconfirmed: nothing says yet that the peer's RDS reads it, so its acknowledgments do not count
 * @may_be_swapped: the peer may have given it to another path than its predecessor
 * @waiting: it is a request that found no free path
 * @req_sent: it is our attempt, and the peer may have heard of it; the transport says
 */
struct rds_link {
	struct rds_conn_key key;
	struct rds_conn *conn;
	struct rds_conn_path *path;
	kuid_t user;
	spinlock_t *lock;	/* see above */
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
