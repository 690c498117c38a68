/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Per-port congestion control. */
#ifndef RDS_CONG_H
#define RDS_CONG_H

#include <compat/compat.h>

struct rds_conn;
struct rds_msg;
struct rds_sock;

void rds_cong_wake_waiters(struct net *net, u64 groups);
u64 rds_cong_take_notify(struct rds_sock *rs);
void rds_cong_remove_waiter(struct rds_sock *rs);
void rds_cong_update_port(struct rds_sock *rs);
bool rds_port_is_congested(struct net *net, const struct in6_addr *ip, u32 scope, u16 port);
bool rds_peer_port_is_congested(struct rds_conn *conn, u16 port);
bool rds_peer_port_is_held(struct rds_conn *conn, u16 port);
int rds_cong_wait(struct rds_sock *rs, struct rds_conn *conn, u16 port, bool nonblock);
struct rds_msg *rds_cong_build_map(struct rds_conn *conn);

#endif
