/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Sending a packet to a destination, or queueing it there. */
#ifndef IPOIB_DEST_SEND_H
#define IPOIB_DEST_SEND_H

#include <linux/skbuff.h>
#include <linux/unaligned.h>

#include "uapi/ipoib_reasons.h"

struct ipoib_ah;
struct ipoib_dest;

/* The EtherType of an outgoing frame, whose data starts at the encapsulation header. */
static inline __be16 ipoib_skb_ethertype(const struct sk_buff *skb)
{
	return get_unaligned((const __be16 *)skb->data);
}

void ipoib_dest_drop_queued(struct ipoib_dest *dest, enum ipoib_reason reason);
bool ipoib_dest_send_lockless(struct ipoib_dest *dest, struct sk_buff *skb);
void ipoib_dest_send(struct ipoib_dest *dest, struct sk_buff *skb);
void ipoib_dest_send_queued(struct ipoib_dest *dest);
void ipoib_dest_set_ah(struct ipoib_dest *dest, struct ipoib_ah *ah);

#endif
