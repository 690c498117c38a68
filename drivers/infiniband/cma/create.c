// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Creates ids, for a consumer or on behalf of a listener.
 *
 * A new id is IDLE and has one reference, which cma_id_cleanup() drops. It references its owner
 * and its network namespace.
 */
#include <linux/nsproxy.h>
#include <linux/random.h>
#include <linux/slab.h>

#include <stock/ib_core.h>

#include "id.h"
#include "lifecycle.h"
#include "owner.h"

#define CMA_PSN_MASK		GENMASK(23, 0)

static struct cma_id *cma_id_alloc(struct cma_owner *owner, struct net *net,
				   rdma_cm_event_handler handler, void *context,
				   enum rdma_ucm_port_space ps, enum ib_qp_type qp_type)
{
	struct cma_id *id = kmem_cache_zalloc(cma_id_cache, GFP_KERNEL);

	if (!id)
		return NULL;
	id->owner = cma_owner_get(owner);
	id->pub.event_handler = handler;
	id->pub.context = context;
	id->pub.ps = ps;
	id->pub.qp_type = qp_type;
	INIT_WORK(&id->pub.net_work, cma_id_worker);
	cma_dev_addr(id)->net = get_net(net);

	id->state = CMA_IDLE;
	id->node_type = RDMA_NODE_UNSPECIFIED;
	id->psn = get_random_u32() & CMA_PSN_MASK;
	id->tos = CMA_UNSET;
	id->ack_timeout = CMA_UNSET;
	id->min_rnr_timer = CMA_UNSET;
	id->afonly = CMA_UNSET;
	mutex_init(&id->handler_mutex);
	mutex_init(&id->qp_lock);
	spin_lock_init(&id->lock);
	refcount_set(&id->ref, 1);
	INIT_LIST_HEAD(&id->dev_node);
	INIT_LIST_HEAD(&id->entry.list);
	rdma_restrack_new(&id->res, RDMA_RESTRACK_CM_ID);
	return id;
}

/*
 * Allocate an id for a connection request or for a per-device listener. It inherits the owner,
 * namespace, event handler, context and port space of the listener @parent, which the caller
 * keeps from being cleaned up. Sleeps. Returns NULL if there is no memory.
 */
struct cma_id *cma_id_alloc_child(struct cma_id *parent, enum ib_qp_type qp_type)
{
	struct cma_id *id = cma_id_alloc(parent->owner, cma_dev_addr(parent)->net,
					 READ_ONCE(parent->pub.event_handler),
					 READ_ONCE(parent->pub.context), parent->pub.ps, qp_type);

	if (!id)
		return NULL;
	id->creator = parent->creator;
	id->direct = parent->direct;
	rdma_restrack_parent_name(&id->res, &parent->res);
	return id;
}

/* Record that the kernel consumer @caller has created @id or, if that is NULL, this process. */
static void cma_set_creator(struct cma_id *id, const char *caller)
{
	struct hawser_owner *creator = &id->creator;

	creator->netns = cma_dev_addr(id)->net->ns.inum;
	creator->uid = id->owner->uid;
	creator->pid = caller ? 0 : task_tgid_nr(current);
	strscpy(creator->name, caller ?: current->group_leader->comm, sizeof(creator->name));
}

/**
 * __rdma_create_kernel_id() - create an idle id for a kernel consumer
 * @net: the id's network namespace, which the id references
 * @event_handler: receives the id's events, one at a time, in process context
 * @context: for the consumer's own use
 * @ps: the port space
 * @qp_type: the type of QP that the id will connect
 * @caller: the consumer's name in "rdma resource"; the string is not copied
 *
 * Context: sleeps.
 * Return: the id, or ERR_PTR(-ENOMEM).
 */
struct rdma_cm_id *__rdma_create_kernel_id(struct net *net, rdma_cm_event_handler event_handler,
					   void *context, enum rdma_ucm_port_space ps,
					   enum ib_qp_type qp_type, const char *caller)
{
	struct cma_owner *owner = cma_owner_get_or_alloc(caller);
	struct cma_id *id;

	if (!owner)
		return ERR_PTR(-ENOMEM);
	id = cma_id_alloc(owner, net, event_handler, context, ps, qp_type);
	cma_owner_put(owner);
	if (!id)
		return ERR_PTR(-ENOMEM);
	cma_set_creator(id, caller);
	rdma_restrack_set_name(&id->res, caller);
	return &id->pub;
}

/**
 * rdma_create_user_id() - create an idle id for the current task, in its network namespace
 * @event_handler: receives the id's events. It may be called from inside rdma_resolve_addr()
 *	and rdma_resolve_route().
 * @context: for the consumer's own use
 * @ps: the port space
 * @qp_type: the type of QP that the id will connect
 *
 * Context: sleeps.
 * Return: the id, or ERR_PTR(-ENOMEM).
 */
struct rdma_cm_id *rdma_create_user_id(rdma_cm_event_handler event_handler, void *context,
				       enum rdma_ucm_port_space ps, enum ib_qp_type qp_type)
{
	return __rdma_create_kernel_id(current->nsproxy->net_ns, event_handler, context, ps,
				       qp_type, NULL);
}
