// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The id's transition table. An empty cell means that the input is refused in that state.
 *
 * This file uses no kernel service, so the unit tests build it in user space.
 */
#include "fsm.h"

#define ON(input, next)	[CMA_IN_##input] = CMA_##next

/* Device removal and destroy are accepted in every state before REMOVED. */
#define TEARDOWN	ON(DEVICE_REMOVAL, REMOVED), ON(DESTROY, DESTROYING)

/* From BOUND until its final event, an id also accepts three events that keep its state. */
#define ACTIVE(state) \
	TEARDOWN, ON(ADDR_CHANGE, state), ON(MULTICAST_JOIN, state), ON(MULTICAST_ERROR, state)

/* During the handshake, a reject by either side or a timeout fails the id. */
#define HANDSHAKE(state) \
	ACTIVE(state), ON(REJECT, FAILED), ON(REJECTED, FAILED), ON(UNREACHABLE, FAILED)

static const unsigned char cma_transitions[CMA_NR_STATES][CMA_NR_INPUTS] = {
	[CMA_IDLE] = {
		TEARDOWN,
		ON(BIND,		BOUND),
		ON(CONNECT_REQUEST,	REQUESTED),
	},
	[CMA_BOUND] = {
		ACTIVE(BOUND),
		ON(LISTEN,		LISTEN),
		ON(RESOLVE_ADDR,	ADDR_QUERY),
		ON(RESOLVE_SERVICE,	SERVICE_QUERY),
		ON(JOIN,		BOUND),
	},
	[CMA_LISTEN] = {
		ACTIVE(LISTEN),
		ON(UNDO,		BOUND),
	},
	[CMA_ADDR_QUERY] = {
		ACTIVE(ADDR_QUERY),
		ON(ADDR_RESOLVED,	ADDR_RESOLVED),
		ON(ADDR_ERROR,		BOUND),
	},
	[CMA_ADDR_RESOLVED] = {
		ACTIVE(ADDR_RESOLVED),
		ON(RESOLVE_ROUTE,	ROUTE_QUERY),
		ON(SET_PATH,		ROUTE_RESOLVED),
		ON(JOIN,		ADDR_RESOLVED),
	},
	[CMA_SERVICE_QUERY] = {
		ACTIVE(SERVICE_QUERY),
		ON(ADDRINFO_RESOLVED,	SERVICE_RESOLVED),
		ON(ADDRINFO_ERROR,	BOUND),
		ON(UNDO,		BOUND),
	},
	[CMA_SERVICE_RESOLVED] = {
		ACTIVE(SERVICE_RESOLVED),
		ON(RESOLVE_ROUTE,	ROUTE_QUERY),
	},
	[CMA_ROUTE_QUERY] = {
		ACTIVE(ROUTE_QUERY),
		ON(ROUTE_RESOLVED,	ROUTE_RESOLVED),
		ON(ROUTE_ERROR,		ADDR_RESOLVED),
		ON(UNDO,		ADDR_RESOLVED),
	},
	[CMA_ROUTE_RESOLVED] = {
		ACTIVE(ROUTE_RESOLVED),
		ON(CONNECT,		CONNECTING),
	},
	[CMA_CONNECTING] = {
		HANDSHAKE(CONNECTING),
		ON(CONNECT_RESPONSE,	RESPONDED),
		ON(ESTABLISHED,		ESTABLISHED),
		ON(CONNECT_ERROR,	FAILED),
		ON(ADDR_ERROR,		FAILED),	/* a SIDR REP with another Q_Key */
		ON(UNDO,		ROUTE_RESOLVED),
	},
	[CMA_RESPONDED] = {
		HANDSHAKE(RESPONDED),
		ON(CONFIRM,		ESTABLISHED),
	},
	[CMA_REQUESTED] = {
		HANDSHAKE(REQUESTED),
		ON(ACCEPT,		ACCEPTED),
	},
	[CMA_ACCEPTED] = {
		HANDSHAKE(ACCEPTED),
		ON(ESTABLISHED,		ESTABLISHED),
		ON(DISCONNECTED,	DISCONNECTED),
	},
	[CMA_ESTABLISHED] = {
		ACTIVE(ESTABLISHED),
		ON(DISCONNECTED,	DISCONNECTED),
		ON(REJECTED,		FAILED),
		ON(UNREACHABLE,		ESTABLISHED),	/* the peer's MAC address changed */
	},
	[CMA_FAILED] = {
		TEARDOWN,
	},
	[CMA_DISCONNECTED] = {
		TEARDOWN,
		ON(TIMEWAIT_EXIT,	DISCONNECTED),
	},
	[CMA_REMOVED] = {
		ON(DESTROY,		DESTROYING),
	},
};

enum cma_state cma_fsm_next(enum cma_state state, enum cma_input input)
{
	return cma_transitions[state][input];
}

#define CMA_STATE_NAME(name, stock) [CMA_##name] = #name,
#define CMA_INPUT_NAME(name) [CMA_IN_##name] = #name,

const char *cma_state_name(enum cma_state state)
{
	static const char *const names[CMA_NR_STATES] = { CMA_STATES(CMA_STATE_NAME) };

	return names[state];
}

const char *cma_input_name(enum cma_input input)
{
	static const char *const names[CMA_NR_INPUTS] = {
		CMA_EVENTS(CMA_INPUT_NAME) CMA_CALLS(CMA_INPUT_NAME)
	};

	return names[input];
}
