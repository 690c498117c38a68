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

#include "cm.h"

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
void cm_dispatch_work(struct work_struct *work)
{
	struct cm_id *id = container_of(work, struct cm_id, work);
	struct cm_worker self = { .uid = id->uid };

	if (uid_eq(self.uid, GLOBAL_ROOT_UID))
		self.service_id = READ_ONCE(id->pub.service_id);
	INIT_LIST_HEAD(&self.waiting);
	if (cm_worker_start(&self, id))
		cm_worker_run(&self, id);
}
