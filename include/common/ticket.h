/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Tickets: single-use handles for the context of an SA query.
 *
 * ib_core calls a query's callback a second time, with an error, if the query is cancelled or its
 * send fails after the response has come. The object that made the query may have been freed by
 * then. So the callback's context is an xarray index and not a pointer, and the first lookup
 * removes it.
 */
#ifndef HAWSER_TICKET_H
#define HAWSER_TICKET_H

#include <linux/xarray.h>

struct tickets {
	struct xarray issued;
	u32 next;
};

#define DEFINE_TICKETS(name) \
	struct tickets name = { XARRAY_INIT(name.issued, XA_FLAGS_ALLOC1 | XA_FLAGS_LOCK_IRQ) }

/* Returns a new ticket for @object, or NULL if there is no memory. Sleeps. */
static inline void *ticket_issue(struct tickets *tickets, void *object)
{
	u32 number;

	if (xa_alloc_cyclic_irq(&tickets->issued, &number, object, xa_limit_32b, &tickets->next,
				GFP_KERNEL) < 0)
		return NULL;
	return (void *)(uintptr_t)number;
}

/* Returns the object of @ticket on the first call, and NULL on later ones. Any context. */
static inline void *ticket_redeem(struct tickets *tickets, void *ticket)
{
	unsigned long flags;
	void *object;

	xa_lock_irqsave(&tickets->issued, flags);
	object = __xa_erase(&tickets->issued, (uintptr_t)ticket);
	xa_unlock_irqrestore(&tickets->issued, flags);
	return object;
}

#endif
