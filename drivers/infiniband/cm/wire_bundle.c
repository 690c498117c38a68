// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The wire format of a bundle: one MAD that stands for several messages. Pure.
 *
 * The messages of a burst differ in little but their IDs, QPNs and PSNs. So a bundle has a record
 * for each, which lists the 16-bit words in which it differs from the bundle's previous message
 * of that type, or from an empty one.
 */
#include <linux/string.h>
#include <linux/unaligned.h>

#include "wire.h"

/* The CM class has no attribute with this ID. */
#define CM_BUNDLE_ATTR_ID	cpu_to_be16(0xff48)

#define CM_MAD_WORDS		(sizeof(union cm_mad) / sizeof(u16))

/* The 16-bit word at @index of the message is @bytes. */
struct cm_patch {
	u8 index;
	u8 bytes[2];
};

/* @type is an enum cm_type. The next record follows the last patch. */
struct cm_bundled {
	u8 type;
	u8 nr_patches;
	struct cm_patch patches[];
};

static size_t cm_bundled_size(unsigned int nr_patches)
{
	return sizeof(struct cm_bundled) + nr_patches * sizeof(struct cm_patch);
}

void cm_wire_bundle_start(union cm_mad *bundle)
{
	cm_wire_start(bundle, CM_RTU, NULL, 0);
	bundle->hdr.attr_id = CM_BUNDLE_ATTR_ID;
}

bool cm_type_can_be_bundled(unsigned int type)
{
	return type == CM_REQ || type == CM_REP || type == CM_RTU || type == CM_DREQ ||
	       type == CM_DREP;
}

/* The MAD layer has checked the fields before the TID, and the type fixes the attribute ID. */
static bool cm_word_can_be_patched(unsigned int index)
{
	size_t offset = index * sizeof(u16);

	return offset >= offsetof(struct ib_mad_hdr, tid) && offset < sizeof(union cm_mad) &&
	       offset != offsetof(struct ib_mad_hdr, attr_id);
}

/* The number of messages that the header of @bundle claims. */
unsigned int cm_wire_bundle_length(const union cm_mad *bundle)
{
	return be32_to_cpu(bundle->hdr.attr_mod);
}

/* The number of messages in @bundle, or 0 if it is another MAD or is malformed. */
unsigned int cm_wire_bundle_count(const union cm_mad *bundle)
{
	unsigned int count = cm_wire_bundle_length(bundle), i, j;
	size_t at = 0;

	if (bundle->hdr.attr_id != CM_BUNDLE_ATTR_ID || count > CM_BUNDLE_MAX)
		return 0;
	for (i = 0; i < count; i++) {
		const struct cm_bundled *msg = (const void *)(bundle->bundle.records + at);

		if (at + sizeof(*msg) > CM_BUNDLE_BYTES || !cm_type_can_be_bundled(msg->type))
			return 0;
		at += cm_bundled_size(msg->nr_patches);
		if (at > CM_BUNDLE_BYTES)
			return 0;
		for (j = 0; j < msg->nr_patches; j++)
			if (!cm_word_can_be_patched(msg->patches[j].index))
				return 0;
	}
	return count;
}

/* The offset of the record after the first @count. */
static size_t cm_bundle_skip(const union cm_mad *bundle, unsigned int count)
{
	size_t at = 0;

	while (count--) {
		const struct cm_bundled *msg = (const void *)(bundle->bundle.records + at);

		at += cm_bundled_size(msg->nr_patches);
	}
	return at;
}

/* Make @mad the last message of @type among the first @count of @bundle, or an empty one. */
static void cm_bundle_replay(const union cm_mad *bundle, unsigned int count, enum cm_type type,
			     union cm_mad *mad)
{
	const struct cm_bundled *msg = (const void *)bundle->bundle.records;
	const struct cm_patch *patch, *end;

	cm_wire_start(mad, type, NULL, 0);
	for (; count; count--, msg = (const void *)end) {
		end = msg->patches + msg->nr_patches;
		if (msg->type != type)
			continue;
		for (patch = msg->patches; patch < end; patch++)
			memcpy(&mad->words[patch->index], patch->bytes, sizeof(patch->bytes));
	}
}

/* Make @mad the message at @index, which is below cm_wire_bundle_count(). */
void cm_wire_bundle_get(const union cm_mad *bundle, unsigned int index, union cm_mad *mad)
{
	const struct cm_bundled *msg = (const void *)(bundle->bundle.records +
						      cm_bundle_skip(bundle, index));

	cm_bundle_replay(bundle, index + 1, msg->type, mad);
}

/* Write the patches from @from to @to, which have room for @room. Returns their number, or -1. */
static int cm_wire_diff(const union cm_mad *from, const union cm_mad *to, struct cm_patch *patches,
			unsigned int room)
{
	const unsigned int step = sizeof(u64) / sizeof(u16);
	unsigned int count = 0, first, i;

	for (first = 0; first < CM_MAD_WORDS; first += step) {
		if (get_unaligned((const u64 *)&from->words[first]) ==
		    get_unaligned((const u64 *)&to->words[first]))
			continue;
		for (i = first; i < first + step; i++) {
			if (from->words[i] == to->words[i])
				continue;
			if (count == room || !cm_word_can_be_patched(i))
				return -1;
			patches[count].index = i;
			memcpy(patches[count++].bytes, &to->words[i], sizeof(u16));
		}
	}
	return count;
}

/* Append @mad to a bundle that we have built. Returns false, with no change, if it does not fit. */
bool cm_wire_bundle_add(union cm_mad *bundle, const union cm_mad *mad)
{
	unsigned int count = cm_wire_bundle_length(bundle);
	size_t at = cm_bundle_skip(bundle, count), left = CM_BUNDLE_BYTES - at;
	struct cm_bundled *msg = (void *)(bundle->bundle.records + at);
	enum cm_type type = cm_wire_type(mad);
	union cm_mad previous;
	int nr_patches;

	if (count == CM_BUNDLE_MAX || left < sizeof(*msg) || !cm_type_can_be_bundled(type))
		return false;
	cm_bundle_replay(bundle, count, type, &previous);
	nr_patches = cm_wire_diff(&previous, mad, msg->patches,
				  (left - sizeof(*msg)) / sizeof(struct cm_patch));
	if (nr_patches < 0) {
		memset(bundle->bundle.records + at, 0, left);
		return false;
	}
	msg->type = type;
	msg->nr_patches = nr_patches;
	bundle->hdr.attr_mod = cpu_to_be32(count + 1);
	return true;
}
