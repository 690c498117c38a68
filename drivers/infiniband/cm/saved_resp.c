// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An id's last answer, for duplicates to draw. Nearly every answer is all zeros
 * after its IDs, and then needs no memory beyond the id's own.
 */
#include <linux/slab.h>

#include "saved_resp.h"
#include "wire.h"

/* Fill an empty @saved. Any context. */
int cm_saved_resp_init(struct cm_saved_resp *saved, const union cm_mad *mad)
{
	size_t head = sizeof(saved->head);

	if (memchr_inv((const u8 *)mad + head, 0, sizeof(*mad) - head)) {
		saved->full = kmemdup(mad, sizeof(*mad), GFP_ATOMIC);
		if (!saved->full)
			return -ENOMEM;
	}
	memcpy(&saved->head, mad, head);
	return 0;
}

/* An empty @saved reads as a message of no type. */
void cm_saved_resp_read(const struct cm_saved_resp *saved, union cm_mad *mad)
{
	if (saved->full) {
		*mad = *saved->full;
	} else {
		memset(mad, 0, sizeof(*mad));
		memcpy(mad, &saved->head, sizeof(saved->head));
	}
}

void cm_saved_resp_clear(struct cm_saved_resp *saved)
{
	kfree(saved->full);
	saved->full = NULL;
	saved->head.hdr.attr_id = 0;
}
