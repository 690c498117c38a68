/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Ordering the keys of a tree. */
#ifndef HAWSER_COMPARE_H
#define HAWSER_COMPARE_H

#include <linux/unaligned.h>

/* memcmp() for a multiple of 8 bytes. The kernel's goes byte by byte through the unequal word. */
static inline int compare_words(const void *a, const void *b, size_t size)
{
	size_t at;

	for (at = 0; at < size; at += sizeof(u64)) {
		u64 left = get_unaligned_be64(a + at), right = get_unaligned_be64(b + at);

		if (left != right)
			return left < right ? -1 : 1;
	}
	return 0;
}

#endif
