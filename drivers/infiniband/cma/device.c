// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Adapters coming and going, and which of them an id is on. */
#include <linux/rculist.h>
#include <rdma/ib_cache.h>

#include "cma.h"

LIST_HEAD(cma_devs);

/* For a device that was found under RCU. Returns false if it is as good as gone. */
bool cma_dev_get(struct cma_dev *dev)
{
	return refcount_inc_not_zero(&dev->ref);
}

void cma_dev_put(struct cma_dev *dev)
{
	if (refcount_dec_and_test(&dev->ref))
		complete(&dev->released);
}

/* Returns the device, held, or NULL. */
struct cma_dev *cma_dev_get_by_name(const char *name)
{
	struct cma_dev *dev;

	guard(rcu)();
	list_for_each_entry_rcu(dev, &cma_devs, node)
		if (!strcmp(dev->ib->name, name) && cma_dev_get(dev))
			return dev;
	return NULL;
}

/* Returns NULL if there is no such port. */
struct cma_port *cma_dev_port(struct cma_dev *dev, u32 num)
{
	if (!rdma_is_port_valid(dev->ib, num))
		return NULL;
	return &dev->ports[num - rdma_start_port(dev->ib)];
}

/* The interface of the port's first GID, or NULL. Under RCU. */
struct net_device *cma_port_netdev(struct cma_port *port)
{
	const struct ib_gid_attr *gid = rdma_get_gid_attr(port->dev->ib, port->num, 0);
	struct net_device *ndev;

	if (IS_ERR(gid))
		return NULL;
	ndev = rdma_read_gid_attr_ndev_rcu(gid);
	rdma_put_gid_attr(gid);
	return IS_ERR(ndev) ? NULL : ndev;
}

/* Whether @ndev runs over @port, so that only a GID is lacking. */
static bool cma_port_is_below(struct cma_port *port, struct net_device *ndev)
{
	struct net_device *port_ndev;

	if (port->transport == &cma_infiniband)
		return !ndev || ndev->type == ARPHRD_INFINIBAND;
	port_ndev = cma_port_netdev(port);
	return port_ndev && ndev &&
	       (port_ndev == ndev || netdev_has_upper_dev_all_rcu(port_ndev, ndev));
}

/**
 * cma_port_get_by_addr() - find the port that has a local address
 * @id: has the interface or, for AF_IB, the GID in its link; gets that GID's entry
 * @src: the address
 * @only_dev: the one device to look at, or NULL for all
 * @reason: set to why there is none
 *
 * Return: the port, with its device held for cma_attach_dev() or cma_port_release(); or NULL.
 */
struct cma_port *cma_port_get_by_addr(struct cma_id *id, const union cma_addr *src,
				      struct cma_dev *only_dev, enum cm_reason *reason)
{
	struct rdma_dev_addr *dev_addr = cma_dev_addr(id);
	const struct ib_gid_attr *gid;
	struct net_device *ndev;
	struct cma_port *port;
	struct cma_dev *dev;

	*reason = CM_WHY_NO_DEVICE;
	guard(rcu)();
	ndev = dev_get_by_index_rcu(dev_addr->net, dev_addr->bound_dev_if);
	list_for_each_entry_rcu(dev, &cma_devs, node) {
		if (only_dev ? dev != only_dev : !cma_dev_is_usable(id, dev))
			continue;
		cma_for_each_port(dev, port) {
			gid = port->transport->find_gid(port, dev_addr, src, ndev);
			if (!IS_ERR(gid) && cma_dev_get(dev)) {
				dev_addr->sgid_attr = gid;
				return port;
			}
			if (!IS_ERR(gid))
				rdma_put_gid_attr(gid);
			else if (cma_port_is_below(port, ndev))
				*reason = CM_WHY_NO_GID;
		}
	}
	return NULL;
}

void cma_port_release(struct cma_id *id, struct cma_port *port)
{
	struct rdma_dev_addr *dev_addr = cma_dev_addr(id);

	if (dev_addr->sgid_attr)
		rdma_put_gid_attr(dev_addr->sgid_attr);
	dev_addr->sgid_attr = NULL;
	cma_dev_put(port->dev);
}

/* Make @id show as being on the device of @port, and give it the caller's hold on that. */
void cma_set_device(struct cma_id *id, struct cma_port *port)
{
	struct ib_device *ib = port->dev->ib;

	id->port = port;
	cma_dev_addr(id)->transport = rdma_node_get_transport(ib->node_type);
	/* rdma_ucm takes an id that has a device for one that has all of the above. */
	smp_store_release(&id->pub.device, ib);
}

/* Put @id on @port. Uses up the hold on the device and the GID even if it returns -ENODEV. */
int cma_attach_dev(struct cma_id *id, struct cma_port *port)
{
	struct cma_dev *dev = port->dev;
	bool removing;

	spin_lock(&dev->lock);
	removing = dev->removing;
	if (!removing) {
		id->pub.port_num = port->num;
		cma_set_device(id, port);
		list_add_tail(&id->dev_node, &dev->ids);
	}
	spin_unlock(&dev->lock);

	if (removing) {
		cma_port_release(id, port);
		return cma_fail(id, CM_WHY_DEVICE_GONE, -ENODEV);
	}
	rdma_restrack_add(&id->res);
	return 0;
}

void cma_detach_dev(struct cma_id *id)
{
	struct cma_port *port = id->port;

	if (!port)
		return;
	spin_lock(&port->dev->lock);
	list_del(&id->dev_node);
	spin_unlock(&port->dev->lock);
	cma_port_release(id, port);
}

static const struct cma_transport *cma_transport_of(struct ib_device *ib, u32 num)
{
	if (rdma_cap_iw_cm(ib, num))
		return &cma_iwarp;
	if (!rdma_cap_ib_cm(ib, num))
		return NULL;
	return rdma_protocol_roce(ib, num) ? &cma_roce : &cma_infiniband;
}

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

/* Returns an id that has yet to hear of the removal, held, or NULL. */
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
