// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Looking up an XRC SRQ by its number. An XRC target QP has no SRQ, PD or CQ of its own. For
 * each packet it gets a reference to the SRQ that the packet names, and acts as an RC responder
 * with that SRQ's PD and CQ. It never holds the reference between packets, because the SRQ's
 * process may exit at any time.
 */
#include "cq.h"
#include "device.h"
#include "qp.h"
#include "srq.h"
#include "wire.h"
#include "xrc.h"

/*
 * Give an XRC SRQ its number. Numbers are allocated cyclically, so that a message in progress
 * cannot mistake a new SRQ for one that was destroyed.
 */
int shca_xrc_srq_add(struct shca_srq *srq)
{
	struct shca_dev *dev = to_shca_dev(srq->ib.device);
	int err;

	refcount_set(&srq->refcount, 1);
	init_completion(&srq->unused);
	err = xa_alloc_cyclic_bh(&dev->xrc_srqs, &srq->ib.ext.xrc.srq_num, srq,
				 XA_LIMIT(1, SHCA_24_BITS), &dev->next_srqn, GFP_KERNEL);
	return min(err, 0);
}

static void shca_xrc_srq_put(struct shca_srq *srq)
{
	if (refcount_dec_and_test(&srq->refcount))
		complete(&srq->unused);
}

/* Remove the number, and sleep until every QP has finished its packet for this SRQ. */
void shca_xrc_srq_remove(struct shca_srq *srq)
{
	xa_erase_bh(&to_shca_dev(srq->ib.device)->xrc_srqs, srq->ib.ext.xrc.srq_num);
	shca_xrc_srq_put(srq);
	wait_for_completion(&srq->unused);
}

/*
 * Set the target's srq, pd and recv_cq from SRQ @number. Fails unless that SRQ is in the QP's XRC
 * domain. The caller holds the QP's lock.
 */
bool shca_xrc_tgt_get_srq(struct shca_qp *qp, u32 number)
{
	struct xarray *srqs = &qp->dev->xrc_srqs;
	struct shca_srq *srq;

	xa_lock(srqs);
	srq = xa_load(srqs, number);
	if (srq && srq->ib.ext.xrc.xrcd == qp->xrcd) {
		refcount_inc(&srq->refcount);
		qp->srq = srq;
		qp->pd = srq->ib.pd;
		qp->recv_cq = to_shca_cq(srq->ib.ext.cq);
	}
	xa_unlock(srqs);
	return qp->srq;
}

void shca_xrc_tgt_put_srq(struct shca_qp *qp)
{
	if (qp->srq)
		shca_xrc_srq_put(qp->srq);
	qp->srq = NULL;
	qp->pd = NULL;
	qp->recv_cq = NULL;
}
