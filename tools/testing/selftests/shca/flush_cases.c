// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* FLUSH, which rdma-core has from 45 on. */
#include "ends.h"

#define GLOBAL	IBV_FLUSH_GLOBAL
#define RANGE	IBV_FLUSH_RANGE

static void pair_for_flushing(int qp_access)
{
	struct ibv_qp_init_attr_ex init = {
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.send_ops_flags = IBV_QP_EX_WITH_FLUSH,
		.pd = a.pd,
		.send_cq = a.cq,
		.recv_cq = a.cq,
		.cap = { 1, 1, 1, 1 },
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

CASE(a_flush_is_checked)
{
	const int allowed = IBV_ACCESS_FLUSH_GLOBAL;
	struct ibv_mr *mr = ibv_reg_mr(b.pd, b.bytes, 100, allowed);
	const struct {
		int qp_access;
		struct ibv_mr *mr;
		int length, placement, level, status;
	} tries[] = {
		{ allowed, mr, 100, GLOBAL, RANGE, IBV_WC_SUCCESS },
		{ allowed, mr, 101, GLOBAL, IBV_FLUSH_MR, IBV_WC_SUCCESS },
		{ allowed, mr, 101, GLOBAL, RANGE, IBV_WC_REM_ACCESS_ERR },
		{ allowed, b.mr, 100, GLOBAL, RANGE, IBV_WC_REM_ACCESS_ERR },
		{ allowed, mr, 100, IBV_FLUSH_PERSISTENT, RANGE, IBV_WC_REM_ACCESS_ERR },
		{ REMOTE, mr, 100, GLOBAL, RANGE, IBV_WC_REM_INV_REQ_ERR },
		{ allowed, mr, 100, GLOBAL | 0x10, RANGE, IBV_WC_LOC_QP_OP_ERR },
		{ allowed, mr, 100, GLOBAL, 4, IBV_WC_LOC_QP_OP_ERR },
	};

	CHECK(mr);
	for (size_t i = 0; i < ARRAY_SIZE(tries); i++) {
		struct ibv_qp_ex *qp;

		pair_for_flushing(tries[i].qp_access);
		qp = ibv_qp_to_qp_ex(a.qp);
		ibv_wr_start(qp);
		qp->wr_flags = IBV_SEND_SIGNALED;
		ibv_wr_flush(qp, tries[i].mr->rkey, (uintptr_t)b.bytes, tries[i].length,
			     tries[i].placement, tries[i].level);
		OK(ibv_wr_complete(qp));
		EQUAL(next_wc(&a).status, tries[i].status);
	}
}
