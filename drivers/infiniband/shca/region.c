// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Releasing a region, and the work requests that change what a key refers to: fast
 * registration, window bind, and invalidation. The work requests run under RCU and their QP's
 * lock, and make their change under the region's write lock.
 *
 * A window shares its MR's pages. The MR counts its bound windows, and cannot be changed or
 * deregistered while that count is above 0.
 */
#include "device.h"
#include "odp.h"
#include "qp.h"
#include "region.h"
#include "table.h"
#include "user.h"
#include "wire.h"

bool shca_region_contains(const struct shca_region *region, u64 addr, u64 length)
{
	return addr >= region->iova && length <= region->length &&
	       addr - region->iova <= region->length - length;
}

/* Drop a reference. May sleep, to remove an on-demand MR's MMU notifier. */
void shca_region_put(struct shca_region *region)
{
	if (!refcount_dec_and_test(&region->refcount))
		return;
	if (region->type == SHCA_REGION_USER && region->odp)
		shca_odp_free(region->odp);
	shca_uncharge(&region->charge);
	kfree_rcu(region, rcu);
}

/* Remove a region from the table. The caller has cleared its PD, so every access already fails. */
void shca_region_remove(struct shca_dev *dev, struct shca_region *region)
{
	shca_table_remove(&dev->regions, &region->entry);
	shca_region_put(region);
}

static bool shca_region_fast_reg(struct shca_qp *qp, struct shca_region *region,
				 const struct shca_send_entry *entry)
{
	const struct shca_page_list *page_list = region->page_list;

	if (region->pd != qp->pd || region->valid || entry->bind.new_key >> 8 != region->key >> 8)
		return false;
	if (size_add(page_list->start_offset, entry->bind.length) >
	    (u64)page_list->count << page_list->page_shift)
		return false;

	memcpy(region->pages, page_list->pages,
	       flex_array_size(page_list, pages, page_list->count));
	region->page_shift = page_list->page_shift;
	region->start_offset = page_list->start_offset;
	region->iova = entry->bind.addr;
	region->length = entry->bind.length;
	region->access = entry->bind.access & SHCA_ACCESS_KERNEL;
	region->key = entry->bind.new_key;
	region->valid = true;
	return true;
}

/* Execute IB_WR_REG_MR. Fails if the MR is still valid, or its page list is too short. */
bool shca_mr_fast_reg(struct shca_qp *qp, const struct shca_send_entry *entry)
{
	struct shca_region *region = shca_region_lookup(qp->dev, entry->bind.key);
	bool done;

	if (!region || region->type != SHCA_REGION_FAST_REG)
		return false;
	shca_region_write_lock(region);
	done = shca_region_fast_reg(qp, region, entry);
	shca_region_write_unlock(region);
	return done;
}

/* Invalidate a fast MR or a window, and unbind the window. The caller holds its write lock. */
void shca_region_invalidate(struct shca_region *window)
{
	if (window->mr)
		atomic_dec(&window->mr->bound_mws);
	WRITE_ONCE(window->mr, NULL);
	window->valid = false;
}

/* A type 2 window serves only the QP that bound it, and no XRC QP both binds and responds. */
static bool shca_region_usable_by(const struct shca_region *region, const struct shca_qp *qp)
{
	return region->type != SHCA_REGION_MW2 || qp->transport != SHCA_XRC;
}

/*
 * The key must match, except in a local invalidation of a region that is invalid already. A peer
 * may invalidate a bound window only through the QP that bound it.
 */
static bool shca_may_invalidate(const struct shca_qp *qp, const struct shca_region *region, u32 key,
				bool remote)
{
	if (region->pd != qp->pd || !shca_region_usable_by(region, qp) ||
	    (region->key != key && (remote || region->valid)))
		return false;
	return !region->mr || !remote || region->qpn == qp->entry.number;
}

/* Execute a local invalidate or, with @remote, the invalidation in a peer's send. */
bool shca_key_invalidate(struct shca_qp *qp, u32 key, bool remote)
{
	struct shca_region *region = shca_region_lookup(qp->dev, key);
	bool allowed;

	if (!region || (region->type != SHCA_REGION_FAST_REG && region->type != SHCA_REGION_MW2))
		return false;
	shca_region_write_lock(region);
	allowed = shca_may_invalidate(qp, region, key, remote);
	if (allowed)
		shca_region_invalidate(region);
	shca_region_write_unlock(region);
	return allowed;
}

/* Check the MR of a bind, and increment its bound_mws, which keeps it from changing. */
static struct shca_region *shca_mw_get_mr(struct shca_qp *qp, const struct shca_send_entry *entry)
{
	struct shca_region *mr = shca_region_lookup(qp->dev, entry->bind.mr_key);
	u32 needed = IB_ACCESS_MW_BIND;
	bool allowed;

	if (!mr || mr->type != SHCA_REGION_USER)
		return NULL;
	if (entry->bind.access & (IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC))
		needed |= IB_ACCESS_LOCAL_WRITE;

	shca_region_wait_for_writer(mr);
	read_lock(&mr->lock);
	allowed = mr->valid && mr->key == entry->bind.mr_key && mr->pd == qp->pd &&
		  !(needed & ~mr->access) &&
		  shca_region_contains(mr, entry->bind.addr, entry->bind.length);
	if (allowed)
		atomic_inc(&mr->bound_mws);
	read_unlock(&mr->lock);
	return allowed ? mr : NULL;
}

/* With no @mr, a type 1 window is left unbound. */
static bool shca_mw_set(struct shca_qp *qp, struct shca_region *window, struct shca_region *mr,
			const struct shca_send_entry *entry)
{
	bool zero_based = entry->bind.access & IB_ZERO_BASED;

	if (window->pd != qp->pd || !shca_region_usable_by(window, qp))
		return false;
	if (window->type == SHCA_REGION_MW1 ? zero_based : window->valid || !mr)
		return false;

	shca_region_invalidate(window);
	window->key = window->entry.number << 8 | (u8)entry->bind.new_key;
	if (!mr)
		return true;
	WRITE_ONCE(window->mr, mr);
	window->pages = mr->pages;
	window->odp = mr->odp;
	window->page_shift = mr->page_shift;
	window->start_offset = mr->start_offset + entry->bind.addr - mr->iova;
	window->iova = zero_based ? 0 : entry->bind.addr;
	window->length = entry->bind.length;
	window->access = entry->bind.access & SHCA_ACCESS_REMOTE;
	window->qpn = qp->entry.number;
	window->valid = true;
	return true;
}

/* Execute IB_WR_BIND_MW. A length of 0 unbinds a type 1 window. */
bool shca_mw_bind(struct shca_qp *qp, const struct shca_send_entry *entry)
{
	struct shca_region *window = shca_region_lookup(qp->dev, entry->bind.key);
	struct shca_region *mr = NULL;
	bool bound;

	if (!window || window->type < SHCA_REGION_MW1)
		return false;
	if (entry->bind.length) {
		mr = shca_mw_get_mr(qp, entry);
		if (!mr)
			return false;
	}
	shca_region_write_lock(window);
	bound = shca_mw_set(qp, window, mr, entry);
	shca_region_write_unlock(window);
	if (mr && !bound)
		atomic_dec(&mr->bound_mws);
	return bound;
}
