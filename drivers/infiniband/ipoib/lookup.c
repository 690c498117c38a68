// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Finds the interface that a connection request arrived for. rdma_cm asks for it through
 * ib_get_net_dev_by_params(). The search runs under RCU, and changes nothing.
 */
#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "lookup.h"
#include "priv.h"

struct ipoib_addr_match {
	const struct sockaddr *addr;
	struct net_device *found;
};

/* If @dev has the IP address that is sought, record @dev and return 1, which ends a walk. */
static int ipoib_has_addr(struct net_device *dev, struct netdev_nested_priv *walk)
{
	struct ipoib_addr_match *match = walk->data;
	const struct sockaddr_in6 *ipv6 = (const void *)match->addr;
	const struct sockaddr_in *ipv4 = (const void *)match->addr;
	struct in_device *in_dev = __in_dev_get_rcu(dev);
	bool has = false;

	if (match->addr->sa_family == AF_INET)
		has = in_dev && inet_confirm_addr(dev_net(dev), in_dev, 0, ipv4->sin_addr.s_addr,
						  RT_SCOPE_HOST);
	else if (match->addr->sa_family == AF_INET6)
		has = ipv6_chk_addr(dev_net(dev), &ipv6->sin6_addr, dev, true);
	if (has)
		match->found = dev;
	return has;
}

static bool ipoib_priv_matches(const struct ipoib_priv *priv, u32 port, u16 pkey,
			       const union ib_gid *gid)
{
	const struct ipoib_addr *addr = (const struct ipoib_addr *)priv->dev->dev_addr;

	return priv->port == port && READ_ONCE(priv->port_attrs.pkey) == (pkey | IPOIB_PKEY_FULL) &&
	       (!gid || !memcmp(gid, addr->gid, sizeof(*gid)));
}

/* Return @dev's master, such as a bond, which holds the IP addresses. A VRF does not count. */
static struct net_device *ipoib_master_or_self(struct net_device *dev)
{
	struct net_device *master = netdev_master_upper_dev_get_rcu(dev);

	return master && !netif_is_l3_master(master) ? master : dev;
}

/*
 * Find the netdev for a port, a P_Key and, if given, a GID. If exactly one interface matches, the
 * result is that interface or its master. If several do, it is the first of them, or of the devices
 * above them, that has the IP address @addr.
 *
 * Return: The netdev with a reference held, or NULL.
 */
struct net_device *ipoib_get_net_dev_by_params(struct ib_device *ibdev, u32 port, u16 pkey,
					       const union ib_gid *gid, const struct sockaddr *addr,
					       void *data)
{
	struct ipoib_addr_match match = { addr };
	struct netdev_nested_priv walk = { .data = &match };
	struct ipoib_adapter *adapter = data;
	struct ipoib_priv *priv;
	struct net_device *only;
	int matches = 0;

	guard(rcu)();
	list_for_each_entry_rcu(priv, &adapter->interfaces, node) {
		if (priv->dev->reg_state != NETREG_REGISTERED ||
		    !ipoib_priv_matches(priv, port, pkey, gid))
			continue;
		matches++;
		only = priv->dev;
		if (addr && !match.found && !ipoib_has_addr(priv->dev, &walk))
			netdev_walk_all_upper_dev_rcu(priv->dev, ipoib_has_addr, &walk);
	}
	if (matches == 1)
		match.found = ipoib_master_or_self(only);
	dev_hold(match.found);
	return match.found;
}
