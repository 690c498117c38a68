// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Scheduling the worker and NAPI. */
#include "priv.h"
#include "schedule.h"

/* The first carries I/O for the file systems above us, so only the second may take RTNL. */
struct workqueue_struct *ipoib_wq, *ipoib_rtnl_wq;

/* From any context. */
void ipoib_post_event(struct ipoib_priv *priv, enum ipoib_event event)
{
	set_bit(event, &priv->pending_events);
	queue_work(ipoib_wq, &priv->work);
}

void ipoib_task_schedule(struct ipoib_priv *priv, struct ipoib_task *task)
{
	lockdep_assert_held(&priv->lock);
	if (!list_empty(&task->node))
		return;
	list_add_tail(&task->node, &priv->scheduled);
	queue_work(ipoib_wq, &priv->work);
}

/* From any context. */
void ipoib_napi_schedule(struct ib_cq *cq, void *context)
{
	struct ipoib_priv *priv = context;

	napi_schedule(&priv->napi);
}

/* The same, and have it look at the sends. */
void ipoib_napi_schedule_tx(struct ib_cq *cq, void *context)
{
	struct ipoib_priv *priv = context;

	WRITE_ONCE(priv->tx_poll_pending, true);
	napi_schedule(&priv->napi);
}
