// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Checks of keys, access rights and ranges, for memory regions and memory windows. */
#include "ends.h"

/* The request fails with @status, and no byte of b changes. */
static void refused(struct ibv_send_wr *wr, enum ibv_wc_status status)
{
	static uint8_t before[BUFFER];

	memcpy(before, b.bytes, BUFFER);
	post(&a, wr);
	EQUAL(next_wc(&a).status, status);
	OK(memcmp(before, b.bytes, BUFFER));
	EQUAL(qp_state(&a), IBV_QPS_ERR);
}

static struct ibv_send_wr *aimed(enum ibv_wr_opcode opcode, uint32_t length, uint64_t addr,
				 uint32_t key)
{
	struct ibv_send_wr *wr = request(opcode, 0, length);

	wr->wr.rdma.remote_addr = addr;
	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr->wr.atomic.rkey = key;
		wr->wr.atomic.compare_add = 1;
	} else {
		wr->wr.rdma.rkey = key;
	}
	return wr;
}

static void denied(struct ibv_send_wr *wr)
{
	refused(wr, IBV_WC_REM_ACCESS_ERR);
	EQUAL(next_event(&b), IBV_EVENT_QP_ACCESS_ERR);
	CHECK(EVENTUALLY(qp_state(&b) == IBV_QPS_ERR));
}

CASE(a_remote_key_is_checked)
{
	static const int opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ,
				       IBV_WR_ATOMIC_FETCH_AND_ADD };
	static const int rights[] = { IBV_ACCESS_REMOTE_WRITE, IBV_ACCESS_REMOTE_READ,
				      IBV_ACCESS_REMOTE_ATOMIC };
	uint64_t start = (uintptr_t)b.bytes;

	for (size_t op = 0; op < ARRAY_SIZE(opcodes); op++) {
		uint32_t length = op == 2 ? 8 : 3 * MTU, key = b.mr->rkey;
		const struct {
			uint64_t addr;
			uint32_t key;
		} tries[] = {
			{ start, key ^ 0x100 }, { start, key ^ 1 }, { start - 8, key },
			{ start + BUFFER - length + 8, key }, { -8ULL, key },
			{ start, ibv_reg_mr(b.pd, b.bytes, 4096, ALL_ACCESS & ~rights[op])->rkey },
			{ start,
			  ibv_reg_mr(ibv_alloc_pd(b.context), b.bytes, 4096, ALL_ACCESS)->rkey },
		};

		for (size_t i = 0; i < ARRAY_SIZE(tries); i++) {
			pair(IBV_QPT_RC);
			denied(aimed(opcodes[op], length, tries[i].addr, tries[i].key));
		}
		params.qp_access_flags = REMOTE & ~rights[op];
		pair(IBV_QPT_RC);
		refused(aimed(opcodes[op], length, start, key), IBV_WC_REM_INV_REQ_ERR);
		EQUAL(next_event(&b), IBV_EVENT_QP_REQ_ERR);
		params.qp_access_flags = REMOTE;
	}
}

CASE(a_local_key_is_checked)
{
	struct ibv_send_wr *wr;

	for (uint32_t length = 30; length < 10000; length *= 100) {
		pair(IBV_QPT_RC);
		wr = request(IBV_WR_RDMA_WRITE, 0, length);
		wr->sg_list[0].lkey ^= 1;
		refused(wr, IBV_WC_LOC_PROT_ERR);
		EQUAL(qp_state(&b), IBV_QPS_RTS);
	}
	pair(IBV_QPT_RC);
	refused(request(IBV_WR_RDMA_WRITE, BUFFER - 3000, 3001), IBV_WC_LOC_PROT_ERR);

	pair(IBV_QPT_RC);
	wr = request(IBV_WR_RDMA_READ, 0, 30);
	wr->sg_list[1].lkey = ibv_reg_mr(a.pd, a.bytes, 4096, 0)->lkey;
	refused(wr, IBV_WC_LOC_PROT_ERR);

	pair(IBV_QPT_RC);
	wr = request(IBV_WR_SEND, 0, 30);
	wr->sg_list[0].length = 0x80000000;
	refused(wr, IBV_WC_LOC_LEN_ERR);
}

CASE(a_bad_receive_fails_both_ends)
{
	pair(IBV_QPT_RC);
	post_recv(&b, 0, 0, 2999);
	post(&a, request(IBV_WR_SEND, 0, 3000));
	COMPLETES(&b, LOC_LEN_ERR);
	COMPLETES(&a, REM_INV_REQ_ERR);

	pair(IBV_QPT_RC);
	post_recv(&b, 0, BUFFER, 100);
	refused(request(IBV_WR_SEND, 0, 100), IBV_WC_REM_OP_ERR);
	COMPLETES(&b, LOC_PROT_ERR);
}

CASE(a_receive_may_reach_past_its_region_if_the_message_does_not)
{
	pair(IBV_QPT_RC);
	post_recv(&b, 0, BUFFER - 100, 200);
	post(&a, request(IBV_WR_SEND, 0, 100));
	COMPLETES(&a, SUCCESS);
	COMPLETES(&b, SUCCESS);

	post_recv(&b, 0, BUFFER - 100, 200);
	refused(request(IBV_WR_SEND, 0, 101), IBV_WC_REM_OP_ERR);
	COMPLETES(&b, LOC_PROT_ERR);
}

CASE(a_region_can_be_changed_and_given_an_address)
{
	uint64_t iova = (uintptr_t)(b.bytes + 5) % 4096;
	struct ibv_mr *mr = ibv_reg_mr_iova(b.pd, b.bytes + 5, 9000, iova, IBV_ACCESS_REMOTE_READ);

	pair(IBV_QPT_RC);
	post(&a, aimed(IBV_WR_RDMA_READ, 8999, iova + 1, mr->rkey));
	COMPLETES(&a, SUCCESS);
	OK(memcmp(a.bytes, b.bytes + 6, 8999));
	OK(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, ALL_ACCESS));
	post(&a, aimed(IBV_WR_RDMA_WRITE, 100, iova, mr->rkey));
	COMPLETES(&a, SUCCESS);
	OK(memcmp(a.bytes, b.bytes + 5, 100));
	OK(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_PD, ibv_alloc_pd(b.context), NULL, 0, 0));
	denied(aimed(IBV_WR_RDMA_READ, 1, iova, mr->rkey));
}

static struct ibv_mw_bind_info window_of(struct ibv_mr *mr, uint64_t length, unsigned int access)
{
	return (struct ibv_mw_bind_info) { mr, (uintptr_t)b.bytes + 5000, length, access };
}

CASE(a_type_1_window_shows_its_part)
{
	struct ibv_mw *mw = ibv_alloc_mw(b.pd, IBV_MW_TYPE_1);
	struct ibv_mw_bind bind = { .send_flags = IBV_SEND_SIGNALED,
				    .bind_info = window_of(b.mr, 6000, IBV_ACCESS_REMOTE_READ) };
	uint64_t start = bind.bind_info.addr;
	uint32_t key;

	pair(IBV_QPT_RC);
	OK(ibv_bind_mw(b.qp, mw, &bind));
	COMPLETES(&b, SUCCESS);
	key = mw->rkey;
	EQUAL(ibv_dereg_mr(b.mr), EBUSY);
	pair(IBV_QPT_RC);
	post(&a, aimed(IBV_WR_RDMA_READ, 6000, start, key));
	COMPLETES(&a, SUCCESS);
	OK(memcmp(a.bytes, b.bytes + 5000, 6000));
	denied(aimed(IBV_WR_RDMA_READ, 6001, start, key));
	pair(IBV_QPT_RC);
	denied(aimed(IBV_WR_RDMA_WRITE, 1, start, key));

	pair(IBV_QPT_RC);
	bind.bind_info.length = 0;
	OK(ibv_bind_mw(b.qp, mw, &bind));
	COMPLETES(&b, SUCCESS);
	denied(aimed(IBV_WR_RDMA_READ, 1, start, key));
	OK(ibv_dereg_mr(b.mr));
}

static enum ibv_wc_status bind_type_2(struct ibv_mw *mw, struct ibv_mw_bind_info info)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_BIND_MW, .send_flags = IBV_SEND_SIGNALED,
				  .bind_mw = { mw, ibv_inc_rkey(mw->rkey), info } };

	mw->rkey = wr.bind_mw.rkey;
	post(&b, &wr);
	return next_wc(&b).status;
}

CASE(a_type_2_window_is_invalidated_from_either_end)
{
	struct ibv_mw_bind_info info = window_of(b.mr, 100, REMOTE | IBV_ACCESS_ZERO_BASED);
	struct ibv_mw *mw = ibv_alloc_mw(b.pd, IBV_MW_TYPE_2);
	struct ibv_send_wr *wr;
	struct ibv_wc wc;

	pair(IBV_QPT_RC);
	OK(bind_type_2(mw, info));
	post(&a, aimed(IBV_WR_RDMA_WRITE, 90, 10, mw->rkey));
	COMPLETES(&a, SUCCESS);
	OK(memcmp(a.bytes, b.bytes + 5010, 90));
	post(&b, &(struct ibv_send_wr) { .opcode = IBV_WR_LOCAL_INV, .invalidate_rkey = mw->rkey });
	OK(bind_type_2(mw, info));

	post_recv(&b, 0, 0, 10);
	wr = request(IBV_WR_SEND_WITH_INV, 0, 10);
	wr->invalidate_rkey = mw->rkey;
	post(&a, wr);
	COMPLETES(&a, SUCCESS);
	wc = next_wc(&b);
	EQUAL(wc.wc_flags, IBV_WC_WITH_INV);
	EQUAL(wc.invalidated_rkey, mw->rkey);
	denied(aimed(IBV_WR_RDMA_WRITE, 1, 0, mw->rkey));

	/* It serves only the QP that bound it. */
	pair(IBV_QPT_RC);
	OK(bind_type_2(mw, info));
	pair(IBV_QPT_RC);
	denied(aimed(IBV_WR_RDMA_WRITE, 1, 0, mw->rkey));

	/* A region of a process cannot be invalidated. */
	pair(IBV_QPT_RC);
	post_recv(&b, 0, 0, 0);
	wr = request(IBV_WR_SEND_WITH_INV, 0, 0);
	wr->invalidate_rkey = b.mr->rkey;
	refused(wr, IBV_WC_REM_ACCESS_ERR);
}

/* A read of 30,000 bytes into a's start, and @next straight behind it. Neither is sent twice. */
static void post_behind_a_read(uint32_t rkey, struct ibv_send_wr *next)
{
	struct ibv_sge whole = sge(&a, 0, 30000);
	struct ibv_send_wr read = { .next = next, .sg_list = &whole, .num_sge = 1,
				    .opcode = IBV_WR_RDMA_READ,
				    .wr.rdma = { (uintptr_t)b.bytes, rkey } };
	long resent = counter(&a, "resent_packets");

	post(&a, &read);
	COMPLETES(&a, SUCCESS);
	EQUAL(counter(&a, "resent_packets"), resent);
}

CASE(a_send_with_invalidate_waits_behind_a_read)
{
	struct ibv_mw_bind_info info = { b.mr, (uintptr_t)b.bytes, 30000, REMOTE };
	struct ibv_mw *mw = ibv_alloc_mw(b.pd, IBV_MW_TYPE_2);
	struct ibv_send_wr *wr;

	params.timeout = 20;
	params.retry_cnt = 0;
	pair(IBV_QPT_RC);
	for (int round = 0; round < 5; round++) {
		OK(bind_type_2(mw, info));
		randomize(b.bytes, 30000);
		post_recv(&b, 0, 40000, 10);
		wr = request(IBV_WR_SEND_WITH_INV, 40000, 10);
		wr->invalidate_rkey = mw->rkey;
		post_behind_a_read(mw->rkey, wr);
		EQUAL(next_wc(&b).invalidated_rkey, mw->rkey);
		OK(memcmp(a.bytes, b.bytes, 30000));
	}
}

CASE(a_read_sees_nothing_of_the_requests_behind_it)
{
	params.timeout = 20;
	pair(IBV_QPT_RC);
	for (int atomic = 0; atomic < 2; atomic++) {
		struct ibv_send_wr *wr = request(atomic ? IBV_WR_ATOMIC_FETCH_AND_ADD :
							  IBV_WR_RDMA_WRITE, 40000, 8);
		uint64_t *last = (uint64_t *)(b.bytes + 29992), before = *last;

		wr->wr.rdma.remote_addr = (uintptr_t)last;
		if (atomic)
			wr->wr.atomic.compare_add = 1;
		post_behind_a_read(b.mr->rkey, wr);
		CHECK(*last != before && *(uint64_t *)(a.bytes + 29992) == before);
	}
}

CASE(a_window_gets_no_more_than_its_region_has)
{
	struct ibv_pd *other = ibv_alloc_pd(b.context);
	const struct ibv_mw_bind_info tries[] = {
		window_of(b.mr, BUFFER, REMOTE),
		window_of(b.mr, -100ULL, REMOTE),
		window_of(ibv_reg_mr(b.pd, b.bytes, 9000, IBV_ACCESS_LOCAL_WRITE), 1, REMOTE),
		window_of(ibv_reg_mr(b.pd, b.bytes, 9000, IBV_ACCESS_MW_BIND), 1, REMOTE),
		window_of(ibv_reg_mr(other, b.bytes, 9000, ALL_ACCESS), 1, REMOTE),
	};

	for (size_t i = 0; i < ARRAY_SIZE(tries); i++) {
		pair(IBV_QPT_RC);
		EQUAL(bind_type_2(ibv_alloc_mw(b.pd, IBV_MW_TYPE_2), tries[i]), IBV_WC_MW_BIND_ERR);
	}
	pair(IBV_QPT_RC);
	EQUAL(bind_type_2(ibv_alloc_mw(other, IBV_MW_TYPE_2), window_of(b.mr, 1, REMOTE)),
	      IBV_WC_MW_BIND_ERR);
	OK(ibv_dereg_mr(b.mr));
}
