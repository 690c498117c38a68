/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Applying an input to an id's state machine. */
#ifndef CM_APPLY_H
#define CM_APPLY_H

#include <compat/compat.h>

#include "fsm.h"
#include "wire.h"

struct cm_id;
struct cm_msg;
struct cm_rx;

/**
 * struct cm_input_args - the arguments of one input; unused ones are 0
 * @mad: the message to send, complete except for its communication IDs and TID
 * @prealloc: memory for that message; cm_apply() sets this to NULL if it uses the memory
 * @rx: the received message, if that is the input
 * @local_qpn: for a REP, the local QPN, which is not in the id's QP parameters yet
 * @reason: the failure reason to record in place of the one in the transition table
 * @direct: schedule no work for the event of @rx; the caller calls cm_event_deliver()
 * @recorded: the failure has been recorded already, so cm_apply() must not record it again
 * @status: the send status for an error event
 */
struct cm_input_args {
	union cm_mad *mad;
	struct cm_msg *prealloc;
	struct cm_rx *rx;
	u32 local_qpn;
	enum cm_reason reason;
	bool direct;
	bool recorded;
	enum ib_wc_status status;
};

const struct cm_edge *cm_edge_of(const struct cm_id *id, enum cm_input input);
int cm_lap_apply(struct cm_id *id, enum cm_lap_input input);
int cm_apply(struct cm_id *id, enum cm_input input, struct cm_input_args *args);
int cm_lock_and_apply(struct cm_id *id, enum cm_input input, struct cm_input_args *args);

#endif
