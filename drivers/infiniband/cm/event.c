// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Telling consumers. Each id has its own queue and its own work item, so its
 * events come in order and one at a time, and a slow consumer delays no other.
 * A request is an event in its listener's queue.
 */
#include <linux/wait_bit.h>

#include "cm.h"

static void cm_event_schedule(struct cm_id *id)
{
	lockdep_assert_held(&id->lock);
	if (id->busy || id->closed || list_empty(&id->events))
		return;
	/* The work takes our lock before it drops this reference. */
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

static struct cm_rx *cm_event_rx(struct cm_event *event)
{
	return event->in_rx ? container_of(event, struct cm_rx, event) : NULL;
}

void cm_event_report(struct cm_id *id, enum ib_cm_event_type type, const struct cm_input_args *args)
{
	struct cm_event *event = args->rx ? &cm_rx_get(args->rx)->event :
					    cm_event_embedded(id, type);

	event->type = type;
	event->status = args->status;
	event->in_rx = args->rx;
	list_move_tail(&event->node, &id->events);
	cm_event_schedule(id);
}

/* Fill in what @event says about @mad, which @id, still locked, has received. */
static void cm_event_fill_params(struct cm_id *id, struct cm_rx *rx, struct ib_cm_event *event,
				 struct sa_path_rec *path)
{
	union cm_mad *mad = &rx->mad;

	event->private_data = cm_wire_private(mad);
	switch (event->event) {
	case IB_CM_REP_RECEIVED:
		cm_wire_get_rep(mad, id->qp_params.qp_type, &event->param.rep_rcvd);
		break;
	case IB_CM_REJ_RECEIVED:
		cm_wire_get_rej(mad, &event->param.rej_rcvd);
		break;
	case IB_CM_MRA_RECEIVED:
		event->param.mra_rcvd.service_timeout = IBA_GET(CM_MRA_SERVICE_TIMEOUT, &mad->mra);
		break;
	case IB_CM_LAP_RECEIVED:
		cm_path_from_lap(path, rx, &id->qp_params);
		event->param.lap_rcvd.alternate_path = path;
		break;
	case IB_CM_SIDR_REP_RECEIVED:
		cm_wire_get_sidr_rep(mad, &event->param.sidr_rep_rcvd);
		event->param.sidr_rep_rcvd.sgid_attr = id->av.ah.grh.sgid_attr;
		break;
	default:
		break;
	}
}

/* End the callback of @id. Any @ret but 0 destroys the id. */
void cm_event_done(struct cm_id *id, int ret)
{
	struct cm_msg *prealloc = ret ? cm_id_prealloc_msg(id) : NULL;
	bool destroy;

	spin_lock_irq(&id->lock);
	destroy = ret && !id->closed;
	if (destroy)
		cm_id_close(id, ret, prealloc);
	else if (prealloc)
		cm_msg_free(prealloc);
	id->busy = false;
	if (id->closed)
		wake_up_var(id);
	cm_event_schedule(id);
	spin_unlock_irq(&id->lock);

	if (destroy)
		cm_id_cleanup(id);
}

/* Run the callback for the next event of @id, unless another worker is running one. */
void cm_event_deliver(struct cm_id *id)
{
	struct ib_cm_event event = {};
	struct sa_path_rec path;
	struct cm_event *next;
	struct cm_rx *rx;
	int ret = 0;

	spin_lock_irq(&id->lock);
	next = list_first_entry_or_null(&id->events, struct cm_event, node);
	if (!next || id->busy || id->closed) {
		spin_unlock_irq(&id->lock);
		return;
	}
	id->busy = true;
	list_del_init(&next->node);
	event.event = next->type;
	rx = cm_event_rx(next);
	if (rx)
		cm_event_fill_params(id, rx, &event, &path);
	else
		event.param.send_status = next->status;
	spin_unlock_irq(&id->lock);

	if (rx && rx->child)
		cm_passive_deliver(id, rx);
	else
		ret = id->pub.cm_handler(&id->pub, &event);

	/* The arrival holds a peer, which lasts only as long as some id holds its device. */
	if (rx)
		cm_rx_put(rx);
	cm_event_done(id, ret);
}

void cm_event_init(struct cm_id *id)
{
	INIT_WORK(&id->work, cm_dispatch_work);
	INIT_LIST_HEAD(&id->events);
	INIT_LIST_HEAD(&id->established.node);
	INIT_LIST_HEAD(&id->failed.node);
	INIT_LIST_HEAD(&id->timewait_exit.node);
}

/* Drop what a closed id was never told. */
void cm_event_flush(struct cm_id *id)
{
	struct cm_event *event, *next;
	LIST_HEAD(pending);

	spin_lock_irq(&id->lock);
	list_splice_init(&id->events, &pending);
	spin_unlock_irq(&id->lock);

	list_for_each_entry_safe(event, next, &pending, node) {
		struct cm_rx *rx = cm_event_rx(event);

		list_del_init(&event->node);
		if (!rx)
			continue;
		if (rx->child)
			cm_passive_reject_queued(id, rx);
		cm_rx_put(rx);
		cond_resched();
	}
}
