/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Why a connection was dropped, an attempt failed or a request was refused. This one list
 * yields the enum, the counters, the trace strings and the table in the manual. Names are
 * an interface: add to them, but never rename one. A new reason also needs its advice in
 * tools/admin/advice.c.
 */
#ifndef RDS_REASONS_H
#define RDS_REASONS_H

#define RDS_REASONS(R) \
	/* Causes on this host. */ \
	R(RESET, "reset", "An admin reset the connection, or changed TCP's buffer sizes.") \
	R(SHUTDOWN, "shutdown", "The module or the namespace went away.") \
	R(DEVICE_GONE, "device_gone", "The adapter was removed.") \
	R(ADDR_CHANGED, "addr_changed", "The local address moved to another port.") \
	R(NO_RESOURCE, "no_resource", "Memory, a QP or a socket could not be had.") \
	R(CONN_LIMIT, "conn_limit", "There are `max_connections`, or too many requests wait.") \
	R(OVERRUN, "overrun", "The peer ignored congestion until a receive queue was full.") \
	R(MAP_REFRESH, "map_refresh", "A path was reopened to get a stock peer's congestion map.") \
	/* The network or the peer failed. */ \
	R(NO_ROUTE, "no_route", "No route, neighbour or path leads to the peer.") \
	R(CONNECT_TIMEOUT, "connect_timeout", "An attempt was not answered in time.") \
	R(REJECTED, "rejected", "The peer refused an attempt, or has no RDS.") \
	R(SEND_TIMEOUT, "send_timeout", "The adapter or TCP gave up resending.") \
	R(HEARTBEAT, "heartbeat", "The peer did not answer a heartbeat.") \
	R(PEER_CLOSED, "peer_closed", "The peer disconnected.") \
	R(REMOTE_ACCESS, "remote_access", "An RDMA or atomic operation had a bad key or range.") \
	R(BROKEN, "broken", "The QP or the socket failed in another way.") \
	/* A request conflicted with a link or with another request. */ \
	R(REPLACED, "replaced", "The peer connected again.") \
	R(CROSSED, "crossed", "Both ends connected at once, and this attempt lost.") \
	R(BUSY, "busy", \
	  "A request without an attempt number came while another was being accepted.") \
	R(REPEATED, "repeated", "A request has the attempt number of the last one rejected.") \
	R(STALE, "stale", "A request has an older attempt number than one already seen.") \
	R(PRODDED, "prodded", "On TCP, the host with the higher address asked for a link.") \
	/* The peer sent invalid data. */ \
	R(BAD_VERSION, "bad_version", "The peer's protocol version is not one of ours.") \
	R(BAD_TERMS, "bad_terms", "The private data is short, or names other addresses.") \
	R(BAD_CHECKSUM, "bad_checksum", "A header's checksum is wrong.") \
	R(BAD_HEADER, "bad_header", "A header is cut short, or its message is over 1 MiB.") \
	R(BAD_EXTENSION, "bad_extension", "An extension is of no known type, or overruns.") \
	R(BAD_FRAGMENT, "bad_fragment", \
	  "A fragment has the wrong length or another's header, or a bundle is malformed.") \
	R(BAD_MAP, "bad_map", "A congestion map is not of 8,192 bytes.")

#define RDS_REASON_ENUM(id, name, text) RDS_WHY_##id,

enum rds_reason {
	RDS_OK,
	RDS_REASONS(RDS_REASON_ENUM)
	RDS_NR_REASONS
};

#endif
