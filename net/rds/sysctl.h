/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The settings of net.rds, and the macro with which all three modules declare sysctls. */
#ifndef RDS_SYSCTL_H
#define RDS_SYSCTL_H

#include <linux/sysctl.h>

#include <compat/compat.h>

/* The upper limit of timeouts and of the backoff, in jiffies. */
#define RDS_DAY		(24UL * 3600 * HZ)

/*
 * The sysctls of net.rds, with times in jiffies, and the module parameter send_batch_count. A
 * setting that stock also has accepts every value that stock accepts, and is clamped where it is
 * used.
 */
struct rds_settings {
	unsigned long reconnect_min_delay;
	unsigned long reconnect_max_delay;
	unsigned long connect_timeout;
	unsigned long heartbeat;
	unsigned long heartbeat_timeout;
	unsigned long max_recv_bytes;
	unsigned long max_recv_overflow_bytes;
	unsigned long max_orphan_bytes;
	unsigned long max_pinned_pages;
	unsigned int max_connections;
	unsigned int max_unacked_packets;
	unsigned int max_unacked_bytes;
	int send_batch_count;
	int ping_enable;
};

extern struct rds_settings rds_settings;
#define rds_setting(name)	READ_ONCE(rds_settings.name)

/* One row of a sysctl table. @min_val and @max_val point to the variable's type, or are NULL. */
#define RDS_SYSCTL(name, variable, handler, min_val, max_val) \
	{ .procname = name, .data = &(variable), .maxlen = sizeof(variable), .mode = 0644, \
	  .proc_handler = handler, .extra1 = (void *)(min_val), .extra2 = (void *)(max_val) }

int rds_sysctl_init(void);
void rds_sysctl_cleanup(void);

#endif
