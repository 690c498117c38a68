/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Exponential backoff between attempts at a path query, a join or a connection. */
#ifndef IPOIB_BACKOFF_H
#define IPOIB_BACKOFF_H

#include <linux/jiffies.h>

#include <common/backoff.h>

/**
 * struct ipoib_backoff - When a failed operation may be tried again
 * @deadline: the earliest time of the next attempt, in jiffies
 * @delay: the last delay, in jiffies. 0 means no backoff, and storing 0 resets it.
 */
struct ipoib_backoff {
	unsigned long deadline;
	unsigned long delay;
};

/* Record a failure: double the delay, within the two bounds, and start it now. */
static inline void ipoib_backoff_extend(struct ipoib_backoff *backoff, unsigned long min_delay,
					unsigned long max_delay)
{
	backoff->delay = backoff_delay(backoff->delay, 1, min_delay, max_delay);
	backoff->deadline = jiffies + backoff->delay;
}

/* Whether an attempt is allowed now. */
static inline bool ipoib_backoff_expired(const struct ipoib_backoff *backoff)
{
	return !backoff->delay || time_after_eq(jiffies, backoff->deadline);
}

#endif
