/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Child interfaces, and the rtnetlink operations of the link type "ipoib". */
#ifndef IPOIB_CHILD_H
#define IPOIB_CHILD_H

#include <net/rtnetlink.h>

struct ipoib_priv;

extern struct rtnl_link_ops ipoib_link_ops;

void ipoib_children_reserve(struct ipoib_priv *parent);
int ipoib_child_create(struct ipoib_priv *parent, u16 pkey);
int ipoib_child_delete(struct ipoib_priv *parent, u16 pkey);

#endif
