/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Exponential backoff. Pure: the caller keeps the state, and chooses the unit of time. */
#ifndef HAWSER_BACKOFF_H
#define HAWSER_BACKOFF_H

#include <linux/minmax.h>
#include <linux/types.h>

/**
 * backoff_delay() - double a delay some number of times, within bounds
 * @delay: the delay to start from
 * @doublings: how often to double it; no number overflows
 * @min_delay: lower bound for the result
 * @max_delay: upper bound for the result; it wins if it is below @min_delay
 *
 * Return: the new delay.
 */
static inline u64 backoff_delay(u64 delay, unsigned int doublings, u64 min_delay, u64 max_delay)
{
	doublings = min(doublings, 63U);
	if (delay > max_delay >> doublings)
		return max_delay;
	delay = max(delay << doublings, min_delay);
	return min(delay, max_delay);
}

#endif
