/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The histograms of an adapter, and the counts of a peer's connections. */
#ifndef CM_METRICS_H
#define CM_METRICS_H

#include <linux/atomic.h>

#include "uapi/hawser_netlink.h"
#include "wire.h"

struct cm_id;
struct cm_rx;

struct cm_histogram {
	atomic_long_t buckets[HAWSER_NR_BUCKETS];
	atomic64_t sum_ns;
};

void cm_metrics_response(const struct cm_id *id, const struct cm_rx *rx);
void cm_metrics_transition(struct cm_id *id, enum ib_cm_state from, bool by_peer);

#endif
