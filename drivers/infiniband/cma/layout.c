// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Compile-time checks that the target kernel's ib_core reads an id at the offsets, and with the
 * state numbers, of stock/rdma_id.h. This file has no code.
 *
 * tools/build/stock-layout.sh generates target_layout.h.
 */
#include <stock/rdma_id.h>

#include "target_layout.h"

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
#ifdef HAVE_RDMA_RESOLVE_IB_SERVICE
static_assert(STOCK_SERVICE_STATES(TARGET_NUMBERS) true,
	      "this kernel's ib_core has other numbers for the states of a service query");
#endif

#endif
