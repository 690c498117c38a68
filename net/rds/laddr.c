// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The table of local addresses, and the binding of sockets to their ports. An entry exists for as
 * long as a socket or a connection uses the address. Ports 0 and 1 are never bound.
 */
#include <linux/random.h>

#include "addr.h"
#include "laddr.h"
#include "socket.h"
#include "wire.h"

#define RDS_PORTS	XA_LIMIT(RDS_PORT_HANDSHAKE + 1, U16_MAX)

static DEFINE_MUTEX(rds_laddrs_lock);
static struct rhashtable rds_laddrs;

static const struct rhashtable_params rds_laddr_params = {
	.head_offset = offsetof(struct rds_laddr, node),
	.key_offset = offsetof(struct rds_laddr, key),
	.key_len = sizeof(struct rds_laddr_key),
	.automatic_shrinking = true,
};

static struct rds_laddr_key rds_laddr_key(struct net *net, const struct in6_addr *ip, u32 scope)
{
	return (struct rds_laddr_key) { net, *ip, rds_ip_is_scoped(ip) ? scope : 0 };
}

/* Takes no reference. The caller holds the RCU read lock or rds_laddrs_lock. */
struct rds_laddr *rds_laddr_lookup(struct net *net, const struct in6_addr *ip, u32 scope)
{
	struct rds_laddr_key key = rds_laddr_key(net, ip, scope);

	return rhashtable_lookup_fast(&rds_laddrs, &key, rds_laddr_params);
}

/*
 * Looks up or creates the entry, and takes a reference. May sleep. Returns NULL if out of memory.
 */
struct rds_laddr *rds_laddr_get(struct net *net, const struct in6_addr *ip, u32 scope)
{
	struct rds_laddr *laddr;

	guard(mutex)(&rds_laddrs_lock);
	laddr = rds_laddr_lookup(net, ip, scope);
	if (!laddr) {
		laddr = kzalloc(sizeof(*laddr), GFP_KERNEL);
		if (!laddr)
			return NULL;
		laddr->key = rds_laddr_key(net, ip, scope);
		xa_init_flags(&laddr->ports, XA_FLAGS_ALLOC | XA_FLAGS_LOCK_BH);
		INIT_LIST_HEAD(&laddr->conns);
		if (rhashtable_insert_fast(&rds_laddrs, &laddr->node, rds_laddr_params)) {
			kfree(laddr);
			return NULL;
		}
	}
	laddr->refs++;
	return laddr;
}

void rds_laddr_put(struct rds_laddr *laddr)
{
	guard(mutex)(&rds_laddrs_lock);
	if (--laddr->refs)
		return;
	rhashtable_remove_fast(&rds_laddrs, &laddr->node, rds_laddr_params);
	xa_destroy(&laddr->ports);
	kfree_rcu(laddr, rcu);
}

/*
 * Binds @rs to @addr, or to a free port of that address if the port is 0. The caller holds the
 * socket lock, and has set rs->transport.
 */
int rds_port_bind(struct rds_sock *rs, const struct rds_addr *addr)
{
	struct rds_laddr *laddr = rds_laddr_get(sock_net(&rs->sk), &addr->ip, addr->scope);
	u32 port = addr->port, next = get_random_u16();
	int err;

	if (!laddr)
		return -ENOMEM;
	/* Reserve the port with a NULL entry, so that no receiver finds a half-bound socket. */
	if (port)
		err = xa_insert_bh(&laddr->ports, port, NULL, GFP_KERNEL);
	else
		err = xa_alloc_cyclic_bh(&laddr->ports, &port, NULL, RDS_PORTS, &next, GFP_KERNEL);
	if (err < 0) {
		rds_laddr_put(laddr);
		return err == -EBUSY ? -EADDRINUSE : err;
	}

	rs->bound = *addr;
	rs->bound.port = port;
	/* Pairs with rds_sock_is_bound(). */
	smp_store_release(&rs->laddr, laddr);
	xa_store_bh(&laddr->ports, port, rs, GFP_KERNEL);
	return 0;
}

/* The caller has run rds_recv_close(), so the port is no longer marked as congested. */
void rds_port_unbind(struct rds_sock *rs)
{
	if (!rs->laddr)
		return;
	xa_erase_bh(&rs->laddr->ports, rs->bound.port);
	rds_laddr_put(rs->laddr);
}

int __init rds_laddrs_init(void)
{
	return rhashtable_init(&rds_laddrs, &rds_laddr_params);
}

void rds_laddrs_cleanup(void)
{
	rhashtable_destroy(&rds_laddrs);
}
