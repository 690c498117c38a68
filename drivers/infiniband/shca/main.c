// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Loading and unloading the module, and the adapter types that "rdma link add" accepts.
 * Documentation/design/shca-design.md describes the driver, and Kbuild lists its layers.
 */
#include <linux/module.h>
#include <linux/nsproxy.h>
#include <rdma/rdma_netlink.h>

#include <common/version.h>

#include "device.h"
#include "icrc.h"
#include "pfault.h"
#include "roce_v1.h"
#include "udp.h"
#include "user.h"
#include "uapi/shca_abi.h"

static char shca_second_port[IFNAMSIZ + 1];	/* With room for a newline */
module_param_string(second_port, shca_second_port, sizeof(shca_second_port), 0644);
MODULE_PARM_DESC(second_port, "The interface on which new adapters get a second port, if any");

static int shca_new(const char *name, struct net_device *netdev, const struct shca_link_ops *link,
		    bool with_srq)
{
	struct net_device *netdevs[SHCA_MAX_PORTS] = { netdev };
	char text[sizeof(shca_second_port)], *second;
	int err;

	kernel_param_lock(THIS_MODULE);
	strscpy(text, shca_second_port, sizeof(text));
	kernel_param_unlock(THIS_MODULE);
	second = strim(text);
	if (*second) {
		netdevs[1] = dev_get_by_name(current->nsproxy->net_ns, second);
		if (!netdevs[1]) {
			pr_err("rdma_shca: second_port names %s, which is no interface\n", second);
			return -ENODEV;
		}
	}
	err = shca_dev_add(name, netdevs, link, with_srq);
	dev_put(netdevs[1]);
	return err;
}

static int shca_new_roce(const char *name, struct net_device *netdev)
{
	return shca_new(name, netdev, &shca_roce_link, true);
}

static int shca_new_ib(const char *name, struct net_device *netdev)
{
	return shca_new(name, netdev, &shca_ib_link, true);
}

static int shca_new_ib_nosrq(const char *name, struct net_device *netdev)
{
	return shca_new(name, netdev, &shca_ib_link, false);
}

static struct rdma_link_ops shca_types[] = {
	{ .type = "shca_roce", .newlink = shca_new_roce },
	{ .type = "shca_ib", .newlink = shca_new_ib },
	{ .type = "shca_ib_nosrq", .newlink = shca_new_ib_nosrq },
};

static struct notifier_block shca_notifier = { .notifier_call = shca_netdev_event };

static int __init shca_init(void)
{
	int err, i;

	err = shca_users_init();
	if (err)
		return err;
	err = shca_pfault_init();
	if (err)
		goto cleanup_users;
	err = shca_udp_init();
	if (err)
		goto cleanup_pfault;
	err = register_netdevice_notifier(&shca_notifier);
	if (err)
		goto cleanup_udp;
	shca_icrc_init();
	shca_roce_v1_init();
	for (i = 0; i < ARRAY_SIZE(shca_types); i++)
		rdma_link_register(&shca_types[i]);
	return 0;

cleanup_udp:
	shca_udp_cleanup();
cleanup_pfault:
	shca_pfault_cleanup();
cleanup_users:
	shca_users_cleanup();
	return err;
}

static void __exit shca_exit(void)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(shca_types); i++)
		rdma_link_unregister(&shca_types[i]);
	ib_unregister_driver(SHCA_DRIVER_ID);
	unregister_netdevice_notifier(&shca_notifier);
	shca_roce_v1_cleanup();
	shca_udp_cleanup();
	shca_icrc_cleanup();
	shca_pfault_cleanup();
	shca_users_cleanup();
	/* A poll handler may still be returning in a softirq. Wait before its code is freed. */
	synchronize_rcu();
}

module_init(shca_init);
module_exit(shca_exit);

MODULE_ALIAS_RDMA_LINK("shca_roce");
MODULE_ALIAS_RDMA_LINK("shca_ib");
MODULE_ALIAS_RDMA_LINK("shca_ib_nosrq");
MODULE_DESCRIPTION("Hawser software adapter for RoCE and InfiniBand");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_OF_HAWSER();
