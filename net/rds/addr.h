/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Addresses, and the key that identifies a connection. */
#ifndef RDS_ADDR_H
#define RDS_ADDR_H

#include <linux/in.h>
#include <net/ipv6.h>

#include <compat/compat.h>

/* An RDS endpoint. An IPv4 address is IPv4-mapped. @scope is 0 unless @ip is link-local. */
struct rds_addr {
	struct in6_addr ip;
	u32 scope;
	u16 port;
};

union rds_sockaddr {
	struct sockaddr sa;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

/**
 * struct rds_conn_key - identifies a connection
 * @net: the network namespace; the key holds no reference to it
 * @peer: the remote address
 * @local: the local address
 * @scope: the interface index if either address is link-local, otherwise 0
 * @tos: the type of service
 * @transport: RDS_TRANS_*
 * @passive: an RDMA connection from an address to itself has two ends on this host, and this is
 *     the end that accepts
 *
 * Keys are compared with memcmp(), so the structure has no padding.
 */
struct rds_conn_key {
	struct net *net;
	struct in6_addr peer;
	struct in6_addr local;
	u32 scope;
	u8 tos;
	u8 transport;
	u16 passive;
};

static inline bool rds_ip_is_v4(const struct in6_addr *ip)
{
	return ipv6_addr_v4mapped(ip);
}

static inline bool rds_ip_is_scoped(const struct in6_addr *ip)
{
	return ipv6_addr_type(ip) & IPV6_ADDR_LINKLOCAL;
}

static inline bool rds_ip_is_loopback(const struct in6_addr *ip)
{
	return rds_ip_is_v4(ip) ? ipv4_is_loopback(ip->s6_addr32[3]) : ipv6_addr_loopback(ip);
}

/* Whether the local address is numerically lower than the peer's, which breaks ties. */
static inline bool rds_key_is_lower(const struct rds_conn_key *key)
{
	return ipv6_addr_cmp(&key->local, &key->peer) < 0;
}

/* Fills in @name as a sockaddr_in or sockaddr_in6, and returns its length. */
static inline int rds_sockaddr_build(union rds_sockaddr *name, const struct in6_addr *ip, u32 scope,
				     u16 port)
{
	if (rds_ip_is_v4(ip)) {
		name->in = (struct sockaddr_in) { .sin_family = AF_INET, .sin_port = htons(port),
						  .sin_addr.s_addr = ip->s6_addr32[3] };
		return sizeof(name->in);
	}
	name->in6 = (struct sockaddr_in6) { .sin6_family = AF_INET6, .sin6_port = htons(port),
					    .sin6_addr = *ip, .sin6_scope_id = scope };
	return sizeof(name->in6);
}

/* The caller has checked that @name is a complete sockaddr_in or sockaddr_in6. */
static inline struct rds_addr rds_sockaddr_parse(const union rds_sockaddr *name)
{
	struct rds_addr addr = { .port = ntohs(name->in.sin_port) };

	if (name->sa.sa_family == AF_INET)
		ipv6_addr_set_v4mapped(name->in.sin_addr.s_addr, &addr.ip);
	else
		addr.ip = name->in6.sin6_addr;
	if (rds_ip_is_scoped(&addr.ip))
		addr.scope = name->in6.sin6_scope_id;
	return addr;
}

int rds_addr_parse(struct rds_addr *addr, const void *name, int length);
bool rds_addr_is_local(struct net *net, const struct rds_addr *addr);

#endif
