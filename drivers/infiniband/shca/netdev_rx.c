// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The receive path of the accelerated IPoIB netdev. */
#include <linux/if_infiniband.h>

#include "device.h"
#include "netdev.h"
#include "offload.h"
#include "packet.h"
#include "stats.h"

static u8 shca_netdev_pkt_type(const struct net_device *netdev, const struct shca_packet *packet)
{
	if (packet->hdr.qpn != SHCA_QPN_MULTICAST)
		return PACKET_HOST;
	return memcmp(packet->path.dgid, netdev->broadcast + 4, sizeof(packet->path.dgid)) ?
	       PACKET_MULTICAST : PACKET_BROADCAST;
}

/* The stack sees a link header of a zero address, and then the frame's own 4 bytes. */
static struct sk_buff *shca_netdev_build_skb(struct net_device *netdev, struct shca_packet *packet)
{
	struct sk_buff *skb = netdev_alloc_skb(netdev, INFINIBAND_ALEN + packet->hdr.length);
	struct shca_mem to = {};

	if (!skb)
		return NULL;
	skb_put_zero(skb, INFINIBAND_ALEN);
	to.bytes = skb_put(skb, packet->hdr.length);
	shca_packet_copy_payload(packet, &to);
	skb->protocol = *(__be16 *)to.bytes;
	skb->pkt_type = shca_netdev_pkt_type(netdev, packet);
	skb_reset_mac_header(skb);
	__skb_pull(skb, INFINIBAND_ALEN + SHCA_IPOIB_ENCAP_LEN);
	skb_reset_network_header(skb);
	skb_record_rx_queue(skb, reciprocal_scale(skb_get_hash(skb), netdev->real_num_rx_queues));
	return skb;
}

static enum shca_counter shca_netdev_check(const struct shca_netdev *priv,
					   const struct shca_hdr *hdr)
{
	if (hdr->qkey != READ_ONCE(priv->qkey))
		return SHCA_BAD_QKEY;
	if (hdr->length < SHCA_IPOIB_ENCAP_LEN)
		return SHCA_BAD_LENGTH;
	if (priv->own_qp && hdr->length > READ_ONCE(priv->mtu) + SHCA_IPOIB_ENCAP_LEN)
		return SHCA_SHORT_RECEIVE;
	return SHCA_OK;
}

/*
 * Offer a datagram to the netdev that has its QP's traffic. Returns false if the datagram must go
 * to the QP's receive queue instead, as one with a GRH does on hfi1.
 *
 * Context: The QP's lock is held.
 */
bool shca_netdev_rx(struct net_device *netdev, struct shca_packet *packet)
{
	struct shca_netdev *priv = netdev_priv(netdev);
	enum shca_counter reason;
	struct sk_buff *skb;

	if (!priv->own_qp && packet->path.global)
		return false;
	/* Ignore the netdev's own multicast. */
	if (packet->hdr.qpn == SHCA_QPN_MULTICAST &&
	    packet->hdr.src_qpn == shca_netdev_qpn(netdev) &&
	    shca_port_has_lid(priv->port, packet->path.slid))
		return true;
	reason = shca_netdev_check(priv, &packet->hdr);
	skb = reason ? NULL : shca_netdev_build_skb(netdev, packet);
	if (!skb) {
		shca_count_reason(priv->port, shca_netdev_qpn(netdev), reason ?: SHCA_NO_BUFFER);
		return true;
	}
	priv->rx_packets++;
	priv->rx_bytes += skb->len;
	netif_rx(skb);
	return true;
}
