/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Turns rdma_cm's events into a channel's. */
#ifndef UCM_EVENT_H
#define UCM_EVENT_H

#include "id.h"

int ucm_event_handler(struct rdma_cm_id *cm_id, struct rdma_cm_event *cm_event);

#endif
