// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The advise_mr verb, which faults in pages of on-demand MRs before a QP needs them. It runs in
 * the calling process, and holds a reference to the MR but no lock while it faults.
 */
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "device.h"
#include "odp.h"
#include "region.h"
#include "table.h"
#include "verbs.h"

/* Returns the MR with a reference, and where the range starts in its process. */
static struct shca_region *shca_prefetch_get_mr(struct ib_pd *pd, const struct ib_sge *range,
						bool write, u64 *addr)
{
	struct shca_region *mr;
	int err = 0;

	guard(rcu)();
	mr = shca_region_lookup(to_shca_dev(pd->device), range->lkey);
	if (!mr || mr->type != SHCA_REGION_USER)
		return ERR_PTR(-ENOENT);
	local_bh_disable();
	shca_region_wait_for_writer(mr);
	read_lock(&mr->lock);
	if (!mr->valid || mr->key != range->lkey || mr->pd != pd)
		err = -ENOENT;
	else if (!mr->odp)
		err = -EINVAL;
	else if (write && !(mr->access & IB_ACCESS_LOCAL_WRITE))
		err = -EPERM;
	else if (!shca_region_contains(mr, range->addr, range->length))
		err = -EFAULT;
	else
		refcount_inc(&mr->refcount);
	*addr = range->addr - mr->iova + mr->start_offset;
	read_unlock(&mr->lock);
	local_bh_enable();
	return err ? ERR_PTR(err) : mr;
}

static int shca_odp_prefetch(struct shca_odp *odp, u64 addr, u32 length, unsigned int flags)
{
	u64 end = addr + length;
	long pages;

	for (; addr < end; addr = (addr & PAGE_MASK) + pages * PAGE_SIZE) {
		if (fatal_signal_pending(current))
			return -EINTR;
		pages = shca_odp_fault(odp, addr, end - addr, flags);
		if (pages == -EFAULT && flags & FOLL_NOFAULT && addr < TASK_SIZE_MAX)
			pages = 1;
		if (pages < 0)
			return pages;
	}
	return 0;
}

/*
 * Prefetching is always synchronous. Without IB_UVERBS_ADVISE_MR_FLAG_FLUSH, a failed fault is
 * not reported.
 */
static int shca_advise_mr(struct ib_pd *pd, enum ib_uverbs_advise_mr_advice advice, u32 how,
			  struct ib_sge *ranges, u32 count, struct uverbs_attr_bundle *attrs)
{
	static const unsigned int flags[] = {
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH] = 0,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE] = FOLL_WRITE,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT] = FOLL_NOFAULT,
	};

	if (advice >= ARRAY_SIZE(flags))
		return -EOPNOTSUPP;
	for (; count; count--, ranges++) {
		struct shca_region *mr;
		u64 addr;
		int err;

		mr = shca_prefetch_get_mr(pd, ranges, flags[advice] & FOLL_WRITE, &addr);
		if (IS_ERR(mr))
			return PTR_ERR(mr);
		err = shca_odp_prefetch(mr->odp, addr, ranges->length, flags[advice]);
		shca_region_put(mr);
		if (err == -EINTR || (err && how & IB_UVERBS_ADVISE_MR_FLAG_FLUSH))
			return err;
	}
	return 0;
}

const struct ib_device_ops shca_prefetch_ops = {
	.advise_mr = shca_advise_mr,
};
