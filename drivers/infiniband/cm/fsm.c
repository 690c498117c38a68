// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The transition table (InfiniBand Architecture, volume 1, section 12.9.7).
 * Pure: no locks, allocation, clock or I/O.
 *
 * Documentation/cm-states.md is printed from this file; "make docs" renews it.
 */
#include "fsm.h"

#define ON(input, state, ...) \
	[CM_IN_##input] = { .valid = true, .next = IB_CM_##state, __VA_ARGS__ }

#define DO(mask)	.actions = (mask)
#define MSG(name)	.type = CM_##name
#define TELL(name)	.event = IB_CM_##name
#define WHY(name)	.reason = CM_WHY_##name

/* A message that ends something, and is repeated if the peer asks again. */
#define LAST_WORD	(CM_DO_SEND | CM_DO_ANYWAY | CM_DO_KEEP)
#define GOT_ANSWER	(CM_DO_ANSWERED | CM_DO_NOTIFY)
#define GIVE_UP		(CM_DO_CANCEL | CM_DO_NOTIFY)
#define AGAIN		(CM_DO_DUPLICATE | CM_DO_REPEAT)

#define IGNORE(input, state)	ON(input, state, DO(CM_DO_DUPLICATE))

/* Each pair of rows below differs only in whether an MRA has passed. */

#define AWAITING_REP \
	ON(RX_REP,	 REP_RCVD, DO(GOT_ANSWER), TELL(REP_RECEIVED)), \
	ON(RX_REJ,	 IDLE,	   DO(GOT_ANSWER), TELL(REJ_RECEIVED)), \
	ON(RX_REJ_STALE, TIMEWAIT, DO(GOT_ANSWER), TELL(REJ_RECEIVED)), \
	ON(TIMEOUT,	 IDLE,	   DO(GIVE_UP), TELL(REQ_ERROR), WHY(REQ_TIMEOUT)), \
	ON(SEND_REJ,	 IDLE,	   DO(CM_DO_CANCEL | LAST_WORD), MSG(REJ), WHY(ABANDONED)), \
	ON(DESTROY,	 IDLE,	   DO(CM_DO_CANCEL | LAST_WORD), MSG(REJ), WHY(ABANDONED))

#define OWING_REP \
	ON(SEND_REP,	 REP_SENT, DO(CM_DO_AWAIT), MSG(REP)), \
	ON(RX_REJ,	 IDLE,	   DO(CM_DO_NOTIFY), TELL(REJ_RECEIVED)), \
	ON(RX_REJ_STALE, TIMEWAIT, DO(CM_DO_FORGET | CM_DO_NOTIFY), TELL(REJ_RECEIVED)), \
	ON(SEND_REJ,	 IDLE,	   DO(LAST_WORD), MSG(REJ), WHY(CONSUMER_REJECT)), \
	ON(DESTROY,	 IDLE,	   DO(LAST_WORD), MSG(REJ), WHY(CONSUMER_REJECT))

/* An initiator that finds our REP stale goes on resending its REQ, for a fresh try. */
#define AWAITING_RTU \
	ON(RX_RTU,	 ESTABLISHED, DO(GOT_ANSWER), TELL(RTU_RECEIVED)), \
	ON(COMM_EST,	 ESTABLISHED, DO(GOT_ANSWER), TELL(USER_ESTABLISHED)), \
	ON(RX_DREQ,	 DREQ_RCVD,   DO(GOT_ANSWER), TELL(DREQ_RECEIVED)), \
	ON(RX_REJ,	 IDLE,	      DO(GOT_ANSWER), TELL(REJ_RECEIVED)), \
	ON(RX_REJ_STALE, TIMEWAIT,    DO(GOT_ANSWER | CM_DO_FORGET), TELL(REJ_RECEIVED)), \
	ON(TIMEOUT,	 IDLE,	      DO(GIVE_UP), TELL(REP_ERROR), WHY(REP_TIMEOUT)), \
	ON(SEND_REJ,	 TIMEWAIT,    DO(CM_DO_CANCEL | LAST_WORD), MSG(REJ), \
				      WHY(CONSUMER_REJECT)), \
	ON(DESTROY,	 TIMEWAIT,    DO(CM_DO_CANCEL | LAST_WORD), MSG(REJ), WHY(ABANDONED))

#define OWING_RTU \
	ON(SEND_RTU,	 ESTABLISHED, DO(CM_DO_SEND | CM_DO_KEEP), MSG(RTU)), \
	ON(RX_REJ,	 TIMEWAIT,    DO(CM_DO_NOTIFY), TELL(REJ_RECEIVED)), \
	ON(RX_REJ_STALE, TIMEWAIT,    DO(CM_DO_NOTIFY), TELL(REJ_RECEIVED)), \
	ON(SEND_REJ,	 IDLE,	      DO(LAST_WORD), MSG(REJ), WHY(CONSUMER_REJECT)), \
	ON(DESTROY,	 IDLE,	      DO(LAST_WORD), MSG(REJ), WHY(CONSUMER_REJECT))

/* What is left of a handshake may still arrive while the connection closes. */
#define LATE_HANDSHAKE(state) \
	IGNORE(RX_REP, state), IGNORE(RX_RTU, state), IGNORE(RX_COPY, state)

static const struct cm_edge cm_edges[CM_NR_STATES][CM_NR_INPUTS] = {
	[IB_CM_IDLE] = {
		ON(LISTEN,	  LISTEN),
		ON(SEND_REQ,	  REQ_SENT,	 DO(CM_DO_AWAIT), MSG(REQ)),
		ON(SEND_SIDR_REQ, SIDR_REQ_SENT, DO(CM_DO_AWAIT), MSG(SIDR_REQ)),
		ON(RX_REQ,	  REQ_RCVD),
		ON(RX_SIDR_REQ,	  SIDR_REQ_RCVD),
		ON(RX_REP,	  IDLE,		 DO(CM_DO_REFUSE), MSG(REJ)),
		ON(RX_DREQ,	  IDLE,		 DO(AGAIN), MSG(DREP)),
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
		ON(RX_MRA_REQ,	  MRA_REQ_RCVD,	 DO(CM_DO_HOLD | CM_DO_NOTIFY), TELL(MRA_RECEIVED)),
	},
	[IB_CM_MRA_REQ_RCVD] = {
		AWAITING_REP,
		ON(RX_MRA_REQ,	  MRA_REQ_RCVD,	 DO(CM_DO_HOLD | CM_DO_DUPLICATE)),
	},
	[IB_CM_REQ_RCVD] = {
		OWING_REP,
		ON(SEND_MRA,	  MRA_REQ_SENT,	 DO(CM_DO_SEND | CM_DO_KEEP), MSG(MRA)),
		ON(ARM_MRA,	  MRA_REQ_SENT,	 DO(CM_DO_KEEP), MSG(MRA)),
		ON(DISCARD,	  IDLE,		 DO(CM_DO_FORGET), WHY(CONSUMER_BUSY)),
		IGNORE(RX_COPY,	  REQ_RCVD),
	},
	[IB_CM_MRA_REQ_SENT] = {
		OWING_REP,
		ON(RX_COPY,	  MRA_REQ_SENT,	 DO(AGAIN), MSG(MRA)),
	},
	[IB_CM_REP_SENT] = {
		AWAITING_RTU,
		ON(RX_MRA_REP,	  MRA_REP_RCVD,	 DO(CM_DO_HOLD | CM_DO_NOTIFY), TELL(MRA_RECEIVED)),
		ON(RX_COPY,	  REP_SENT,	 DO(AGAIN), MSG(REP)),
	},
	[IB_CM_MRA_REP_RCVD] = {
		AWAITING_RTU,
		ON(RX_MRA_REP,	  MRA_REP_RCVD,	 DO(CM_DO_HOLD | CM_DO_DUPLICATE)),
		IGNORE(RX_COPY,	  MRA_REP_RCVD),
	},
	[IB_CM_REP_RCVD] = {
		OWING_RTU,
		ON(SEND_MRA,	  MRA_REP_SENT,	 DO(CM_DO_SEND | CM_DO_KEEP), MSG(MRA)),
		ON(ARM_MRA,	  MRA_REP_SENT,	 DO(CM_DO_KEEP), MSG(MRA)),
		IGNORE(RX_REP,	  REP_RCVD),
	},
	[IB_CM_MRA_REP_SENT] = {
		OWING_RTU,
		ON(RX_REP,	  MRA_REP_SENT,	 DO(AGAIN), MSG(MRA)),
	},
	[IB_CM_ESTABLISHED] = {
		ON(SEND_DREQ,	  DREQ_SENT,	 DO(CM_DO_AWAIT), MSG(DREQ)),
		ON(RX_DREQ,	  DREQ_RCVD,	 DO(CM_DO_NOTIFY), TELL(DREQ_RECEIVED)),
		ON(RX_REJ,	  TIMEWAIT,	 DO(CM_DO_NOTIFY), TELL(REJ_RECEIVED)),
		ON(RX_REJ_STALE,  TIMEWAIT,	 DO(CM_DO_NOTIFY), TELL(REJ_RECEIVED)),
		ON(RX_REP,	  ESTABLISHED,	 DO(AGAIN), MSG(RTU)),
		IGNORE(RX_RTU,	  ESTABLISHED),
		IGNORE(RX_COPY,	  ESTABLISHED),
		/* These four depend on the LAP state too, which their callers check. */
		ON(RX_LAP,	  ESTABLISHED,	 DO(CM_DO_NOTIFY), TELL(LAP_RECEIVED)),
		ON(RX_LAP_COPY,	  ESTABLISHED,	 DO(AGAIN), MSG(MRA)),
		ON(SEND_MRA,	  ESTABLISHED,	 DO(CM_DO_SEND | CM_DO_KEEP), MSG(MRA)),
		ON(ARM_MRA,	  ESTABLISHED,	 DO(CM_DO_KEEP), MSG(MRA)),
		ON(DESTROY,	  TIMEWAIT,	 DO(CM_DO_GOODBYE | CM_DO_ANYWAY), MSG(DREQ)),
		ON(DISCARD,	  TIMEWAIT),
		ON(PEER_GONE,	  TIMEWAIT,	 DO(CM_DO_NOTIFY), TELL(DREQ_ERROR)),
	},
	[IB_CM_DREQ_SENT] = {
		ON(RX_DREP,	  TIMEWAIT,	 DO(GOT_ANSWER), TELL(DREP_RECEIVED)),
		ON(RX_REJ,	  TIMEWAIT,	 DO(GOT_ANSWER), TELL(REJ_RECEIVED)),
		ON(RX_REJ_STALE,  TIMEWAIT,	 DO(GOT_ANSWER), TELL(REJ_RECEIVED)),
		ON(RX_DREQ,	  DREQ_RCVD,	 DO(GIVE_UP), TELL(DREQ_RECEIVED)),
		ON(TIMEOUT,	  TIMEWAIT,	 DO(GIVE_UP), TELL(DREQ_ERROR), WHY(DREQ_TIMEOUT)),
		ON(PEER_GONE,	  TIMEWAIT,	 DO(GIVE_UP), TELL(DREQ_ERROR)),
		ON(DESTROY,	  TIMEWAIT,	 DO(CM_DO_DETACH)),
		LATE_HANDSHAKE(DREQ_SENT),
	},
	[IB_CM_DREQ_RCVD] = {
		ON(SEND_DREP,	  TIMEWAIT,	 DO(LAST_WORD), MSG(DREP)),
		ON(DESTROY,	  TIMEWAIT,	 DO(LAST_WORD), MSG(DREP)),
		ON(RX_DREP,	  TIMEWAIT,	 DO(CM_DO_NOTIFY), TELL(DREP_RECEIVED)),
		IGNORE(RX_DREQ,	  DREQ_RCVD),
		LATE_HANDSHAKE(DREQ_RCVD),
	},
	[IB_CM_TIMEWAIT] = {
		ON(TIMEWAIT_OVER, IDLE,		 DO(CM_DO_NOTIFY), TELL(TIMEWAIT_EXIT)),
		ON(RX_DREQ,	  TIMEWAIT,	 DO(AGAIN), MSG(DREP)),
		ON(DESTROY,	  TIMEWAIT),
		IGNORE(RX_DREP,	  TIMEWAIT),
		LATE_HANDSHAKE(TIMEWAIT),
	},
	[IB_CM_SIDR_REQ_SENT] = {
		ON(RX_SIDR_REP,	  IDLE,		 DO(GOT_ANSWER), TELL(SIDR_REP_RECEIVED)),
		ON(TIMEOUT,	  IDLE,		 DO(GIVE_UP), TELL(SIDR_REQ_ERROR),
		   WHY(SIDR_TIMEOUT)),
		ON(DESTROY,	  IDLE,		 DO(CM_DO_CANCEL), WHY(ABANDONED)),
	},
	[IB_CM_SIDR_REQ_RCVD] = {
		ON(SEND_SIDR_REP, IDLE,		 DO(LAST_WORD), MSG(SIDR_REP)),
		ON(DESTROY,	  IDLE,		 DO(LAST_WORD), MSG(SIDR_REP),
		   WHY(CONSUMER_REJECT)),
		IGNORE(RX_COPY,	  SIDR_REQ_RCVD),
	},
};

/* What @input does in @state, or NULL if it is refused there. */
const struct cm_edge *cm_fsm_edge(enum ib_cm_state state, enum cm_input input)
{
	const struct cm_edge *edge = &cm_edges[state][input];

	return edge->valid ? edge : NULL;
}

/* Which of the peer's messages an MRA or REJ sent in @state is about. */
enum cm_subject cm_fsm_subject(enum ib_cm_state state)
{
	if (cm_fsm_edge(state, CM_IN_SEND_REP))
		return CM_ABOUT_REQ;
	return cm_fsm_edge(state, CM_IN_SEND_RTU) ? CM_ABOUT_REP : CM_ABOUT_OTHER;
}

/* Whether a handshake is under way, which is when it can be rejected. */
bool cm_fsm_connecting(enum ib_cm_state state)
{
	return cm_fsm_edge(state, CM_IN_SEND_REJ);
}

/* Whether @state has, or is about to have, a connection to a known remote QP. */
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
