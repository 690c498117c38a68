/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Exponential backoff. */
#ifndef IPOIB_BACKOFF_H
#define IPOIB_BACKOFF_H

#include <linux/jiffies.h>
#include <linux/minmax.h>

/* The time of the next try, which moves further off with each failure. */
struct ipoib_backoff {
	unsigned long deadline;
	unsigned long delay;	/* 0 if the last try did not fail */
};

static inline void ipoib_backoff_extend(struct ipoib_backoff *backoff, unsigned long min_delay,
					unsigned long max_delay)
{
	backoff->delay = clamp(2 * backoff->delay, min_delay, max_delay);
	backoff->deadline = jiffies + backoff->delay;
}

static inline bool ipoib_backoff_expired(const struct ipoib_backoff *backoff)
{
	return !backoff->delay || time_after_eq(jiffies, backoff->deadline);
}

#endif
