// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Builds and parses RDS headers. This file takes no lock, allocates nothing and reads no clock,
 * so the unit tests and the fuzzer run it in user space.
 */
#include <linux/kernel.h>
#include <linux/minmax.h>
#include <linux/string.h>
#include <linux/unaligned.h>
#include <net/checksum.h>

#include "wire.h"

enum rds_extension {
	RDS_EXT_VERSION = 1,
	RDS_EXT_RDMA,
	RDS_EXT_RDMA_DEST,
	RDS_EXT_RDMA_BYTES,
	RDS_EXT_NPATHS,
	RDS_EXT_GEN_NUM,
	RDS_EXT_INDEXED = 8,
	RDS_EXT_HOLD = 15,	/* Hawser only. Stock ignores a congestion map's extensions. */
	RDS_NR_EXT
};

static const u8 rds_extension_size[RDS_NR_EXT] = {
	[RDS_EXT_VERSION] = 4,
	[RDS_EXT_RDMA] = 4,
	[RDS_EXT_RDMA_DEST] = 8,
	[RDS_EXT_RDMA_BYTES] = 8,
	[RDS_EXT_NPATHS] = 2,
	[RDS_EXT_GEN_NUM] = 4,
	[RDS_EXT_INDEXED] = 1,
	[RDS_EXT_HOLD] = 8,
};

/* Appends an extension of @type at *@at, and returns a pointer to its body. */
static u8 *rds_extension_add(u8 **at, enum rds_extension type)
{
	u8 *body = *at + 1;

	**at = type;
	*at = body + rds_extension_size[type];
	return body;
}

/* Builds @header with no ACK or checksum. Only a handshake has more than one extension. */
void rds_header_build(struct rds_header *header, const struct rds_hdr_info *hdr)
{
	u8 *at = header->extensions, *body;

	*header = (struct rds_header) {
		.sequence = cpu_to_be64(hdr->sequence),
		.length = cpu_to_be32(hdr->length),
		.src_port = cpu_to_be16(hdr->src_port),
		.dst_port = cpu_to_be16(hdr->dst_port),
		.flags = hdr->flags,
	};
	if (hdr->rdma_cookie) {
		body = rds_extension_add(&at, RDS_EXT_RDMA_DEST);
		put_unaligned_be32(hdr->rdma_cookie, body);
		put_unaligned_be32(hdr->rdma_cookie >> 32, body + 4);
	} else if (hdr->used_rkey) {
		put_unaligned_be32(hdr->used_rkey, rds_extension_add(&at, RDS_EXT_RDMA));
	} else if (hdr->hold) {
		body = rds_extension_add(&at, RDS_EXT_HOLD);
		put_unaligned_be32(hdr->hold >> 32, body);
		put_unaligned_be32(hdr->hold, body + 4);
	} else if (hdr->npaths) {
		put_unaligned_be16(hdr->npaths, rds_extension_add(&at, RDS_EXT_NPATHS));
		put_unaligned_be32(hdr->generation, rds_extension_add(&at, RDS_EXT_GEN_NUM));
		/* This goes last: Linux 6.12 reads its body, a 0, as the end of the list. */
		if (hdr->indexed)
			rds_extension_add(&at, RDS_EXT_INDEXED);
	}
}

/*
 * Other implementations have extension types whose sizes we do not know. An unknown type below 16
 * ends the list, and a higher one is an error.
 */
static enum rds_reason rds_extensions_parse(struct rds_hdr_info *hdr, const u8 *at, const u8 *end)
{
	while (at < end) {
		u8 type = *at++;

		if (type >= RDS_NR_EXT || rds_extension_size[type] > end - at)
			return RDS_WHY_BAD_EXTENSION;
		if (!rds_extension_size[type])
			break;
		if (type == RDS_EXT_RDMA_DEST)
			hdr->rdma_cookie = get_unaligned_be32(at) |
					   (u64)get_unaligned_be32(at + 4) << 32;
		else if (type == RDS_EXT_RDMA)
			hdr->used_rkey = get_unaligned_be32(at);
		else if (type == RDS_EXT_NPATHS)
			hdr->npaths = get_unaligned_be16(at);
		else if (type == RDS_EXT_GEN_NUM)
			hdr->generation = get_unaligned_be32(at);
		else if (type == RDS_EXT_INDEXED)
			hdr->indexed = true;
		else if (type == RDS_EXT_HOLD)
			hdr->hold = get_unaligned_be32(at + 4) | (u64)get_unaligned_be32(at) << 32;
		at += rds_extension_size[type];
	}
	return RDS_OK;
}

/* Parses and checks a received header. Returns RDS_OK, or the reason to drop the link. */
enum rds_reason rds_header_parse(struct rds_hdr_info *hdr, const struct rds_header *header)
{
	*hdr = (struct rds_hdr_info) {
		.sequence = be64_to_cpu(header->sequence),
		.length = be32_to_cpu(header->length),
		.src_port = be16_to_cpu(header->src_port),
		.dst_port = be16_to_cpu(header->dst_port),
		.flags = header->flags,
	};
	if (hdr->flags & RDS_FLAG_CONG_BITMAP && hdr->length != RDS_CONG_MAP_BYTES)
		return RDS_WHY_BAD_MAP;
	if (hdr->length > RDS_MAX_MESSAGE)
		return RDS_WHY_BAD_HEADER;
	return rds_extensions_parse(hdr, header->extensions,
				    header->extensions + sizeof(header->extensions));
}

/* Sets the ack field and the checksum, which only RDMA uses. */
void rds_header_set_ack_csum(struct rds_header *header, u64 ack)
{
	header->ack = cpu_to_be64(ack);
	header->checksum = ip_fast_csum(header, sizeof(*header) / 4);
}

/* A checksum of 0 means that the sender computed none. */
bool rds_header_csum_ok(const struct rds_header *header)
{
	return !header->checksum || !ip_fast_csum(header, sizeof(*header) / 4);
}

/*
 * Checks that a fragment with @hdr and @length bytes continues the message of @first at @offset.
 * Every fragment but the last must have @full bytes.
 */
enum rds_reason rds_fragment_check(const struct rds_hdr_info *first, const struct rds_hdr_info *hdr,
				   u32 offset, u32 length, u32 full)
{
	if (hdr->sequence != first->sequence || hdr->length != first->length ||
	    hdr->src_port != first->src_port || hdr->dst_port != first->dst_port)
		return RDS_WHY_BAD_FRAGMENT;
	return length == min(first->length - offset, full) ? RDS_OK : RDS_WHY_BAD_FRAGMENT;
}

/*
 * Parses the header at @at, in a bundle that ends at @end. Returns the message's payload, which
 * the next header follows; or NULL if the bundle is malformed.
 */
const u8 *rds_bundle_next(struct rds_hdr_info *hdr, const u8 *at, const u8 *end)
{
	struct rds_header header;
	size_t left = end - at;

	if (left < sizeof(header))
		return NULL;
	memcpy(&header, at, sizeof(header));
	if (rds_header_parse(hdr, &header) || hdr->flags & RDS_FLAG_BUNDLE ||
	    hdr->length > min_t(size_t, left - sizeof(header), RDS_MAX_BUNDLED))
		return NULL;
	return at + sizeof(header);
}
