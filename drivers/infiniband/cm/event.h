/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An id's pending events. */
#ifndef CM_EVENT_H
#define CM_EVENT_H

#include <linux/list.h>
#include <rdma/ib_verbs.h>

#include <compat/compat.h>

#include "wire.h"

struct cm_id;
struct cm_input_args;

/**
 * struct cm_event - a place in an id's queue
 * @node: in the queue
 * @type: what the consumer is told
 * @status: of a send that failed
 * @in_rx: it is part of a struct cm_rx, which it holds
 */
struct cm_event {
	struct list_head node;
	enum ib_cm_event_type type:8;
	enum ib_wc_status status:8;
	bool in_rx;
};

void cm_event_schedule(struct cm_id *id);
void cm_event_report(struct cm_id *id, enum ib_cm_event_type type,
		     const struct cm_input_args *args);

#endif
