/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* struct cm_event: an event that is pending for an id's consumer. */
#ifndef CM_EVENT_H
#define CM_EVENT_H

#include <linux/list.h>
#include <rdma/ib_verbs.h>

#include <compat/compat.h>

#include "wire.h"

struct cm_id;
struct cm_input_args;

/**
 * struct cm_event - an entry in an id's event queue, under that id's lock
 * @node: in the id's events
 * @type: the event to report
 * @status: the send status, for an error event
 * @in_rx: the entry is embedded in a struct cm_rx, to which the queue holds a reference.
 *	Otherwise it is embedded in the id.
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
