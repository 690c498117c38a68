// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Reading the next hop towards a RoCE v2 peer from the kernel's route and neighbour tables.
 * ib_core gets the same result, but sleeps for a work item even if the neighbour is known.
 */
#include <net/ip6_route.h>
#include <net/route.h>
#include <rdma/ib_cache.h>

#include <common/neighbour.h>

#include "nexthop.h"

/* Returns the route with a reference, or NULL if there is none or it is not for unicast. */
static struct dst_entry *cm_nexthop_route4(struct net_device *netdev, const struct in6_addr *local,
					   const struct in6_addr *remote)
{
	struct flowi4 flow = {
		.flowi4_oif = netdev->ifindex,
		.saddr = local->s6_addr32[3],
		.daddr = remote->s6_addr32[3],
	};
	struct rtable *route = ip_route_output_key(dev_net(netdev), &flow);

	if (IS_ERR(route))
		return NULL;
	if (route->rt_type == RTN_UNICAST)
		return &route->dst;
	ip_rt_put(route);
	return NULL;
}

static struct dst_entry *cm_nexthop_route6(struct net_device *netdev, const struct in6_addr *local,
					   const struct in6_addr *remote)
{
	struct flowi6 flow = { .flowi6_oif = netdev->ifindex, .saddr = *local, .daddr = *remote };
	struct dst_entry *dst;

	if (!ipv6_mod_enabled() || ipv6_addr_is_multicast(remote))
		return NULL;
	dst = ip6_dst_lookup_flow(dev_net(netdev), NULL, &flow, NULL);
	if (IS_ERR(dst))
		return NULL;
	if (!(dst_rt6_info(dst)->rt6i_flags & (RTF_LOCAL | RTF_ANYCAST)))
		return dst;
	dst_release(dst);
	return NULL;
}

/**
 * cm_nexthop_read() - fill in the MAC address and the hop limit, if that needs no wait
 * @ah: address handle attributes that have both GIDs
 *
 * Context: Process context, with interrupts on.
 * Return: false unless the route leaves by the source GID's Ethernet netdev, to a valid neighbour.
 */
bool cm_nexthop_read(struct rdma_ah_attr *ah)
{
	const struct in6_addr *local = (const void *)&ah->grh.sgid_attr->gid;
	const struct in6_addr *remote = (const void *)&ah->grh.dgid;
	bool is_ipv4 = ipv6_addr_v4mapped(local), valid = false;
	struct neighbour *neigh = NULL;
	struct net_device *netdev;
	struct dst_entry *dst;

	guard(rcu)();
	netdev = rdma_read_gid_attr_ndev_rcu(ah->grh.sgid_attr);
	if (IS_ERR(netdev) || is_ipv4 != ipv6_addr_v4mapped(remote))
		return false;
	dst = is_ipv4 ? cm_nexthop_route4(netdev, local, remote) :
			cm_nexthop_route6(netdev, local, remote);
	if (!dst)
		return false;

	if (READ_ONCE(dst->dev) == netdev)
		neigh = dst_neigh_lookup(dst, &remote->s6_addr32[is_ipv4 ? 3 : 0]);
	if (neigh) {
		valid = neigh->dev->addr_len == ETH_ALEN && neigh_read_valid(neigh, ah->roce.dmac);
		neigh_release(neigh);
	}
	ah->grh.hop_limit = is_ipv4 ? ip4_dst_hoplimit(dst) : ip6_dst_hoplimit(dst);
	dst_release(dst);
	return valid;
}
