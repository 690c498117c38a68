// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Destroys ids, including the per-device listeners of a wildcard listener or of a device.
 *
 * An id is destroyed in two steps. First it becomes DESTROYING under its handler_mutex, after
 * which the consumer gets no event for it. Then cma_id_cleanup() releases everything but its
 * memory, which queued work or an incoming request may reference for a moment longer.
 */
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

/*
 * Destroy the per-device listeners on @list, which is a device's if @of_dev, and otherwise a
 * wildcard listener's. Takes cma_listen_lock, but drops it around each cleanup, because that
 * waits for the lower CM's callbacks.
 */
static void cma_destroy_dev_listeners(struct list_head *list, bool of_dev)
{
	struct cma_id *id, *parent;

	mutex_lock(&cma_listen_lock);
	while (!list_empty(list)) {
		id = of_dev ? list_first_entry(list, struct cma_id, listen.dev_node) :
			      list_first_entry(list, struct cma_id, listen.node);
		list_del(&id->listen.node);
		list_del(&id->listen.dev_node);
		/*
		 * Once the lock is dropped, the parent may be destroyed, and its module may
		 * unload. The restrack entry points at that module's name.
		 */
		rdma_restrack_del(&id->res);
		mutex_unlock(&cma_listen_lock);

		parent = id->listen.parent;
		cma_id_cleanup(id);
		cma_id_put(parent);
		mutex_lock(&cma_listen_lock);
	}
	mutex_unlock(&cma_listen_lock);
}

/* Destroy the per-device listeners of @dev, which is no longer on cma_devs. Sleeps. */
void cma_listen_dev_removed(struct cma_dev *dev)
{
	cma_destroy_dev_listeners(&dev->dev_listeners, true);
}

/*
 * Remove a listener from its port space, and destroy its per-device listeners if it is a
 * wildcard listener. A listener that is bound to a device keeps its cm_id. Does nothing if @id
 * is not listening. Sleeps.
 */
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

/**
 * cma_id_cleanup() - release an id's resources, and drop its initial reference
 * @id: an id that is DESTROYING, or that no consumer has seen
 *
 * Context: sleeps until the lower CM's callbacks have returned, so the caller must not hold the
 * id's handler_mutex.
 */
void cma_id_cleanup(struct cma_id *id)
{
	cma_service_cancel(id);
	wait_var_event(&id->callbacks, !atomic_read(&id->callbacks));
	cma_neigh_wait_cancel(id);
	cma_listen_stop(id);
	/* Delete the entry first: a driver may read cm_id to answer "rdma resource". */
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
 * rdma_destroy_id() - destroy an id in any state; its QP is not destroyed
 * @pub: the id
 *
 * Context: sleeps until a running event handler of the id has returned, so it must not be
 * called from that handler.
 */
void rdma_destroy_id(struct rdma_cm_id *pub)
{
	struct cma_id *id = to_cma_id(pub);

	/*
	 * If stock rdma_ucm cannot allocate the event for a CONNECT_REQUEST, it calls this from
	 * its handler and also returns an error. That error destroys the id.
	 */
	if (READ_ONCE(id->request_task) == current)
		return;
	mutex_lock(&id->handler_mutex);
	cma_apply(id, CMA_IN_DESTROY);
	mutex_unlock(&id->handler_mutex);
	cma_id_cleanup(id);
}
