/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A local IP address, with the RDS ports that are bound on it. */
#ifndef RDS_LADDR_H
#define RDS_LADDR_H

#include <linux/rhashtable.h>
#include <linux/xarray.h>

#include <compat/compat.h>

struct rds_addr;
struct rds_sock;

/* Marks on rds_laddr.ports. They mirror rds_sock.congested and rds_sock.hold. */
#define RDS_MARK_CONGESTED	XA_MARK_1
#define RDS_MARK_HOLD		XA_MARK_2

struct rds_laddr_key {
	struct net *net;
	struct in6_addr ip;
	u64 scope;
};

/**
 * struct rds_laddr - a local address in one network namespace
 * @node: in rds_laddrs, which is read under RCU
 * @key: the namespace, address and scope
 * @refs: one for each bound socket and each connection; guarded by rds_laddrs_lock
 * @ports: the bound sockets by port, read under RCU
 * @conns: the connections that send this address's congestion map; guarded by the xa_lock of
 *     @ports
 * @rcu: delays the free
 */
struct rds_laddr {
	struct rhash_head node;
	struct rds_laddr_key key;
	unsigned int refs;
	struct xarray ports;
	struct list_head conns;
	struct rcu_head rcu;
};

struct rds_laddr *rds_laddr_lookup(struct net *net, const struct in6_addr *ip, u32 scope);
struct rds_laddr *rds_laddr_get(struct net *net, const struct in6_addr *ip, u32 scope);
void rds_laddr_put(struct rds_laddr *laddr);
int rds_port_bind(struct rds_sock *rs, const struct rds_addr *addr);
void rds_port_unbind(struct rds_sock *rs);
int rds_laddrs_init(void);
void rds_laddrs_cleanup(void);

#endif
