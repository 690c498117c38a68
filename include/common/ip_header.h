/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The IP addresses at the start of a request's private data: InfiniBand
 * Architecture, volume 1, annex A11. Pure.
 */
#ifndef HAWSER_IP_HEADER_H
#define HAWSER_IP_HEADER_H

#include <linux/types.h>

#define IP_HEADER_VERSION	0

/* An IPv4 address is in the last 32 bits of @src or @dst. */
struct ip_header {
	__u8 version;
	__u8 ip_version;		/* in the high nibble */
	__be16 src_port;
	__be32 src[4];
	__be32 dst[4];
};

/* Returns the IP version, 4 or 6; or 0 if this is not an IP header, as in an AF_IB request. */
static inline int ip_header_kind(const struct ip_header *header)
{
	int kind = header->ip_version >> 4;

	return header->version == IP_HEADER_VERSION && (kind == 4 || kind == 6) ? kind : 0;
}

/*
 * Whether requests to @service_id start with an IP header. They do if the ID is one of rdma_cm's
 * port spaces, followed by a 16-bit port number.
 */
static inline bool ip_header_expected(__u64 service_id)
{
	return service_id >> 24 == 1 || service_id >> 16 == 2;
}

#endif
