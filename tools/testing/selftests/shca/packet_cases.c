// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One RC QP of a RoCE adapter against a script, which sends and reads frames at the far
 * end of its veth. The packets are built here byte by byte, with no code of the driver's.
 */
#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>

#include "ends.h"

#define FAR_NETDEV	"hawser_far"
#define FAR_QPN		0x777
#define IP		ETH_HLEN
#define BTH		(IP + 28)
#define BODY		(BTH + 12)

enum {
	SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND_ONLY = 4, WRITE_FIRST = 6, WRITE_LAST = 8,
	WRITE_ONLY = 10, READ = 12, REPLY_FIRST, REPLY_MIDDLE, REPLY_LAST, REPLY_ONLY, ACK,
	ATOMIC_ACK, FETCH_ADD = 20, UC = 0x20
};

enum { ACKED = 0x1f, SEQUENCE = 0x60, INVALID, ACCESS, OPERATION };

static int wire;
static uint8_t out[5000], in[5000];
static size_t out_size;

static void set(size_t at, uint64_t value, size_t size)
{
	while (size--) {
		out[at + size] = value;
		value >>= 8;
	}
}

static uint64_t got(size_t at, size_t size)
{
	return size ? got(at, size - 1) << 8 | in[at + size - 1] : 0;
}

static void put(uint64_t value, size_t size)
{
	set(out_size, value, size);
	out_size += size;
}

/* PSNs count from the first. */
static void begin(uint8_t opcode, int psn)
{
	memset(out, 0, sizeof(out));
	set(0, 0x020000000001, 6);
	set(6, 0x020000000002, 6);
	set(12, ETH_P_IP, 2);
	set(IP, 0x45, 1);
	set(IP + 8, 0x4011, 2);
	memcpy(out + IP + 12, a.address.grh.dgid.raw + 12, 4);
	memcpy(out + IP + 16, a.address.grh.dgid.raw + 12, 4);
	out[IP + 15]++;
	set(IP + 22, 4791, 2);
	out_size = BTH;
	put(opcode << 24 | 0xffff, 4);
	put(a.qp->qp_num, 4);
	put(0x80000000 | ((FIRST_PSN + psn) & 0xffffff), 4);
}

static void reth(uint32_t offset, uint32_t length)
{
	put((uintptr_t)a.bytes + offset, 8);
	put(a.mr->rkey, 4);
	put(length, 4);
}

static void payload(uint8_t fill, size_t length)
{
	memset(out + out_size, fill, length);
	out[BTH + 1] = (-length & 3) << 4;
	out_size += (length + 3) & ~3;
}

static uint32_t icrc(const uint8_t *frame, size_t size)
{
	uint32_t crc = ~0;

	for (size_t at = IP - 8; at < size; at++) {
		size_t i = at - IP;

		crc ^= at < IP || i == 1 || i == 8 || i == 10 || i == 11 || i == 26 || i == 27 ||
		       i == 32 ? 0xff : frame[at];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
	}
	return htole32(~crc);
}

static void send_with(uint32_t damage)
{
	uint32_t sum = 0, crc;

	set(IP + 2, out_size + 4 - IP, 2);
	set(IP + 24, out_size + 4 - IP - 20, 2);
	set(IP + 10, 0, 2);
	for (int at = IP; at < IP + 20; at += 2)
		sum += out[at] << 8 | out[at + 1];
	set(IP + 10, ~((sum & 0xffff) + (sum >> 16)), 2);
	crc = icrc(out, out_size) ^ damage;
	memcpy(out + out_size, &crc, 4);
	EQUAL(write(wire, out, out_size + 4), out_size + 4);
}

#define SEND()	send_with(0)

/* Returns the opcode and the PSN of the next packet, which is left in @in. */
static int receive(void)
{
	ssize_t size;

	do {
		CHECK(is_readable(wire, PATIENCE_MS));
		size = read(wire, in, sizeof(in));
	} while (in[IP + 9] != IPPROTO_UDP);
	EQUAL(*(uint32_t *)(in + size - 4), icrc(in, size - 4));
	EQUAL(got(BTH + 4, 4), FAR_QPN);
	return in[BTH] * 1000 + ((got(BTH + 9, 3) - FIRST_PSN) & 0xffffff);
}

#define HEARS(opcode, psn)	EQUAL(receive(), (opcode) * 1000 + (psn))
#define ANSWERS(syndrome, psn)	do { HEARS(ACK, psn); EQUAL(in[BODY], syndrome); } while (0)
#define SILENCE()		CHECK(!is_readable(wire, QUIET_MS))

/* With no timeout, the QP sends nothing again unless the script makes it. */
static void start_as(enum ibv_qp_type type)
{
	struct sockaddr_ll far = { .sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_IP),
				   .sll_ifindex = if_nametoindex(FAR_NETDEV) };
	struct ibv_ah_attr to = a.address;

	to.grh.dgid.raw[15]++;
	terms.timeout = 0;
	qp_create(&a, type);
	qp_to_rtr(&a, to, FAR_QPN);
	qp_to_rts(&a);
	if (!wire) {
		wire = socket(AF_PACKET, SOCK_RAW, 0);
		OK(bind(wire, (struct sockaddr *)&far, sizeof(far)));
	}
	while (is_readable(wire, 0))
		CHECK(read(wire, in, sizeof(in)));
}

static void start(void)
{
	start_as(IBV_QPT_RC);
}

static void send_data(uint8_t opcode, int psn, uint8_t fill, size_t length)
{
	begin(opcode, psn);
	payload(fill, length);
	SEND();
}

static void dropped_as(const char *reason, uint32_t damage)
{
	long before = counter(&a, reason);

	send_with(damage);
	if (!counter_reaches(&a, reason, before + 1))
		CHECK(!puts(reason));
	begin(SEND_ONLY, 0);
}

CASE(a_bad_packet_is_counted_by_its_reason)
{
	start();
	post_recv(&a, 0, 0, 2 * MTU);
	begin(SEND_ONLY, 0);
	dropped_as("bad_icrc", 0x100);
	out[BTH] = 0x15;
	dropped_as("bad_opcode", 0);
	out[BTH] = 0x81;
	dropped_as("bad_opcode", 0);
	out[BTH + 1] = 1;
	dropped_as("bad_header", 0);
	out_size -= 4;
	dropped_as("bad_length", 0);
	out[BTH + 1] = 3 << 4;
	dropped_as("bad_length", 0);
	out[BTH] = WRITE_ONLY;
	dropped_as("bad_length", 0);
	payload(0, MTU + 1);
	dropped_as("bad_length", 0);
	out[BTH + 7] ^= 1;
	dropped_as("unknown_qp", 0);
	set(BTH + 4, 0xffffff, 4);
	dropped_as("wrong_destination", 0);
	out[BTH] |= UC;
	dropped_as("wrong_transport", 0);
	out[BTH + 3] = 1;
	dropped_as("bad_pkey", 0);
	out[IP + 15]++;
	dropped_as("wrong_source", 0);
	out[BTH] = ACK;
	put(0, 4);
	dropped_as("stale_response", 0);
	SILENCE();

	/* What a router may change is not covered, and a limited member may talk to a full one. */
	set(IP + 1, 0xb9, 1);
	set(BTH + 2, 0x7fffc0, 3);
	SEND();
	ANSWERS(ACKED, 0);
	COMPLETES(&a, SUCCESS);
}

CASE(a_gap_gets_one_nak_and_a_duplicate_is_not_redone)
{
	start();
	post_recv(&a, 0, 0, 10);
	post_recv(&a, 1, 10, 10);
	send_data(SEND_ONLY, 1, 'b', 1);
	ANSWERS(SEQUENCE, 0);
	send_data(SEND_ONLY, 2, 'c', 1);
	SILENCE();
	send_data(SEND_ONLY, 0, 'a', 1);
	ANSWERS(ACKED, 0);
	send_data(SEND_ONLY, 0, 'x', 1);
	ANSWERS(ACKED, 0);
	send_data(SEND_ONLY, 1, 'b', 1);
	ANSWERS(ACKED, 1);
	EQUAL(got(BODY + 1, 3), 2);
	CHECK(a.bytes[0] == 'a' && a.bytes[10] == 'b');
	send_data(SEND_ONLY, 2, 'c', 1);
	ANSWERS(0x20 + terms.min_rnr_timer, 2);
}

CASE(a_repeated_read_is_redone_and_an_atomic_is_not)
{
	start();
	*(uint64_t *)a.bytes = 40;
	for (int i = 0; i < 2; i++) {
		begin(FETCH_ADD, 0);
		reth(0, 0);
		put(2, 4);
		put(0, 8);
		SEND();
		HEARS(ATOMIC_ACK, 0);
		EQUAL(got(BODY + 4, 8), 40);
	}
	EQUAL(*(uint64_t *)a.bytes, 42);

	begin(READ, 1);
	reth(0, 2 * MTU + 1);
	SEND();
	HEARS(REPLY_FIRST, 1);
	HEARS(REPLY_MIDDLE, 2);
	HEARS(REPLY_LAST, 3);
	begin(READ, 3);
	reth(2 * MTU, 1);
	SEND();
	HEARS(REPLY_ONLY, 3);
	EQUAL(in[BODY + 4], a.bytes[2 * MTU]);

	/* A duplicate gets no more PSNs than the read had, and no other bytes than its key's. */
	set(BODY + 12, MTU + 1, 4);
	SEND();
	begin(READ, 3);
	reth(BUFFER, 1);
	SEND();
	SILENCE();
	EQUAL(qp_state(&a), IBV_QPS_RTS);
}

static void is_invalid(int psn)
{
	SEND();
	ANSWERS(INVALID, psn);
	CHECK(EVENTUALLY(qp_state(&a) == IBV_QPS_ERR));
	start();
}

static void write_first(uint32_t length)
{
	begin(WRITE_FIRST, 0);
	reth(0, length);
	payload(1, MTU);
}

CASE(a_message_of_the_wrong_shape_is_invalid)
{
	uint8_t beyond = a.bytes[MTU + 4] = 0;

	start();
	begin(SEND_MIDDLE, 0);
	payload(1, MTU);
	is_invalid(0);
	begin(SEND_FIRST, 0);
	payload(1, MTU - 4);
	is_invalid(0);
	write_first(MTU);
	is_invalid(0);
	begin(READ, 0);
	reth(0, 0x80000001);
	is_invalid(0);

	for (int i = 0; i < 4; i++) {
		static const int opcodes[] = { WRITE_LAST, WRITE_LAST, SEND_LAST, SEND_ONLY };
		static const int lengths[] = { 5, 3, 4, 4 };

		write_first(MTU + 4);
		SEND();
		ANSWERS(ACKED, 0);
		begin(opcodes[i], 1);
		payload(1, lengths[i]);
		is_invalid(1);
	}
	EQUAL(a.bytes[MTU + 4], beyond);
}

CASE(uc_drops_a_message_with_a_gap_and_keeps_its_receive)
{
	start_as(IBV_QPT_UC);
	post_recv(&a, 7, 0, 3 * MTU);
	send_data(UC | SEND_FIRST, 0, 1, MTU);
	send_data(UC | SEND_LAST, 2, 1, 5);
	send_data(UC | SEND_ONLY, 9, 2, 6);
	EQUAL(next_wc(&a).byte_len, 6);
	SILENCE();
}

static void respond(uint8_t opcode, int psn, uint8_t syndrome, size_t length)
{
	begin(opcode, psn);
	if (opcode != REPLY_MIDDLE)
		put((uint32_t)syndrome << 24, 4);
	payload(psn, length);
	SEND();
}

CASE(a_nak_acknowledges_and_has_the_rest_sent_again)
{
	start();
	post(&a, request(IBV_WR_SEND, 0, 1));
	post(&a, request(IBV_WR_SEND, 0, 2 * MTU + 1));
	HEARS(SEND_ONLY, 0);
	HEARS(SEND_FIRST, 1);
	HEARS(SEND_MIDDLE, 2);
	HEARS(SEND_LAST, 3);
	respond(ACK, 4, ACKED, 0);
	CHECK(is_quiet(&a));
	respond(ACK, 2, SEQUENCE, 0);
	respond(ACK, 2, SEQUENCE, 0);
	COMPLETES(&a, SUCCESS);
	HEARS(SEND_MIDDLE, 2);
	OK(memcmp(in + BODY, a.bytes + MTU, MTU));
	HEARS(SEND_LAST, 3);
	SILENCE();
	respond(ACK, 3, 0x05, 0);
	COMPLETES(&a, SUCCESS);
}

CASE(a_lost_response_has_the_rest_of_the_read_asked_for)
{
	start();
	post(&a, request(IBV_WR_RDMA_READ, 0, 3 * MTU));
	post(&a, request(IBV_WR_SEND, 9000, 1));
	HEARS(READ, 0);
	HEARS(SEND_ONLY, 3);
	respond(REPLY_FIRST, 0, ACKED, MTU);
	respond(REPLY_LAST, 2, ACKED, MTU);
	respond(ACK, 3, ACKED, 0);
	HEARS(READ, 1);
	EQUAL(got(BODY, 8), (uintptr_t)b.bytes + MTU);
	EQUAL(got(BODY + 12, 4), 2 * MTU);
	HEARS(SEND_ONLY, 3);
	CHECK(is_quiet(&a));
	/* rxe resumes a read in the middle. */
	respond(REPLY_MIDDLE, 1, ACKED, MTU);
	respond(REPLY_LAST, 2, ACKED, MTU);
	COMPLETES(&a, SUCCESS);
	CHECK(a.bytes[0] == 0 && a.bytes[MTU] == 1 && a.bytes[3 * MTU - 1] == 2);
}

CASE(no_more_reads_are_open_than_agreed)
{
	start();
	for (int i = 0; i <= terms.max_rd_atomic; i++)
		post(&a, request(IBV_WR_RDMA_READ, 0, 4));
	for (int i = 0; i < terms.max_rd_atomic; i++)
		HEARS(READ, i);
	SILENCE();
	respond(REPLY_ONLY, 0, ACKED, 4);
	HEARS(READ, terms.max_rd_atomic);
}

CASE(each_refusal_and_each_bad_response_has_its_status)
{
	static const struct {
		int request, opcode, syndrome, length, status;
	} tries[] = {
		{ IBV_WR_SEND, ACK, INVALID, 0, IBV_WC_REM_INV_REQ_ERR },
		{ IBV_WR_SEND, ACK, ACCESS, 0, IBV_WC_REM_ACCESS_ERR },
		{ IBV_WR_SEND, ACK, OPERATION, 0, IBV_WC_REM_OP_ERR },
		{ IBV_WR_SEND, ACK, 0x7f, 0, IBV_WC_BAD_RESP_ERR },
		{ IBV_WR_SEND, REPLY_ONLY, ACKED, 8, IBV_WC_BAD_RESP_ERR },
		{ IBV_WR_RDMA_READ, REPLY_ONLY, ACKED, 9, IBV_WC_BAD_RESP_ERR },
		{ IBV_WR_RDMA_READ, REPLY_ONLY, ACKED, 7, IBV_WC_BAD_RESP_ERR },
		{ IBV_WR_RDMA_READ, ATOMIC_ACK, ACKED, 8, IBV_WC_BAD_RESP_ERR },
		{ IBV_WR_ATOMIC_FETCH_AND_ADD, REPLY_ONLY, ACKED, 8, IBV_WC_BAD_RESP_ERR },
	};

	memset(a.bytes, 0xee, 16);
	for (size_t i = 0; i < ARRAY_SIZE(tries); i++) {
		start();
		post(&a, request(tries[i].request, 0, 8));
		receive();
		respond(tries[i].opcode, 0, tries[i].syndrome, tries[i].length);
		EQUAL(next_wc(&a).status, tries[i].status);
		CHECK(!memchr(a.bytes, 0, 16));
	}
}

/* Well-sealed nonsense with the right key, for a region with guards on both sides. */
CASE(noise_touches_only_what_its_key_allows)
{
	long seen = counter(&a, "bad_rkey") + counter(&a, "bad_request");
	struct ibv_wc wc;

	memcpy(b.bytes, a.bytes, BUFFER);
	CHECK(a.mr = ibv_reg_mr(a.pd, a.bytes + 4096, 4096, ALL_ACCESS));
	for (int round = 0; round < 150; round++) {
		start();
		post_recv(&a, 0, 4096, 2000);
		post(&a, request(IBV_WR_RDMA_READ, 5000, 2000));
		for (int psn = 0; psn < 6; psn++) {
			static const int lengths[] = { 0, 12, MTU, MTU - 16 };
			uint16_t dice[6];

			randomize(dice, sizeof(dice));
			begin(dice[0] % 24, psn - dice[1] % 3 / 2);
			reth(3500 + dice[2] % 5000, dice[3] % 2 ? MTU : dice[3] % 5000);
			payload(dice[4], dice[5] % 5 < 4 ? lengths[dice[5] % 5] : dice[4] % MTU);
			SEND();
		}
		qp_move(&a, IBV_QPS_RESET);
		while (ibv_poll_cq(a.cq, 1, &wc))
			;
	}
	CHECK(counter(&a, "bad_rkey") + counter(&a, "bad_request") > seen + 50);
	OK(memcmp(a.bytes, b.bytes, 4096));
	OK(memcmp(a.bytes + 8192, b.bytes + 8192, BUFFER - 8192));
}
