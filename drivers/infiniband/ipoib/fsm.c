// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The transition tables. Pure: no locks, allocation, clock or I/O. */
#include <linux/kernel.h>

#include "fsm.h"

/* A cell: the next state, then any actions. */
#define TO(...) { true, __VA_ARGS__ }

#define IPOIB_FSM_LABEL(id, name, text) { name, text },
#define IPOIB_FSM_LABELS(LIST) ((const struct ipoib_fsm_label[]) { LIST(IPOIB_FSM_LABEL) })

#define IPOIB_FSM(what, table, STATES, EVENTS, ACTIONS) { \
	.title = what, \
	.states = IPOIB_FSM_LABELS(STATES), \
	.events = IPOIB_FSM_LABELS(EVENTS), \
	.actions = IPOIB_FSM_LABELS(ACTIONS), \
	.edges = (const struct ipoib_edge *)(table), \
	.nr_states = ARRAY_SIZE(table), \
	.nr_events = ARRAY_SIZE(*(table)), \
	.nr_actions = sizeof(IPOIB_FSM_LABELS(ACTIONS)) / sizeof(struct ipoib_fsm_label), \
}

#define IPOIB_CM_TX_END	(IPOIB_CM_TX_DO_SCHEDULE | IPOIB_CM_TX_DO_DETACH)

static const struct ipoib_edge ipoib_cm_tx_edges[IPOIB_CM_TX_NR_STATES][IPOIB_CM_TX_NR_EVENTS] = {
	[IPOIB_CM_TX_NEW] = {
		[IPOIB_CM_TX_ON_OPEN]    = TO(IPOIB_CM_TX_CONNECTING, IPOIB_CM_TX_DO_ATTACH),
	},
	[IPOIB_CM_TX_CONNECTING] = {
		[IPOIB_CM_TX_ON_REP]     = TO(IPOIB_CM_TX_UP, IPOIB_CM_TX_DO_START),
		[IPOIB_CM_TX_ON_CLOSE]   = TO(IPOIB_CM_TX_CLOSING, IPOIB_CM_TX_END),
	},
	[IPOIB_CM_TX_UP] = {
		[IPOIB_CM_TX_ON_CLOSE]   = TO(IPOIB_CM_TX_CLOSING, IPOIB_CM_TX_END),
	},
	[IPOIB_CM_TX_CLOSING] = {
		[IPOIB_CM_TX_ON_CLOSE]   = TO(IPOIB_CM_TX_CLOSING, IPOIB_CM_TX_DO_SCHEDULE),
		[IPOIB_CM_TX_ON_FLUSHED] = TO(IPOIB_CM_TX_CLOSING, IPOIB_CM_TX_DO_SCHEDULE),
	},
};

const struct ipoib_fsm ipoib_cm_tx_fsm =
	IPOIB_FSM("A connection that we open", ipoib_cm_tx_edges,
		  IPOIB_CM_TX_STATES, IPOIB_CM_TX_EVENTS, IPOIB_CM_TX_ACTIONS);

#define IPOIB_CM_RX_END	(IPOIB_CM_RX_DO_UNHASH | IPOIB_CM_RX_DO_SCHEDULE)

/* A close during setup only unhashes the connection. The end of setup then schedules its task. */
static const struct ipoib_edge ipoib_cm_rx_edges[IPOIB_CM_RX_NR_STATES][IPOIB_CM_RX_NR_EVENTS] = {
	[IPOIB_CM_RX_SETUP] = {
		[IPOIB_CM_RX_ON_REP_SENT]   = TO(IPOIB_CM_RX_UP),
		[IPOIB_CM_RX_ON_REP_FAILED] = TO(IPOIB_CM_RX_CLOSING, IPOIB_CM_RX_END),
		[IPOIB_CM_RX_ON_QP_FAILED]  = TO(IPOIB_CM_RX_DRAINED, IPOIB_CM_RX_END),
		[IPOIB_CM_RX_ON_CLOSE]      = TO(IPOIB_CM_RX_SETUP_CLOSING, IPOIB_CM_RX_DO_UNHASH),
		[IPOIB_CM_RX_ON_LAST_CQE]   = TO(IPOIB_CM_RX_SETUP_DRAINED, IPOIB_CM_RX_DO_UNHASH),
	},
	[IPOIB_CM_RX_SETUP_CLOSING] = {
		[IPOIB_CM_RX_ON_REP_SENT]   = TO(IPOIB_CM_RX_CLOSING, IPOIB_CM_RX_DO_SCHEDULE),
		[IPOIB_CM_RX_ON_REP_FAILED] = TO(IPOIB_CM_RX_CLOSING, IPOIB_CM_RX_DO_SCHEDULE),
		[IPOIB_CM_RX_ON_QP_FAILED]  = TO(IPOIB_CM_RX_DRAINED, IPOIB_CM_RX_DO_SCHEDULE),
		[IPOIB_CM_RX_ON_LAST_CQE]   = TO(IPOIB_CM_RX_SETUP_DRAINED),
	},
	[IPOIB_CM_RX_SETUP_DRAINED] = {
		[IPOIB_CM_RX_ON_REP_SENT]   = TO(IPOIB_CM_RX_DRAINED, IPOIB_CM_RX_DO_SCHEDULE),
		[IPOIB_CM_RX_ON_REP_FAILED] = TO(IPOIB_CM_RX_DRAINED, IPOIB_CM_RX_DO_SCHEDULE),
		[IPOIB_CM_RX_ON_QP_FAILED]  = TO(IPOIB_CM_RX_DRAINED, IPOIB_CM_RX_DO_SCHEDULE),
	},
	[IPOIB_CM_RX_UP] = {
		[IPOIB_CM_RX_ON_CLOSE]      = TO(IPOIB_CM_RX_CLOSING, IPOIB_CM_RX_END),
		[IPOIB_CM_RX_ON_LAST_CQE]   = TO(IPOIB_CM_RX_DRAINED, IPOIB_CM_RX_END),
	},
	[IPOIB_CM_RX_CLOSING] = {
		[IPOIB_CM_RX_ON_CLOSE]      = TO(IPOIB_CM_RX_CLOSING, IPOIB_CM_RX_DO_SCHEDULE),
		[IPOIB_CM_RX_ON_LAST_CQE]   = TO(IPOIB_CM_RX_DRAINED, IPOIB_CM_RX_DO_SCHEDULE),
		[IPOIB_CM_RX_ON_TASK]       = TO(IPOIB_CM_RX_DRAINING, IPOIB_CM_RX_DO_FLUSH),
	},
	[IPOIB_CM_RX_DRAINING] = {
		[IPOIB_CM_RX_ON_CLOSE]      = TO(IPOIB_CM_RX_DRAINING, IPOIB_CM_RX_DO_SCHEDULE),
		[IPOIB_CM_RX_ON_LAST_CQE]   = TO(IPOIB_CM_RX_DRAINED, IPOIB_CM_RX_DO_SCHEDULE),
	},
	[IPOIB_CM_RX_DRAINED] = {
		[IPOIB_CM_RX_ON_CLOSE]      = TO(IPOIB_CM_RX_DRAINED, IPOIB_CM_RX_DO_SCHEDULE),
		[IPOIB_CM_RX_ON_LAST_CQE]   = TO(IPOIB_CM_RX_DRAINED, IPOIB_CM_RX_DO_SCHEDULE),
		[IPOIB_CM_RX_ON_TASK]       = TO(IPOIB_CM_RX_DRAINED, IPOIB_CM_RX_DO_FREE),
	},
};

const struct ipoib_fsm ipoib_cm_rx_fsm =
	IPOIB_FSM("A connection that we accept", ipoib_cm_rx_edges,
		  IPOIB_CM_RX_STATES, IPOIB_CM_RX_EVENTS, IPOIB_CM_RX_ACTIONS);

const struct ipoib_fsm *const ipoib_fsms[] = {
	&ipoib_cm_tx_fsm,
	&ipoib_cm_rx_fsm,
	NULL
};
