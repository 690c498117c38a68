/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The header that leads every message, and on RDMA every fragment. Pure. */
#ifndef RDS_WIRE_H
#define RDS_WIRE_H

#include <linux/types.h>

#include "reasons.h"

#define RDS_MAX_MESSAGE		0x100000U
#define RDS_CONG_MAP_BYTES	8192
#define RDS_MAX_PATHS		8

/* No socket has either. */
#define RDS_PORT_PING		0
#define RDS_PORT_HANDSHAKE	1

#define RDS_FLAG_CONG_BITMAP	0x01
#define RDS_FLAG_ACK_REQUIRED	0x02
#define RDS_FLAG_RETRANSMITTED	0x04

struct rds_header {
	__be64 sequence;
	__be64 ack;
	__be32 length;
	__be16 src_port;
	__be16 dst_port;
	u8 flags;
	u8 credit;
	u8 reserved[4];
	__sum16 checksum;
	u8 extensions[16];
};

/**
 * struct rds_hdr_info - what a header says of its message
 * @sequence: from 1; 0 for a congestion map
 * @length: of the whole message
 * @src_port: the sender's
 * @dst_port: the receiver's
 * @rdma_cookie: an MR that the sender offers. This and the rest are extensions, 0 where absent
 * @hold: on a congestion map, the groups of ports that must get no more, even of what is queued
 * @used_rkey: of the receiver's MR that an RDMA operation has just used
 * @generation: in a handshake, a number that changes when the sender's sequences restart
 * @npaths: in a handshake, how many paths the sender would have
 * @indexed: in a handshake, that a path's TCP source port modulo 8 is its index
 * @flags: RDS_FLAG_*
 */
struct rds_hdr_info {
	u64 sequence;
	u32 length;
	u16 src_port;
	u16 dst_port;
	u64 rdma_cookie;
	u64 hold;
	u32 used_rkey;
	u32 generation;
	u16 npaths;
	bool indexed;
	u8 flags;
};

void rds_header_build(struct rds_header *header, const struct rds_hdr_info *hdr);
enum rds_reason rds_header_parse(struct rds_hdr_info *hdr, const struct rds_header *header);
void rds_header_set_ack_csum(struct rds_header *header, u64 ack);
bool rds_header_csum_ok(const struct rds_header *header);
enum rds_reason rds_fragment_check(const struct rds_hdr_info *first, const struct rds_hdr_info *hdr,
				   u32 offset, u32 length, u32 full);

/* On RDMA, a frame that is there only for its ack field. */
static inline bool rds_hdr_is_ack(const struct rds_hdr_info *hdr)
{
	return !hdr->length && !hdr->src_port && !hdr->dst_port;
}

/* On TCP, a ping from port 1 or its answer. */
static inline bool rds_hdr_is_handshake(const struct rds_hdr_info *hdr)
{
	return hdr->src_port + hdr->dst_port == RDS_PORT_HANDSHAKE;
}

#endif
