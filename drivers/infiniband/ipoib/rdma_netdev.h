/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An accelerated netdev's transmit path, and the operations that it shares with plain verbs. */
#ifndef IPOIB_RDMA_NETDEV_H
#define IPOIB_RDMA_NETDEV_H

#include <linux/skbuff.h>
#include <rdma/ib_verbs.h>

struct ipoib_ah;
struct ipoib_priv;

void ipoib_rn_send(struct ipoib_priv *priv, struct sk_buff *skb, struct ipoib_ah *ah, u32 qpn);
void ipoib_rn_requeue(struct ipoib_priv *priv, struct sk_buff_head *queue);
void ipoib_rn_xmit_requeued(struct ipoib_priv *priv);
int ipoib_ud_attach(struct ipoib_priv *priv, union ib_gid *gid, u16 lid, const u32 *qkey);
void ipoib_ud_detach(struct ipoib_priv *priv, union ib_gid *gid, u16 lid);
int ipoib_ud_set_qkey(struct ipoib_priv *priv, u32 qkey);

#endif
