/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The IP multicast groups of a RoCE port. */
#ifndef SHCA_ROCE_MCAST_H
#define SHCA_ROCE_MCAST_H

#include <linux/netdevice.h>

struct shca_attachment;
struct shca_port;

int shca_roce_set_mcast(struct shca_attachment *member, bool join);
void shca_roce_vlan_added(struct shca_port *port, struct net_device *vlan);

#endif
