// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Data arrives whole, by every operation of every transport. */
#include <arpa/inet.h>
#include <pthread.h>

#include "ends.h"

static const uint32_t sizes[] = { 0, 1, 3, MTU - 1, MTU, MTU + 1, 4 * MTU, 65537, 300001 };

/* Exactly @length bytes move. */
static void moves(enum ibv_wr_opcode opcode, uint32_t length)
{
	struct ibv_send_wr *wr = request(opcode, 8, length);
	bool imm = opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
	struct ibv_wc wc;

	randomize(a.bytes + 8, length);
	a.bytes[7] = ~b.bytes[7];
	a.bytes[8 + length] = ~b.bytes[8 + length];
	if (imm || opcode == IBV_WR_SEND)
		post_recv(&b, 5, 8, length + 9);
	wr->imm_data = htonl(length + 1);
	post(&a, wr);
	wc = next_wc(&a);
	OK(wc.status);
	EQUAL(wc.opcode, opcode == IBV_WR_RDMA_READ ? IBV_WC_RDMA_READ :
			 opcode < IBV_WR_SEND ? IBV_WC_RDMA_WRITE : IBV_WC_SEND);
	if (imm || opcode == IBV_WR_SEND) {
		wc = next_wc(&b);
		OK(wc.status);
		EQUAL(wc.wr_id, 5);
		EQUAL(wc.qp_num, b.qp->qp_num);
		EQUAL(wc.byte_len, length);
		EQUAL(wc.opcode, opcode < IBV_WR_SEND ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV);
		EQUAL(wc.wc_flags, imm ? IBV_WC_WITH_IMM : 0);
		CHECK(!imm || ntohl(wc.imm_data) == length + 1);
	}
	CHECK(EVENTUALLY(!memcmp(a.bytes + 8, b.bytes + 8, length)));
	CHECK(a.bytes[7] != b.bytes[7] && a.bytes[8 + length] != b.bytes[8 + length]);
}

static void moves_every_size(enum ibv_qp_type type)
{
	pair(type);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		for (int opcode = IBV_WR_RDMA_WRITE; opcode <= IBV_WR_RDMA_READ; opcode++)
			moves(opcode, sizes[i]);
	}
}

CASE(rc_moves_every_size)
{
	moves_every_size(IBV_QPT_RC);
}

CASE(xrc_moves_every_size)
{
	moves_every_size(IBV_QPT_XRC_SEND);
}

CASE(uc_moves_every_size)
{
	pair(IBV_QPT_UC);
	for (size_t i = 0; sizes[i] < 100000; i++) {
		for (int opcode = IBV_WR_RDMA_WRITE; opcode <= IBV_WR_SEND_WITH_IMM; opcode++)
			moves(opcode, sizes[i]);
	}
	post(&a, request(IBV_WR_RDMA_READ, 0, 8));
	COMPLETES(&a, LOC_QP_OP_ERR);
}

CASE(a_qp_may_be_its_own_peer)
{
	qp_create(&a, IBV_QPT_RC);
	qp_to_rtr(&a, a.address, a.qp->qp_num);
	qp_to_rts(&a);
	post_recv(&a, 0, 100000, 99000);
	post(&a, request(IBV_WR_SEND, 0, 99000));
	COMPLETES(&a, SUCCESS);
	COMPLETES(&a, SUCCESS);
	OK(memcmp(a.bytes, a.bytes + 100000, 99000));
}

static void send_datagram(struct ibv_ah *ah, uint32_t qpn, uint32_t qkey, uint32_t length)
{
	struct ibv_send_wr *wr = request(IBV_WR_SEND, 0, length);

	wr->wr.ud.ah = ah;
	wr->wr.ud.remote_qpn = qpn;
	wr->wr.ud.remote_qkey = qkey;
	post(&a, wr);
	COMPLETES(&a, SUCCESS);
}

CASE(a_datagram_can_be_answered)
{
	struct ibv_ah_attr to = b.address, back;
	struct ibv_wc wc;

	pair(IBV_QPT_UD);
	to.is_global = 1;
	post_recv(&b, 0, 0, GRH + MTU);
	/* With its top bit set, a Q_Key stands for the QP's own. */
	send_datagram(ah_create(&a, to), b.qp->qp_num, 0x80000000, MTU);
	wc = next_wc(&b);
	OK(wc.status);
	EQUAL(wc.byte_len, GRH + MTU);
	EQUAL(wc.src_qp, a.qp->qp_num);
	EQUAL(wc.wc_flags, IBV_WC_GRH);
	OK(memcmp(a.bytes, b.bytes + GRH, MTU));
	OK(ibv_init_ah_from_wc(b.context, 1, &wc, (struct ibv_grh *)b.bytes, &back));
	EQUAL(back.dlid, a.address.dlid);
	OK(memcmp(&back.grh.dgid, &a.address.grh.dgid, sizeof(union ibv_gid)));
}

/* UCX takes the IP version from the SL, as ConnectX reports it, to find the GRH's destination. */
CASE(a_datagram_on_roce_has_its_ip_version_in_the_sl)
{
	bool ipv4 = IN6_IS_ADDR_V4MAPPED((struct in6_addr *)&b.address.grh.dgid);
	struct ibv_ah_attr to = b.address;
	size_t size = ipv4 ? 4 : 16;

	pair(IBV_QPT_UD);
	to.sl = 5;
	to.is_global = 1;
	post_recv(&b, 0, 0, GRH + 1);
	send_datagram(ah_create(&a, to), b.qp->qp_num, QKEY, 1);
	EQUAL(next_wc(&b).sl, to.dlid ? to.sl : ipv4 ? 0xa : 0x9);
	OK(memcmp(b.bytes + GRH - size, to.grh.dgid.raw + 16 - size, size));
}

CASE(a_bad_datagram_is_only_counted)
{
	long qkeys = counter(&b, "bad_qkey"), shorts = counter(&b, "short_receive");
	long empties = counter(&b, "no_receive"), bigs = counter(&a, "too_big");
	struct ibv_ah *ah = ah_create(&a, b.address);

	pair(IBV_QPT_UD);
	send_datagram(ah, b.qp->qp_num, QKEY, 10);
	CHECK(counter_reaches(&b, "no_receive", empties + 1));
	post_recv(&b, 0, 0, GRH + 10);
	send_datagram(ah, b.qp->qp_num, QKEY + 1, 10);
	send_datagram(ah, b.qp->qp_num, QKEY, 11);
	send_datagram(ah, b.qp->qp_num, QKEY, 4097);
	send_datagram(ah, b.qp->qp_num, QKEY, 9);
	EQUAL(next_wc(&b).byte_len, GRH + 9);
	EQUAL(counter(&b, "bad_qkey"), qkeys + 1);
	EQUAL(counter(&b, "short_receive"), shorts + 1);
	EQUAL(counter(&a, "too_big"), bigs + 1);
}

/* InfiniBand's switch needs a join for this, which the tests with mckey and IPoIB make. */
CASE(a_group_member_receives_only_while_attached)
{
	struct ibv_ah_attr group = a.address;
	union ibv_gid *gid = &group.grh.dgid;
	struct end *ends[] = { &a, &b };
	size_t count = group.dlid && strcmp(a.device, b.device) ? 1 : 2;
	struct ibv_ah *ah;

	pair(IBV_QPT_UD);
	inet_pton(AF_INET6, gid->raw[0] ? "ff0e::1:2" : "::ffff:239.1.2.9", gid);
	group.is_global = 1;
	group.dlid = group.dlid ? 0xc123 : 0;
	ah = ah_create(&a, group);
	for (size_t i = 0; i < count; i++) {
		OK(ibv_attach_mcast(ends[i]->qp, gid, group.dlid));
		OK(ibv_attach_mcast(ends[i]->qp, gid, group.dlid));
		post_recv(ends[i], 0, 1000, 100);
		post_recv(ends[i], 0, 1000, 100);
	}
	send_datagram(ah, 0xffffff, QKEY, 50);
	for (size_t i = 0; i < count; i++) {
		EQUAL(next_wc(ends[i]).byte_len, GRH + 50);
		OK(memcmp(a.bytes, ends[i]->bytes + 1000 + GRH, 50));
		EQUAL(ibv_destroy_qp(ends[i]->qp), EBUSY);
		EQUAL(ibv_detach_mcast(ends[i]->qp, gid, group.dlid + 1), EINVAL);
		OK(ibv_detach_mcast(ends[i]->qp, gid, group.dlid));
		EQUAL(ibv_detach_mcast(ends[i]->qp, gid, group.dlid), EINVAL);
	}
	send_datagram(ah, 0xffffff, QKEY, 50);
	CHECK(is_quiet(&a) && is_quiet(&b));
}

CASE(inline_data_is_taken_at_once)
{
	struct ibv_send_wr *bad, *wr = request(IBV_WR_SEND, 0, 100);
	uint8_t sent[100];

	pair(IBV_QPT_RC);
	memcpy(sent, a.bytes, sizeof(sent));
	wr->send_flags |= IBV_SEND_INLINE;
	wr->sg_list[0].lkey = 0;
	post(&a, wr);
	randomize(a.bytes, sizeof(sent));
	post_recv(&b, 0, 0, 100);
	COMPLETES(&b, SUCCESS);
	OK(memcmp(sent, b.bytes, sizeof(sent)));
	wr->sg_list[2].length = 2000;
	EQUAL(ibv_post_send(a.qp, wr, &bad), EINVAL);
}

static uint64_t atomic(enum ibv_wr_opcode opcode, uint64_t compare_add, uint64_t swap)
{
	struct ibv_send_wr *wr = request(opcode, 16, 8);

	wr->wr.atomic.compare_add = compare_add;
	wr->wr.atomic.swap = swap;
	post(&a, wr);
	COMPLETES(&a, SUCCESS);
	return *(uint64_t *)(a.bytes + 16);
}

static void atomics_work(enum ibv_qp_type type)
{
	pair(type);
	*(uint64_t *)(b.bytes + 16) = 0xffffffff;
	EQUAL(atomic(IBV_WR_ATOMIC_FETCH_AND_ADD, 2, 0), 0xffffffff);
	EQUAL(atomic(IBV_WR_ATOMIC_CMP_AND_SWP, 1, 7), 0x100000001);
	EQUAL(atomic(IBV_WR_ATOMIC_CMP_AND_SWP, 0x100000001, 9), 0x100000001);
	EQUAL(*(uint64_t *)(b.bytes + 16), 9);
	post(&a, request(IBV_WR_ATOMIC_FETCH_AND_ADD, 20, 8));
	COMPLETES(&a, REM_INV_REQ_ERR);
	EQUAL(next_event(&b), IBV_EVENT_QP_REQ_ERR);
}

CASE(atomics_return_what_they_found)
{
	atomics_work(IBV_QPT_RC);
	atomics_work(IBV_QPT_XRC_SEND);
}

CASE(a_fence_waits_for_a_read)
{
	struct ibv_send_wr read, *bad;
	struct ibv_sge whole = sge(&a, 0, 200000);

	pair(IBV_QPT_RC);
	read = *request(IBV_WR_RDMA_READ, 0, 0);
	read.sg_list = &whole;
	read.num_sge = 1;
	read.next = request(IBV_WR_RDMA_WRITE, 199000, 1000);
	read.next->wr.rdma.remote_addr += 1000;
	read.next->send_flags |= IBV_SEND_FENCE;
	OK(ibv_post_send(a.qp, &read, &bad));
	COMPLETES(&a, SUCCESS);
	COMPLETES(&a, SUCCESS);
	OK(memcmp(b.bytes + 199000, b.bytes + 200000, 1000));
}

/* A full queue of all operations, over and over. Every one is carried out once, in order. */
static void mixed_stream(enum ibv_qp_type type)
{
	const uint32_t slot = BUFFER / DEPTH;
	uint64_t *sum = (uint64_t *)b.bytes, added = 0;
	uint32_t lengths[DEPTH];

	params.timeout = 14;
	pair(type);
	*sum = 0;
	for (int round = 0; round < 10; round++) {
		randomize(lengths, sizeof(lengths));
		randomize(a.bytes, BUFFER);
		for (int i = 1; i < DEPTH; i++) {
			static const int opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_SEND,
						       IBV_WR_RDMA_READ,
						       IBV_WR_ATOMIC_FETCH_AND_ADD };
			struct ibv_send_wr *wr;

			lengths[i] = i % 4 == 3 ? 8 : lengths[i] % slot;
			wr = request(opcodes[i % 4], i * slot, lengths[i]);
			if (i % 4 == 3) {
				wr->wr.atomic.remote_addr = (uintptr_t)sum;
				wr->wr.atomic.compare_add = 1;
			} else if (i % 4 == 1) {
				post_recv(&b, i, i * slot, slot);
			}
			post(&a, wr);
		}
		for (uint32_t i = 1; i < DEPTH; i++) {
			struct ibv_wc wc = next_wc(&a);

			OK(wc.status);
			EQUAL(wc.wr_id, i * slot);
			if (i % 4 == 1)
				EQUAL(next_wc(&b).byte_len, lengths[i]);
			if (i % 4 == 3)
				EQUAL(*(uint64_t *)(a.bytes + i * slot), added++);
			else
				OK(memcmp(a.bytes + i * slot, b.bytes + i * slot, lengths[i]));
		}
	}
	EQUAL(*sum, added);
}

CASE(a_mixed_stream_arrives_whole)
{
	mixed_stream(IBV_QPT_RC);
}

CASE(a_mixed_xrc_stream_arrives_whole)
{
	mixed_stream(IBV_QPT_XRC_SEND);
}

static void *write_rounds(void *rounds)
{
	for (int round = 1; round <= *(int *)rounds; round++) {
		memset(a.bytes + round * (MTU + 8), round, MTU);
		post(&a, request(IBV_WR_RDMA_WRITE, round * (MTU + 8), MTU));
		COMPLETES(&a, SUCCESS);
	}
	return NULL;
}

/*
 * Programs poll the last byte of a write, as ConnectX allows. The offsets change, because they
 * decide whether memcpy() goes backwards.
 */
CASE(the_last_byte_of_a_write_comes_last)
{
	int rounds = 250;
	pthread_t writer;

	pair(IBV_QPT_RC);
	memset(b.bytes, 0, BUFFER);
	OK(pthread_create(&writer, NULL, write_rounds, &rounds));
	for (int round = 1; round <= rounds; round++) {
		uint8_t *bytes = b.bytes + round * (MTU + 8);

		while (!__atomic_load_n(&bytes[MTU - 1], __ATOMIC_ACQUIRE))
			;
		EQUAL(__atomic_load_n(&bytes[64], __ATOMIC_RELAXED), round);
	}
	OK(pthread_join(writer, NULL));
}

CASE(many_rounds_of_connect_register_write)
{
	for (int round = 0; round < 60; round++) {
		OK(ibv_dereg_mr(b.mr));
		CHECK(b.mr = ibv_reg_mr(b.pd, b.bytes, 10000, ALL_ACCESS));
		pair(IBV_QPT_RC);
		moves(IBV_WR_RDMA_WRITE, 5000);
	}
}
