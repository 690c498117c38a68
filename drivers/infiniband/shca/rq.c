// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Receive queues, a QP's own or shared, and the receive that a QP has taken from one. */
#include "shca.h"

void shca_rq_init(struct shca_rq *rq, u32 entries, u32 max_sge)
{
	spin_lock_init(&rq->lock);
	rq->max_sge = max_sge;
	shca_ring_init(&rq->ring, entries, struct_size_t(struct shca_recv_entry, sge, max_sge));
}

/* Returns how many receives there were. */
static u32 shca_rq_pop(struct shca_qp *qp, struct shca_rq *rq)
{
	u32 pending = shca_ring_pending(qp->dev, &rq->ring, rq->tail);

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

/* Have a receive at hand, which may be one that a dropped message left behind. */
bool shca_recv_fetch(struct shca_qp *qp)
{
	if (!qp->resp.has_recv)
		qp->resp.has_recv = qp->srq ? shca_srq_pop(qp, qp->srq) : shca_rq_pop(qp, &qp->rq);
	return qp->resp.has_recv;
}

/* Whether the receive holds @length bytes. Must come before any use of its SGEs. */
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

/* @last is the header of the message's last packet. */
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

/* A receive of an XRC SRQ that has gone is nobody's. */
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

static int shca_rq_push(struct shca_rq *rq, u32 head, const struct ib_recv_wr *wr)
{
	struct shca_recv_entry *entry = shca_ring_slot(&rq->ring, head);

	if ((u32)wr->num_sge > rq->max_sge)
		return -EINVAL;
	if (shca_ring_is_full(&rq->ring, head))
		return -ENOMEM;
	entry->wr_id = wr->wr_id;
	entry->count = wr->num_sge;
	shca_sge_copy(entry->sge, wr->sg_list, wr->num_sge);
	return 0;
}

/* For the kernel's consumers. Sets @doorbell if the receives are to be flushed. */
int shca_rq_post(struct shca_rq *rq, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad,
		 bool *doorbell)
{
	int err = 0;
	unsigned long flags;
	u32 head;

	spin_lock_irqsave(&rq->lock, flags);
	for (head = rq->ring.header->head; wr; wr = wr->next, head++) {
		err = shca_rq_push(rq, head, wr);
		if (err) {
			*bad = wr;
			break;
		}
	}
	*doorbell = shca_ring_publish(&rq->ring, head);
	spin_unlock_irqrestore(&rq->lock, flags);
	return err;
}

static int shca_post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad)
{
	struct shca_qp *qp = to_shca_qp(ib);
	bool doorbell;
	int err;

	if (!shca_qp_has_rq(qp) || qp->buf->is_user || READ_ONCE(qp->state) == IB_QPS_RESET) {
		*bad = wr;
		return -EINVAL;
	}
	err = shca_rq_post(&qp->rq, wr, bad, &doorbell);
	if (doorbell)
		shca_qp_schedule(qp);
	return err;
}

const struct ib_device_ops shca_rq_ops = {
	.post_recv = shca_post_recv,
};
