/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The tracepoint shca:shca_fault, which fires each time shca_count_reason() counts something. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM shca

#if !defined(SHCA_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define SHCA_TRACE_H

#include <linux/tracepoint.h>

TRACE_EVENT(shca_fault,
	TP_PROTO(const char *device, u32 qpn, const char *reason),
	TP_ARGS(device, qpn, reason),
	TP_STRUCT__entry(
		__string(device, device)
		__field(u32, qpn)
		__string(reason, reason)
	),
	TP_fast_assign(
		compat_assign_str(device, device);
		__entry->qpn = qpn;
		compat_assign_str(reason, reason);
	),
	TP_printk("device=%s qpn=%u reason=%s", __get_str(device), __entry->qpn,
		  __get_str(reason))
);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
