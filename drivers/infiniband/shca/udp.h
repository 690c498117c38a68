/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* RoCEv2's UDP sockets, and the bindings of interfaces to adapters. */
#ifndef SHCA_UDP_H
#define SHCA_UDP_H

#include <linux/netdevice.h>

struct shca_path;
struct shca_port;
struct shca_netdev_binding;

struct shca_netdev_binding *shca_binding_get(struct shca_port *port, struct net_device *netdev);
void shca_binding_put(struct shca_netdev_binding *binding);
struct net_device *shca_path_netdev(struct shca_port *port, const struct shca_path *path);
struct shca_port *shca_port_lookup(const struct net_device *netdev);
int shca_udp_init(void);
void shca_udp_cleanup(void);

#endif
