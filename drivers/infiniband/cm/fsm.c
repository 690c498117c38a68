// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The transition tables (InfiniBand Architecture, volume 1, section 12.9.7).
 * Pure: no locks, allocation, clock or I/O.
 *
 * A duplicate REQ or SIDR REQ is the input RX_COPY, which is its name in the tracepoint too.
 *
 * Documentation/reference/cm-states.md is printed from this file; "make docs" renews it.
 */
#include "fsm.h"

#define ON(input, state, ...) \
	[CM_IN_##input] = { .valid = true, .next = IB_CM_##state, __VA_ARGS__ }

#define DO(mask)	.actions = (mask)
#define MSG(name)	.type = CM_##name
#define EVENT(name)	.event = IB_CM_##name
#define WHY(name)	.reason = CM_WHY_##name
#define LAP(name)	.lap_input = CM_LAP_IN_##name

/* Send and save the message that ends an exchange. The state changes even if the send fails. */
#define FINAL_MSG	(CM_DO_SEND | CM_DO_FORCE | CM_DO_SAVE)
#define COMPLETED	(CM_DO_COMPLETE | CM_DO_REPORT)
#define GIVE_UP		(CM_DO_CANCEL | CM_DO_REPORT)
#define DUP_RESPOND	(CM_DO_DUPLICATE | CM_DO_RETRANSMIT)

#define IGNORE(input, state)	ON(input, state, DO(CM_DO_DUPLICATE))

/* Each macro below serves two states, which differ only in whether an MRA has been exchanged. */

#define AWAITING_REP \
	ON(RX_REP,	 REP_RCVD, DO(COMPLETED), EVENT(REP_RECEIVED)), \
	ON(RX_REJ,	 IDLE,	   DO(COMPLETED), EVENT(REJ_RECEIVED)), \
	ON(RX_REJ_STALE, TIMEWAIT, DO(COMPLETED), EVENT(REJ_RECEIVED)), \
	ON(TIMEOUT,	 IDLE,	   DO(GIVE_UP), EVENT(REQ_ERROR), WHY(REQ_TIMEOUT)), \
	ON(SEND_REJ,	 IDLE,	   DO(CM_DO_CANCEL | FINAL_MSG), MSG(REJ), WHY(ABANDONED)), \
	ON(DESTROY,	 IDLE,	   DO(CM_DO_CANCEL | FINAL_MSG), MSG(REJ), WHY(ABANDONED))

#define MUST_SEND_REP \
	ON(SEND_REP,	 REP_SENT, DO(CM_DO_SEND_WAIT), MSG(REP)), \
	ON(RX_REJ,	 IDLE,	   DO(CM_DO_REPORT), EVENT(REJ_RECEIVED)), \
	ON(RX_REJ_STALE, TIMEWAIT, DO(CM_DO_UNCACHE | CM_DO_REPORT), EVENT(REJ_RECEIVED)), \
	ON(SEND_REJ,	 IDLE,	   DO(FINAL_MSG), MSG(REJ), WHY(CONSUMER_REJECT)), \
	ON(DESTROY,	 IDLE,	   DO(FINAL_MSG), MSG(REJ), WHY(CONSUMER_REJECT))

/*
 * An initiator that rejects our REP as stale keeps retransmitting its REQ. CM_DO_UNCACHE lets
 * the next one start a new handshake.
 */
#define AWAITING_RTU \
	ON(RX_RTU,	 ESTABLISHED, DO(COMPLETED), EVENT(RTU_RECEIVED)), \
	ON(COMM_EST,	 ESTABLISHED, DO(COMPLETED), EVENT(USER_ESTABLISHED)), \
	ON(RX_DREQ,	 DREQ_RCVD,   DO(COMPLETED), EVENT(DREQ_RECEIVED)), \
	ON(RX_REJ,	 IDLE,	      DO(COMPLETED), EVENT(REJ_RECEIVED)), \
	ON(RX_REJ_STALE, TIMEWAIT,    DO(COMPLETED | CM_DO_UNCACHE), EVENT(REJ_RECEIVED)), \
	ON(TIMEOUT,	 IDLE,	      DO(GIVE_UP), EVENT(REP_ERROR), WHY(REP_TIMEOUT)), \
	ON(SEND_REJ,	 TIMEWAIT,    DO(CM_DO_CANCEL | FINAL_MSG), MSG(REJ), \
				      WHY(CONSUMER_REJECT)), \
	ON(DESTROY,	 TIMEWAIT,    DO(CM_DO_CANCEL | FINAL_MSG), MSG(REJ), WHY(ABANDONED))

#define MUST_SEND_RTU \
	ON(SEND_RTU,	 ESTABLISHED, DO(CM_DO_SEND | CM_DO_SAVE), MSG(RTU)), \
	ON(RX_REJ,	 TIMEWAIT,    DO(CM_DO_REPORT), EVENT(REJ_RECEIVED)), \
	ON(RX_REJ_STALE, TIMEWAIT,    DO(CM_DO_REPORT), EVENT(REJ_RECEIVED)), \
	ON(SEND_REJ,	 IDLE,	      DO(FINAL_MSG), MSG(REJ), WHY(CONSUMER_REJECT)), \
	ON(DESTROY,	 IDLE,	      DO(FINAL_MSG), MSG(REJ), WHY(CONSUMER_REJECT))

/* Duplicates from the handshake can still arrive while the connection closes. */
#define LATE_HANDSHAKE(state) \
	IGNORE(RX_REP, state), IGNORE(RX_RTU, state), IGNORE(RX_COPY, state)

static const struct cm_edge cm_edges[CM_NR_STATES][CM_NR_INPUTS] = {
	[IB_CM_IDLE] = {
		ON(LISTEN,	  LISTEN),
		ON(SEND_REQ,	  REQ_SENT,	 DO(CM_DO_SEND_WAIT), MSG(REQ)),
		ON(SEND_SIDR_REQ, SIDR_REQ_SENT, DO(CM_DO_SEND_WAIT), MSG(SIDR_REQ)),
		ON(RX_REQ,	  REQ_RCVD),
		ON(RX_SIDR_REQ,	  SIDR_REQ_RCVD),
		ON(RX_REP,	  IDLE,		 DO(CM_DO_REJECT_REP), MSG(REJ)),
		ON(RX_DREQ,	  IDLE,		 DO(DUP_RESPOND), MSG(DREP)),
		IGNORE(RX_RTU,	  IDLE),
		IGNORE(RX_DREP,	  IDLE),
		IGNORE(RX_COPY,	  IDLE),
		ON(DESTROY,	  IDLE),
	},
	[IB_CM_LISTEN] = {
		ON(DESTROY,	  IDLE),
	},
	[IB_CM_REQ_SENT] = {
		AWAITING_REP,
		ON(RX_MRA_REQ,	  MRA_REQ_RCVD,	 DO(CM_DO_EXTEND | CM_DO_REPORT),
		   EVENT(MRA_RECEIVED)),
	},
	[IB_CM_MRA_REQ_RCVD] = {
		AWAITING_REP,
		ON(RX_MRA_REQ,	  MRA_REQ_RCVD,	 DO(CM_DO_EXTEND | CM_DO_DUPLICATE)),
	},
	[IB_CM_REQ_RCVD] = {
		MUST_SEND_REP,
		ON(SEND_MRA,	  MRA_REQ_SENT,	 DO(CM_DO_SEND | CM_DO_SAVE), MSG(MRA)),
		ON(ARM_MRA,	  MRA_REQ_SENT,	 DO(CM_DO_SAVE), MSG(MRA)),
		ON(DISCARD,	  IDLE,		 DO(CM_DO_UNCACHE), WHY(CONSUMER_BUSY)),
		IGNORE(RX_COPY,	  REQ_RCVD),
	},
	[IB_CM_MRA_REQ_SENT] = {
		MUST_SEND_REP,
		ON(RX_COPY,	  MRA_REQ_SENT,	 DO(DUP_RESPOND), MSG(MRA)),
	},
	[IB_CM_REP_SENT] = {
		AWAITING_RTU,
		ON(RX_MRA_REP,	  MRA_REP_RCVD,	 DO(CM_DO_EXTEND | CM_DO_REPORT),
		   EVENT(MRA_RECEIVED)),
		ON(RX_COPY,	  REP_SENT,	 DO(DUP_RESPOND), MSG(REP)),
	},
	[IB_CM_MRA_REP_RCVD] = {
		AWAITING_RTU,
		ON(RX_MRA_REP,	  MRA_REP_RCVD,	 DO(CM_DO_EXTEND | CM_DO_DUPLICATE)),
		IGNORE(RX_COPY,	  MRA_REP_RCVD),
	},
	[IB_CM_REP_RCVD] = {
		MUST_SEND_RTU,
		ON(SEND_MRA,	  MRA_REP_SENT,	 DO(CM_DO_SEND | CM_DO_SAVE), MSG(MRA)),
		ON(ARM_MRA,	  MRA_REP_SENT,	 DO(CM_DO_SAVE), MSG(MRA)),
		IGNORE(RX_REP,	  REP_RCVD),
	},
	[IB_CM_MRA_REP_SENT] = {
		MUST_SEND_RTU,
		ON(RX_REP,	  MRA_REP_SENT,	 DO(DUP_RESPOND), MSG(MRA)),
	},
	[IB_CM_ESTABLISHED] = {
		ON(SEND_DREQ,	  DREQ_SENT,	 DO(CM_DO_SEND_WAIT), MSG(DREQ)),
		ON(RX_DREQ,	  DREQ_RCVD,	 DO(CM_DO_REPORT), EVENT(DREQ_RECEIVED)),
		ON(RX_REJ,	  TIMEWAIT,	 DO(CM_DO_REPORT), EVENT(REJ_RECEIVED),
		   LAP(RX_REJ)),
		ON(RX_REJ_STALE,  TIMEWAIT,	 DO(CM_DO_REPORT), EVENT(REJ_RECEIVED),
		   LAP(RX_REJ)),
		ON(RX_REP,	  ESTABLISHED,	 DO(DUP_RESPOND), MSG(RTU)),
		IGNORE(RX_RTU,	  ESTABLISHED),
		IGNORE(RX_COPY,	  ESTABLISHED),
		ON(RX_LAP,	  ESTABLISHED,	 DO(CM_DO_REPORT), EVENT(LAP_RECEIVED),
		   LAP(RX_LAP)),
		ON(RX_LAP_COPY,	  ESTABLISHED,	 DO(DUP_RESPOND), MSG(MRA), LAP(RX_COPY)),
		ON(SEND_MRA,	  ESTABLISHED,	 DO(CM_DO_SEND | CM_DO_SAVE), MSG(MRA),
		   LAP(SEND_MRA)),
		ON(ARM_MRA,	  ESTABLISHED,	 DO(CM_DO_SAVE), MSG(MRA), LAP(SEND_MRA)),
		ON(DESTROY,	  TIMEWAIT,	 DO(CM_DO_SEND_DETACHED | CM_DO_FORCE), MSG(DREQ)),
		ON(DISCARD,	  TIMEWAIT),
		ON(PEER_GONE,	  TIMEWAIT,	 DO(CM_DO_REPORT), EVENT(DREQ_ERROR)),
	},
	[IB_CM_DREQ_SENT] = {
		ON(RX_DREP,	  TIMEWAIT,	 DO(COMPLETED), EVENT(DREP_RECEIVED)),
		ON(RX_REJ,	  TIMEWAIT,	 DO(COMPLETED), EVENT(REJ_RECEIVED)),
		ON(RX_REJ_STALE,  TIMEWAIT,	 DO(COMPLETED), EVENT(REJ_RECEIVED)),
		ON(RX_DREQ,	  DREQ_RCVD,	 DO(GIVE_UP), EVENT(DREQ_RECEIVED)),
		ON(TIMEOUT,	  TIMEWAIT,	 DO(GIVE_UP), EVENT(DREQ_ERROR), WHY(DREQ_TIMEOUT)),
		ON(PEER_GONE,	  TIMEWAIT,	 DO(GIVE_UP), EVENT(DREQ_ERROR)),
		ON(DESTROY,	  TIMEWAIT,	 DO(CM_DO_DETACH)),
		LATE_HANDSHAKE(DREQ_SENT),
	},
	[IB_CM_DREQ_RCVD] = {
		ON(SEND_DREP,	  TIMEWAIT,	 DO(FINAL_MSG), MSG(DREP)),
		ON(DESTROY,	  TIMEWAIT,	 DO(FINAL_MSG), MSG(DREP)),
		ON(RX_DREP,	  TIMEWAIT,	 DO(CM_DO_REPORT), EVENT(DREP_RECEIVED)),
		IGNORE(RX_DREQ,	  DREQ_RCVD),
		LATE_HANDSHAKE(DREQ_RCVD),
	},
	[IB_CM_TIMEWAIT] = {
		ON(TIMEWAIT_OVER, IDLE,		 DO(CM_DO_REPORT), EVENT(TIMEWAIT_EXIT)),
		ON(RX_DREQ,	  TIMEWAIT,	 DO(DUP_RESPOND), MSG(DREP)),
		ON(DESTROY,	  TIMEWAIT),
		IGNORE(RX_DREP,	  TIMEWAIT),
		LATE_HANDSHAKE(TIMEWAIT),
	},
	[IB_CM_SIDR_REQ_SENT] = {
		ON(RX_SIDR_REP,	  IDLE,		 DO(COMPLETED), EVENT(SIDR_REP_RECEIVED)),
		ON(TIMEOUT,	  IDLE,		 DO(GIVE_UP), EVENT(SIDR_REQ_ERROR),
		   WHY(SIDR_TIMEOUT)),
		ON(DESTROY,	  IDLE,		 DO(CM_DO_CANCEL), WHY(ABANDONED)),
	},
	[IB_CM_SIDR_REQ_RCVD] = {
		ON(SEND_SIDR_REP, IDLE,		 DO(FINAL_MSG), MSG(SIDR_REP)),
		ON(DESTROY,	  IDLE,		 DO(FINAL_MSG), MSG(SIDR_REP),
		   WHY(CONSUMER_REJECT)),
		IGNORE(RX_COPY,	  SIDR_REQ_RCVD),
	},
};

#define ON_LAP(input, state)	[CM_LAP_IN_##input] = { .valid = true, .next = IB_CM_##state }

/*
 * No call sends a LAP or an APR. So IB_CM_LAP_SENT and IB_CM_MRA_LAP_RCVD are never entered, and
 * a connection accepts only one LAP. A REJ is allowed only in IB_CM_LAP_UNINIT: after a LAP or a
 * migration the peer is past the handshake, so its REJ is out of date.
 */
static const struct cm_lap_edge cm_lap_edges[CM_NR_LAP_STATES][CM_NR_LAP_INPUTS] = {
	[IB_CM_LAP_UNINIT] = {
		ON_LAP(RX_LAP,	 LAP_RCVD),
		ON_LAP(PATH_MIG, LAP_IDLE),
		ON_LAP(RX_REJ,	 LAP_UNINIT),
		ON_LAP(RESET,	 LAP_UNINIT),
	},
	[IB_CM_LAP_IDLE] = {
		ON_LAP(RX_LAP,	 LAP_RCVD),
		ON_LAP(PATH_MIG, LAP_IDLE),
		ON_LAP(RESET,	 LAP_UNINIT),
	},
	[IB_CM_LAP_RCVD] = {
		ON_LAP(SEND_MRA, MRA_LAP_SENT),
		ON_LAP(RX_COPY,	 LAP_RCVD),
		ON_LAP(RESET,	 LAP_UNINIT),
	},
	[IB_CM_MRA_LAP_SENT] = {
		ON_LAP(RX_COPY,	 MRA_LAP_SENT),
		ON_LAP(RESET,	 LAP_UNINIT),
	},
};

/* The transition for @input in @state, or NULL if the input is not allowed there. */
const struct cm_edge *cm_fsm_edge(enum ib_cm_state state, enum cm_input input)
{
	const struct cm_edge *edge = &cm_edges[state][input];

	return edge->valid ? edge : NULL;
}

/* The transition for @input in the LAP state @state, or NULL if it is not allowed there. */
const struct cm_lap_edge *cm_fsm_lap_edge(enum ib_cm_lap_state state, enum cm_lap_input input)
{
	const struct cm_lap_edge *edge = &cm_lap_edges[state][input];

	return edge->valid ? edge : NULL;
}

/* Which of the peer's messages an MRA or REJ sent in @state is about. */
enum cm_subject cm_fsm_subject(enum ib_cm_state state)
{
	if (cm_fsm_edge(state, CM_IN_SEND_REP))
		return CM_ABOUT_REQ;
	return cm_fsm_edge(state, CM_IN_SEND_RTU) ? CM_ABOUT_REP : CM_ABOUT_OTHER;
}

/* Whether a handshake is in progress in @state, so that a REJ can be sent. */
bool cm_fsm_connecting(enum ib_cm_state state)
{
	return cm_fsm_edge(state, CM_IN_SEND_REJ);
}

/* Whether an id in @state is connecting or established, and knows the remote QP. */
bool cm_fsm_knows_peer(enum ib_cm_state state)
{
	if (state == IB_CM_REQ_SENT || state == IB_CM_MRA_REQ_RCVD)
		return false;
	return state == IB_CM_ESTABLISHED || cm_fsm_connecting(state);
}

#define CM_STATE_NAME(id) [IB_CM_##id] = #id,
#define CM_INPUT_NAME(id) [CM_IN_##id] = #id,

const char *cm_state_name(enum ib_cm_state state)
{
	static const char *const names[CM_NR_STATES] = { CM_STATES(CM_STATE_NAME) };

	return names[state];
}

const char *cm_input_name(enum cm_input input)
{
	static const char *const names[CM_NR_INPUTS] = { CM_INPUTS(CM_INPUT_NAME) };

	return names[input];
}
