/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Posting MADs. */
#ifndef CM_POST_H
#define CM_POST_H

#include <linux/timer.h>

#include <compat/compat.h>

#include "wire.h"

struct cm_av;
struct ib_mad_send_buf;

/* Every send says which it is; nothing infers it. */
enum cm_send_kind {
	CM_FIRST,
	CM_RETRY,
};

void cm_port_watchdog(struct timer_list *timer);
void cm_port_free_send(struct ib_mad_send_buf *buf);
int cm_port_post(struct cm_av *to, u32 qpn, const union cm_mad *mad, enum cm_send_kind kind);

#endif
