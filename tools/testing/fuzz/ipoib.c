// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* IPoIB's parsers: an input is a REP's private data, and a link address. */
#include "fuzz.h"
#include "ipoib/wire.h"

struct input {
	u8 reply[sizeof(struct ipoib_cm_data)];
	struct ipoib_addr addr;
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct ipoib_addr broadcast = ipoib_broadcast_addr(0x8001, IPOIB_SCOPE_LINK);
	struct input in = {};
	u32 qpn, frame_max;

	memcpy(&in, bytes, min(size, sizeof(in)));
	assert(ipoib_addr_equal(&in.addr, &broadcast) ==
	       !memcmp(&in.addr, &broadcast, sizeof(broadcast)));
	if (ipoib_addr_is_ip_mcast(&in.addr, &broadcast)) {
		ipoib_mcast_addr_set_pkey(&in.addr, 0x8001);
		assert(ipoib_addr_is_mcast(&in.addr) && !memcmp(&in.addr, &broadcast, 6));
		assert(ipoib_addr_qpn(&in.addr) == IPOIB_QPN_MULTICAST && in.addr.gid[5] == 1);
	}
	if (!ipoib_cm_data_parse(in.reply, &qpn, &frame_max))
		return 0;
	/* Neither a special QP, nor an MTU that wraps or is too small for IP. */
	assert(qpn - 2 < 0xfffffd && (long)frame_max - IPOIB_ENCAP_LEN >= 68);
	fuzz_accepted++;
	return 0;
}

size_t fuzz_seed(uint8_t *bytes, unsigned int number)
{
	put_unaligned_be32(number % 5, bytes);
	put_unaligned_be32(number % 200, bytes + 4);
	((struct input *)bytes)->addr = ipoib_broadcast_addr(0x8000 + number % 2, IPOIB_SCOPE_LINK);
	return sizeof(struct input);
}
