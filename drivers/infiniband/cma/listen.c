// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Starts listeners, and reports connection requests to their consumers. destroy.c stops them.
 *
 * A wildcard listener is one that is bound to no device. The lower CMs listen on one device, so
 * it gets a per-device listener on each present and future device. That is an internal id which
 * holds the cm_id and shows in "rdma resource". No consumer sees it: requests are reported on
 * the wildcard listener.
 */
#include <linux/wait_bit.h>

#include <stock/ib_core.h>

#include "bind.h"
#include "device.h"
#include "event.h"
#include "id.h"
#include "lifecycle.h"
#include "listen.h"
#include "port_space.h"
#include "transport.h"

static LIST_HEAD(cma_wildcard_listeners);

/* The first port of @dev that has a CM. The lower CMs listen on a whole device, so any will do. */
static struct cma_port *cma_any_port(struct cma_dev *dev)
{
	struct cma_port *port;

	cma_for_each_port(dev, port)
		break;
	return port;
}

/*
 * Create the per-device listener of @parent on @dev, unless @parent cannot use that device. The
 * caller holds cma_listen_lock. If the lower CM fails to listen, the new id stays on both
 * lists, because its cleanup may wait for a callback and so cannot run under the lock.
 */
static int cma_listen_on_dev(struct cma_id *parent, struct cma_dev *dev)
{
	struct cma_port *port = cma_any_port(dev);
	struct cma_id *id;

	lockdep_assert_held(&cma_listen_lock);
	if (!cma_node_type_matches(parent, dev) ||
	    (cma_src(parent)->sa.sa_family == AF_IB && port->transport == &cma_iwarp))
		return 0;
	id = cma_id_alloc_child(parent, parent->pub.qp_type);
	if (!id)
		return -ENOMEM;

	cma_addr_copy(cma_src(id), cma_src(parent));
	id->afonly = parent->afonly;
	id->tos = READ_ONCE(parent->tos);
	id->listen.parent = cma_id_get(parent);
	id->listen.backlog = parent->listen.backlog;
	list_add_tail(&id->listen.node, &parent->listen.dev_listeners);
	list_add_tail(&id->listen.dev_node, &dev->dev_listeners);
	refcount_inc(&dev->ref);
	cma_set_device(id, port);

	cma_apply(id, CMA_IN_BIND);
	cma_apply(id, CMA_IN_LISTEN);
	rdma_restrack_add(&id->res);
	return cma_cm_ops(id)->listen(id);
}

/* Make every wildcard listener listen on a new device. The caller holds cma_listen_lock. */
void cma_listen_dev_added(struct cma_dev *dev)
{
	struct cma_id *id;
	int err;

	list_for_each_entry(id, &cma_wildcard_listeners, listen.node) {
		err = cma_listen_on_dev(id, dev);
		if (err)
			dev_notice(&dev->ib->dev, "rdma_cm cannot listen on port %u: %pe\n",
				   cma_addr_port(cma_src(id)), ERR_PTR(err));
	}
}

static int cma_listen_on_all(struct cma_id *id)
{
	struct cma_dev *dev;
	int err = 0;

	mutex_lock(&cma_listen_lock);
	list_add_tail(&id->listen.node, &cma_wildcard_listeners);
	list_for_each_entry(dev, &cma_devs, node)
		err = err ?: cma_listen_on_dev(id, dev);
	mutex_unlock(&cma_listen_lock);
	return err;
}

/*
 * Whether requests from different devices may be reported at the same time, without the
 * listener's handler_mutex. A kernel consumer creates a QP in its handler, so its wildcard
 * listener does this, as on stock; the lower CMs still order each device's requests. rdma_ucm
 * only queues an event, and relies on rdma_lock_handler() to block requests, so its listeners
 * never do.
 */
static bool cma_listen_is_parallel(struct cma_id *listener)
{
	return !listener->port && rdma_is_kernel_res(&listener->res);
}

/*
 * Return whether @listener is still listening. If it is, it cannot be cleaned up until
 * cma_listen_end_request(): this returns with its handler_mutex held or, for a parallel
 * listener, with its count of callbacks raised. Sleeps.
 */
bool cma_listen_begin_request(struct cma_id *listener)
{
	mutex_lock(&listener->handler_mutex);
	if (cma_state(listener) != CMA_LISTEN) {
		mutex_unlock(&listener->handler_mutex);
		return false;
	}
	if (cma_listen_is_parallel(listener)) {
		atomic_inc(&listener->callbacks);
		mutex_unlock(&listener->handler_mutex);
	}
	return true;
}

/*
 * cma_listen_begin_request() for a direct call. Also returns false if the listener's handler may
 * wait, or if its handler_mutex is busy.
 */
bool cma_listen_try_request(struct cma_id *listener)
{
	if (!listener->direct || cma_listen_is_parallel(listener) ||
	    !mutex_trylock(&listener->handler_mutex))
		return false;
	if (cma_state(listener) == CMA_LISTEN)
		return true;
	mutex_unlock(&listener->handler_mutex);
	return false;
}

/* Undo cma_listen_begin_request(). The caller keeps the listener's memory valid. */
void cma_listen_end_request(struct cma_id *listener)
{
	if (!cma_listen_is_parallel(listener))
		mutex_unlock(&listener->handler_mutex);
	else if (atomic_dec_and_test(&listener->callbacks))
		wake_up_var(&listener->callbacks);
}

/**
 * cma_listen_report_request() - attach a request's new id, and report CONNECT_REQUEST
 * @child: the new id, with its cm_id set
 * @port: the port that received the request; the caller's reference to its device is consumed
 * @event: the CONNECT_REQUEST event
 *
 * Context: sleeps. Called between cma_listen_begin_request() and cma_listen_end_request().
 * Takes the handler_mutex of @child.
 * Return: 0; or nonzero if the device is being removed or the consumer's handler failed. Then
 * the worker cleans up @child, and the caller has the lower CM destroy the cm_id.
 */
int cma_listen_report_request(struct cma_id *child, struct cma_port *port,
			      struct rdma_cm_event *event)
{
	int ret;

	/* No one else knows the id yet. A trylock tells lockdep that this cannot wait. */
	WARN_ON_ONCE(!mutex_trylock(&child->handler_mutex));
	cma_id_get(child);
	WRITE_ONCE(child->request_task, current);
	ret = cma_attach_dev(child, port);
	if (ret)
		cma_queue_work(child, CMA_WORK_CLEANUP);
	else
		ret = cma_report_event(child, event);
	WRITE_ONCE(child->request_task, NULL);

	if (ret)
		child->cm_id = NULL;
	else if (cma_cm_ops(child)->prepare_mra && cma_state(child) == CMA_REQUESTED)
		cma_cm_ops(child)->prepare_mra(child);
	mutex_unlock(&child->handler_mutex);
	cma_id_put(child);
	return ret;
}

/**
 * rdma_listen() - listen for connection requests to an id's address
 * @pub: a bound id. An idle id is first bound to 0.0.0.0 and an ephemeral port.
 * @backlog: used only on iWARP
 *
 * Context: sleeps.
 * Return: 0 or an error. An id that was bound stays bound.
 */
int rdma_listen(struct rdma_cm_id *pub, int backlog)
{
	static const union cma_addr any_addr = { .in.sin_family = AF_INET };
	struct cma_id *id = to_cma_id(pub);
	int err = cma_state(id) == CMA_IDLE ? cma_bind(id, &any_addr, NULL) : 0;

	err = err ?: cma_apply(id, CMA_IN_LISTEN);
	if (err)
		return err;

	id->listen = (struct cma_listen) { .backlog = backlog };
	INIT_LIST_HEAD(&id->listen.dev_listeners);
	err = cma_ps_add_listener(id);
	if (!err)
		err = id->port ? cma_cm_ops(id)->listen(id) : cma_listen_on_all(id);
	if (err) {
		cma_listen_stop(id);
		cma_apply(id, CMA_IN_UNDO);
	}
	return err;
}
