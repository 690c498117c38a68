// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Scheduling a QP for a tx pass. A scheduled QP waits on a run queue of its user until poll.c
 * runs it. The bits in qp->sched keep a QP on at most one queue, and make sure that a QP which
 * is scheduled during its poll is polled again.
 */
#include <linux/delay.h>

#include "qp.h"
#include "sched.h"

/* Have shca_qp_poll() called soon. Any context may call this, under any of our locks. */
void shca_qp_schedule(struct shca_qp *qp)
{
	struct shca_runqueue *queue;
	unsigned long flags;

	if (atomic_fetch_or(SHCA_QP_SCHEDULED | SHCA_QP_MISSED, &qp->sched) & SHCA_QP_SCHEDULED)
		return;
	/* Any CPU's queue is correct, so the caller may migrate. */
	queue = raw_cpu_ptr(qp->charge.user->runqueues);
	spin_lock_irqsave(&queue->lock, flags);
	list_add_tail(&qp->sched_node, &queue->qps);
	irq_poll_sched(&queue->poll);
	spin_unlock_irqrestore(&queue->lock, flags);
}

/*
 * Schedule the QP from any context. In process context with interrupts on, local_bh_enable() runs
 * the softirq at once, so the QP does not wait for ksoftirqd.
 */
void shca_qp_doorbell(struct shca_qp *qp)
{
	if (in_interrupt() || irqs_disabled()) {
		shca_qp_schedule(qp);
		return;
	}
	local_bh_disable();
	shca_qp_schedule(qp);
	local_bh_enable();
}

/*
 * Sleep until the QP's last poll has ended, and leave SHCA_QP_SCHEDULED set. Scheduling the QP
 * then does nothing, and does not touch its user.
 */
void shca_sched_stop(struct shca_qp *qp)
{
	while (atomic_cmpxchg(&qp->sched, 0, SHCA_QP_SCHEDULED))
		usleep_range(500, 1000);
}

/* Free a user's run queues, after all of its QPs have been stopped. May sleep. */
void shca_runqueues_free(struct shca_runqueue __percpu *queues)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct shca_runqueue *queue = per_cpu_ptr(queues, cpu);

		irq_poll_disable(&queue->poll);
		/* A poll completes under the lock, so wait for it to let go of that. */
		spin_lock_irq(&queue->lock);
		spin_unlock_irq(&queue->lock);
	}
	free_percpu(queues);
}
