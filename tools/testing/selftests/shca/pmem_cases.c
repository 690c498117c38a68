// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* FLUSH to persistence. Each case stores 3,008 bytes in the device that PMEM_DEVICE names. */
#include <fcntl.h>
#include <sys/mman.h>

#include "flush.h"

#define SIZE	8192
#define WRITTEN	3000

static void write_and_flush(int access)
{
	int device = open(getenv("PMEM_DEVICE"), O_RDWR);
	uint8_t *bytes = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, device, 0);
	struct ibv_send_wr *wr;
	struct ibv_mr *mr;

	CHECK(bytes != MAP_FAILED);
	memset(bytes, 0, SIZE);
	CHECK(mr = ibv_reg_mr(b.pd, bytes, SIZE, ALL_ACCESS | access));
	pair_for_flushing(REMOTE | IBV_ACCESS_FLUSH_PERSISTENT);

	/* This crosses a page boundary. */
	wr = request(IBV_WR_RDMA_WRITE, 0, WRITTEN);
	wr->wr.rdma.remote_addr = (uintptr_t)bytes + WRITTEN;
	wr->wr.rdma.rkey = mr->rkey;
	post(&a, wr);
	COMPLETES(&a, SUCCESS);
	OK(memcmp(bytes + WRITTEN, a.bytes, WRITTEN));

	wr = request(IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8);
	wr->wr.atomic.remote_addr = (uintptr_t)bytes;
	wr->wr.atomic.rkey = mr->rkey;
	wr->wr.atomic.compare_add = 7;
	post(&a, wr);
	COMPLETES(&a, SUCCESS);
	EQUAL(*(uint64_t *)bytes, 7);

	EQUAL(flush(mr, SIZE, PERSISTENT, RANGE),
	      access & IBV_ACCESS_FLUSH_PERSISTENT ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR);
	/* What was stored without the right may still be in a cache. */
	if (!access)
		CHECK(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
				   ALL_ACCESS | IBV_ACCESS_FLUSH_PERSISTENT));
	OK(ibv_dereg_mr(mr));
	OK(munmap(bytes, SIZE));
	OK(close(device));
}

CASE(pinned)
{
	write_and_flush(IBV_ACCESS_FLUSH_PERSISTENT);
}

CASE(on_demand)
{
	write_and_flush(IBV_ACCESS_FLUSH_PERSISTENT | IBV_ACCESS_ON_DEMAND);
}

CASE(without_the_right)
{
	write_and_flush(0);
}
