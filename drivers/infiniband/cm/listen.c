// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The table of listeners. A device has at most one for each service ID, and it serves all
 * ports. Callers of ib_cm_insert_listen() can share one.
 */
#include "apply.h"
#include "device.h"
#include "fsm.h"
#include "id.h"
#include "listen.h"

/* About when rdma_cm would have retransmitted a request that was dropped. */
#define CM_HOLD_MAX	(4LL * NSEC_PER_SEC)

static atomic64_t cm_services_assigned;

#define cm_listener_of(rb)	rb_entry(rb, struct cm_id, listen)

static int cm_listen_compare(const void *service_id, const struct rb_node *node)
{
	return memcmp(service_id, &cm_listener_of(node)->pub.service_id, sizeof(__be64));
}

static int cm_listen_order(struct rb_node *a, const struct rb_node *b)
{
	return cm_listen_compare(&cm_listener_of(a)->pub.service_id, b);
}

/* Returns the listener for @service_id with a reference, or NULL. */
struct cm_id *cm_listen_lookup(struct cm_dev *dev, __be64 service_id)
{
	struct rb_node *node;
	struct cm_id *id;

	spin_lock_irq(&dev->lock);
	node = rb_find(&service_id, &dev->listeners, cm_listen_compare);
	id = node ? cm_id_get(cm_listener_of(node)) : NULL;
	spin_unlock_irq(&dev->lock);
	return id;
}

/*
 * Drop one share of @id if it is a listener; the last one takes it out of the table. Returns
 * true if shares remain, in which case the caller must not destroy it.
 */
bool cm_listen_unshare(struct cm_id *id)
{
	bool shared;

	/* No lock is needed here: the caller's own share keeps a listener's count above 0. */
	if (!READ_ONCE(id->sharecount))
		return false;

	spin_lock_irq(&id->dev->lock);
	shared = --id->sharecount;
	if (!shared)
		rb_erase(&id->listen, &id->dev->listeners);
	spin_unlock_irq(&id->dev->lock);
	return shared;
}

static struct cm_id *cm_listen_add(struct cm_id *id, __be64 service_id, bool share)
{
	struct cm_input_args args = {};
	struct cm_id *listener = id;
	struct rb_node *existing;

	if (!cm_edge_of(id, CM_IN_LISTEN))
		return ERR_PTR(-EINVAL);
	if (service_id == IB_CM_ASSIGN_SERVICE_ID)
		service_id |= cpu_to_be64(atomic64_fetch_inc(&cm_services_assigned));
	else if ((service_id & IB_SERVICE_ID_AGN_MASK) == IB_CM_ASSIGN_SERVICE_ID)
		return ERR_PTR(-EINVAL);
	id->pub.service_id = service_id;
	atomic_set(&id->nr_pending, 0);
	atomic_set(&id->nr_backlog, 0);

	spin_lock(&id->dev->lock);
	existing = rb_find_add(&id->listen, &id->dev->listeners, cm_listen_order);
	if (existing)
		listener = cm_listener_of(existing);
	if (existing &&
	    !(share && listener->pub.cm_handler == id->pub.cm_handler && !listener->pub.context))
		listener = ERR_PTR(share ? -EINVAL : -EBUSY);
	else
		listener->sharecount++;
	spin_unlock(&id->dev->lock);

	if (listener == id)
		cm_apply(id, CM_IN_LISTEN, &args);
	return listener;
}

/* Make @id listen. Returns @id; an existing listener, if @share allows; or an error pointer. */
struct cm_id *cm_listen(struct cm_id *id, __be64 service_id, bool share)
{
	struct cm_id *listener;
	unsigned long flags;

	spin_lock_irqsave(&id->lock, flags);
	listener = cm_listen_add(id, service_id, share);
	spin_unlock_irqrestore(&id->lock, flags);
	return listener;
}

/**
 * ib_cm_listen() - listen for REQs and SIDR REQs to a service
 * @cm_id: an idle id
 * @service_id: the service, or IB_CM_ASSIGN_SERVICE_ID to have the CM choose one
 *
 * Context: Any. Takes the id's lock.
 * Return: 0, -EBUSY if the service has a listener, or -EINVAL.
 */
int ib_cm_listen(struct ib_cm_id *cm_id, __be64 service_id)
{
	return PTR_ERR_OR_ZERO(cm_listen(to_cm_id(cm_id), service_id, false));
}

/**
 * hawser_cm_may_hold() - whether a listener's callback may wait for its consumer to take a request
 * @listener: the listener
 * @cm_id: the request's id
 *
 * Later requests wait behind the callback. So it must not wait if they may be another consumer's,
 * or for so long that their senders give up.
 *
 * Context: That callback.
 * Return: whether it may wait a moment longer.
 */
bool hawser_cm_may_hold(struct ib_cm_id *listener, struct ib_cm_id *cm_id)
{
	return READ_ONCE(to_cm_id(listener)->sharecount) == 1 &&
	       ktime_get() - to_cm_id(cm_id)->started < CM_HOLD_MAX;
}
EXPORT_SYMBOL_NS(hawser_cm_may_hold, HAWSER_NS);
