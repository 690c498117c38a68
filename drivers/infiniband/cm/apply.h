/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Feeding inputs to the state machine. */
#ifndef CM_APPLY_H
#define CM_APPLY_H

#include <compat/compat.h>

#include "fsm.h"
#include "wire.h"

struct cm_id;
struct cm_msg;
struct cm_rx;

/**
 * struct cm_input_args - what an input brings with it; most bring little
 * @mad: the message to send, complete but for its IDs and TID
 * @prealloc: memory for that message; set to NULL if it is used
 * @rx: the arrival that is the input
 * @local_qpn: the QP that a REP names, which the id does not have yet
 * @reason: replaces the table's
 * @recorded: the failure is already on record, with a better reason
 * @status: of the send that failed
 */
struct cm_input_args {
	union cm_mad *mad;
	struct cm_msg *prealloc;
	struct cm_rx *rx;
	u32 local_qpn;
	enum cm_reason reason;
	bool recorded;
	enum ib_wc_status status;
};

const struct cm_edge *cm_edge_of(const struct cm_id *id, enum cm_input input);
int cm_apply(struct cm_id *id, enum cm_input input, struct cm_input_args *args);
int cm_lock_and_apply(struct cm_id *id, enum cm_input input, struct cm_input_args *args);

#endif
