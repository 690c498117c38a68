// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The send operation of the accelerated IPoIB netdev. Real drivers rely on their client to keep
 * its rules, and corrupt a ring if it does not. This one counts such a send as bad_send.
 */
#include <net/gso.h>

#include "ah.h"
#include "device.h"
#include "frame.h"
#include "mcast.h"
#include "netdev.h"
#include "offload.h"
#include "packet.h"
#include "path.h"
#include "stats.h"

/* The netdev must be open, and the packet's queue running and locked by this CPU. */
static bool shca_netdev_may_send(struct net_device *netdev, const struct sk_buff *skb)
{
	const struct shca_netdev *priv = netdev_priv(netdev);
	const struct netdev_queue *queue = skb_get_tx_queue(netdev, skb);

	return READ_ONCE(priv->open_qp) && !netif_tx_queue_stopped(queue) &&
	       READ_ONCE(queue->xmit_lock_owner) == smp_processor_id();
}

/* Send one frame to the link, or with @local to this port. */
static void shca_netdev_send_frame(struct shca_port *port, struct shca_packet *packet, bool local)
{
	bool multicast = packet->hdr.qpn == SHCA_QPN_MULTICAST;
	struct sk_buff *skb = shca_ib_build_skb(port, packet);
	int result;

	if (IS_ERR(skb)) {
		shca_count_reason(port, packet->hdr.src_qpn, SHCA_NO_BUFFER);
		return;
	}
	result = local ? shca_fabric_loop(port, skb) :
			 shca_fabric_send(port, skb, multicast ? 0 : packet->path.dlid);
	if (net_xmit_eval(result)) {
		shca_count_reason(port, packet->hdr.src_qpn, SHCA_TX_DROPPED);
		return;
	}
	shca_count(port, SHCA_TX_PACKETS, 1);
	shca_count(port, SHCA_TX_BYTES, shca_transport_len(&packet->hdr));
	shca_count(port, SHCA_TX_MULTICAST, multicast);
}

/* Send an skb that needs no segmentation. The caller keeps it. */
static void shca_netdev_send_one(struct shca_netdev *priv, struct shca_packet *packet,
				 struct sk_buff *skb)
{
	struct shca_port *port = priv->port;
	bool local = shca_path_is_local(port, &packet->path);
	/* hfi1 checks the length against the MTU that the client has put in struct rdma_netdev. */
	u32 frame_max = priv->own_qp ? shca_port_mtu_bytes(port) :
				       READ_ONCE(priv->rn.mtu) + SHCA_IPOIB_ENCAP_LEN;

	if (skb->len > frame_max) {
		shca_count_reason(port, packet->hdr.src_qpn, SHCA_TOO_BIG);
		return;
	}
	if (skb->ip_summed == CHECKSUM_PARTIAL && priv->own_qp && skb_checksum_help(skb)) {
		shca_count_reason(port, packet->hdr.src_qpn, SHCA_NO_BUFFER);
		return;
	}
	packet->hdr.length = skb->len;
	packet->payload = (struct shca_mem) { .skb = skb };
	if (!local)
		shca_netdev_send_frame(port, packet, false);
	if (local || (packet->hdr.qpn == SHCA_QPN_MULTICAST &&
		      shca_mcast_has_members(port->dev, &packet->path)))
		shca_netdev_send_frame(port, packet, true);
}

static void shca_netdev_send_segments(struct shca_netdev *priv, struct shca_packet *packet,
				      struct sk_buff *skb)
{
	struct sk_buff *segments = skb_gso_segment(skb, 0), *next;

	if (IS_ERR_OR_NULL(segments)) {
		shca_count_reason(priv->port, packet->hdr.src_qpn, SHCA_NO_BUFFER);
		return;
	}
	shca_count(priv->port, SHCA_TX_LSO, 1);
	skb_list_walk_safe(segments, skb, next) {
		shca_netdev_send_one(priv, packet, skb);
		consume_skb(skb);
	}
}

/* The send operation of struct rdma_netdev. @skb starts with IPoIB's header, and is consumed. */
int shca_netdev_send(struct net_device *netdev, struct sk_buff *skb, struct ib_ah *ah, u32 qpn)
{
	struct shca_netdev *priv = netdev_priv(netdev);
	struct shca_port *port = priv->port;
	struct shca_packet packet = {
		.hdr = { .op = SHCA_OP_SEND | SHCA_OP_ONLY, .transport = SHCA_UD,
			 .pkey = READ_ONCE(port->pkeys[READ_ONCE(priv->pkey_index)]),
			 .qpn = qpn & SHCA_24_BITS, .qkey = READ_ONCE(priv->qkey),
			 .src_qpn = shca_netdev_qpn(netdev) },
		.path = to_shca_ah(ah)->path,
	};

	guard(rcu)();
	shca_path_set_slid(port, &packet.path);
	if (!shca_netdev_may_send(netdev, skb)) {
		shca_count_reason(port, packet.hdr.src_qpn, SHCA_BAD_SEND);
	} else if (!shca_port_can_send(port, false) ||
		   shca_has_fault(port->dev, SHCA_FAULT_FATAL)) {
		shca_count_reason(port, packet.hdr.src_qpn, SHCA_PORT_INACTIVE);
	} else {
		priv->tx_packets[skb_get_queue_mapping(skb)]++;
		priv->tx_bytes[skb_get_queue_mapping(skb)] += skb->len;
		if (skb_is_gso(skb))
			shca_netdev_send_segments(priv, &packet, skb);
		else
			shca_netdev_send_one(priv, &packet, skb);
	}
	dev_consume_skb_any(skb);
	return NETDEV_TX_OK;
}
