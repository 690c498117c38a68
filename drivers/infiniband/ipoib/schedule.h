/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Events and tasks for the worker. */
#ifndef IPOIB_SCHEDULE_H
#define IPOIB_SCHEDULE_H

#include <linux/list.h>
#include <linux/workqueue.h>

struct ib_cq;
struct ipoib_priv;

/* Bits of priv->pending_events. */
enum ipoib_event {
	IPOIB_EV_PORT,
	IPOIB_EV_SM_CHANGE,
	IPOIB_EV_MC_LIST,
	IPOIB_EV_TICK,
	IPOIB_EV_UD_SEND_ERROR,
	IPOIB_EV_RESTART,
};

/* Something that the owner advances whenever it is due. */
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
void ipoib_task_schedule(struct ipoib_priv *priv, struct ipoib_task *task);
void ipoib_napi_schedule(struct ib_cq *cq, void *context);
void ipoib_napi_schedule_tx(struct ib_cq *cq, void *context);

#endif
