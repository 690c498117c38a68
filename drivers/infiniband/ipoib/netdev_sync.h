/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Copying the worker's results to the netdev: its addresses, MTU and carrier. */
#ifndef IPOIB_NETDEV_SYNC_H
#define IPOIB_NETDEV_SYNC_H

#include <linux/workqueue.h>

#include "wire.h"

struct ipoib_priv;

u32 ipoib_datagram_mtu(const struct ipoib_priv *priv);
struct ipoib_addr ipoib_netdev_broadcast(const struct ipoib_priv *priv);
void ipoib_netdev_sync(struct ipoib_priv *priv);
void ipoib_netdev_sync_work(struct work_struct *work);
void ipoib_netdev_sync_schedule(struct ipoib_priv *priv);

#endif
