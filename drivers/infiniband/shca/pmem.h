/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * MRs that allow a FLUSH to persistence. Their pages must be persistent memory, and the adapter
 * writes each of its stores back at once. A FLUSH, which may cover gigabytes and runs in a softirq,
 * then has nothing left to write.
 */
#ifndef SHCA_PMEM_H
#define SHCA_PMEM_H

#include <linux/ioport.h>
#include <linux/libnvdimm.h>

#include "region.h"

static inline bool shca_is_pmem(phys_addr_t start, size_t length)
{
	return IS_ENABLED(CONFIG_ARCH_HAS_PMEM_API) &&
	       (region_intersects(start, length, IORESOURCE_MEM,
				  IORES_DESC_PERSISTENT_MEMORY) == REGION_INTERSECTS ||
		region_intersects(start, length, IORESOURCE_MEM,
				  IORES_DESC_PERSISTENT_MEMORY_LEGACY) == REGION_INTERSECTS);
}

/* Call this after a store through @region, which is read-locked or NULL. */
static inline void shca_pmem_write_back(const struct shca_region *region, void *bytes, u32 length)
{
	if (!region || !((region->mr ?: region)->access & IB_ACCESS_FLUSH_PERSISTENT))
		return;
	arch_wb_cache_pmem(bytes, length);
	/* Only this CPU can wait for its write-backs, and the FLUSH may run on another. */
	pmem_wmb();
}

#endif
