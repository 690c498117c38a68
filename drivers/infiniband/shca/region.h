/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Regions. A region is what an lkey or rkey refers to: a memory region (MR) or a memory window. */
#ifndef SHCA_REGION_H
#define SHCA_REGION_H

#include <linux/dma-direct.h>
#include <linux/refcount.h>
#include <linux/spinlock.h>
#include <rdma/ib_verbs.h>

#include "device.h"
#include "table.h"
#include "user.h"

struct shca_odp;
struct shca_qp;
struct shca_send_entry;

#define SHCA_ACCESS_REMOTE \
	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)
/* Nothing checks that a kernel consumer's pages are persistent, so its MRs never get that right. */
#define SHCA_ACCESS_KERNEL	(~IB_ACCESS_FLUSH_PERSISTENT)

enum shca_region_type {
	SHCA_REGION_DMA,
	SHCA_REGION_USER,
	SHCA_REGION_FAST_REG,
	SHCA_REGION_MW1,
	SHCA_REGION_MW2,
};

/*
 * The pages for a fast MR's next registration. They are kept apart from region->pages, because a
 * consumer may map the MR again while its last registration is still in use.
 */
struct shca_page_list {
	u32 capacity;
	u32 count;
	u32 start_offset;
	u8 page_shift;
	void *pages[] __counted_by(capacity);
};

/* An MR or a window. It is found under RCU by the top 24 bits of its key. */
struct shca_region {
	struct shca_table_entry entry;
	struct shca_charge charge;
	enum shca_region_type type;
	/* 1 for its owner, and 1 for each page fault or prefetch in progress */
	refcount_t refcount;
	spinlock_t writer_lock;	/* Held by a waiting writer, so that readers cannot starve it */
	bool writer_waiting;	/* Tells readers to wait for @writer_lock */
	rwlock_t lock;		/* Guards the fields below. Held for reading during a copy. */
	bool valid;
	struct device *dma_device;	/* Of a DMA MR whose addresses are DMA addresses, or NULL */
	u8 page_shift;
	u32 key;
	u32 access;
	const struct ib_pd *pd;
	u64 iova;
	u64 length;
	u64 start_offset;	/* The offset of @iova in pages[0]; with ODP, its virtual address */
	void **pages;		/* Kernel addresses. A window points to its MR's array. */
	struct shca_odp *odp;	/* Replaces @pages with ODP. A window points to its MR's. */
	struct shca_page_list *page_list;	/* A fast MR's next pages */
	atomic_t bound_mws;	/* The number of windows that are bound to this MR */
	struct shca_region *mr;	/* The MR that this window is bound to, or NULL */
	u32 qpn;		/* The QP that bound this type 2 window */
	struct rcu_head rcu;
};

bool shca_region_contains(const struct shca_region *region, u64 addr, u64 length);
void shca_region_put(struct shca_region *region);
void shca_region_remove(struct shca_dev *dev, struct shca_region *region);
bool shca_mr_fast_reg(struct shca_qp *qp, const struct shca_send_entry *entry);
void shca_region_invalidate(struct shca_region *window);
bool shca_key_invalidate(struct shca_qp *qp, u32 key, bool remote);
bool shca_mw_bind(struct shca_qp *qp, const struct shca_send_entry *entry);

/* The kernel address of what a kernel consumer has mapped, which may be in a bounce buffer. */
static inline void *shca_dma_to_virt(struct device *dma_device, u64 addr)
{
	return dma_device ? phys_to_virt(dma_to_phys(dma_device, addr)) : (void *)(uintptr_t)addr;
}

/*
 * An rwlock lets readers in softirqs pass a waiting writer, for ever if copies overlap. So the
 * writer holds a spinlock while it waits, and new readers wait for that spinlock first.
 */
static inline void shca_region_write_lock(struct shca_region *region) __acquires(&region->lock)
{
	spin_lock_bh(&region->writer_lock);
	WRITE_ONCE(region->writer_waiting, true);
	write_lock(&region->lock);
	WRITE_ONCE(region->writer_waiting, false);
	spin_unlock(&region->writer_lock);
}

static inline void shca_region_write_unlock(struct shca_region *region) __releases(&region->lock)
{
	write_unlock_bh(&region->lock);
}

/* Call this before read-locking a region, with no region locked. */
static inline void shca_region_wait_for_writer(struct shca_region *region)
{
	if (!READ_ONCE(region->writer_waiting))
		return;
	spin_lock(&region->writer_lock);
	spin_unlock(&region->writer_lock);
}

#endif
