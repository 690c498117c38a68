// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sharing the workers that run consumers' callbacks.
 *
 * A callback may block, and holds its worker meanwhile. Each account therefore
 * gets CM_CALLBACKS_MAX workers at most, and its other ids wait here without
 * one. An unprivileged user is one account. Root and the kernel have one for
 * each service, so that one storage protocol does not stall another.
 *
 * An account has no record of its own: it is the workers that run for it now.
 */
#include <linux/cred.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "dispatch.h"
#include "event.h"
#include "id.h"
#include "main.h"
#include "passive.h"
#include "path.h"
#include "qp_attr.h"
#include "rx.h"
#include "tx.h"
#include "wire.h"

/* Consumers take mutexes in callbacks, and a thread for every waiter would slow a storm down. */
#define CM_CALLBACKS_MAX	16

/**
 * struct cm_worker - the place of one callback that runs, or is about to
 * @node: in cm_workers
 * @uid: whose callbacks
 * @service_id: root's service, else 0
 * @waiting: ids of the same account; only the account's oldest worker gets any
 */
struct cm_worker {
	struct list_head node;
	kuid_t uid;
	__be64 service_id;
	struct list_head waiting;
};

/**
 * struct cm_waiter - an id that waits for a place
 * @node: in its account's queue
 * @id: held
 * @worker: the place, once it has one
 * @work: then runs the callback. The work item of the id that had the place must not: the
 *	workqueue would hold back that id's next event until the callback had returned.
 */
struct cm_waiter {
	struct list_head node;
	struct cm_id *id;
	struct cm_worker worker;
	struct work_struct work;
};

static void cm_waiter_work(struct work_struct *work);

/* Guards the list, oldest first, and each worker's @waiting. No other lock is held with it. */
static DEFINE_SPINLOCK(cm_workers_lock);
static LIST_HEAD(cm_workers);

static struct cm_rx *cm_event_rx(struct cm_event *event)
{
	return event->in_rx ? container_of(event, struct cm_rx, event) : NULL;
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
static void cm_event_deliver(struct cm_id *id)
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

/* Returns the oldest worker of @self's account or NULL, and counts them all. */
static struct cm_worker *cm_account_lookup(const struct cm_worker *self, unsigned int *count)
{
	struct cm_worker *worker, *oldest = NULL;

	*count = 0;
	list_for_each_entry(worker, &cm_workers, node) {
		if (uid_eq(worker->uid, self->uid) && worker->service_id == self->service_id) {
			oldest = oldest ?: worker;
			++*count;
		}
	}
	return oldest;
}

/* Returns false if @id waits instead. With no memory for that, it runs past the limit. */
static bool cm_worker_start(struct cm_worker *self, struct cm_id *id)
{
	struct cm_waiter *waiter = NULL;
	struct cm_worker *oldest;
	unsigned int count;

	spin_lock(&cm_workers_lock);
	oldest = cm_account_lookup(self, &count);
	if (count >= CM_CALLBACKS_MAX)
		waiter = kmalloc(sizeof(*waiter), GFP_ATOMIC);
	if (waiter) {
		waiter->id = id;
		INIT_WORK(&waiter->work, cm_waiter_work);
		list_add_tail(&waiter->node, &oldest->waiting);
	} else {
		list_add_tail(&self->node, &cm_workers);
	}
	spin_unlock(&cm_workers_lock);
	return !waiter;
}

/* Give the place @self to the account's next waiting id, if there is one. */
static void cm_worker_end(struct cm_worker *self)
{
	struct cm_waiter *next;
	unsigned int count;

	spin_lock(&cm_workers_lock);
	next = list_first_entry_or_null(&cm_account_lookup(self, &count)->waiting, struct cm_waiter,
					node);
	if (next) {
		list_del(&next->node);
		next->worker.uid = self->uid;
		next->worker.service_id = self->service_id;
		INIT_LIST_HEAD(&next->worker.waiting);
		list_splice_init(&self->waiting, &next->worker.waiting);
		list_add_tail(&next->worker.node, &self->node);
	}
	list_del(&self->node);
	spin_unlock(&cm_workers_lock);
	if (next)
		queue_work(cm_event_wq, &next->work);
}

static void cm_worker_run(struct cm_worker *self, struct cm_id *id)
{
	cm_event_deliver(id);
	cm_id_put(id);
	cm_worker_end(self);
}

static void cm_waiter_work(struct work_struct *work)
{
	struct cm_waiter *waiter = container_of(work, struct cm_waiter, work);

	cm_worker_run(&waiter->worker, waiter->id);
	kfree(waiter);
}

/* An id's work item, which holds the id. */
static void cm_dispatch_work(struct work_struct *work)
{
	struct cm_id *id = container_of(work, struct cm_id, work);
	struct cm_worker self = { .uid = id->uid };

	if (uid_eq(self.uid, GLOBAL_ROOT_UID))
		self.service_id = READ_ONCE(id->pub.service_id);
	INIT_LIST_HEAD(&self.waiting);
	if (cm_worker_start(&self, id))
		cm_worker_run(&self, id);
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
