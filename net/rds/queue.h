/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A connection's send queues. */
#ifndef RDS_QUEUE_H
#define RDS_QUEUE_H

#include <compat/compat.h>

struct rds_conn;
struct rds_conn_path;
struct rds_hdr_info;
struct rds_msg;
struct rds_sender;
struct rds_sock;

/**
 * struct rds_flow - one socket's use of one connection, which lasts until the socket closes
 * @rs: the socket
 * @conn: the connection, with a reference
 * @sender: the rds_sender of the socket's user, with a reference
 * @msgs: the socket's messages in the connection's send queues
 * @ack_req_seq: the sequence number of the socket's last message that asked for an ACK
 *
 * rds_conn.lock guards @msgs and @ack_req_seq.
 */
struct rds_flow {
	struct rds_sock *rs;
	struct rds_conn *conn;
	struct rds_sender *sender;
	struct list_head msgs;
	u64 ack_req_seq;
};

void rds_queue_push(struct rds_conn_path *path);
void rds_queue_push_all(struct rds_conn *conn);
void rds_queue_add(struct rds_flow *flow, struct rds_msg *msg, bool directly);
void rds_queue_pong(struct rds_conn_path *path, const struct rds_hdr_info *ping);
bool rds_queue_probe(struct rds_conn_path *path, bool handshake);
void rds_queue_cancel(struct rds_flow *flow, int port);
void rds_queue_orphan(struct rds_flow *flow);
void rds_queue_drop_orphans(struct rds_conn *conn);
void rds_queue_requeue_unacked(struct rds_conn_path *path);
void rds_queue_set_tx_paths(struct rds_conn *conn, u8 nr_tx_paths);
void rds_queue_purge(struct rds_conn *conn);

#endif
