/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The states and inputs of an id's state machine. cma_apply() runs the machine. */
#ifndef CMA_FSM_H
#define CMA_FSM_H

/* S(state, stock): each state, and the stock state that "rdma resource" shows for it. */
#define CMA_STATES(S) \
	S(IDLE, IDLE) S(BOUND, ADDR_BOUND) S(LISTEN, LISTEN) \
	S(ADDR_QUERY, ADDR_QUERY) S(ADDR_RESOLVED, ADDR_RESOLVED) \
	S(ROUTE_QUERY, ROUTE_QUERY) S(ROUTE_RESOLVED, ROUTE_RESOLVED) \
	S(CONNECTING, CONNECT) S(RESPONDED, CONNECT) S(REQUESTED, CONNECT) S(ACCEPTED, CONNECT) \
	S(ESTABLISHED, CONNECT) S(FAILED, CONNECT) S(DISCONNECTED, DISCONNECT) \
	S(SERVICE_QUERY, ADDRINFO_QUERY) S(SERVICE_RESOLVED, ADDRINFO_RESOLVED) \
	S(REMOVED, DEVICE_REMOVAL) S(DESTROYING, DESTROYING)

/* The inputs that are events. The consumer sees an event only if the table accepts it. */
#define CMA_EVENTS(I) \
	I(ADDR_RESOLVED) I(ADDR_ERROR) I(ROUTE_RESOLVED) I(ROUTE_ERROR) I(CONNECT_REQUEST) \
	I(CONNECT_RESPONSE) I(CONNECT_ERROR) I(UNREACHABLE) I(REJECTED) I(ESTABLISHED) \
	I(DISCONNECTED) I(DEVICE_REMOVAL) I(MULTICAST_JOIN) I(MULTICAST_ERROR) I(ADDR_CHANGE) \
	I(TIMEWAIT_EXIT) I(ADDRINFO_RESOLVED) I(ADDRINFO_ERROR)

/*
 * The inputs that are consumer calls. CONFIRM is rdma_accept() on the active side, which sends
 * the RTU. UNDO steps back after a call that changed the state and then failed.
 */
#define CMA_CALLS(I) \
	I(BIND) I(LISTEN) I(RESOLVE_ADDR) I(RESOLVE_SERVICE) I(RESOLVE_ROUTE) I(SET_PATH) \
	I(CONNECT) I(ACCEPT) I(CONFIRM) I(REJECT) I(JOIN) I(UNDO) I(DESTROY)

#define CMA_STATE_ENUM(name, stock) CMA_##name,
#define CMA_INPUT_ENUM(name) CMA_IN_##name,

enum cma_state {
	CMA_REFUSED,	/* not a state: the table has no transition */
	CMA_STATES(CMA_STATE_ENUM)
	CMA_NR_STATES
};

/*
 * An event's input has the same number as in enum rdma_cm_event_type. That enum's types after
 * ADDRINFO_ERROR are used only inside rdma_ucm.
 */
enum cma_input {
	CMA_EVENTS(CMA_INPUT_ENUM)
	CMA_CALLS(CMA_INPUT_ENUM)
	CMA_NR_INPUTS
};

enum cma_state cma_fsm_next(enum cma_state state, enum cma_input input);
const char *cma_state_name(enum cma_state state);
const char *cma_input_name(enum cma_input input);

#endif
