// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Making and destroying QPs. */
#include "shca.h"

static int shca_qp_transport(const struct shca_dev *dev, enum ib_qp_type type)
{
	switch (type) {
	case IB_QPT_RC:
		return SHCA_RC;
	case IB_QPT_UC:
		return SHCA_UC;
	case IB_QPT_UD:
	case IB_QPT_GSI:
		return SHCA_UD;
	case IB_QPT_SMI:
		return dev->is_ib ? SHCA_UD : -EOPNOTSUPP;
	default:
		return -EOPNOTSUPP;
	}
}

static int shca_qp_check(const struct ib_qp_init_attr *init)
{
	const struct ib_qp_cap *cap = &init->cap;

	if (init->create_flags || init->rwq_ind_tbl ||
	    (init->srq && init->srq->srq_type != IB_SRQT_BASIC))
		return -EOPNOTSUPP;
	if (!init->send_cq || !init->recv_cq || cap->max_send_wr > SHCA_MAX_WR ||
	    cap->max_send_sge > SHCA_MAX_SGE || cap->max_inline_data > SHCA_MAX_INLINE)
		return -EINVAL;
	if (!init->srq && (cap->max_recv_wr > SHCA_MAX_WR || cap->max_recv_sge > SHCA_MAX_SGE))
		return -EINVAL;
	return 0;
}

void shca_qp_get_cap(const struct shca_qp *qp, struct ib_qp_cap *cap)
{
	cap->max_send_wr = qp->sq.ring.slots;
	cap->max_send_sge = qp->sq.max_sge;
	cap->max_inline_data = qp->sq.max_inline;
	cap->max_recv_wr = qp->rq.ring.slots;
	cap->max_recv_sge = qp->rq.max_sge;
}

/* Forget all but what the QP was created with. It is locked. */
void shca_qp_reset(struct shca_qp *qp)
{
	struct shca_sq *sq = &qp->sq;

	WRITE_ONCE(qp->state, IB_QPS_RESET);
	kfree(qp->resp.replies);
	memset(&qp->resp, 0, sizeof(qp->resp));
	memset(&qp->req, 0, sizeof(qp->req));
	memset(&qp->attr, 0, sizeof(qp->attr));
	WRITE_ONCE(qp->events, 0);
	qp->draining = false;
	qp->pause = 0;

	scoped_guard(spinlock_irqsave, &sq->post_lock)
		shca_ring_reset(&sq->ring);
	memset_startat(sq, 0, deaf);
	if (qp->srq)
		return;
	scoped_guard(spinlock_irqsave, &qp->rq.lock)
		shca_ring_reset(&qp->rq.ring);
	qp->rq.tail = 0;
}

static struct shca_qp *shca_qp_alloc(struct ib_qp *ib, const struct ib_qp_init_attr *init,
				     u8 transport, bool for_process)
{
	struct shca_srq *srq = init->srq ? to_shca_srq(init->srq) : NULL;
	u32 recv_sges = srq ? srq->rq.max_sge : init->cap.max_recv_sge;
	struct shca_qp *qp;

	qp = kzalloc(struct_size(qp, recv.sge, recv_sges), GFP_KERNEL_ACCOUNT);
	if (!qp)
		return NULL;
	qp->dev = to_shca_dev(ib->device);
	qp->ib = ib;
	qp->pd = ib->pd;
	qp->send_cq = to_shca_cq(init->send_cq);
	qp->recv_cq = to_shca_cq(init->recv_cq);
	qp->srq = srq;
	qp->transport = transport;
	qp->sq.signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	INIT_LIST_HEAD(&qp->attachments);
	shca_engine_init(qp);
	shca_sq_plan(&qp->sq, &init->cap, transport == SHCA_UD && !for_process);
	if (!srq)
		shca_rq_plan(&qp->rq, init->cap.max_recv_wr, recv_sges);
	return qp;
}

static int shca_qp_publish(struct shca_qp *qp, enum ib_qp_type type)
{
	if (type == IB_QPT_SMI || type == IB_QPT_GSI)
		return shca_table_add_as(&qp->dev->qps, &qp->entry, type == IB_QPT_GSI);
	return shca_table_add(&qp->dev->qps, &qp->entry);
}

static int shca_create_qp(struct ib_qp *ib, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct shca_dev *dev = to_shca_dev(ib->device);
	int transport = shca_qp_transport(dev, init->qp_type), err;
	struct shca_qp *qp;

	if (transport < 0)
		return transport;
	err = shca_qp_check(init) ?: shca_take(dev, SHCA_RES_QP);
	if (err)
		return err;
	err = -ENOMEM;
	qp = shca_qp_alloc(ib, init, transport, udata);
	if (!qp)
		goto give;
	qp->sq.wqes = kvmalloc_array(qp->sq.ring.slots, shca_wqe_size(&qp->sq),
				     GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!qp->sq.wqes)
		goto free;
	qp->queues = shca_queues_create(&qp->sq.ring, qp->srq ? NULL : &qp->rq.ring, udata);
	err = PTR_ERR_OR_ZERO(qp->queues);
	if (err)
		goto free;
	err = shca_qp_publish(qp, init->qp_type);
	if (err)
		goto destroy_queues;

	to_shca_qp(ib) = qp;
	ib->qp_num = qp->entry.number;
	shca_qp_get_cap(qp, &init->cap);
	return 0;

destroy_queues:
	shca_queues_destroy(qp->queues);
free:
	kvfree(qp->sq.wqes);
	kfree(qp);
give:
	shca_give(dev, SHCA_RES_QP);
	return err;
}

static int shca_destroy_qp(struct ib_qp *ib, struct ib_udata *udata)
{
	struct shca_qp *qp = to_shca_qp(ib);

	scoped_guard(spinlock_bh, &qp->lock)
		shca_qp_reset(qp);
	shca_table_remove(&qp->dev->qps, &qp->entry);
	shca_mcast_detach_all(qp);
	shca_engine_stop(qp);
	shca_cq_forget(qp->send_cq, ib);
	shca_cq_forget(qp->recv_cq, ib);
	shca_queues_destroy(qp->queues);
	kvfree(qp->sq.wqes);
	shca_give(qp->dev, SHCA_RES_QP);
	kfree_rcu(qp, rcu);
	return 0;
}

const struct ib_device_ops shca_qp_ops = {
	.create_qp = shca_create_qp,
	.destroy_qp = shca_destroy_qp,
	INIT_RDMA_OBJ_SIZE(ib_qp, shca_qp_handle, ib),
};
