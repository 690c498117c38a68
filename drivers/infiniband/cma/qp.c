// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The QP that rdma_create_qp() puts in an id's care, the attributes for a QP that the consumer
 * manages itself, and the id's Q_Key.
 *
 * This module modifies cma_id.pub.qp only under qp_lock, so rdma_destroy_qp() cannot free it
 * meanwhile.
 */
#include "device.h"
#include "id.h"
#include "mcast.h"
#include "qp.h"
#include "transport.h"

/* Set the id's Q_Key. Returns -EINVAL if @qkey is 0, or if the id already has a different one. */
int cma_set_qkey(struct cma_id *id, u32 qkey)
{
	if (!qkey || (id->qkey && id->qkey != qkey))
		return -EINVAL;
	id->qkey = qkey;
	return 0;
}

/* Give a UD id the default Q_Key of its port space, unless it already has a Q_Key. */
int cma_set_default_qkey(struct cma_id *id)
{
	struct ib_sa_mcmember_rec rec;
	int err = 0;

	if (id->qkey)
		return 0;
	if (id->pub.ps == RDMA_PS_UDP || id->pub.ps == RDMA_PS_IB) {
		id->qkey = RDMA_UDP_QKEY;
	} else if (id->pub.ps == RDMA_PS_IPOIB) {
		err = cma_lookup_broadcast_rec(id, &rec);
		if (!err)
			id->qkey = ntohl(rec.qkey);
	}
	return err;
}

/**
 * rdma_init_qp_attr() - fill in the attributes that move the id's QP to a given state
 * @pub: an id that has a device. For RTR or RTS of a connected QP, it must know the peer's QP.
 * @qp_attr: its qp_state names the state; receives the other attributes
 * @qp_attr_mask: receives the mask of the attributes that were filled in
 *
 * Return: 0 or an error.
 */
int rdma_init_qp_attr(struct rdma_cm_id *pub, struct ib_qp_attr *qp_attr, int *qp_attr_mask)
{
	struct cma_id *id = to_cma_id(pub);
	s16 timeout = READ_ONCE(id->ack_timeout), rnr_timer = READ_ONCE(id->min_rnr_timer);
	int err = id->port ? cma_cm_ops(id)->init_qp_attr(id, qp_attr, qp_attr_mask) : -EINVAL;

	if (err)
		return err;
	if (timeout != CMA_UNSET && *qp_attr_mask & IB_QP_TIMEOUT)
		qp_attr->timeout = timeout;
	if (rnr_timer != CMA_UNSET && *qp_attr_mask & IB_QP_MIN_RNR_TIMER)
		qp_attr->min_rnr_timer = rnr_timer;
	return 0;
}

/*
 * Move @qp through each state from INIT to @target. @param, unless NULL, supplies the responder
 * resources and the initiator depth.
 */
static int cma_qp_step_to(struct cma_id *id, struct ib_qp *qp, enum ib_qp_state target,
			  const struct rdma_conn_param *param)
{
	enum ib_qp_state state;
	int err = 0;

	for (state = IB_QPS_INIT; state <= target && !err; state++) {
		struct ib_qp_attr attr = { .qp_state = state };
		int mask = IB_QP_STATE | (state == IB_QPS_RTS ? IB_QP_SQ_PSN : 0);

		if (state == IB_QPS_INIT || !cma_is_ud(id))
			err = rdma_init_qp_attr(&id->pub, &attr, &mask);
		if (param && state == IB_QPS_RTR)
			attr.max_dest_rd_atomic = param->responder_resources;
		if (param && state == IB_QPS_RTS)
			attr.max_rd_atomic = param->initiator_depth;
		err = err ?: ib_modify_qp(qp, &attr, mask);
	}
	return err;
}

/* cma_qp_step_to() for the id's own QP, if it has one. Sleeps. Takes qp_lock. */
int cma_modify_qp(struct cma_id *id, enum ib_qp_state target, const struct rdma_conn_param *param)
{
	if (!READ_ONCE(id->pub.qp))
		return 0;
	guard(mutex)(&id->qp_lock);
	return id->pub.qp ? cma_qp_step_to(id, id->pub.qp, target, param) : 0;
}

/* Move the id's QP, if it has one, to the error state, which flushes it. Sleeps. Takes qp_lock. */
int cma_modify_qp_err(struct cma_id *id)
{
	struct ib_qp_attr attr;

	if (!READ_ONCE(id->pub.qp))
		return 0;
	attr = (struct ib_qp_attr) { .qp_state = IB_QPS_ERR };
	guard(mutex)(&id->qp_lock);
	return id->pub.qp ? ib_modify_qp(id->pub.qp, &attr, IB_QP_STATE) : 0;
}

/**
 * rdma_create_qp() - create a QP whose state transitions the id makes
 * @pub: an id that has a device
 * @pd: a protection domain on that device
 * @qp_init_attr: as for ib_create_qp(); its port_num is set here
 *
 * Context: sleeps.
 * Return: 0, with a connected QP in INIT or a UD QP in RTS; or an error.
 */
int rdma_create_qp(struct rdma_cm_id *pub, struct ib_pd *pd, struct ib_qp_init_attr *qp_init_attr)
{
	struct cma_id *id = to_cma_id(pub);
	struct ib_qp *qp;
	int err;

	if (pd->device != pub->device)
		return -EINVAL;
	qp_init_attr->port_num = pub->port_num;
	qp = ib_create_qp(pd, qp_init_attr);
	if (IS_ERR(qp))
		return PTR_ERR(qp);

	err = cma_qp_step_to(id, qp, cma_is_ud(id) ? IB_QPS_RTS : IB_QPS_INIT, NULL);
	if (err) {
		ib_destroy_qp(qp);
		return err;
	}
	id->qp_num = qp->qp_num;
	id->srq = qp->srq;
	guard(mutex)(&id->qp_lock);
	WRITE_ONCE(pub->qp, qp);
	return 0;
}

/**
 * rdma_destroy_qp() - destroy the QP that rdma_create_qp() created
 * @pub: the id
 *
 * Context: sleeps. May be called from the id's event handler.
 */
void rdma_destroy_qp(struct rdma_cm_id *pub)
{
	guard(mutex)(&to_cma_id(pub)->qp_lock);
	ib_destroy_qp(pub->qp);
	WRITE_ONCE(pub->qp, NULL);
}
