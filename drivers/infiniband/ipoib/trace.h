/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The tracepoints of the system "ipoib". ipoib_fault fires for each reason that is counted,
 * ipoib_connection when a connection changes state, and ipoib_ring when a receive ring grows
 * or shrinks.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM ipoib

#if !defined(IPOIB_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define IPOIB_TRACE_H

#include <linux/tracepoint.h>

#include "priv.h"

TRACE_EVENT(ipoib_fault,
	TP_PROTO(const struct net_device *dev, const struct ipoib_addr *addr, const char *reason),
	TP_ARGS(dev, addr, reason),
	TP_STRUCT__entry(
		__string(dev, dev->name)
		__array(u8, gid, 16)
		__string(reason, reason)
	),
	TP_fast_assign(
		compat_assign_str(dev, dev->name);
		memcpy(__entry->gid, addr->gid, sizeof(addr->gid));
		compat_assign_str(reason, reason);
	),
	TP_printk("dev=%s peer=%pI6c reason=%s", __get_str(dev), __entry->gid, __get_str(reason))
);

TRACE_EVENT(ipoib_connection,
	TP_PROTO(const struct net_device *dev, const struct ipoib_addr *addr, bool in,
		 const char *state),
	TP_ARGS(dev, addr, in, state),
	TP_STRUCT__entry(
		__string(dev, dev->name)
		__array(u8, gid, 16)
		__field(bool, in)
		__string(state, state)
	),
	TP_fast_assign(
		compat_assign_str(dev, dev->name);
		memcpy(__entry->gid, addr->gid, sizeof(addr->gid));
		__entry->in = in;
		compat_assign_str(state, state);
	),
	TP_printk("dev=%s peer=%pI6c way=%s state=%s", __get_str(dev), __entry->gid,
		  __entry->in ? "in" : "out", __get_str(state))
);

TRACE_EVENT(ipoib_ring,
	TP_PROTO(const struct ipoib_rx_ring *ring),
	TP_ARGS(ring),
	TP_STRUCT__entry(
		__string(dev, ring->priv->dev->name)
		__field(u32, qpn)
		__field(u32, size)
	),
	TP_fast_assign(
		compat_assign_str(dev, ring->priv->dev->name);
		__entry->qpn = ring->qp ? ring->qp->qp_num : 0;
		__entry->size = ring->size;
	),
	TP_printk("dev=%s qpn=%u size=%u", __get_str(dev), __entry->qpn, __entry->size)
);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
