/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* RDMA devices and their ports. */
#ifndef CMA_DEVICE_H
#define CMA_DEVICE_H

#include "id.h"
#include "transport.h"
#include "uapi/cma_reasons.h"

struct cma_dev;
struct cma_path_table;

/**
 * struct cma_port - a port of an RDMA device
 * @dev: the device
 * @num: the port number
 * @transport: RoCE, InfiniBand or iWARP, chosen when the device is added; NULL if the port has
 *	no CM
 * @path_table: the port's path queries on InfiniBand; otherwise NULL
 *
 * Set through configfs at any time, and read with READ_ONCE()
 *
 * @gid_type: the default GID type, which selects RoCE v1 or v2
 * @tos: the default type of service on RoCE
 */
struct cma_port {
	struct cma_dev *dev;
	const struct cma_transport *transport;
	struct cma_path_table *path_table;
	u32 num;
	enum ib_gid_type gid_type;
	u8 tos;
};

/**
 * struct cma_dev - an RDMA device; its removal waits for the last reference
 * @ib: ib_core's device
 * @ref: one reference until the device is removed, and one for each id on it
 * @released: completed when @ref reaches 0
 * @nr_ports: the length of @ports
 * @ports: the ports; index 0 is rdma_start_port()
 *
 * Under cma_listen_lock
 *
 * @node: entry in cma_devs, which may also be read under RCU
 * @dev_listeners: the per-device listeners on this device
 *
 * Under @lock
 *
 * @lock: guards the next two fields
 * @ids: the ids that are attached to the device, except per-device listeners
 * @removing: the removal has begun, so no more ids may attach
 */
struct cma_dev {
	struct ib_device *ib;
	struct list_head node;
	refcount_t ref;
	struct completion released;
	struct list_head dev_listeners;
	spinlock_t lock;	/* guards ids and removing */
	struct list_head ids;
	bool removing;
	u32 nr_ports;
	struct cma_port ports[] __counted_by(nr_ports);
};

/* Iterate over the ports that have a CM. The macro ends in an if, so no else may follow. */
#define cma_for_each_port(dev, port) \
	for (port = (dev)->ports; port < (dev)->ports + (dev)->nr_ports; port++) \
		if (port->transport)

/* Whether the consumer's rdma_restrict_node_type(), if any, allows @dev. */
static inline bool cma_node_type_matches(const struct cma_id *id, const struct cma_dev *dev)
{
	return id->node_type == RDMA_NODE_UNSPECIFIED || id->node_type == dev->ib->node_type;
}

/* Whether @dev is visible in the id's network namespace, and is of a type that the id allows. */
static inline bool cma_dev_is_usable(struct cma_id *id, const struct cma_dev *dev)
{
	return rdma_dev_access_netns(dev->ib, cma_dev_addr(id)->net) &&
	       cma_node_type_matches(id, dev);
}

/* This function and the next may be called only for an id that has a device. */
static inline const struct cma_transport *cma_transport(const struct cma_id *id)
{
	return id->port->transport;
}

static inline const struct cma_cm_ops *cma_cm_ops(const struct cma_id *id)
{
	return id->port->transport->cm_ops;
}

/* client.c */
extern struct ib_client cma_client;

/* device.c */
extern struct mutex cma_listen_lock;
extern struct list_head cma_devs;

bool cma_dev_get(struct cma_dev *dev);
void cma_dev_put(struct cma_dev *dev);
struct cma_dev *cma_dev_get_by_name(const char *name);
struct cma_port *cma_dev_port(struct cma_dev *dev, u32 num);
struct net_device *cma_port_netdev(struct cma_port *port);
struct cma_port *cma_port_get_by_addr(struct cma_id *id, const union cma_addr *src,
				      struct cma_dev *only_dev, enum cma_reason *reason);
void cma_port_release(struct cma_id *id, struct cma_port *port);
void cma_set_device(struct cma_id *id, struct cma_port *port);
int cma_attach_dev(struct cma_id *id, struct cma_port *port);
void cma_detach_dev(struct cma_id *id);
struct net_device *cma_get_netdev(struct cma_id *id);

#endif
