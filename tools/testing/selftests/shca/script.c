// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* See script.h. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <sched.h>

#include "script.h"

int wire;
uint8_t out[5000], in[5000];
size_t out_size;

void set(size_t at, uint64_t value, size_t size)
{
	while (size--) {
		out[at + size] = value;
		value >>= 8;
	}
}

uint64_t got(size_t at, size_t size)
{
	return size ? got(at, size - 1) << 8 | in[at + size - 1] : 0;
}

void put(uint64_t value, size_t size)
{
	set(out_size, value, size);
	out_size += size;
}

/* PSNs count from the first. */
void begin(uint8_t opcode, int psn)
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

void reth(uint32_t offset, uint32_t length)
{
	put((uintptr_t)a.bytes + offset, 8);
	put(a.mr->rkey, 4);
	put(length, 4);
}

void payload(uint8_t fill, size_t length)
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

void send_with(uint32_t damage)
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

/* Returns the opcode and the PSN of the next packet, which is left in @in. */
int receive(void)
{
	ssize_t size;

	do {
		CHECK(is_readable(wire, TIMEOUT_MS));
		size = read(wire, in, sizeof(in));
	} while (in[IP + 9] != IPPROTO_UDP);
	EQUAL(*(uint32_t *)(in + size - 4), icrc(in, size - 4));
	EQUAL(got(BTH + 4, 4), FAR_QPN);
	return in[BTH] * 1000 + ((got(BTH + 9, 3) - FIRST_PSN) & 0xffffff);
}

/* With no timeout, the QP sends nothing again unless the script makes it. */
void start_as(enum ibv_qp_type type)
{
	struct sockaddr_ll far = { .sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_IP),
				   .sll_ifindex = if_nametoindex(FAR_NETDEV) };
	struct ibv_ah_attr to = a.address;

	to.grh.dgid.raw[15]++;
	params.timeout = 0;
	qp_create(&a, type);
	qp_to_rtr(&a, to, FAR_QPN);
	qp_to_rts(&a);
	if (!wire) {
		cpu_set_t first;

		/* The veth receives on CPU 0. From there, a packet arrives within write(). */
		CPU_ZERO(&first);
		CPU_SET(0, &first);
		OK(sched_setaffinity(0, sizeof(first), &first));
		wire = socket(AF_PACKET, SOCK_RAW, 0);
		OK(bind(wire, (struct sockaddr *)&far, sizeof(far)));
	}
	while (is_readable(wire, 0))
		CHECK(read(wire, in, sizeof(in)));
}

void start(void)
{
	start_as(IBV_QPT_RC);
}

void send_data(uint8_t opcode, int psn, uint8_t fill, size_t length)
{
	begin(opcode, psn);
	payload(fill, length);
	SEND();
}
