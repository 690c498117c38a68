// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory windows: IBA 10.6.7.2. */
#include "shca.h"

/* Make any region free. Its lock is held for writing. */
void shca_region_invalidate(struct shca_region *window)
{
	if (window->mr)
		atomic_dec(&window->mr->bound_mws);
	WRITE_ONCE(window->mr, NULL);
	window->valid = false;
}

/* Returns the MR, which then cannot change until its count of windows is put back. */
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

static int shca_alloc_mw(struct ib_mw *ib, struct ib_udata *udata)
{
	struct shca_mw *mw = container_of(ib, struct shca_mw, ib);

	mw->region = shca_region_alloc(ib->pd, ib->type == IB_MW_TYPE_1 ? SHCA_REGION_MW1 :
									  SHCA_REGION_MW2);
	if (IS_ERR(mw->region))
		return PTR_ERR(mw->region);
	ib->rkey = mw->region->key;
	return 0;
}

static int shca_dealloc_mw(struct ib_mw *ib)
{
	struct shca_region *window = container_of(ib, struct shca_mw, ib)->region;

	shca_region_write_lock(window);
	shca_region_invalidate(window);
	window->pd = NULL;
	shca_region_write_unlock(window);
	shca_region_remove(to_shca_dev(ib->device), window);
	return 0;
}

const struct ib_device_ops shca_mw_ops = {
	.alloc_mw = shca_alloc_mw,
	.dealloc_mw = shca_dealloc_mw,
	INIT_RDMA_OBJ_SIZE(ib_mw, shca_mw, ib),
};
