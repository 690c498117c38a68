// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The RoCEv2 link layer's operations: sending packets in UDP, the port's state and GIDs.
 * udp.c receives, roce_mcast.c joins groups, and roce_v1.c has the older form of RoCE.
 *
 * The driver builds the UDP and IP headers itself, because the ICRC covers them. Sending runs
 * in a tx pass: under RCU and the QP's lock, with bottom halves off.
 */
#include <linux/if_vlan.h>
#include <net/addrconf.h>
#include <net/inet_dscp.h>
#include <net/ip.h>
#include <net/route.h>
#include <rdma/ib_addr.h>

#include "backpressure.h"
#include "batch.h"
#include "device.h"
#include "icrc.h"
#include "packet.h"
#include "path.h"
#include "port.h"
#include "qp.h"
#include "roce_mcast.h"
#include "roce_v1.h"
#include "tx.h"
#include "udp.h"
#include "wire.h"

static __be32 shca_gid_ipv4(const u8 *gid)
{
	return ((const struct in6_addr *)gid)->s6_addr32[3];
}

static u32 shca_ip_size(const struct shca_path *path)
{
	return shca_path_is_ipv4(path) ? sizeof(struct iphdr) : sizeof(struct ipv6hdr);
}

/* The bytes of the UDP datagram. */
static u32 shca_udp_size(const struct shca_hdr *hdr)
{
	return sizeof(struct udphdr) + shca_transport_len(hdr) + SHCA_ICRC_SIZE;
}

static void shca_ip_build(const struct shca_path *path, u32 udp_size, u8 *bytes)
{
	if (!shca_path_is_ipv4(path)) {
		shca_grh_build(path, IPPROTO_UDP, udp_size, bytes);
		return;
	}
	*(struct iphdr *)bytes = (struct iphdr) {
		.version = IPVERSION,
		.ihl = sizeof(struct iphdr) / 4,
		.tos = path->tclass,
		.tot_len = htons(sizeof(struct iphdr) + udp_size),
		.frag_off = htons(IP_DF),
		.ttl = path->hop_limit,
		.protocol = IPPROTO_UDP,
		.saddr = shca_gid_ipv4(path->sgid),
		.daddr = shca_gid_ipv4(path->dgid),
	};
}

/* An IPv4 header takes the last 20 bytes: IBA annex A17.4.5.2. */
static void shca_roce_build_grh(const struct shca_packet *packet, u8 *bytes)
{
	u32 unused = SHCA_GRH_SIZE - shca_ip_size(&packet->path);

	if (packet->path.roce_v1) {
		shca_grh_build(&packet->path, SHCA_GRH_NEXT_BTH,
			       shca_transport_len(&packet->hdr) + SHCA_ICRC_SIZE, bytes);
		return;
	}
	memset(bytes, 0, unused);
	shca_ip_build(&packet->path, shca_udp_size(&packet->hdr), bytes + unused);
	if (unused)
		ip_send_check((struct iphdr *)(bytes + unused));
}

static struct dst_entry *shca_route_ipv4(struct net_device *netdev, const struct shca_path *path)
{
	struct flowi4 flow = {
		.flowi4_oif = netdev->ifindex,
		.flowi4_proto = IPPROTO_UDP,
		COMPAT_FLOW_DSCP(path->tclass),
		.saddr = shca_gid_ipv4(path->sgid),
		.daddr = shca_gid_ipv4(path->dgid),
	};
	struct rtable *route = ip_route_output_key(dev_net_rcu(netdev), &flow);

	return IS_ERR(route) ? NULL : &route->dst;
}

static struct dst_entry *shca_route_ipv6(struct net_device *netdev, const struct shca_path *path)
{
	struct flowi6 flow = {
		.flowi6_oif = netdev->ifindex,
		.flowi6_proto = IPPROTO_UDP,
		.saddr = *(const struct in6_addr *)path->sgid,
		.daddr = *(const struct in6_addr *)path->dgid,
	};
	struct dst_entry *route;

	route = ip6_dst_lookup_flow(dev_net_rcu(netdev), NULL, &flow, NULL);
	return IS_ERR(route) ? NULL : route;
}

/* Look up the IP route. A connected QP does so once in a tx pass, and a UD QP for each packet. */
static struct dst_entry *shca_roce_route(struct shca_tx *tx, const struct shca_path *path)
{
	struct net_device *netdev;

	if (tx->route && tx->qp->transport != SHCA_UD)
		return tx->route;
	dst_release(tx->route);
	tx->route = NULL;
	netdev = shca_path_netdev(tx->qp->port, path);
	/* The GID may be back in a moment, so the QP waits as it does for a full queue. */
	if (!netdev)
		return ERR_PTR(-EAGAIN);
	tx->route = shca_path_is_ipv4(path) ? shca_route_ipv4(netdev, path) :
					      shca_route_ipv6(netdev, path);
	return tx->route;
}

/* Put the IP and UDP headers before the packet in @skb, and the ICRC after it. */
static void shca_roce_encap(const struct shca_tx *tx, struct sk_buff *skb,
			    const struct shca_packet *packet)
{
	const struct shca_path *path = &packet->path;
	u32 length = skb->len, ip_size = shca_ip_size(path), udp_size = shca_udp_size(&packet->hdr);
	struct udphdr *udp = __skb_push(skb, sizeof(*udp));
	__le32 icrc;

	*udp = (struct udphdr) {
		.source = htons(rdma_get_udp_sport(path->flow_label, tx->qp->entry.number,
						   packet->hdr.qpn)),
		.dest = htons(ROCE_V2_UDP_DPORT),
		.len = htons(udp_size),
	};
	skb_reset_transport_header(skb);
	shca_ip_build(path, udp_size, __skb_push(skb, ip_size));
	skb_reset_network_header(skb);
	if (tx->batch.packets)
		ip_hdr(skb)->id = htons(tx->batch.packets);
	icrc = shca_roce_icrc(skb, skb->data, ip_size, ip_size + sizeof(*udp), length);
	__skb_put_data(skb, &icrc, sizeof(icrc));
}

/* Pass tx->batch to IP. With @charge, its packets count against the QP's socket. */
static int shca_roce_output(struct shca_tx *tx, bool charge)
{
	struct shca_batch batch = tx->batch;
	struct sk_buff *skb = batch.first;
	struct net *net = dev_net_rcu(READ_ONCE(tx->route->dev));

	tx->batch = (struct shca_batch) {};
	skb_dst_set_noref(skb, tx->route);
	if (charge)
		shca_qp_own_skb(tx->qp, skb);
	return shca_tx_account(tx, batch.packets, batch.bytes,
			       skb->protocol == htons(ETH_P_IP) ? ip_local_out(net, NULL, skb) :
								  ip6_local_out(net, NULL, skb));
}

/*
 * Send the batch. The QP has already counted its packets as sent, so if the link refuses them
 * they are lost, and RC retransmits them.
 */
static void shca_roce_flush_batch(struct shca_tx *tx)
{
	if (!tx->batch.first || !shca_roce_output(tx, true))
		return;
	shca_qp_count_reason(tx->qp, SHCA_TX_DROPPED);
	shca_backpressure_pause(tx->qp);
}

static void shca_roce_end_pass(struct shca_tx *tx)
{
	shca_roce_flush_batch(tx);
	dst_release(tx->route);
}

/*
 * A datagram for a neighbour that is being resolved is not charged, or a dead host would stop
 * the QP's other destinations for 3 s. The neighbour's own queue drops when it is full, so the QP
 * waits for room there during the first 100 ms, in which a live host answers.
 */
static int shca_roce_output_ud(struct shca_tx *tx, struct sk_buff *skb)
{
	struct neighbour *neighbour = dst_neigh_lookup_skb(tx->route, skb);
	bool resolved = true, wait = false;

	if (neighbour) {
		u8 state = READ_ONCE(neighbour->nud_state);

		resolved = state & NUD_VALID;
		wait = state & NUD_INCOMPLETE &&
		       time_before(jiffies, READ_ONCE(neighbour->updated) + HZ / 10) &&
		       READ_ONCE(neighbour->arp_queue_len_bytes) + skb->truesize >
		       NEIGH_VAR(neighbour->parms, QUEUE_LEN_BYTES);
		neigh_release(neighbour);
	}
	if (!wait)
		return shca_roce_output(tx, resolved);
	tx->batch = (struct shca_batch) {};
	consume_skb(skb);
	return -EAGAIN;
}

/* A reliable QP's IPv4 packets are batched; others leave at once. */
static int shca_roce_v2_send(struct shca_tx *tx, struct shca_packet *packet)
{
	struct dst_entry *route = shca_roce_route(tx, &packet->path);
	u32 size = shca_transport_len(&packet->hdr) + SHCA_ICRC_SIZE;
	u32 outer = shca_ip_size(&packet->path) + sizeof(struct udphdr);
	bool ipv4 = shca_path_is_ipv4(&packet->path);
	struct net_device *netdev;
	struct sk_buff *skb;
	bool can_batch;

	if (IS_ERR(route))
		return PTR_ERR(route);
	if (!route || outer + size > dst_mtu(route)) {
		shca_qp_count_reason(tx->qp, route ? SHCA_TOO_BIG : SHCA_NO_ROUTE);
		return 0;
	}
	/* A refused batch is lost, so a QP that had to back off within 1 s sends singly. */
	can_batch = ipv4 && shca_qp_is_reliable(tx->qp) && shca_route_can_batch(route) &&
		    !shca_backpressure_is_recent(tx->qp);
	if (tx->batch.first && !(can_batch && shca_batch_can_add(&tx->batch, size)))
		shca_roce_flush_batch(tx);

	netdev = READ_ONCE(route->dev);
	skb = shca_tx_build_skb(packet, LL_RESERVED_SPACE(netdev) + outer,
				SHCA_ICRC_SIZE + netdev->needed_tailroom);
	if (IS_ERR(skb))
		return PTR_ERR(skb);
	shca_roce_encap(tx, skb, packet);
	skb->protocol = ipv4 ? htons(ETH_P_IP) : htons(ETH_P_IPV6);
	skb->priority = rt_tos2priority(packet->path.tclass);
	shca_batch_add(&tx->batch, skb, size);
	if (tx->qp->transport == SHCA_UD)
		return shca_roce_output_ud(tx, skb);
	return can_batch ? 0 : shca_roce_output(tx, true);
}

static int shca_roce_send(struct shca_tx *tx, struct shca_packet *packet)
{
	return packet->path.roce_v1 ? shca_roce_v1_send(tx, packet) : shca_roce_v2_send(tx, packet);
}

static void shca_roce_netdev_changed(struct shca_port *port)
{
	struct net_device *netdev = port->netdev;
	unsigned long flags;

	spin_lock_irqsave(&port->lock, flags);
	WRITE_ONCE(port->max_mtu, iboe_get_mtu(READ_ONCE(netdev->mtu)) ?: IB_MTU_256);
	if (!netif_running(netdev))
		shca_port_set_state(port, IB_PORT_DOWN, IB_PORT_PHYS_STATE_DISABLED);
	else if (!netif_carrier_ok(netdev))
		shca_port_set_state(port, IB_PORT_DOWN, IB_PORT_PHYS_STATE_POLLING);
	else
		shca_port_set_state(port, IB_PORT_ACTIVE, IB_PORT_PHYS_STATE_LINK_UP);
	spin_unlock_irqrestore(&port->lock, flags);
}

/* The core holds a GID's interface until an RCU grace period after the GID is deleted. */
static int shca_add_gid(const struct ib_gid_attr *attr, void **context)
{
	struct shca_port *port = to_shca_port(attr->device, attr->port_num);
	struct net_device *netdev = rcu_dereference_protected(attr->ndev, true);
	struct shca_netdev_binding *binding = shca_binding_get(port, netdev);

	if (IS_ERR(binding))
		return PTR_ERR(binding);
	set_bit(shca_gid_hash(&attr->gid), port->gid_filter);
	WRITE_ONCE(port->gid_netdevs[attr->index], netdev);
	WRITE_ONCE(port->gid_nets[attr->index], dev_net(netdev)->net_cookie);
	rcu_assign_pointer(port->bindings[attr->index], binding);
	return 0;
}

static int shca_del_gid(const struct ib_gid_attr *attr, void **context)
{
	struct shca_port *port = to_shca_port(attr->device, attr->port_num);

	shca_binding_put(rcu_replace_pointer(port->bindings[attr->index], NULL, true));
	return 0;
}

static int shca_roce_init(struct shca_port *port)
{
	/* ib_core gives a VLAN's addresses only to an adapter on the interface below it. */
	if (is_vlan_dev(port->netdev)) {
		netdev_err(port->netdev,
			   "shca_roce cannot run on a VLAN: add it to %s, which serves its VLANs\n",
			   vlan_dev_real_dev(port->netdev)->name);
		return -EPERM;
	}
	port->own_binding = shca_binding_get(port, port->netdev);
	if (port->own_binding == ERR_PTR(-EADDRINUSE))
		netdev_err(port->netdev, "UDP port %d is taken; if by rdma_rxe, unload it\n",
			   ROCE_V2_UDP_DPORT);
	return PTR_ERR_OR_ZERO(port->own_binding);
}

static void shca_roce_cleanup(struct shca_port *port)
{
	shca_binding_put(port->own_binding);
}

static const struct ib_device_ops shca_roce_verbs = {
	.add_gid = shca_add_gid,
	.del_gid = shca_del_gid,
};

const struct shca_link_ops shca_roce_link = {
	.init = shca_roce_init,
	.cleanup = shca_roce_cleanup,
	.netdev_changed = shca_roce_netdev_changed,
	.send = shca_roce_send,
	.end_pass = shca_roce_end_pass,
	.build_grh = shca_roce_build_grh,
	.set_mcast = shca_roce_set_mcast,
	.vlan_added = shca_roce_vlan_added,
	.verbs = &shca_roce_verbs,
};
