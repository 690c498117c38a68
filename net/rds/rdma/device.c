// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The list of RDMA devices, their lookup by address, and the links that use each of them. A
 * device's removal waits until all of its links have detached.
 */
#include "../addr.h"
#include "device.h"
#include "link.h"

/* Guards rds_devs, and the list of links of each device. */
DEFINE_MUTEX(rds_devs_lock);
LIST_HEAD(rds_devs);
DECLARE_WAIT_QUEUE_HEAD(rds_dev_detach_wait);

static struct rds_dev *rds_dev_lookup(const struct ib_device *ib)
{
	struct rds_dev *dev;

	lockdep_assert_held(&rds_devs_lock);
	list_for_each_entry(dev, &rds_devs, node)
		if (dev->ib == ib)
			return dev;
	return NULL;
}

static void rds_dev_free(struct kref *ref)
{
	kfree(container_of(ref, struct rds_dev, ref));
}

void rds_dev_put(struct rds_dev *dev)
{
	kref_put(&dev->ref, rds_dev_free);
}

/* Attaches @rl to the device of its id, which then stays until rds_dev_detach(). May sleep. */
int rds_dev_attach(struct rds_rdma_link *rl)
{
	guard(mutex)(&rds_devs_lock);
	rl->dev = rds_dev_lookup(rl->id->device);
	if (!rl->dev)
		return -ENODEV;
	list_add(&rl->dev_node, &rl->dev->links);
	return 0;
}

void rds_dev_detach(struct rds_rdma_link *rl)
{
	guard(mutex)(&rds_devs_lock);
	list_del(&rl->dev_node);
	wake_up_all(&rds_dev_detach_wait);
}

static int rds_no_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

/*
 * Returns the device of a local address, with a reference, or an ERR_PTR(). On success *@id is
 * bound to the address, and the caller must destroy it promptly. May sleep.
 */
struct rds_dev *rds_dev_get_by_addr(const struct rds_addr *addr, struct rdma_cm_id **id)
{
	union rds_sockaddr name;
	struct rds_dev *dev = NULL;
	int err;

	*id = rdma_create_id(&init_net, rds_no_event, NULL, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(*id))
		return ERR_CAST(*id);
	rds_sockaddr_build(&name, &addr->ip, addr->scope, 0);
	err = rdma_bind_addr(*id, &name.sa);
	if (!err) {
		guard(mutex)(&rds_devs_lock);
		dev = rds_dev_lookup((*id)->device);
		if (dev)
			kref_get(&dev->ref);
	}
	if (dev)
		return dev;
	rdma_destroy_id(*id);
	return ERR_PTR(err == -ENOMEM ? err : -ENODEV);
}
