/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Posting MADs to a port's agent. */
#ifndef CM_POST_H
#define CM_POST_H

#include <linux/timer.h>

#include <compat/compat.h>

#include "wire.h"

struct cm_av;
struct cm_peer;
struct ib_mad_send_buf;

/* How a posted MAD is counted. CM_RETRY adds to cm_tx_retries as well as to cm_tx_msgs. */
enum cm_send_kind {
	CM_FIRST,
	CM_RETRY,
};

void cm_port_watchdog(struct timer_list *timer);
void cm_port_free_send(struct ib_mad_send_buf *buf);
bool cm_post_may_retry(struct cm_peer *peer, int err, ktime_t now);
void cm_port_count_send(struct cm_peer *peer, const union cm_mad *mad, enum cm_send_kind kind);
int cm_port_post_mad(struct cm_av *to, u32 qpn, const union cm_mad *mad, bool is_retry);
int cm_port_post(struct cm_av *to, u32 qpn, const union cm_mad *mad, enum cm_send_kind kind);

#endif
