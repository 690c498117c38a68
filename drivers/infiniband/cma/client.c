// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The ib_client, through which ib_core adds and removes RDMA devices.
 *
 * A device is on cma_devs only while its ports are fully set up. Its removal returns only after
 * every id on it has been destroyed.
 */
#include <linux/rculist.h>
#include <rdma/ib_cache.h>

#include <stock/ib_core.h>

#include "device.h"
#include "event.h"
#include "id.h"
#include "lifecycle.h"
#include "listen.h"
#include "path.h"
#include "transport.h"

static const struct cma_transport *cma_transport_of(struct ib_device *ib, u32 num)
{
	if (rdma_cap_iw_cm(ib, num))
		return &cma_iwarp;
	if (!rdma_cap_ib_cm(ib, num))
		return NULL;
	return rdma_protocol_roce(ib, num) ? &cma_roce : &cma_infiniband;
}

/* The default GID type is RoCE v2 if the port supports it, and otherwise its lowest type. */
static int cma_port_init(struct cma_port *port, struct cma_dev *dev, u32 num)
{
	unsigned long gid_types = roce_gid_type_mask_support(dev->ib, num);

	port->dev = dev;
	port->num = num;
	port->transport = cma_transport_of(dev->ib, num);
	if (gid_types & BIT(IB_GID_TYPE_ROCE_UDP_ENCAP))
		port->gid_type = IB_GID_TYPE_ROCE_UDP_ENCAP;
	else if (gid_types)
		port->gid_type = __ffs(gid_types);
	return port->transport == &cma_infiniband ? cma_path_table_alloc(port) : 0;
}

static void cma_dev_free(struct cma_dev *dev)
{
	struct cma_port *port;

	cma_for_each_port(dev, port)
		if (port->path_table)
			cma_path_table_free(port);
	kfree(dev);
}

/* Set up a new device, and make every wildcard listener listen on it. Sleeps. */
static int cma_dev_add(struct ib_device *ib)
{
	u32 nr_ports = rdma_end_port(ib) - rdma_start_port(ib) + 1;
	struct cma_dev *dev = kzalloc(struct_size(dev, ports, nr_ports), GFP_KERNEL);
	bool has_cm = false;
	int err = 0;
	u32 i;

	if (!dev)
		return -ENOMEM;
	dev->nr_ports = nr_ports;
	dev->ib = ib;
	refcount_set(&dev->ref, 1);
	init_completion(&dev->released);
	INIT_LIST_HEAD(&dev->dev_listeners);
	spin_lock_init(&dev->lock);
	INIT_LIST_HEAD(&dev->ids);
	for (i = 0; i < nr_ports && !err; i++) {
		err = cma_port_init(&dev->ports[i], dev, rdma_start_port(ib) + i);
		has_cm = has_cm || dev->ports[i].transport;
	}
	if (err || !has_cm) {
		cma_dev_free(dev);
		return err ?: -EOPNOTSUPP;
	}
	ib_set_client_data(ib, &cma_client, dev);

	mutex_lock(&cma_listen_lock);
	list_add_tail_rcu(&dev->node, &cma_devs);
	cma_listen_dev_added(dev);
	mutex_unlock(&cma_listen_lock);
	return 0;
}

/*
 * Mark @dev as being removed, and take the first id off its list. Returns the id, referenced,
 * or NULL if none is left.
 */
static struct cma_id *cma_dev_pop_id(struct cma_dev *dev)
{
	struct cma_id *id;

	spin_lock(&dev->lock);
	dev->removing = true;
	id = list_first_entry_or_null(&dev->ids, struct cma_id, dev_node);
	if (id)
		list_del_init(&cma_id_get(id)->dev_node);
	spin_unlock(&dev->lock);
	return id;
}

/*
 * Destroy the device's per-device listeners, report DEVICE_REMOVAL to every other id on it, and
 * wait until their consumers have destroyed them. Sleeps.
 */
static void cma_dev_remove(struct ib_device *ib, void *client_data)
{
	struct cma_dev *dev = client_data;
	struct cma_id *id;

	mutex_lock(&cma_listen_lock);
	list_del_rcu(&dev->node);
	mutex_unlock(&cma_listen_lock);
	cma_listen_dev_removed(dev);

	while ((id = cma_dev_pop_id(dev))) {
		mutex_lock(&id->handler_mutex);
		cma_report_status(id, RDMA_CM_EVENT_DEVICE_REMOVAL, 0);
		mutex_unlock(&id->handler_mutex);
		cma_id_put(id);
		cond_resched();
	}

	cma_dev_put(dev);
	wait_for_completion(&dev->released);
	synchronize_rcu();
	cma_dev_free(dev);
}

struct ib_client cma_client = {
	.name = "cma",
	.add = cma_dev_add,
	.remove = cma_dev_remove,
};
