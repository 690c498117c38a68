/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Completion queues: the verbs are in cq.c, and the producer's side is in completion.c. */
#ifndef SHCA_CQ_H
#define SHCA_CQ_H

#include <rdma/ib_verbs.h>

#include "irq.h"
#include "ring.h"
#include "user.h"

struct shca_buf;
struct shca_qp;

enum { SHCA_CQ_EVENT_COMP, SHCA_CQ_EVENT_ERR };

/* The fields before @lock are constant after creation, or atomic. */
struct shca_cq {
	struct ib_cq ib;
	struct shca_charge charge;
	bool timestamps;	/* It was created with SHCA_CQ_TIMESTAMPS */
	ktime_t clock_offset;	/* Of its creator's time namespace */
	struct shca_irq irq;	/* Calls the consumer's handlers */
	/* A bit for each SHCA_CQ_EVENT_* that @irq must report */
	unsigned long pending_events;
	spinlock_t lock;	/* Guards the fields below. Taken with interrupts off. */
	struct shca_buf *buf;
	struct shca_ring ring;
	u32 head;		/* The next slot to fill */
	bool overrun;		/* A completion was lost. Never cleared. */
};

#define to_shca_cq(cq)		container_of(cq, struct shca_cq, ib)

/* cq.c */
void shca_cq_clean(struct shca_cq *cq, const struct ib_qp *qp);

/* completion.c */
void shca_cq_queue_event(struct shca_cq *cq, int event);
void shca_cq_add_wc(struct shca_qp *qp, struct shca_cq *cq, struct ib_wc *wc, bool solicited);

/* The number of completions that wait. A process can falsify it, so check it against the slots. */
static inline u32 shca_cq_used(struct shca_cq *cq)
{
	/* Pairs with the release of the tail by a process that has read the entries. */
	return cq->head - smp_load_acquire(&cq->ring.header->tail);
}

#endif
