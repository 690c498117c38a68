/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Why ib_cm dropped a message or a connection failed. This one list yields the enum, the counters,
 * the trace strings and the table in the manual. Users depend on the names, so add new ones but
 * never rename one.
 *
 * The numbers from CM_NR_REASONS up are for the reasons that rdma_cm registers when it loads.
 */
#ifndef HAWSER_REASON_H
#define HAWSER_REASON_H

#define CM_REASONS(R) \
	/* A received MAD was dropped. */ \
	R(UNKNOWN_ATTR, "unknown_attr", "The attribute is not a CM message.") \
	R(SHORT_MAD, "short_mad", "The MAD is shorter than 256 bytes.") \
	R(MALFORMED, "malformed", "A length or type field is out of range.") \
	R(UNKNOWN_ID, "unknown_id", "No id has these communication IDs.") \
	R(WRONG_QPN, "wrong_qpn", "A DREQ or LAP names another QP than the connection's.") \
	R(BAD_STATE, "bad_state", "The message has no meaning in the id's state.") \
	R(DUPLICATE, "duplicate", "A copy of a message already handled. Not listed as a failure.") \
	R(LAP_ON_ROCE, "lap_on_roce", "A LAP or APR arrived on a RoCE port.") \
	R(NO_RETURN_PATH, "no_return_path", "No GID, route or neighbour leads to the sender.") \
	R(WRONG_NETDEV, "wrong_netdev", \
	  "The message came in by an interface that lacks its address, or is not the way back.") \
	R(PEER_LIMIT, "peer_limit", "The port has `max_peers` senders, all in use.") \
	R(INBOX_LIMIT, "inbox_limit", "Too many MADs wait for their sender's MAC address.") \
	R(NO_MEMORY, "no_memory", "An allocation failed.") \
	/* This host rejected or gave up a handshake. */ \
	R(NO_LISTENER, "no_listener", "Nothing listens on the service here.") \
	R(LISTENER_ELSEWHERE, "listener_elsewhere", \
	  "The service has a listener here, but only on another adapter.") \
	R(BAD_TRANSPORT, "bad_transport", "The REQ is not for RC, UC or XRC.") \
	R(BAD_MTU, "bad_mtu", "The REQ's MTU is not one that exists.") \
	R(BAD_PATH, "bad_path", "The path matches no local GID, P_Key or route.") \
	R(BAD_ALT_PATH, "bad_alt_path", "The alternate path matches no local GID or P_Key.") \
	R(STALE, "stale", "The peer's QP belongs to an older connection, which is now closed.") \
	R(PENDING_LIMIT, "pending_limit", "The listener has `max_pending` unfinished requests.") \
	R(ORPHAN_REP, "orphan_rep", "A REP came for a request that no longer exists.") \
	R(CONSUMER_REJECT, "consumer_reject", "The local consumer refused.") \
	R(CONSUMER_BUSY, "consumer_busy", "The listener's backlog is full; the peer will retry.") \
	R(ABANDONED, "abandoned", "The local consumer destroyed the id in mid-handshake.") \
	R(KILLED, "killed", "An admin ended the connection or the connect.") \
	R(CROSSED, "crossed", "A user connected both ways at once, and one way was refused.") \
	/* The peer sent a REJ, or a SIDR REP with an error. */ \
	R(PEER_NO_LISTENER, "peer_no_listener", "Nothing listens on the service at the peer.") \
	R(PEER_CONSUMER, "peer_consumer", "The peer's consumer refused.") \
	R(PEER_STALE, "peer_stale", "The peer still had a connection to this QP.") \
	R(PEER_GAVE_UP, "peer_gave_up", "The peer withdrew its request.") \
	R(PEER_REJECT, "peer_reject", "The peer refused for another cause, given as the code.") \
	/* A message timed out. */ \
	R(REQ_TIMEOUT, "req_timeout", "No REP came.") \
	R(REP_TIMEOUT, "rep_timeout", "No RTU came.") \
	R(DREQ_TIMEOUT, "dreq_timeout", "No DREP came.") \
	R(SIDR_TIMEOUT, "sidr_timeout", "No SIDR REP came.") \
	/* Something was slow or silent, whether or not a connect failed. */ \
	R(NO_ANSWER, "no_answer", "A message was resent, and the peer's CM sent nothing at all.") \
	R(PORT_DOWN, "port_down", "The local port was down while it had connects or connections.") \
	R(SLOW_ACCEPT, "slow_accept", "The application here left a request waiting for seconds.") \
	R(PEER_SLOW_ACCEPT, "peer_slow_accept", \
	  "The peer's CM had the request, and its application did not accept for seconds.") \
	R(PEER_RESTARTED, "peer_restarted", \
	  "The peer's CM has numbered its ids afresh since an earlier connection.") \
	/* A message could not be sent. */ \
	R(SEND_FAILED, "send_failed", "The adapter refused or failed a send.") \
	R(SEND_STALLED, "send_stalled", "The adapter completed no send for two seconds.") \
	R(DEVICE_GONE, "device_gone", "The device was removed with the message unanswered.") \
	/* Keepalive ended a connection. */ \
	R(PEER_SILENT, "peer_silent", "The peer answered nothing for `dead_peer_ms`.") \
	R(LINK_DOWN, "link_down", "The same, and the local port is down.") \
	R(PEER_FORGOT, "peer_forgot", "The peer lost the connection, as in a reboot.")

#define CM_REASON_ENUM(id, name, text) CM_WHY_##id,

enum cm_reason {
	CM_WHY_NONE,
	CM_REASONS(CM_REASON_ENUM)
	CM_NR_REASONS,
	CM_MAX_REASONS = CM_NR_REASONS + 32
};

#endif
