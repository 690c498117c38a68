// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Converts between socket addresses and the IP header at the start of a request's private data
 * (InfiniBand Architecture, volume 1, annex A11).
 *
 * This file uses no kernel service, so the fuzzer builds it in user space.
 */
#include <linux/string.h>

#include "addr.h"

/* Fill @header from @src and @dst. If @src is not an IP address, @header is all zeros. */
void cma_header_build(struct ip_header *header, const union cma_addr *src,
		      const union cma_addr *dst)
{
	*header = (struct ip_header) { .version = IP_HEADER_VERSION };
	if (src->sa.sa_family == AF_INET) {
		header->ip_version = 4 << 4;
		header->src_port = src->in.sin_port;
		header->src[3] = src->in.sin_addr.s_addr;
		header->dst[3] = dst->in.sin_addr.s_addr;
	} else if (src->sa.sa_family == AF_INET6) {
		header->ip_version = 6 << 4;
		header->src_port = src->in6.sin6_port;
		memcpy(header->src, &src->in6.sin6_addr, sizeof(header->src));
		memcpy(header->dst, &dst->in6.sin6_addr, sizeof(header->dst));
	}
}

static void cma_header_to_addr(union cma_addr *addr, int kind, const __be32 ip[4], __be16 port)
{
	memset(addr, 0, sizeof(*addr));
	addr->in.sin_port = port;
	if (kind == 4) {
		addr->sa.sa_family = AF_INET;
		addr->in.sin_addr.s_addr = ip[3];
	} else {
		addr->sa.sa_family = AF_INET6;
		memcpy(&addr->in6.sin6_addr, ip, sizeof(addr->in6.sin6_addr));
	}
}

/*
 * Read the addresses from @header, whose IP version the caller has checked to be 4 or 6. The
 * header has no destination port, so the caller takes @dst_port from the service ID.
 */
void cma_header_parse(const struct ip_header *header, u16 dst_port, union cma_addr *src,
		      union cma_addr *dst)
{
	cma_header_to_addr(src, ip_header_kind(header), header->src, header->src_port);
	cma_header_to_addr(dst, ip_header_kind(header), header->dst, htons(dst_port));
}
