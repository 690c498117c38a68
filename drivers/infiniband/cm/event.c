// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Queueing events for consumers; dispatch.c delivers them. Each id has its own queue and work
 * item, so its events are delivered in order and one at a time. A REQ or SIDR REQ is an event
 * in its listener's queue.
 */
#include "apply.h"
#include "event.h"
#include "id.h"
#include "main.h"
#include "rx.h"

/* Queue the id's work item if an event is pending and can be delivered now. */
void cm_event_schedule(struct cm_id *id)
{
	lockdep_assert_held(&id->lock);
	if (id->busy || id->closed || list_empty(&id->events))
		return;
	/* Getting it after queueing is safe: the work takes the id's lock before its put. */
	if (queue_work(cm_event_wq, &id->work))
		cm_id_get(id);
}

static struct cm_event *cm_event_embedded(struct cm_id *id, enum ib_cm_event_type type)
{
	switch (type) {
	case IB_CM_USER_ESTABLISHED:
		return &id->established;
	case IB_CM_TIMEWAIT_EXIT:
		return &id->timewait_exit;
	default:
		return &id->failed;
	}
}

/*
 * Queue an event of @type for the consumer of @id, which is locked. This cannot fail: the entry
 * is embedded in the received message or in the id.
 */
void cm_event_report(struct cm_id *id, enum ib_cm_event_type type, const struct cm_input_args *args)
{
	struct cm_event *event = args->rx ? &cm_rx_get(args->rx)->event :
					    cm_event_embedded(id, type);

	event->type = type;
	event->status = args->status;
	event->in_rx = args->rx;
	list_move_tail(&event->node, &id->events);
	if (!args->direct)
		cm_event_schedule(id);
}
