/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Incoming REQs and SIDR REQs. */
#ifndef CM_PASSIVE_H
#define CM_PASSIVE_H

struct cm_id;
struct cm_rx;

void cm_passive_reject_queued(struct cm_id *listener, struct cm_rx *rx);
void cm_passive_receive(struct cm_rx *rx);
int cm_passive_deliver(struct cm_id *listener, struct cm_rx *rx);

#endif
