/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The module's parameters and workqueues, and its lock order.
 *
 * Locks nest only from left to right:
 *
 *	id table -> cm_id.lock -> cm_dev.lock
 *	            cm_id.lock -> cm_peer.lock -> cm_port.lock
 *	          peer table ---> cm_peer.lock -> the MAD layer's locks
 *
 * All but the tables' disable interrupts, because consumers call from QP event
 * handlers. No two locks of one kind are held together, and none is held
 * during a consumer's callback. The failure list's lock is innermost.
 *
 * Posting takes drivers' locks that, on rxe, are not safe against interrupts.
 * So our own timers take none of these locks, and leave that to work items.
 */
#ifndef CM_MAIN_H
#define CM_MAIN_H

#include <linux/workqueue.h>

#include <compat/compat.h>

/* The module's parameters, which may change at any time. */
struct cm_params {
	bool early_resend;
	bool resend_destroy_dreq;
	unsigned int resend_margin_ms;
	unsigned int connect_timeout_ms;
	unsigned int dead_peer_ms;
	unsigned int max_pending;
	unsigned int max_peers;
	unsigned int max_remembered;
};

#define CM_PARAM_DEFAULTS {		\
	.early_resend = true,		\
	.resend_destroy_dreq = true,	\
	.resend_margin_ms = 10,		\
	.max_pending = 65536,		\
	.max_peers = 65536,		\
	.max_remembered = 65536,	\
}

extern struct cm_params cm_params;

#define cm_param(name)	READ_ONCE(cm_params.name)

extern struct workqueue_struct *cm_event_wq;
extern struct workqueue_struct *cm_slow_wq;
extern struct workqueue_struct *cm_timer_wq;

#endif
