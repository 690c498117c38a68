// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The consuming side of receive queues: fetching, completing and flushing receives, from a QP's
 * own queue or from an SRQ. post.c and the provider fill the queues.
 *
 * A QP has at most one current receive, which is copied out of the ring into qp->recv. Every
 * function that takes a QP is called under its lock.
 */
#include "cq.h"
#include "mem.h"
#include "qp.h"
#include "ring.h"
#include "rq.h"
#include "srq.h"
#include "wire.h"
#include "xrc.h"

void shca_rq_init(struct shca_rq *rq, u32 entries, u32 max_sge)
{
	spin_lock_init(&rq->lock);
	rq->max_sge = max_sge;
	shca_ring_init(&rq->ring, entries, struct_size_t(struct shca_recv_entry, sge, max_sge));
}

/* Copy the oldest receive into qp->recv. Returns how many were posted, including that one. */
static u32 shca_rq_pop(struct shca_qp *qp, struct shca_rq *rq)
{
	u32 pending = shca_ring_pending(qp->port, &rq->ring, rq->tail);

	if (!pending)
		return 0;
	unsafe_memcpy(&qp->recv, shca_ring_slot(&rq->ring, rq->tail), rq->ring.stride,
		      /* The QP was allocated with room for the SGEs. */);
	/* Pairs with the producer's acquire, before it fills the slot again. */
	smp_store_release(&rq->ring.header->tail, ++rq->tail);
	return pending;
}

static bool shca_srq_pop(struct shca_qp *qp, struct shca_srq *srq)
{
	unsigned long flags;
	u32 pending;

	spin_lock_irqsave(&srq->rq.lock, flags);
	pending = shca_rq_pop(qp, &srq->rq);
	if (pending && pending <= srq->limit) {
		srq->limit = 0;
		schedule_work(&srq->limit_work);
	}
	spin_unlock_irqrestore(&srq->rq.lock, flags);
	return pending;
}

/* Make sure that qp->recv holds a receive. One that a dropped message left there is used again. */
bool shca_recv_fetch(struct shca_qp *qp)
{
	if (!qp->resp.has_recv)
		qp->resp.has_recv = qp->srq ? shca_srq_pop(qp, qp->srq) : shca_rq_pop(qp, &qp->rq);
	return qp->resp.has_recv;
}

/*
 * Check the current receive's SGE count, and that it holds @length bytes. Call this before any
 * use of its SGEs, since a process wrote the count.
 */
enum ib_wc_status shca_recv_check(struct shca_qp *qp, u32 length)
{
	u64 room = 0;
	u32 i;

	if (qp->recv.count > (qp->srq ? qp->srq->rq.max_sge : qp->rq.max_sge))
		return IB_WC_LOC_QP_OP_ERR;
	for (i = 0; i < qp->recv.count; i++)
		room += qp->recv.sge[i].length;
	return length <= room ? IB_WC_SUCCESS : IB_WC_LOC_LEN_ERR;
}

struct shca_mem shca_recv_mem(struct shca_qp *qp, u32 offset)
{
	return (struct shca_mem) {
		.sge = qp->recv.sge,
		.qp = qp,
		.pd = qp->srq ? qp->srq->ib.pd : qp->pd,
		.access = IB_ACCESS_LOCAL_WRITE,
		.offset = offset,
	};
}

/* Complete the current receive with success. @last is the header of the message's last packet. */
void shca_recv_complete(struct shca_qp *qp, struct ib_wc *wc, const struct shca_hdr *last)
{
	wc->wr_id = qp->recv.wr_id;
	wc->opcode = last->op & SHCA_OP_WRITE ? IB_WC_RECV_RDMA_WITH_IMM : IB_WC_RECV;
	if (last->op & SHCA_OP_IMM) {
		wc->wc_flags |= IB_WC_WITH_IMM;
		wc->ex.imm_data = last->imm;
	} else if (last->op & SHCA_OP_INV) {
		wc->wc_flags |= IB_WC_WITH_INVALIDATE;
		wc->ex.invalidate_rkey = last->inv_key;
	}
	qp->resp.has_recv = false;
	shca_cq_add_wc(qp, qp->recv_cq, wc, last->solicited);
}

void shca_recv_fail(struct shca_qp *qp, enum ib_wc_status status)
{
	struct ib_wc wc = { .wr_id = qp->recv.wr_id, .opcode = IB_WC_RECV, .status = status };

	qp->resp.has_recv = false;
	shca_cq_add_wc(qp, qp->recv_cq, &wc, false);
}

/*
 * Flush the current receive of a QP that uses an SRQ, and raise LAST_WQE_REACHED if that is
 * pending. If the receive's XRC SRQ has been destroyed, the receive gets no completion.
 */
void shca_srq_flush(struct shca_qp *qp)
{
	if (qp->resp.has_recv && shca_qp_get_srq(qp, qp->resp.srqn))
		shca_recv_fail(qp, IB_WC_WR_FLUSH_ERR);
	shca_qp_put_srq(qp);
	qp->resp.has_recv = false;
	if (qp->report_last_wqe)
		shca_qp_queue_event(qp, IB_EVENT_QP_LAST_WQE_REACHED);
	qp->report_last_wqe = false;
}

/* Flush up to *@budget receives of a QP in ERR, and ask for a doorbell for any posted later. */
void shca_rq_flush(struct shca_qp *qp, int *budget)
{
	if (!shca_qp_has_rq(qp)) {
		if (qp->srq || qp->xrcd)
			shca_srq_flush(qp);
		return;
	}
	/* Pairs with the barrier in shca_ring_publish(), and with the provider's. */
	smp_store_mb(qp->rq.ring.header->flags, SHCA_RING_DOORBELL);
	for (; *budget > 0 && shca_recv_fetch(qp); --*budget)
		shca_recv_fail(qp, IB_WC_WR_FLUSH_ERR);
}
