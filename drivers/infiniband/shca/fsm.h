/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A QP's state machine, as data: IBA 10.3.1. The states are those of enum ib_qp_state.
 * shca_qp_apply() in qp_state.c runs it, and is the only function that writes qp->state.
 */
#ifndef SHCA_FSM_H
#define SHCA_FSM_H

#include <linux/types.h>
#include <rdma/ib_verbs.h>

#define SHCA_NR_STATES	(IB_QPS_ERR + 1)

#define SHCA_INPUTS(I) \
	I(TO_RESET, "to_reset", "modify_qp asks for RESET, or the QP is being destroyed.") \
	I(TO_INIT, "to_init", "modify_qp asks for INIT.") \
	I(TO_RTR, "to_rtr", "modify_qp asks for RTR.") \
	I(TO_RTS, "to_rts", "modify_qp asks for RTS.") \
	I(TO_SQD, "to_sqd", "modify_qp asks for SQD.") \
	I(TO_ERR, "to_err", "modify_qp asks for ERR.") \
	I(SEND_ERROR, "send_error", "A send of a UC or UD QP has failed.") \
	I(FATAL_ERROR, "fatal_error", \
	  "A reliable send or a receive has failed, a fatal NAK was sent, or a CQ has overrun.")

/* In the order in which they are carried out. */
#define SHCA_ACTIONS(A) \
	A(START_DRAIN, "start_drain", "Wait for the sends that have started to complete.") \
	A(STOP_DRAIN, "stop_drain", "Stop waiting for them, and raise no SQ_DRAINED event.") \
	A(PURGE, "purge", "Drop the received packets that wait behind a read or a page fault.") \
	A(FLUSH, "flush", "Schedule a tx pass to flush the queues and raise LAST_WQE_REACHED.")

#define SHCA_INPUT_ENUM(id, name, text) SHCA_IN_##id,
#define SHCA_ACTION_BIT(id, name, text) SHCA_BIT_##id,
#define SHCA_ACTION_ENUM(id, name, text) SHCA_DO_##id = 1 << SHCA_BIT_##id,

enum shca_input { SHCA_IN_NOTHING, SHCA_INPUTS(SHCA_INPUT_ENUM) SHCA_NR_INPUTS };
enum { SHCA_ACTIONS(SHCA_ACTION_BIT) SHCA_NR_ACTIONS };
enum { SHCA_ACTIONS(SHCA_ACTION_ENUM) };

/**
 * struct shca_edge - what an input does in a state
 * @valid: false in an empty cell
 * @next: an enum ib_qp_state
 * @actions: SHCA_DO_*
 */
struct shca_edge {
	bool valid;
	u8 next;
	u8 actions;
};

const struct shca_edge *shca_fsm_edge(enum ib_qp_state state, enum shca_input input);
enum shca_input shca_fsm_modify_input(enum ib_qp_state wanted);

#endif
