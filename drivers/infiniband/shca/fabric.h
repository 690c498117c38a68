/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The link between an InfiniBand port and shca-switch. uapi/shca_fabric.h has the frames. */
#ifndef SHCA_FABRIC_LINK_H
#define SHCA_FABRIC_LINK_H

#include <linux/netdevice.h>
#include <linux/timer.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "uapi/shca_fabric.h"

struct shca_port;

/* An InfiniBand port's link to the switch. */
struct shca_fabric {
	struct packet_type netdev_ptype;
	struct packet_type loopback_ptype;
	struct timer_list timer;	/* The hello timer */
	struct work_struct speed_work;	/* Reads the interface's speed */
	/* The port's lock guards the fields below. Senders read the MACs without it. */
	struct xarray macs;	/* The MAC of each LID that packets go to directly */
	unsigned long last_rx;	/* When the last link frame arrived, in jiffies */
	struct shca_link link;	/* The last link frame; switch_guid is 0 while there is no switch */
	u64 switch_mac;
	__be32 routes_gen;	/* The generation of routes to which @macs belongs */
	u32 epoch;		/* Incremented when this end restarts the link */
	enum shca_speed speed;
	bool disabled;		/* The subnet manager has disabled the port */
	bool refused_switch;	/* We have logged a switch that has no CRCs */
};

void shca_fabric_restart(struct shca_port *port);
void shca_fabric_netdev_changed(struct shca_port *port);
void shca_fabric_init(struct shca_port *port);
void shca_fabric_cleanup(struct shca_port *port);

#endif
