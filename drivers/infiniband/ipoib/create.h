/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Creating an interface's netdev. */
#ifndef IPOIB_CREATE_H
#define IPOIB_CREATE_H

#include <linux/netdevice.h>

struct ib_device;
struct ipoib_adapter;
struct ipoib_priv;

void ipoib_setup(struct net_device *dev);
struct net_device *ipoib_netdev_alloc(struct ib_device *ibdev, u32 port, const char *name);
struct ipoib_priv *ipoib_priv_alloc(struct net_device *dev, struct ipoib_adapter *adapter,
				    struct ib_device *ibdev, u32 port);
int ipoib_netdev_register(struct net_device *dev);

#endif
