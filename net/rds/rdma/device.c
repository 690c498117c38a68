// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Adapters, as they come and go. */
#include "../addr.h"
#include "device.h"
#include "link.h"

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

/* The adapter of the link's id stays until the link is detached. */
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

/* The adapter behind a local address, held; and an @id bound there, to destroy soon. */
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
