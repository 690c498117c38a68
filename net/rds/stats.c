// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Defines the counters and the tracepoints, and records why links are dropped. */
#include "addr.h"
#include "fsm.h"
#include "stats.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

struct rds_counters __percpu *rds_counters;
EXPORT_SYMBOL_NS_GPL(rds_counters, HAWSER_NS);

/*
 * Counts and traces @reason. The worker calls this for each link that it closes. A transport
 * calls it for a request or a message that it drops by itself.
 */
void rds_count_drop(const struct rds_conn_key *key, enum rds_reason reason)
{
	this_cpu_inc(rds_counters->of[RDS_NR_NAMED + reason]);
	trace_rds_drop(key, rds_reason_name(reason));
}
EXPORT_SYMBOL_NS_GPL(rds_count_drop, HAWSER_NS);
