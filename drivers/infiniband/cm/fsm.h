/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An id's two state machines, as tables. cm_apply() runs the one for the connection state.
 * cm_lap_apply() runs the one for the LAP state, which tracks the loading of an alternate path.
 */
#ifndef CM_FSM_H
#define CM_FSM_H

#include "uapi/cm_states.h"
#include "wire.h"

#define CM_NR_STATES		(IB_CM_SIDR_REQ_RCVD + 1)
#define CM_NR_LAP_STATES	(IB_CM_MRA_LAP_RCVD + 1)

#define CM_INPUTS(I) \
	/* Consumer calls. ARM_MRA saves an MRA, to be sent only for a duplicate. */ \
	I(LISTEN) I(SEND_REQ) I(SEND_REP) I(SEND_RTU) I(SEND_REJ) I(SEND_MRA) I(ARM_MRA) \
	I(SEND_DREQ) I(SEND_DREP) I(SEND_SIDR_REQ) I(SEND_SIDR_REP) I(COMM_EST) \
	/* Destroying the id. DISCARD destroys it and sends nothing. */ \
	I(DESTROY) I(DISCARD) \
	/* Received messages. RX_COPY is a duplicate of the id's REQ or SIDR REQ. */ \
	I(RX_REQ) I(RX_SIDR_REQ) I(RX_COPY) I(RX_REP) I(RX_RTU) I(RX_REJ) I(RX_REJ_STALE) \
	I(RX_MRA_REQ) I(RX_MRA_REP) I(RX_DREQ) I(RX_DREP) I(RX_SIDR_REP) \
	I(RX_LAP) I(RX_LAP_COPY) \
	/* The outstanding message expired or could not be sent; timewait ended. */ \
	I(TIMEOUT) I(TIMEWAIT_OVER) \
	/* The peer is dead, has lost the connection, or cannot be sent a DREQ. */ \
	I(PEER_GONE)

#define CM_INPUT_ENUM(id) CM_IN_##id,

enum cm_input {
	CM_INPUTS(CM_INPUT_ENUM)
	CM_NR_INPUTS
};

/* What a transition does, in the order in which cm_apply() does it. */
#define CM_ACTIONS(A) \
	A(COMPLETE,      "the outstanding message has its response; free it") \
	A(CANCEL,        "stop sending the outstanding message") \
	A(DETACH,        "keep sending the outstanding DREQ, without the id") \
	A(EXTEND,        "extend the outstanding message's timeout, as the MRA asks") \
	A(SEND_WAIT,     "send the message, and retransmit it until its response or timeout") \
	A(SEND_DETACHED, "send a DREQ that outlives the id") \
	A(SEND,          "send the message once") \
	A(FORCE,         "change state even if the message cannot be sent") \
	A(SAVE,          "save the message as the response to duplicates") \
	A(DUPLICATE,     "count the received message as a duplicate") \
	A(RETRANSMIT,    "send the earlier response again") \
	A(REJECT_REP,    "reject a REP that the id does not wait for") \
	A(UNCACHE,       "treat the next duplicate of the request as a new request") \
	A(REPORT,        "report an event to the consumer")

#define CM_ACTION_BIT(id, text) CM_BIT_##id,
#define CM_ACTION_MASK(id, text) CM_DO_##id = 1 << CM_BIT_##id,

enum {
	CM_ACTIONS(CM_ACTION_BIT)
	CM_NR_ACTIONS
};

enum cm_action {
	CM_ACTIONS(CM_ACTION_MASK)
};

#define CM_LAP_INPUTS(I) \
	I(RESET,    "the id sends a new REQ or SIDR REQ") \
	I(RX_LAP,   "a new LAP has come") \
	I(RX_COPY,  "a duplicate LAP has come") \
	I(RX_REJ,   "a REJ has come for the established connection") \
	I(SEND_MRA, "the consumer sends or arms an MRA for the LAP") \
	I(PATH_MIG, "the QP has migrated to the alternate path")

#define CM_LAP_INPUT_ENUM(id, text) CM_LAP_IN_##id,

enum cm_lap_input {
	CM_LAP_IN_NONE,
	CM_LAP_INPUTS(CM_LAP_INPUT_ENUM)
	CM_NR_LAP_INPUTS
};

/**
 * struct cm_lap_edge - the transition for one input in one LAP state
 * @valid: false if the input is not allowed in the LAP state
 * @next: the next enum ib_cm_lap_state
 */
struct cm_lap_edge {
	bool valid;
	u8 next;
};

/**
 * struct cm_edge - the transition for one input in one state
 * @valid: false if the input is not allowed in the state
 * @next: the next enum ib_cm_state
 * @actions: a mask of enum cm_action
 * @type: the enum cm_type of the message that is sent, saved or retransmitted
 * @event: the enum ib_cm_event_type that CM_DO_REPORT reports
 * @reason: the enum cm_reason to record, unless the input's arguments give another
 * @lap_input: an enum cm_lap_input that the LAP state must allow too, or CM_LAP_IN_NONE
 */
struct cm_edge {
	bool valid;
	u8 next;
	u16 actions;
	u8 type;
	u8 event;
	u8 reason;
	u8 lap_input;
};

const struct cm_edge *cm_fsm_edge(enum ib_cm_state state, enum cm_input input);
const struct cm_lap_edge *cm_fsm_lap_edge(enum ib_cm_lap_state state, enum cm_lap_input input);
enum cm_subject cm_fsm_subject(enum ib_cm_state state);
bool cm_fsm_connecting(enum ib_cm_state state);
bool cm_fsm_knows_peer(enum ib_cm_state state);
const char *cm_state_name(enum ib_cm_state state);
const char *cm_input_name(enum cm_input input);

#endif
