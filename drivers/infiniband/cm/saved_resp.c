// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Saving an id's last response, so that a duplicate request gets it again. Most responses are
 * all zeros after their first 40 bytes, and those need no allocation.
 */
#include <linux/slab.h>

#include "saved_resp.h"
#include "wire.h"

/* Save @mad in the empty @saved. Any context. Returns 0 or -ENOMEM. */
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

/* Copy the response to @mad, whose type is CM_NO_TYPE if nothing is saved. */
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
