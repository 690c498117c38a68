/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Address handles, which the MADs to one peer share. */
#ifndef CM_AH_H
#define CM_AH_H

#include <linux/refcount.h>
#include <rdma/ib_verbs.h>

#include <compat/compat.h>

/**
 * struct cm_ah - an address handle
 * @ib: the adapter's handle, which has a reference to the source GID
 * @users: one for each posted MAD, and one while it is cached
 * @attr: what it was created from, with no reference of its own
 */
struct cm_ah {
	struct ib_ah *ib;
	refcount_t users;
	struct rdma_ah_attr attr;
};

/**
 * struct cm_ah_cache - a peer's latest address handle, under that peer's lock
 * @ah: the handle, or NULL
 * @expires: when the burst is over, and the handle is dropped
 * @misses: how many handles have been created for the peer
 */
struct cm_ah_cache {
	struct cm_ah *ah;
	ktime_t expires;
	unsigned int misses;
};

/* When to empty @cache, or KTIME_MAX if it is empty. */
static inline ktime_t cm_ah_cache_expiry(const struct cm_ah_cache *cache)
{
	return cache->ah ? cache->expires : KTIME_MAX;
}

struct cm_ah *cm_ah_get(struct cm_ah_cache *cache, struct ib_pd *pd, struct rdma_ah_attr *attr,
			bool same_flow);
void cm_ah_put(struct cm_ah *ah);
struct cm_ah *cm_ah_cache_take(struct cm_ah_cache *cache);

#endif
