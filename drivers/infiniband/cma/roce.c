// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The RoCE transport. There is no subnet administrator, so a path is built locally.
 *
 * A path contains the peer's MAC address, which can change. So each id that has resolved or set
 * its route is in the tree cma_routes, keyed by netdev and destination, and the tree's node has
 * the latest MAC address. A new connect uses that address. When it changes, a connect in
 * progress fails at once, and an established id reports UNREACHABLE.
 */
#include <linux/bitfield.h>
#include <net/arp.h>
#include <net/ndisc.h>
#include <net/route.h>
#include <rdma/ib_cache.h>

#include "device.h"
#include "event.h"
#include "ibcm.h"
#include "id.h"
#include "resolve.h"
#include "roce.h"
#include "transport.h"
#include "tree.h"

struct cma_tree cma_routes = CMA_TREE_INIT(cma_routes);

static const struct ib_gid_attr *cma_roce_gid(struct cma_port *port, const union cma_addr *src,
					      struct net_device *ndev, enum ib_gid_type type)
{
	union ib_gid gid;

	if (!ndev || rdma_ip2gid((struct sockaddr *)src, &gid))
		return ERR_PTR(-ENODEV);
	return rdma_find_gid_by_port(port->dev->ib, &gid, type, port->num, ndev);
}

static const struct ib_gid_attr *cma_roce_find_gid(struct cma_port *port,
						   struct rdma_dev_addr *dev_addr,
						   const union cma_addr *src,
						   struct net_device *ndev)
{
	return cma_roce_gid(port, src, ndev, READ_ONCE(port->gid_type));
}

/* Switch to the RoCE v2 GID if the route goes through a router, which RoCE v1 cannot cross. */
static int cma_roce_select_gid(struct cma_id *id, struct net_device *ndev)
{
	struct rdma_dev_addr *dev_addr = cma_dev_addr(id);
	const struct ib_gid_attr *gid;

	if (dev_addr->network == RDMA_NETWORK_IB ||
	    dev_addr->sgid_attr->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP)
		return 0;
	gid = cma_roce_gid(id->port, cma_src(id), ndev, IB_GID_TYPE_ROCE_UDP_ENCAP);
	if (IS_ERR(gid))
		return cma_fail(id, CMA_WHY_NO_GID, -ENODEV);
	swap(dev_addr->sgid_attr, gid);
	rdma_put_gid_attr(gid);
	return 0;
}

/*
 * Set the MAC address of a new tree node. The neighbour table's is preferred, because the one
 * that the id resolved may be out of date. If a neighbour event has set it meanwhile, that one
 * stays.
 */
static void cma_roce_init_node_mac(struct cma_id *id, struct net_device *ndev)
{
	struct cma_tree_node *node = id->entry.node;
	u8 mac[MAX_ADDR_LEN];
	struct neighbour *neigh;

	memcpy(mac, cma_dev_addr(id)->dst_dev_addr, ETH_ALEN);
	neigh = neigh_lookup(node->key.family == AF_INET ? &arp_tbl : compat_nd_tbl,
			     &node->key.ip, ndev);
	if (neigh) {
		if (READ_ONCE(neigh->nud_state) & NUD_VALID)
			neigh_ha_snapshot((char *)mac, neigh, ndev);
		neigh_release(neigh);
	}

	spin_lock_bh(&cma_routes.lock);
	if (is_zero_ether_addr(node->mac))
		memcpy(node->mac, mac, ETH_ALEN);
	spin_unlock_bh(&cma_routes.lock);
}

/* Whether the destination is a neighbour: it is neither behind a router nor this host. */
static bool cma_roce_is_on_link(struct cma_id *id)
{
	struct rdma_dev_addr *dev_addr = cma_dev_addr(id);

	return dev_addr->network == RDMA_NETWORK_IB &&
	       memcmp(dev_addr->src_dev_addr, dev_addr->dst_dev_addr, ETH_ALEN);
}

/* Fill in the path's RoCE version and destination MAC address, and add @id to cma_routes. */
static int cma_roce_add_route(struct cma_id *id, struct net_device *ndev)
{
	union cma_addr *dst = cma_dst(id);
	struct cma_neigh_key key;
	int err;

	err = cma_roce_select_gid(id, ndev);
	if (err)
		return err;
	id->path.rec_type = sa_conv_gid_to_pathrec_type(cma_dev_addr(id)->sgid_attr->gid_type);
	id->path.roce.route_resolved = true;
	memcpy(id->path.roce.dmac, cma_dev_addr(id)->dst_dev_addr, ETH_ALEN);

	cma_neigh_key_init(&key, ndev, dst->sa.sa_family, cma_addr_ip(dst));
	if (cma_tree_add(&cma_routes, &key, &id->entry))
		return cma_fail(id, CMA_WHY_NO_MEMORY, -ENOMEM);
	if (cma_roce_is_on_link(id) && is_zero_ether_addr(id->entry.node->mac))
		cma_roce_init_node_mac(id, ndev);
	return 0;
}

/* The path's service level: the priority that a socket with this ToS would get on @ndev. */
static u8 cma_roce_sl(struct net_device *ndev, u8 tos)
{
	struct list_head *lowers = &ndev->adj_list.lower;
	u32 priority = rt_tos2priority(tos);
	struct net_device *real;

	guard(rcu)();
	if (!is_vlan_dev(ndev))
		ndev = netdev_next_lower_dev_rcu(ndev, &lowers) ?: ndev;
	real = rdma_vlan_dev_real_dev(ndev) ?: ndev;
	if (real->num_tc)
		return netdev_get_prio_tc_map(real, priority);
	if (real == ndev)
		return 0;
	return FIELD_GET(VLAN_PRIO_MASK, vlan_dev_get_egress_qos_mask(ndev, priority));
}

/*
 * The path's flow label: that of the IPv6 source address, or else a hash of the two ports. It
 * determines the RoCE v2 UDP source port, and so spreads connections over equal-cost paths.
 */
static __be32 cma_roce_flow_label(struct cma_id *id)
{
	union cma_addr *src = cma_src(id);
	u32 label = 0;

	if (!rdma_protocol_roce_udp_encap(id->pub.device, id->pub.port_num))
		return 0;
	if (src->sa.sa_family == AF_INET6)
		label = ntohl(src->in6.sin6_flowinfo) & IB_GRH_FLOWLABEL_MASK;
	label = label ?: 31 * cma_addr_port(src) + cma_addr_port(cma_dst(id));
	return htonl(label & IB_GRH_FLOWLABEL_MASK);
}

/* The largest path MTU that fits @ndev and an IP route of @route_mtu, which may be 0; or else 0. */
enum ib_mtu cma_roce_mtu(const struct net_device *ndev, u32 route_mtu)
{
	enum ib_mtu mtu = iboe_get_mtu(READ_ONCE(ndev->mtu));

	return route_mtu ? min(mtu, iboe_get_mtu(route_mtu) ?: IB_MTU_256) : mtu;
}

static int cma_roce_resolve_route(struct cma_id *id)
{
	s16 tos = READ_ONCE(id->tos), timeout = READ_ONCE(id->ack_timeout);
	struct net_device *ndev = cma_get_netdev(id);
	int err;

	if (!ndev)
		return -ENODEV;
	if (tos == CMA_UNSET)
		tos = READ_ONCE(id->port->tos);

	id->path = (struct sa_path_rec) {
		.pkey = htons(IB_DEFAULT_PKEY_FULL),
		.reversible = 1,
		.hop_limit = cma_dev_addr(id)->hoplimit,
		.flow_label = cma_roce_flow_label(id),
		.traffic_class = tos,
		.sl = cma_roce_sl(ndev, tos),
		.mtu = cma_roce_mtu(ndev, id->route_mtu),
		.rate = IB_RATE_PORT_CURRENT,
		.packet_life_time = timeout > 0 ? timeout - 1 : COMPAT_ROCE_PACKET_LIFE,
		.mtu_selector = IB_SA_EQ,
		.rate_selector = IB_SA_EQ,
		.packet_life_time_selector = IB_SA_EQ,
	};
	rdma_read_gids(&id->pub, &id->path.sgid, &id->path.dgid);

	err = id->path.mtu ? cma_roce_add_route(id, ndev) : cma_fail(id, CMA_WHY_NO_PATH, -EINVAL);
	dev_put(ndev);
	if (!err)
		cma_route_publish(id);
	return err;
}

static int cma_roce_set_path(struct cma_id *id)
{
	struct net_device *ndev = cma_get_netdev(id);
	int err = ndev ? cma_roce_add_route(id, ndev) : -ENODEV;

	dev_put(ndev);
	return err;
}

/* Copy the tree node's MAC address to an on-link path. Returns whether the path changed. */
static bool cma_roce_refresh_dmac(struct cma_id *id)
{
	const u8 *mac = id->entry.node->mac;
	bool stale;

	spin_lock_bh(&cma_routes.lock);
	stale = cma_roce_is_on_link(id) && memcmp(id->path.roce.dmac, mac, ETH_ALEN);
	if (stale) {
		memcpy(id->path.roce.dmac, mac, ETH_ALEN);
		memcpy(cma_dev_addr(id)->dst_dev_addr, mac, ETH_ALEN);
	}
	spin_unlock_bh(&cma_routes.lock);
	return stale;
}

/*
 * The id is already CONNECTING, so no change of address is missed. The tree's lock orders a
 * change either before this copy, or after it, when it queues CMA_WORK_MAC_CHANGED.
 */
static void cma_roce_refresh_route(struct cma_id *id)
{
	cma_roce_refresh_dmac(id);
}

static void cma_roce_release_route(struct cma_id *id)
{
	cma_tree_remove(&cma_routes, &id->entry);
}

/* Whether the path's MAC address is already in use by a REQ or a QP, where it cannot be changed. */
static bool cma_roce_uses_mac(const struct cma_id *id)
{
	enum cma_state state = cma_state(id);

	return state == CMA_CONNECTING || state == CMA_RESPONDED || state == CMA_ESTABLISHED;
}

/*
 * The neighbour @key has the address @mac. If that is a change, queue CMA_WORK_MAC_CHANGED for
 * the ids that use the old one. Process or softirq context. Takes the tree's lock.
 */
void cma_roce_neigh_update(const struct cma_neigh_key *key, const u8 *mac)
{
	struct cma_tree_node *node;
	struct cma_id *id;

	spin_lock_bh(&cma_routes.lock);
	node = cma_tree_lookup(&cma_routes, key);
	if (node && memcmp(node->mac, mac, ETH_ALEN)) {
		memcpy(node->mac, mac, ETH_ALEN);
		list_for_each_entry(id, &node->entries, entry.list)
			if (cma_roce_uses_mac(id))
				cma_queue_work(id, CMA_WORK_MAC_CHANGED);
	}
	spin_unlock_bh(&cma_routes.lock);
}

/*
 * CMA_WORK_MAC_CHANGED: report UNREACHABLE. A connect in progress is aborted, and an
 * established id stays established. The caller holds handler_mutex.
 */
void cma_roce_mac_changed_work(struct cma_id *id)
{
	if (!cma_roce_uses_mac(id) || !cma_roce_refresh_dmac(id))
		return;
	if (cma_state(id) == CMA_ESTABLISHED)
		cma_fail(id, CMA_WHY_MAC_CHANGED, -ETIMEDOUT);
	else
		cma_ibcm_abort(id, CMA_WHY_MAC_CHANGED);
	cma_report_status(id, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
}

const struct cma_transport cma_roce = {
	.cm_ops = &cma_ibcm_ops,
	.find_gid = cma_roce_find_gid,
	.resolve_route = cma_roce_resolve_route,
	.set_path = cma_roce_set_path,
	.refresh_route = cma_roce_refresh_route,
	.release_route = cma_roce_release_route,
	.join = cma_roce_join,
	.leave = cma_roce_leave,
};
