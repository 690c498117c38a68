// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The sysctls of net.rds and the module's parameter, with their defaults. */
#include <linux/mm.h>
#include <linux/module.h>

#include "sysctl.h"

struct rds_settings rds_settings = {
	.reconnect_min_delay = 1,
	.reconnect_max_delay = HZ,
	.connect_timeout = 4 * HZ,
	.heartbeat = 2 * HZ,
	.heartbeat_timeout = 5 * HZ,
	.max_recv_bytes = SZ_256M,
	.max_connections = 65536,
	.max_unacked_packets = 8,
	.max_unacked_bytes = SZ_16M,
	.send_batch_count = 1024,
	.ping_enable = 1,
};
EXPORT_SYMBOL_NS_GPL(rds_settings, HAWSER_NS);

module_param_named(send_batch_count, rds_settings.send_batch_count, int, 0444);
MODULE_PARM_DESC(send_batch_count,
		 "Messages that a TCP connection sends before it lets others run, 1 at least");

static const unsigned long rds_tick = 1, rds_day = RDS_DAY, rds_max_amount = LONG_MAX / 4;

#define RDS_TIME(name, min_val, max_val) \
	RDS_SYSCTL(#name "_ms", rds_settings.name, proc_doulongvec_ms_jiffies_minmax, \
		   min_val, max_val)
#define RDS_AMOUNT(name, handler, min_val, max_val) \
	RDS_SYSCTL(#name, rds_settings.name, handler, min_val, max_val)

static struct ctl_table rds_sysctls[] = {
	RDS_TIME(reconnect_min_delay, &rds_tick, &rds_settings.reconnect_max_delay),
	RDS_TIME(reconnect_max_delay, &rds_settings.reconnect_min_delay, NULL),
	RDS_TIME(connect_timeout, &rds_tick, &rds_day),
	RDS_TIME(heartbeat, &rds_tick, &rds_day),
	RDS_TIME(heartbeat_timeout, &rds_tick, &rds_day),
	RDS_AMOUNT(max_recv_bytes, proc_doulongvec_minmax, NULL, &rds_max_amount),
	RDS_AMOUNT(max_recv_overflow_bytes, proc_doulongvec_minmax, NULL, &rds_max_amount),
	RDS_AMOUNT(max_orphan_bytes, proc_doulongvec_minmax, NULL, &rds_max_amount),
	RDS_AMOUNT(max_pinned_pages, proc_doulongvec_minmax, NULL, &rds_max_amount),
	RDS_AMOUNT(max_connections, proc_douintvec_minmax, SYSCTL_ONE, SYSCTL_INT_MAX),
	RDS_AMOUNT(max_unacked_packets, proc_dointvec, NULL, NULL),
	RDS_AMOUNT(max_unacked_bytes, proc_dointvec, NULL, NULL),
	RDS_AMOUNT(ping_enable, proc_dointvec, NULL, NULL),
	COMPAT_SYSCTL_END
};

static struct ctl_table_header *rds_sysctl_header;

int __init rds_sysctl_init(void)
{
	rds_settings.max_recv_overflow_bytes = totalram_pages() / 4 * PAGE_SIZE;
	rds_settings.max_orphan_bytes = totalram_pages() / 8 * PAGE_SIZE;
	rds_settings.max_pinned_pages = totalram_pages() / 2;
	rds_sysctl_header = register_net_sysctl(&init_net, "net/rds", rds_sysctls);
	return rds_sysctl_header ? 0 : -ENOMEM;
}

void rds_sysctl_cleanup(void)
{
	unregister_net_sysctl_table(rds_sysctl_header);
}
