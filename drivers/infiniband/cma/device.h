/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* RDMA devices and their ports. */
#ifndef CMA_DEVICE_H
#define CMA_DEVICE_H

#include <common/reason.h>

#include "id.h"
#include "transport.h"

struct cma_dev;
struct cma_path_table;

/**
 * struct cma_port - a port of an adapter
 * @dev: the adapter
 * @transport: chosen once; NULL if the port has no CM
 * @path_table: its path queries, on InfiniBand
 * @num: its number
 * @gid_type: its default, from configfs
 * @tos: likewise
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
 * struct cma_dev - an adapter, whose removal waits until nothing holds it
 * @ib: the adapter
 * @node: on cma_devs, under RCU and cma_listen_lock
 * @ref: one for being listed, one for each id
 * @released: completed when @ref reaches 0
 * @dev_listeners: its ids for wildcard listeners, under cma_listen_lock
 * @lock: guards @ids and @removing
 * @ids: all its other ids
 * @removing: it takes no more
 * @nr_ports: how many @ports has
 * @ports: from its first
 */
struct cma_dev {
	struct ib_device *ib;
	struct list_head node;
	refcount_t ref;
	struct completion released;
	struct list_head dev_listeners;
	spinlock_t lock;	/* and below, what it guards */
	struct list_head ids;
	bool removing;
	u32 nr_ports;
	struct cma_port ports[] __counted_by(nr_ports);
};

/* The ports that have a CM. The body must not be followed by an else. */
#define cma_for_each_port(dev, port) \
	for (port = (dev)->ports; port < (dev)->ports + (dev)->nr_ports; port++) \
		if (port->transport)

static inline bool cma_node_type_matches(const struct cma_id *id, const struct cma_dev *dev)
{
	return id->node_type == RDMA_NODE_UNSPECIFIED || id->node_type == dev->ib->node_type;
}

/* Whether the id's namespace has @dev, and its consumer has not ruled that kind out. */
static inline bool cma_dev_is_usable(struct cma_id *id, const struct cma_dev *dev)
{
	return rdma_dev_access_netns(dev->ib, cma_dev_addr(id)->net) &&
	       cma_node_type_matches(id, dev);
}

/* These two are for an id that has a device. */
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
				      struct cma_dev *only_dev, enum cm_reason *reason);
void cma_port_release(struct cma_id *id, struct cma_port *port);
void cma_set_device(struct cma_id *id, struct cma_port *port);
int cma_attach_dev(struct cma_id *id, struct cma_port *port);
void cma_detach_dev(struct cma_id *id);
struct net_device *cma_get_netdev(struct cma_id *id);

#endif
