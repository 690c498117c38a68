// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * RoCE v1, IBA annex A16, for the profiles that have it. A packet is an Ethernet frame that holds
 * a GRH and the transport. It is not routed, and its destination MAC comes with its path.
 */
#include <linux/if_vlan.h>
#include <net/if_inet6.h>
#include <rdma/ib_cache.h>

#include "device.h"
#include "icrc.h"
#include "packet.h"
#include "path.h"
#include "qp.h"
#include "roce_v1.h"
#include "rx.h"
#include "tx.h"
#include "udp.h"

/* The link's send operation, for a path from a RoCE v1 GID. */
int shca_roce_v1_send(struct shca_tx *tx, struct shca_packet *packet)
{
	struct shca_path *path = &packet->path;
	u32 length = shca_transport_len(&packet->hdr);
	struct net_device *netdev = shca_path_netdev(tx->qp->port, path);
	struct sk_buff *skb;
	__le32 icrc;

	if (!netdev)
		return -EAGAIN;
	if (SHCA_GRH_SIZE + length + SHCA_ICRC_SIZE > READ_ONCE(netdev->mtu)) {
		shca_qp_count_reason(tx->qp, SHCA_TOO_BIG);
		return 0;
	}
	skb = shca_tx_build_skb(packet, LL_RESERVED_SPACE(netdev) + SHCA_GRH_SIZE,
				SHCA_ICRC_SIZE + netdev->needed_tailroom);
	if (IS_ERR(skb))
		return PTR_ERR(skb);
	shca_grh_build(path, SHCA_GRH_NEXT_BTH, length + SHCA_ICRC_SIZE,
		       __skb_push(skb, SHCA_GRH_SIZE));
	icrc = shca_roce_v1_icrc(skb, skb->len);
	__skb_put_data(skb, &icrc, sizeof(icrc));

	if (tx->multicast)
		ipv6_eth_mc_map((const struct in6_addr *)path->dgid, (char *)path->dmac);
	skb_reset_network_header(skb);
	dev_hard_header(skb, netdev, ETH_P_IBOE, path->dmac, NULL, skb->len);
	skb->dev = netdev;
	skb->protocol = htons(ETH_P_IBOE);
	shca_qp_own_skb(tx->qp, skb);
	return shca_tx_account(tx, 1, length, dev_queue_xmit(skb));
}

/* Check the GRH and the ICRC, and fill in @path and the @length from the BTH to the ICRC. */
static enum shca_counter shca_roce_v1_decap(struct sk_buff *skb, struct shca_path *path,
					    u32 *length)
{
	struct ib_grh grh;
	__le32 icrc;

	if (skb_copy_bits(skb, 0, &grh, sizeof(grh)))
		return SHCA_BAD_LENGTH;
	if (be32_to_cpu(grh.version_tclass_flow) >> 28 != 6 || grh.next_hdr != SHCA_GRH_NEXT_BTH)
		return SHCA_BAD_HEADER;
	*length = be16_to_cpu(grh.paylen);
	if (*length < SHCA_BTH_SIZE + SHCA_ICRC_SIZE || sizeof(grh) + *length > skb->len)
		return SHCA_BAD_LENGTH;
	*length -= SHCA_ICRC_SIZE;
	if (skb_copy_bits(skb, sizeof(grh) + *length, &icrc, sizeof(icrc)) ||
	    icrc != shca_roce_v1_icrc(skb, sizeof(grh) + *length))
		return SHCA_BAD_ICRC;

	*path = (struct shca_path) {
		.roce_v1 = true,
		.vlan = is_vlan_dev(skb->dev) ? vlan_dev_vlan_id(skb->dev) : SHCA_NO_VLAN,
	};
	shca_grh_parse(path, (const u8 *)&grh);
	return SHCA_OK;
}

/* Whether @path leads to a group, or to a RoCE v1 GID that @port has on @netdev. */
static bool shca_roce_v1_is_for(struct shca_port *port, struct net_device *netdev,
				const struct shca_path *path)
{
	const struct ib_gid_attr *gid;

	if (shca_path_is_multicast(port, path))
		return true;
	gid = rdma_find_gid_by_port(&port->dev->ib, (const union ib_gid *)path->dgid,
				    IB_GID_TYPE_ROCE, port->num, netdev);
	if (!IS_ERR(gid))
		rdma_put_gid_attr(gid);
	return !IS_ERR(gid);
}

/* The packet_type handler. Runs in the network softirq under RCU. @skb may be shared. */
static int shca_roce_v1_rx(struct sk_buff *skb, struct net_device *netdev,
			   struct packet_type *type, struct net_device *first)
{
	struct shca_port *port = shca_port_lookup(netdev);
	struct shca_packet packet;
	enum shca_counter reason;
	u32 length;

	if (port && shca_has_feature(port->dev, SHCA_FEATURE_ROCE_V1) &&
	    skb->pkt_type != PACKET_OTHERHOST) {
		reason = shca_roce_v1_decap(skb, &packet.path, &length);
		if (!reason && !shca_roce_v1_is_for(port, netdev, &packet.path))
			reason = SHCA_WRONG_DESTINATION;
		if (reason)
			shca_count_reason(port, 0, reason);
		else if (shca_packet_parse(port, &packet, skb, SHCA_GRH_SIZE, length))
			shca_rx_deliver(port, &packet);
	}
	consume_skb(skb);
	return NET_RX_SUCCESS;
}

static struct packet_type shca_roce_v1_type __read_mostly = {
	.type = cpu_to_be16(ETH_P_IBOE),
	.func = shca_roce_v1_rx,
};

void shca_roce_v1_init(void)
{
	dev_add_pack(&shca_roce_v1_type);
}

void shca_roce_v1_cleanup(void)
{
	dev_remove_pack(&shca_roce_v1_type);
}
