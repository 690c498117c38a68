/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The names of enum ib_cm_state, for the module and the hawser command. */
#ifndef CM_STATES_H
#define CM_STATES_H

#define CM_STATES(S) \
	S(IDLE) S(LISTEN) S(REQ_SENT) S(REQ_RCVD) S(MRA_REQ_SENT) S(MRA_REQ_RCVD) \
	S(REP_SENT) S(REP_RCVD) S(MRA_REP_SENT) S(MRA_REP_RCVD) S(ESTABLISHED) \
	S(DREQ_SENT) S(DREQ_RCVD) S(TIMEWAIT) S(SIDR_REQ_SENT) S(SIDR_REQ_RCVD)

#endif
