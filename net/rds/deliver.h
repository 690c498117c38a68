/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A socket's receive queue. */
#ifndef RDS_DELIVER_H
#define RDS_DELIVER_H

#include <compat/compat.h>

struct rds_laddr;
struct rds_msg;
struct rds_sock;

/* Which limit applies to a message for a full socket: see rds_sock_charge_overflow(). */
enum rds_recv_policy { RDS_RECV_OVERFLOW, RDS_RECV_RESERVE, RDS_RECV_UNLIMITED };

void rds_sock_dequeue(struct rds_sock *rs, struct rds_msg *msg);
bool rds_sock_deliver(struct rds_laddr *laddr, struct rds_msg *msg, enum rds_recv_policy policy);

#endif
