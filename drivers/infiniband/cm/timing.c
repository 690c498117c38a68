// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Timeout arithmetic. Pure: no locks, allocation, clock or I/O. */
#include <linux/minmax.h>

#include "timing.h"

#define CM_FIELD_MAX	31

/* Each sample lowers the peak by at most 1/512. */
#define CM_PEAK_DECAY	512

/*
 * Convert a 5-bit timeout field t, which stands for 4.096 us * 2^t, to milliseconds. Like
 * stock, this rounds 2^8 units (1.05 ms) to 1 ms, so that both ends of a connection agree.
 */
u32 cm_exponent_ms(u8 field)
{
	return 1U << (clamp_t(u8, field, 8, CM_FIELD_MAX) - 8);
}

/*
 * The local ACK timeout field: twice the packet lifetime plus the adapter's ACK delay (section
 * 12.7.34). Both are powers of two. Their sum is rounded up if the smaller is at least half of
 * the larger, and otherwise down.
 */
u8 cm_ack_timeout_field(u8 ack_delay, u8 packet_life)
{
	int larger = max_t(int, ack_delay, packet_life + 1);
	int smaller = min_t(int, ack_delay, packet_life + 1);

	return min(larger - smaller <= 1 ? larger + 1 : larger, CM_FIELD_MAX);
}

/* Update SRTT and RTTVAR with the gains of RFC 6298, 1/8 and 1/4. */
void cm_rtt_sample(struct cm_rtt *rtt, ktime_t sample)
{
	ktime_t error;

	sample = max_t(ktime_t, sample, 1);
	if (!rtt->min_rtt || sample < rtt->min_rtt)
		rtt->min_rtt = sample;
	if (!rtt->srtt) {
		rtt->srtt = sample;
		rtt->rttvar = sample / 2;
		return;
	}
	error = sample - rtt->srtt;
	rtt->srtt += error / 8;
	rtt->rttvar += (max(error, -error) - rtt->rttvar) / 4;
}

/* The RTO before backoff: SRTT + 4 * RTTVAR, but at least SRTT + @margin. */
ktime_t cm_rtt_rto(const struct cm_rtt *rtt, ktime_t margin)
{
	if (!rtt->srtt)
		return max_t(ktime_t, CM_INITIAL_RTO, margin);
	return rtt->srtt + max(4 * rtt->rttvar, margin);
}

/*
 * Returns the peak after @sample. SRTT and RTTVAR forget a slow response after a few fast ones,
 * whereas the peak takes 355 fast ones to halve.
 */
ktime_t cm_peak_sample(ktime_t peak, ktime_t sample)
{
	return clamp_t(ktime_t, sample, peak - peak / CM_PEAK_DECAY, CM_PEAK_MAX);
}
