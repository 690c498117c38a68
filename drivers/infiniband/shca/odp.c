// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The page table of an on-demand paging (ODP) MR, which pins no pages. pfault.c makes a QP wait
 * for a page.
 *
 * ib_umem_odp guards its table with a mutex, which a softirq cannot take, so the driver keeps
 * its own table. The table holds no page references. A page is in it only while the process
 * maps that page: whatever would unmap, migrate or clean the page calls shca_odp_invalidate()
 * first.
 */
#include <linux/cred.h>
#include <linux/memcontrol.h>
#include <linux/mmu_notifier.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "device.h"
#include "odp.h"
#include "pmem.h"
#include "region.h"
#include "user.h"

/*
 * A chunk is an aligned run of 64 pages, and one fault stays within one chunk. For each chunk
 * with a page present, the user is charged 4 KiB, which covers a node at each level of the
 * xarray.
 */
#define SHCA_CHUNK_PAGES		XA_CHUNK_SIZE
#define SHCA_CHUNK_BYTES		SZ_4K
/* The most chunks that one packet needs: 2 for each SGE of its source and of its destination. */
#define SHCA_PACKET_CHUNKS		(4 * SHCA_MAX_SGE)

#define SHCA_PAGE_WRITABLE	1

struct shca_odp {
	struct mmu_interval_notifier notifier;
	struct shca_region *mr;
	struct pid *process;	/* The process that registered the MR */
	const struct cred *cred;	/* Its credentials at that time */
	struct xarray pages;	/* Kernel addresses by virtual page number, tagged if writable */
	unsigned long chunks;	/* How many are charged. Under the lock of @pages. */
	struct list_head fetches;	/* Under the lock of @pages */
};

/*
 * A call of get_user_pages() whose pages are not yet in the table. The notifier's sequence number
 * cannot tell whether they are still valid, because it changes for any page of the MR: a process
 * that keeps freeing other memory would starve the faults of an implicit MR.
 */
struct shca_odp_fetch {
	struct list_head node;	/* In shca_odp.fetches */
	unsigned long first;	/* Virtual page numbers */
	unsigned long last;
	bool stale;		/* One of those pages has been invalidated */
};

/*
 * Returns the page's kernel address, or NULL if it is absent or, for @write, read-only. The
 * caller holds the MR's read lock, and the page stays mapped until it drops that.
 */
void *shca_odp_lookup_page(struct shca_odp *odp, u64 addr, bool write)
{
	void *entry = xa_load(&odp->pages, addr >> PAGE_SHIFT);

	return write && !xa_pointer_tag(entry) ? NULL : xa_untag_pointer(entry);
}

static bool shca_chunk_is_empty(struct shca_odp *odp, unsigned long index)
{
	index = round_down(index, SHCA_CHUNK_PAGES);
	return !xa_find(&odp->pages, &index, index + SHCA_CHUNK_PAGES - 1, XA_PRESENT);
}

static int shca_chunk_charge(struct shca_odp *odp)
{
	if (shca_usage_try_add(odp->mr->charge.user, SHCA_RES_MEMORY, SHCA_CHUNK_BYTES))
		return odp->chunks > SHCA_PACKET_CHUNKS ? -EDQUOT : -ENOMEM;
	odp->chunks++;
	return 0;
}

static void shca_chunk_uncharge(struct shca_odp *odp)
{
	shca_usage_sub(odp->mr->charge.user, SHCA_RES_MEMORY, SHCA_CHUNK_BYTES);
	odp->chunks--;
}

static void shca_odp_remove_pages(struct shca_odp *odp, unsigned long first, unsigned long last)
{
	unsigned long index;
	void *entry;

	xa_for_each_range(&odp->pages, index, entry, first, last) {
		xa_lock(&odp->pages);
		if (__xa_erase(&odp->pages, index) && shca_chunk_is_empty(odp, index))
			shca_chunk_uncharge(odp);
		xa_unlock(&odp->pages);
		cond_resched();
	}
	/* Wait for copies that looked up those pages under the MR's read lock. */
	shca_region_write_lock(odp->mr);
	shca_region_write_unlock(odp->mr);
}

/*
 * The MMU notifier's callback. It takes only spinlocks, so it never has to refuse the OOM reaper,
 * which may not block.
 */
static bool shca_odp_invalidate(struct mmu_interval_notifier *notifier,
				const struct mmu_notifier_range *range, unsigned long sequence)
{
	struct shca_odp *odp = container_of(notifier, struct shca_odp, notifier);
	unsigned long first = range->start >> PAGE_SHIFT, last = (range->end - 1) >> PAGE_SHIFT;
	struct shca_odp_fetch *fetch;

	xa_lock(&odp->pages);
	mmu_interval_set_seq(notifier, sequence);
	list_for_each_entry(fetch, &odp->fetches, node)
		fetch->stale |= fetch->first <= last && first <= fetch->last;
	xa_unlock(&odp->pages);
	shca_odp_remove_pages(odp, first, last);
	/* Any number of MRs may cover one page. */
	cond_resched();
	return true;
}

static const struct mmu_interval_notifier_ops shca_odp_notifier_ops = {
	.invalidate = shca_odp_invalidate,
};

static int shca_odp_store(struct shca_odp *odp, struct xa_state *at, void *entry)
{
	bool first = shca_chunk_is_empty(odp, at->xa_index);
	int err = first ? shca_chunk_charge(odp) : 0;

	if (err)
		return err;
	if (xa_pointer_tag(entry) || !xas_load(at))
		xas_store(at, entry);
	if (first && xas_error(at))
		shca_chunk_uncharge(odp);
	return xas_error(at);
}

/* Returns -EAGAIN if @fetch is stale, and -EDQUOT if emptying the table would make room. */
static int shca_odp_add_page(struct shca_odp *odp, const struct shca_odp_fetch *fetch,
			     unsigned long index, struct page *page, bool write)
{
	void *entry = xa_tag_pointer(page_address(page), write ? SHCA_PAGE_WRITABLE : 0);
	XA_STATE(at, &odp->pages, index);
	int err;

	if (write && READ_ONCE(odp->mr->access) & IB_ACCESS_FLUSH_PERSISTENT &&
	    !shca_is_pmem(page_to_phys(page), PAGE_SIZE))
		return -EFAULT;
	do {
		xas_lock(&at);
		err = fetch->stale ? -EAGAIN : shca_odp_store(odp, &at, entry);
		xas_unlock(&at);
	} while (xas_nomem(&at, GFP_KERNEL));
	return err;
}

/*
 * Whether the registering process still runs in the MR's address space. A fault in progress holds
 * the address space beyond exit or exec. No cgroup would pay for further pages there, and the OOM
 * killer would find no task to take them from.
 */
static bool shca_odp_process_is_alive(const struct shca_odp *odp)
{
	struct task_struct *leader, *thread;

	guard(rcu)();
	leader = pid_task(odp->process, PIDTYPE_TGID);
	if (!leader)
		return false;
	for_each_thread(leader, thread) {
		if (READ_ONCE(thread->mm) == odp->notifier.mm && !fatal_signal_pending(thread))
			return true;
	}
	return false;
}

static long shca_odp_fetch_pages(struct shca_odp *odp, const struct shca_odp_fetch *fetch,
				 unsigned int flags)
{
	struct mm_struct *mm = odp->notifier.mm;
	struct page *pages[SHCA_CHUNK_PAGES];
	int locked = 1, err = 0;
	long found, i;

	if (!shca_odp_process_is_alive(odp))
		return -EFAULT;
	if (mmap_read_lock_killable(mm))
		return -EINTR;
	/* This marks a page dirty if it is for writing. */
	found = get_user_pages_remote(mm, fetch->first << PAGE_SHIFT,
				      fetch->last - fetch->first + 1, flags, pages, &locked);
	if (locked)
		mmap_read_unlock(mm);
	for (i = 0; i < found; i++) {
		err = err ?: shca_odp_add_page(odp, fetch, fetch->first + i, pages[i],
					       flags & FOLL_WRITE);
		put_page(pages[i]);
	}
	return err ?: found ?: -EFAULT;
}

static long shca_odp_get_pages(struct shca_odp *odp, u64 addr, u32 count, unsigned int flags)
{
	struct shca_odp_fetch fetch = { .first = addr >> PAGE_SHIFT,
					.last = (addr >> PAGE_SHIFT) + count - 1 };
	long result;

	xa_lock(&odp->pages);
	list_add(&fetch.node, &odp->fetches);
	xa_unlock(&odp->pages);
	/* Wait for the end of the invalidations that began too early to see @fetch. */
	mmu_interval_read_begin(&odp->notifier);
	result = shca_odp_fetch_pages(odp, &fetch, flags);
	xa_lock(&odp->pages);
	list_del(&fetch.node);
	xa_unlock(&odp->pages);
	return result;
}

/**
 * shca_odp_fault() - Make the first page of a range present, and those after it in its run
 * @odp: the MR's pages
 * @addr: where the range starts in the process. All of it is within the MR.
 * @length: its bytes
 * @flags: FOLL_WRITE, FOLL_NOFAULT or neither
 *
 * Context: Sleeps for as long as the process's own fault would.
 * Return: How many pages that were, or an error if not even the first could be had.
 */
long shca_odp_fault(struct shca_odp *odp, u64 addr, u32 length, unsigned int flags)
{
	u32 count = min_t(u64, PFN_UP(offset_in_page(addr) + (u64)length),
			  SHCA_CHUNK_PAGES - (addr >> PAGE_SHIFT) % SHCA_CHUNK_PAGES);
	struct mem_cgroup *memcg, *old_memcg;
	const struct cred *old_cred;
	long result;

	/* A page under an address with tag bits would never be invalidated. */
	if (addr >= TASK_SIZE_MAX || !mmget_not_zero(odp->notifier.mm))
		return -EFAULT;
	/* The process pays for memory and disk blocks, as if it had faulted itself. */
	memcg = get_mem_cgroup_from_mm(odp->notifier.mm);
	old_memcg = set_active_memcg(memcg);
	old_cred = override_creds(odp->cred);
	do {
		result = shca_odp_get_pages(odp, addr, count, flags);
		if (result == -EDQUOT)
			shca_odp_remove_pages(odp, 0, ULONG_MAX);
		cond_resched();
	} while (result == -EAGAIN || result == -EDQUOT);
	revert_creds(old_cred);
	set_active_memcg(old_memcg);
	mem_cgroup_put(memcg);
	mmput(odp->notifier.mm);
	return result;
}

/* Make @mr an on-demand MR over @length bytes of the calling process, from @start on. */
int shca_odp_alloc(struct shca_region *mr, u64 start, u64 length)
{
	struct shca_odp *odp __free(kfree) = kzalloc(sizeof(*odp), GFP_KERNEL_ACCOUNT);
	int err;

	if (!odp)
		return -ENOMEM;
	if (!length)
		return -EINVAL;
	odp->mr = mr;
	xa_init_flags(&odp->pages, XA_FLAGS_ACCOUNT);
	INIT_LIST_HEAD(&odp->fetches);
	mr->start_offset = untagged_addr(start);
	mr->page_shift = PAGE_SHIFT;
	err = mmu_interval_notifier_insert(&odp->notifier, current->mm, mr->start_offset, length,
					   &shca_odp_notifier_ops);
	if (err)
		return err;
	odp->process = get_task_pid(current, PIDTYPE_TGID);
	odp->cred = get_current_cred();
	mr->odp = no_free_ptr(odp);
	return 0;
}

void shca_odp_free(struct shca_odp *odp)
{
	mmu_interval_notifier_remove(&odp->notifier);
	shca_odp_remove_pages(odp, 0, ULONG_MAX);
	xa_destroy(&odp->pages);
	put_cred(odp->cred);
	put_pid(odp->process);
	kfree(odp);
}
