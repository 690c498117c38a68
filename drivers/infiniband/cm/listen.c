// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Listeners: one for each service ID of a device, on all of its ports. */
#include "apply.h"
#include "device.h"
#include "fsm.h"
#include "id.h"
#include "listen.h"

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

/* Returns the listener, held, or NULL. */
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

/* Count one destroy of @id. Returns true if it is a listener that others still share. */
bool cm_listen_unshare(struct cm_id *id)
{
	bool shared;

	/* The caller's own share keeps a listener's count above 0. */
	if (!READ_ONCE(id->sharecount))
		return false;

	spin_lock_irq(&id->dev->lock);
	shared = --id->sharecount;
	if (!shared)
		rb_erase(&id->listen, &id->dev->listeners);
	spin_unlock_irq(&id->dev->lock);
	return shared;
}

/* Returns who now listens for the caller: @id, a listener that it may @share, or an error. */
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
 * ib_cm_listen() - take the requests for a service
 * @cm_id: an idle id
 * @service_id: the service; IB_CM_ASSIGN_SERVICE_ID has one chosen
 *
 * Context: any.
 * Return: 0, -EBUSY if the service is taken, or -EINVAL.
 */
int ib_cm_listen(struct ib_cm_id *cm_id, __be64 service_id)
{
	return PTR_ERR_OR_ZERO(cm_listen(to_cm_id(cm_id), service_id, false));
}
