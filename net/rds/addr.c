// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Parses the addresses that users pass in, and tests whether an address is local. */
#include <net/addrconf.h>
#include <net/route.h>

#include "addr.h"

/*
 * Parses a socket address from user space. Returns 0; -EAFNOSUPPORT; -EDESTADDRREQ for
 * INADDR_ANY; -EPROTOTYPE for a sockaddr_in6 that is not unicast; or -EINVAL for any other bad
 * address or length.
 */
int rds_addr_parse(struct rds_addr *addr, const void *name, int length)
{
	const union rds_sockaddr *sa = name;
	__be32 ipv4;

	if (length < (int)sizeof(sa->sa.sa_family))
		return -EINVAL;
	if (sa->sa.sa_family != AF_INET && sa->sa.sa_family != AF_INET6)
		return -EAFNOSUPPORT;
	if (length < (sa->sa.sa_family == AF_INET ? sizeof(sa->in) : sizeof(sa->in6)))
		return -EINVAL;

	*addr = rds_sockaddr_parse(sa);
	if (!rds_ip_is_v4(&addr->ip)) {
		if (!(ipv6_addr_type(&addr->ip) & IPV6_ADDR_UNICAST))
			return -EPROTOTYPE;
		return rds_ip_is_scoped(&addr->ip) && !addr->scope ? -EINVAL : 0;
	}
	ipv4 = addr->ip.s6_addr32[3];
	if (ipv4 && !ipv4_is_multicast(ipv4) && !ipv4_is_lbcast(ipv4))
		return 0;
	if (sa->sa.sa_family == AF_INET6)
		return -EPROTOTYPE;
	return ipv4 ? -EINVAL : -EDESTADDRREQ;
}

bool rds_addr_is_local(struct net *net, const struct rds_addr *addr)
{
	struct net_device *dev = NULL;

	if (rds_ip_is_v4(&addr->ip))
		return inet_addr_type(net, addr->ip.s6_addr32[3]) == RTN_LOCAL;
	if (!ipv6_mod_enabled())
		return false;

	guard(rcu)();
	if (rds_ip_is_scoped(&addr->ip)) {
		dev = dev_get_by_index_rcu(net, addr->scope);
		if (!dev)
			return false;
	}
	return ipv6_chk_addr(net, &addr->ip, dev, 0);
}
EXPORT_SYMBOL_NS_GPL(rds_addr_is_local, HAWSER_NS);
