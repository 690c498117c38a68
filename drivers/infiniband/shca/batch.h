/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* RoCE packets that cross the network stack as one skb. */
#ifndef SHCA_BATCH_H
#define SHCA_BATCH_H

#include <linux/skbuff.h>
#include <net/dst.h>

/* Packets that wait for the end of a tx pass. Each size is that of a UDP payload. */
struct shca_batch {
	struct sk_buff *first;	/* Has the others in its frag_list; NULL if the batch is empty */
	struct sk_buff *last;
	u32 first_size;
	u32 last_size;
	u32 packets;
	u32 bytes;		/* For the tx_bytes counter, so without the ICRCs */
};

bool shca_route_can_batch(const struct dst_entry *route);
bool shca_batch_can_add(const struct shca_batch *batch, u32 size);
void shca_batch_add(struct shca_batch *batch, struct sk_buff *skb, u32 size);

#endif
