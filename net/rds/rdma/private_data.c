// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Builds and parses the private data. This file takes no lock, allocates nothing and reads no
 * clock, so the unit tests and the fuzzer run it in user space.
 */
#include <linux/string.h>
#include <linux/unaligned.h>

#include "private_data.h"

#define RDS_MINORS		0x0003
#define RDS_VERSION_4_0		0x0400

/* In the mask of minor versions, where a receiver ignores the bits that it does not know. */
#define RDS_MINOR_BUNDLES	0x8000

/* "HW". It precedes the epoch, in bytes that other implementations leave as padding. */
#define RDS_HAWSER_MAGIC	0x4857

/* Offsets after the two addresses. The ACK and credit fields stay 0: stock needs neither. */
enum {
	RDS_AT_VERSION = 0,
	RDS_AT_MINORS = 2,
	RDS_AT_TOS = 4,
	RDS_AT_NUMBER = 5,
	RDS_AT_MAGIC = 20,
	RDS_AT_EPOCH = 22,
	RDS_REST_SIZE = 24,
};

static u32 rds_private_data_addr_size(bool ipv6)
{
	return ipv6 ? 16 : 4;
}

/* Writes the private data to @bytes and returns its length: 32 for IPv4, 56 for IPv6. */
u8 rds_private_data_build(u8 *bytes, const struct rds_private_data *pdata, bool ipv6)
{
	u32 size = rds_private_data_addr_size(ipv6), skip = sizeof(pdata->from) - size;
	u8 *rest = bytes + 2 * size;

	memcpy(bytes, pdata->from + skip, size);
	memcpy(bytes + size, pdata->to + skip, size);
	memset(rest, 0, RDS_REST_SIZE);
	put_unaligned_be16(pdata->version, rest + RDS_AT_VERSION);
	put_unaligned_be16(RDS_MINORS | (pdata->bundles ? RDS_MINOR_BUNDLES : 0),
			   rest + RDS_AT_MINORS);
	rest[RDS_AT_TOS] = pdata->tos;
	rest[RDS_AT_NUMBER] = pdata->attempt.number;
	if (pdata->attempt.epoch) {
		put_unaligned_be16(RDS_HAWSER_MAGIC, rest + RDS_AT_MAGIC);
		put_unaligned_be16(pdata->attempt.epoch, rest + RDS_AT_EPOCH);
	}
	return 2 * size + RDS_REST_SIZE;
}

enum rds_reason rds_private_data_parse(struct rds_private_data *pdata, const u8 *bytes, u32 length,
				       bool ipv6)
{
	u32 size = rds_private_data_addr_size(ipv6), skip = sizeof(pdata->from) - size;
	const u8 *rest = bytes + 2 * size;

	if (length < 2 * size + RDS_REST_SIZE)
		return RDS_WHY_BAD_TERMS;
	*pdata = (struct rds_private_data) {
		.from = { [10] = 0xff, 0xff },
		.to = { [10] = 0xff, 0xff },
		.version = get_unaligned_be16(rest + RDS_AT_VERSION),
		.minors = get_unaligned_be16(rest + RDS_AT_MINORS),
		.tos = rest[RDS_AT_TOS],
		.attempt.number = rest[RDS_AT_NUMBER],
	};
	memcpy(pdata->from + skip, bytes, size);
	memcpy(pdata->to + skip, bytes + size, size);
	if (get_unaligned_be16(rest + RDS_AT_MAGIC) == RDS_HAWSER_MAGIC)
		pdata->attempt.epoch = get_unaligned_be16(rest + RDS_AT_EPOCH);
	pdata->bundles = pdata->attempt.epoch && pdata->minors & RDS_MINOR_BUNDLES;
	return RDS_OK;
}

/* Returns the version for the REP, or 0 if we support none that @request offers. */
u16 rds_negotiate_version(const struct rds_private_data *request)
{
	u16 common = request->minors & RDS_MINORS, major = request->version & 0xff00;

	if (request->version == RDS_VERSION_3_1)
		return RDS_VERSION_3_1;
	if (!major)
		return RDS_VERSION_4_0;
	return major == RDS_VERSION_4_0 && common ? major | common >> 1 : 0;
}
