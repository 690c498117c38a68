// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * InfiniBand packets in Ethernet frames: building and sending frames, and checking a received
 * packet's CRCs and destination. Both CRCs are checked before a packet's transport headers are
 * parsed. Nothing here changes the link's state.
 */
#include <linux/etherdevice.h>
#include <rdma/ib_mad.h>

#include "device.h"
#include "frame.h"
#include "icrc.h"
#include "packet.h"
#include "port.h"
#include "rx.h"
#include "stats.h"
#include "tx.h"
#include "wire.h"

/* Build a packet from its LRH to its ICRC, with room for the Ethernet header and the VCRC. */
struct sk_buff *shca_ib_build_skb(struct shca_port *port, struct shca_packet *packet)
{
	u32 link_size = shca_link_hdr_len(&packet->path);
	struct net_device *netdev = port->netdev;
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

/*
 * Add the Ethernet header and the last CRC, and transmit. @skb holds a packet that ends with its
 * ICRC, or the body of a control frame. A frame to our own MAC is received at once.
 */
static int shca_frame_send(struct shca_port *port, struct sk_buff *skb, u64 mac, u16 type)
{
	struct net_device *netdev = port->netdev;
	const u8 *bytes = skb->data;
	bool packet = shca_frame_is_packet(bytes);
	struct ethhdr *eth;
	__le32 crc;

	skb_reset_network_header(skb);
	eth = __skb_push(skb, sizeof(*eth));
	u64_to_ether_addr(mac, eth->h_dest);
	ether_addr_copy(eth->h_source, netdev->dev_addr);
	eth->h_proto = htons(type);
	crc = shca_frame_crc(eth, bytes, packet ? shca_headers_size(bytes) : SHCA_CONTROL_BODY);
	__skb_put_data(skb, &crc, packet ? SHCA_VCRC_SIZE : sizeof(crc));
	if (ether_addr_equal(eth->h_dest, eth->h_source)) {
		skb->protocol = eth_type_trans(skb, netdev);
		return netif_rx(skb);
	}
	skb->dev = netdev;
	skb->protocol = eth->h_proto;
	return dev_queue_xmit(skb);
}

/* Send a packet straight to @direct_lid if its MAC is cached, or else to the switch. */
int shca_fabric_send(struct shca_port *port, struct sk_buff *skb, u16 direct_lid)
{
	void *mac = direct_lid ? xa_load(&port->fabric.macs, direct_lid) : NULL;

	if (mac)
		return shca_frame_send(port, skb, xa_to_value(mac), SHCA_ETH_P_ADAPTER);
	return shca_frame_send(port, skb, READ_ONCE(port->fabric.switch_mac), SHCA_ETH_P_SWITCH);
}

/* Have the port itself receive a packet, in a later softirq. */
int shca_fabric_loop(struct shca_port *port, struct sk_buff *skb)
{
	return shca_frame_send(port, skb, ether_addr_to_u64(port->netdev->dev_addr),
			       SHCA_ETH_P_ADAPTER);
}

void shca_control_send(struct shca_port *port, const void *frame, size_t size, u64 mac)
{
	struct net_device *netdev = port->netdev;
	struct sk_buff *skb;

	skb = alloc_skb(LL_RESERVED_SPACE(netdev) + SHCA_CONTROL_SIZE + netdev->needed_tailroom,
			GFP_ATOMIC | __GFP_NOWARN);
	if (!skb)
		return;
	skb_reserve(skb, LL_RESERVED_SPACE(netdev));
	memcpy(skb_put_zero(skb, SHCA_CONTROL_BODY), frame, size);
	shca_frame_send(port, skb, mac, SHCA_ETH_P_SWITCH);
}

/* Whether packets to @lid go directly. If they do not, this asks the switch for its MAC. */
bool shca_fabric_resolve(struct shca_port *port, u16 lid)
{
	const struct shca_route request = { .frame = { SHCA_FABRIC_VERSION, SHCA_FRAME_ROUTE },
					    .lid = cpu_to_be16(lid) };

	if (xa_load(&port->fabric.macs, lid))
		return true;
	shca_control_send(port, &request, sizeof(request), READ_ONCE(port->fabric.switch_mac));
	return false;
}

static enum shca_counter shca_ib_check_dest(struct shca_port *port,
					    const struct shca_packet *packet, bool vl15)
{
	const struct shca_path *path = &packet->path;
	const union ib_gid *dgid = (const union ib_gid *)path->dgid;
	bool ours;

	if (READ_ONCE(port->state) < (vl15 ? IB_PORT_INIT : IB_PORT_ARMED))
		return SHCA_PORT_INACTIVE;
	if (vl15 != !packet->hdr.qpn)
		return SHCA_WRONG_DESTINATION;
	if (path->dlid >= SHCA_LID_MULTICAST)
		ours = vl15 == (path->dlid == SHCA_LID_PERMISSIVE);
	else
		ours = shca_port_has_lid(port, path->dlid) &&
		       (!path->global || dgid->global.interface_id == port->guid);
	return ours ? SHCA_OK : SHCA_WRONG_DESTINATION;
}

/* Check the ICRC and the VCRC, which follow the first @length bytes. */
static enum shca_counter shca_ib_check_crcs(struct sk_buff *skb, const u8 *headers, u32 length)
{
	__le32 vcrc = shca_frame_crc(eth_hdr(skb), headers, shca_headers_size(headers));
	__le32 crcs[2];

	if (skb_copy_bits(skb, length, crcs, SHCA_ICRC_SIZE + SHCA_VCRC_SIZE) ||
	    memcmp(&crcs[1], &vcrc, SHCA_VCRC_SIZE))
		return SHCA_BAD_VCRC;
	return crcs[0] == shca_ib_icrc(skb, headers, length) ? SHCA_OK : SHCA_BAD_ICRC;
}

/*
 * Receive an InfiniBand packet. @skb starts with an LRH, may be shared, and stays the caller's.
 *
 * Context: The network softirq, under RCU, with no lock held.
 */
void shca_ib_rx(struct shca_port *port, struct sk_buff *skb)
{
	u8 headers[SHCA_MAX_VARIANT];
	struct shca_packet packet;
	enum shca_counter reason;
	bool vl15;
	u32 length;

	if (skb_copy_bits(skb, 0, headers, min(skb->len, sizeof(headers)))) {
		shca_count_reason(port, 0, SHCA_BAD_HEADER);
		return;
	}
	reason = shca_link_hdr_parse(&packet.path, &vl15, &length, headers, skb->len) ?:
		 shca_ib_check_crcs(skb, headers, shca_link_hdr_len(&packet.path) + length);
	if (!reason) {
		if (!shca_packet_parse(port, &packet, skb, shca_link_hdr_len(&packet.path), length))
			return;
		reason = shca_ib_check_dest(port, &packet, vl15);
	}
	if (reason)
		shca_count_reason(port, 0, reason);
	else
		shca_rx_deliver(port, &packet);
}
