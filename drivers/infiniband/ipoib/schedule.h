/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Events and tasks: how callbacks and the data path hand work to an interface's worker. */
#ifndef IPOIB_SCHEDULE_H
#define IPOIB_SCHEDULE_H

#include <linux/list.h>
#include <linux/workqueue.h>

struct ib_cq;
struct ipoib_priv;

/**
 * enum ipoib_event - Bit numbers in &ipoib_priv.pending_events
 * @IPOIB_EV_PORT: the port's state, LID, GIDs or P_Keys may have changed
 * @IPOIB_EV_SM_CHANGE: the subnet manager may be a new one, so paths may be stale
 * @IPOIB_EV_MC_LIST: the netdev's multicast list must be scanned again
 * @IPOIB_EV_TICK: check the timeouts; posted once a second
 * @IPOIB_EV_UD_SEND_ERROR: a send failed on the UD QP, which must be moved back to RTS
 * @IPOIB_EV_RESTART: a QP has stalled or a shared ring is empty; stop and start the interface
 */
enum ipoib_event {
	IPOIB_EV_PORT,
	IPOIB_EV_SM_CHANGE,
	IPOIB_EV_MC_LIST,
	IPOIB_EV_TICK,
	IPOIB_EV_UD_SEND_ERROR,
	IPOIB_EV_RESTART,
};

/**
 * struct ipoib_task - The part of a destination or a connection that the worker schedules
 * @node: entry in &ipoib_priv.scheduled, or in &ipoib_account.throttled_joins, or else empty. Under
 *   priv->lock.
 * @run: does what the object's state calls for, and may free it. The worker calls it with
 *   priv->mutex held and no spinlock.
 */
struct ipoib_task {
	struct list_head node;
	void (*run)(struct ipoib_priv *priv, struct ipoib_task *task);
};

static inline void ipoib_task_init(struct ipoib_task *task,
				   void (*run)(struct ipoib_priv *, struct ipoib_task *))
{
	INIT_LIST_HEAD(&task->node);
	task->run = run;
}

extern struct workqueue_struct *ipoib_wq, *ipoib_rtnl_wq;

void ipoib_post_event(struct ipoib_priv *priv, enum ipoib_event event);
void ipoib_rtnl_work_schedule(struct ipoib_priv *priv, struct work_struct *work);
void ipoib_task_schedule(struct ipoib_priv *priv, struct ipoib_task *task);
void ipoib_napi_schedule(struct ib_cq *cq, void *context);
void ipoib_napi_schedule_tx(struct ib_cq *cq, void *context);

#endif
