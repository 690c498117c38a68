// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A QP that meets an absent page of an on-demand MR. A softirq cannot wait, so the packet is
 * left undone, a pager takes the fault, and the QP's next turn tries the packet again. A packet
 * to be sent is made anew. One that has arrived is parked, and later ones queue up behind it.
 *
 * A fault lasts as long as the process's file system likes. So each user has pagers of its own,
 * and neither a QP nor an MR waits for one when it is destroyed.
 */
#include "shca.h"

#define SHCA_MAX_PARKED	1024

static struct workqueue_struct *shca_paging_wq;
/* Guards the users' pagers and lists, and each QP's place in one. */
static DEFINE_SPINLOCK(shca_paging_lock);

static void shca_paging_end(struct shca_qp *qp, bool failed)
{
	list_del_init(&qp->paging.node);
	/* Pairs with shca_paging_state(). The miss is then the QP's again. */
	smp_store_release(&qp->paging.state, failed ? SHCA_PAGING_FAILED : SHCA_PAGING_IDLE);
	shca_qp_kick(qp);
}

static void shca_pager_work(struct work_struct *work)
{
	struct shca_pager *pager = container_of(work, struct shca_pager, work);
	struct shca_user *user = pager->user;
	LIST_HEAD(serving);

	spin_lock_bh(&shca_paging_lock);
	while (!list_empty(&user->paging)) {
		struct shca_qp *qp = list_first_entry(&user->paging, struct shca_qp, paging.node);
		struct shca_miss miss = qp->paging.miss;
		long pages;

		list_move(&qp->paging.node, &serving);
		refcount_inc(&miss.mr->users);
		spin_unlock_bh(&shca_paging_lock);
		pages = shca_odp_fault(miss.mr->odp, miss.addr, miss.length,
				       miss.write ? FOLL_WRITE : 0);
		shca_region_put(miss.mr);
		spin_lock_bh(&shca_paging_lock);
		/* A QP that was reset has left the list, and may be gone. */
		if (!list_empty(&serving))
			shca_paging_end(qp, pages < 0);
	}
	pager->user = NULL;
	spin_unlock_bh(&shca_paging_lock);
	shca_user_put(user);
}

static void shca_pager_wake(struct shca_user *user)
{
	struct shca_pager *pager;

	for (pager = user->pagers; pager < user->pagers + SHCA_PAGERS; pager++) {
		if (pager->user)
			continue;
		pager->user = shca_user_get(user);
		queue_work(shca_paging_wq, &pager->work);
		return;
	}
}

/*
 * The QP is locked, and so is the MR. Returns false if the page cannot be had. A QP has one
 * fault at a time, and meets any other absent page again after that.
 */
bool shca_paging_wait(struct shca_qp *qp, const struct shca_miss *miss)
{
	enum shca_paging_state state = shca_paging_state(qp);
	struct shca_miss *last = &qp->paging.miss;

	if (state == SHCA_PAGING_WAITING)
		return true;
	if (state == SHCA_PAGING_FAILED && last->mr == miss->mr && last->write == miss->write &&
	    PAGE_ALIGN_DOWN(last->addr) == PAGE_ALIGN_DOWN(miss->addr))
		return false;
	shca_count(qp->dev, SHCA_PAGE_FAULTS, 1);
	*last = *miss;
	spin_lock(&shca_paging_lock);
	WRITE_ONCE(qp->paging.state, SHCA_PAGING_WAITING);
	list_add_tail(&qp->paging.node, &miss->mr->charge.user->paging);
	shca_pager_wake(miss->mr->charge.user);
	spin_unlock(&shca_paging_lock);
	return true;
}

void shca_paging_park(struct shca_qp *qp, struct shca_packet *packet)
{
	struct sk_buff_head *parked = &qp->paging.parked;

	if (skb_queue_len(parked) < SHCA_MAX_PARKED && shca_packet_keep(qp, parked, packet))
		return;
	if (shca_qp_is_reliable(qp) && !(packet->hdr.op & SHCA_OP_RESPONSE))
		shca_resp_overflow(qp, packet);
	else
		shca_qp_fault(qp, SHCA_NO_HOLD);
}

void shca_paging_resume(struct shca_tx *tx)
{
	struct shca_qp *qp = tx->qp;

	tx->page_failed |= shca_paging_state(qp) == SHCA_PAGING_FAILED;
	while (tx->budget > 0 && shca_packet_retry(qp, &qp->paging.parked, shca_qp_take))
		tx->budget--;
}

/* A failure holds for one turn, since the process may yet map the page. */
void shca_paging_turn_end(const struct shca_tx *tx)
{
	if (tx->page_failed && shca_paging_state(tx->qp) == SHCA_PAGING_FAILED)
		WRITE_ONCE(tx->qp->paging.state, SHCA_PAGING_IDLE);
}

/* The QP is locked. No pager touches it after this. */
void shca_paging_reset(struct shca_qp *qp)
{
	spin_lock(&shca_paging_lock);
	list_del_init(&qp->paging.node);
	WRITE_ONCE(qp->paging.state, SHCA_PAGING_IDLE);
	spin_unlock(&shca_paging_lock);
}

/* The MR's key no longer works, as the QPs that have yet to be served will find. */
void shca_paging_cancel(struct shca_region *mr)
{
	struct shca_qp *qp, *next;

	spin_lock_bh(&shca_paging_lock);
	list_for_each_entry_safe(qp, next, &mr->charge.user->paging, paging.node) {
		if (qp->paging.miss.mr == mr)
			shca_paging_end(qp, false);
	}
	spin_unlock_bh(&shca_paging_lock);
}

void shca_paging_init_qp(struct shca_qp *qp)
{
	INIT_LIST_HEAD(&qp->paging.node);
	__skb_queue_head_init(&qp->paging.parked);
}

void shca_paging_init_user(struct shca_user *user)
{
	int i;

	INIT_LIST_HEAD(&user->paging);
	for (i = 0; i < SHCA_PAGERS; i++)
		INIT_WORK(&user->pagers[i].work, shca_pager_work);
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
