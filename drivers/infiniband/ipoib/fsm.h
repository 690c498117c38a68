/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * IPoIB's state machines, as data. Each has three lists here, of its states, its events and its
 * actions, and a transition table in fsm.c. An object starts in the first state of its list, which
 * is 0. One function for each machine applies an event, and nothing else writes the state.
 */
#ifndef IPOIB_FSM_H
#define IPOIB_FSM_H

#include <linux/stddef.h>
#include <linux/types.h>

/**
 * struct ipoib_edge - What an event does in a state
 * @valid: the cell is filled in; a state ignores the events of its empty cells
 * @next: the next state
 * @actions: a mask, in which bit N is entry N of the machine's list of actions
 */
struct ipoib_edge {
	bool valid;
	u8 next;
	u8 actions;
};

/**
 * struct ipoib_fsm_label - A state, an event or an action, for tracepoints and the manual
 * @name: one word
 * @text: its meaning, in a sentence
 */
struct ipoib_fsm_label {
	const char *name;
	const char *text;
};

/**
 * struct ipoib_fsm - One state machine
 * @title: the kind of object that it describes
 * @states: @nr_states labels
 * @events: @nr_events labels
 * @actions: @nr_actions labels
 * @edges: a row of @nr_events cells for each state; read it with ipoib_fsm_edge()
 * @nr_states: the number of states
 * @nr_events: the number of events
 * @nr_actions: the number of actions
 */
struct ipoib_fsm {
	const char *title;
	const struct ipoib_fsm_label *states;
	const struct ipoib_fsm_label *events;
	const struct ipoib_fsm_label *actions;
	const struct ipoib_edge *edges;
	u8 nr_states;
	u8 nr_events;
	u8 nr_actions;
};

/* Return what @event does in @state, or NULL if that state ignores it. */
static inline const struct ipoib_edge *ipoib_fsm_edge(const struct ipoib_fsm *fsm,
						      unsigned int state, unsigned int event)
{
	const struct ipoib_edge *edge = &fsm->edges[state * fsm->nr_events + event];

	return edge->valid ? edge : NULL;
}

#define IPOIB_FSM_ENUM(id, name, text) id,
#define IPOIB_FSM_BIT(id, name, text) id##_BIT,
#define IPOIB_FSM_MASK(id, name, text) id = 1 << id##_BIT,

/*
 * A connection that we open, under ipoib_cm_tx_apply(). Users see the names of its states, in
 * debugfs and in the ipoib_connection tracepoint.
 */
#define IPOIB_CM_TX_STATES(S) \
	S(IPOIB_CM_TX_NEW, "new", "The QP exists, and no list has the connection yet.") \
	S(IPOIB_CM_TX_CONNECTING, "connecting", "The REQ awaits its REP.") \
	S(IPOIB_CM_TX_UP, "up", "The peer's packets go over the connection.") \
	S(IPOIB_CM_TX_CLOSING, "closing", "The worker frees it once its sends have completed.")

#define IPOIB_CM_TX_EVENTS(E) \
	E(IPOIB_CM_TX_ON_OPEN, "open", "The worker is about to send the REQ.") \
	E(IPOIB_CM_TX_ON_REP, "rep", "A valid REP arrived, and the RTU has been sent.") \
	E(IPOIB_CM_TX_ON_CLOSE, "close", "The connection failed, or either side is ending it.") \
	E(IPOIB_CM_TX_ON_FLUSHED, "flushed", "A closing connection's last send has completed.")

#define IPOIB_CM_TX_ACTIONS(A) \
	A(IPOIB_CM_TX_DO_ATTACH, "attach", "Make it the peer's connection, and list it.") \
	A(IPOIB_CM_TX_DO_START, "start", "Record the peer's MTU, and send the queued packets.") \
	A(IPOIB_CM_TX_DO_SCHEDULE, "schedule", "Have the worker disconnect, and flush or free.") \
	A(IPOIB_CM_TX_DO_DETACH, "detach", \
	  "Count the reason, drop the backlog, and let the peer back off or connect again.")

enum ipoib_cm_tx_state { IPOIB_CM_TX_STATES(IPOIB_FSM_ENUM) IPOIB_CM_TX_NR_STATES };
enum ipoib_cm_tx_event { IPOIB_CM_TX_EVENTS(IPOIB_FSM_ENUM) IPOIB_CM_TX_NR_EVENTS };
enum { IPOIB_CM_TX_ACTIONS(IPOIB_FSM_BIT) IPOIB_CM_TX_ACTIONS(IPOIB_FSM_MASK) };

extern const struct ipoib_fsm ipoib_cm_tx_fsm;

/* Every machine, then NULL. */
extern const struct ipoib_fsm *const ipoib_fsms[];

#endif
