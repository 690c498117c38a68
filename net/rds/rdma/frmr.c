// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Fast-registration MRs: the device's side of the MRs that sockets create.
 *
 * They are registered and invalidated on the device's registration QP, so they need no connection
 * and outlive every link. An invalidated MR goes to one of two pools, by size, for reuse.
 * Everything here runs in process context.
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
 */
struct rds_frmr {
	struct rds_dev *dev;
	struct list_head node;
	enum rds_pool pool;
	kuid_t user;
	struct ib_mr *mr;
	struct sg_table table;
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
	rds_pool_count(pool, alloc);
	mr = ib_alloc_mr(dev->pd, IB_MR_TYPE_MEM_REG, rds_pool_pages[pool]);
	if (IS_ERR(mr)) {
		rds_frmr_free(frmr);
		return ERR_CAST(mr);
	}
	frmr->mr = mr;
	return frmr;
}

static int rds_frmr_dma_map(struct rds_frmr *frmr, const struct rds_pins *pins)
{
	int err = sg_alloc_table(&frmr->table, pins->count, GFP_KERNEL), i;
	struct scatterlist *sg;

	if (err)
		return err;
	for_each_sgtable_sg(&frmr->table, sg, i)
		sg_set_page(sg, pins->vecs[i].bv_page, pins->vecs[i].bv_len,
			    pins->vecs[i].bv_offset);
	err = ib_dma_map_sgtable_attrs(frmr->dev->ib, &frmr->table, DMA_BIDIRECTIONAL, 0);
	if (err)
		sg_free_table(&frmr->table);
	return err;
}

/* Unmaps the pages. If the rkey was not @invalidated, first deregisters the MR to revoke it. */
static void rds_frmr_dma_unmap(struct rds_frmr *frmr, bool invalidated)
{
	if (!invalidated) {
		ib_dereg_mr(frmr->mr);
		frmr->mr = NULL;
	}
	ib_dma_unmap_sgtable_attrs(frmr->dev->ib, &frmr->table, DMA_BIDIRECTIONAL, 0);
	sg_free_table(&frmr->table);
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
	if (ib_map_mr_sg(mr, frmr->table.sgl, frmr->table.nents, NULL, PAGE_SIZE) ==
	    frmr->table.nents) {
		mr->iova = pins->vecs[0].bv_offset;
		ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
		wr.key = mr->rkey;
		err = rds_post_reg_wr(frmr->dev, &wr) ? -EIO : 0;
	}
	if (err)
		rds_frmr_dma_unmap(frmr, false);
	return err;
}

static struct rds_frmr *rds_frmr_create(struct rds_dev *dev, enum rds_pool pool,
					const struct rds_pins *pins, u32 *key)
{
	struct rds_frmr *frmr;
	int err;

	guard(rwsem_read)(&dev->reg_sem);
	frmr = dev->removed ? ERR_PTR(-ENODEV) : rds_frmr_alloc(dev, pool);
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

/* Invalidates the rkey and returns the MR to its pool. If that fails, frees the MR instead. */
static void rds_frmr_invalidate(struct rds_frmr *frmr)
{
	struct ib_send_wr wr = { .opcode = IB_WR_LOCAL_INV };
	struct rds_dev *dev = frmr->dev;

	guard(rwsem_read)(&dev->reg_sem);
	scoped_guard(spinlock, &dev->lock)
		list_del(&frmr->node);
	if (frmr->mr) {
		wr.ex.invalidate_rkey = frmr->mr->rkey;
		rds_frmr_dma_unmap(frmr, !rds_reg_qp_post_wait(dev, &wr));
	}
	if (!frmr->mr) {
		rds_frmr_free(frmr);
		return;
	}
	scoped_guard(spinlock, &dev->lock)
		list_add_tail(&frmr->node, &dev->idle[frmr->pool]);
}

/* The transport's ->unmap(). On return, no peer can access the pages. */
void rds_frmr_dereg(void *handle)
{
	struct rds_frmr *frmr = handle;
	struct rds_quota *pool = &frmr->dev->pools[frmr->pool];
	struct rds_dev *dev = frmr->dev;
	kuid_t user = frmr->user;

	rds_frmr_invalidate(frmr);
	rds_quota_uncharge(pool, user, 1);
	rds_dev_put(dev);
}

void rds_frmr_pools_init(struct rds_dev *dev)
{
	enum rds_pool pool;

	init_rwsem(&dev->reg_sem);
	sema_init(&dev->reg_sq_space, RDS_REG_QP_DEPTH);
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
	dev->removed = true;
	rds_reg_qp_destroy(dev);
	list_for_each_entry(frmr, &dev->live, node)
		rds_frmr_dma_unmap(frmr, false);
	rds_frmr_pools_flush(dev);
}
