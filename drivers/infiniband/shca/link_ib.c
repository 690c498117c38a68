// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* InfiniBand's link layer. */
#include <rdma/ib_mad.h>

#include "shca.h"

static void shca_ib_build_grh(const struct shca_packet *packet, u8 *bytes)
{
	shca_grh_build(&packet->path, SHCA_GRH_NEXT_BTH,
		       shca_transport_len(&packet->hdr) + SHCA_ICRC_SIZE, bytes);
}

/* A packet from its LRH to its ICRC, with room for the rest of a frame. */
struct sk_buff *shca_ib_build_skb(struct shca_dev *dev, struct shca_packet *packet)
{
	u32 link_size = shca_link_hdr_len(&packet->path);
	struct net_device *netdev = dev->netdev;
	struct sk_buff *skb;
	__le32 icrc;

	skb = shca_tx_build_skb(packet, LL_RESERVED_SPACE(netdev) + link_size,
				SHCA_ICRC_SIZE + SHCA_VCRC_SIZE + netdev->needed_tailroom);
	if (IS_ERR(skb))
		return skb;
	shca_link_hdr_build(&packet->path, !packet->hdr.qpn, shca_transport_len(&packet->hdr),
			    __skb_push(skb, link_size));
	icrc = shca_ib_icrc(skb, skb->data, skb->len);
	__skb_put_data(skb, &icrc, sizeof(icrc));
	return skb;
}

static int shca_ib_send(struct shca_tx *tx, struct shca_packet *packet)
{
	const struct shca_path *path = &packet->path;
	bool multicast = shca_lid_is_multicast(path->dlid), vl15 = packet->hdr.qpn == 0;
	u32 length = shca_transport_len(&packet->hdr);
	struct shca_dev *dev = tx->qp->dev;
	struct sk_buff *skb;

	if (shca_link_hdr_len(path) + length + SHCA_ICRC_SIZE + SHCA_VCRC_SIZE >
	    READ_ONCE(dev->netdev->mtu)) {
		shca_qp_count_reason(tx->qp, SHCA_TOO_BIG);
		return 0;
	}
	/*
	 * UC loses a message if direct packets overtake those that the switch relays. So it waits
	 * for a route, and only a QP that has waited in vain leaves its packets to the switch.
	 */
	if (tx->qp->transport == SHCA_UC && !shca_backpressure_is_dropping(tx->qp) &&
	    !shca_fabric_resolve(dev, path->dlid))
		return -EAGAIN;
	skb = shca_ib_build_skb(dev, packet);
	if (IS_ERR(skb))
		return PTR_ERR(skb);
	skb_set_owner_w(skb, tx->qp->sk);
	return shca_tx_account(tx, 1, length,
			       shca_fabric_send(dev, skb, multicast || vl15 ? 0 : path->dlid));
}

static enum shca_counter shca_ib_check_dest(struct shca_dev *dev, const struct shca_packet *packet,
					    bool vl15)
{
	const struct shca_path *path = &packet->path;
	const union ib_gid *dgid = (const union ib_gid *)path->dgid;
	bool ours;

	if (READ_ONCE(dev->port.state) < (vl15 ? IB_PORT_INIT : IB_PORT_ARMED))
		return SHCA_PORT_INACTIVE;
	if (vl15 != !packet->hdr.qpn)
		return SHCA_WRONG_DESTINATION;
	if (path->dlid >= SHCA_LID_MULTICAST)
		ours = vl15 == (path->dlid == SHCA_LID_PERMISSIVE);
	else
		ours = shca_port_has_lid(&dev->port, path->dlid) &&
		       (!path->global || dgid->global.interface_id == dev->ib.node_guid);
	return ours ? SHCA_OK : SHCA_WRONG_DESTINATION;
}

/* The CRCs follow the first @length bytes. */
static enum shca_counter shca_ib_check_crcs(struct sk_buff *skb, const u8 *headers, u32 length)
{
	__le32 vcrc = shca_frame_crc(eth_hdr(skb), headers, shca_headers_size(headers));
	__le32 crcs[2];

	skb_copy_bits(skb, length, crcs, SHCA_ICRC_SIZE + SHCA_VCRC_SIZE);
	if (memcmp(&crcs[1], &vcrc, SHCA_VCRC_SIZE))
		return SHCA_BAD_VCRC;
	return crcs[0] == shca_ib_icrc(skb, headers, length) ? SHCA_OK : SHCA_BAD_ICRC;
}

/* @skb starts with an LRH, and may be shared. */
void shca_ib_rx(struct shca_dev *dev, struct sk_buff *skb)
{
	u8 headers[SHCA_MAX_VARIANT];
	struct shca_packet packet;
	enum shca_counter reason;
	bool vl15;
	u32 length;

	skb_copy_bits(skb, 0, headers, min(skb->len, sizeof(headers)));
	reason = shca_link_hdr_parse(&packet.path, &vl15, &length, headers, skb->len) ?:
		 shca_ib_check_crcs(skb, headers, shca_link_hdr_len(&packet.path) + length);
	if (!reason) {
		if (!shca_packet_parse(dev, &packet, skb, shca_link_hdr_len(&packet.path), length))
			return;
		reason = shca_ib_check_dest(dev, &packet, vl15);
	}
	if (reason)
		shca_count_reason(dev, 0, reason);
	else
		shca_rx_deliver(dev, &packet);
}

static int shca_query_gid(struct ib_device *device, u32 port, int index, union ib_gid *gid)
{
	if (index)
		return -EINVAL;
	gid->global.subnet_prefix = READ_ONCE(to_shca_dev(device)->port.prefix);
	gid->global.interface_id = device->node_guid;
	return 0;
}

static int shca_ib_init(struct shca_dev *dev)
{
	dev->port.prefix = cpu_to_be64(SHCA_DEFAULT_PREFIX);
	dev->port.caps = IB_PORT_CLIENT_REG_SUP | IB_PORT_SYS_IMAGE_GUID_SUP | IB_PORT_TRAP_SUP |
			 IB_PORT_CAP_MASK_NOTICE_SUP;
	shca_fabric_init(dev);
	return 0;
}

static const struct ib_device_ops shca_ib_verbs = {
	.query_gid = shca_query_gid,
};

const struct shca_link_ops shca_ib_link = {
	.init = shca_ib_init,
	.cleanup = shca_fabric_cleanup,
	.netdev_changed = shca_fabric_netdev_changed,
	.send = shca_ib_send,
	.build_grh = shca_ib_build_grh,
	.verbs = &shca_ib_verbs,
};
