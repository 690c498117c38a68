// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Page faults of QPs on on-demand MRs. A softirq cannot sleep, so a copy that finds no page is
 * aborted, a worker faults the page in, and the QP's next tx pass retries the packet. A packet
 * to be sent is built again. A received packet waits in qp->pfault.backlog, and later packets
 * queue behind it. A QP has at most one fault pending.
 *
 * A fault can take as long as the process's file system likes. Each user therefore has 8
 * workers of its own, and destroying a QP or an MR never waits for a fault.
 */
#include "odp.h"
#include "pfault.h"
#include "qp.h"
#include "region.h"
#include "sched.h"
#include "stats.h"
#include "tx.h"
#include "user.h"

static struct workqueue_struct *shca_pfault_wq;
/* Guards each user's workers and pending_pfaults, and each QP's pfault.node. */
static DEFINE_SPINLOCK(shca_pfault_lock);

/* End a QP's fault and schedule the QP. The caller holds shca_pfault_lock. */
static void shca_pfault_complete(struct shca_qp *qp, bool failed)
{
	list_del_init(&qp->pfault.node);
	/* Pairs with shca_pfault_state(). After this store the QP may rewrite pfault.range. */
	smp_store_release(&qp->pfault.state, failed ? SHCA_PFAULT_FAILED : SHCA_PFAULT_IDLE);
	shca_qp_schedule(qp);
}

/*
 * A worker: resolve the user's pending faults, oldest first. It sleeps, holding a reference to
 * the MR but none to the QP.
 */
static void shca_pfault_work(struct work_struct *work)
{
	struct shca_pfault_worker *worker = container_of(work, struct shca_pfault_worker, work);
	struct shca_user *user = worker->user;
	LIST_HEAD(in_progress);

	spin_lock_bh(&shca_pfault_lock);
	while (!list_empty(&user->pending_pfaults)) {
		struct shca_qp *qp = list_first_entry(&user->pending_pfaults, struct shca_qp,
						      pfault.node);
		struct shca_pfault_range range = qp->pfault.range;
		long pages;

		list_move(&qp->pfault.node, &in_progress);
		refcount_inc(&range.mr->refcount);
		spin_unlock_bh(&shca_pfault_lock);
		pages = shca_odp_fault(range.mr->odp, range.addr, range.length,
				       range.write ? FOLL_WRITE : 0);
		shca_region_put(range.mr);
		spin_lock_bh(&shca_pfault_lock);
		/* A QP that was reset has left the list, and may be gone. */
		if (!list_empty(&in_progress))
			shca_pfault_complete(qp, pages < 0);
	}
	worker->user = NULL;
	spin_unlock_bh(&shca_pfault_lock);
	shca_user_put(user);
}

/* Start an idle worker. If all 8 are busy, the first that finishes takes the new fault. */
static void shca_pfault_wake_worker(struct shca_user *user)
{
	struct shca_pfault_worker *worker;

	for (worker = user->pfault_workers;
	     worker < user->pfault_workers + SHCA_PFAULT_WORKERS; worker++) {
		if (worker->user)
			continue;
		worker->user = shca_user_get(user);
		queue_work(shca_pfault_wq, &worker->work);
		return;
	}
}

/*
 * Start a page fault for @qp. Returns false if a fault on the same page has just failed. If the
 * QP already has a fault pending, this does nothing: its retry will meet the page again.
 *
 * Context: The caller holds the QP's lock and the MR's read lock.
 */
bool shca_pfault_schedule(struct shca_qp *qp, const struct shca_pfault_range *range)
{
	enum shca_pfault_state state = shca_pfault_state(qp);
	struct shca_pfault_range *last = &qp->pfault.range;

	if (state == SHCA_PFAULT_PENDING)
		return true;
	if (state == SHCA_PFAULT_FAILED && last->mr == range->mr && last->write == range->write &&
	    PAGE_ALIGN_DOWN(last->addr) == PAGE_ALIGN_DOWN(range->addr))
		return false;
	shca_count(qp->port, SHCA_PAGE_FAULTS, 1);
	*last = *range;
	spin_lock(&shca_pfault_lock);
	WRITE_ONCE(qp->pfault.state, SHCA_PFAULT_PENDING);
	list_add_tail(&qp->pfault.node, &range->mr->charge.user->pending_pfaults);
	shca_pfault_wake_worker(range->mr->charge.user);
	spin_unlock(&shca_pfault_lock);
	return true;
}

/* Forget a failed fault after one tx pass has seen it, since the process may yet map the page. */
void shca_pfault_end_pass(const struct shca_tx *tx)
{
	if (tx->pfault_failed && shca_pfault_state(tx->qp) == SHCA_PFAULT_FAILED)
		WRITE_ONCE(tx->qp->pfault.state, SHCA_PFAULT_IDLE);
}

/* Abandon the QP's fault. No worker touches the QP afterwards. The caller holds the QP's lock. */
void shca_pfault_reset(struct shca_qp *qp)
{
	spin_lock(&shca_pfault_lock);
	list_del_init(&qp->pfault.node);
	WRITE_ONCE(qp->pfault.state, SHCA_PFAULT_IDLE);
	spin_unlock(&shca_pfault_lock);
}

/*
 * End the faults that wait for a worker on an MR that is being deregistered. Their QPs retry, and
 * find that the key is no longer valid.
 */
void shca_pfault_cancel(struct shca_region *mr)
{
	struct shca_qp *qp, *next;

	spin_lock_bh(&shca_pfault_lock);
	list_for_each_entry_safe(qp, next, &mr->charge.user->pending_pfaults, pfault.node) {
		if (qp->pfault.range.mr == mr)
			shca_pfault_complete(qp, false);
	}
	spin_unlock_bh(&shca_pfault_lock);
}

void shca_pfault_init_qp(struct shca_qp *qp)
{
	INIT_LIST_HEAD(&qp->pfault.node);
	__skb_queue_head_init(&qp->pfault.backlog);
}

void shca_pfault_init_user(struct shca_user *user)
{
	int i;

	INIT_LIST_HEAD(&user->pending_pfaults);
	for (i = 0; i < SHCA_PFAULT_WORKERS; i++)
		INIT_WORK(&user->pfault_workers[i].work, shca_pfault_work);
}

int shca_pfault_init(void)
{
	shca_pfault_wq = alloc_workqueue("shca_paging", WQ_UNBOUND, WQ_MAX_ACTIVE);
	return shca_pfault_wq ? 0 : -ENOMEM;
}

void shca_pfault_cleanup(void)
{
	destroy_workqueue(shca_pfault_wq);
}
