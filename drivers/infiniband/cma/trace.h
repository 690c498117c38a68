/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The tracepoint for state transitions. Failures are traced by ib_cm, through cma_fail(). */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rdma_cm

#if !defined(CMA_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define CMA_TRACE_H

#include <linux/tracepoint.h>

#include "id.h"

TRACE_EVENT(rdma_cm_transition,
	TP_PROTO(struct cma_id *id, enum cma_input input, enum cma_state next),
	TP_ARGS(id, input, next),
	TP_STRUCT__entry(
		__string(state, cma_state_name(id->state))
		__string(input, cma_input_name(input))
		__string(next, cma_state_name(next))
		__array(u8, local, sizeof(struct sockaddr_in6))
		__array(u8, remote, sizeof(struct sockaddr_in6))
	),
	TP_fast_assign(
		compat_assign_str(state, cma_state_name(id->state));
		compat_assign_str(input, cma_input_name(input));
		compat_assign_str(next, cma_state_name(next));
		memcpy(__entry->local, cma_src(id), sizeof(__entry->local));
		memcpy(__entry->remote, cma_dst(id), sizeof(__entry->remote));
	),
	TP_printk("state=%s input=%s next=%s local=%pISpc remote=%pISpc",
		  __get_str(state), __get_str(input), __get_str(next), __entry->local,
		  __entry->remote)
);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
