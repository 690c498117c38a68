/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The 48-byte RDS header, which precedes every message and, on RDMA, every fragment. */
#ifndef RDS_WIRE_H
#define RDS_WIRE_H

#include <linux/types.h>

#include "uapi/rds_reasons.h"

#define RDS_MAX_MESSAGE		0x100000U
#define RDS_CONG_MAP_BYTES	8192
#define RDS_MAX_PATHS		8

/* The longest payload of a message in a bundle. */
#define RDS_MAX_BUNDLED		1024

/* No socket can be bound to either of these ports. */
#define RDS_PORT_PING		0
#define RDS_PORT_HANDSHAKE	1

#define RDS_FLAG_CONG_BITMAP	0x01
#define RDS_FLAG_ACK_REQUIRED	0x02
#define RDS_FLAG_RETRANSMITTED	0x04
#define RDS_FLAG_BUNDLE		0x80	/* Hawser only, on a link that has negotiated it */

/* The header as it is on the wire. */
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
 * struct rds_hdr_info - the parsed fields of a header, in host byte order
 * @sequence: the sequence number, which starts at 1; 0 for a congestion map
 * @length: the payload length of the whole message
 * @src_port: the sender's port
 * @dst_port: the receiver's port
 * @rdma_cookie: the rkey and offset of an MR that the sender lets the receiver use
 * @hold: in a congestion map, the port groups whose queued messages must also be held back
 * @used_rkey: the rkey of the receiver's MR that the preceding RDMA operation used
 * @generation: in a handshake, a number that changes when the sender's sequence numbers restart
 * @npaths: in a handshake, the number of paths that the sender supports
 * @indexed: in a handshake, says that a TCP source port modulo 8 is the index of its path
 * @flags: RDS_FLAG_*
 *
 * The fields from @rdma_cookie to @indexed come from extensions, and are 0 if absent.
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
const u8 *rds_bundle_next(struct rds_hdr_info *hdr, const u8 *at, const u8 *end);

/* Whether this is an ACK frame, which RDMA sends only to carry the ack field. */
static inline bool rds_hdr_is_ack(const struct rds_hdr_info *hdr)
{
	return !hdr->length && !hdr->src_port && !hdr->dst_port;
}

/* Whether this is TCP's multipath handshake: a ping from port 1, or the pong to it. */
static inline bool rds_hdr_is_handshake(const struct rds_hdr_info *hdr)
{
	return hdr->src_port + hdr->dst_port == RDS_PORT_HANDSHAKE;
}

#endif
