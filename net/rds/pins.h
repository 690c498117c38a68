/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* User pages that are pinned for an MR or for an RDMA or atomic operation. */
#ifndef RDS_PINS_H
#define RDS_PINS_H

#include <linux/bvec.h>
#include <linux/rds.h>

#include <compat/compat.h>

/**
 * struct rds_pins - a set of pinned user pages
 * @vecs: the pinned ranges, each within one page
 * @count: the number of entries of @vecs that are pinned
 * @capacity: the size of @vecs, and the number of pages that @user is charged for
 * @locked: the number of pages that count against the RLIMIT_MEMLOCK of @mm
 * @user: the socket's user
 * @mm: the address space, with an mmgrab() reference
 * @writable: the device may write to the pages
 */
struct rds_pins {
	struct bio_vec *vecs;
	u32 count;
	u32 capacity;
	u32 locked;
	kuid_t user;
	struct mm_struct *mm;
	bool writable;
};

int rds_pins_charge(kuid_t user, u32 pages);
void rds_pins_uncharge(kuid_t user, u32 pages);
void rds_pins_unaccount_memlock(struct rds_pins *pins);
long rds_pages_spanned(const struct rds_iovec *range);
int rds_pin_pages(struct rds_pins *pins, kuid_t user, const struct rds_iovec *ranges, u32 count,
		  bool writable);
void rds_unpin_pages(struct rds_pins *pins);

#endif
