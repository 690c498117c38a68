/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* FLUSH, which rdma-core has from 45 on. */
#ifndef FLUSH_H
#define FLUSH_H

#include "ends.h"

#define GLOBAL		IBV_FLUSH_GLOBAL
#define PERSISTENT	IBV_FLUSH_PERSISTENT
#define RANGE		IBV_FLUSH_RANGE

static inline void pair_for_flushing(int qp_access)
{
	struct ibv_qp_init_attr_ex init = {
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.send_ops_flags = IBV_QP_EX_WITH_FLUSH,
		.pd = a.pd,
		.send_cq = a.cq,
		.recv_cq = a.cq,
		.cap = { 1, 1, 3, 3 },
		.qp_type = IBV_QPT_RC,
	};

	if (a.qp)
		OK(ibv_destroy_qp(a.qp));
	CHECK(a.qp = ibv_create_qp_ex(a.context, &init));
	qp_create(&b, IBV_QPT_RC);
	params.qp_access_flags = qp_access;
	qp_to_rtr(&a, b.address, b.qp->qp_num);
	qp_to_rtr(&b, a.address, a.qp->qp_num);
	qp_to_rts(&a);
}

/* Returns the status of a FLUSH from the start of @mr. */
static inline int flush(const struct ibv_mr *mr, int length, int placement, int level)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(a.qp);

	ibv_wr_start(qp);
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_flush(qp, mr->rkey, (uintptr_t)mr->addr, length, placement, level);
	OK(ibv_wr_complete(qp));
	return next_wc(&a).status;
}

#endif
