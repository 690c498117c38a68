/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An id's saved response. */
#ifndef CM_SAVED_RESP_H
#define CM_SAVED_RESP_H

#include <compat/compat.h>

#include "wire.h"

/* A message in little room: @full is NULL if all after @head is 0. */
struct cm_saved_resp {
	struct {
		struct ib_mad_hdr hdr;
		u8 payload[16];
	} head;
	union cm_mad *full;
};

static inline bool cm_saved_resp_is(const struct cm_saved_resp *saved, __be16 attr_id)
{
	return saved->head.hdr.attr_id == attr_id;
}

int cm_saved_resp_init(struct cm_saved_resp *saved, const union cm_mad *mad);
void cm_saved_resp_read(const struct cm_saved_resp *saved, union cm_mad *mad);
void cm_saved_resp_clear(struct cm_saved_resp *saved);

#endif
