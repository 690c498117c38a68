// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Loads and unloads rds_tcp, and sets up the listener and net.rds.tcp in each network namespace. */
#include <linux/module.h>
#include <linux/rds.h>

#include <common/version.h>

#include "../addr.h"
#include "../sysctl.h"
#include "../transport.h"
#include "link.h"
#include "listen.h"
#include "main.h"
#include "stream.h"

unsigned int rds_tcp_net_id;

static int rds_tcp_check(struct net *net, const struct rds_addr *addr)
{
	return rds_addr_is_local(net, addr) ? 0 : -ENODEV;
}

const struct rds_transport rds_tcp_transport = {
	.name = "tcp",
	.owner = THIS_MODULE,
	.type = RDS_TRANS_TCP,
	.mp_capable = true,
	.check = rds_tcp_check,
	.alloc = rds_tcp_alloc,
	.connect = rds_tcp_connect,
	.accept = rds_tcp_accept,
	.start = rds_tcp_start,
	.push = rds_tcp_push,
	.claim_tx = rds_tcp_claim_tx,
	.send = rds_tcp_send_directly,
	.close = rds_tcp_close,
	.get_info = rds_tcp_get_info,
};

/*
 * A buffer size applies only to new sockets, so a write resets all TCP connections of the
 * namespace. The row's extra2 holds that namespace, and is not a maximum.
 */
static int rds_tcp_buffer_sysctl(compat_sysctl_row *row, int write, void *text, size_t *length,
				 loff_t *position)
{
	struct ctl_table bounded = *row;
	int err;

	bounded.extra2 = NULL;
	err = proc_dointvec_minmax(&bounded, write, text, length, position);
	if (write && !err)
		rds_conns_reset(row->extra2, &rds_tcp_transport);
	return err;
}

static void rds_tcp_net_exit(struct net *net)
{
	rds_tcp_unlisten(net);
	rds_conns_destroy(net, &rds_tcp_transport);
	unregister_net_sysctl_table(rds_tcp_net(net)->header);
}

static int __net_init rds_tcp_net_init(struct net *net)
{
	static const int min_val[] = { SOCK_MIN_SNDBUF, SOCK_MIN_RCVBUF };
	static const char *const names[] = { "rds_tcp_sndbuf", "rds_tcp_rcvbuf" };
	struct rds_tcp_net *tn = rds_tcp_net(net);
	size_t i;
	int err;

	for (i = 0; i < ARRAY_SIZE(names); i++)
		tn->sysctls[i] = (struct ctl_table)
			RDS_SYSCTL(names[i], tn->buffer[i], rds_tcp_buffer_sysctl, &min_val[i],
				   net);
	tn->header = register_net_sysctl(net, "net/rds/tcp", tn->sysctls);
	if (!tn->header)
		return -ENOMEM;
	err = rds_tcp_listen(net);
	if (err)
		unregister_net_sysctl_table(tn->header);
	return err;
}

/* Registered as a pernet device, so that our sockets close before the namespace's netdevs go. */
static struct pernet_operations rds_tcp_net_ops = {
	.init = rds_tcp_net_init,
	.exit = rds_tcp_net_exit,
	.id = &rds_tcp_net_id,
	.size = sizeof(struct rds_tcp_net),
};

static int __init rds_tcp_init(void)
{
	int err = register_pernet_device(&rds_tcp_net_ops);

	if (!err)
		rds_transport_add(&rds_tcp_transport);
	return err;
}

static void __exit rds_tcp_exit(void)
{
	rds_transport_remove(&rds_tcp_transport);
	unregister_pernet_device(&rds_tcp_net_ops);
}

module_init(rds_tcp_init);
module_exit(rds_tcp_exit);

MODULE_DESCRIPTION("RDS over TCP (Hawser)");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_OF_HAWSER();
MODULE_IMPORT_NS(HAWSER_NS);
