// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Destroys ids, and the per-device listeners that they have. */
#include <linux/wait_bit.h>

#include <stock/ib_core.h>

#include "device.h"
#include "event.h"
#include "id.h"
#include "lifecycle.h"
#include "mcast.h"
#include "nexthop.h"
#include "port_space.h"
#include "resolve.h"
#include "service.h"
#include "transport.h"

/* Destroy the stand-ins on @list, a listener's or a device's. */
static void cma_destroy_dev_listeners(struct list_head *list, bool of_dev)
{
	struct cma_id *id, *parent;

	mutex_lock(&cma_listen_lock);
	while (!list_empty(list)) {
		id = of_dev ? list_first_entry(list, struct cma_id, listen.dev_node) :
			      list_first_entry(list, struct cma_id, listen.node);
		list_del(&id->listen.node);
		list_del(&id->listen.dev_node);
		/* The parent's owner may be gone as soon as the lock is. */
		rdma_restrack_del(&id->res);
		mutex_unlock(&cma_listen_lock);

		parent = id->listen.parent;
		cma_id_cleanup(id);
		cma_id_put(parent);
		mutex_lock(&cma_listen_lock);
	}
	mutex_unlock(&cma_listen_lock);
}

void cma_listen_dev_removed(struct cma_dev *dev)
{
	cma_destroy_dev_listeners(&dev->dev_listeners, true);
}

/* Harmless for an id that does not listen. A bound listener's lower id stays. */
void cma_listen_stop(struct cma_id *id)
{
	if (!id->listener)
		return;
	cma_ps_remove_listener(id);
	if (id->port)
		return;

	mutex_lock(&cma_listen_lock);
	list_del(&id->listen.node);
	mutex_unlock(&cma_listen_lock);
	cma_destroy_dev_listeners(&id->listen.dev_listeners, false);
}

/* @id is DESTROYING, or nobody else knows it. Drops the consumer's reference. */
void cma_id_cleanup(struct cma_id *id)
{
	cma_service_cancel(id);
	wait_var_event(&id->callbacks, !atomic_read(&id->callbacks));
	cma_neigh_wait_cancel(id);
	cma_listen_stop(id);
	/* A driver's part of "rdma resource" may look inside the lower id. */
	rdma_restrack_del(&id->res);
	if (id->cm_id)
		cma_cm_ops(id)->destroy_id(id);
	cma_mc_leave_all(id);
	cma_route_cleanup(id);
	cma_service_cleanup(id);
	cma_ps_unbind(id);
	cma_detach_dev(id);
	put_net(cma_dev_addr(id)->net);
	cma_id_put(id);
}

/**
 * rdma_destroy_id() - end an id in any state, leaving its QP alone
 * @pub: the id
 *
 * Context: sleeps until a running callback of the id has returned, so never from
 * that callback.
 */
void rdma_destroy_id(struct rdma_cm_id *pub)
{
	struct cma_id *id = to_cma_id(pub);

	/* With no memory for a request's event, rdma_ucm calls this and gives a verdict too. */
	if (READ_ONCE(id->request_task) == current)
		return;
	mutex_lock(&id->handler_mutex);
	cma_apply(id, CMA_IN_DESTROY);
	mutex_unlock(&id->handler_mutex);
	cma_id_cleanup(id);
}
