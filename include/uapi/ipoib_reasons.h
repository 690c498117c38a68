/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Why a packet was dropped or a connection ended. This one list yields the enum, the
 * counters of "ethtool -S", the trace strings and the table in the manual. Users depend on
 * the names, so add new ones but never rename one.
 *
 * ipoib_count() relies on the order: receive drops come first and end with RX_FAILED, and
 * transmit drops follow and end with TX_FAILED.
 */
#ifndef IPOIB_REASONS_H
#define IPOIB_REASONS_H

#define IPOIB_REASONS(R) \
	/* A received frame was dropped. */ \
	R(RX_SHORT, "rx_short", "A frame is shorter than its header.") \
	R(RX_OVERSIZE, "rx_oversize", "A frame is longer than the MTU, or than what was agreed.") \
	R(RX_NO_MEMORY, "rx_no_memory", "There was no memory for a packet. Its buffer is reused.") \
	R(RX_FAILED, "rx_failed", "The adapter failed a receive.") \
	/* A packet was not sent. */ \
	R(TX_MALFORMED, "tx_malformed", "A packet has no header, or a type that is not carried.") \
	R(TX_NO_LINK, "tx_no_link", "The interface stopped, or has no broadcast group yet.") \
	R(TX_NO_MEMORY, "tx_no_memory", "There was no memory, or no DMA mapping, for a packet.") \
	R(TX_TOO_LONG, "tx_too_long", \
	  "A packet exceeds the UD or RC MTU. ICMP tells its sender, unless there is a flood.") \
	R(TX_NO_PATH, "tx_no_path", "The subnet administrator gave no path, or no group.") \
	R(TX_QUEUE_FULL, "tx_queue_full", "Too many packets wait for one destination or user.") \
	R(TX_PEER_LIMIT, "tx_peer_limit", "The sending user is at its limit of destinations.") \
	R(TX_CLOSED, "tx_closed", "A packet's connection ended before it was acknowledged.") \
	R(TX_FAILED, "tx_failed", "The adapter refused or failed a send.") \
	/* A connection was refused, or ended. */ \
	R(CONN_FULL, "conn_full", "At the connection limit, we rejected a REQ or sent none.") \
	R(CONN_BAD_TERMS, "conn_bad_terms", "A REQ or REP has bad private data, or is not ours.") \
	R(CONN_NO_RESOURCE, "conn_no_resource", "A QP, an id or a ring could not be set up.") \
	R(CONN_REFUSED, "conn_refused", "The peer sent a REJ. We send datagrams until a retry.") \
	R(CONN_NO_LISTENER, "conn_no_listener", "The peer's interface is down or gone.") \
	R(CONN_TIMEOUT, "conn_timeout", "The peer did not answer a REQ, or acknowledge data.") \
	R(CONN_BROKEN, "conn_broken", "The QP failed.") \
	R(CONN_PEER_CLOSED, "conn_peer_closed", "The peer disconnected.") \
	R(CONN_REPLACED, "conn_replaced", "The same peer connected again.") \
	R(CONN_EVICTED, "conn_evicted", "A connection was closed to admit a peer at the limit.") \
	R(CONN_IDLE, "conn_idle", "A connection was unused for too long.") \
	R(CONN_RECONFIGURED, "conn_reconfigured", "The mode or the path changed.") \
	/* A path, a group or the adapter needed recovery. */ \
	R(PATH_FAILED, "path_failed", "A path query failed.") \
	R(PATH_CHANGED, "path_changed", "A peer was found at another LID.") \
	R(JOIN_FAILED, "join_failed", "A join failed, or a group was lost.") \
	R(RESTARTED, "restarted", "The adapter was stuck, and the interface was restarted.")

#define IPOIB_REASON_ENUM(id, name, text) IPOIB_##id,

enum ipoib_reason {
	IPOIB_OK,
	IPOIB_REASONS(IPOIB_REASON_ENUM)
	IPOIB_NR_REASONS
};

#endif
