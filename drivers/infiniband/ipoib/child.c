// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Child interfaces, and the rtnetlink operations of the link type "ipoib".
 *
 * A child is a complete interface, with its own UD QP and worker, on its parent's port. It has a
 * P_Key of its own, which may equal its parent's if rtnetlink created it. A child has no children.
 * Everything here that changes an interface runs under RTNL.
 */
#include <net/rtnetlink.h>

#include "child.h"
#include "netdev.h"
#include "priv.h"
#include "sysfs.h"

static bool ipoib_pkey_is_valid(u16 pkey)
{
	return pkey & ~IPOIB_PKEY_FULL;
}

/*
 * Register @dev as a child. If it was created with an address, only that address's GUID is used, as
 * in the stock driver. Otherwise it inherits its parent's GUID.
 */
static int ipoib_child_register(struct net_device *dev, struct ipoib_priv *parent, u16 pkey)
{
	__be64 guid = ipoib_addr_gid((const void *)dev->dev_addr).global.interface_id;
	struct ipoib_priv *priv = netdev_priv(dev);

	ipoib_set_port(dev, parent->adapter, parent->ibdev, parent->port);
	priv->parent = parent;
	priv->child_pkey = pkey | IPOIB_PKEY_FULL;
	priv->admin_guid = guid ?: parent->admin_guid;
	return register_netdevice(dev);
}

/* Find the child that create_child made for @pkey. Children made by rtnetlink never match. */
static struct ipoib_priv *ipoib_child_lookup(struct ipoib_priv *parent, u16 pkey)
{
	struct ipoib_priv *child;

	list_for_each_entry(child, &parent->adapter->interfaces, node) {
		if (child->parent == parent && child->from_sysfs &&
		    child->child_pkey == (pkey | IPOIB_PKEY_FULL))
			return child;
	}
	return NULL;
}

/*
 * Create a child for sysfs's create_child. It is named after its P_Key, so this returns -ENOTUNIQ
 * if the parent or another such child has that key.
 */
int ipoib_child_create(struct ipoib_priv *parent, u16 pkey)
{
	struct ipoib_priv *priv;
	struct net_device *dev;
	char name[IFNAMSIZ];
	int err;

	if (!ipoib_pkey_is_valid(pkey))
		return -EINVAL;
	if (ipoib_child_lookup(parent, pkey) ||
	    (pkey | IPOIB_PKEY_FULL) == READ_ONCE(parent->port_attrs.pkey))
		return -ENOTUNIQ;
	snprintf(name, sizeof(name), "%.10s.%04x", parent->dev->name, pkey);
	dev = alloc_netdev(sizeof(*priv), name, NET_NAME_UNKNOWN, ipoib_setup);
	if (!dev)
		return -ENOMEM;
	priv = netdev_priv(dev);
	priv->from_sysfs = true;
	dev_net_set(dev, dev_net(parent->dev));
	dev->rtnl_link_ops = &ipoib_link_ops;
	dev->sysfs_groups[0] = &ipoib_sysfs_group;
	err = ipoib_child_register(dev, parent, pkey);
	if (err)
		free_netdev(dev);
	return err;
}

int ipoib_child_delete(struct ipoib_priv *parent, u16 pkey)
{
	struct ipoib_priv *child = ipoib_child_lookup(parent, pkey);

	if (!child)
		return -ENODEV;
	unregister_netdevice(child->dev);
	return 0;
}

static const struct nla_policy ipoib_policy[IFLA_IPOIB_MAX + 1] = {
	[IFLA_IPOIB_PKEY] = { .type = NLA_U16 },
	[IFLA_IPOIB_MODE] = NLA_POLICY_MAX(NLA_U16, IPOIB_MODE_CONNECTED),
	[IFLA_IPOIB_UMCAST] = { .type = NLA_U16 },
};

static u16 ipoib_nla_get_u16(struct nlattr *data[], int type, u16 fallback)
{
	return data && data[type] ? nla_get_u16(data[type]) : fallback;
}

static int ipoib_newlink(struct net_device *dev, struct rtnl_newlink_params *params,
			 struct netlink_ext_ack *extack)
{
	struct nlattr **tb = params->tb, **data = params->data;
	struct net *net = rtnl_newlink_link_net(params);
	struct ipoib_priv *priv = netdev_priv(dev), *parent;
	struct net_device *lower = NULL;
	u16 pkey;

	if (tb[IFLA_LINK])
		lower = __dev_get_by_index(net, nla_get_u32(tb[IFLA_LINK]));
	if (!lower || !ipoib_is_our_netdev(lower)) {
		NL_SET_ERR_MSG_MOD(extack, "The link must be an IPoIB interface");
		return tb[IFLA_LINK] ? -ENODEV : -EINVAL;
	}
	parent = netdev_priv(lower);
	if (parent->parent) {
		NL_SET_ERR_MSG_MOD(extack, "A child cannot have children");
		return -EINVAL;
	}
	pkey = ipoib_nla_get_u16(data, IFLA_IPOIB_PKEY, READ_ONCE(parent->port_attrs.pkey));
	if (!ipoib_pkey_is_valid(pkey)) {
		NL_SET_ERR_MSG_MOD(extack, "0 and 0x8000 are no P_Keys");
		return -EINVAL;
	}
	priv->connected_mode = ipoib_nla_get_u16(data, IFLA_IPOIB_MODE, IPOIB_MODE_DATAGRAM);
	priv->umcast = ipoib_nla_get_u16(data, IFLA_IPOIB_UMCAST, 0);
	if (dev->mtu > (priv->connected_mode ? parent->frame_max : READ_ONCE(parent->port_mtu)) -
		       IPOIB_ENCAP_LEN) {
		NL_SET_ERR_MSG_MOD(extack, "The MTU is lowered to the most that the mode allows");
		dev->mtu = 0;
	}
	return ipoib_child_register(dev, parent, pkey);
}

#ifndef HAVE_NEWLINK_PARAMS
/* Older kernels pass newlink's parameters as separate arguments. */
static int ipoib_newlink_compat(struct net *net, struct net_device *dev, struct nlattr *tb[],
				struct nlattr *data[], struct netlink_ext_ack *extack)
{
	return ipoib_newlink(dev, &(struct rtnl_newlink_params) { net, tb, data }, extack);
}

#define ipoib_newlink ipoib_newlink_compat
#endif

static int ipoib_changelink(struct net_device *dev, struct nlattr *tb[], struct nlattr *data[],
			    struct netlink_ext_ack *extack)
{
	struct ipoib_priv *priv = netdev_priv(dev);
	u16 pkey = READ_ONCE(priv->port_attrs.pkey);
	int err;

	if ((ipoib_nla_get_u16(data, IFLA_IPOIB_PKEY, pkey) | IPOIB_PKEY_FULL) != pkey) {
		NL_SET_ERR_MSG_MOD(extack, "The P_Key cannot be changed");
		return -EINVAL;
	}
	err = ipoib_set_mode(priv, ipoib_nla_get_u16(data, IFLA_IPOIB_MODE, priv->connected_mode));
	if (!err)
		ipoib_set_umcast(priv, ipoib_nla_get_u16(data, IFLA_IPOIB_UMCAST, priv->umcast));
	return err;
}

/* Only a child can be deleted. A parent lasts as long as its adapter. */
static void ipoib_dellink(struct net_device *dev, struct list_head *head)
{
	struct ipoib_priv *priv = netdev_priv(dev);

	if (priv->parent)
		unregister_netdevice_queue(dev, head);
}

static size_t ipoib_get_size(const struct net_device *dev)
{
	return 3 * nla_total_size(sizeof(u16));
}

static int ipoib_fill_info(struct sk_buff *skb, const struct net_device *dev)
{
	const struct ipoib_priv *priv = netdev_priv(dev);

	return nla_put_u16(skb, IFLA_IPOIB_PKEY, READ_ONCE(priv->port_attrs.pkey)) ?:
	       nla_put_u16(skb, IFLA_IPOIB_MODE, priv->connected_mode) ?:
	       nla_put_u16(skb, IFLA_IPOIB_UMCAST, priv->umcast);
}

static struct net *ipoib_get_link_net(const struct net_device *dev)
{
	const struct ipoib_priv *priv = netdev_priv(dev);

	return dev_net(priv->parent ? priv->parent->dev : dev);
}

struct rtnl_link_ops ipoib_link_ops __read_mostly = {
	.kind = "ipoib",
	.netns_refund = true,
	.priv_size = sizeof(struct ipoib_priv),
	.setup = ipoib_setup,
	.maxtype = IFLA_IPOIB_MAX,
	.policy = ipoib_policy,
	.newlink = ipoib_newlink,
	.changelink = ipoib_changelink,
	.dellink = ipoib_dellink,
	.get_size = ipoib_get_size,
	.fill_info = ipoib_fill_info,
	.get_link_net = ipoib_get_link_net,
};
