// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * rdma_cm/DEVICE/ports/N/ in configfs: each port's default RoCE mode and ToS.
 *
 * The values are stored in struct cma_port. A directory holds only the device's name, and looks
 * the device up on each access, so it never delays a device removal.
 */
#include <linux/configfs.h>

#include <stock/ib_core.h>

#include "device.h"
#include "main.h"

struct cma_port_dir {
	struct config_group group;
	const char *device;
	u32 num;
};

struct cma_dev_dir {
	struct config_group group;
	struct config_group ports;
	char device[IB_DEVICE_NAME_MAX];
	struct cma_port_dir port[];
};

static void cma_port_put(struct cma_port *port)
{
	if (port)
		cma_dev_put(port->dev);
}

DEFINE_FREE(cma_port, struct cma_port *, cma_port_put(_T))

/* Return the port of a directory, with its device referenced; or NULL if it is gone. */
static struct cma_port *cma_port_get(struct config_item *item)
{
	struct cma_port_dir *dir = container_of(item, struct cma_port_dir, group.cg_item);
	struct cma_dev *dev = cma_dev_get_by_name(dir->device);
	struct cma_port *port = dev ? cma_dev_port(dev, dir->num) : NULL;

	if (dev && !port)
		cma_dev_put(dev);
	return port;
}

static ssize_t cma_default_roce_mode_show(struct config_item *item, char *page)
{
	struct cma_port *port __free(cma_port) = cma_port_get(item);

	if (!port)
		return -ENODEV;
	return sysfs_emit(page, "%s\n", ib_cache_gid_type_str(READ_ONCE(port->gid_type)));
}

/* Return the GID type that @text names, ignoring case, or -EINVAL if @port does not support it. */
static int cma_parse_gid_type(struct cma_port *port, const char *text, size_t len)
{
	unsigned long types = roce_gid_type_mask_support(port->dev->ib, port->num);
	unsigned int type;

	if (len && text[len - 1] == '\n')
		len--;
	for_each_set_bit(type, &types, IB_GID_TYPE_SIZE) {
		const char *name = ib_cache_gid_type_str(type);

		if (strlen(name) == len && !strncasecmp(name, text, len))
			return type;
	}
	return -EINVAL;
}

static ssize_t cma_default_roce_mode_store(struct config_item *item, const char *page, size_t len)
{
	struct cma_port *port __free(cma_port) = cma_port_get(item);
	int type = port ? cma_parse_gid_type(port, page, len) : -ENODEV;

	if (type < 0)
		return type;
	WRITE_ONCE(port->gid_type, type);
	return len;
}

static ssize_t cma_default_roce_tos_show(struct config_item *item, char *page)
{
	struct cma_port *port __free(cma_port) = cma_port_get(item);

	return port ? sysfs_emit(page, "%u\n", READ_ONCE(port->tos)) : -ENODEV;
}

static ssize_t cma_default_roce_tos_store(struct config_item *item, const char *page, size_t len)
{
	struct cma_port *port __free(cma_port) = cma_port_get(item);
	u8 tos;
	int err = port ? kstrtou8(page, 0, &tos) : -ENODEV;

	if (err)
		return err;
	WRITE_ONCE(port->tos, tos);
	return len;
}

CONFIGFS_ATTR(cma_, default_roce_mode);
CONFIGFS_ATTR(cma_, default_roce_tos);

static struct configfs_attribute *cma_port_attrs[] = {
	&cma_attr_default_roce_mode,
	&cma_attr_default_roce_tos,
	NULL
};

static const struct config_item_type cma_port_type = {
	.ct_owner = THIS_MODULE,
	.ct_attrs = cma_port_attrs,
};

static const struct config_item_type cma_ports_type = {
	.ct_owner = THIS_MODULE,
};

static void cma_dev_dir_release(struct config_item *item)
{
	kfree(container_of(item, struct cma_dev_dir, group.cg_item));
}

static struct configfs_item_operations cma_dev_dir_ops = {
	.release = cma_dev_dir_release,
};

static const struct config_item_type cma_dev_type = {
	.ct_owner = THIS_MODULE,
	.ct_item_ops = &cma_dev_dir_ops,
};

static struct config_group *cma_dev_dir_make(struct config_group *parent, const char *name)
{
	struct cma_dev *dev = cma_dev_get_by_name(name);
	struct cma_dev_dir *dir;
	u32 i, nr_ports;

	if (!dev)
		return ERR_PTR(-ENODEV);
	nr_ports = dev->ib->phys_port_cnt;
	cma_dev_put(dev);

	dir = kzalloc(struct_size(dir, port, nr_ports), GFP_KERNEL);
	if (!dir)
		return ERR_PTR(-ENOMEM);
	strscpy(dir->device, name, sizeof(dir->device));
	config_group_init_type_name(&dir->group, name, &cma_dev_type);
	config_group_init_type_name(&dir->ports, "ports", &cma_ports_type);
	configfs_add_default_group(&dir->ports, &dir->group);

	for (i = 0; i < nr_ports; i++) {
		struct cma_port_dir *port = &dir->port[i];
		char number[12];

		port->device = dir->device;
		port->num = i + 1;
		snprintf(number, sizeof(number), "%u", port->num);
		config_group_init_type_name(&port->group, number, &cma_port_type);
		configfs_add_default_group(&port->group, &dir->ports);
	}
	return &dir->group;
}

static void cma_dev_dir_drop(struct config_group *parent, struct config_item *item)
{
	struct cma_dev_dir *dir = container_of(item, struct cma_dev_dir, group.cg_item);

	configfs_remove_default_groups(&dir->ports);
	configfs_remove_default_groups(&dir->group);
	config_item_put(item);
}

static struct configfs_group_operations cma_root_ops = {
	.make_group = cma_dev_dir_make,
	.drop_item = cma_dev_dir_drop,
};

static const struct config_item_type cma_root_type = {
	.ct_owner = THIS_MODULE,
	.ct_group_ops = &cma_root_ops,
};

static struct configfs_subsystem cma_root;

int __init cma_configfs_init(void)
{
	config_group_init_type_name(&cma_root.su_group, "rdma_cm", &cma_root_type);
	mutex_init(&cma_root.su_mutex);
	return configfs_register_subsystem(&cma_root);
}

void cma_configfs_cleanup(void)
{
	configfs_unregister_subsystem(&cma_root);
}
