// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The switch, with two adapters. An input is a frame; its state lasts for some hundred of them. */
#include <stdlib.h>

#include "../../switch/switch.h"
#include "fuzz.h"

static const uint8_t macs[][ETH_ALEN] = { { 2, 1 }, { 2, 2 }, { 2, 3 } };
static struct fabric fabric;

static void check_frame(struct fabric *from, const uint8_t *mac, const void *frame, size_t size)
{
	const uint8_t *bytes = frame;

	assert(size >= sizeof(struct shca_frame) && bytes[0] == SHCA_FABRIC_VERSION);
	assert(mac[0] == 2 || mac[0] == 0xff);
	free(memcpy(malloc(size), frame, size));
	fuzz_accepted += bytes[1] == SHCA_FRAME_PACKET;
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

		fabric_receive(&fabric, macs[i], (uint8_t *)&hello, sizeof(hello));
		port_move(&fabric, &fabric.ports[1 + i], PORT_ACTIVE);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	uint8_t *frame = memcpy(malloc(size), bytes, size);
	static unsigned int count;

	if (!(count++ % 500))
		start();
	fabric_receive(&fabric, macs[count % 7 % 3], frame, size);
	fabric.now += 10;
	fabric_tick(&fabric);
	free(frame);
	return 0;
}

size_t fuzz_seed(uint8_t *bytes, unsigned int number)
{
	static const uint8_t classes[] = { CLASS_DIRECTED_SMP, CLASS_SMP, CLASS_PERFORMANCE };
	struct shca_lrh *lrh = (struct shca_lrh *)(bytes + sizeof(struct shca_frame));
	struct datagram *datagram = (struct datagram *)(lrh + 1);
	bool smp = number % 3 < 2;

	bytes[0] = SHCA_FABRIC_VERSION;
	*lrh = (struct shca_lrh) { smp ? SHCA_VL_MANAGEMENT << 4 : 0, SHCA_LRH_NEXT_BTH,
				   SHCA_LID_PERMISSIVE,
				   htobe16((sizeof(*lrh) + sizeof(*datagram)) / 4) };
	*datagram = (struct datagram) {
		.opcode = OPCODE_UD_SEND,
		.qpn = htobe32(!smp),
		.mad = { 1, classes[number % 3], 1, METHOD_GET + number / 3 % 2, .hop = 1,
			 .hops = 1 + number / 6 % 2, .attribute = htobe16(0x10 + number / 12 % 14),
			 .modifier = htobe32(number / 168 % 3), .dr_dlid = SHCA_LID_PERMISSIVE },
	};
	return (uint8_t *)(datagram + 1) - bytes;
}
