/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The QP on which a device's MRs are registered and invalidated. */
#ifndef RDS_RDMA_REG_QP_H
#define RDS_RDMA_REG_QP_H

#include <rdma/rdma_cm.h>

#include <compat/compat.h>

struct rds_dev;

#define RDS_REG_QP_DEPTH	256

int rds_reg_qp_post_wait(struct rds_dev *dev, struct ib_send_wr *wr);
void rds_reg_qp_init(struct rds_dev *dev);
void rds_reg_qp_stop_waiting(struct rds_dev *dev);
void rds_reg_qp_destroy(struct rds_dev *dev);
int rds_reg_qp_setup(struct rds_dev *dev, struct rdma_cm_id *id);

#endif
