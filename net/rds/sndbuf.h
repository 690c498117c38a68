/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Send buffer accounting. */
#ifndef RDS_SNDBUF_H
#define RDS_SNDBUF_H

#include <compat/compat.h>

struct rds_msg;
struct rds_sock;

void rds_sndbuf_uncharge(struct rds_sock *rs, const struct rds_msg *msg);
int rds_sndbuf_wait(struct rds_sock *rs, struct rds_msg *msg, bool nonblock);

#endif
