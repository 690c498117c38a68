/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The send side of a socket. */
#ifndef RDS_SEND_H
#define RDS_SEND_H

#include <compat/compat.h>

struct rds_addr;
struct rds_sock;

int rds_sendmsg(struct socket *sock, struct msghdr *mh, size_t size);
void rds_send_cancel(struct rds_sock *rs, const struct rds_addr *to);
void rds_send_close(struct rds_sock *rs);

#endif
