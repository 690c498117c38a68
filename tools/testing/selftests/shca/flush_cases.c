// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* FLUSH on ordinary memory. */
#include "flush.h"

CASE(a_flush_is_checked)
{
	const int allowed = IBV_ACCESS_FLUSH_GLOBAL, both = allowed | IBV_ACCESS_FLUSH_PERSISTENT;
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
		{ both, mr, 100, PERSISTENT, RANGE, IBV_WC_REM_ACCESS_ERR },
		{ both, mr, 100, GLOBAL | PERSISTENT, RANGE, IBV_WC_REM_ACCESS_ERR },
		{ allowed, mr, 100, PERSISTENT, RANGE, IBV_WC_REM_INV_REQ_ERR },
		{ both, mr, 100, GLOBAL | 4, RANGE, IBV_WC_REM_INV_REQ_ERR },
		{ REMOTE, mr, 100, GLOBAL, RANGE, IBV_WC_REM_INV_REQ_ERR },
		{ allowed, mr, 100, GLOBAL | 0x10, RANGE, IBV_WC_LOC_QP_OP_ERR },
		{ allowed, mr, 100, GLOBAL, 4, IBV_WC_LOC_QP_OP_ERR },
	};

	CHECK(mr);
	for (size_t i = 0; i < ARRAY_SIZE(tries); i++) {
		pair_for_flushing(tries[i].qp_access);
		EQUAL(flush(tries[i].mr, tries[i].length, tries[i].placement, tries[i].level),
		      tries[i].status);
	}
}

CASE(ordinary_memory_is_not_taken_for_persistent)
{
	const int access = ALL_ACCESS | IBV_ACCESS_FLUSH_PERSISTENT;
	struct ibv_send_wr *wr;
	struct ibv_mr *mr;

	CHECK(!ibv_reg_mr(b.pd, b.bytes, 100, access));
	EQUAL(errno, EINVAL);
	CHECK(mr = ibv_reg_mr(b.pd, b.bytes, 100, ALL_ACCESS));
	CHECK(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, access));

	CHECK(mr = ibv_reg_mr(b.pd, b.bytes, 100, access | IBV_ACCESS_ON_DEMAND));
	pair(IBV_QPT_RC);
	wr = request(IBV_WR_RDMA_WRITE, 0, 100);
	wr->wr.rdma.rkey = mr->rkey;
	post(&a, wr);
	COMPLETES(&a, REM_ACCESS_ERR);
}
