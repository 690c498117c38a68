/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The net_device of an interface. */
#ifndef IPOIB_NETDEV_H
#define IPOIB_NETDEV_H

#include <linux/netdevice.h>

struct ib_device;
struct ipoib_adapter;
struct ipoib_priv;

int ipoib_set_mode(struct ipoib_priv *priv, bool connected);
void ipoib_set_umcast(struct ipoib_priv *priv, bool umcast);
bool ipoib_is_our_netdev(const struct net_device *dev);
void ipoib_setup(struct net_device *dev);
void ipoib_set_port(struct net_device *dev, struct ipoib_adapter *adapter, struct ib_device *ibdev,
		    u32 port);

#endif
