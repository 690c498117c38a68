/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The id's QP and Q_Key. */
#ifndef CMA_QP_H
#define CMA_QP_H

#include "id.h"

int cma_set_qkey(struct cma_id *id, u32 qkey);
int cma_set_default_qkey(struct cma_id *id);
int cma_modify_qp(struct cma_id *id, enum ib_qp_state target, const struct rdma_conn_param *param);
int cma_modify_qp_err(struct cma_id *id);

#endif
