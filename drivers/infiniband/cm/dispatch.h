/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Running consumers' callbacks. */
#ifndef CM_DISPATCH_H
#define CM_DISPATCH_H

struct cm_id;
struct cm_rx;

void cm_event_deliver(struct cm_id *id, struct cm_rx *direct);
void cm_event_done(struct cm_id *id, int ret);
void cm_event_init(struct cm_id *id);
void cm_event_flush(struct cm_id *id);

#endif
