/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The page table of an on-demand paging MR. */
#ifndef SHCA_ODP_H
#define SHCA_ODP_H

#include <linux/types.h>

struct shca_odp;
struct shca_region;

void *shca_odp_lookup_page(struct shca_odp *odp, u64 addr, bool write);
long shca_odp_fault(struct shca_odp *odp, u64 addr, u32 length, unsigned int flags);
int shca_odp_alloc(struct shca_region *mr, u64 start, u64 length);
void shca_odp_free(struct shca_odp *odp);

#endif
