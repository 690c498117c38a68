// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fuzz a switch that has two adapters. Each input is a frame, and the switch restarts every 500. */
#include <stdlib.h>

#include "../../switch/switch.h"
#include "fuzz.h"

static const struct ethhdr senders[] = { { {}, { 2, 1 } }, { {}, { 2, 2 } }, { {}, { 2, 3 } } };
static struct fabric fabric;

/* All that the switch sends passes the receiver's checks. */
static void check_frame(struct fabric *from, const uint8_t *mac, const void *frame, size_t size)
{
	uint8_t *whole = memcpy(malloc(size + SHCA_CONTROL_SIZE), frame, size);

	assert(mac[0] == 2 || mac[0] == 0xff);
	assert(shca_frame_is_packet(whole) || whole[0] == SHCA_FABRIC_VERSION);
	assert(frame_check(senders, whole, size + frame_tail(senders, whole, size, whole + size)));
	fuzz_accepted += shca_frame_is_packet(whole);
	free(whole);
}

/* Correct the frame's CRCs if it has room for them, or no input would pass frame_check(). */
static void seal(const struct ethhdr *sender, uint8_t *frame, size_t size)
{
	size_t body;

	if (size < SHCA_CONTROL_SIZE)
		return;
	if (!shca_frame_is_packet(frame)) {
		frame_tail(sender, frame, SHCA_CONTROL_BODY, frame + SHCA_CONTROL_BODY);
		return;
	}
	body = 4 * (be16toh(((struct shca_lrh *)frame)->words) & SHCA_LRH_WORDS_MASK);
	if (body + SHCA_VCRC_SIZE > size || body < shca_headers_size(frame) + SHCA_ICRC_SIZE)
		return;
	packet_put_icrc(frame, body);
	frame_tail(sender, frame, body, frame + body);
}

static void ignore(struct fabric *from, const struct port *port, const char *what)
{
}

static void start(void)
{
	fabric = (struct fabric) { .send = check_frame, .report = ignore, .guid = 1, .nr_ports = 2,
				   .mtu = 5 };
	fabric_start(&fabric);
	for (int i = 0; i < 2; i++) {
		struct shca_hello hello = { { SHCA_FABRIC_VERSION, SHCA_FRAME_HELLO },
					    .guid = 2 + i };
		uint8_t frame[SHCA_CONTROL_SIZE] = {};

		seal(&senders[i], memcpy(frame, &hello, sizeof(hello)), sizeof(frame));
		fabric_receive(&fabric, &senders[i], frame, sizeof(frame));
		port_set_state(&fabric, &fabric.ports[1 + i], PORT_ACTIVE);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	uint8_t *frame = memcpy(malloc(size), bytes, size);
	static unsigned int count;

	if (!(count++ % 500))
		start();
	seal(&senders[count % 7 % 3], frame, size);
	fabric_receive(&fabric, &senders[count % 7 % 3], frame, size);
	fabric.now += 10;
	fabric_tick(&fabric);
	free(frame);
	return 0;
}

size_t fuzz_seed(uint8_t *bytes, unsigned int number)
{
	static const uint8_t classes[] = { IB_SMI_DIRECT_CLASS, IB_SMI_CLASS,
					   IB_PERFORMANCE_CLASS };
	struct shca_lrh *lrh = (struct shca_lrh *)bytes;
	struct datagram *datagram = (struct datagram *)(lrh + 1);
	size_t size = sizeof(*lrh) + sizeof(*datagram) + SHCA_ICRC_SIZE;
	bool smp = number % 3 < 2;

	*lrh = (struct shca_lrh) { smp ? SHCA_VL_MANAGEMENT << 4 : 0, SHCA_LRH_NEXT_BTH,
				   SHCA_LID_PERMISSIVE, htobe16(size / 4) };
	*datagram = (struct datagram) { .opcode = OPCODE_UD_SEND, .qpn = htobe32(!smp) };
	field_set(datagram->mad, IB_MAD_BASEVER_F, 1);
	field_set(datagram->mad, IB_MAD_MGMTCLASS_F, classes[number % 3]);
	field_set(datagram->mad, IB_MAD_CLASSVER_F, 1);
	field_set(datagram->mad, IB_MAD_METHOD_F, IB_MAD_METHOD_GET + number / 3 % 2);
	field_set(datagram->mad, IB_DRSMP_HOPPTR_F, 1);
	field_set(datagram->mad, IB_DRSMP_HOPCNT_F, 1 + number / 6 % 2);
	field_set(datagram->mad, IB_MAD_ATTRID_F, IB_ATTR_NODE_DESC + number / 12 % 14);
	field_set(datagram->mad, IB_MAD_ATTRMOD_F, number / 168 % 3);
	field_set(datagram->mad, IB_DRSMP_DRDLID_F, SHCA_LID_PERMISSIVE);
	return (uint8_t *)(datagram + 1) + SHCA_ICRC_SIZE + SHCA_VCRC_SIZE - bytes;
}
