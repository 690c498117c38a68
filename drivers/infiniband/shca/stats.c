// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A port's counters, which sysfs shows in hw_counters, and the tracepoint. The counters are
 * per CPU, need no lock, and are never reset. counters.h lists them.
 */
#include "device.h"
#include "stats.h"
#include "verbs.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

/* ib_core's array starts at the first real counter, after SHCA_OK. */
#define SHCA_COUNTER_DESC(id, text, help) [SHCA_##id - 1] = { .name = text },

static const struct rdma_stat_desc shca_descs[] = { SHCA_COUNTERS(SHCA_COUNTER_DESC) };

/* Count and trace a drop, a NAK or a retry, from any context. @qpn is 0 if no QP is known. */
void shca_count_reason(struct shca_port *port, u32 qpn, enum shca_counter reason)
{
	shca_count(port, reason, 1);
	trace_shca_fault(port->dev->ib.name, qpn, shca_descs[reason - 1].name);
}

u64 shca_counter_read(struct shca_port *port, enum shca_counter counter)
{
	u64 total = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		total += READ_ONCE(per_cpu_ptr(port->stats, cpu)->counters[counter]);
	return total;
}

static struct rdma_hw_stats *shca_alloc_stats(struct ib_device *device, u32 port)
{
	return rdma_alloc_hw_stats_struct(shca_descs, ARRAY_SIZE(shca_descs), 0);
}

static int shca_get_stats(struct ib_device *device, struct rdma_hw_stats *stats, u32 port,
			  int index)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(shca_descs); i++)
		stats->value[i] = shca_counter_read(to_shca_port(device, port), i + 1);
	return ARRAY_SIZE(shca_descs);
}

const struct ib_device_ops shca_stats_ops = {
	.alloc_hw_port_stats = shca_alloc_stats,
	.get_hw_stats = shca_get_stats,
};
