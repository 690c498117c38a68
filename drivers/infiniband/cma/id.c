// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The life of an id.
 *
 * It ends in two steps. It becomes DESTROYING under its handler lock, after
 * which no event or job touches it. cma_id_cleanup() then frees all but its
 * memory, which a queued job or a request may hold for a moment longer.
 */
#include <linux/nsproxy.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "cma.h"

#define CMA_PSN_MASK		GENMASK(23, 0)

#define CMA_ASSERT_OFFSET(field, stock_field) \
	static_assert(offsetof(struct cma_id, field) == offsetof(struct stock_rdma_id, stock_field))

CMA_ASSERT_OFFSET(pub, id);
CMA_ASSERT_OFFSET(stock_state, state);
CMA_ASSERT_OFFSET(qp_num, qp_num);
CMA_ASSERT_OFFSET(res, res);

static struct kmem_cache *cma_id_cache;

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

/* An idle id that takes after @parent, a listener that cannot be dismantled meanwhile; or NULL. */
struct cma_id *cma_id_alloc_child(struct cma_id *parent, enum ib_qp_type qp_type)
{
	struct cma_id *id = cma_id_alloc(parent->owner, cma_dev_addr(parent)->net,
					 READ_ONCE(parent->pub.event_handler),
					 READ_ONCE(parent->pub.context), parent->pub.ps, qp_type);

	if (id)
		rdma_restrack_parent_name(&id->res, &parent->res);
	return id;
}

struct cma_id *cma_id_get(struct cma_id *id)
{
	refcount_inc(&id->ref);
	return id;
}

void cma_id_put(struct cma_id *id)
{
	if (!refcount_dec_and_test(&id->ref))
		return;
	cma_owner_put(id->owner);
	kmem_cache_free(cma_id_cache, id);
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
 * __rdma_create_kernel_id() - make an idle id
 * @net: its namespace, which it holds
 * @event_handler: gets its events, one at a time, in process context
 * @context: for the consumer
 * @ps: its port space
 * @qp_type: the type of QP that it is for
 * @caller: its owner in "rdma resource"; not copied
 *
 * Context: sleeps.
 * Return: the id, or -ENOMEM.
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
	rdma_restrack_set_name(&id->res, caller);
	return &id->pub;
}

/**
 * rdma_create_user_id() - make an idle id for the current task, in its namespace
 * @event_handler: gets its events; that of a resolution perhaps inside the call for it
 * @context: for the consumer
 * @ps: its port space
 * @qp_type: the type of QP that it is for
 *
 * Context: sleeps.
 * Return: the id, or -ENOMEM.
 */
struct rdma_cm_id *rdma_create_user_id(rdma_cm_event_handler event_handler, void *context,
				       enum rdma_ucm_port_space ps, enum ib_qp_type qp_type)
{
	return __rdma_create_kernel_id(current->nsproxy->net_ns, event_handler, context, ps,
				       qp_type, NULL);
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

#ifndef HAVE_NO_RDMA_RES_TO_ID
/**
 * rdma_res_to_id() - find the id that owns a restrack entry
 * @res: an entry of type CM_ID
 *
 * Return: the id.
 */
struct rdma_cm_id *rdma_res_to_id(struct rdma_restrack_entry *res)
{
	return &container_of(res, struct cma_id, res)->pub;
}
#endif

int __init cma_id_cache_init(void)
{
	cma_id_cache = KMEM_CACHE(cma_id, 0);
	return cma_id_cache ? 0 : -ENOMEM;
}

void cma_id_cache_cleanup(void)
{
	kmem_cache_destroy(cma_id_cache);
}
