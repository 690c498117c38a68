/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The private data of a REQ and of a REP. Pure. */
#ifndef RDS_PRIVATE_DATA_H
#define RDS_PRIVATE_DATA_H

#include <linux/types.h>

#include "../attempt.h"

#define RDS_PRIVATE_DATA_MAX		56

/* What stock proposes, and the oldest that it takes. Versions differ in nothing that is sent. */
#define RDS_VERSION_3_1		0x0301

/**
 * struct rds_private_data - what one end tells the other
 * @from: the sender's address; an IPv4 one is mapped
 * @to: the receiver's
 * @version: major in the upper byte
 * @minors: a mask of those that the sender has
 * @tos: the type of service
 * @attempt: the REQ's. A sender that gives an epoch is Hawser, and takes long fragments
 */
struct rds_private_data {
	u8 from[16];
	u8 to[16];
	u16 version;
	u16 minors;
	u8 tos;
	struct rds_attempt attempt;
};

u8 rds_private_data_build(u8 *bytes, const struct rds_private_data *pdata, bool ipv6);
enum rds_reason rds_private_data_parse(struct rds_private_data *pdata, const u8 *bytes, u32 length,
				       bool ipv6);
u16 rds_negotiate_version(const struct rds_private_data *request);

#endif
