/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The entry to the transmit path. */
#ifndef IPOIB_XMIT_H
#define IPOIB_XMIT_H

#include <linux/interrupt.h>
#include <linux/netdevice.h>

netdev_tx_t ipoib_start_xmit(struct sk_buff *skb, struct net_device *dev);
void ipoib_tx_tasklet(struct tasklet_struct *tasklet);

#endif
