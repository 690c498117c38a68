// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The counters in sysfs: /sys/class/infiniband/DEV/ports/N/GROUP/MESSAGE. */
#include <rdma/ib_sysfs.h>
#include <stock/ib_core.h>

#include "device.h"
#include "port.h"
#include "stats.h"
#include "wire.h"

struct cm_stat {
	struct ib_port_attribute attr;
	enum cm_counter counter;
	enum cm_type type;
};

static ssize_t cm_stat_show(struct ib_device *ib, u32 num, struct ib_port_attribute *attr,
			    char *buf)
{
	struct cm_stat *stat = container_of(attr, struct cm_stat, attr);
	struct cm_port *port = cm_dev_port(ib_get_client_data(ib, &cm_client), num);

	return sysfs_emit(buf, "%ld\n",
			  atomic_long_read(&port->counters[stat->counter][stat->type]));
}

static struct attribute_group cm_groups[CM_NR_COUNTERS] = {
	[CM_TX_MSGS] = { .name = "cm_tx_msgs" },
	[CM_TX_RETRIES] = { .name = "cm_tx_retries" },
	[CM_RX_MSGS] = { .name = "cm_rx_msgs" },
	[CM_RX_DUPLICATES] = { .name = "cm_rx_duplicates" },
};

static struct cm_stat cm_stats[CM_NR_COUNTERS][CM_NR_TYPES];
static struct attribute *cm_attrs[CM_NR_COUNTERS][CM_NR_TYPES + 1];
static const struct attribute_group *cm_group_list[CM_NR_COUNTERS + 1];

void __init cm_stats_init(void)
{
	enum cm_counter counter;
	enum cm_type type;

	for (counter = 0; counter < CM_NR_COUNTERS; counter++) {
		for (type = 0; type < CM_NR_TYPES; type++) {
			struct cm_stat *stat = &cm_stats[counter][type];

			stat->attr.attr.name = cm_type_name(type);
			stat->attr.attr.mode = 0444;
			stat->attr.show = cm_stat_show;
			stat->counter = counter;
			stat->type = type;
			cm_attrs[counter][type] = &stat->attr.attr;
		}
		cm_groups[counter].attrs = cm_attrs[counter];
		cm_group_list[counter] = &cm_groups[counter];
	}
}

int cm_stats_register(struct cm_port *port)
{
	return ib_port_register_client_groups(port->dev->ib, port->num, cm_group_list);
}

void cm_stats_unregister(struct cm_port *port)
{
	ib_port_unregister_client_groups(port->dev->ib, port->num, cm_group_list);
}
