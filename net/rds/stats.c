// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Counting and tracing what goes wrong. */
#include "addr.h"
#include "fsm.h"
#include "stats.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

struct rds_counters __percpu *rds_counters;
EXPORT_SYMBOL_NS_GPL(rds_counters, HAWSER_NS);

/* The owner does this for links; a transport, for a request that it refuses by itself. */
void rds_count_drop(const struct rds_conn_key *key, enum rds_reason reason)
{
	this_cpu_inc(rds_counters->of[RDS_NR_NAMED + reason]);
	trace_rds_drop(key, rds_reason_name(reason));
}
EXPORT_SYMBOL_NS_GPL(rds_count_drop, HAWSER_NS);
