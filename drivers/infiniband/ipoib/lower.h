/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The default lower operations: IPoIB on plain verbs. */
#ifndef IPOIB_LOWER_H
#define IPOIB_LOWER_H

#include <linux/netdevice.h>

extern const struct net_device_ops ipoib_verbs_ops;

#endif
