// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A QP that meets an absent page of an on-demand MR. A softirq cannot wait, so the packet is
 * left undone, a worker takes the fault, and the QP's next turn tries the packet again. A packet
 * to be sent is made anew. One that has arrived is parked, and later ones queue up behind it.
 *
 * A fault lasts as long as the process's file system likes, so destroying a QP or an MR does
 * not wait for it. The worker holds a reference to each instead.
 */
#include "shca.h"

static struct workqueue_struct *shca_paging_wq;

static void shca_paging_work(struct work_struct *work)
{
	struct shca_qp *qp = container_of(work, struct shca_qp, paging.work);
	struct shca_miss *miss = &qp->paging.miss;
	long pages;

	pages = shca_odp_fault(miss->mr->odp, miss->addr, miss->length,
			       miss->write ? FOLL_WRITE : 0);
	shca_region_put(miss->mr);
	scoped_guard(spinlock_bh, &qp->lock) {
		qp->paging.busy = false;
		qp->paging.failed = pages < 0;
	}
	scoped_guard(rcu)
		shca_qp_ring(qp);
	shca_qp_put(qp);
}

/*
 * The QP is locked, and so is the MR. Returns false if the page cannot be had. A QP has one
 * fault at a time, and meets any other absent page again after that.
 */
bool shca_paging_wait(struct shca_qp *qp, const struct shca_miss *miss)
{
	struct shca_paging *paging = &qp->paging;

	if (paging->busy)
		return true;
	if (paging->failed && paging->miss.mr == miss->mr && paging->miss.write == miss->write &&
	    PAGE_ALIGN_DOWN(paging->miss.addr) == PAGE_ALIGN_DOWN(miss->addr))
		return false;
	paging->miss = *miss;
	paging->busy = true;
	paging->failed = false;
	refcount_inc(&miss->mr->users);
	refcount_inc(&qp->users);
	shca_count(qp->dev, SHCA_PAGE_FAULTS, 1);
	queue_work(shca_paging_wq, &paging->work);
	return true;
}

void shca_paging_park(struct shca_qp *qp, struct shca_packet *packet)
{
	if (!shca_packet_keep(qp, &qp->paging.parked, packet))
		shca_qp_fault(qp, SHCA_NO_HOLD);
}

void shca_paging_resume(struct shca_tx *tx)
{
	struct shca_qp *qp = tx->qp;

	while (tx->budget > 0 && shca_packet_retry(qp, &qp->paging.parked, shca_qp_take))
		tx->budget--;
}

void shca_paging_open(struct shca_qp *qp)
{
	INIT_WORK(&qp->paging.work, shca_paging_work);
	__skb_queue_head_init(&qp->paging.parked);
}

int shca_paging_init(void)
{
	shca_paging_wq = alloc_workqueue("shca_paging", WQ_UNBOUND, WQ_MAX_ACTIVE);
	return shca_paging_wq ? 0 : -ENOMEM;
}

void shca_paging_exit(void)
{
	destroy_workqueue(shca_paging_wq);
}
