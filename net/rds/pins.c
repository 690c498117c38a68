// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Pins user pages. Each page counts against two limits: the process's RLIMIT_MEMLOCK, and its
 * user's share of max_pinned_pages.
 */
#include <linux/mm.h>
#include <linux/rds.h>
#include <linux/sched/mm.h>

#include "pins.h"
#include "quota.h"
#include "sysctl.h"

#define RDS_PIN_BATCH	32

static DEFINE_RDS_QUOTA(rds_pinned);

int rds_pins_charge(kuid_t user, u32 pages)
{
	if (rds_quota_charge(&rds_pinned, user, pages, rds_setting(max_pinned_pages), GFP_KERNEL))
		return -ENOMEM;
	return 0;
}

void rds_pins_uncharge(kuid_t user, u32 pages)
{
	rds_quota_uncharge(&rds_pinned, user, pages);
}

/* Verbs' MRs also count in pinned_vm, so RLIMIT_MEMLOCK limits the sum of theirs and ours. */
static int rds_pins_account_memlock(struct rds_pins *pins)
{
	s64 pinned = atomic64_add_return(pins->capacity, &pins->mm->pinned_vm);

	pins->locked = pins->capacity;
	if (pinned > rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT && !capable(CAP_IPC_LOCK))
		return -ENOMEM;
	return 0;
}

/*
 * Returns the pages to RLIMIT_MEMLOCK ahead of a deferred rds_unpin_pages(). A process that has
 * seen the completion can then pin as many again at once. Any context.
 */
void rds_pins_unaccount_memlock(struct rds_pins *pins)
{
	atomic64_sub(pins->locked, &pins->mm->pinned_vm);
	pins->locked = 0;
}

/* Returns the number of pages in @range, or -EINVAL if it is empty, wraps or is 4 GiB or more. */
long rds_pages_spanned(const struct rds_iovec *range)
{
	if (!range->bytes || range->bytes > U32_MAX ||
	    PAGE_ALIGN(range->addr + range->bytes) <= range->addr)
		return -EINVAL;
	return DIV_ROUND_UP(offset_in_page(range->addr) + range->bytes, PAGE_SIZE);
}

static int rds_pins_add(struct rds_pins *pins, struct rds_iovec range)
{
	unsigned int flags = FOLL_LONGTERM | (pins->writable ? FOLL_WRITE : 0);
	struct page *pages[RDS_PIN_BATCH];
	int count, i;

	while (range.bytes) {
		count = pin_user_pages_fast(range.addr & PAGE_MASK,
					    min_t(long, rds_pages_spanned(&range), RDS_PIN_BATCH),
					    flags, pages);
		if (count <= 0)
			return count ?: -EFAULT;
		for (i = 0; i < count; i++) {
			u32 offset = offset_in_page(range.addr);
			u32 length = min_t(u64, range.bytes, PAGE_SIZE - offset);

			bvec_set_page(&pins->vecs[pins->count++], pages[i], length, offset);
			range.addr += length;
			range.bytes -= length;
		}
	}
	return 0;
}

/*
 * Charges and pins @ranges of the current process. The caller has checked each range with
 * rds_pages_spanned(), and has limited their total size. On failure nothing stays pinned. May
 * sleep.
 */
int rds_pin_pages(struct rds_pins *pins, kuid_t user, const struct rds_iovec *ranges, u32 count,
		  bool writable)
{
	int err;
	u32 i;

	*pins = (struct rds_pins) { .user = user, .mm = current->mm, .writable = writable };
	for (i = 0; i < count; i++)
		pins->capacity += rds_pages_spanned(&ranges[i]);
	err = pins->mm ? rds_pins_charge(user, pins->capacity) : -EFAULT;
	if (err)
		return err;

	mmgrab(pins->mm);
	pins->vecs = kvmalloc_array(pins->capacity, sizeof(*pins->vecs), GFP_KERNEL_ACCOUNT);
	err = pins->vecs ? rds_pins_account_memlock(pins) : -ENOMEM;
	for (i = 0; !err && i < count; i++)
		err = rds_pins_add(pins, ranges[i]);
	if (err)
		rds_unpin_pages(pins);
	return err;
}

/* Unpins the pages and drops their charges. May sleep. */
void rds_unpin_pages(struct rds_pins *pins)
{
	u32 i;

	for (i = 0; i < pins->count; i++)
		unpin_user_pages_dirty_lock(&pins->vecs[i].bv_page, 1, pins->writable);
	rds_pins_unaccount_memlock(pins);
	mmdrop(pins->mm);
	rds_pins_uncharge(pins->user, pins->capacity);
	kvfree(pins->vecs);
}
