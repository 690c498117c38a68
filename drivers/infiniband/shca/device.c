// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Adding and removing adapters, and following the netdev events of their interfaces. Each port
 * holds a reference to its netdev, and the adapter is unregistered when one of those is.
 */
#include <linux/dma-map-ops.h>
#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <linux/platform_device.h>
#include <net/addrconf.h>
#include <rdma/ib_mad.h>

#include "device.h"
#include "mad.h"
#include "mcast.h"
#include "port.h"
#include "profile.h"
#include "stats.h"
#include "table.h"
#include "verbs.h"
#include "wire.h"
#include "uapi/shca_abi.h"

/* The ports of all adapters, in all namespaces. The mutex also guards each port->netdev_gone. */
static LIST_HEAD(shca_ports);
static DEFINE_MUTEX(shca_ports_mutex);

/* The netdev notifier. Called under RTNL, so an adapter is unregistered by queued work. */
int shca_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *netdev = netdev_notifier_info_to_dev(info);
	struct shca_port *port;

	guard(mutex)(&shca_ports_mutex);
	list_for_each_entry(port, &shca_ports, node) {
		struct shca_dev *dev = port->dev;

		if (event == NETDEV_REGISTER && dev->link->vlan_added && is_vlan_dev(netdev) &&
		    vlan_dev_real_dev(netdev) == port->netdev)
			dev->link->vlan_added(port, netdev);
		if (port->netdev != netdev)
			continue;
		port->netdev_gone |= event == NETDEV_UNREGISTER;
		if (!ib_device_try_get(&dev->ib))
			continue;
		if (event == NETDEV_UNREGISTER)
			ib_unregister_device_queued(&dev->ib);
		else
			dev->link->netdev_changed(port);
		ib_device_put(&dev->ib);
	}
	return NOTIFY_DONE;
}

/* An interface carries at most one port of each link layer. */
static int shca_port_list_add(struct shca_port *port)
{
	struct shca_port *other;

	guard(mutex)(&shca_ports_mutex);
	list_for_each_entry(other, &shca_ports, node) {
		if (other->netdev == port->netdev && other->dev->link == port->dev->link)
			return -EEXIST;
	}
	list_add(&port->node, &shca_ports);
	return 0;
}

static void shca_port_list_remove(struct shca_port *port)
{
	guard(mutex)(&shca_ports_mutex);
	list_del(&port->node);
}

static int shca_port_setup(struct shca_port *port)
{
	int err;

	port->stats = alloc_percpu(struct shca_stats);
	if (!port->stats)
		return -ENOMEM;
	err = shca_port_list_add(port);
	if (err)
		goto free_stats;
	err = port->dev->link->init(port);
	if (err)
		goto list_remove;
	dev_hold(port->netdev);
	port->dev->link->netdev_changed(port);
	return 0;

list_remove:
	shca_port_list_remove(port);
free_stats:
	free_percpu(port->stats);
	return err;
}

static void shca_port_cleanup(struct shca_port *port)
{
	port->dev->link->cleanup(port);
	/* Wait for receive handlers that found the port under RCU. */
	synchronize_net();
	shca_port_list_remove(port);
	dev_put(port->netdev);
	free_percpu(port->stats);
}

/* Allocate all that shca_dealloc_driver() frees. */
static int shca_dev_setup(struct shca_dev *dev)
{
	struct shca_port *port;
	int err;

	err = shca_table_init(&dev->qps);
	if (err)
		return err;
	err = shca_table_init(&dev->regions);
	if (err)
		goto destroy_qps;
	err = shca_mcast_init(dev);
	if (err)
		goto destroy_regions;
	/* IPoIB hangs its interfaces from the parent, and takes for granted that there is one. */
	dev->parent = platform_device_register_simple("shca", PLATFORM_DEVID_AUTO, NULL, 0);
	err = PTR_ERR_OR_ZERO(dev->parent);
	if (err)
		goto destroy_attachments;
	shca_for_each_port(dev, port) {
		err = shca_port_setup(port);
		if (err)
			goto cleanup_ports;
	}
	return 0;

cleanup_ports:
	while (port != dev->ports)
		shca_port_cleanup(--port);
	platform_device_unregister(dev->parent);
destroy_attachments:
	rhltable_destroy(&dev->attachments);
destroy_regions:
	rhashtable_destroy(&dev->regions);
destroy_qps:
	rhashtable_destroy(&dev->qps);
	return err;
}

static void shca_dealloc_driver(struct ib_device *device)
{
	struct shca_dev *dev = to_shca_dev(device);
	struct shca_port *port;

	shca_for_each_port(dev, port)
		shca_port_cleanup(port);
	platform_device_unregister(dev->parent);
	xa_destroy(&dev->ahs);
	xa_destroy(&dev->xrc_srqs);
	rhltable_destroy(&dev->attachments);
	rhashtable_destroy(&dev->regions);
	rhashtable_destroy(&dev->qps);
}

/* The notifier skips an adapter until it is registered, so catch up with the netdevs here. */
static int shca_enable_driver(struct ib_device *device)
{
	struct shca_dev *dev = to_shca_dev(device);
	struct shca_port *port;

	guard(mutex)(&shca_ports_mutex);
	shca_for_each_port(dev, port) {
		if (port->netdev_gone)
			return -ENODEV;
		dev->link->netdev_changed(port);
	}
	return 0;
}

/* The core has destroyed the process's objects, and its mappings keep their own pages. */
static void shca_disassociate_ucontext(struct ib_ucontext *context)
{
}

/* ib_mad offers each MAD to the driver first. Pass a Get or a Set to the SMA or the PMA. */
static int shca_process_mad(struct ib_device *device, int flags, u32 num, const struct ib_wc *wc,
			    const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
			    size_t *out_size, u16 *out_pkey_index)
{
	struct shca_port *port = to_shca_port(device, num);
	u8 method = in->mad_hdr.method;
	bool repress = method == IB_MGMT_METHOD_TRAP_REPRESS &&
		       in->mad_hdr.mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED;

	if (method != IB_MGMT_METHOD_GET && method != IB_MGMT_METHOD_SET && !repress)
		return IB_MAD_RESULT_SUCCESS;

	switch (in->mad_hdr.mgmt_class) {
	case IB_MGMT_CLASS_SUBN_LID_ROUTED:
	case IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE:
		/* Answer an SMP only if it arrived on QP0. */
		if (!port->dev->is_ib || (wc && wc->qp->qp_type != IB_QPT_SMI))
			return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
		return shca_sma_process_mad(port, flags, in, out);
	case IB_MGMT_CLASS_PERF_MGMT:
		return shca_pma_process_mad(port, in, out);
	default:
		return IB_MAD_RESULT_SUCCESS;
	}
}

#ifdef HAVE_PORT_STATE_EVENTS
/* Without this, ib_core would raise events for the interface, whose state is not the port's. */
static void shca_report_port_event(struct ib_device *ib, struct net_device *netdev,
				   unsigned long event)
{
}
#endif

static const struct ib_device_ops shca_device_ops = {
	.owner = THIS_MODULE,
	.driver_id = SHCA_DRIVER_ID,
	.uverbs_abi_ver = SHCA_ABI_VERSION,
	.dealloc_driver = shca_dealloc_driver,
	.disassociate_ucontext = shca_disassociate_ucontext,
	.enable_driver = shca_enable_driver,
	.process_mad = shca_process_mad,
#ifdef HAVE_PORT_STATE_EVENTS
	.report_port_event = shca_report_port_event,
#endif
};

static const struct ib_device_ops *const shca_common_ops[] = {
	&shca_device_ops, &shca_ah_ops, &shca_cq_ops, &shca_mcast_ops, &shca_mr_ops, &shca_mw_ops,
	&shca_prefetch_ops, &shca_qp_ops, &shca_qp_attr_ops, &shca_query_ops, &shca_mmap_ops,
	&shca_rq_ops, &shca_sq_ops, &shca_stats_ops, &shca_fault_ops,
};

/* Give the adapter one more port, on @netdev. */
static int shca_port_init(struct shca_dev *dev, struct net_device *netdev)
{
	struct shca_port *port = &dev->ports[dev->ib.phys_port_cnt++];

	if (netdev->type != ARPHRD_ETHER) {
		netdev_err(netdev, "shca needs an Ethernet interface\n");
		return -EPROTONOSUPPORT;
	}
	port->dev = dev;
	port->num = dev->ib.phys_port_cnt;
	port->netdev = netdev;
	addrconf_addr_eui48((u8 *)&port->guid, netdev->dev_addr);
	/* opensm picks its port by GUID, and a RoCE adapter on the same MAC has ff:fe there. */
	if (dev->is_ib)
		((u8 *)&port->guid)[4] = 0xfc;
	spin_lock_init(&port->lock);
	port->state = IB_PORT_DOWN;
	port->phys_state = IB_PORT_PHYS_STATE_POLLING;
	port->max_mtu = IB_MTU_256;
	port->neighbour_mtu = shca_dev_max_mtu(dev);
	port->pkeys[0] = IB_DEFAULT_PKEY_FULL;
	return 0;
}

static void shca_dev_init(struct shca_dev *dev, const char *name)
{
	struct ib_device *ib = &dev->ib;

	xa_init_flags(&dev->ahs, XA_FLAGS_ALLOC1 | XA_FLAGS_LOCK_BH);
	xa_init_flags(&dev->xrc_srqs, XA_FLAGS_ALLOC | XA_FLAGS_LOCK_BH);
	dev->next_srqn = get_random_u32_below(SHCA_24_BITS);

	ib->node_type = RDMA_NODE_IB_CA;
	ib->num_comp_vectors = num_possible_cpus();
	ib->uverbs_cmd_mask |= BIT_ULL(IB_USER_VERBS_CMD_POST_SEND);
	/* These two commands are unsafe on an opened XRC QP. mcast.c has their replacement. */
	ib->uverbs_cmd_mask &= ~(BIT_ULL(IB_USER_VERBS_CMD_ATTACH_MCAST) |
				 BIT_ULL(IB_USER_VERBS_CMD_DETACH_MCAST));
	ib->driver_def = shca_mcast_uapi;
	snprintf(ib->node_desc, sizeof(ib->node_desc), "shca %s", name);
	ib->node_guid = dev->ports[0].guid;
}

/*
 * The device for ib_core to map memory to, or NULL if it is to pass virtual addresses. The CPU
 * plays the adapter, so it must be able to follow a DMA address: that needs direct, coherent DMA.
 */
static struct device *shca_dma_device(struct shca_dev *dev)
{
	struct device *parent = &dev->parent->dev;

	if (!shca_has_quirk(dev, SHCA_QUIRK_DMA_API) || get_dma_ops(parent) ||
	    !dev_is_dma_coherent(parent) || dma_coerce_mask_and_coherent(parent, DMA_BIT_MASK(64)))
		return NULL;
	dma_set_max_seg_size(parent, SZ_2G);
	return parent;
}

/*
 * Create and register an adapter, for "rdma link add". It has a port on each of @netdevs, of which
 * all but the first may be NULL.
 *
 * Context: May sleep. The caller holds references to @netdevs.
 */
int shca_dev_add(const char *name, struct net_device *netdevs[SHCA_MAX_PORTS],
		 const struct shca_link_ops *link, bool with_srq)
{
	struct shca_dev *dev = ib_alloc_device(shca_dev, ib);
	struct shca_port *port;
	int err, i;

	if (!dev)
		return -ENOMEM;
	dev->link = link;
	dev->is_ib = link == &shca_ib_link;
	err = shca_profile_get(&dev->profile, dev->is_ib);
	for (i = 0; !err && i < SHCA_MAX_PORTS && netdevs[i]; i++)
		err = shca_port_init(dev, netdevs[i]);
	if (err)
		goto dealloc;
	shca_dev_init(dev, name);
	err = shca_dev_setup(dev);
	if (err)
		goto dealloc;

	/* Once the ops are set, ib_dealloc_device() also undoes shca_dev_setup(). */
	for (i = 0; i < ARRAY_SIZE(shca_common_ops); i++)
		ib_set_device_ops(&dev->ib, shca_common_ops[i]);
	ib_set_device_ops(&dev->ib, link->verbs);
	if (with_srq) {
		ib_set_device_ops(&dev->ib, &shca_srq_ops);
		ib_set_device_ops(&dev->ib, &shca_xrcd_ops);
	}
	if (shca_has_feature(dev, SHCA_FEATURE_NETDEV_OWN_QP | SHCA_FEATURE_NETDEV_CLIENT_QP))
		ib_set_device_ops(&dev->ib, &shca_netdev_ops);
	dev->ib.dev.parent = &dev->parent->dev;

	shca_for_each_port(dev, port)
		err = err ?: ib_device_set_netdev(&dev->ib, port->netdev, port->num);
	if (!err)
		err = ib_register_device(&dev->ib, name, shca_dma_device(dev));
	if (!err)
		return 0;
dealloc:
	ib_dealloc_device(&dev->ib);
	return err;
}
