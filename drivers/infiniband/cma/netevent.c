// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Notifiers for neighbour updates and bonding failover.
 *
 * Neither notifier calls a consumer. They queue work on the ids that are affected.
 */
#include <net/neighbour.h>
#include <net/netevent.h>

#include <common/neighbour.h>

#include "device.h"
#include "event.h"
#include "id.h"
#include "main.h"
#include "nexthop.h"
#include "roce.h"

/* A neighbour has a valid address: wake its waiters, and update the RoCE routes to it. */
static int cma_neigh_event(struct notifier_block *block, unsigned long event, void *data)
{
	struct neighbour *neigh = netevent_valid_neigh(event, data);
	u8 mac[MAX_ADDR_LEN];
	struct cma_neigh_key key;

	if (!neigh)
		return NOTIFY_DONE;

	cma_neigh_key_init(&key, neigh->dev, neigh->tbl->family, neigh->primary_key);
	cma_neigh_wake(&key);
	if (neigh->dev->addr_len == ETH_ALEN) {
		neigh_ha_snapshot((char *)mac, neigh, neigh->dev);
		cma_roce_neigh_update(&key, mac);
	}
	return NOTIFY_DONE;
}

/* Whether @id uses @bond, and the bond's address is no longer the one that the id has saved. */
static bool cma_bond_mac_changed(struct cma_id *id, const struct net_device *bond)
{
	struct rdma_dev_addr *dev_addr = cma_dev_addr(id);

	return dev_addr->bound_dev_if == bond->ifindex && net_eq(dev_addr->net, dev_net(bond)) &&
	       memcmp(dev_addr->src_dev_addr, bond->dev_addr, bond->addr_len);
}

/* On a bonding failover, queue ADDR_CHANGE for each id whose source address is out of date. */
static int cma_netdev_event(struct notifier_block *block, unsigned long event, void *data)
{
	struct net_device *ndev = netdev_notifier_info_to_dev(data);
	struct cma_dev *dev;
	struct cma_id *id;

	if (event != NETDEV_BONDING_FAILOVER || !netif_is_bond_master(ndev))
		return NOTIFY_DONE;

	guard(rcu)();
	list_for_each_entry_rcu(dev, &cma_devs, node) {
		spin_lock(&dev->lock);
		list_for_each_entry(id, &dev->ids, dev_node)
			if (cma_bond_mac_changed(id, ndev))
				cma_queue_work(id, CMA_WORK_FAILOVER);
		spin_unlock(&dev->lock);
	}
	return NOTIFY_DONE;
}

static struct notifier_block cma_neigh_notifier = {
	.notifier_call = cma_neigh_event,
};

static struct notifier_block cma_netdev_notifier = {
	.notifier_call = cma_netdev_event,
};

int __init cma_netevents_init(void)
{
	int err = register_netdevice_notifier(&cma_netdev_notifier);

	if (err)
		return err;
	err = register_netevent_notifier(&cma_neigh_notifier);
	if (err)
		unregister_netdevice_notifier(&cma_netdev_notifier);
	return err;
}

void cma_netevents_cleanup(void)
{
	unregister_netevent_notifier(&cma_neigh_notifier);
	unregister_netdevice_notifier(&cma_netdev_notifier);
}
