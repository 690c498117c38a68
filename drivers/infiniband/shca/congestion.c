// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A requester's congestion window, and its retransmission timeout (RTO). Pure logic.
 *
 * The window follows TCP's (RFC 5681): slow start up to ssthresh, then 1 more PSN for each window
 * that is acknowledged. Go-back-N retransmits a whole window for each loss, so growing faster
 * would waste a lossy link.
 *
 * A QP's timeout is chosen by its program, and can be shorter than a deep queue on a slow link.
 * So the window also shrinks when the queueing delay passes half of that timeout.
 */
#include <linux/ktime.h>
#include <linux/log2.h>
#include <linux/math64.h>
#include <linux/minmax.h>

#include "congestion.h"

/* A loss is NAKed only if a later packet arrives, so only a timeout goes below the minimum. */
#define SHCA_CWND_MIN		4U
#define SHCA_CWND_INIT		64U
#define SHCA_CWND_MAX		256U
#define SHCA_ACK_INTERVAL_MAX	16U

/* A busy host delays a software peer by some scheduler ticks, which is no sign of a queue. */
#define SHCA_DELAY_TARGET_MIN	(16 * NSEC_PER_MSEC)
/* The RTO stays within this multiple of the QP's timeout, so that a dead peer is found in time. */
#define SHCA_RTO_MAX_FACTOR	4

void shca_congestion_init(struct shca_congestion *cc)
{
	*cc = (struct shca_congestion) { .cwnd = SHCA_CWND_INIT, .ssthresh = SHCA_CWND_MAX };
}

void shca_congestion_acked(struct shca_congestion *cc, u32 psns)
{
	if (cc->cwnd < cc->ssthresh) {
		cc->cwnd = min(cc->cwnd + psns, cc->ssthresh);
		return;
	}
	cc->acked += psns;
	if (cc->acked < cc->cwnd)
		return;
	cc->acked = 0;
	cc->cwnd = min(cc->cwnd + 1, SHCA_CWND_MAX);
}

/*
 * The PSNs between two requests for an ACK within a message: a power of 2, and at most half of the
 * window. An RTT sample may halve the window, and it must not then be full of packets that have
 * asked for no ACK.
 */
u32 shca_congestion_ack_interval(const struct shca_congestion *cc)
{
	return rounddown_pow_of_two(clamp_t(u32, cc->cwnd / 2, 1, SHCA_ACK_INTERVAL_MAX));
}

static void shca_congestion_reduce(struct shca_congestion *cc, u32 cwnd)
{
	cc->ssthresh = max(cwnd, SHCA_CWND_MIN);
	cc->cwnd = min(cc->cwnd, cc->ssthresh);
	cc->acked = 0;
}

void shca_congestion_loss(struct shca_congestion *cc)
{
	shca_congestion_reduce(cc, cc->cwnd / 2);
}

/* The packets may only be queued, so retransmit just 1 until something is acknowledged. */
void shca_congestion_timeout(struct shca_congestion *cc)
{
	if (cc->cwnd > 1)
		shca_congestion_loss(cc);
	cc->cwnd = 1;
	cc->timed_out = true;
}

/* Update the estimate as RFC 6298 does, and scale the window down if the delay is too long. */
void shca_congestion_rtt_sample(struct shca_congestion *cc, u64 rtt, u64 timeout)
{
	u64 target = max_t(u64, timeout / 2, SHCA_DELAY_TARGET_MIN), delay;

	if (cc->srtt) {
		cc->rttvar = (3 * cc->rttvar + max(rtt, cc->srtt) - min(rtt, cc->srtt)) / 4;
		cc->srtt = (7 * cc->srtt + rtt) / 8;
		cc->min_rtt = min(cc->min_rtt, rtt);
	} else {
		cc->rttvar = rtt / 2;
		cc->srtt = rtt;
		cc->min_rtt = rtt;
	}
	delay = rtt - cc->min_rtt;
	/* A sample that spans a timeout is long anyway, and the timeout has reduced the window. */
	if (delay > target && !cc->timed_out)
		shca_congestion_reduce(cc, div64_u64(cc->cwnd * target, min(delay, 2 * target)));
	cc->timed_out = false;
}

/* The RTO of a QP whose timeout attribute means @timeout. */
u64 shca_congestion_rto(const struct shca_congestion *cc, u64 timeout)
{
	return clamp_t(u64, cc->srtt + max(4 * cc->rttvar, cc->srtt / 2), timeout,
		       SHCA_RTO_MAX_FACTOR * timeout);
}
