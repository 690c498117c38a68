/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The tracepoints, in the system "rds". */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rds

#if !defined(RDS_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define RDS_TRACE_H

#include <linux/tracepoint.h>

#include "addr.h"
#include "conn.h"
#include "fsm.h"
#include "path.h"

TRACE_EVENT(rds_drop,
	TP_PROTO(const struct rds_conn_key *key, const char *reason),
	TP_ARGS(key, reason),
	TP_STRUCT__entry(
		__array(u8, local, 16)
		__array(u8, peer, 16)
		__field(u8, tos)
		__string(reason, reason)
	),
	TP_fast_assign(
		memcpy(__entry->local, &key->local, sizeof(key->local));
		memcpy(__entry->peer, &key->peer, sizeof(key->peer));
		__entry->tos = key->tos;
		compat_assign_str(reason, reason);
	),
	TP_printk("local=%pI6c peer=%pI6c tos=%u reason=%s", __entry->local, __entry->peer,
		  __entry->tos, __get_str(reason))
);

TRACE_EVENT(rds_transition,
	TP_PROTO(const struct rds_conn_path *path, enum rds_event event, enum rds_state next),
	TP_ARGS(path, event, next),
	TP_STRUCT__entry(
		__field(u32, id)
		__field(u8, lane)
		__string(from, rds_state_name(path->state))
		__string(event, rds_event_name(event))
		__string(to, rds_state_name(next))
	),
	TP_fast_assign(
		__entry->id = path->conn->id;
		__entry->lane = path->index;
		compat_assign_str(from, rds_state_name(path->state));
		compat_assign_str(event, rds_event_name(event));
		compat_assign_str(to, rds_state_name(next));
	),
	TP_printk("id=%u from=%s event=%s to=%s lane=%u", __entry->id, __get_str(from),
		  __get_str(event), __get_str(to), __entry->lane)
);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
