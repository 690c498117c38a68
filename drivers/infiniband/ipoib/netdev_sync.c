// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Copies the worker's results to the netdev: its link and broadcast addresses, its MTU and its
 * carrier. That needs RTNL, which the worker must not take, so it has a work item of its own.
 */
#include <net/rtnetlink.h>

#include "netdev_sync.h"
#include "priv.h"
#include "schedule.h"

/*
 * The MTU in datagram mode: the administrator's, capped by the broadcast group's, or by the port's
 * while that group is not joined.
 */
u32 ipoib_datagram_mtu(const struct ipoib_priv *priv)
{
	u32 frame_max = READ_ONCE(priv->bcast_mtu) ?: READ_ONCE(priv->port_mtu);

	return min(priv->admin_mtu, frame_max - IPOIB_ENCAP_LEN);
}

/*
 * The broadcast address to use. Its P_Key is always the interface's. Its scope is the one set with
 * "ip link set broadcast", or link-local by default.
 */
struct ipoib_addr ipoib_netdev_broadcast(const struct ipoib_priv *priv)
{
	const struct ipoib_addr *configured = (const void *)priv->dev->broadcast;

	return ipoib_broadcast_addr(priv->port_attrs.pkey,
				    ipoib_addr_scope(configured) ?: IPOIB_SCOPE_LINK);
}

/*
 * Update the netdev's addresses and, once it is registered, its datagram MTU. If the broadcast
 * group is joined, turn the carrier on and announce any change of address to the neighbours.
 * admin_mtu is restored after netif_set_mtu(), which would take the MTU for the administrator's.
 *
 * Context: RTNL and any instance lock held. Takes priv->lock.
 */
void ipoib_netdev_sync(struct ipoib_priv *priv)
{
	struct ipoib_addr addr, broadcast;
	struct net_device *dev = priv->dev;
	bool changed, notify;

	put_unaligned_be32(priv->qpn, &addr.flags);
	addr.flags = priv->cm_rx_limit ? IPOIB_FLAGS_RC : 0;
	spin_lock_bh(&priv->lock);
	memcpy(addr.gid, &priv->port_attrs.gid, sizeof(addr.gid));
	broadcast = ipoib_netdev_broadcast(priv);
	spin_unlock_bh(&priv->lock);

	changed = memcmp(dev->dev_addr, &addr, sizeof(addr)) ||
		  memcmp(dev->broadcast, &broadcast, sizeof(broadcast));
	netif_addr_lock_bh(dev);
	dev_addr_set(dev, (const u8 *)&addr);
	memcpy(dev->broadcast, &broadcast, sizeof(broadcast));
	netif_addr_unlock_bh(dev);
	if (dev->reg_state != NETREG_REGISTERED)
		return;
	if (changed)
		call_netdevice_notifiers(NETDEV_CHANGEADDR, dev);
	if (!priv->connected_mode && READ_ONCE(priv->bcast_mtu)) {
		u32 admin_mtu = priv->admin_mtu;

		netif_set_mtu(dev, ipoib_datagram_mtu(priv));
		priv->admin_mtu = admin_mtu;
	}

	spin_lock_bh(&priv->lock);
	notify = priv->bcast_mtu && priv->notify_peers;
	priv->notify_peers &= !notify;
	if (priv->bcast_mtu)
		netif_carrier_on(dev);
	else
		netif_carrier_off(dev);
	spin_unlock_bh(&priv->lock);
	if (notify)
		__netdev_notify_peers(dev);
}

void ipoib_netdev_sync_work(struct work_struct *work)
{
	struct ipoib_priv *priv = container_of(work, struct ipoib_priv, sync_work);

	rtnl_lock();
	netdev_lock_ops(priv->dev);
	if (priv->dev->reg_state == NETREG_REGISTERED)
		ipoib_netdev_sync(priv);
	netdev_unlock_ops(priv->dev);
	dev_put(priv->dev);
	rtnl_unlock();
}

void ipoib_netdev_sync_schedule(struct ipoib_priv *priv)
{
	ipoib_rtnl_work_schedule(priv, &priv->sync_work);
}
