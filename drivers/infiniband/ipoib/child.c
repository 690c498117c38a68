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
#include "create.h"
#include "netdev.h"
#include "priv.h"
#include "sysfs.h"

static bool ipoib_pkey_is_valid(u16 pkey)
{
	return pkey & ~IPOIB_PKEY_FULL;
}

/*
 * Make @dev a child, for ipoib_netdev_register(). If it was created with an address, only that
 * address's GUID is used, as in the stock driver. Otherwise it inherits its parent's GUID.
 */
static struct ipoib_priv *ipoib_child_alloc(struct net_device *dev, struct ipoib_priv *parent,
					    u16 pkey)
{
	__be64 guid = ipoib_addr_gid((const void *)dev->dev_addr).global.interface_id;
	struct ipoib_priv *priv;

	priv = ipoib_priv_alloc(dev, parent->adapter, parent->ibdev, parent->port);
	if (IS_ERR(priv))
		return priv;
	priv->parent = parent;
	priv->child_pkey = pkey | IPOIB_PKEY_FULL;
	priv->admin_guid = guid ?: parent->admin_guid;
	return priv;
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
	dev = ipoib_netdev_alloc(parent->ibdev, parent->port, name);
	if (IS_ERR(dev))
		return PTR_ERR(dev);
	dev_net_set(dev, dev_net(parent->dev));
	dev->rtnl_link_ops = &ipoib_link_ops;
	dev->sysfs_groups[0] = &ipoib_sysfs_group;
	priv = ipoib_child_alloc(dev, parent, pkey);
	err = PTR_ERR_OR_ZERO(priv);
	if (!err) {
		priv->from_sysfs = true;
		err = ipoib_netdev_register(dev);
	}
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
	struct ipoib_priv *priv, *parent;
	struct net_device *lower = NULL;
	u32 mtu = dev->mtu;
	bool connected;
	u16 pkey;

	if (tb[IFLA_LINK])
		lower = __dev_get_by_index(net, nla_get_u32(tb[IFLA_LINK]));
	if (!lower || !ipoib_is_our_netdev(lower)) {
		NL_SET_ERR_MSG_MOD(extack, "The link must be an IPoIB interface");
		return tb[IFLA_LINK] ? -ENODEV : -EINVAL;
	}
	parent = ipoib_priv(lower);
	if (parent->parent) {
		NL_SET_ERR_MSG_MOD(extack, "A child cannot have children");
		return -EINVAL;
	}
	pkey = ipoib_nla_get_u16(data, IFLA_IPOIB_PKEY, READ_ONCE(parent->port_attrs.pkey));
	if (!ipoib_pkey_is_valid(pkey)) {
		NL_SET_ERR_MSG_MOD(extack, "0 and 0x8000 are no P_Keys");
		return -EINVAL;
	}
	connected = ipoib_nla_get_u16(data, IFLA_IPOIB_MODE, IPOIB_MODE_DATAGRAM);
	if (connected && !ipoib_has_verbs(parent)) {
		NL_SET_ERR_MSG_MOD(extack, "Connected mode needs the parameter ipoib_enhanced=0");
		return -EINVAL;
	}
	/* mlx5 looks for the parent's index in the child's namespace, and trusts what it finds. */
	if (!ipoib_has_verbs(parent) && !net_eq(dev_net(dev), dev_net(lower))) {
		NL_SET_ERR_MSG_MOD(extack, "Create the child beside its parent, and then move it");
		return -EINVAL;
	}
	if (mtu > (connected ? parent->frame_max : READ_ONCE(parent->port_mtu)) - IPOIB_ENCAP_LEN) {
		NL_SET_ERR_MSG_MOD(extack, "The MTU is lowered to the most that the mode allows");
		mtu = 0;
	}
	priv = ipoib_child_alloc(dev, parent, pkey);
	if (IS_ERR(priv))
		return PTR_ERR(priv);
	priv->connected_mode = connected;
	priv->umcast = ipoib_nla_get_u16(data, IFLA_IPOIB_UMCAST, 0);
	priv->admin_mtu = mtu && !connected ? mtu : U32_MAX;
	dev->mtu = mtu;
	return ipoib_netdev_register(dev);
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
	struct ipoib_priv *priv = ipoib_priv(dev);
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
	struct ipoib_priv *priv = ipoib_priv(dev);

	if (priv->parent)
		unregister_netdevice_queue(dev, head);
}

static size_t ipoib_get_size(const struct net_device *dev)
{
	return 3 * nla_total_size(sizeof(u16));
}

static int ipoib_fill_info(struct sk_buff *skb, const struct net_device *dev)
{
	const struct ipoib_priv *priv = ipoib_priv(dev);

	return nla_put_u16(skb, IFLA_IPOIB_PKEY, READ_ONCE(priv->port_attrs.pkey)) ?:
	       nla_put_u16(skb, IFLA_IPOIB_MODE, priv->connected_mode) ?:
	       nla_put_u16(skb, IFLA_IPOIB_UMCAST, priv->umcast);
}

static struct net *ipoib_get_link_net(const struct net_device *dev)
{
	const struct ipoib_priv *priv = ipoib_priv(dev);

	return dev_net(priv->parent ? priv->parent->dev : dev);
}

/* The most queues that any driver has asked for. Under RTNL. */
static unsigned int ipoib_max_tx_queues = 1, ipoib_max_rx_queues = 1;

static unsigned int ipoib_get_num_tx_queues(void)
{
	return ipoib_max_tx_queues;
}

static unsigned int ipoib_get_num_rx_queues(void)
{
	return ipoib_max_rx_queues;
}

/*
 * rtnetlink allocates a child before it knows the parent. Make that allocation large enough for
 * the driver of @parent, an accelerated netdev that is about to be registered.
 */
void ipoib_children_reserve(struct ipoib_priv *parent)
{
	struct rdma_netdev_alloc_params params;

	ASSERT_RTNL();
	if (parent->ibdev->ops.rdma_netdev_get_params(parent->ibdev, parent->port,
						      RDMA_NETDEV_IPOIB, &params))
		return;
	ipoib_link_ops.priv_size = max(ipoib_link_ops.priv_size, params.sizeof_priv);
	/* mlx5 asks for 8 times the queues that it uses, and hfi1 gives each queue a ring. */
	ipoib_max_tx_queues = max(ipoib_max_tx_queues, min(params.txqs, num_possible_cpus()));
	ipoib_max_rx_queues = max(ipoib_max_rx_queues, params.rxqs);
}

struct rtnl_link_ops ipoib_link_ops __read_mostly = {
	.kind = "ipoib",
	.netns_refund = true,
	.priv_size = sizeof(struct rdma_netdev),
	.get_num_tx_queues = ipoib_get_num_tx_queues,
	.get_num_rx_queues = ipoib_get_num_rx_queues,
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
