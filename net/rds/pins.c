// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Pinning user memory, up to a limit for the whole host. */
#include <linux/mm.h>

#include "rds.h"

#define RDS_PIN_BATCH	32

static atomic_long_t rds_pinned;

int rds_pins_charge(u32 pages)
{
	if (atomic_long_add_return(pages, &rds_pinned) <= rds_setting(max_pinned_pages))
		return 0;
	rds_pins_uncharge(pages);
	return -ENOMEM;
}

void rds_pins_uncharge(u32 pages)
{
	atomic_long_sub(pages, &rds_pinned);
}

/* Returns -EINVAL for a range that is empty, wraps or is of 4 GiB or more. */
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

/* The caller has checked each of @ranges, and bounded them. A failure leaves nothing pinned. */
int rds_pins_take(struct rds_pins *pins, const struct rds_iovec *ranges, u32 count, bool writable)
{
	int err;
	u32 i;

	*pins = (struct rds_pins) { .writable = writable };
	for (i = 0; i < count; i++)
		pins->room += rds_pages_spanned(&ranges[i]);
	err = rds_pins_charge(pins->room);
	if (err)
		return err;

	pins->vecs = kvmalloc_array(pins->room, sizeof(*pins->vecs), GFP_KERNEL_ACCOUNT);
	err = pins->vecs ? 0 : -ENOMEM;
	for (i = 0; !err && i < count; i++)
		err = rds_pins_add(pins, ranges[i]);
	if (err)
		rds_pins_release(pins);
	return err;
}

/* Sleeps. */
void rds_pins_release(struct rds_pins *pins)
{
	u32 i;

	for (i = 0; i < pins->count; i++)
		unpin_user_pages_dirty_lock(&pins->vecs[i].bv_page, 1, pins->writable);
	rds_pins_uncharge(pins->room);
	kvfree(pins->vecs);
}
