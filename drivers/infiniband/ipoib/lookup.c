// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Which interface a connection request came to, which rdma_cm must know. */
#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "ipoib.h"

struct ipoib_search {
	const struct sockaddr *addr;
	struct net_device *found;
};

static int ipoib_has_addr(struct net_device *dev, struct netdev_nested_priv *walk)
{
	struct ipoib_search *search = walk->data;
	const struct sockaddr_in6 *ipv6 = (const void *)search->addr;
	const struct sockaddr_in *ipv4 = (const void *)search->addr;
	struct in_device *in = __in_dev_get_rcu(dev);
	bool has = false;

	if (search->addr->sa_family == AF_INET)
		has = in && inet_confirm_addr(dev_net(dev), in, 0, ipv4->sin_addr.s_addr,
					      RT_SCOPE_HOST);
	else if (search->addr->sa_family == AF_INET6)
		has = ipv6_chk_addr(dev_net(dev), &ipv6->sin6_addr, dev, true);
	if (has)
		search->found = dev;
	return has;
}

static bool ipoib_link_matches(const struct ipoib_link *link, u32 port, u16 pkey,
			       const union ib_gid *gid)
{
	const struct ipoib_addr *addr = (const struct ipoib_addr *)link->dev->dev_addr;

	return link->port == port && READ_ONCE(link->place.pkey) == (pkey | IPOIB_PKEY_FULL) &&
	       (!gid || !memcmp(gid, addr->gid, sizeof(*gid)));
}

/* A bond stands for its members. A VRF does not. */
static struct net_device *ipoib_master_or_self(struct net_device *dev)
{
	struct net_device *master = netdev_master_upper_dev_get_rcu(dev);

	return master && !netif_is_l3_master(master) ? master : dev;
}

/* Returns it held, or NULL. Where several match, the IP address decides. */
struct net_device *ipoib_find_netdev(struct ib_device *ib, u32 port, u16 pkey,
				     const union ib_gid *gid, const struct sockaddr *addr,
				     void *data)
{
	struct ipoib_search search = { addr };
	struct netdev_nested_priv walk = { .data = &search };
	struct ipoib_adapter *adapter = data;
	struct ipoib_link *link;
	struct net_device *only;
	int matches = 0;

	guard(rcu)();
	list_for_each_entry_rcu(link, &adapter->links, node) {
		if (!ipoib_link_matches(link, port, pkey, gid))
			continue;
		matches++;
		only = link->dev;
		if (addr && !search.found && !ipoib_has_addr(link->dev, &walk))
			netdev_walk_all_upper_dev_rcu(link->dev, ipoib_has_addr, &walk);
	}
	if (matches == 1)
		search.found = ipoib_master_or_self(only);
	dev_hold(search.found);
	return search.found;
}
