// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* QPs on a slow link. test_pressure.py sets up the queueing that each case needs. */
#include <arpa/inet.h>

#include "ends.h"

#define MESSAGES	800

static void deep_pair(enum ibv_qp_type type)
{
	a.depth = MESSAGES;
	b.depth = MESSAGES;
	OK(ibv_resize_cq(a.cq, 2 * MESSAGES));
	OK(ibv_resize_cq(b.cq, 2 * MESSAGES));
	pair(type);
}

static struct ibv_send_wr *datagram(struct ibv_ah *ah, uint32_t qpn, uint32_t number)
{
	struct ibv_send_wr *wr = request(IBV_WR_SEND_WITH_IMM, 0, MTU);

	wr->imm_data = number;
	wr->wr.ud.ah = ah;
	wr->wr.ud.remote_qpn = qpn;
	wr->wr.ud.remote_qkey = QKEY;
	return wr;
}

CASE(uc_loses_nothing)
{
	const uint32_t size = 16000, count = 50;

	deep_pair(IBV_QPT_UC);
	for (uint32_t i = 0; i < count; i++) {
		post_recv(&b, i, 0, size);
		post(&a, request(IBV_WR_SEND, 0, size));
	}
	for (uint32_t i = 0; i < count; i++) {
		COMPLETES(&a, SUCCESS);
		EQUAL(next_wc(&b).byte_len, size);
	}
	OK(memcmp(a.bytes, b.bytes, size));
}

CASE(ud_loses_nothing)
{
	struct ibv_ah *ah = ah_create(&a, b.address);

	deep_pair(IBV_QPT_UD);
	for (int i = 0; i < MESSAGES; i++) {
		post_recv(&b, i, 0, GRH + MTU);
		post(&a, datagram(ah, b.qp->qp_num, i));
	}
	for (int i = 0; i < MESSAGES; i++) {
		COMPLETES(&a, SUCCESS);
		EQUAL(next_wc(&b).byte_len, GRH + MTU);
	}
}

CASE(rc_retransmits_nothing)
{
	long resent = counter(&a, "resent_packets");

	params.timeout = 20;
	pair(IBV_QPT_RC);
	post(&a, request(IBV_WR_RDMA_WRITE, 0, BUFFER / 2));
	post(&a, request(IBV_WR_RDMA_READ, BUFFER / 2, BUFFER / 2));
	COMPLETES(&a, SUCCESS);
	COMPLETES(&a, SUCCESS);
	OK(memcmp(a.bytes, b.bytes, BUFFER));
	EQUAL(counter(&a, "resent_packets"), resent);
}

/* The first windows of 16 QPs wait in the queue for 1.1 s, which is 8 of their timeouts. */
static void fill_a_long_queue(enum ibv_wr_opcode opcode, struct end *source)
{
	const int qps = 16, packets = 96;
	long resent = -counter(source, "tx_packets") - qps * packets;
	struct ibv_qp *senders[qps];

	params.timeout = 15;
	for (int i = 0; i < qps; i++) {
		a.qp = NULL;
		b.qp = NULL;
		pair(IBV_QPT_RC);
		senders[i] = a.qp;
	}
	for (int i = 0; i < qps; i++) {
		a.qp = senders[i];
		post(&a, request(opcode, 0, packets * MTU));
	}
	for (int i = 0; i < qps; i++)
		COMPLETES(&a, SUCCESS);
	OK(memcmp(a.bytes, b.bytes, packets * MTU));
	resent += counter(source, "tx_packets");
	if (resent > qps * packets / 5)
		EQUAL(resent, qps * packets / 5);
}

CASE(a_long_queue_causes_few_retransmissions)
{
	fill_a_long_queue(IBV_WR_RDMA_WRITE, &a);
}

CASE(a_long_queue_causes_few_repeated_responses)
{
	fill_a_long_queue(IBV_WR_RDMA_READ, &b);
}

/* A packet that the link refuses is sent again, but its local copy is not. */
CASE(a_local_member_receives_each_multicast_once)
{
	struct ibv_ah_attr group = a.address;
	union ibv_gid *gid = &group.grh.dgid;
	uint32_t received = 0;
	struct ibv_ah *ah;

	deep_pair(IBV_QPT_UD);
	inet_pton(AF_INET6, gid->raw[0] ? "ff0e::1:2" : "::ffff:239.1.2.9", gid);
	group.is_global = 1;
	group.dlid = group.dlid ? 0xc123 : 0;
	ah = ah_create(&a, group);
	OK(ibv_attach_mcast(a.qp, gid, group.dlid));
	for (int i = 0; i < 200; i++) {
		post_recv(&a, i, MTU, GRH + MTU);
		post(&a, datagram(ah, 0xffffff, i));
	}
	for (int i = 0; i < 400; i++) {
		struct ibv_wc wc = next_wc(&a);

		OK(wc.status);
		if (wc.opcode == IBV_WC_RECV)
			EQUAL(wc.imm_data, received++);
	}
	OK(ibv_detach_mcast(a.qp, gid, group.dlid));
}

/* 30 MB, which is 30 s of the link's time. */
static void flood(void)
{
	pair(IBV_QPT_UC);
	for (int i = 0; i < 60; i++)
		post(&a, request(IBV_WR_RDMA_WRITE, 0, BUFFER));
}

CASE(a_flood_stops_no_other_qp)
{
	long dropped = counter(&a, "tx_dropped");
	struct ibv_wc wc;

	flood();
	a.qp = NULL;
	b.qp = NULL;
	params.timeout = 20;
	params.retry_cnt = 0;
	pair(IBV_QPT_RC);
	post(&a, request(IBV_WR_RDMA_READ, 1, 1));
	for (int floods = 0; (wc = next_wc(&a)).wr_id != 1; floods++)
		CHECK(floods < 20);
	OK(wc.status);
	EQUAL(counter(&a, "tx_dropped"), dropped);
}

CASE(a_qp_is_destroyed_with_packets_queued)
{
	long sent = counter(&a, "tx_packets");

	flood();
	CHECK(EVENTUALLY(counter(&a, "tx_packets") > sent + 50));
}

/* The link refuses every packet of a full MTU, and will go on doing so. */
CASE(a_refused_packet_stops_no_qp_for_good)
{
	struct ibv_ah *ah = ah_create(&a, b.address);
	struct ibv_send_wr *wr;

	pair(IBV_QPT_UD);
	post_recv(&b, 0, 0, GRH + MTU);
	for (int i = 0; i < 60; i++) {
		post(&a, datagram(ah, b.qp->qp_num, i));
		COMPLETES(&a, SUCCESS);
	}
	wr = datagram(ah, b.qp->qp_num, 60);
	wr->num_sge = 1;
	post(&a, wr);
	COMPLETES(&a, SUCCESS);
	EQUAL(next_wc(&b).imm_data, 60);

	params.timeout = 12;
	params.retry_cnt = 2;
	pair(IBV_QPT_RC);
	post(&a, request(IBV_WR_RDMA_WRITE, 0, MTU));
	COMPLETES(&a, RETRY_EXC_ERR);
}

/* The link refuses every packet of a full MTU. */
CASE(an_idle_qp_forgets_that_it_gave_up)
{
	struct ibv_ah *ah = ah_create(&a, b.address);

	pair(IBV_QPT_UD);
	for (int i = 0; i < 2; i++) {
		long refused = counter(&a, "tx_refused");

		usleep(i * 1200000);
		post(&a, datagram(ah, b.qp->qp_num, i));
		COMPLETES(&a, SUCCESS);
		CHECK(counter(&a, "tx_refused") > refused);
	}
}

static double milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/* The QP waits for 1 s, then sends through the switch for 1 s, and so on. */
CASE(uc_streams_to_an_unused_lid)
{
	struct ibv_ah_attr nobody = b.address;

	nobody.dlid = 4000;
	qp_create(&a, IBV_QPT_UC);
	qp_to_rtr(&a, nobody, 100);
	qp_to_rts(&a);
	for (double end = milliseconds() + 2900; milliseconds() < end;) {
		post(&a, request(IBV_WR_RDMA_WRITE, 0, BUFFER));
		COMPLETES(&a, SUCCESS);
	}
}

/* ARP holds packets for 3 s before it gives up; here, for 60 s. */
CASE(a_dead_neighbour_stops_no_datagram)
{
	struct ibv_ah *live = ah_create(&a, b.address), *dead;
	struct ibv_ah_attr to = b.address;

	to.grh.dgid.raw[15] = 77;
	OK(system("ip -n hawser0 neighbour add 10.9.0.77 lladdr 02:00:00:00:00:77 dev v"));
	dead = ah_create(&a, to);
	OK(system("ip -n hawser0 neighbour del 10.9.0.77 dev v;"
		  "ip -n hawser0 ntable change name arp_cache dev v mcast_probes 60 queue 999"));
	deep_pair(IBV_QPT_UD);
	post_recv(&b, 0, 0, GRH + MTU);
	for (int i = 1; i < MESSAGES; i++)
		post(&a, datagram(dead, b.qp->qp_num, i));
	post(&a, datagram(live, b.qp->qp_num, 0));
	EQUAL(next_wc(&b).imm_data, 0);
}

/* A busy host only adds time, so the best of several tries counts. */
static void gives_up_on_time(uint8_t timeout, uint8_t retries)
{
	double asked = (retries + 1) * 0.004096 * (1 << timeout), took;
	int tries = 0;

	params.timeout = timeout;
	params.retry_cnt = retries;
	do {
		CHECK(tries++ < 3 + 3000 / asked);
		pair(IBV_QPT_RC);
		qp_move(&b, IBV_QPS_RESET);
		took = -milliseconds();
		post(&a, request(IBV_WR_SEND, 0, 0));
		COMPLETES(&a, RETRY_EXC_ERR);
		took += milliseconds();
		CHECK(took >= asked);
	} while (took > 1.5 * asked);
}

CASE(retries_take_the_time_asked_for)
{
	gives_up_on_time(15, 5);
	gives_up_on_time(16, 7);
}

CASE(a_timeout_of_4_ms_is_kept)
{
	gives_up_on_time(10, 6);
}

/* rxe takes this count for unlimited, so programs that run on it expect to outlast a pause. */
CASE(seven_short_retries_last_for_two_seconds)
{
	double start;

	params.timeout = 12;
	pair(IBV_QPT_RC);
	qp_move(&b, IBV_QPS_RESET);
	start = milliseconds();
	post(&a, request(IBV_WR_SEND, 0, 0));
	COMPLETES(&a, RETRY_EXC_ERR);
	CHECK(milliseconds() - start > 2000);
}
