/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The protocol's timeout fields, and the RTT estimator. */
#ifndef CM_TIMING_H
#define CM_TIMING_H

#include <linux/ktime.h>
#include <linux/types.h>

/* The RTO until there is an RTT sample. */
#define CM_INITIAL_RTO		(240 * NSEC_PER_MSEC)

/* Initial and largest value of the peak, the slowest recent response time of a listener. */
#define CM_PEAK_INIT		(64 * NSEC_PER_MSEC)
#define CM_PEAK_MAX		(100 * NSEC_PER_MSEC)

/* The RTT estimate: SRTT and RTTVAR of RFC 6298, and the smallest sample. */
struct cm_rtt {
	ktime_t srtt;		/* 0 until the first sample */
	ktime_t rttvar;
	ktime_t min_rtt;
};

u32 cm_exponent_ms(u8 field);
u8 cm_ack_timeout_field(u8 ack_delay, u8 packet_life);
void cm_rtt_sample(struct cm_rtt *rtt, ktime_t sample);
ktime_t cm_rtt_rto(const struct cm_rtt *rtt, ktime_t margin);
ktime_t cm_peak_sample(ktime_t peak, ktime_t sample);

#endif
