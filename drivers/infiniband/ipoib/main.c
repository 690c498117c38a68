// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Loading and unloading the module, and creating an interface for each InfiniBand port. */
#include <linux/module.h>
#include <linux/wait_bit.h>
#include <net/rtnetlink.h>

#include <common/version.h>
#include <common/workqueue.h>

#include "child.h"
#include "create.h"
#include "debugfs.h"
#include "lookup.h"
#include "params.h"
#include "priv.h"
#include "schedule.h"
#include "sysfs.h"

static struct ib_client ipoib_client;

static int ipoib_add_port(struct ipoib_adapter *adapter, struct ib_device *ibdev, u32 port)
{
	struct net_device *dev = ipoib_netdev_alloc(ibdev, port, "ib%d");
	struct ipoib_priv *priv;
	int err;

	if (IS_ERR(dev))
		return PTR_ERR(dev);
	SET_NETDEV_DEV(dev, ibdev->dev.parent);
	dev_net_set(dev, rdma_dev_net(ibdev));
	dev->rtnl_link_ops = &ipoib_link_ops;
	dev->sysfs_groups[0] = &ipoib_sysfs_group;
	priv = ipoib_priv_alloc(dev, adapter, ibdev, port);
	if (IS_ERR(priv)) {
		free_netdev(dev);
		return PTR_ERR(priv);
	}
	rtnl_lock();
	if (priv->accelerated)
		ipoib_children_reserve(priv);
	err = ipoib_netdev_register(dev);
	if (err)
		free_netdev(dev);
	rtnl_unlock();
	return err;
}

/*
 * Give each InfiniBand port of a new adapter an interface. A port that fails is logged and skipped.
 */
static int ipoib_add_one(struct ib_device *ibdev)
{
	struct ipoib_adapter *adapter = kzalloc(sizeof(*adapter), GFP_KERNEL);
	u32 port;
	int err;

	if (!adapter)
		return -ENOMEM;
	INIT_LIST_HEAD(&adapter->interfaces);
	ib_set_client_data(ibdev, &ipoib_client, adapter);
	rdma_for_each_port(ibdev, port) {
		err = rdma_protocol_ib(ibdev, port) ? ipoib_add_port(adapter, ibdev, port) : 0;
		if (err)
			ibdev_err(ibdev, "port %u gets no IPoIB interface: %pe\n", port,
				  ERR_PTR(err));
	}
	return 0;
}

/* Unregister an adapter's interfaces in reverse order, so that children go before their parents. */
static void ipoib_remove_one(struct ib_device *ibdev, void *data)
{
	struct ipoib_adapter *adapter = data;
	struct ipoib_priv *priv;
	LIST_HEAD(unregister_list);

	rtnl_lock();
	list_for_each_entry_reverse(priv, &adapter->interfaces, node)
		unregister_netdevice_queue(priv->dev, &unregister_list);
	unregister_netdevice_many(&unregister_list);
	rtnl_unlock();
	/* Another thread may still be freeing a child that it has deleted. */
	wait_var_event(&adapter->nr_privs, !atomic_read(&adapter->nr_privs));
	kfree(adapter);
}

static struct ib_client ipoib_client = {
	.name = "ipoib",
	.add = ipoib_add_one,
	.remove = ipoib_remove_one,
	.get_net_dev_by_params = ipoib_get_net_dev_by_params,
};

static int __init ipoib_init(void)
{
	int err = -ENOMEM;

	ipoib_params_clamp(&ipoib_params);
	ipoib_wq = alloc_workqueue("ipoib", WQ_MEM_RECLAIM | WQ_UNBOUND, HAWSER_MAX_ACTIVE);
	if (!ipoib_wq)
		return err;
	ipoib_rtnl_wq = alloc_ordered_workqueue("ipoib_rtnl", 0);
	if (!ipoib_rtnl_wq)
		goto destroy_wq;
	err = ipoib_debugfs_init();
	if (err)
		goto destroy_rtnl_wq;
	err = rtnl_link_register(&ipoib_link_ops);
	if (err)
		goto remove_files;
	err = ib_register_client(&ipoib_client);
	if (!err)
		return 0;

	rtnl_link_unregister(&ipoib_link_ops);
remove_files:
	ipoib_debugfs_cleanup();
destroy_rtnl_wq:
	destroy_workqueue(ipoib_rtnl_wq);
destroy_wq:
	destroy_workqueue(ipoib_wq);
	return err;
}
module_init(ipoib_init);

static void __exit ipoib_exit(void)
{
	ib_unregister_client(&ipoib_client);
	rtnl_link_unregister(&ipoib_link_ops);
	ipoib_debugfs_cleanup();
	destroy_workqueue(ipoib_rtnl_wq);
	destroy_workqueue(ipoib_wq);
}
module_exit(ipoib_exit);

MODULE_DESCRIPTION("Hawser's IP over InfiniBand");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_OF_HAWSER();
MODULE_ALIAS_RTNL_LINK("ipoib");
