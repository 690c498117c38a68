// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The IP multicast groups of a RoCE port. IP delivers a group's packets only from an interface
 * that has joined it, and attaching a QP names no interface. So each attachment joins its group
 * once on the port's own interface, and once on every VLAN above that, including later ones.
 *
 * RTNL guards port->joined and the set of VLANs. A VLAN that is deleted, or moved to another
 * namespace, leaves its groups by itself.
 */
#include <linux/if_vlan.h>
#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "mcast.h"
#include "port.h"
#include "roce_mcast.h"

/*
 * An MTU that is too small for its IP version makes an interface forget its groups. As with a
 * socket's membership, the group is then not joined again, and leaving may end someone else's.
 */
static int shca_netdev_set_group(struct net_device *netdev, const union ib_gid *group, bool join)
{
	const struct in6_addr *addr = (const struct in6_addr *)group;
	struct in_device *ipv4 = __in_dev_get_rtnl(netdev);

	if (!ipv6_addr_v4mapped(addr))
		return join ? ipv6_dev_mc_inc(netdev, addr) : ipv6_dev_mc_dec(netdev, addr);
	if (!ipv4)
		return -ENODEV;
	if (join)
		ip_mc_inc_group(ipv4, addr->s6_addr32[3]);
	else
		ip_mc_dec_group(ipv4, addr->s6_addr32[3]);
	return 0;
}

/*
 * A VLAN that lacks the group's IP version is passed over. The kernel stacks at most 8 interfaces,
 * which bounds the recursion.
 */
static void shca_vlans_set_group(struct net_device *lower, const union ib_gid *group, bool join)
{
	struct net_device *upper;
	struct list_head *at;

	/* RTNL serves in place of RCU, and lets the loop sleep. */
	netdev_for_each_upper_dev_rcu(lower, upper, at) {
		if (!is_vlan_dev(upper))
			continue;
		shca_netdev_set_group(upper, group, join);
		shca_vlans_set_group(upper, group, join);
	}
}

/* Join or leave the group of @member. Takes RTNL. */
int shca_roce_set_mcast(struct shca_attachment *member, bool join)
{
	struct shca_port *port = member->port;
	int err;

	rtnl_lock();
	err = shca_netdev_set_group(port->netdev, &member->group, join);
	if (!join)
		hlist_del(&member->port_node);
	else if (!err)
		hlist_add_head(&member->port_node, &port->joined);
	if (!join || !err)
		shca_vlans_set_group(port->netdev, &member->group, join);
	rtnl_unlock();
	return err;
}

/* Join the port's groups on a VLAN that has just been registered. The caller holds RTNL. */
void shca_roce_vlan_added(struct shca_port *port, struct net_device *vlan)
{
	struct shca_attachment *member;

	ASSERT_RTNL();
	hlist_for_each_entry(member, &port->joined, port_node) {
		shca_netdev_set_group(vlan, &member->group, true);
		cond_resched();
	}
}
