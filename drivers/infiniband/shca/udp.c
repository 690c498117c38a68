// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Receiving RoCEv2 packets on UDP port 4791.
 *
 * A netdev binding says which port gets the packets that arrive on an interface. A port
 * has a binding for its own interface, and for each upper interface from which it has a GID.
 * The driver holds the UDP port in a network namespace only while a binding exists there, so that
 * rxe can use the port otherwise. shca_udp_mutex guards bindings and sockets, and the receive
 * path reads the bindings under RCU.
 */
#include <linux/hashtable.h>
#include <linux/if_vlan.h>
#include <linux/ip.h>
#include <linux/unaligned.h>
#include <net/udp_tunnel.h>
#include <rdma/ib_cache.h>

#include "device.h"
#include "icrc.h"
#include "packet.h"
#include "path.h"
#include "rx.h"
#include "stats.h"
#include "udp.h"
#include "wire.h"

/* The sockets on port 4791 in one network namespace. Under shca_udp_mutex. */
struct shca_sockets {
	struct list_head node;
	const struct net *net;
	struct socket *ipv4;
	struct socket *ipv6;
	unsigned int bindings;	/* How many bindings use them */
};

/* Packets that arrive on @netdev go to @port. Only @refcount changes, under shca_udp_mutex. */
struct shca_netdev_binding {
	struct hlist_node node;
	struct shca_port *port;
	struct net_device *netdev;
	struct shca_sockets *sockets;
	unsigned int refcount;	/* 1 for each GID, and 1 if @netdev is the port's own */
	struct rcu_head rcu;
};

static DEFINE_MUTEX(shca_udp_mutex);
static LIST_HEAD(shca_sockets_list);
static DEFINE_HASHTABLE(shca_bindings, 8);

/*
 * Check the ICRC, and fill in @path and the @length from the BTH to the ICRC. skb->data is at the
 * UDP header, and the stack has checked the IP header and the UDP length.
 */
static enum shca_counter shca_roce_decap(struct sk_buff *skb, struct shca_path *path, u32 *length)
{
	bool ipv4 = skb->protocol == htons(ETH_P_IP);
	u32 ip_size = ipv4 ? sizeof(struct iphdr) : sizeof(struct ipv6hdr);
	__le32 buffer, *icrc;

	if (skb_network_header_len(skb) != ip_size)
		return SHCA_BAD_HEADER;
	if (skb->len < sizeof(struct udphdr) + SHCA_BTH_SIZE + SHCA_ICRC_SIZE)
		return SHCA_BAD_LENGTH;
	*length = skb->len - sizeof(struct udphdr) - SHCA_ICRC_SIZE;
	/* This fails if the NIC has put the payload into a device's memory. */
	icrc = skb_header_pointer(skb, skb->len - sizeof(buffer), sizeof(buffer), &buffer);
	if (!icrc || get_unaligned(icrc) != shca_roce_icrc(skb, skb_network_header(skb), ip_size,
							   sizeof(struct udphdr), *length))
		return SHCA_BAD_ICRC;

	*path = (struct shca_path) {
		.global = true,
		.vlan = is_vlan_dev(skb->dev) ? vlan_dev_vlan_id(skb->dev) : SHCA_NO_VLAN,
	};
	if (!ipv4) {
		shca_grh_parse(path, skb_network_header(skb));
		return shca_path_is_ipv4(path) ? SHCA_BAD_HEADER : SHCA_OK;
	}
	ipv6_addr_set_v4mapped(ip_hdr(skb)->saddr, (struct in6_addr *)path->sgid);
	ipv6_addr_set_v4mapped(ip_hdr(skb)->daddr, (struct in6_addr *)path->dgid);
	path->tclass = ip_hdr(skb)->tos;
	path->hop_limit = ip_hdr(skb)->ttl;
	return SHCA_OK;
}

static void shca_roce_rx(struct shca_port *port, struct sk_buff *skb)
{
	struct shca_packet packet;
	enum shca_counter reason;
	u32 length;

	/*
	 * Ignore IP's looped-back multicast, which it makes even of a refused packet.
	 * shca_tx_route() makes the local copy.
	 */
	if (skb->pkt_type == PACKET_LOOPBACK)
		return;
	reason = shca_roce_decap(skb, &packet.path, &length);
	if (reason)
		shca_count_reason(port, 0, reason);
	else if (shca_packet_parse(port, &packet, skb, sizeof(struct udphdr), length))
		shca_rx_deliver(port, &packet);
}

/*
 * The netdev from which a packet on @path leaves, or NULL. Runs under RCU.
 *
 * ib_core deletes a GID and adds it again when a bond fails over, or an address comes back. The
 * path's QP or address handle keeps the old index from being reused, so the GID gets another.
 */
struct net_device *shca_path_netdev(struct shca_port *port, const struct shca_path *path)
{
	struct shca_netdev_binding *binding = rcu_dereference(port->bindings[path->sgid_index]);
	const struct ib_gid_attr *gid;

	if (unlikely(!binding)) {
		gid = rdma_find_gid_by_port(&port->dev->ib, (const union ib_gid *)path->sgid,
					    path->roce_v1 ? IB_GID_TYPE_ROCE :
							    IB_GID_TYPE_ROCE_UDP_ENCAP,
					    port->num,
					    READ_ONCE(port->gid_netdevs[path->sgid_index]));
		if (IS_ERR(gid))
			return NULL;
		binding = rcu_dereference(port->bindings[gid->index]);
		rdma_put_gid_attr(gid);
		/* The netdev may have moved to another namespace, which has the same address. */
		if (binding && (u32)dev_net_rcu(binding->netdev)->net_cookie !=
			       READ_ONCE(port->gid_nets[path->sgid_index]))
			return NULL;
	}
	return binding ? binding->netdev : NULL;
}

/* Find the port for @netdev. A port on @netdev itself wins over one on a lower interface. */
struct shca_port *shca_port_lookup(const struct net_device *netdev)
{
	struct shca_port *found = NULL;
	struct shca_netdev_binding *binding;

	hash_for_each_possible_rcu(shca_bindings, binding, node, (uintptr_t)netdev) {
		if (binding->netdev == netdev && (!found || binding->port->netdev == netdev))
			found = binding->port;
	}
	return found;
}

/* The sockets' encap_rcv. Runs in the network softirq under RCU, and consumes @skb. */
static int shca_udp_rx(struct sock *sk, struct sk_buff *skb)
{
	struct shca_port *port = shca_port_lookup(skb->dev);

	if (!port) {
		kfree_skb_reason(skb, SKB_DROP_REASON_NO_SOCKET);
		return 0;
	}
	shca_roce_rx(port, skb);
	consume_skb(skb);
	return 0;
}

/* RoCE has its own CRC, and leaves UDP's checksum 0 even on IPv6. */
static int shca_socket_open(struct net *net, u8 family, struct socket **socket)
{
	struct udp_tunnel_sock_cfg tunnel = { .encap_type = 1, .encap_rcv = shca_udp_rx };
	struct udp_port_cfg port = { .family = family, .ipv6_v6only = true,
				     .local_udp_port = htons(ROCE_V2_UDP_DPORT) };
	int err = udp_sock_create(net, &port, socket);

	if (!err)
		setup_udp_tunnel_sock(net, compat_tunnel_sock(*socket), &tunnel);
	return err == -EAFNOSUPPORT ? 0 : err;
}

static void shca_sockets_close(struct shca_sockets *sockets)
{
	if (sockets->ipv4)
		udp_tunnel_sock_release(compat_tunnel_sock(sockets->ipv4));
	if (sockets->ipv6)
		udp_tunnel_sock_release(compat_tunnel_sock(sockets->ipv6));
	sockets->ipv4 = NULL;
	sockets->ipv6 = NULL;
	list_del_init(&sockets->node);
}

static struct shca_sockets *shca_sockets_lookup(const struct net *net)
{
	struct shca_sockets *sockets;

	list_for_each_entry(sockets, &shca_sockets_list, node) {
		if (net_eq(sockets->net, net))
			return sockets;
	}
	return NULL;
}

static void shca_sockets_put(struct shca_sockets *sockets)
{
	if (--sockets->bindings)
		return;
	shca_sockets_close(sockets);
	kfree(sockets);
}

static struct shca_sockets *shca_sockets_get(struct net *net)
{
	struct shca_sockets *sockets = shca_sockets_lookup(net);
	int err;

	if (sockets) {
		sockets->bindings++;
		return sockets;
	}
	sockets = kzalloc(sizeof(*sockets), GFP_KERNEL);
	if (!sockets)
		return ERR_PTR(-ENOMEM);
	sockets->net = net;
	sockets->bindings = 1;
	list_add(&sockets->node, &shca_sockets_list);
	err = shca_socket_open(net, AF_INET, &sockets->ipv4) ?:
	      shca_socket_open(net, AF_INET6, &sockets->ipv6);
	if (!err)
		return sockets;
	shca_sockets_put(sockets);
	return ERR_PTR(err);
}

static struct shca_netdev_binding *shca_binding_lookup_or_add(struct shca_port *port,
							      struct net_device *netdev,
							      struct net *net)
{
	struct shca_sockets *sockets;
	struct shca_netdev_binding *binding;

	guard(mutex)(&shca_udp_mutex);
	hash_for_each_possible(shca_bindings, binding, node, (uintptr_t)netdev) {
		if (binding->netdev == netdev && binding->port == port &&
		    net_eq(binding->sockets->net, net)) {
			binding->refcount++;
			return binding;
		}
	}
	sockets = shca_sockets_get(net);
	if (IS_ERR(sockets))
		return ERR_CAST(sockets);
	binding = kmalloc(sizeof(*binding), GFP_KERNEL);
	if (!binding) {
		shca_sockets_put(sockets);
		return ERR_PTR(-ENOMEM);
	}
	*binding = (struct shca_netdev_binding) { .port = port, .netdev = netdev,
						  .sockets = sockets, .refcount = 1 };
	hash_add_rcu(shca_bindings, &binding->node, (uintptr_t)netdev);
	return binding;
}

/*
 * Bind @netdev to @port, opening port 4791 in its namespace if need be. May sleep. The caller must
 * hold @netdev until an RCU grace period after shca_binding_put().
 */
struct shca_netdev_binding *shca_binding_get(struct shca_port *port, struct net_device *netdev)
{
	struct shca_netdev_binding *binding;
	struct net *net;

	scoped_guard(rcu)
		net = maybe_get_net(dev_net_rcu(netdev));
	if (!net)
		return ERR_PTR(-ENODEV);
	binding = shca_binding_lookup_or_add(port, netdev, net);
	put_net(net);
	return binding;
}

void shca_binding_put(struct shca_netdev_binding *binding)
{
	guard(mutex)(&shca_udp_mutex);
	if (--binding->refcount)
		return;
	hash_del_rcu(&binding->node);
	shca_sockets_put(binding->sockets);
	kfree_rcu(binding, rcu);
}

/*
 * Close a dying namespace's sockets now. The bindings of its interfaces are put later, by queued
 * work.
 */
static void __net_exit shca_udp_net_exit(struct net *net)
{
	struct shca_sockets *sockets;

	guard(mutex)(&shca_udp_mutex);
	sockets = shca_sockets_lookup(net);
	if (sockets)
		shca_sockets_close(sockets);
}

static struct pernet_operations shca_udp_net = { .exit = shca_udp_net_exit };

int shca_udp_init(void)
{
	return register_pernet_subsys(&shca_udp_net);
}

void shca_udp_cleanup(void)
{
	unregister_pernet_subsys(&shca_udp_net);
}
