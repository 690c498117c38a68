// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * xrc_job serve|send DEVICE ADDRESS: one XRC connection through the CM, to the SRQs of four
 * processes. The one that accepts it destroys its id and its QP before anything is received.
 */
#include <arpa/inet.h>
#include <rdma/rdma_cma.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "ends.h"

#define PROCESSES	4
#define EACH		DEPTH
#define SLOT		(BUFFER / DEPTH)

struct target {
	uint64_t addr;
	uint32_t rkey;
	uint32_t srqn;
};

static uint8_t memory[BUFFER];

/* Message n is for process n % PROCESSES, and its slot n / PROCESSES. Returns its length. */
static uint32_t compose(uint32_t n, uint8_t *bytes)
{
	uint32_t length = n * 2654435761U % SLOT;

	for (uint32_t at = 0; at < length; at++)
		bytes[at] = (n + at * (2 * n + 1)) >> at % 3;
	return length;
}

static void receive_all(uint32_t me, uint32_t qpn)
{
	static uint8_t expected[SLOT];

	for (uint32_t slot = 0; slot < EACH; slot++)
		post_recv(&b, slot, slot * SLOT, SLOT);
	for (uint32_t slot = 0; slot < EACH; slot++) {
		struct ibv_wc wc = next_wc(&b);

		OK(wc.status);
		EQUAL(wc.wr_id, slot);
		EQUAL(wc.qp_num, qpn);
		EQUAL(ntohl(wc.imm_data), slot * PROCESSES + me);
		EQUAL(wc.byte_len, compose(slot * PROCESSES + me, expected));
		OK(memcmp(b.bytes + slot * SLOT, expected, wc.byte_len));
	}
	/* The sender says when it has had all its ACKs. */
	post_recv(&b, 0, 0, 0);
	COMPLETES(&b, SUCCESS);
}

static void work(const char *device, uint32_t me, int parent)
{
	struct target target;
	uint32_t qpn;

	end_open(&b, device, memory);
	xrcd_open(&b, XRCD_FILE);
	target = (struct target) { (uintptr_t)b.bytes, b.mr->rkey, xrc_srq_create(&b) };
	CHECK(write(parent, &target, sizeof(target)) > 0 && read(parent, &qpn, sizeof(qpn)) > 0);
	CHECK(target_open(&b, qpn));
	CHECK(write(parent, "", 1) > 0 && read(parent, &target, 1) > 0);
	receive_all(me, qpn);
	exit(EXIT_SUCCESS);
}

static struct rdma_cm_id *endpoint(const char *address, int flags, enum ibv_qp_type type)
{
	struct rdma_addrinfo *info, hints = { .ai_flags = flags, .ai_port_space = RDMA_PS_IB,
					      .ai_qp_type = type };
	struct rdma_cm_id *id;

	OK(rdma_getaddrinfo(address, "7471", &hints, &info));
	OK(rdma_create_ep(&id, info, NULL, NULL));
	return id;
}

static void serve(const char *device, const char *address)
{
	struct ibv_qp_init_attr_ex init = { .comp_mask = IBV_QP_INIT_ATTR_XRCD,
					    .qp_type = IBV_QPT_XRC_RECV };
	struct target targets[PROCESSES];
	struct rdma_cm_id *listener, *id;
	int workers[PROCESSES][2], status;

	for (int i = 0; i < PROCESSES; i++) {
		OK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, workers[i]));
		if (!fork()) {
			close(workers[i][0]);
			work(device, i, workers[i][1]);
		}
		close(workers[i][1]);
		CHECK(read(workers[i][0], &targets[i], sizeof(*targets)) > 0);
	}
	listener = endpoint(address, RAI_PASSIVE, IBV_QPT_XRC_RECV);
	OK(rdma_listen(listener, 1));
	OK(rdma_get_request(listener, &id));
	b.context = id->verbs;
	init.xrcd = xrcd_open(&b, XRCD_FILE);
	OK(rdma_create_qp_ex(id, &init));
	OK(rdma_accept(id, &(struct rdma_conn_param) {
		targets, sizeof(targets), .rnr_retry_count = 7, .responder_resources = 1 }));
	for (int i = 0; i < PROCESSES; i++)
		CHECK(write(workers[i][0], &id->qp->qp_num, sizeof(uint32_t)) > 0 &&
		      read(workers[i][0], &status, 1) > 0);
	rdma_destroy_ep(id);
	rdma_destroy_ep(listener);
	for (int i = 0; i < PROCESSES; i++)
		CHECK(write(workers[i][0], "", 1) > 0);
	for (int i = 0; i < PROCESSES; i++)
		CHECK(wait(&status) > 0 && !status);
}

static struct ibv_send_wr *request_to(const struct target *target, enum ibv_wr_opcode opcode,
				      uint32_t offset, uint32_t length)
{
	static struct ibv_mr theirs;

	theirs.rkey = target->rkey;
	b.mr = &theirs;
	b.srqn = target->srqn;
	return request(opcode, offset, length);
}

static void send_all(const char *address)
{
	struct rdma_cm_id *id = endpoint(address, 0, IBV_QPT_XRC_SEND);
	struct ibv_qp_init_attr init = { .cap = { DEPTH, 0, 3 }, .qp_type = IBV_QPT_XRC_SEND };
	struct target targets[PROCESSES];
	uint32_t n;

	OK(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &(uint8_t) { 16 }, 1));
	OK(rdma_create_qp(id, NULL, &init));
	a = (struct end) { .qp = id->qp, .cq = id->send_cq, .bytes = memory };
	CHECK(a.mr = ibv_reg_mr(id->pd, memory, BUFFER, IBV_ACCESS_LOCAL_WRITE));
	OK(rdma_connect(id, &(struct rdma_conn_param) { .retry_count = 7, .initiator_depth = 1 }));
	memcpy(targets, id->event->param.conn.private_data, sizeof(targets));

	for (n = 0; n < PROCESSES * EACH; n++) {
		uint32_t slot = n / PROCESSES, offset = n % DEPTH * SLOT;
		struct ibv_send_wr *wr;

		if (n >= DEPTH)
			COMPLETES(&a, SUCCESS);
		wr = request_to(&targets[n % PROCESSES],
				slot % 2 ? IBV_WR_SEND_WITH_IMM : IBV_WR_RDMA_WRITE_WITH_IMM,
				offset, compose(n, memory + offset));
		wr->wr.rdma.remote_addr = targets[n % PROCESSES].addr + slot * SLOT;
		wr->imm_data = htonl(n);
		post(&a, wr);
	}
	for (n = 0; n < DEPTH; n++)
		COMPLETES(&a, SUCCESS);
	/* The last of these may end the target before its ACK is sent. */
	for (n = 0; n < PROCESSES; n++) {
		post(&a, request_to(&targets[n], IBV_WR_SEND, 0, 0));
		next_wc(&a);
	}
	rdma_destroy_ep(id);
}

int main(int argc, char **argv)
{
	EQUAL(argc, 4);
	if (!strcmp(argv[1], "serve"))
		serve(argv[2], argv[3]);
	else
		send_all(argv[3]);
	return 0;
}
