/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Packets that exceed the MTU towards their destination. */
#ifndef IPOIB_PMTU_H
#define IPOIB_PMTU_H

#include <linux/skbuff.h>

struct ipoib_priv;

void ipoib_packet_too_long(struct ipoib_priv *priv, struct sk_buff *skb, u32 frame_max);
void ipoib_too_long_send_icmp(struct ipoib_priv *priv);

#endif
