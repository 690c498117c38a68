// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Listeners. One that has no device gets a stand-in on each, now and later: an
 * id that no consumer sees, which has the lower listener and shows in "rdma
 * resource". Requests go straight to the real one.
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

/* The lower CMs listen on a whole device, so any port that has one will do. */
static struct cma_port *cma_any_port(struct cma_dev *dev)
{
	struct cma_port *port;

	cma_for_each_port(dev, port)
		break;
	return port;
}

/* A stand-in that fails is left on the lists, since destroying it may wait for a callback. */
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
 * A kernel consumer makes a QP in its callback, so a wildcard listener of the kernel's takes
 * requests from several devices at once, as on stock. The lower CMs keep each device's in order.
 * rdma_ucm only queues an event, and needs rdma_lock_handler() to keep that out.
 */
static bool cma_listen_is_parallel(struct cma_id *listener)
{
	return !listener->port && rdma_is_kernel_res(&listener->res);
}

/* Returns whether it still listens. If so, it is not dismantled before cma_listen_end_request(). */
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

/* The caller holds the listener's memory. */
void cma_listen_end_request(struct cma_id *listener)
{
	if (!cma_listen_is_parallel(listener))
		mutex_unlock(&listener->handler_mutex);
	else if (atomic_dec_and_test(&listener->callbacks))
		wake_up_var(&listener->callbacks);
}

/**
 * cma_listen_report_request() - show a new id to the consumer
 * @child: made after cma_listen_begin_request(), which still holds; has its lower id
 * @port: its port, with the device held
 * @event: the request
 *
 * Return: 0; or a verdict, and then @child is gone but its lower id is the caller's to end.
 */
int cma_listen_report_request(struct cma_id *child, struct cma_port *port,
			      struct rdma_cm_event *event)
{
	int ret;

	mutex_lock_nested(&child->handler_mutex, SINGLE_DEPTH_NESTING);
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
 * rdma_listen() - take the requests for an id's address
 * @pub: a bound id; an idle one is bound to 0.0.0.0 and some port
 * @backlog: matters only on iWARP
 *
 * Context: sleeps.
 * Return: 0 or an error, which leaves the id bound.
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
