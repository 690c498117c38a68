/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Tracepoints. They record names and not numbers, so that filters can use the manual's words. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM ib_cm

#if !defined(CM_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define CM_TRACE_H

#include <linux/tracepoint.h>

#include "failure.h"
#include "fsm.h"
#include "id.h"
#include "names.h"
#include "peer.h"
#include "record.h"

TRACE_EVENT(ib_cm_failure,
	TP_PROTO(const struct cm_record *f),
	TP_ARGS(f),
	TP_STRUCT__entry(
		__string(dev, f->device)
		__string(state, f->state)
		__string(msg, cm_type_name(f->type))
		__string(reason, cm_reason_name(f->reason))
		__array(char, peer, CM_ADDR_NAME_SIZE)
		__array(char, src, CM_END_NAME_SIZE)
		__array(char, dst, CM_END_NAME_SIZE)
		__field(u64, service)
		__field(u32, port)
		__field(u32, local_id)
		__field(u32, remote_id)
		__field(u16, code)
	),
	TP_fast_assign(
		compat_assign_str(dev, f->device);
		compat_assign_str(state, f->state);
		compat_assign_str(msg, cm_type_name(f->type));
		compat_assign_str(reason, cm_reason_name(f->reason));
		cm_addr_name(&f->peer, __entry->peer);
		cm_end_name(&f->ends, f->service_id, true, __entry->src);
		cm_end_name(&f->ends, f->service_id, false, __entry->dst);
		__entry->service = f->service_id;
		__entry->port = f->port;
		__entry->local_id = f->local_id;
		__entry->remote_id = f->remote_id;
		__entry->code = f->code;
	),
	TP_printk("dev=%s port=%u peer=%s service=0x%016llx local_id=0x%08x remote_id=0x%08x state=%s msg=%s reason=%s code=%u src=%s dst=%s",
		  __get_str(dev), __entry->port, __entry->peer, __entry->service,
		  __entry->local_id, __entry->remote_id, __get_str(state), __get_str(msg),
		  __get_str(reason), __entry->code, __entry->src, __entry->dst)
);

TRACE_EVENT(ib_cm_transition,
	TP_PROTO(const struct cm_id *id, enum cm_input input, enum ib_cm_state next),
	TP_ARGS(id, input, next),
	TP_STRUCT__entry(
		__string(state, cm_state_name(id->pub.state))
		__string(input, cm_input_name(input))
		__string(next, cm_state_name(next))
		__field(u32, local_id)
		__field(u32, remote_id)
	),
	TP_fast_assign(
		compat_assign_str(state, cm_state_name(id->pub.state));
		compat_assign_str(input, cm_input_name(input));
		compat_assign_str(next, cm_state_name(next));
		__entry->local_id = be32_to_cpu(id->pub.local_id);
		__entry->remote_id = be32_to_cpu(id->pub.remote_id);
	),
	TP_printk("local_id=0x%08x remote_id=0x%08x state=%s input=%s next=%s",
		  __entry->local_id, __entry->remote_id, __get_str(state), __get_str(input),
		  __get_str(next))
);

DECLARE_EVENT_CLASS(ib_cm_mad,
	TP_PROTO(const struct cm_peer *peer, const union cm_mad *mad),
	TP_ARGS(peer, mad),
	TP_STRUCT__entry(
		__string(msg, cm_type_name(cm_wire_type(mad)))
		__array(char, peer, CM_ADDR_NAME_SIZE)
		__field(u32, sender_id)
		__field(u32, receiver_id)
	),
	TP_fast_assign(
		compat_assign_str(msg, cm_type_name(cm_wire_type(mad)));
		cm_addr_name(&peer->addr, __entry->peer);
		__entry->sender_id = be32_to_cpu(mad->ids.sender);
		__entry->receiver_id = be32_to_cpu(mad->ids.receiver);
	),
	TP_printk("peer=%s msg=%s sender_id=0x%08x receiver_id=0x%08x",
		  __entry->peer, __get_str(msg), __entry->sender_id, __entry->receiver_id)
);

DEFINE_EVENT(ib_cm_mad, ib_cm_send,
	TP_PROTO(const struct cm_peer *peer, const union cm_mad *mad),
	TP_ARGS(peer, mad)
);

DEFINE_EVENT(ib_cm_mad, ib_cm_resend,
	TP_PROTO(const struct cm_peer *peer, const union cm_mad *mad),
	TP_ARGS(peer, mad)
);

DEFINE_EVENT(ib_cm_mad, ib_cm_receive,
	TP_PROTO(const struct cm_peer *peer, const union cm_mad *mad),
	TP_ARGS(peer, mad)
);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
