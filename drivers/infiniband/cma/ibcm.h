/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Connections through ib_cm, on RoCE and InfiniBand. */
#ifndef CMA_IBCM_H
#define CMA_IBCM_H

#include "transport.h"
#include "uapi/cma_reasons.h"

struct ib_cm_event;
struct ib_cm_id;

/* ibcm.c */
extern const struct cma_cm_ops cma_ibcm_ops;

/* ibcm_event.c */
int cma_ibcm_qp_to_rts(struct cma_id *id, const struct rdma_conn_param *param);
int cma_ibcm_confirm(struct cma_id *id);
void cma_ibcm_prepare_mra(struct cma_id *id);
int cma_ibcm_reject(struct cma_id *id, const void *data, u8 len, u8 reason);
void cma_ibcm_abort(struct cma_id *id, enum cma_reason reason);
int cma_ibcm_handler(struct ib_cm_id *cm_id, const struct ib_cm_event *event);

/* ibcm_request.c */
int cma_request_handler(struct ib_cm_id *cm_id, const struct ib_cm_event *event);

#endif
