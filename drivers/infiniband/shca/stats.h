/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A port's per-CPU counters. */
#ifndef SHCA_STATS_H
#define SHCA_STATS_H

#include <linux/percpu.h>

#include "counters.h"
#include "device.h"

struct shca_stats {
	u64 counters[SHCA_NR_COUNTERS];
};

void shca_count_reason(struct shca_port *port, u32 qpn, enum shca_counter reason);
u64 shca_counter_read(struct shca_port *port, enum shca_counter counter);

/* Add to a counter, without tracing. */
static inline void shca_count(struct shca_port *port, enum shca_counter counter, u32 amount)
{
	this_cpu_add(port->stats->counters[counter], amount);
}

#endif
