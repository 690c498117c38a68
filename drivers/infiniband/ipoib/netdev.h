/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The net_device of an interface. */
#ifndef IPOIB_NETDEV_H
#define IPOIB_NETDEV_H

#include <linux/netdevice.h>

struct ipoib_priv;

extern const struct header_ops ipoib_header_ops;
extern const struct net_device_ops ipoib_netdev_ops;

int ipoib_set_mode(struct ipoib_priv *priv, bool connected);
void ipoib_set_umcast(struct ipoib_priv *priv, bool umcast);
bool ipoib_is_our_netdev(const struct net_device *dev);
void ipoib_netdev_ops_install(struct ipoib_priv *priv);

#endif
