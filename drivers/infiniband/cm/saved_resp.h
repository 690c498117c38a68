/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The last response of an id, saved so that a duplicate request gets it again. */
#ifndef CM_SAVED_RESP_H
#define CM_SAVED_RESP_H

#include <compat/compat.h>

#include "wire.h"

/**
 * struct cm_saved_resp - a saved response, stored compactly
 * @head: the first 40 bytes; the attribute ID is 0 if nothing is saved
 * @head.hdr: the MAD header
 * @head.payload: the communication IDs and the next 8 bytes
 * @full: a copy of the whole message, or NULL if all bytes after @head are 0
 */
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
