// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An id's last answer, for duplicates to draw. Nearly every answer is all zeros
 * after its IDs, and then needs no memory beyond the id's own.
 */
#include <linux/slab.h>

#include "cm.h"

/* Fill an empty @kept. Any context. */
int cm_kept_make(struct cm_kept *kept, const union cm_mad *mad)
{
	size_t head = sizeof(kept->head);

	if (memchr_inv((const u8 *)mad + head, 0, sizeof(*mad) - head)) {
		kept->whole = kmemdup(mad, sizeof(*mad), GFP_ATOMIC);
		if (!kept->whole)
			return -ENOMEM;
	}
	memcpy(&kept->head, mad, head);
	return 0;
}

/* An empty @kept reads as a message of no type. */
void cm_kept_read(const struct cm_kept *kept, union cm_mad *mad)
{
	if (kept->whole) {
		*mad = *kept->whole;
	} else {
		memset(mad, 0, sizeof(*mad));
		memcpy(mad, &kept->head, sizeof(kept->head));
	}
}

void cm_kept_clear(struct cm_kept *kept)
{
	kfree(kept->whole);
	kept->whole = NULL;
	kept->head.hdr.attr_id = 0;
}
