/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A connection's state machine, as data. Its owner is what runs it.
 *
 * A link is one QP or TCP socket. A connection has up to two: the one that carries its
 * messages, and the next, which is being set up.
 */
#ifndef RDS_FSM_H
#define RDS_FSM_H

#include <linux/types.h>

#include "reasons.h"
#include "states.h"

#define RDS_EVENTS(E) \
	E(DEMAND, "demand", "A message waits, or a TCP peer asks us to connect.") \
	E(UNWANTED, "unwanted", "Nothing is left to connect for.") \
	E(BACKOFF_END, "due", "The back-off is over.") \
	E(RETRY_NOW, "nudge", "An interface came up, or the peer answered ARP or prodded us.") \
	E(REQUEST, "request", "A request has a fresh number, and no attempt of ours outranks it.") \
	E(OUTRANKED, "outranked", "The same, but our request is out and our address is lower.") \
	E(UNNUMBERED, "unnumbered", "A request has no number.") \
	E(ESTABLISHED, "established", "The next link is ready.") \
	E(FAILED, "failed", "The next link failed, or ran out of time.") \
	E(LOST, "lost", "The carrying link failed.") \
	E(RESET, "reset", "An admin asked for it.") \
	E(DESTROY, "destroy", "The module or the namespace is going.")

/* In the order in which they are carried out. */
#define RDS_ACTIONS(A) \
	A(CLOSE, "close", "Close the carrying link, and queue again what is unacknowledged.") \
	A(ABORT_NEXT, "abort_next", "Close the next link.") \
	A(REJECT, "reject", "Reject the request.") \
	A(ACCEPT, "accept", "Accept the request, as the next link.") \
	A(CONNECT, "connect", "Start an attempt, as the next link.") \
	A(START, "start", "Have the next link carry.") \
	A(PROBE, "probe", "Send a heartbeat.") \
	A(BACKOFF, "backoff", "Choose when to try again.")

#define RDS_STATE_ENUM(id, name, text) RDS_##id,
#define RDS_EVENT_ENUM(id, name, text) RDS_ON_##id,
#define RDS_ACTION_BIT(id, name, text) RDS_BIT_##id,
#define RDS_ACTION_ENUM(id, name, text) RDS_DO_##id = 1 << RDS_BIT_##id,

enum rds_state { RDS_IGNORED, RDS_STATES(RDS_STATE_ENUM) RDS_NR_STATES };
enum rds_event { RDS_ON_NOTHING, RDS_EVENTS(RDS_EVENT_ENUM) RDS_NR_EVENTS };
enum { RDS_ACTIONS(RDS_ACTION_BIT) RDS_NR_ACTIONS };
enum { RDS_ACTIONS(RDS_ACTION_ENUM) };

/**
 * struct rds_edge - what an event does in a state
 * @next: an enum rds_state; RDS_IGNORED if it does nothing
 * @actions: RDS_DO_*
 * @reason: an enum rds_reason, for a link that it ends and that has not failed by itself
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
