/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A socket's receive queue. */
#ifndef RDS_DELIVER_H
#define RDS_DELIVER_H

#include <compat/compat.h>

struct rds_laddr;
struct rds_msg;
struct rds_sock;

/**
 * enum rds_recv_policy - how much a socket accepts beyond rds_sock_capacity()
 * @RDS_RECV_OVERFLOW: up to its user's share of max_recv_overflow_bytes
 * @RDS_RECV_RESERVE: the same with 1/8 of memory more, for messages that TCP has acknowledged
 * @RDS_RECV_UNLIMITED: any amount; for loopback, whose senders have waited for congestion to end
 */
enum rds_recv_policy { RDS_RECV_OVERFLOW, RDS_RECV_RESERVE, RDS_RECV_UNLIMITED };

void rds_sock_dequeue(struct rds_sock *rs, struct rds_msg *msg);
bool rds_sock_deliver(struct rds_laddr *laddr, struct rds_msg *msg, enum rds_recv_policy policy);

#endif
