// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The table of loaded transports, which is read under RCU. */
#include <linux/module.h>
#include <linux/rds.h>

#include "addr.h"
#include "loop.h"
#include "main.h"
#include "transport.h"

static const struct rds_transport __rcu *rds_transports[RDS_TRANS_COUNT];

/* Makes @transport available to sockets. Its module must be fully initialised. */
void rds_transport_add(const struct rds_transport *transport)
{
	rcu_assign_pointer(rds_transports[transport->type], transport);
}
EXPORT_SYMBOL_NS_GPL(rds_transport_add, HAWSER_NS);

/* Removes a transport that has no sockets left, and waits for the work items that free MRs. */
void rds_transport_remove(const struct rds_transport *transport)
{
	RCU_INIT_POINTER(rds_transports[transport->type], NULL);
	synchronize_rcu();
	flush_workqueue(rds_wq);
}
EXPORT_SYMBOL_NS_GPL(rds_transport_remove, HAWSER_NS);

bool rds_transport_is_loaded(unsigned int type)
{
	return rcu_access_pointer(rds_transports[type]);
}

/* Returns the transport of @type with a module reference, or NULL if it is not loaded. */
const struct rds_transport *rds_transport_get(unsigned int type)
{
	const struct rds_transport *transport;

	guard(rcu)();
	transport = rcu_dereference(rds_transports[type]);
	return transport && try_module_get(transport->owner) ? transport : NULL;
}

/*
 * Returns the transport for a socket that binds to @addr, with a module reference: loopback, or
 * else RDMA before TCP. If RDMA's check fails for lack of memory, the bind fails and does not
 * fall back to TCP.
 */
const struct rds_transport *rds_transport_get_preferred(struct net *net,
							const struct rds_addr *addr)
{
	unsigned int type;
	int err;

	if (rds_ip_is_loopback(&addr->ip))
		return &rds_loop;
	for (type = 0; type < RDS_TRANS_COUNT; type++) {
		const struct rds_transport *transport = rds_transport_get(type);

		if (!transport)
			continue;
		err = transport->check(net, addr);
		if (!err)
			return transport;
		module_put(transport->owner);
		if (err != -ENODEV)
			return ERR_PTR(err);
	}
	return ERR_PTR(-EADDRNOTAVAIL);
}
