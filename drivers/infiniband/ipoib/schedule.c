// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Scheduling an interface's worker and its NAPI poll. Nothing here sleeps or does the work itself,
 * so every other file may call it.
 */
#include "priv.h"
#include "schedule.h"

/*
 * The workers run on ipoib_wq. Memory reclaim may write to a file system over IPoIB, so that queue
 * has WQ_MEM_RECLAIM and its work must not take RTNL. Work that needs RTNL runs on ipoib_rtnl_wq.
 */
struct workqueue_struct *ipoib_wq, *ipoib_rtnl_wq;

/*
 * Have the worker handle @event. Repeats of an event that is still pending are merged.
 *
 * Context: Any.
 */
void ipoib_post_event(struct ipoib_priv *priv, enum ipoib_event event)
{
	set_bit(event, &priv->pending_events);
	queue_work(ipoib_wq, &priv->work);
}

/*
 * Schedule @work, which takes RTNL. ndo_uninit holds RTNL, and so cannot cancel it and wait. The
 * work has a reference to the netdev instead, which it must put before it drops RTNL:
 * rtnl_unlock() may wait for the references to an unregistered netdev.
 */
void ipoib_rtnl_work_schedule(struct ipoib_priv *priv, struct work_struct *work)
{
	if (priv->dev->reg_state != NETREG_REGISTERED)
		return;
	dev_hold(priv->dev);
	if (!queue_work(ipoib_rtnl_wq, work))
		dev_put(priv->dev);
}

/*
 * Have the worker run @task. This does nothing if the task is already scheduled, or is a throttled
 * join.
 *
 * Context: priv->lock held.
 */
void ipoib_task_schedule(struct ipoib_priv *priv, struct ipoib_task *task)
{
	lockdep_assert_held(&priv->lock);
	if (!list_empty(&task->node))
		return;
	list_add_tail(&task->node, &priv->scheduled);
	queue_work(ipoib_wq, &priv->work);
}

/*
 * Schedule NAPI. This is the receive CQ's completion handler; direct callers pass NULL for @cq.
 *
 * Context: Any.
 */
void ipoib_napi_schedule(struct ib_cq *cq, void *context)
{
	struct ipoib_priv *priv = context;

	napi_schedule(&priv->napi);
}

/*
 * Schedule NAPI, and have it poll the send CQ too. This is the send CQ's completion handler; direct
 * callers pass NULL for @cq.
 *
 * Context: Any.
 */
void ipoib_napi_schedule_tx(struct ib_cq *cq, void *context)
{
	struct ipoib_priv *priv = context;

	WRITE_ONCE(priv->tx_poll_pending, true);
	napi_schedule(&priv->napi);
}
