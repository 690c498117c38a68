/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A requester's congestion window and RTT estimate. congestion.c has the rules. */
#ifndef SHCA_CONGESTION_H
#define SHCA_CONGESTION_H

#include <linux/types.h>

/* Under the QP's lock. Windows are in PSNs, and times in nanoseconds. */
struct shca_congestion {
	u32 cwnd;
	u32 ssthresh;		/* Below this the window is in slow start */
	u32 acked;		/* PSNs acknowledged since the window last changed */
	bool timed_out;		/* There has been a timeout since the last RTT sample */
	u64 min_rtt;
	u64 srtt;		/* The smoothed RTT, or 0 before the first sample */
	u64 rttvar;
};

void shca_congestion_init(struct shca_congestion *cc);
void shca_congestion_acked(struct shca_congestion *cc, u32 psns);
u32 shca_congestion_ack_interval(const struct shca_congestion *cc);
void shca_congestion_loss(struct shca_congestion *cc);
void shca_congestion_timeout(struct shca_congestion *cc);
void shca_congestion_rtt_sample(struct shca_congestion *cc, u64 rtt, u64 timeout);
u64 shca_congestion_rto(const struct shca_congestion *cc, u64 timeout);

#endif
