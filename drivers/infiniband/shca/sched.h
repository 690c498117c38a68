/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Scheduling a QP for a tx pass, and the run queues on which it waits. */
#ifndef SHCA_SCHED_H
#define SHCA_SCHED_H

#include <linux/bits.h>
#include <linux/interrupt.h>
#include <linux/irq_poll.h>
#include <linux/spinlock.h>

struct shca_qp;

/* The bits of qp->sched. */
#define SHCA_QP_SCHEDULED	BIT(0)	/* On a run queue, being served, or stopped */
#define SHCA_QP_MISSED		BIT(1)	/* Scheduled since its last poll began */

/* The scheduled QPs of one user on one CPU. */
struct shca_runqueue {
	struct irq_poll poll;
	/* Guards the list, and keeps the poll scheduled while the list is not empty. */
	spinlock_t lock;
	struct list_head qps;
};

/* poll.c */
struct shca_runqueue __percpu *shca_runqueues_alloc(void);

/* sched.c */
void shca_qp_schedule(struct shca_qp *qp);
void shca_qp_doorbell(struct shca_qp *qp);
void shca_sched_stop(struct shca_qp *qp);
void shca_runqueues_free(struct shca_runqueue __percpu *queues);

#endif
