// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The softirq that runs scheduled QPs. Each user has a run queue on each CPU. irq_poll serves a
 * CPU's run queues round robin, and a run queue serves its QPs round robin, so a user with
 * 1,000 busy QPs gets the same share of the softirq as a user with one. sched.c puts QPs on the
 * queues.
 *
 * A QP is polled on one CPU at a time.
 */
#include "qp.h"
#include "rx.h"
#include "sched.h"
#include "tx.h"

/*
 * Run a scheduled QP: its tx pass, then its loopback packets, then its asynchronous events.
 * Returns the budget spent, including 1 for each loopback packet.
 */
static int shca_qp_poll(struct shca_qp *qp)
{
	int spent = shca_tx_pass(qp);

	spent += shca_loopback_deliver(qp);
	if (!READ_ONCE(qp->pending_events))
		return spent;
	if (qp->irq.hard)
		shca_irq_raise(&qp->irq);
	else
		shca_qp_report_events(&qp->irq);
	return spent;
}

/*
 * Requeue @again, if it is given, and return the first QP, which with @take leaves the queue. If
 * the queue is empty, complete its irq_poll.
 */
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

/*
 * The irq_poll handler, in a softirq with no lock held. Returning @weight puts this queue behind
 * the other users' queues on the CPU.
 */
static int shca_runqueue_poll(struct irq_poll *poll, int weight)
{
	struct shca_runqueue *queue = container_of(poll, struct shca_runqueue, poll);
	struct shca_qp *qp = NULL;
	int spent = 0, cost;

	while ((qp = shca_runqueue_next(queue, qp, spent < weight))) {
		if (spent >= weight)
			return weight;
		/*
		 * If the QP is scheduled after this, MISSED is set again, the cmpxchg below
		 * fails, and the QP is requeued.
		 */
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
