// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Address handles. A destination may get a new handle, or be freed, while sends that use the old
 * one are still posted, so the last reference destroys it.
 */
#include "ah.h"
#include "priv.h"

/*
 * Create a handle with one reference, or return NULL. @attr is destroyed in either case.
 *
 * Context: Process. May sleep.
 */
struct ipoib_ah *ipoib_ah_create(struct ipoib_priv *priv, struct rdma_ah_attr *attr)
{
	struct ipoib_ah *ah = kmalloc(sizeof(*ah), GFP_NOIO);

	if (ah)
		*ah = (struct ipoib_ah) { rdma_create_ah(priv->pd, attr, 0), 1,
					  priv->accelerated };
	rdma_destroy_ah_attr(attr);
	if (!ah || !IS_ERR(ah->ibah))
		return ah;
	kfree(ah);
	return NULL;
}

static void ipoib_ah_free(struct rcu_head *rcu)
{
	struct ipoib_ah *ah = container_of(rcu, struct ipoib_ah, rcu);

	rdma_destroy_ah(ah->ibah, 0);
	kfree(ah);
}

/*
 * Drop a reference. @ah may be NULL.
 *
 * Context: priv->lock held.
 */
void ipoib_ah_put(struct ipoib_ah *ah)
{
	if (!ah || --ah->refcount)
		return;
	if (ah->lockless)
		call_rcu(&ah->rcu, ipoib_ah_free);
	else
		ipoib_ah_free(&ah->rcu);
}
