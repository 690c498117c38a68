/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The ethtool operations. */
#ifndef IPOIB_ETHTOOL_H
#define IPOIB_ETHTOOL_H

#include <linux/ethtool.h>

struct ipoib_priv;

extern const struct ethtool_ops ipoib_ethtool_ops;

void ipoib_ethtool_ops_install(struct ipoib_priv *priv);

#endif
