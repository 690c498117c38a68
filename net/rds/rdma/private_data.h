/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The private data that RDS puts in a REQ and in a REP. */
#ifndef RDS_PRIVATE_DATA_H
#define RDS_PRIVATE_DATA_H

#include <linux/types.h>

#include "../attempt.h"

#define RDS_PRIVATE_DATA_MAX	56

/*
 * The version that stock proposes, and the oldest that it accepts. All versions have the same
 * wire format.
 */
#define RDS_VERSION_3_1		0x0301

/**
 * struct rds_private_data - the parsed private data of a REQ or REP
 * @from: the sender's address; IPv4-mapped for IPv4
 * @to: the receiver's address
 * @version: the protocol version, with the major number in the upper byte
 * @minors: a mask of the minor versions that the sender supports
 * @tos: the type of service
 * @attempt: the attempt of the REQ, which the REP echoes. A sender that gives an epoch is Hawser,
 *     and accepts 16 KiB fragments
 * @bundles: a REQ offers bundles, and a REP accepts them; valid only with an epoch
 */
struct rds_private_data {
	u8 from[16];
	u8 to[16];
	u16 version;
	u16 minors;
	u8 tos;
	struct rds_attempt attempt;
	bool bundles;
};

u8 rds_private_data_build(u8 *bytes, const struct rds_private_data *pdata, bool ipv6);
enum rds_reason rds_private_data_parse(struct rds_private_data *pdata, const u8 *bytes, u32 length,
				       bool ipv6);
u16 rds_negotiate_version(const struct rds_private_data *request);

#endif
