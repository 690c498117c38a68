// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The order in which kicked QPs get a CPU. Each user has a run queue on each CPU. irq_poll
 * serves a CPU's run queues round robin, and a run queue serves its QPs round robin, so a user
 * with a thousand busy QPs gets as much of the softirq as a user with one.
 */
#include <linux/delay.h>
#include <linux/irq_poll.h>

#include "shca.h"

/* The bits of qp->sched. */
#define SHCA_QP_SCHEDULED	BIT(0)	/* On a run queue, being served, or stopped */
#define SHCA_QP_MISSED		BIT(1)	/* Kicked since it was last served */

struct shca_runqueue {
	struct irq_poll poll;
	/* Guards the list, and keeps the poll scheduled while the list is not empty. */
	spinlock_t lock;
	struct list_head qps;
};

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

/* Kick from any context, and where softirqs can run, spare the QP the wait for ksoftirqd. */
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

/* Wait for the QP's last turn. Kicks after that do nothing, and do not touch its user. */
void shca_sched_stop(struct shca_qp *qp)
{
	while (atomic_cmpxchg(&qp->sched, 0, SHCA_QP_SCHEDULED))
		usleep_range(500, 1000);
}

/* Put @again, if any, at the tail, and take the head. An empty queue's poll is complete. */
static struct shca_qp *shca_runqueue_next(struct shca_runqueue *queue, struct shca_qp *again,
					  bool take)
{
	unsigned long flags;
	struct shca_qp *qp;

	spin_lock_irqsave(&queue->lock, flags);
	if (again)
		list_add_tail(&again->sched_node, &queue->qps);
	qp = list_first_entry_or_null(&queue->qps, struct shca_qp, sched_node);
	if (!qp)
		irq_poll_complete(&queue->poll);
	else if (take)
		list_del(&qp->sched_node);
	spin_unlock_irqrestore(&queue->lock, flags);
	return qp;
}

/* Returning @weight moves the queue behind the CPU's others. */
static int shca_runqueue_poll(struct irq_poll *poll, int weight)
{
	struct shca_runqueue *queue = container_of(poll, struct shca_runqueue, poll);
	struct shca_qp *qp = NULL;
	int spent = 0, cost;

	while ((qp = shca_runqueue_next(queue, qp, spent < weight))) {
		if (spent >= weight)
			return weight;
		/* What a kick was for is seen by this turn, or the kick by the exchange below. */
		atomic_fetch_andnot(SHCA_QP_MISSED, &qp->sched);
		cost = shca_qp_poll(qp);
		spent += max(cost, 1);
		if (cost < SHCA_TX_BUDGET &&
		    atomic_cmpxchg(&qp->sched, SHCA_QP_SCHEDULED, 0) == SHCA_QP_SCHEDULED)
			qp = NULL;
	}
	return min(spent, weight - 1);
}

struct shca_runqueue __percpu *shca_runqueues_alloc(void)
{
	struct shca_runqueue __percpu *queues = alloc_percpu(struct shca_runqueue);
	int cpu;

	if (!queues)
		return NULL;
	for_each_possible_cpu(cpu) {
		struct shca_runqueue *queue = per_cpu_ptr(queues, cpu);

		irq_poll_init(&queue->poll, SHCA_TX_BUDGET, shca_runqueue_poll);
		spin_lock_init(&queue->lock);
		INIT_LIST_HEAD(&queue->qps);
	}
	return queues;
}

/* All of the user's QPs have been stopped. */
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
