/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Expiring the messages of a peer. */
#ifndef CM_TIMEOUT_H
#define CM_TIMEOUT_H

#include <linux/timer.h>
#include <linux/workqueue.h>

struct cm_peer;

void cm_peer_work(struct work_struct *work);
void cm_peer_timer(struct timer_list *timer);
void cm_peer_close(struct cm_peer *peer);

#endif
