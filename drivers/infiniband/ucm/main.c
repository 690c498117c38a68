// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Module load and unload: the device file, the two ways to find it, and the sysctl. */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/sysctl.h>
#include <net/net_namespace.h>
#include <rdma/rdma_netlink.h>

#include <common/version.h>
#include <stock/client.h>

#include "channel.h"
#include "command.h"

static const struct file_operations ucm_fops = {
	.owner = THIS_MODULE,
	.open = ucm_open,
	.release = ucm_release,
	.write = ucm_write,
	.poll = ucm_channel_poll,
};

/* An older librdmacm reads the ABI's version from sysfs. */
static ssize_t abi_version_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%d\n", RDMA_USER_CM_ABI_VERSION);
}
static DEVICE_ATTR_RO(abi_version);

static struct attribute *ucm_attrs[] = { &dev_attr_abi_version.attr, NULL };
ATTRIBUTE_GROUPS(ucm);

static struct miscdevice ucm_device = {
	.name = "rdma_cm",
	.nodename = "infiniband/rdma_cm",
	.minor = MISC_DYNAMIC_MINOR,
	.mode = 0666,
	.fops = &ucm_fops,
	.groups = ucm_groups,
};

/* Completes once the device's registration has succeeded or failed. */
static DECLARE_COMPLETION(ucm_device_settled);

/* A newer one asks over netlink, with RDMA_NLDEV_CMD_GET_CHARDEV. That also loads the module. */
static int ucm_describe_device(struct ib_client_nl_info *info)
{
	wait_for_completion(&ucm_device_settled);
	if (IS_ERR_OR_NULL(ucm_device.this_device))
		return -ENODEV;
	info->cdev = ucm_device.this_device;
	info->abi = RDMA_USER_CM_ABI_VERSION;
	return 0;
}

static struct ib_client ucm_client = {
	.name = "rdma_cm",
	.get_global_nl_info = ucm_describe_device,
};

static struct ctl_table ucm_sysctls[] = {
	{
		.procname = "max_backlog",
		.mode = 0644,
		.data = &ucm_max_backlog,
		.maxlen = sizeof(ucm_max_backlog),
		.proc_handler = proc_dointvec_minmax,
		.extra1 = SYSCTL_ZERO,
	},
	COMPAT_SYSCTL_END
};

static struct ctl_table_header *ucm_sysctl_header;

/* The device comes last: a program may open it at once, and then the load must not fail. */
static int __init ucm_init(void)
{
	int err = ucm_ids_init();

	if (err)
		return err;
	err = -ENOMEM;
	ucm_sysctl_header = register_net_sysctl(&init_net, "net/rdma_ucm", ucm_sysctls);
	if (!ucm_sysctl_header)
		goto cleanup_ids;
	err = ib_register_client(&ucm_client);
	if (err)
		goto unregister_sysctl;
	err = misc_register(&ucm_device);
	complete_all(&ucm_device_settled);
	if (err)
		goto unregister_client;
	return 0;

unregister_client:
	ib_unregister_client(&ucm_client);
unregister_sysctl:
	unregister_net_sysctl_table(ucm_sysctl_header);
cleanup_ids:
	ucm_ids_cleanup();
	return err;
}

static void __exit ucm_exit(void)
{
	ib_unregister_client(&ucm_client);
	misc_deregister(&ucm_device);
	unregister_net_sysctl_table(ucm_sysctl_header);
	ucm_ids_cleanup();
}

module_init(ucm_init);
module_exit(ucm_exit);

MODULE_ALIAS_RDMA_CLIENT("rdma_cm");
MODULE_DESCRIPTION("Hawser RDMA connection manager for user space");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_IMPORT_NS(HAWSER_NS);
MODULE_OF_HAWSER();
