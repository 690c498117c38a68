// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The timewait timer. An id stays in IB_CM_TIMEWAIT for the ACK timeout of its path. Most ids
 * are destroyed before that, so a device has one delayed work item for all of them, under the
 * device's lock.
 */
#include "apply.h"
#include "device.h"
#include "fsm.h"
#include "id.h"
#include "main.h"
#include "timewait.h"
#include "timing.h"

static void cm_timewait_arm(struct cm_dev *dev, ktime_t at, ktime_t now)
{
	lockdep_assert_held(&dev->lock);
	if (at >= dev->timewait_at)
		return;
	dev->timewait_at = at;
	mod_delayed_work(cm_timer_wq, &dev->timewait_work, nsecs_to_jiffies(at - now) + 1);
}

/*
 * Start the timer of @id. It must have left the remote QP table, whose node is in a union with
 * the timer's.
 */
void cm_timewait_enter(struct cm_id *id)
{
	struct cm_dev *dev = id->dev;
	ktime_t now = ktime_get();

	lockdep_assert_held(&id->lock);
	timerqueue_init(&id->timewait);
	id->timewait.expires = ktime_add_ms(now, cm_exponent_ms(id->av.ack_timeout));

	spin_lock(&dev->lock);
	timerqueue_add(&dev->timewaits, &id->timewait);
	WRITE_ONCE(id->in_timewait, true);
	cm_timewait_arm(dev, id->timewait.expires, now);
	spin_unlock(&dev->lock);
}

static void cm_timewait_remove(struct cm_id *id)
{
	lockdep_assert_held(&id->dev->lock);
	if (id->in_timewait)
		timerqueue_del(&id->dev->timewaits, &id->timewait);
	WRITE_ONCE(id->in_timewait, false);
}

/* Stop the timer of @id. The id is closed, so the timer cannot be started again. */
void cm_timewait_cancel(struct cm_id *id)
{
	if (!READ_ONCE(id->in_timewait))
		return;
	spin_lock_irq(&id->dev->lock);
	cm_timewait_remove(id);
	spin_unlock_irq(&id->dev->lock);
}

/* Returns an expired id with a reference; or NULL, after arming the work for the next expiry. */
static struct cm_id *cm_timewait_next(struct cm_dev *dev)
{
	struct timerqueue_node *node;
	ktime_t now = ktime_get();
	struct cm_id *id = NULL;

	spin_lock_irq(&dev->lock);
	node = timerqueue_getnext(&dev->timewaits);
	if (node && node->expires <= now) {
		id = cm_id_get(container_of(node, struct cm_id, timewait));
		cm_timewait_remove(id);
	} else {
		dev->timewait_at = KTIME_MAX;
		if (node)
			cm_timewait_arm(dev, node->expires, now);
	}
	spin_unlock_irq(&dev->lock);
	return id;
}

static void cm_timewait_work(struct work_struct *work)
{
	struct cm_dev *dev = container_of(work, struct cm_dev, timewait_work.work);
	struct cm_id *id;

	while ((id = cm_timewait_next(dev))) {
		struct cm_input_args args = {};

		cm_lock_and_apply(id, CM_IN_TIMEWAIT_OVER, &args);
		cm_id_put(id);
		cond_resched();
	}
}

void cm_timewait_init(struct cm_dev *dev)
{
	timerqueue_init_head(&dev->timewaits);
	dev->timewait_at = KTIME_MAX;
	INIT_DELAYED_WORK(&dev->timewait_work, cm_timewait_work);
}
