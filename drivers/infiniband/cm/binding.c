// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Bindings. Listeners of rdma_cm that differ only in address or network namespace share one
 * listening id. Each has a binding here, with its address and its owner, and the netlink family
 * shows the bindings in place of that id.
 */
#include <linux/slab.h>

#include "binding.h"
#include "id.h"
#include "record.h"

struct cm_binding {
	struct cm_id *listener;
	struct hawser_owner owner;
	struct ip_header ends;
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
	WRITE_ONCE(binding->listener->has_bindings, true);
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
	kfree(xa_erase(&cm_bindings, handle));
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
