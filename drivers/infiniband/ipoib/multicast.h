/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Multicast groups: joining, leaving, and following the netdev's multicast list. */
#ifndef IPOIB_MULTICAST_H
#define IPOIB_MULTICAST_H

#include <linux/types.h>

struct ipoib_dest;
struct ipoib_priv;
struct ipoib_task;

void ipoib_mcast_mark_shared(struct ipoib_dest *dest);
void ipoib_mcast_leave(struct ipoib_dest *dest);
bool ipoib_mcast_needs_work(const struct ipoib_dest *dest);
void ipoib_mcast_run(struct ipoib_priv *priv, struct ipoib_task *task);
void ipoib_mc_list_sync(struct ipoib_priv *priv);

#endif
