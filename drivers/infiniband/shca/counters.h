/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An adapter's counters. This one list yields the enum, the files in hw_counters,
 * the trace strings and the table in the manual. Names are an interface: add to
 * them, but never rename one.
 */
#ifndef SHCA_COUNTERS_H
#define SHCA_COUNTERS_H

#define SHCA_COUNTERS(C) \
	C(TX_PACKETS, "tx_packets", "Packets passed to the interface.") \
	C(TX_BYTES, "tx_bytes", "Bytes in tx_packets, from the BTH on.") \
	C(TX_MULTICAST, "tx_multicast", "Multicast packets among tx_packets.") \
	C(TX_LSO, "tx_lso", "IPoIB sends that the adapter has cut into TCP segments.") \
	C(TX_THROTTLED, "tx_throttled", "A QP waited for its queued packets to leave.") \
	C(TX_REFUSED, "tx_refused", "A packet was refused, and its QP paused to try again.") \
	C(RX_PACKETS, "rx_packets", "Well-formed packets from the interface.") \
	C(RX_BYTES, "rx_bytes", "Bytes in rx_packets, from the BTH on.") \
	C(RX_MULTICAST, "rx_multicast", "Multicast packets among rx_packets.") \
	C(RX_CNP, "rx_cnp", "Congestion notification packets, which are ignored.") \
	C(LOCAL_PACKETS, "local_packets", "Packets that stayed inside the adapter.") \
	C(RESENT_PACKETS, "resent_packets", "Retransmitted request packets.") \
	C(PAGE_FAULTS, "page_faults", "A QP waited for pages of an on-demand MR.") \
	C(AH_CREATED, "ah_created", "Address handles that were created.") \
	C(NETDEV_OPENED, "netdev_opened", "Times that an accelerated IPoIB netdev was opened.") \
	/* A packet was dropped before it reached a QP's transport. */ \
	C(BAD_LENGTH, "bad_length", "A packet's length does not fit its headers or the MTU.") \
	C(BAD_HEADER, "bad_header", "A header has an unknown version or type.") \
	C(BAD_OPCODE, "bad_opcode", "The opcode is unknown, or not the transport's.") \
	C(BAD_ICRC, "bad_icrc", "The ICRC is wrong.") \
	C(BAD_VCRC, "bad_vcrc", "An InfiniBand packet's headers or MACs are damaged.") \
	C(BAD_CONTROL, "bad_control", "A control frame is damaged, or from another switch.") \
	C(PORT_INACTIVE, "port_inactive", "The port's state does not let the packet in or out.") \
	C(WRONG_DESTINATION, "wrong_destination", "The LID, GID or VL is not the receiver's.") \
	C(NO_GROUP, "no_group", "No QP is attached to the multicast group.") \
	C(UNKNOWN_QP, "unknown_qp", "No QP has the destination QPN.") \
	C(WRONG_TRANSPORT, "wrong_transport", "The QP's type does not accept the opcode.") \
	C(WRONG_STATE, "wrong_state", "The QP's state does not let it receive.") \
	C(WRONG_SOURCE, "wrong_source", "The sender is not the connected QP's peer.") \
	C(BAD_PKEY, "bad_pkey", "The P_Key does not match.") \
	C(BAD_QKEY, "bad_qkey", "The Q_Key does not match.") \
	C(BAD_MKEY, "bad_mkey", "An SMP's M_Key does not match.") \
	C(PROXY_DROPPED, "proxy_dropped", "The SR-IOV proxy dropped a CM message.") \
	/* The responder did not execute a request. */ \
	C(DUPLICATE_REQUEST, "duplicate_request", "The request was executed before.") \
	C(OUT_OF_SEQUENCE, "out_of_sequence", "An earlier packet is missing.") \
	C(NO_HOLD, "no_hold", "The backlog behind a read or a page fault is full.") \
	C(NO_RECEIVE, "no_receive", "No receive is posted: RC answers RNR, the others drop.") \
	C(SHORT_RECEIVE, "short_receive", "The message is longer than the receive.") \
	C(BAD_RECEIVE, "bad_receive", "A receive has a bad key, range or SGE count.") \
	C(BAD_REQUEST, "bad_request", "Wrong order, length or alignment, or not allowed.") \
	C(BAD_RKEY, "bad_rkey", "The rkey does not allow the access.") \
	C(BAD_SRQ, "bad_srq", "The XRC SRQ is not in the QP's domain, or not the message's.") \
	/* The requester retransmitted, or failed. */ \
	C(STALE_RESPONSE, "stale_response", "A response matches no outstanding request.") \
	C(BAD_RESPONSE, "bad_response", "A response does not fit its request.") \
	C(MISSING_RESPONSE, "missing_response", "The response to a read or an atomic was lost.") \
	C(SEQUENCE_NAK, "sequence_nak", "The peer missed a packet.") \
	C(RNR_NAK, "rnr_nak", "The peer had no receive posted.") \
	C(FATAL_NAK, "fatal_nak", "The peer rejected a request with a fatal NAK.") \
	C(ACK_TIMEOUT, "ack_timeout", "The retransmission timeout expired.") \
	C(RETRIES_EXCEEDED, "retries_exceeded", "A QP used up its retries or RNR retries.") \
	C(BAD_SEND, "bad_send", "A send has a bad opcode, length, key, range or address.") \
	/* This host is at fault. */ \
	C(BAD_RING, "bad_ring", "A process wrote an impossible index into a queue.") \
	C(CQ_OVERRUN, "cq_overrun", "A completion was lost to a full CQ.") \
	C(NO_ROUTE, "no_route", "No IP route leads to the destination.") \
	C(TOO_BIG, "too_big", "A packet is longer than the port or the route allows.") \
	C(TX_DROPPED, "tx_dropped", "A refused packet was dropped.") \
	C(NO_BUFFER, "no_buffer", "Sending paused because an allocation failed.") \
	C(LINK_DOWNED, "link_downed", "The link went down.")

#define SHCA_COUNTER_ENUM(id, name, text) SHCA_##id,

/* A check returns the counter of what it found wrong, or SHCA_OK. */
enum shca_counter {
	SHCA_OK,
	SHCA_COUNTERS(SHCA_COUNTER_ENUM)
	SHCA_NR_COUNTERS
};

#endif
