/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The module's parameters and workqueues, and its lock order.
 *
 * These spinlocks nest only from left to right:
 *
 *	cm_ids xarray -> cm_id.lock -> cm_dev.lock
 *	cm_bindings xarray -> cm_id.lock
 *	                 cm_id.lock -> cm_peer.lock -> cm_port.lock
 *	           cm_peers xarray --> cm_peer.lock -> the MAD layer's locks
 *
 * All but the three xarray locks disable interrupts, because consumers call the CM from QP event
 * handlers. No two locks of one kind are held together, and no lock is held during a consumer's
 * callback. cm_failures_lock nests inside all of them.
 *
 * Posting a MAD takes driver locks that, on rxe, are not safe against interrupts. Timer
 * functions therefore take none of the id, device, peer or port locks, and queue a work item
 * instead.
 */
#ifndef CM_MAIN_H
#define CM_MAIN_H

#include <linux/workqueue.h>

#include <compat/compat.h>

/* The module parameters. sysfs can change them at any time, so read them with cm_param(). */
struct cm_params {
	bool bundles;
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
	.bundles = true,		\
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
