// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Bindings. Listeners of rdma_cm that differ only in address or network namespace share one
 * listening id. Each has a binding here, with its address and its owner, and the netlink family
 * shows the bindings in place of that id.
 */
#include <linux/slab.h>

#include "binding.h"
#include "device.h"
#include "id.h"
#include "listen.h"
#include "peer.h"
#include "record.h"
#include "rx.h"

struct cm_binding {
	struct cm_id *listener;
	struct hawser_owner owner;
	struct ip_header ends;
	struct hlist_node node;
};

/* Its lock keeps a binding, and so its share of the listener, from going away. */
static DEFINE_XARRAY_ALLOC1(cm_bindings);

/**
 * hawser_cm_bind() - ib_cm_insert_listen() that also records an address and an owner
 * @params: the listener; copied
 * @handle: set to a number for hawser_cm_unbind(), which is never 0
 *
 * Context: Sleeps, but waits for no callback.
 * Return: the listener, or an error pointer.
 */
struct ib_cm_id *hawser_cm_bind(const struct hawser_binding *params, u32 *handle)
{
	struct cm_binding *binding = kmalloc(sizeof(*binding), GFP_KERNEL);
	struct ib_cm_id *cm_id;
	u32 index;

	/* Reserve the entry first, so that nothing can fail once requests may arrive. */
	if (!binding || xa_alloc(&cm_bindings, &index, NULL, xa_limit_31b, GFP_KERNEL)) {
		kfree(binding);
		return ERR_PTR(-ENOMEM);
	}
	cm_id = ib_cm_insert_listen(params->device, params->handler, params->service_id);
	if (IS_ERR(cm_id)) {
		xa_erase(&cm_bindings, index);
		kfree(binding);
		return cm_id;
	}

	*binding = (struct cm_binding) { to_cm_id(cm_id), params->owner, params->ends };
	scoped_guard(spinlock_irq, &binding->listener->lock)
		hlist_add_head(&binding->node, &binding->listener->bindings);
	xa_store(&cm_bindings, index, binding, GFP_KERNEL);
	*handle = index;
	return cm_id;
}
EXPORT_SYMBOL_NS(hawser_cm_bind, HAWSER_NS);

/**
 * hawser_cm_unbind() - remove a binding; the caller then calls ib_destroy_cm_id()
 * @handle: from hawser_cm_bind()
 *
 * Context: Process context.
 */
void hawser_cm_unbind(u32 handle)
{
	struct cm_binding *binding = xa_erase(&cm_bindings, handle);

	scoped_guard(spinlock_irq, &binding->listener->lock)
		hlist_del(&binding->node);
	kfree(binding);
}
EXPORT_SYMBOL_NS(hawser_cm_unbind, HAWSER_NS);

/* Fill @r from the first binding at or after *@index, and set that. Returns false if none is. */
bool cm_binding_next(unsigned long *index, struct cm_record *r)
{
	struct cm_binding *binding;

	xa_lock(&cm_bindings);
	binding = xa_find(&cm_bindings, index, ULONG_MAX, XA_PRESENT);
	if (binding) {
		scoped_guard(spinlock_irq, &binding->listener->lock)
			cm_record_of_id(r, binding->listener);
		r->owner = binding->owner;
		r->ends = binding->ends;
	}
	xa_unlock(&cm_bindings);
	return binding;
}

/**
 * struct cm_listener_search - a search of all adapters for a listener
 * @service_id: its service
 * @netns: its namespace if it has bindings, or 0 for any
 * @found: the result
 */
struct cm_listener_search {
	__be64 service_id;
	u32 netns;
	bool found;
};

static void cm_listener_search(struct cm_dev *dev, void *arg)
{
	struct cm_listener_search *search = arg;
	struct cm_id *listener = cm_listen_lookup(dev, search->service_id);
	struct cm_binding *binding;

	if (!listener)
		return;
	spin_lock_irq(&listener->lock);
	search->found |= !search->netns || hlist_empty(&listener->bindings);
	hlist_for_each_entry(binding, &listener->bindings, node)
		search->found |= binding->owner.netns == search->netns;
	spin_unlock_irq(&listener->lock);
	cm_id_put(listener);
}

/*
 * Whether any adapter has a listener for the request @rx, in the namespace that has received it.
 * On InfiniBand only rdma_cm could tell that namespace, so any counts. Process context.
 */
bool cm_has_listener_anywhere(const struct cm_rx *rx)
{
	struct cm_listener_search search = { cm_wire_service_id(&rx->mad) };
	struct cm_port *port = rx->port;

	if (cm_port_is_roce(port))
		search.netns = cm_netns_of(port->dev, port->num, &rx->av.peer->addr);
	cm_dev_walk_rcu(cm_listener_search, &search);
	return search.found;
}
