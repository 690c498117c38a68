// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The CRCs of packets and of control frames. uapi/shca_fabric.h says what each covers. The switch
 * checks every received frame here before it acts on it.
 */
#include <zlib.h>

#include "switch.h"

static __le32 packet_icrc(const uint8_t *packet, size_t size)
{
	size_t done = shca_headers_size(packet);
	uint8_t headers[SHCA_MAX_VARIANT];

	shca_headers_mask(memcpy(headers, packet, done));
	return htole32(crc32(crc32(0, headers, done), packet + done, size - SHCA_ICRC_SIZE - done));
}

/* Set the ICRC of a packet that the switch has made or changed. A relayed one keeps its own. */
void packet_put_icrc(uint8_t *packet, size_t size)
{
	__le32 icrc = packet_icrc(packet, size);

	memcpy(packet + size - SHCA_ICRC_SIZE, &icrc, sizeof(icrc));
}

/*
 * Write what follows a frame's @size bytes, and return its length: a packet's VCRC, or a control
 * frame's padding and CRC.
 */
size_t frame_tail(const struct ethhdr *header, const uint8_t *frame, size_t size, uint8_t *tail)
{
	uint32_t crc = crc32(0, (const uint8_t *)header, 2 * ETH_ALEN);
	size_t padding;

	if (shca_frame_is_packet(frame)) {
		crc = htole32(crc32(crc, frame, shca_headers_size(frame)));
		memcpy(tail, &crc, SHCA_VCRC_SIZE);
		return SHCA_VCRC_SIZE;
	}
	padding = SHCA_CONTROL_BODY - size;
	memset(tail, 0, padding);
	crc = htole32(crc32(crc32(crc, frame, size), tail, padding));
	memcpy(tail + padding, &crc, sizeof(crc));
	return padding + sizeof(crc);
}

/* Check a frame's CRCs. Returns its size without its tail, or 0 if it is short or damaged. */
size_t frame_check(const struct ethhdr *header, const uint8_t *frame, size_t size)
{
	const struct shca_lrh *lrh = (const struct shca_lrh *)frame;
	size_t body = SHCA_CONTROL_BODY, rest;
	uint8_t tail[SHCA_CONTROL_SIZE];
	__le32 icrc;

	if (size < sizeof(*lrh))
		return 0;
	if (shca_frame_is_packet(frame)) {
		body = 4 * (be16toh(lrh->words) & SHCA_LRH_WORDS_MASK);
		if (body > size || body < shca_headers_size(frame) + SHCA_ICRC_SIZE)
			return 0;
		icrc = packet_icrc(frame, body);
		if (memcmp(frame + body - sizeof(icrc), &icrc, sizeof(icrc)))
			return 0;
	} else if (body > size) {
		return 0;
	}
	rest = frame_tail(header, frame, body, tail);
	return body + rest <= size && !memcmp(frame + body, tail, rest) ? body : 0;
}
