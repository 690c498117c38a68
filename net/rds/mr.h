/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The memory regions that a socket registers for its peers. */
#ifndef RDS_MR_H
#define RDS_MR_H

#include <linux/rds.h>

#include <compat/compat.h>

struct rds_sock;

bool rds_mr_offer(struct rds_sock *rs, u32 key);
int rds_mr_remove(struct rds_sock *rs, u32 key);
void rds_mr_used(struct rds_sock *rs, u32 key);
int rds_mr_add(struct rds_sock *rs, const struct rds_get_mr_args *args, u64 *cookie);
void rds_mr_remove_all(struct rds_sock *rs);

#endif
