// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Fast-registration MRs: the device's side of the MRs that sockets create.
 *
 * They are registered and invalidated on the device's registration QP, so they need no connection
 * and outlive every link. An invalidated MR goes to one of two pools, by size, for reuse.
 * Everything here but rds_frmr_sync() runs in process context.
 *
 * Whole pages are mapped for DMA, because a bounce buffer keeps the offset of nothing smaller. The
 * MR covers only the bytes that were asked for, and only those are ever synced: the process may be
 * writing to the rest of the pages.
 */
#include "../pins.h"
#include "../quota.h"
#include "../stats.h"
#include "device.h"
#include "frmr.h"
#include "main.h"
#include "reg_qp.h"

static const u32 rds_pool_pages[RDS_NR_POOLS] = { PFN_UP(SZ_8K) + 1, PFN_UP(SZ_1M) + 1 };

#define rds_pool_count(pool, what) do {		\
	if ((pool) == RDS_POOL_8K)		\
		rds_count(ib_rdma_mr_8k_##what);	\
	else					\
		rds_count(ib_rdma_mr_1m_##what);	\
} while (0)

/**
 * struct rds_frmr - a fast-registration MR
 * @dev: the device; a registered MR holds a reference to it
 * @node: in rds_dev.live or rds_dev.idle; guarded by rds_dev.lock
 * @pool: the pool for its size
 * @user: the user who is charged while it is registered
 * @mr: the verbs MR; NULL once it is deregistered, as when the device is removed
 * @table: the DMA-mapped pages, while it is registered
 * @offset: where the MR starts in the first page
 * @lock: keeps rds_frmr_sync() from the unmapping
 * @length: the MR's length while @table is mapped, or else 0; guarded by @lock
 * @at_device: the last sync passed the memory to the device
 */
struct rds_frmr {
	struct rds_dev *dev;
	struct list_head node;
	enum rds_pool pool;
	kuid_t user;
	struct ib_mr *mr;
	struct sg_table table;
	u32 offset;
	spinlock_t lock;	/* guards length */
	u32 length;
	bool at_device;
};

/* Frees an MR that is on no list. */
static void rds_frmr_free(struct rds_frmr *frmr)
{
	if (frmr->mr)
		ib_dereg_mr(frmr->mr);
	rds_pool_count(frmr->pool, free);
	kfree(frmr);
}

static struct rds_frmr *rds_frmr_pop(struct rds_dev *dev, struct list_head *list)
{
	struct rds_frmr *frmr;

	spin_lock(&dev->lock);
	frmr = list_first_entry_or_null(list, struct rds_frmr, node);
	if (frmr)
		list_del(&frmr->node);
	spin_unlock(&dev->lock);
	return frmr;
}

/*
 * Charges @user for one MR. The limit is 8/7 of the pool's size, so that one user can have the
 * full size, as on stock, and some is left for others. The device's max_mr caps the limit. Past
 * the limit this returns -EAGAIN, as stock does.
 */
static int rds_pool_charge(struct rds_dev *dev, enum rds_pool pool, kuid_t user)
{
	unsigned long size = (u32)rds_rdma_settings.pool_size[pool];
	unsigned long limit = min_not_zero(size + size / RDS_QUOTA_RATIO,
					   (unsigned long)dev->ib->attrs.max_mr);
	int err = rds_quota_charge(&dev->pools[pool], user, 1, size ? limit : 0, GFP_KERNEL);

	if (err != -EDQUOT)
		return err;
	rds_pool_count(pool, pool_depleted);
	return -EAGAIN;
}

/* The size of an MR's pages. irdma has none between 4 KiB and 2 MiB. */
static u32 rds_mr_page_size(const struct rds_dev *dev)
{
	return dev->ib->attrs.page_size_cap & PAGE_SIZE ? PAGE_SIZE : SZ_4K;
}

/* Takes an MR from the pool, or allocates a new one. */
static struct rds_frmr *rds_frmr_alloc(struct rds_dev *dev, enum rds_pool pool)
{
	struct rds_frmr *frmr = rds_frmr_pop(dev, &dev->idle[pool]);
	struct ib_mr *mr;

	if (frmr) {
		rds_pool_count(pool, reused);
		return frmr;
	}
	frmr = kzalloc(sizeof(*frmr), GFP_KERNEL);
	if (!frmr)
		return ERR_PTR(-ENOMEM);
	frmr->dev = dev;
	frmr->pool = pool;
	spin_lock_init(&frmr->lock);
	rds_pool_count(pool, alloc);
	mr = ib_alloc_mr(dev->pd, IB_MR_TYPE_MEM_REG,
			 rds_pool_pages[pool] * (PAGE_SIZE / rds_mr_page_size(dev)));
	if (IS_ERR(mr)) {
		rds_frmr_free(frmr);
		return ERR_CAST(mr);
	}
	/* hns gives a new MR the key of the last freed one, which a peer may still have. */
	ib_update_fast_reg_key(mr, atomic_inc_return(&dev->next_key));
	frmr->mr = mr;
	return frmr;
}

/* The transport's ->sync(). It does nothing once the device is gone. */
void rds_frmr_sync(void *handle, bool to_cpu)
{
	struct rds_frmr *frmr = handle;
	struct sg_dma_page_iter iter;
	u32 offset, left, length;

	spin_lock_bh(&frmr->lock);
	WRITE_ONCE(frmr->at_device, !to_cpu);
	offset = frmr->offset;
	left = frmr->length;
	if (left && !ib_uses_virt_dma(frmr->dev->ib)) {
		for_each_sgtable_dma_page(&frmr->table, &iter, 0) {
			u64 addr = sg_page_iter_dma_address(&iter) + offset;

			length = min_t(u32, left, PAGE_SIZE - offset);
			if (to_cpu)
				ib_dma_sync_single_for_cpu(frmr->dev->ib, addr, length,
							   DMA_BIDIRECTIONAL);
			else
				ib_dma_sync_single_for_device(frmr->dev->ib, addr, length,
							      DMA_BIDIRECTIONAL);
			left -= length;
			offset = 0;
		}
	}
	spin_unlock_bh(&frmr->lock);
}

static int rds_frmr_dma_map(struct rds_frmr *frmr, const struct rds_pins *pins)
{
	int err = sg_alloc_table(&frmr->table, pins->count, GFP_KERNEL), i;
	struct scatterlist *sg;
	u32 length = 0;

	if (err)
		return err;
	for_each_sgtable_sg(&frmr->table, sg, i) {
		sg_set_page(sg, pins->vecs[i].bv_page, PAGE_SIZE, 0);
		length += pins->vecs[i].bv_len;
	}
	err = ib_dma_map_sgtable_attrs(frmr->dev->ib, &frmr->table, DMA_BIDIRECTIONAL,
				       DMA_ATTR_SKIP_CPU_SYNC);
	if (err) {
		sg_free_table(&frmr->table);
		return err;
	}
	frmr->offset = pins->vecs[0].bv_offset;
	frmr->length = length;
	rds_frmr_sync(frmr, false);
	return 0;
}

/*
 * Unmaps the pages, and with @sync first passes them back to the process. If the rkey was not
 * @invalidated, this deregisters the MR to revoke it.
 */
static void rds_frmr_dma_unmap(struct rds_frmr *frmr, bool invalidated, bool sync)
{
	if (!invalidated) {
		ib_dereg_mr(frmr->mr);
		frmr->mr = NULL;
	}
	if (sync)
		rds_frmr_sync(frmr, true);
	scoped_guard(spinlock_bh, &frmr->lock)
		frmr->length = 0;
	ib_dma_unmap_sgtable_attrs(frmr->dev->ib, &frmr->table, DMA_BIDIRECTIONAL,
				   DMA_ATTR_SKIP_CPU_SYNC);
	sg_free_table(&frmr->table);
}

/* Take @head bytes off the start of the DMA addresses in @table, and @tail off their end. */
static void rds_sgtable_trim(struct sg_table *table, int head, int tail)
{
	struct scatterlist *sg;
	int i;

	sg_dma_address(table->sgl) += head;
	sg_dma_len(table->sgl) -= head;
	for_each_sgtable_dma_sg(table, sg, i) {
		if (i == table->nents - 1)
			sg_dma_len(sg) -= tail;
	}
}

/*
 * Give the MR its bytes. The list itself is trimmed for the call, since hns refuses most offsets
 * and rdmavt ignores a later change of the length.
 */
static bool rds_frmr_map_sg(struct rds_frmr *frmr)
{
	int head = frmr->offset, tail = offset_in_page(-(frmr->offset + frmr->length)), mapped;
	struct sg_table *table = &frmr->table;

	rds_sgtable_trim(table, head, tail);
	mapped = ib_map_mr_sg(frmr->mr, table->sgl, table->nents, NULL,
			      rds_mr_page_size(frmr->dev));
	rds_sgtable_trim(table, -head, -tail);
	return mapped == table->nents;
}

/*
 * Posts @wr, with remote atomics allowed if the device can do that. Some mlx5 firmware has atomics
 * but not on such an MR, and only its refusal of the post shows that.
 */
static int rds_post_reg_wr(struct rds_dev *dev, struct ib_reg_wr *wr)
{
	int err;

	if (dev->ib->attrs.atomic_cap != IB_ATOMIC_NONE && !READ_ONCE(dev->no_atomic_mrs)) {
		wr->access |= IB_ACCESS_REMOTE_ATOMIC;
		err = rds_reg_qp_post_wait(dev, &wr->wr);
		if (err != -EINVAL)
			return err;
		wr->access &= ~IB_ACCESS_REMOTE_ATOMIC;
	}
	err = rds_reg_qp_post_wait(dev, &wr->wr);
	if (!err)
		WRITE_ONCE(dev->no_atomic_mrs, true);
	return err;
}

static int rds_frmr_post_reg(struct rds_frmr *frmr, const struct rds_pins *pins)
{
	struct ib_mr *mr = frmr->mr;
	struct ib_reg_wr wr = {
		.wr.opcode = IB_WR_REG_MR,
		.mr = mr,
		.access = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE,
	};
	int err = rds_frmr_dma_map(frmr, pins);

	if (err)
		return err;
	err = -EIO;
	if (rds_frmr_map_sg(frmr)) {
		mr->iova = frmr->offset;
		ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
		wr.key = mr->rkey;
		err = rds_post_reg_wr(frmr->dev, &wr) ? -EIO : 0;
	}
	if (err)
		rds_frmr_dma_unmap(frmr, false, false);
	return err;
}

static struct rds_frmr *rds_frmr_create(struct rds_dev *dev, enum rds_pool pool,
					const struct rds_pins *pins, u32 *key)
{
	struct rds_frmr *frmr;
	int err;

	guard(rwsem_read)(&dev->reg_sem);
	frmr = READ_ONCE(dev->removed) ? ERR_PTR(-ENODEV) : rds_frmr_alloc(dev, pool);
	if (IS_ERR(frmr))
		return frmr;
	err = rds_frmr_post_reg(frmr, pins);
	if (err) {
		rds_frmr_free(frmr);
		return ERR_PTR(err);
	}
	rds_pool_count(pool, used);
	frmr->user = pins->user;
	*key = frmr->mr->rkey;
	scoped_guard(spinlock, &dev->lock)
		list_add(&frmr->node, &dev->live);
	return frmr;
}

/* The transport's ->map(): registers @pins on the device of @addr, and returns the rds_frmr. */
void *rds_frmr_reg(const struct rds_addr *addr, const struct rds_pins *pins, u32 *key)
{
	enum rds_pool pool = pins->count > rds_pool_pages[RDS_POOL_8K] ? RDS_POOL_1M : RDS_POOL_8K;
	struct rdma_cm_id *id;
	struct rds_dev *dev = rds_dev_get_by_addr(addr, &id);
	struct rds_frmr *frmr;
	int err;

	if (IS_ERR(dev))
		return dev;
	err = rds_reg_qp_setup(dev, id) ?: rds_pool_charge(dev, pool, pins->user);
	rdma_destroy_id(id);
	frmr = err ? ERR_PTR(err) : rds_frmr_create(dev, pool, pins, key);
	if (!IS_ERR(frmr))
		return frmr;
	if (!err)
		rds_quota_uncharge(&dev->pools[pool], pins->user, 1);
	rds_dev_put(dev);
	return frmr;
}

/*
 * Invalidates the rkey and returns the MR to its pool. If that fails, frees the MR instead. hns has
 * no LOCAL_INV, and warns if one is posted.
 */
static void rds_frmr_invalidate(struct rds_frmr *frmr, bool sync)
{
	struct ib_send_wr wr = { .opcode = IB_WR_LOCAL_INV };
	struct rds_dev *dev = frmr->dev;
	bool invalidated;

	guard(rwsem_read)(&dev->reg_sem);
	scoped_guard(spinlock, &dev->lock)
		list_del(&frmr->node);
	if (frmr->mr) {
		wr.ex.invalidate_rkey = frmr->mr->rkey;
		invalidated = dev->ib->ops.driver_id != RDMA_DRIVER_HNS &&
			      !rds_reg_qp_post_wait(dev, &wr);
		rds_frmr_dma_unmap(frmr, invalidated, sync);
	}
	if (!frmr->mr) {
		rds_frmr_free(frmr);
		return;
	}
	scoped_guard(spinlock, &dev->lock)
		list_add_tail(&frmr->node, &dev->idle[frmr->pool]);
}

/* The transport's ->unmap(). On return, no peer can access the pages. */
void rds_frmr_dereg(void *handle, bool sync)
{
	struct rds_frmr *frmr = handle;
	struct rds_quota *pool = &frmr->dev->pools[frmr->pool];
	struct rds_dev *dev = frmr->dev;
	kuid_t user = frmr->user;

	rds_frmr_invalidate(frmr, sync);
	rds_quota_uncharge(pool, user, 1);
	rds_dev_put(dev);
}

void rds_frmr_pools_init(struct rds_dev *dev)
{
	enum rds_pool pool;

	init_rwsem(&dev->reg_sem);
	rds_reg_qp_init(dev);
	spin_lock_init(&dev->lock);
	INIT_LIST_HEAD(&dev->live);
	for (pool = 0; pool < RDS_NR_POOLS; pool++) {
		INIT_LIST_HEAD(&dev->idle[pool]);
		rds_quota_init(&dev->pools[pool]);
	}
}

void rds_frmr_pools_flush(struct rds_dev *dev)
{
	struct rds_frmr *frmr;
	enum rds_pool pool;

	for (pool = 0; pool < RDS_NR_POOLS; pool++) {
		rds_pool_count(pool, pool_flush);
		while ((frmr = rds_frmr_pop(dev, &dev->idle[pool])))
			rds_frmr_free(frmr);
	}
}

/*
 * Deregisters all MRs of a device that is being removed. A registered one stays allocated, with a
 * NULL ib_mr, until its socket frees it.
 */
void rds_frmr_pools_cleanup(struct rds_dev *dev)
{
	struct rds_frmr *frmr;

	guard(rwsem_write)(&dev->reg_sem);
	rds_reg_qp_destroy(dev);
	list_for_each_entry(frmr, &dev->live, node)
		rds_frmr_dma_unmap(frmr, false, READ_ONCE(frmr->at_device));
	rds_frmr_pools_flush(dev);
}
