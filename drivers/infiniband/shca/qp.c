// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Creating, resetting and destroying QPs. A QP can be looked up only when it is fully
 * initialised. Destroying resets it first, so a packet that still finds it under RCU is
 * dropped.
 */
#include <rdma/ib_mad.h>

#include "backpressure.h"
#include "cm_proxy.h"
#include "cq.h"
#include "device.h"
#include "mcast.h"
#include "mmap.h"
#include "pfault.h"
#include "qp.h"
#include "ring.h"
#include "rq.h"
#include "rx.h"
#include "sched.h"
#include "sq.h"
#include "srq.h"
#include "table.h"
#include "tx.h"
#include "user.h"
#include "verbs.h"
#include "wire.h"

/* About what a QP takes, with its socket but without its queues. */
#define SHCA_QP_BYTES	SZ_4K

static int shca_qp_transport(const struct shca_dev *dev, enum ib_qp_type type, bool is_user)
{
	switch (type) {
	case IB_QPT_RC:
		return SHCA_RC;
	case IB_QPT_UC:
		return shca_has_quirk(dev, SHCA_QUIRK_NO_UC) ? -EOPNOTSUPP : SHCA_UC;
	case IB_QPT_UD:
		return shca_has_quirk(dev, SHCA_QUIRK_NO_UD) ? -EOPNOTSUPP : SHCA_UD;
	case IB_QPT_GSI:
		return SHCA_UD;
	case IB_QPT_SMI:
		return dev->is_ib ? SHCA_UD : -EOPNOTSUPP;
	case IB_QPT_XRC_INI:
		/* The kernel's work requests have no field for an SRQ number. */
		return dev->ib.ops.alloc_xrcd && is_user ? SHCA_XRC : -EOPNOTSUPP;
	case IB_QPT_XRC_TGT:
		return SHCA_XRC;
	default:
		return -EOPNOTSUPP;
	}
}

static int shca_qp_check(const struct shca_profile *limits, const struct ib_qp_init_attr *init,
			 bool receives)
{
	const struct ib_qp_cap *cap = &init->cap;

	if (!init->send_cq || cap->max_send_wr > limits->max_qp_wr ||
	    cap->max_send_sge > limits->max_send_sge || cap->max_inline_data > limits->max_inline)
		return -EINVAL;
	if (!receives)
		return 0;
	if (!init->recv_cq)
		return -EINVAL;
	if (init->srq)
		return init->srq->srq_type == IB_SRQT_BASIC ? 0 : -EOPNOTSUPP;
	if (cap->max_recv_wr > limits->max_qp_wr || cap->max_recv_sge > limits->max_recv_sge)
		return -EINVAL;
	return 0;
}

/* The queues are rounded up, but a program may pass @cap back to create another QP. */
void shca_qp_get_cap(const struct shca_qp *qp, struct ib_qp_cap *cap)
{
	const struct shca_profile *limits = &qp->dev->profile;

	cap->max_send_wr = min(qp->sq.ring.slots, limits->max_qp_wr);
	cap->max_send_sge = qp->sq.max_sge;
	cap->max_inline_data = min_t(u32, qp->sq.max_inline, limits->max_inline);
	cap->max_recv_wr = min(qp->rq.ring.slots, limits->max_qp_wr);
	cap->max_recv_sge = qp->rq.max_sge;
}

/* Move the QP to RESET, and clear all but what it was created with. The caller holds qp->lock. */
void shca_qp_reset(struct shca_qp *qp)
{
	struct shca_sq *sq = &qp->sq;

	/* An XRC target's current receive belongs to the SRQ's owner, so complete it. */
	if (qp->xrcd)
		shca_srq_flush(qp);
	shca_qp_apply(qp, SHCA_IN_TO_RESET);
	kfree(qp->resp.resources);
	memset(&qp->resp, 0, sizeof(qp->resp));
	qp->resp.last_read = U32_MAX;
	shca_pfault_reset(qp);
	memset(&qp->req, 0, sizeof(qp->req));
	memset(&qp->attr, 0, sizeof(qp->attr));
	WRITE_ONCE(qp->pending_events, 0);
	qp->paused_until = 0;
	memset(&qp->backpressure, 0, sizeof(qp->backpressure));
	if (qp->xrcd)
		return;

	scoped_guard(spinlock_irqsave, &sq->post_lock)
		shca_ring_reset(&sq->ring);
	memset_startat(sq, 0, doorbell_suppressed);
	if (!shca_qp_has_rq(qp))
		return;
	scoped_guard(spinlock_irqsave, &qp->rq.lock)
		shca_ring_reset(&qp->rq.ring);
	qp->rq.tail = 0;
}

static enum shca_user_type shca_qp_user_type(enum ib_qp_type type, const struct ib_udata *udata)
{
	if (!udata && (type == IB_QPT_SMI || type == IB_QPT_GSI))
		return SHCA_USER_MAD;
	/* The core passes no udata for an XRC target, though only processes can use one. */
	return shca_user_type(udata || type == IB_QPT_XRC_TGT);
}

static size_t shca_wqes_size(const struct shca_sq *sq)
{
	return sq->ring.slots * shca_wqe_size(sq);
}

/* @recv_sges is the most SGEs that a receive can have, and sizes qp->recv. */
static struct shca_qp *shca_qp_alloc(struct ib_qp *ib, u8 transport, u32 recv_sges)
{
	struct shca_qp *qp = kzalloc(struct_size(qp, recv.sge, recv_sges), GFP_KERNEL_ACCOUNT);

	if (!qp)
		return NULL;
	qp->dev = to_shca_dev(ib->device);
	qp->port = qp->dev->ports;
	qp->ib = ib;
	qp->transport = transport;
	qp->resp.last_read = U32_MAX;
	INIT_LIST_HEAD(&qp->attachments);
	__skb_queue_head_init(&qp->read_backlog);
	shca_irq_init(&qp->irq, qp->dev, shca_qp_report_events);
	shca_tx_pass_init(qp);
	shca_pfault_init_qp(qp);
	return qp;
}

static struct shca_qp *shca_qp_alloc_xrc_tgt(struct ib_qp *ib, const struct ib_qp_init_attr *init)
{
	struct shca_qp *qp = shca_qp_alloc(ib, SHCA_XRC, SHCA_MAX_SGE);

	if (!qp)
		return ERR_PTR(-ENOMEM);
	qp->xrcd = init->xrcd;
	return qp;
}

static struct shca_qp *shca_qp_alloc_with_sq(struct ib_qp *ib, const struct ib_qp_init_attr *init,
					     u8 transport, bool is_user)
{
	bool receives = transport != SHCA_XRC;
	struct shca_srq *srq = receives && init->srq ? to_shca_srq(init->srq) : NULL;
	u32 recv_sges = srq ? srq->rq.max_sge : receives ? init->cap.max_recv_sge : 0;
	int err = shca_qp_check(&to_shca_dev(ib->device)->profile, init, receives);
	struct shca_qp *qp;

	if (err)
		return ERR_PTR(err);
	qp = shca_qp_alloc(ib, transport, recv_sges);
	if (!qp)
		return ERR_PTR(-ENOMEM);
	qp->pd = ib->pd;
	qp->send_cq = to_shca_cq(init->send_cq);
	qp->recv_cq = receives ? to_shca_cq(init->recv_cq) : NULL;
	qp->srq = srq;
	qp->sq.signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	shca_sq_init(&qp->sq, &init->cap, transport == SHCA_UD && !is_user,
		     init->create_flags & IB_QP_CREATE_IPOIB_UD_LSO);
	if (receives && !srq)
		shca_rq_init(&qp->rq, init->cap.max_recv_wr, recv_sges);
	return qp;
}

/* Allocate the WQEs and the rings. An XRC target has neither. */
static int shca_qp_alloc_queues(struct shca_qp *qp, struct ib_udata *udata)
{
	if (qp->xrcd)
		return 0;
	qp->sq.wqes = kvmalloc(shca_wqes_size(&qp->sq), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!qp->sq.wqes)
		return -ENOMEM;
	qp->buf = shca_buf_alloc(&qp->sq.ring, shca_qp_has_rq(qp) ? &qp->rq.ring : NULL,
				 udata);
	if (IS_ERR(qp->buf))
		kvfree(qp->sq.wqes);
	return PTR_ERR_OR_ZERO(qp->buf);
}

static void shca_qp_free_queues(struct shca_qp *qp)
{
	if (qp->xrcd)
		return;
	shca_buf_release(qp->buf);
	kvfree(qp->sq.wqes);
}

/*
 * Give the QP its number, by which packets then find it. Each port has its own QP0 and QP1, which
 * only ib_mad creates.
 */
static int shca_qp_publish(struct shca_qp *qp, const struct ib_qp_init_attr *init)
{
	if (init->qp_type != IB_QPT_SMI && init->qp_type != IB_QPT_GSI)
		return shca_table_add(&qp->dev->qps, &qp->entry);
	if (!rdma_is_port_valid(&qp->dev->ib, init->port_num))
		return -EINVAL;
	qp->port = to_shca_port(&qp->dev->ib, init->port_num);
	qp->entry.number = init->qp_type == IB_QPT_GSI;
	if (rcu_access_pointer(qp->port->special_qps[qp->entry.number]))
		return -EEXIST;
	rcu_assign_pointer(qp->port->special_qps[qp->entry.number], qp);
	return 0;
}

static void shca_qp_unpublish(struct shca_qp *qp)
{
	if (shca_qp_is_special(qp))
		RCU_INIT_POINTER(qp->port->special_qps[qp->entry.number], NULL);
	else
		shca_table_remove(&qp->dev->qps, &qp->entry);
}

/* The flags with which a QP may be created. Only IPoIB has a use for them. */
static u32 shca_qp_create_flags(const struct shca_dev *dev, enum ib_qp_type type, bool is_user)
{
	if (type != IB_QPT_UD || is_user)
		return 0;
	return (shca_has_feature(dev, SHCA_FEATURE_UD_TSO) ? IB_QP_CREATE_IPOIB_UD_LSO : 0) |
	       (shca_has_feature(dev, SHCA_FEATURE_NETDEV_CLIENT_QP) ? IB_QP_CREATE_NETDEV_USE : 0);
}

/* Allocate what only a profile's QPs have. shca_qp_free_extras() must follow a failure too. */
static int shca_qp_alloc_extras(struct shca_qp *qp, const struct ib_qp_init_attr *init)
{
	qp->for_netdev = init->create_flags & IB_QP_CREATE_NETDEV_USE;
	if (init->create_flags & IB_QP_CREATE_IPOIB_UD_LSO) {
		qp->offload_frame = kmalloc(SHCA_MAX_MTU, GFP_KERNEL);
		return qp->offload_frame ? 0 : -ENOMEM;
	}
	if (init->qp_type == IB_QPT_GSI && qp->dev->is_ib &&
	    shca_has_quirk(qp->dev, SHCA_QUIRK_CM_PROXY)) {
		qp->cm_proxy = shca_cm_proxy_alloc();
		return qp->cm_proxy ? 0 : -ENOMEM;
	}
	if (init->qp_type == IB_QPT_GSI && shca_has_feature(qp->dev, SHCA_FEATURE_OPA)) {
		qp->sa_mad = kmalloc(IB_MGMT_MAD_SIZE, GFP_KERNEL);
		return qp->sa_mad ? 0 : -ENOMEM;
	}
	return 0;
}

static void shca_qp_free_extras(struct shca_qp *qp)
{
	kfree(qp->offload_frame);
	kfree(qp->sa_mad);
	shca_cm_proxy_free(qp->cm_proxy);
}

static int shca_create_qp(struct ib_qp *ib, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct shca_dev *dev = to_shca_dev(ib->device);
	int transport = shca_qp_transport(dev, init->qp_type, udata), err;
	struct shca_qp *qp;

	if (transport < 0 || init->rwq_ind_tbl ||
	    init->create_flags & ~shca_qp_create_flags(dev, init->qp_type, udata))
		return -EOPNOTSUPP;
	shca_firmware_command(dev);
	qp = init->qp_type == IB_QPT_XRC_TGT ? shca_qp_alloc_xrc_tgt(ib, init) :
					       shca_qp_alloc_with_sq(ib, init, transport, udata);
	if (IS_ERR(qp))
		return PTR_ERR(qp);
	err = shca_qp_alloc_extras(qp, init) ?:
	      shca_charge(&qp->charge, shca_qp_user_type(init->qp_type, udata), SHCA_RES_QP,
			  SHCA_QP_BYTES + shca_wqes_size(&qp->sq));
	if (err)
		goto free;
	err = shca_qp_alloc_queues(qp, udata);
	if (err)
		goto uncharge;
	err = shca_backpressure_init(qp);
	if (err)
		goto free_queues;
	err = shca_qp_publish(qp, init);
	if (err)
		goto cleanup_backpressure;

	to_shca_qp(ib) = qp;
	ib->qp_num = qp->entry.number;
	shca_qp_get_cap(qp, &init->cap);
	return 0;

cleanup_backpressure:
	shca_backpressure_cleanup(qp);
free_queues:
	shca_qp_free_queues(qp);
uncharge:
	shca_uncharge(&qp->charge);
free:
	shca_qp_free_extras(qp);
	kfree(qp);
	return err;
}

/*
 * Wait for the QP's timer and its last poll. The QP is in RESET, so no tx pass sets the timer
 * again.
 */
static void shca_qp_stop(struct shca_qp *qp)
{
	hrtimer_cancel(&qp->timer);
	shca_sched_stop(qp);
	shca_irq_stop(&qp->irq);
	/* The sends of these packets have completed with success, so deliver them. */
	local_bh_disable();
	shca_loopback_deliver(qp);
	local_bh_enable();
}

/* May sleep. The QP's memory is freed after an RCU grace period. */
static int shca_destroy_qp(struct ib_qp *ib, struct ib_udata *udata)
{
	struct shca_qp *qp = to_shca_qp(ib);

	shca_firmware_command(qp->dev);
	scoped_guard(spinlock_bh, &qp->lock)
		shca_qp_reset(qp);
	shca_qp_unpublish(qp);
	shca_mcast_detach_all(qp);
	shca_qp_stop(qp);
	shca_backpressure_cleanup(qp);
	if (qp->send_cq)
		shca_cq_clean(qp->send_cq, ib);
	if (qp->recv_cq)
		shca_cq_clean(qp->recv_cq, ib);
	shca_qp_free_queues(qp);
	shca_qp_free_extras(qp);
	shca_uncharge(&qp->charge);
	kfree_rcu(qp, rcu);
	return 0;
}

const struct ib_device_ops shca_qp_ops = {
	.create_qp = shca_create_qp,
	.destroy_qp = shca_destroy_qp,
	INIT_RDMA_OBJ_SIZE(ib_qp, shca_qp_handle, ib),
};
