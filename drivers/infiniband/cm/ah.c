// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Address handles. Creating one with interrupts off costs irdma up to 1 ms, and bnxt_re a round
 * trip to its firmware. So each peer caches its latest handle, and the MADs of a burst share it.
 * The first MAD after a pause keeps its handle to itself, because a cached one needs a timer.
 */
#include <linux/slab.h>

#include "ah.h"

/*
 * How long an unused handle stays cached. It is short because a handle keeps its source GID's
 * table index in use, and because an adapter may have few handles.
 */
#define CM_AH_LINGER	(20 * NSEC_PER_MSEC)

/* @ah may be NULL. Any context. */
void cm_ah_put(struct cm_ah *ah)
{
	if (!ah || !refcount_dec_and_test(&ah->users))
		return;
	rdma_destroy_ah(ah->ib, 0);
	kfree(ah);
}

/* Padding that differs only costs a new handle. */
static bool cm_ah_matches(const struct cm_ah *ah, const struct rdma_ah_attr *attr, bool same_flow)
{
	struct rdma_ah_attr wanted;

	memcpy(&wanted, attr, sizeof(wanted));
	if (!same_flow)
		wanted.grh.flow_label = ah->attr.grh.flow_label;
	return !memcmp(&wanted, &ah->attr, sizeof(wanted));
}

static struct cm_ah *cm_ah_create(struct ib_pd *pd, struct rdma_ah_attr *attr)
{
	struct cm_ah *ah = kmalloc(sizeof(*ah), GFP_ATOMIC);
	struct ib_ah *ib;

	if (!ah)
		return ERR_PTR(-ENOMEM);
	ib = rdma_create_ah(pd, attr, 0);
	if (IS_ERR(ib)) {
		kfree(ah);
		return ERR_CAST(ib);
	}
	ah->ib = ib;
	refcount_set(&ah->users, 1);
	memcpy(&ah->attr, attr, sizeof(*attr));
	return ah;
}

/**
 * cm_ah_get() - get an address handle for a MAD
 * @cache: the peer's cache
 * @pd: the PD of QP1
 * @attr: the MAD's address
 * @same_flow: the handle must have the flow label of @attr too
 *
 * On RoCE each connection has its own flow label, which only picks one of several equal routes. A
 * first transmission may take any of them. A retransmit takes its own, in case the shared one is
 * broken, and later MADs then follow it.
 *
 * Context: The caller holds the peer's lock, and must empty @cache at cm_ah_cache_expiry().
 * Return: the handle with a reference, or an ERR_PTR().
 */
struct cm_ah *cm_ah_get(struct cm_ah_cache *cache, struct ib_pd *pd, struct rdma_ah_attr *attr,
			bool same_flow)
{
	bool in_burst = ktime_get() < cache->expires;
	struct cm_ah *ah = cache->ah;

	if (ah && cm_ah_matches(ah, attr, same_flow)) {
		refcount_inc(&ah->users);
	} else {
		/* Drop the old handle first: the adapter may have room for no other. */
		cm_ah_put(cm_ah_cache_take(cache));
		cache->misses++;
		ah = cm_ah_create(pd, attr);
		if (in_burst && !IS_ERR(ah)) {
			refcount_inc(&ah->users);
			cache->ah = ah;
		}
	}
	cache->expires = ktime_get() + CM_AH_LINGER;
	return ah;
}

/* Empty the cache. Returns its handle, which the caller must put, or NULL. */
struct cm_ah *cm_ah_cache_take(struct cm_ah_cache *cache)
{
	struct cm_ah *ah = cache->ah;

	cache->ah = NULL;
	return ah;
}
