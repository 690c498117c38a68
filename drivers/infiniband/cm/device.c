// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The ib_client: adds and removes adapters. Removal closes the ports at once, but struct cm_dev
 * and its peers stay until the last id is destroyed.
 */
#include <linux/mutex.h>
#include <linux/slab.h>

#include "device.h"
#include "link.h"
#include "peer.h"
#include "port.h"
#include "request.h"
#include "timewait.h"

/* Guards cm_devs, the list of adapters that debugfs and netlink show. */
static DEFINE_MUTEX(cm_devs_lock);
static LIST_HEAD(cm_devs);

static void cm_dev_free(struct work_struct *work)
{
	struct cm_dev *dev = container_of(work, struct cm_dev, release);
	u32 i;

	cancel_delayed_work_sync(&dev->timewait_work);
	cm_requests_cleanup(dev);
	for (i = 0; i < dev->nr_ports; i++)
		cm_peers_free(&dev->ports[i]);
	/* ib_core frees GID entries from ib_wq, and needs the adapter's GID table for that. */
	flush_workqueue(ib_wq);
	put_device(&dev->ib->dev);
	kfree(dev);
}

void cm_dev_for_each(void (*fn)(struct cm_dev *dev, void *arg), void *arg)
{
	struct cm_dev *dev;

	mutex_lock(&cm_devs_lock);
	list_for_each_entry(dev, &cm_devs, node)
		fn(dev, arg);
	mutex_unlock(&cm_devs_lock);
}

/* The same under RCU, for the receive path: a user's dump can hold the mutex for long. */
void cm_dev_walk_rcu(void (*fn)(struct cm_dev *dev, void *arg), void *arg)
{
	struct cm_dev *dev;

	rcu_read_lock();
	list_for_each_entry_rcu(dev, &cm_devs, node)
		fn(dev, arg);
	rcu_read_unlock();
}

static void cm_dev_close(struct cm_dev *dev)
{
	u32 i;

	for (i = 0; i < dev->nr_ports; i++)
		if (dev->ports[i].agent)
			cm_port_close(&dev->ports[i]);

	ib_set_client_data(dev->ib, &cm_client, NULL);
	/* Wait for any cm_dev_get() that has read the client data, and any walk of cm_devs. */
	synchronize_rcu();
	cm_dev_put(dev);
}

static bool cm_dev_is_supported(struct ib_device *ib)
{
	u32 num;

	rdma_for_each_port(ib, num)
		if (rdma_cap_ib_cm(ib, num))
			return !rdma_cap_ib_switch(ib);
	return false;
}

static int cm_dev_add(struct ib_device *ib)
{
	struct cm_dev *dev;
	int err = 0;
	u32 i;

	if (!cm_dev_is_supported(ib))
		return -EOPNOTSUPP;

	dev = kzalloc(struct_size(dev, ports, ib->phys_port_cnt), GFP_KERNEL);
	if (!dev)
		return -ENOMEM;
	dev->nr_ports = ib->phys_port_cnt;
	kref_init(&dev->ref);
	INIT_WORK(&dev->release, cm_dev_free);
	spin_lock_init(&dev->lock);
	/* An id may hold a reference to one of the adapter's GIDs after its removal. */
	get_device(&ib->dev);
	dev->ib = ib;
	dev->netns = read_pnet(&ib->coredev.rdma_net)->ns.inum;
	cm_requests_init(dev);
	cm_timewait_init(dev);
	for (i = 0; i < dev->nr_ports; i++)
		cm_port_init(&dev->ports[i], dev, i + 1);

	ib_set_client_data(ib, &cm_client, dev);
	for (i = 0; i < dev->nr_ports && !err; i++)
		if (cm_dev_port(dev, i + 1))
			err = cm_port_open(&dev->ports[i]);
	if (err) {
		cm_dev_close(dev);
		return err;
	}

	cm_links_watch(dev);
	mutex_lock(&cm_devs_lock);
	list_add_tail_rcu(&dev->node, &cm_devs);
	mutex_unlock(&cm_devs_lock);
	return 0;
}

static void cm_dev_remove(struct ib_device *ib, void *client_data)
{
	struct cm_dev *dev = client_data;

	mutex_lock(&cm_devs_lock);
	list_del_rcu(&dev->node);
	mutex_unlock(&cm_devs_lock);
	cm_links_unwatch(dev);
	cm_dev_close(dev);
}

struct ib_client cm_client = {
	.name = "cm",
	.add = cm_dev_add,
	.remove = cm_dev_remove,
};
