/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Counting against a limit without a lock. */
#ifndef CM_LIMIT_H
#define CM_LIMIT_H

#include <linux/atomic.h>

/*
 * Increment @count and return true, unless it is at or above @limit. The test and the increment
 * are one atomic step, so concurrent callers cannot pass the limit together. A successful call is
 * a full memory barrier.
 */
static inline bool cm_inc_below(atomic_t *count, int limit)
{
	int old = atomic_read(count);

	do {
		if (old >= limit)
			return false;
	} while (!atomic_try_cmpxchg(count, &old, old + 1));
	return true;
}

#endif
