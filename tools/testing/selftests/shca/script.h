/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Tests one QP of a RoCE adapter against a script, which sends and reads frames at the far end of
 * its veth. The packets are built here byte by byte, without the driver's code.
 */
#ifndef SCRIPT_H
#define SCRIPT_H

#include <linux/if_ether.h>

#include "ends.h"

#define FAR_NETDEV	"hawser_far"
#define FAR_QPN		0x777
#define IP		ETH_HLEN
#define BTH		(IP + 28)
#define BODY		(BTH + 12)

enum {
	SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND_ONLY = 4, WRITE_FIRST = 6, WRITE_LAST = 8,
	WRITE_ONLY = 10, WRITE_ONLY_IMM, READ, REPLY_FIRST, REPLY_MIDDLE, REPLY_LAST, REPLY_ONLY,
	ACK, ATOMIC_ACK, FETCH_ADD = 20, SEND_ONLY_INV = 23, UC = 0x20, XRC = 0xa0
};

enum { ACKED = 0x1f, SEQUENCE = 0x60, INVALID, ACCESS, OPERATION };

extern int wire;
extern uint8_t out[5000], in[5000];
extern size_t out_size;

void set(size_t at, uint64_t value, size_t size);
uint64_t got(size_t at, size_t size);
void put(uint64_t value, size_t size);
void begin(uint8_t opcode, int psn);
void reth(uint32_t offset, uint32_t length);
void payload(uint8_t fill, size_t length);
void send_with(uint32_t damage);
int receive(void);
void start_as(enum ibv_qp_type type);
void start(void);
void send_data(uint8_t opcode, int psn, uint8_t fill, size_t length);

#define SEND()	send_with(0)
#define EXPECT(opcode, psn)	EQUAL(receive(), (opcode) * 1000 + (psn))
#define EXPECT_ACK(syndrome, psn) \
	do { EXPECT(ACK, psn); EQUAL(in[BODY], syndrome); } while (0)
#define EXPECT_NOTHING()		CHECK(!is_readable(wire, QUIET_MS))

#endif
