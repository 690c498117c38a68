/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The connection state machine, as data. cm_apply() is what runs it. */
#ifndef CM_FSM_H
#define CM_FSM_H

#include "states.h"
#include "wire.h"

#define CM_NR_STATES	(IB_CM_SIDR_REQ_RCVD + 1)

#define CM_INPUTS(I) \
	/* The consumer's calls. ARM_MRA keeps an MRA for a duplicate to draw. */ \
	I(LISTEN) I(SEND_REQ) I(SEND_REP) I(SEND_RTU) I(SEND_REJ) I(SEND_MRA) I(ARM_MRA) \
	I(SEND_DREQ) I(SEND_DREP) I(SEND_SIDR_REQ) I(SEND_SIDR_REP) I(COMM_EST) \
	/* The end of an id, and an end that tells the peer nothing. */ \
	I(DESTROY) I(DISCARD) \
	/* Arrivals. RX_REQ and RX_SIDR_REQ go to a new id, and their copies to that. */ \
	I(RX_REQ) I(RX_SIDR_REQ) I(RX_COPY) I(RX_REP) I(RX_RTU) I(RX_REJ) I(RX_REJ_STALE) \
	I(RX_MRA_REQ) I(RX_MRA_REP) I(RX_DREQ) I(RX_DREP) I(RX_SIDR_REP) \
	I(RX_LAP) I(RX_LAP_COPY) \
	/* The awaited message expired or could not be sent; timewait ran out. */ \
	I(TIMEOUT) I(TIMEWAIT_OVER) \
	/* The peer is dead, has lost the connection, or cannot be sent a DREQ. */ \
	I(PEER_GONE)

#define CM_INPUT_ENUM(id) CM_IN_##id,

enum cm_input {
	CM_INPUTS(CM_INPUT_ENUM)
	CM_NR_INPUTS
};

/* In the order in which cm_apply() carries them out. */
#define CM_ACTIONS(A) \
	A(COMPLETE,      "the awaited message has its answer") \
	A(CANCEL,        "stop sending the awaited message") \
	A(DETACH,        "let the awaited DREQ go on without the id") \
	A(EXTEND,        "give the awaited message more time") \
	A(SEND_WAIT,     "send the message until it is answered, holding the id") \
	A(SEND_DETACHED, "send the message once, with no hold on the id, and note its answer") \
	A(SEND,          "send the message once, with no hold on the id") \
	A(FORCE,         "change state even if the message cannot be sent") \
	A(SAVE,          "keep the message, to answer duplicates with") \
	A(DUPLICATE,     "count the arrival as a duplicate") \
	A(RETRANSMIT,    "answer as before, as a retry") \
	A(REJECT_REP,    "reject a REP that nobody waits for") \
	A(UNCACHE,       "treat the next copy of the request as a new one") \
	A(REPORT,        "tell the consumer")

#define CM_ACTION_BIT(id, text) CM_BIT_##id,
#define CM_ACTION_MASK(id, text) CM_DO_##id = 1 << CM_BIT_##id,

enum {
	CM_ACTIONS(CM_ACTION_BIT)
	CM_NR_ACTIONS
};

enum cm_action {
	CM_ACTIONS(CM_ACTION_MASK)
};

/**
 * struct cm_edge - what one input does in one state
 * @valid: false in an empty cell, which refuses the input
 * @next: the next enum ib_cm_state
 * @actions: a mask of enum cm_action
 * @type: the enum cm_type that is sent or repeated
 * @event: the enum ib_cm_event_type of CM_DO_REPORT
 * @reason: the enum cm_reason to record, unless the input brings a better one
 */
struct cm_edge {
	bool valid;
	u8 next;
	u16 actions;
	u8 type;
	u8 event;
	u8 reason;
};

const struct cm_edge *cm_fsm_edge(enum ib_cm_state state, enum cm_input input);
enum cm_subject cm_fsm_subject(enum ib_cm_state state);
bool cm_fsm_connecting(enum ib_cm_state state);
bool cm_fsm_knows_peer(enum ib_cm_state state);
const char *cm_state_name(enum ib_cm_state state);
const char *cm_input_name(enum cm_input input);

#endif
