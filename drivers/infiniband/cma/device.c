// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Looks up devices and ports, and attaches ids to them. client.c adds and removes devices.
 *
 * An attached id holds a reference to its device, and to its source GID entry if it has one,
 * until cma_detach_dev().
 */
#include <linux/rculist.h>
#include <rdma/ib_cache.h>

#include <stock/ib_core.h>

#include "device.h"
#include "event.h"
#include "id.h"
#include "transport.h"

/* Guards changes to cma_devs, the list of wildcard listeners, and their per-device listeners. */
DEFINE_MUTEX(cma_listen_lock);
LIST_HEAD(cma_devs);

/* Reference a device that was found under RCU. Returns false if its last reference is gone. */
bool cma_dev_get(struct cma_dev *dev)
{
	return refcount_inc_not_zero(&dev->ref);
}

void cma_dev_put(struct cma_dev *dev)
{
	if (refcount_dec_and_test(&dev->ref))
		complete(&dev->released);
}

/* Return the device with this name, referenced, or NULL. */
struct cma_dev *cma_dev_get_by_name(const char *name)
{
	struct cma_dev *dev;

	guard(rcu)();
	list_for_each_entry_rcu(dev, &cma_devs, node)
		if (!strcmp(dev->ib->name, name) && cma_dev_get(dev))
			return dev;
	return NULL;
}

/* Return port number @num of @dev, or NULL if there is no such port. */
struct cma_port *cma_dev_port(struct cma_dev *dev, u32 num)
{
	if (!rdma_is_port_valid(dev->ib, num))
		return NULL;
	return &dev->ports[num - rdma_start_port(dev->ib)];
}

/* Return the netdev of the port's GID 0, or NULL. The caller holds the RCU read lock. */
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

/*
 * Whether @ndev is the port's netdev or is stacked on it; for an InfiniBand port, whether @ndev
 * is IPoIB or NULL. This only orders a search, and chooses between no_gid and no_device.
 */
static bool cma_port_is_below(struct cma_port *port, struct net_device *ndev)
{
	struct net_device *port_ndev;

	if (port->transport == &cma_infiniband)
		return !ndev || ndev->type == ARPHRD_INFINIBAND;
	port_ndev = cma_port_netdev(port);
	return port_ndev && ndev &&
	       (port_ndev == ndev || netdev_has_upper_dev_all_rcu(port_ndev, ndev));
}

/* If @port has the address @src, reference its device, and its GID entry in @dev_addr. */
static bool cma_port_get(struct cma_port *port, struct rdma_dev_addr *dev_addr,
			 const union cma_addr *src, struct net_device *ndev)
{
	const struct ib_gid_attr *gid = port->transport->find_gid(port, dev_addr, src, ndev);

	if (IS_ERR(gid))
		return false;
	if (!cma_dev_get(port->dev)) {
		rdma_put_gid_attr(gid);
		return false;
	}
	dev_addr->sgid_attr = gid;
	return true;
}

/**
 * cma_port_get_by_addr() - find the RDMA port that has a local address
 * @id: its device address names the netdev or, for AF_IB, the GID. On success its sgid_attr
 *	holds a reference to the matching GID entry.
 * @src: the local address
 * @only_dev: the one device to search, or NULL for all that the id may use
 * @reason: receives the reason if no port is found
 *
 * Context: takes the RCU read lock.
 * Return: the port, with its device referenced, or NULL. The caller passes the port to
 * cma_attach_dev() or cma_port_release().
 */
struct cma_port *cma_port_get_by_addr(struct cma_id *id, const union cma_addr *src,
				      struct cma_dev *only_dev, enum cma_reason *reason)
{
	struct rdma_dev_addr *dev_addr = cma_dev_addr(id);
	struct net_device *ndev;
	struct cma_port *port;
	struct cma_dev *dev;
	int pass;

	*reason = CMA_WHY_NO_DEVICE;
	guard(rcu)();
	ndev = dev_get_by_index_rcu(dev_addr->net, dev_addr->bound_dev_if);
	/* A miss scans a RoCE port's whole GID table, so first pass over the unlikely ones. */
	for (pass = 0; pass < 2; pass++) {
		list_for_each_entry_rcu(dev, &cma_devs, node) {
			if (only_dev ? dev != only_dev : !cma_dev_is_usable(id, dev))
				continue;
			cma_for_each_port(dev, port) {
				bool below = cma_port_is_below(port, ndev);

				if (!pass && !below && port->transport == &cma_roce)
					continue;
				if (cma_port_get(port, dev_addr, src, ndev))
					return port;
				if (below)
					*reason = CMA_WHY_NO_GID;
			}
		}
	}
	return NULL;
}

/* Drop the references to the GID entry and the device that cma_port_get_by_addr() took. */
void cma_port_release(struct cma_id *id, struct cma_port *port)
{
	struct rdma_dev_addr *dev_addr = cma_dev_addr(id);

	if (dev_addr->sgid_attr)
		rdma_put_gid_attr(dev_addr->sgid_attr);
	dev_addr->sgid_attr = NULL;
	cma_dev_put(port->dev);
}

/* Set the id's port and device. The id takes over the caller's reference to the device. */
void cma_set_device(struct cma_id *id, struct cma_port *port)
{
	struct ib_device *ib = port->dev->ib;

	id->port = port;
	cma_dev_addr(id)->transport = rdma_node_get_transport(ib->node_type);
	/* Store the device last: once rdma_ucm sees it, it reads the other fields with no lock. */
	smp_store_release(&id->pub.device, ib);
}

/*
 * Attach @id to @port, so that it gets DEVICE_REMOVAL and shows in "rdma resource". Returns
 * -ENODEV if the device is being removed. Either way, the caller's references to the device and
 * the GID entry are consumed. Sleeps.
 */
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
		return cma_fail(id, CMA_WHY_DEVICE_GONE, -ENODEV);
	}
	rdma_restrack_add(&id->res);
	return 0;
}

/* Undo cma_attach_dev() or cma_set_device(). Does nothing if the id has no device. */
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

/*
 * Return the netdev of a RoCE id, referenced. If there is none, as for a loopback or AF_IB
 * destination, record the failure and return NULL.
 */
struct net_device *cma_get_netdev(struct cma_id *id)
{
	struct rdma_dev_addr *dev_addr = cma_dev_addr(id);
	struct net_device *ndev = NULL;

	if (dev_addr->sgid_attr)
		ndev = dev_get_by_index(dev_addr->net, dev_addr->bound_dev_if);
	if (!ndev)
		cma_fail(id, CMA_WHY_NO_DEVICE, -ENODEV);
	return ndev;
}
