// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Helpers for socket addresses. Most treat any family but AF_INET and AF_INET6 as AF_IB. */
#include <rdma/ib_addr.h>

#include "addr.h"

bool cma_addr_is_zero(const union cma_addr *addr)
{
	if (addr->sa.sa_family == AF_INET)
		return ipv4_is_zeronet(addr->in.sin_addr.s_addr);
	if (addr->sa.sa_family == AF_INET6)
		return ipv6_addr_any(&addr->in6.sin6_addr);
	return ib_addr_any(&addr->ib.sib_addr);
}

/* Whether @addr is zero or loopback. Neither selects a device, so both count as wildcards. */
bool cma_addr_is_any(const union cma_addr *addr)
{
	if (cma_addr_is_zero(addr))
		return true;
	if (addr->sa.sa_family == AF_INET)
		return ipv4_is_loopback(addr->in.sin_addr.s_addr);
	if (addr->sa.sa_family == AF_INET6)
		return ipv6_addr_loopback(&addr->in6.sin6_addr);
	return ib_addr_loopback(&addr->ib.sib_addr);
}

bool cma_addr_is_link_local(const union cma_addr *addr)
{
	return addr->sa.sa_family == AF_INET6 &&
	       ipv6_addr_type(&addr->in6.sin6_addr) & IPV6_ADDR_LINKLOCAL;
}

/* Compare two addresses, ignoring their ports. Link-local addresses must also have one scope. */
bool cma_addr_equal(const union cma_addr *a, const union cma_addr *b)
{
	if (a->sa.sa_family != b->sa.sa_family)
		return false;
	if (a->sa.sa_family == AF_INET)
		return a->in.sin_addr.s_addr == b->in.sin_addr.s_addr;
	if (a->sa.sa_family != AF_INET6)
		return !ib_addr_cmp(&a->ib.sib_addr, &b->ib.sib_addr);
	return ipv6_addr_equal(&a->in6.sin6_addr, &b->in6.sin6_addr) &&
	       (!cma_addr_is_link_local(a) || a->in6.sin6_scope_id == b->in6.sin6_scope_id);
}

/* The in_addr or in6_addr inside @addr, which is the key of the neighbour tables. */
const void *cma_addr_ip(const union cma_addr *addr)
{
	if (addr->sa.sa_family == AF_INET)
		return &addr->in.sin_addr;
	return &addr->in6.sin6_addr;
}

/* The port in host order; for AF_IB, the low 16 bits of the service ID. 0 for another family. */
u16 cma_addr_port(const union cma_addr *addr)
{
	switch (addr->sa.sa_family) {
	case AF_INET:
	case AF_INET6:
		return ntohs(addr->in.sin_port);
	case AF_IB:
		return be64_to_cpu(addr->ib.sib_sid & addr->ib.sib_sid_mask);
	default:
		return 0;
	}
}

static_assert(offsetof(struct sockaddr_in, sin_port) == offsetof(struct sockaddr_in6, sin6_port));

void cma_addr_set_port(union cma_addr *addr, u16 port)
{
	if (addr->sa.sa_family == AF_IB) {
		addr->ib.sib_sid = (addr->ib.sib_sid & addr->ib.sib_sid_mask) | cpu_to_be64(port);
		addr->ib.sib_sid_mask = cpu_to_be64(U64_MAX);
	} else {
		addr->in.sin_port = htons(port);
	}
}

void cma_addr_set_loopback(union cma_addr *addr)
{
	if (addr->sa.sa_family == AF_INET)
		addr->in.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	else if (addr->sa.sa_family == AF_INET6)
		ipv6_addr_set(&addr->in6.sin6_addr, 0, 0, 0, htonl(1));
	else
		ib_addr_set(&addr->ib.sib_addr, 0, 0, 0, htonl(1));
}

/* The two may overlap, because a consumer may pass one of the id's own addresses. */
void cma_addr_copy(union cma_addr *to, const void *from)
{
	memmove(to, from, rdma_addr_size(from));
}
