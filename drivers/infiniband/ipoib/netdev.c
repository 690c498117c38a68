// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The net_device operations, and the mode and umcast settings that sysfs and rtnetlink share.
 *
 * Whatever changes a setting runs under RTNL. ipoib_hard_header(), ipoib_set_rx_mode() and
 * ipoib_tx_timeout() may run in atomic context.
 */
#include <net/rtnetlink.h>

#include "cm_tx.h"
#include "netdev.h"
#include "netdev_sync.h"
#include "priv.h"
#include "schedule.h"
#include "worker.h"
#include "xmit.h"

/*
 * Push the destination address and the encapsulation header. ipoib_start_xmit() pulls the address
 * off again, since InfiniBand carries it outside the frame.
 */
static int ipoib_hard_header(struct sk_buff *skb, struct net_device *dev, unsigned short type,
			     const void *to, const void *from, unsigned int length)
{
	u8 *header = skb_push(skb, IPOIB_HARD_LEN);

	memset(header, 0, IPOIB_HARD_LEN);
	if (to)
		memcpy(header, to, sizeof(struct ipoib_addr));
	put_unaligned_be16(type, header + sizeof(struct ipoib_addr));
	return IPOIB_HARD_LEN;
}

const struct header_ops ipoib_header_ops = {
	.create = ipoib_hard_header,
};

/*
 * ndo_init: create the verbs objects, and set the features, MTU and address that follow from them.
 */
static int ipoib_dev_init(struct net_device *dev)
{
	struct ipoib_priv *priv = ipoib_priv(dev);
	int err = ipoib_priv_init(priv);

	if (err)
		return err;
	/* As on stock, a driver's own offloads are turned on only if it claims checksums. */
	if (ipoib_has_ud_csum(priv))
		dev->features |= dev->hw_features;
	dev->max_mtu = max(priv->frame_max, priv->ud_frame_max) - IPOIB_ENCAP_LEN;
	if (priv->connected_mode)
		dev->mtu = dev->mtu ?: priv->frame_max - IPOIB_ENCAP_LEN;
	else
		dev->mtu = ipoib_datagram_mtu(priv);
	ipoib_netdev_sync(priv);
	list_add_tail_rcu(&priv->node, &priv->adapter->interfaces);
	return 0;
}

/* ndo_uninit. An RCU grace period passes before the netdev is freed, which lookup.c relies on. */
static void ipoib_dev_uninit(struct net_device *dev)
{
	struct ipoib_priv *priv = ipoib_priv(dev);

	list_del_rcu(&priv->node);
	/* After a failed registration, the core itself waits for no grace period. */
	if (dev->reg_state != NETREG_UNREGISTERING)
		synchronize_net();
	ipoib_priv_cleanup(priv);
}

/*
 * Both ndo_open and ndo_stop: netif_running() already tells which. A parent's children go up and
 * down with it. A failed start is not an error here, since the worker retries it.
 */
static int ipoib_open_or_stop(struct net_device *dev)
{
	struct ipoib_priv *priv = ipoib_priv(dev), *child;

	ipoib_update_state_now(priv);
	list_for_each_entry(child, &priv->adapter->interfaces, node) {
		unsigned int flags = netif_get_flags(child->dev) & ~IFF_UP;

		if (child->parent == priv && !child->dev->dismantle)
			dev_change_flags(child->dev, flags | (netif_running(dev) ? IFF_UP : 0),
					 NULL);
	}
	return 0;
}

/* In datagram mode, remember the requested MTU, and apply as much as the broadcast group allows. */
static int ipoib_change_mtu(struct net_device *dev, int mtu)
{
	struct ipoib_priv *priv = ipoib_priv(dev);
	u32 frame_max = priv->connected_mode ? priv->frame_max : READ_ONCE(priv->port_mtu);

	if (mtu > frame_max - IPOIB_ENCAP_LEN)
		return -EINVAL;
	if (!priv->connected_mode) {
		priv->admin_mtu = mtu;
		mtu = ipoib_datagram_mtu(priv);
	}
	if (priv->lower_ops->ndo_change_mtu)
		return priv->lower_ops->ndo_change_mtu(dev, mtu);
	WRITE_ONCE(dev->mtu, mtu);
	return 0;
}

/* Checksum offload for sends and TSO work only on the UD QP, so connected mode turns them off. */
static netdev_features_t ipoib_fix_features(struct net_device *dev, netdev_features_t features)
{
	struct ipoib_priv *priv = ipoib_priv(dev);

	return priv->connected_mode ? features & ~(NETIF_F_IP_CSUM | NETIF_F_TSO) : features;
}

/*
 * Switch between datagram and connected mode, set the MTU for the new mode, and close the
 * connections that we opened. Accepted connections stay. If the MTU cannot be set, nothing changes.
 * Connected mode needs QPs of our own. A netdev that has those has no instance lock.
 *
 * Context: RTNL held.
 */
int ipoib_set_mode(struct ipoib_priv *priv, bool connected)
{
	u32 admin_mtu = priv->admin_mtu;
	int err;

	if (connected == priv->connected_mode)
		return 0;
	if (!ipoib_has_verbs(priv)) {
		netdev_warn(priv->dev, "connected mode needs ib_ipoib's ipoib_enhanced=0\n");
		return -EINVAL;
	}
	WRITE_ONCE(priv->connected_mode, connected);
	err = dev_set_mtu(priv->dev, connected ? priv->frame_max - IPOIB_ENCAP_LEN :
						 ipoib_datagram_mtu(priv));
	priv->admin_mtu = admin_mtu;
	if (err) {
		WRITE_ONCE(priv->connected_mode, !connected);
		return err;
	}
	netdev_update_features(priv->dev);
	ipoib_cm_tx_close_all(priv);
	return 0;
}

void ipoib_set_umcast(struct ipoib_priv *priv, bool umcast)
{
	WRITE_ONCE(priv->umcast, umcast);
	ipoib_post_event(priv, IPOIB_EV_MC_LIST);
}

static void ipoib_set_guid(struct ipoib_priv *priv, __be64 guid)
{
	WRITE_ONCE(priv->admin_guid, guid);
	ipoib_update_state_now(priv);
	ipoib_netdev_sync(priv);
}

/*
 * Only the last 8 bytes of the address, the GUID, can be changed, and only while the interface is
 * down. Its children get the same GUID. The interface does not start until the port has that GID.
 */
static int ipoib_set_mac_address(struct net_device *dev, void *address)
{
	const u8 *bytes = ((struct sockaddr_storage *)address)->__data;
	size_t fixed = sizeof(struct ipoib_addr) - sizeof(__be64);
	struct ipoib_priv *priv = ipoib_priv(dev), *child;
	__be64 guid = get_unaligned((const __be64 *)(bytes + fixed));

	if (netif_running(dev))
		return -EBUSY;
	if (!guid || memcmp(bytes, dev->dev_addr, fixed))
		return -EINVAL;
	ipoib_set_guid(priv, guid);
	list_for_each_entry(child, &priv->adapter->interfaces, node) {
		if (child->parent != priv)
			continue;
		netdev_lock_ops(child->dev);
		ipoib_set_guid(child, guid);
		netdev_unlock_ops(child->dev);
	}
	return 0;
}

static void ipoib_set_rx_mode(struct net_device *dev)
{
	ipoib_post_event(ipoib_priv(dev), IPOIB_EV_MC_LIST);
}

#ifdef HAVE_NDO_SET_RX_MODE_ASYNC
/* A netdev that has an instance lock must have this form. */
static int ipoib_set_rx_mode_async(struct net_device *dev, struct netdev_hw_addr_list *unicast,
				   struct netdev_hw_addr_list *multicast)
{
	ipoib_set_rx_mode(dev);
	return 0;
}
#endif

/* A transmit queue has been stopped for 10 s. */
static void ipoib_tx_timeout(struct net_device *dev, unsigned int queue)
{
	struct ipoib_priv *priv = ipoib_priv(dev);

	if (ipoib_rn(priv)->tx_timeout)
		ipoib_rn(priv)->tx_timeout(dev, queue);
	else
		ipoib_post_event(priv, IPOIB_EV_RESTART);
}

static int ipoib_get_iflink(const struct net_device *dev)
{
	const struct ipoib_priv *priv = ipoib_priv(dev);

	return READ_ONCE((priv->parent ?: priv)->dev->ifindex);
}

static int ipoib_get_vf_config(struct net_device *dev, int vf, struct ifla_vf_info *info)
{
	struct ipoib_priv *priv = ipoib_priv(dev);
	int err = ib_get_vf_config(priv->ibdev, vf, priv->port, info);

	info->vf = vf;
	memcpy(info->mac, dev->dev_addr, dev->addr_len);
	return err;
}

static int ipoib_get_vf_stats(struct net_device *dev, int vf, struct ifla_vf_stats *stats)
{
	struct ipoib_priv *priv = ipoib_priv(dev);

	return ib_get_vf_stats(priv->ibdev, vf, priv->port, stats);
}

static int ipoib_set_vf_link_state(struct net_device *dev, int vf, int state)
{
	struct ipoib_priv *priv = ipoib_priv(dev);

	return ib_set_vf_link_state(priv->ibdev, vf, priv->port, state);
}

static int ipoib_get_vf_guid(struct net_device *dev, int vf, struct ifla_vf_guid *node,
			     struct ifla_vf_guid *port)
{
	struct ipoib_priv *priv = ipoib_priv(dev);

	return ib_get_vf_guid(priv->ibdev, vf, priv->port, node, port);
}

static int ipoib_set_vf_guid(struct net_device *dev, int vf, u64 guid, int type)
{
	struct ipoib_priv *priv = ipoib_priv(dev);

	return ib_set_vf_guid(priv->ibdev, vf, priv->port, guid, type);
}

/* The driver counts what it carries, and dev->stats has the rest. */
static void ipoib_get_stats64(struct net_device *dev, struct rtnl_link_stats64 *stats)
{
	const struct net_device_ops *lower_ops = ipoib_priv(dev)->lower_ops;
	struct rtnl_link_stats64 lower = {};

	/* hfi1 counts in dev->tstats. */
	if (dev->tstats) {
		dev_get_tstats64(dev, stats);
		return;
	}
	netdev_stats_to_stats64(stats, &dev->stats);
	if (lower_ops->ndo_get_stats64)
		lower_ops->ndo_get_stats64(dev, &lower);
	stats->rx_packets += lower.rx_packets;
	stats->rx_bytes += lower.rx_bytes;
	stats->tx_packets += lower.tx_packets;
	stats->tx_bytes += lower.tx_bytes;
	stats->tx_dropped += lower.tx_dropped;
}

const struct net_device_ops ipoib_netdev_ops = {
	.ndo_init = ipoib_dev_init,
	.ndo_uninit = ipoib_dev_uninit,
	.ndo_open = ipoib_open_or_stop,
	.ndo_stop = ipoib_open_or_stop,
	.ndo_start_xmit = ipoib_start_xmit,
	.ndo_change_mtu = ipoib_change_mtu,
	.ndo_fix_features = ipoib_fix_features,
	.ndo_set_mac_address = ipoib_set_mac_address,
#ifdef HAVE_NDO_SET_RX_MODE_ASYNC
	.ndo_set_rx_mode_async = ipoib_set_rx_mode_async,
#else
	.ndo_set_rx_mode = ipoib_set_rx_mode,
#endif
	.ndo_get_stats64 = ipoib_get_stats64,
	.ndo_tx_timeout = ipoib_tx_timeout,
	.ndo_get_iflink = ipoib_get_iflink,
	.ndo_get_vf_config = ipoib_get_vf_config,
	.ndo_get_vf_stats = ipoib_get_vf_stats,
	.ndo_set_vf_link_state = ipoib_set_vf_link_state,
	.ndo_get_vf_guid = ipoib_get_vf_guid,
	.ndo_set_vf_guid = ipoib_set_vf_guid,
};

bool ipoib_is_our_netdev(const struct net_device *dev)
{
	return dev->netdev_ops->ndo_init == ipoib_dev_init;
}

/*
 * Put our operations over those that the netdev has now. The core chooses between two interfaces
 * for timestamps by which operation exists, so we must have exactly those of the driver.
 */
void ipoib_netdev_ops_install(struct ipoib_priv *priv)
{
	struct net_device_ops *ops = &priv->netdev_ops;

	priv->lower_ops = priv->dev->netdev_ops;
	*ops = ipoib_netdev_ops;
	ops->ndo_eth_ioctl = priv->lower_ops->ndo_eth_ioctl;
#ifdef HAVE_NDO_HWTSTAMP
	ops->ndo_hwtstamp_get = priv->lower_ops->ndo_hwtstamp_get;
	ops->ndo_hwtstamp_set = priv->lower_ops->ndo_hwtstamp_set;
#endif
	priv->dev->netdev_ops = ops;
}
