// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Delivering events: runs consumers' callbacks from cm_event_wq, with no lock held. An id's
 * busy flag is set during its callback, so it has only one at a time.
 *
 * A callback may block, and occupies a worker thread meanwhile. So each account may run at most
 * CM_CALLBACKS_MAX callbacks at once, and its other ids wait without a thread. Each user but
 * root is one account. Root and the kernel have one account for each service ID, so that one
 * storage protocol cannot stall another.
 *
 * An account has no structure of its own: it is the entries of cm_workers that have the same
 * UID and service ID.
 *
 * A handler that can promise not to wait is first called straight from the receive path, which
 * saves a wake-up and a task switch. That needs no slot.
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

/* Callbacks contend for consumers' mutexes, so more threads would slow a connect storm down. */
#define CM_CALLBACKS_MAX	16

/**
 * struct cm_worker - one of an account's CM_CALLBACKS_MAX slots, while it is in use
 * @node: in cm_workers
 * @uid: the account's user
 * @service_id: the account's service if the user is root, and otherwise 0
 * @waiting: the account's waiting ids; empty except in the account's oldest worker
 */
struct cm_worker {
	struct list_head node;
	kuid_t uid;
	__be64 service_id;
	struct list_head waiting;
};

/**
 * struct cm_waiter - an id that waits for a slot of its account
 * @node: in the waiting list of the account's oldest worker
 * @id: the id, with a reference
 * @worker: the slot, once the id has one
 * @work: runs the callback then. The work item of the slot's previous id must not run it, or
 *	that id's next event would have to wait for this callback.
 */
struct cm_waiter {
	struct list_head node;
	struct cm_id *id;
	struct cm_worker worker;
	struct work_struct work;
};

static void cm_waiter_work(struct work_struct *work);

/* Guards cm_workers, which is oldest first, and the waiting lists. No lock nests with it. */
static DEFINE_SPINLOCK(cm_workers_lock);
static LIST_HEAD(cm_workers);

static struct cm_rx *cm_event_rx(struct cm_event *event)
{
	return event->in_rx ? container_of(event, struct cm_rx, event) : NULL;
}

/* Fill in the parameters of @event from the message @rx. The caller holds the id's lock. */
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

/**
 * cm_event_done() - finish an id's callback, and schedule its next event
 * @id: the id, which is marked busy
 * @ret: the handler's return value; anything but 0 destroys the id
 *
 * Context: Process context, with no lock held. Sleeps if @ret is not 0.
 */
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

/**
 * cm_event_deliver() - deliver an id's next event, unless the id is busy or closed
 * @id: the id, with a reference
 * @direct: NULL from a work item. From the receive path, the message that it is handling: only
 *	the event of that is delivered. If it has to wait, the callback before it schedules it.
 *
 * Context: Process context, with no lock held.
 */
void cm_event_deliver(struct cm_id *id, struct cm_rx *direct)
{
	struct ib_cm_event event = {};
	struct sa_path_rec path;
	struct cm_event *next;
	struct cm_rx *rx;
	int ret = 0;

	spin_lock_irq(&id->lock);
	next = list_first_entry_or_null(&id->events, struct cm_event, node);
	if (!next || id->busy || id->closed || (direct && next != &direct->event)) {
		spin_unlock_irq(&id->lock);
		return;
	}
	id->busy = true;
	id->in_direct_call = direct;
	list_del_init(&next->node);
	event.event = next->type;
	rx = cm_event_rx(next);
	if (rx)
		cm_event_fill_params(id, rx, &event, &path);
	else
		event.param.send_status = next->status;
	spin_unlock_irq(&id->lock);

	if (rx && rx->child)
		ret = cm_passive_deliver(id, rx);
	else
		ret = id->pub.cm_handler(&id->pub, &event);

	if (direct && ret == -EAGAIN) {
		scoped_guard(spinlock_irq, &id->lock)
			list_add(&next->node, &id->events);
		ret = 0;
	} else if (rx) {
		/* Put @rx first: destroying the device's last id can free its peer. */
		cm_rx_put(rx);
	}
	cm_event_done(id, ret);
}

/**
 * hawser_cm_set_direct() - let the receive path call an id's handler
 * @cm_id: the id. A listener passes this on to none of its requests' ids.
 *
 * Every MAD of the port waits for such a call, which hawser_cm_is_direct_call() tells from others.
 * The handler may allocate memory in it, but must wait for nothing else. Instead it returns
 * -EAGAIN, and gets the event again from a work item.
 *
 * Context: Process context. Takes the id's lock.
 */
void hawser_cm_set_direct(struct ib_cm_id *cm_id)
{
	struct cm_id *id = to_cm_id(cm_id);

	scoped_guard(spinlock_irq, &id->lock)
		id->direct = true;
}
EXPORT_SYMBOL_NS(hawser_cm_set_direct, HAWSER_NS);

/**
 * hawser_cm_is_direct_call() - whether a handler has been called from the receive path
 * @cm_id: the handler's argument
 *
 * Context: That handler.
 * Return: true if it must not wait.
 */
bool hawser_cm_is_direct_call(struct ib_cm_id *cm_id)
{
	return to_cm_id(cm_id)->in_direct_call;
}
EXPORT_SYMBOL_NS(hawser_cm_is_direct_call, HAWSER_NS);

/* Returns the oldest worker of the account of @self, or NULL. Sets @count to their number. */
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

/*
 * Take a slot and return true; or, if the account has none free, queue @id and return false. If
 * a waiter cannot be allocated, the callback runs over the limit.
 */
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

/* Release the slot @self, and pass it to the account's next waiting id if there is one. */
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
	cm_event_deliver(id, NULL);
	cm_id_put(id);
	cm_worker_end(self);
}

static void cm_waiter_work(struct work_struct *work)
{
	struct cm_waiter *waiter = container_of(work, struct cm_waiter, work);

	cm_worker_run(&waiter->worker, waiter->id);
	kfree(waiter);
}

/* An id's work item. It owns a reference to the id, which cm_worker_run() drops. */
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

/* Discard the pending events of a closed id. A listener's queued requests are rejected. */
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
