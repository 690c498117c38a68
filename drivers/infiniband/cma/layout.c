// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* No code: our id must have what stock ib_core reads, where the target kernel's reads it. */
#include "cma.h"
#include "target_layout.h"

#define CMA_KEEPS(ours, theirs) \
	static_assert(offsetof(struct cma_id, ours) == offsetof(struct stock_rdma_id, theirs))

CMA_KEEPS(pub, id);
CMA_KEEPS(stock_state, state);
CMA_KEEPS(qp_num, qp_num);
CMA_KEEPS(res, res);

#ifdef TARGET_OFFSET_id

#define TARGET_AGREES(member) \
	static_assert(offsetof(struct stock_rdma_id, member) == TARGET_OFFSET_##member, \
		      "this kernel's ib_core has the id's " #member " elsewhere")

TARGET_AGREES(id);
TARGET_AGREES(state);
TARGET_AGREES(qp_num);
TARGET_AGREES(res);

#define TARGET_NUMBERS(name) (int)STOCK_##name == (int)RDMA_CM_##name &&

static_assert(STOCK_STATES(TARGET_NUMBERS) true, "this kernel's ib_core has other state numbers");

#endif
