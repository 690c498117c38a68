/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The state machine of a path, as a table. The connection worker runs it through path.c.
 *
 * A link is one QP or TCP socket. A path has up to two: the current link, which carries its
 * messages, and the next link, which is being set up.
 */
#ifndef RDS_FSM_H
#define RDS_FSM_H

#include <linux/types.h>

#include "uapi/rds_reasons.h"
#include "uapi/rds_states.h"

/* Each event has a C name, the name that the tracepoint shows, and its text in the manual. */
#define RDS_EVENTS(E) \
	E(DEMAND, "demand", "A message waits, or a TCP peer asks us to connect.") \
	E(UNWANTED, "unwanted", "The path is no longer needed.") \
	E(BACKOFF_END, "due", "The backoff has ended.") \
	E(RETRY_NOW, "nudge", \
	  "A netdev came up, or the peer answered ARP, restarted or asked for a link.") \
	E(REQUEST, "request", "A request has a fresh number, and does not lose to ours.") \
	E(OUTRANKED, "outranked", "A fresh request crosses ours, and our address is lower.") \
	E(UNNUMBERED, "unnumbered", "A request has no number.") \
	E(ESTABLISHED, "established", "The next link is ready.") \
	E(FAILED, "failed", "The next link failed or timed out.") \
	E(LOST, "lost", "The current link failed.") \
	E(RESET, "reset", "An admin asked for a reset, or the peer's paths changed.") \
	E(DESTROY, "destroy", "The module or the namespace is going away.")

/* The actions of a transition run in the order of this list. */
#define RDS_ACTIONS(A) \
	A(CLOSE, "close", "Close the current link, and requeue its unacknowledged messages.") \
	A(ABORT_NEXT, "abort_next", "Close the next link.") \
	A(REJECT, "reject", "Reject the request.") \
	A(ACCEPT, "accept", "Accept the request, as the next link.") \
	A(CONNECT, "connect", "Start an attempt, as the next link.") \
	A(START, "start", "Make the next link the current one.") \
	A(PROBE, "probe", "Send a heartbeat.") \
	A(BACKOFF, "backoff", "Set the time of the next attempt.")

#define RDS_STATE_ENUM(id, name, text) RDS_##id,
#define RDS_EVENT_ENUM(id, name, text) RDS_ON_##id,
#define RDS_ACTION_BIT(id, name, text) RDS_BIT_##id,
#define RDS_ACTION_ENUM(id, name, text) RDS_DO_##id = 1 << RDS_BIT_##id,

enum rds_state { RDS_IGNORED, RDS_STATES(RDS_STATE_ENUM) RDS_NR_STATES };
enum rds_event { RDS_ON_NOTHING, RDS_EVENTS(RDS_EVENT_ENUM) RDS_NR_EVENTS };
enum { RDS_ACTIONS(RDS_ACTION_BIT) RDS_NR_ACTIONS };
enum { RDS_ACTIONS(RDS_ACTION_ENUM) };

/**
 * struct rds_edge - the transition for one event in one state
 * @next: the new enum rds_state; RDS_IGNORED if the event has no effect
 * @actions: a mask of RDS_DO_*
 * @reason: the enum rds_reason for a link that the transition closes, unless that link has
 *     already failed with a reason of its own
 */
struct rds_edge {
	u8 next;
	u8 actions;
	u8 reason;
};

const struct rds_edge *rds_fsm_edge(enum rds_state state, enum rds_event event);
const char *rds_state_name(enum rds_state state);
const char *rds_event_name(enum rds_event event);
const char *rds_reason_name(enum rds_reason reason);

#endif
