/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Packs short messages into a bundle, which is one SEND. */
#ifndef RDS_RDMA_BUNDLE_H
#define RDS_RDMA_BUNDLE_H

#include <compat/compat.h>

struct rds_msg;

bool rds_msg_may_bundle(const struct rds_msg *msg);
struct rds_msg *rds_bundle_alloc(void);
bool rds_bundle_add(struct rds_msg *bundle, struct rds_msg *msg);

#endif
