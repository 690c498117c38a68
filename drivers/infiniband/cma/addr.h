/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Socket addresses of the three families: AF_INET, AF_INET6 and AF_IB. */
#ifndef CMA_ADDR_H
#define CMA_ADDR_H

#include <linux/in.h>
#include <linux/in6.h>
#include <rdma/ib.h>

#include <common/ip_header.h>

/* A consumer's address may be only as long as its family needs, so read no further than that. */
union cma_addr {
	struct sockaddr sa;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
	struct sockaddr_ib ib;
};

/* addr.c */
bool cma_addr_is_zero(const union cma_addr *addr);
bool cma_addr_is_any(const union cma_addr *addr);
bool cma_addr_is_link_local(const union cma_addr *addr);
bool cma_addr_equal(const union cma_addr *a, const union cma_addr *b);
const void *cma_addr_ip(const union cma_addr *addr);
u16 cma_addr_port(const union cma_addr *addr);
void cma_addr_set_port(union cma_addr *addr, u16 port);
void cma_addr_set_loopback(union cma_addr *addr);
void cma_addr_copy(union cma_addr *to, const void *from);

/* header.c */
void cma_header_build(struct ip_header *header, const union cma_addr *src,
		      const union cma_addr *dst);
void cma_header_parse(const struct ip_header *header, u16 dst_port, union cma_addr *src,
		      union cma_addr *dst);

#endif
