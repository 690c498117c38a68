// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An interface's files in /sys/class/net. All have mode, umcast and pkey. A parent also has
 * create_child and delete_child, and a child has parent. Every write takes effect under RTNL.
 */
#include <linux/module.h>
#include <linux/string_helpers.h>
#include <net/rtnetlink.h>

#include "child.h"
#include "netdev.h"
#include "priv.h"
#include "sysfs.h"

static const char *const ipoib_modes[] = { "datagram", "connected" };

static struct ipoib_priv *ipoib_device_priv(struct device *device)
{
	return ipoib_priv(to_net_dev(device));
}

/*
 * Check for CAP_NET_ADMIN, and call @apply under RTNL if the interface is still registered.
 *
 * Unregistering holds RTNL while it waits for sysfs writes to finish. To avoid a deadlock, this
 * write gives up the file's active protection before it takes RTNL, and pins the module instead.
 */
static ssize_t ipoib_store(struct device *device, struct device_attribute *attr,
			   int (*apply)(struct ipoib_priv *, u16), u16 value, size_t count)
{
	struct net_device *dev = to_net_dev(device);
	struct kernfs_node *file;
	int err = -ENODEV;

	if (!ns_capable(dev_net(dev)->user_ns, CAP_NET_ADMIN))
		return -EPERM;
	if (!try_module_get(THIS_MODULE))
		return err;
	file = sysfs_break_active_protection(&device->kobj, &attr->attr);
	if (file) {
		rtnl_lock();
		if (dev->reg_state == NETREG_REGISTERED)
			err = apply(ipoib_priv(dev), value);
		rtnl_unlock();
		sysfs_unbreak_active_protection(file);
	}
	module_put(THIS_MODULE);
	return err ?: count;
}

/* Parse a 16-bit number, ignoring white space around it as the stock driver does. */
static int ipoib_parse_number(const char *text, u16 *value)
{
	char word[32];

	if (strscpy(word, text, sizeof(word)) < 0 || kstrtou16(strim(word), 0, value))
		return -EINVAL;
	return 0;
}

static ssize_t mode_show(struct device *device, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%s\n",
			  ipoib_modes[READ_ONCE(ipoib_device_priv(device)->connected_mode)]);
}

static int ipoib_apply_mode(struct ipoib_priv *priv, u16 mode)
{
	return ipoib_set_mode(priv, mode);
}

static ssize_t mode_store(struct device *device, struct device_attribute *attr, const char *text,
			  size_t count)
{
	char word[16];
	int mode;

	if (strscpy(word, text, sizeof(word)) < 0)
		return -EINVAL;
	string_lower(word, word);
	mode = sysfs_match_string(ipoib_modes, strim(word));
	return mode < 0 ? mode : ipoib_store(device, attr, ipoib_apply_mode, mode, count);
}
static DEVICE_ATTR_RW(mode);

static ssize_t umcast_show(struct device *device, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%d\n", READ_ONCE(ipoib_device_priv(device)->umcast));
}

static int ipoib_apply_umcast(struct ipoib_priv *priv, u16 umcast)
{
	ipoib_set_umcast(priv, umcast);
	return 0;
}

static ssize_t umcast_store(struct device *device, struct device_attribute *attr, const char *text,
			    size_t count)
{
	u16 value;

	return ipoib_parse_number(text, &value) ?:
	       ipoib_store(device, attr, ipoib_apply_umcast, value, count);
}
static DEVICE_ATTR_RW(umcast);

static ssize_t pkey_show(struct device *device, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "0x%04x\n", READ_ONCE(ipoib_device_priv(device)->port_attrs.pkey));
}
static DEVICE_ATTR_RO(pkey);

static ssize_t parent_show(struct device *device, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%s\n", ipoib_device_priv(device)->parent->dev->name);
}
static DEVICE_ATTR_RO(parent);

static ssize_t create_child_store(struct device *device, struct device_attribute *attr,
				  const char *text, size_t count)
{
	u16 pkey;

	return ipoib_parse_number(text, &pkey) ?:
	       ipoib_store(device, attr, ipoib_child_create, pkey, count);
}
static DEVICE_ATTR_WO(create_child);

static ssize_t delete_child_store(struct device *device, struct device_attribute *attr,
				  const char *text, size_t count)
{
	u16 pkey;

	return ipoib_parse_number(text, &pkey) ?:
	       ipoib_store(device, attr, ipoib_child_delete, pkey, count);
}
static DEVICE_ATTR_WO(delete_child);

static struct attribute *ipoib_attrs[] = {
	&dev_attr_mode.attr, &dev_attr_umcast.attr, &dev_attr_pkey.attr, &dev_attr_parent.attr,
	&dev_attr_create_child.attr, &dev_attr_delete_child.attr, NULL
};

static umode_t ipoib_attr_is_visible(struct kobject *object, struct attribute *attr, int index)
{
	bool child = ipoib_device_priv(kobj_to_dev(object))->parent;

	if (attr == &dev_attr_create_child.attr || attr == &dev_attr_delete_child.attr)
		return child ? 0 : attr->mode;
	return child || attr != &dev_attr_parent.attr ? attr->mode : 0;
}

const struct attribute_group ipoib_sysfs_group = {
	.attrs = ipoib_attrs,
	.is_visible = ipoib_attr_is_visible,
};
