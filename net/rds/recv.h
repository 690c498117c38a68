/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The receive side of a socket. */
#ifndef RDS_RECV_H
#define RDS_RECV_H

#include <compat/compat.h>

struct rds_sock;

bool rds_sock_is_readable(struct rds_sock *rs);
int rds_recvmsg(struct socket *sock, struct msghdr *mh, size_t size, int flags);
void rds_recv_close(struct rds_sock *rs);

#endif
