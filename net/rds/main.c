// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Loads and unloads the module rds. It has no alias for AF_RDS, so an unprivileged socket() call
 * cannot load it.
 */
#include <linux/module.h>

#include <common/version.h>

#include "conn.h"
#include "laddr.h"
#include "main.h"
#include "proc.h"
#include "socket.h"
#include "stats.h"
#include "sysctl.h"
#include "transport.h"

struct workqueue_struct *rds_wq;
EXPORT_SYMBOL_NS_GPL(rds_wq, HAWSER_NS);

/* The transports have destroyed their connections by now, but loopback's may remain. */
static void __net_exit rds_net_exit(struct net *net)
{
	rds_proc_remove(net);
	rds_conns_destroy(net, NULL);
}

static struct pernet_operations rds_net_ops = { .init = rds_proc_add, .exit = rds_net_exit };

static int __init rds_init(void)
{
	int err = -ENOMEM;

	rds_counters = alloc_percpu(struct rds_counters);
	if (!rds_counters)
		return err;
	rds_wq = alloc_workqueue("rds", WQ_UNBOUND, WQ_MAX_ACTIVE);
	if (!rds_wq)
		goto counters;
	err = rds_laddrs_init();
	if (err)
		goto wq;
	err = rds_conns_init();
	if (err)
		goto laddrs;
	err = rds_sysctl_init();
	if (err)
		goto conns;
	err = register_pernet_subsys(&rds_net_ops);
	if (err)
		goto sysctl;
	err = rds_sockets_init();
	if (!err)
		return 0;

	unregister_pernet_subsys(&rds_net_ops);
sysctl:
	rds_sysctl_cleanup();
conns:
	rds_conns_cleanup();
laddrs:
	rds_laddrs_cleanup();
wq:
	destroy_workqueue(rds_wq);
counters:
	free_percpu(rds_counters);
	return err;
}

static void __exit rds_exit(void)
{
	rds_sockets_cleanup();
	unregister_pernet_subsys(&rds_net_ops);
	rds_sysctl_cleanup();
	destroy_workqueue(rds_wq);
	rds_conns_cleanup();
	rds_laddrs_cleanup();
	free_percpu(rds_counters);
}

module_init(rds_init);
module_exit(rds_exit);

MODULE_DESCRIPTION("Reliable Datagram Sockets (Hawser)");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_OF_HAWSER();
