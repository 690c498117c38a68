/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Fast-registration MRs and their pools. */
#ifndef RDS_RDMA_FRMR_H
#define RDS_RDMA_FRMR_H

#include <compat/compat.h>

struct rds_addr;
struct rds_dev;
struct rds_pins;

void *rds_frmr_reg(const struct rds_addr *addr, const struct rds_pins *pins, u32 *key);
void rds_frmr_sync(void *handle, bool to_cpu);
void rds_frmr_dereg(void *handle, bool sync);
void rds_frmr_pools_init(struct rds_dev *dev);
void rds_frmr_pools_flush(struct rds_dev *dev);
void rds_frmr_pools_cleanup(struct rds_dev *dev);

#endif
