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

/*
 * A connection that we accept, under ipoib_cm_rx_apply(). The REQ handler owns it in the first
 * three states, which debugfs does not list. Users see the last three as "closing".
 */
#define IPOIB_CM_RX_STATES(S) \
	S(IPOIB_CM_RX_SETUP, "setup", "The REQ handler is creating the QP and sending the REP.") \
	S(IPOIB_CM_RX_SETUP_CLOSING, "setup_closing", "It was closed during setup.") \
	S(IPOIB_CM_RX_SETUP_DRAINED, "setup_drained", "Its QP failed and drained during setup.") \
	S(IPOIB_CM_RX_UP, "up", "The QP receives the peer's packets.") \
	S(IPOIB_CM_RX_CLOSING, "closing", "The worker has yet to flush the QP.") \
	S(IPOIB_CM_RX_DRAINING, "draining", "NAPI has yet to read the QP's last completion.") \
	S(IPOIB_CM_RX_DRAINED, "drained", "No completion refers to it, and the worker frees it.")

#define IPOIB_CM_RX_EVENTS(E) \
	E(IPOIB_CM_RX_ON_REP_SENT, "rep_sent", "Setup has succeeded.") \
	E(IPOIB_CM_RX_ON_REP_FAILED, "rep_failed", "Setup failed after it had posted buffers.") \
	E(IPOIB_CM_RX_ON_QP_FAILED, "qp_failed", "Setup failed before it had posted any.") \
	E(IPOIB_CM_RX_ON_CLOSE, "close", "The connection failed, or either side is ending it.") \
	E(IPOIB_CM_RX_ON_LAST_CQE, "last_cqe", "NAPI has read the QP's last completion.") \
	E(IPOIB_CM_RX_ON_TASK, "task", "The worker runs the connection's task.")

#define IPOIB_CM_RX_ACTIONS(A) \
	A(IPOIB_CM_RX_DO_UNHASH, "unhash", "Count the reason, and free the peer's table entry.") \
	A(IPOIB_CM_RX_DO_SCHEDULE, "schedule", "Schedule the connection's task.") \
	A(IPOIB_CM_RX_DO_FLUSH, "flush", "Move the QP to the error state.") \
	A(IPOIB_CM_RX_DO_FREE, "free", "Disconnect, and free the connection.")

enum ipoib_cm_rx_state { IPOIB_CM_RX_STATES(IPOIB_FSM_ENUM) IPOIB_CM_RX_NR_STATES };
enum ipoib_cm_rx_event { IPOIB_CM_RX_EVENTS(IPOIB_FSM_ENUM) IPOIB_CM_RX_NR_EVENTS };
enum { IPOIB_CM_RX_ACTIONS(IPOIB_FSM_BIT) IPOIB_CM_RX_ACTIONS(IPOIB_FSM_MASK) };

extern const struct ipoib_fsm ipoib_cm_rx_fsm;

static inline bool ipoib_cm_rx_in_setup(enum ipoib_cm_rx_state state)
{
	return state < IPOIB_CM_RX_UP;
}

/*
 * The path to a peer, under ipoib_path_apply(). The peer has an address handle in the last four
 * states. It may be freed in any state that has no query outstanding.
 */
#define IPOIB_PATH_STATES(S) \
	S(IPOIB_PATH_UNRESOLVED, "unresolved", "There is no path, so any packet is queued.") \
	S(IPOIB_PATH_RESOLVING, "resolving", "There is no path, and a query is outstanding.") \
	S(IPOIB_PATH_RESOLVING_STALE, "resolving_stale", \
	  "The same, but the answer may be out of date before it arrives.") \
	S(IPOIB_PATH_VALID, "valid", "Packets use the path.") \
	S(IPOIB_PATH_STALE, "stale", "Packets use the path, but it must be queried again.") \
	S(IPOIB_PATH_REFRESHING, "refreshing", \
	  "Packets use the path, and a query is outstanding.") \
	S(IPOIB_PATH_REFRESHING_STALE, "refreshing_stale", \
	  "The same, but the answer may be out of date before it arrives.")

#define IPOIB_PATH_EVENTS(E) \
	E(IPOIB_PATH_ON_QUERY, "query", "The worker starts a query, once any backoff is over.") \
	E(IPOIB_PATH_ON_RESOLVED, "resolved", "The SA gave a path, and it has an address handle.") \
	E(IPOIB_PATH_ON_FAILED, "failed", "The query failed, or no address handle could be made.") \
	E(IPOIB_PATH_ON_CANCELLED, "cancelled", "The query was cancelled.") \
	E(IPOIB_PATH_ON_INVALIDATE, "invalidate", \
	  "The SM may have changed, or the peer does not answer, so its LID may be a new one.")

#define IPOIB_PATH_ACTIONS(A) \
	A(IPOIB_PATH_DO_CHECK_LID, "check_lid", "Close the connection if the LID has changed.") \
	A(IPOIB_PATH_DO_INSTALL, "install", "Use the new path, and send the queued packets.") \
	A(IPOIB_PATH_DO_BACKOFF, "backoff", "Count the failure, and delay the next query.") \
	A(IPOIB_PATH_DO_DROP, "drop", "Drop the queued packets.")

enum ipoib_path_state { IPOIB_PATH_STATES(IPOIB_FSM_ENUM) IPOIB_PATH_NR_STATES };
enum ipoib_path_event { IPOIB_PATH_EVENTS(IPOIB_FSM_ENUM) IPOIB_PATH_NR_EVENTS };
enum { IPOIB_PATH_ACTIONS(IPOIB_FSM_BIT) IPOIB_PATH_ACTIONS(IPOIB_FSM_MASK) };

extern const struct ipoib_fsm ipoib_path_fsm;

static inline bool ipoib_path_has_query(enum ipoib_path_state state)
{
	return state == IPOIB_PATH_RESOLVING || state == IPOIB_PATH_RESOLVING_STALE ||
	       state == IPOIB_PATH_REFRESHING || state == IPOIB_PATH_REFRESHING_STALE;
}

/*
 * Our membership of a multicast group, under ipoib_mcast_apply(). ib_core holds a join for us in
 * the last three states. An address handle from an earlier join stays in use in every state.
 */
#define IPOIB_MCAST_STATES(S) \
	S(IPOIB_MCAST_IDLE, "idle", "We are not a member, and no join is outstanding.") \
	S(IPOIB_MCAST_THROTTLED, "throttled", "The join waits for one of its user's 32 to end.") \
	S(IPOIB_MCAST_JOINING, "joining", "A join is outstanding, and no user is charged.") \
	S(IPOIB_MCAST_JOINING_CHARGED, "joining_charged", \
	  "A send-only join is outstanding, and counts against its user's limit of 32.") \
	S(IPOIB_MCAST_JOINED, "joined", "We are a member.")

#define IPOIB_MCAST_EVENTS(E) \
	E(IPOIB_MCAST_ON_JOIN, "join", "A listed or shared group needs a join.") \
	E(IPOIB_MCAST_ON_USER_JOIN, "user_join", "Any other group does, and its user has room.") \
	E(IPOIB_MCAST_ON_USER_FULL, "user_full", "The same, but its user is at the limit.") \
	E(IPOIB_MCAST_ON_UNTHROTTLE, "unthrottle", \
	  "The user has room again, or the group has become listed or shared.") \
	E(IPOIB_MCAST_ON_JOINED, "joined", "The join succeeded, and has an address handle.") \
	E(IPOIB_MCAST_ON_FAILED, "failed", "The join failed, or the membership was lost.") \
	E(IPOIB_MCAST_ON_RESET, "reset", "ib_core wants every group to be joined again.") \
	E(IPOIB_MCAST_ON_LEAVE, "leave", \
	  "The group is unused or needs another kind of join, or the interface is going offline.")

#define IPOIB_MCAST_ACTIONS(A) \
	A(IPOIB_MCAST_DO_THROTTLE, "throttle", "Put the task on its user's throttled list.") \
	A(IPOIB_MCAST_DO_UNTHROTTLE, "unthrottle", "Take the task off that list, and run it.") \
	A(IPOIB_MCAST_DO_CHARGE, "charge", "Count the join against its user.") \
	A(IPOIB_MCAST_DO_UNCHARGE, "uncharge", "Stop counting it.") \
	A(IPOIB_MCAST_DO_BACKOFF, "backoff", \
	  "Count the failure, drop the queued packets, and delay the next join.") \
	A(IPOIB_MCAST_DO_JOIN, "join", "Ask the SA for the join.")

enum ipoib_mcast_state { IPOIB_MCAST_STATES(IPOIB_FSM_ENUM) IPOIB_MCAST_NR_STATES };
enum ipoib_mcast_event { IPOIB_MCAST_EVENTS(IPOIB_FSM_ENUM) IPOIB_MCAST_NR_EVENTS };
enum { IPOIB_MCAST_ACTIONS(IPOIB_FSM_BIT) IPOIB_MCAST_ACTIONS(IPOIB_FSM_MASK) };

extern const struct ipoib_fsm ipoib_mcast_fsm;

static inline bool ipoib_mcast_has_join(enum ipoib_mcast_state state)
{
	return state >= IPOIB_MCAST_JOINING;
}

/* An interface, under ipoib_if_apply(). */
#define IPOIB_IF_STATES(S) \
	S(IPOIB_IF_STOPPED, "stopped", "There is no listener, receive buffer or connection.") \
	S(IPOIB_IF_STARTED, "started", "NAPI, the UD QP and the listener work, but not the port.") \
	S(IPOIB_IF_ONLINE, "online", "The port is active too. Only now are there paths and groups.")

#define IPOIB_IF_EVENTS(E) \
	E(IPOIB_IF_ON_START, "start", "It is up, and its port is active with its GID and P_Key.") \
	E(IPOIB_IF_ON_STOP, "stop", \
	  "It is down, its GID, LID or P_Key changed or went, it is stuck, or a start failed.") \
	E(IPOIB_IF_ON_PORT_ACTIVE, "port_active", "The port is active.") \
	E(IPOIB_IF_ON_PORT_DOWN, "port_down", "The port is not active.")

#define IPOIB_IF_ACTIONS(A) \
	A(IPOIB_IF_DO_GO_OFFLINE, "go_offline", \
	  "Turn the carrier off, and drop groups, paths and the connections that we opened.") \
	A(IPOIB_IF_DO_STOP, "stop", "Stop NAPI and the listener, and destroy or reset every QP.") \
	A(IPOIB_IF_DO_GO_ONLINE, "go_online", "Register with the SA, and start the joins.") \
	A(IPOIB_IF_DO_START, "start", "Start NAPI, the UD QP and the listener.")

enum ipoib_if_state { IPOIB_IF_STATES(IPOIB_FSM_ENUM) IPOIB_IF_NR_STATES };
enum ipoib_if_event { IPOIB_IF_EVENTS(IPOIB_FSM_ENUM) IPOIB_IF_NR_EVENTS };
enum { IPOIB_IF_ACTIONS(IPOIB_FSM_BIT) IPOIB_IF_ACTIONS(IPOIB_FSM_MASK) };

extern const struct ipoib_fsm ipoib_if_fsm;

/* Every machine, then NULL. */
extern const struct ipoib_fsm *const ipoib_fsms[];

#endif
