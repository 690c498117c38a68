// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fuzzes RDS's parsers. Input that they accept must be within limits and survive a round trip. */
#include <stdlib.h>

#include "fuzz.h"
#include "rds/rdma/private_data.h"
#include "rds/wire.h"

static void header(const u8 *bytes)
{
	struct rds_header raw;
	struct rds_hdr_info hdr, again;

	memcpy(&raw, bytes, sizeof(raw));
	if (rds_header_parse(&hdr, &raw))
		return;
	assert(hdr.length <= RDS_MAX_MESSAGE);
	assert(!(hdr.flags & RDS_FLAG_CONG_BITMAP) || hdr.length == RDS_CONG_MAP_BYTES);
	rds_header_build(&raw, &hdr);
	rds_header_set_ack_csum(&raw, hdr.rdma_cookie);
	assert(rds_header_csum_ok(&raw) && !rds_header_parse(&again, &raw));
	assert(again.rdma_cookie == hdr.rdma_cookie && again.flags == hdr.flags);
	if (!hdr.rdma_cookie && !hdr.used_rkey)
		assert(again.hold == hdr.hold);
	if (again.npaths)
		assert(again.generation == hdr.generation && again.indexed == hdr.indexed);
	assert(!rds_fragment_check(&hdr, &again, 0, min(hdr.length, 4096U), 4096));
	fuzz_accepted++;
}

/* The input is copied to a buffer of its exact size, so that ASan catches any overread. */
static void private_data(const u8 *bytes, size_t size, bool ipv6)
{
	u8 *exact = memcpy(malloc(size), bytes, size), built[RDS_PRIVATE_DATA_MAX];
	struct rds_private_data got, again;

	if (!rds_private_data_parse(&got, exact, size, ipv6)) {
		assert(!rds_negotiate_version(&got) ||
		       rds_negotiate_version(&got) >= RDS_VERSION_3_1);
		assert(!rds_private_data_parse(&again, built,
					       rds_private_data_build(built, &got, ipv6), ipv6));
		again.minors = got.minors;
		assert(!memcmp(&again, &got, offsetof(struct rds_private_data, tos)));
		assert(again.attempt.number == got.attempt.number);
		assert(again.attempt.epoch == got.attempt.epoch);
		assert(again.bundles == got.bundles);
	}
	free(exact);
}

static void bundle(const u8 *bytes, size_t size)
{
	u8 *exact = memcpy(malloc(size), bytes, size);
	const u8 *at = exact, *end = exact + size;
	struct rds_hdr_info hdr;

	for (; (at = rds_bundle_next(&hdr, at, end)); at += hdr.length) {
		assert(hdr.length <= RDS_MAX_BUNDLED && at + hdr.length <= end);
		assert(!(hdr.flags & (RDS_FLAG_CONG_BITMAP | RDS_FLAG_BUNDLE)));
	}
	free(exact);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (size >= sizeof(struct rds_header))
		header(bytes);
	bundle(bytes, size);
	private_data(bytes, size, false);
	private_data(bytes, size, true);
	return 0;
}

size_t fuzz_seed(uint8_t *bytes, unsigned int number)
{
	struct rds_private_data req = { .version = RDS_VERSION_3_1,
					.attempt = { number, number }, .bundles = number & 4 };
	struct rds_hdr_info hdr = { number, number % 9000, .rdma_cookie = number & 2,
				    .hold = number & 4, .generation = number, .npaths = 8,
				    .indexed = number & 8 };

	if (number & 1)
		return rds_private_data_build(bytes, &req, number & 2);
	rds_header_build((struct rds_header *)bytes, &hdr);
	if (number & 16)
		return sizeof(struct rds_header);
	hdr.length = number % 32;
	rds_header_build((struct rds_header *)bytes, &hdr);
	memcpy(bytes + sizeof(struct rds_header) + hdr.length, bytes, sizeof(struct rds_header));
	return 2 * (sizeof(struct rds_header) + hdr.length);
}
