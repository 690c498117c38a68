/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* State transitions, events for the consumer, and failure records. */
#ifndef CMA_EVENT_H
#define CMA_EVENT_H

#include "id.h"
#include "uapi/cma_reasons.h"

int cma_apply(struct cma_id *id, enum cma_input input);
int cma_report_event(struct cma_id *id, struct rdma_cm_event *event);
void cma_report_status(struct cma_id *id, enum rdma_cm_event_type type, int status);
void cma_queue_work(struct cma_id *id, enum cma_work_type type);
int cma_fail(struct cma_id *id, enum cma_reason reason, int err);

#endif
