// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The QP's transition table. Pure: no locks, allocation, clock or I/O.
 *
 * The cells for modify_qp are the transitions that ib_modify_qp_is_ok() allows. That function
 * also knows which attributes each of them takes.
 */
#include "fsm.h"

#define SHCA_FAIL	(SHCA_DO_PURGE | SHCA_DO_FLUSH)

/* A move to SQE needs no FLUSH: it happens in a tx pass, which then flushes the send queue. */
static const struct shca_edge shca_edges[SHCA_NR_STATES][SHCA_NR_INPUTS] = {
	[IB_QPS_RESET] = {
		[SHCA_IN_TO_RESET]    = { true, IB_QPS_RESET },
		[SHCA_IN_TO_INIT]     = { true, IB_QPS_INIT },
	},
	[IB_QPS_INIT] = {
		[SHCA_IN_TO_RESET]    = { true, IB_QPS_RESET, SHCA_DO_PURGE },
		[SHCA_IN_TO_INIT]     = { true, IB_QPS_INIT },
		[SHCA_IN_TO_RTR]      = { true, IB_QPS_RTR },
		[SHCA_IN_TO_ERR]      = { true, IB_QPS_ERR, SHCA_FAIL },
		[SHCA_IN_FATAL_ERROR] = { true, IB_QPS_ERR, SHCA_FAIL },
	},
	[IB_QPS_RTR] = {
		[SHCA_IN_TO_RESET]    = { true, IB_QPS_RESET, SHCA_DO_PURGE },
		[SHCA_IN_TO_RTS]      = { true, IB_QPS_RTS },
		[SHCA_IN_TO_ERR]      = { true, IB_QPS_ERR, SHCA_FAIL },
		[SHCA_IN_FATAL_ERROR] = { true, IB_QPS_ERR, SHCA_FAIL },
	},
	[IB_QPS_RTS] = {
		[SHCA_IN_TO_RESET]    = { true, IB_QPS_RESET, SHCA_DO_PURGE },
		[SHCA_IN_TO_RTS]      = { true, IB_QPS_RTS },
		[SHCA_IN_TO_SQD]      = { true, IB_QPS_SQD, SHCA_DO_START_DRAIN },
		[SHCA_IN_TO_ERR]      = { true, IB_QPS_ERR, SHCA_FAIL },
		[SHCA_IN_SEND_ERROR]  = { true, IB_QPS_SQE },
		[SHCA_IN_FATAL_ERROR] = { true, IB_QPS_ERR, SHCA_FAIL },
	},
	[IB_QPS_SQD] = {
		[SHCA_IN_TO_RESET]    = { true, IB_QPS_RESET, SHCA_DO_STOP_DRAIN | SHCA_DO_PURGE },
		[SHCA_IN_TO_RTS]      = { true, IB_QPS_RTS, SHCA_DO_STOP_DRAIN },
		[SHCA_IN_TO_SQD]      = { true, IB_QPS_SQD },
		[SHCA_IN_TO_ERR]      = { true, IB_QPS_ERR, SHCA_DO_STOP_DRAIN | SHCA_FAIL },
		[SHCA_IN_SEND_ERROR]  = { true, IB_QPS_SQE, SHCA_DO_STOP_DRAIN },
		[SHCA_IN_FATAL_ERROR] = { true, IB_QPS_ERR, SHCA_DO_STOP_DRAIN | SHCA_FAIL },
	},
	[IB_QPS_SQE] = {
		[SHCA_IN_TO_RESET]    = { true, IB_QPS_RESET, SHCA_DO_PURGE },
		[SHCA_IN_TO_RTS]      = { true, IB_QPS_RTS },
		[SHCA_IN_TO_ERR]      = { true, IB_QPS_ERR, SHCA_FAIL },
		[SHCA_IN_FATAL_ERROR] = { true, IB_QPS_ERR, SHCA_FAIL },
	},
	[IB_QPS_ERR] = {
		[SHCA_IN_TO_RESET]    = { true, IB_QPS_RESET, SHCA_DO_PURGE },
		[SHCA_IN_TO_ERR]      = { true, IB_QPS_ERR },
		[SHCA_IN_FATAL_ERROR] = { true, IB_QPS_ERR },
	},
};

/* Returns NULL if @state does not accept @input. */
const struct shca_edge *shca_fsm_edge(enum ib_qp_state state, enum shca_input input)
{
	return shca_edges[state][input].valid ? &shca_edges[state][input] : NULL;
}

/* The input for a modify_qp to @wanted. SQE, or any invalid number, gives SHCA_IN_NOTHING. */
enum shca_input shca_fsm_modify_input(enum ib_qp_state wanted)
{
	switch (wanted) {
	case IB_QPS_RESET:
		return SHCA_IN_TO_RESET;
	case IB_QPS_INIT:
		return SHCA_IN_TO_INIT;
	case IB_QPS_RTR:
		return SHCA_IN_TO_RTR;
	case IB_QPS_RTS:
		return SHCA_IN_TO_RTS;
	case IB_QPS_SQD:
		return SHCA_IN_TO_SQD;
	case IB_QPS_ERR:
		return SHCA_IN_TO_ERR;
	default:
		return SHCA_IN_NOTHING;
	}
}
