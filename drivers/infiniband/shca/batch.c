// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Batching: the IPv4 packets of one tx pass cross the network stack as one skb. The skb is a UDP
 * GSO frag_list, the form that GRO gives to datagrams that are to be forwarded. The stack
 * segments it just above the NIC's driver, which then rings its doorbell once for all.
 *
 * Segmenting increments the IP ID for each packet, and the ICRC covers that field. A NIC that
 * segments UDP might number the packets differently, but no NIC offloads a frag_list.
 */
#include <linux/udp.h>
#include <net/dst.h>

#include <compat/compat.h>

#include "batch.h"
#include "uapi/shca_fabric.h"

#define SHCA_BATCH_BYTES	(U16_MAX - SZ_1K)

/* A virtual device has no doorbell, and a tunnel would only copy the list. */
bool shca_route_can_batch(const struct dst_entry *route)
{
	return !READ_ONCE(route->dev)->rtnl_link_ops && !dst_xfrm(route) && !route->lwtstate;
}

/* Whether a UDP payload of @size bytes may follow. In GSO only the last segment may be shorter. */
bool shca_batch_can_add(const struct shca_batch *batch, u32 size)
{
	const struct sk_buff *first = batch->first;

	return batch->last_size == batch->first_size && size <= batch->first_size &&
	       batch->packets < UDP_MAX_SEGMENTS && first->len + size <= SHCA_BATCH_BYTES;
}

/* Append @skb, which starts with its IP header. Its IP ID must equal batch->packets. */
void shca_batch_add(struct shca_batch *batch, struct sk_buff *skb, u32 size)
{
	struct sk_buff *first = batch->first;

	if (!first) {
		batch->first = skb;
		batch->first_size = size;
	} else {
		struct skb_shared_info *list = skb_shinfo(first);

		*(list->frag_list ? &batch->last->next : &list->frag_list) = skb;
		__skb_pull(skb, skb->len - size);
		first->len += size;
		first->data_len += size;
		/*
		 * The list is charged to the QP's socket as one. Early 6.12 kernels take each
		 * member's truesize off the head again, and the socket would never get that back.
		 */
		first->truesize += skb->truesize;
		skb->truesize = 0;
		first->ip_summed = CHECKSUM_UNNECESSARY;
		udp_hdr(first)->len = htons(first->len - skb_transport_offset(first));
		list->gso_type = SKB_GSO_UDP_L4 | SKB_GSO_FRAGLIST;
		list->gso_size = batch->first_size;
		list->gso_segs = batch->packets + 1;
	}
	batch->last = skb;
	batch->last_size = size;
	batch->packets++;
	batch->bytes += size - SHCA_ICRC_SIZE;
}
