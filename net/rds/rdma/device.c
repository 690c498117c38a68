// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Adapters, as they come and go. */
#include "rdma.h"

static DEFINE_MUTEX(rds_devs_lock);
static LIST_HEAD(rds_devs);
static DECLARE_WAIT_QUEUE_HEAD(rds_dev_detach_wait);
static struct ib_client rds_client;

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

void rds_devs_flush_mrs(void)
{
	struct rds_dev *dev;

	guard(mutex)(&rds_devs_lock);
	list_for_each_entry(dev, &rds_devs, node)
		rds_frmr_pools_flush(dev);
}

static int rds_dev_add(struct ib_device *ib)
{
	struct rds_dev *dev;
	int err;

	if (ib->node_type != RDMA_NODE_IB_CA ||
	    !(ib->attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS) ||
	    min(ib->attrs.max_send_sge, ib->attrs.max_recv_sge) < 2)
		return -EOPNOTSUPP;
	dev = kzalloc(sizeof(*dev), GFP_KERNEL);
	if (!dev)
		return -ENOMEM;
	dev->ib = ib;
	dev->pd = ib_alloc_pd(ib, 0);
	err = PTR_ERR_OR_ZERO(dev->pd);
	if (err) {
		kfree(dev);
		return err;
	}
	kref_init(&dev->ref);
	INIT_LIST_HEAD(&dev->links);
	rds_frmr_pools_init(dev);
	ib_set_client_data(ib, &rds_client, dev);

	guard(mutex)(&rds_devs_lock);
	list_add_tail(&dev->node, &rds_devs);
	return 0;
}

static void rds_dev_remove(struct ib_device *ib, void *data)
{
	struct rds_dev *dev = data;
	struct rds_rdma_link *rl;

	scoped_guard(mutex, &rds_devs_lock) {
		list_del(&dev->node);
		list_for_each_entry(rl, &dev->links, dev_node)
			rds_link_fail(&rl->link, RDS_WHY_DEVICE_GONE);
	}
	wait_event(rds_dev_detach_wait, list_empty_careful(&dev->links));
	rds_frmr_pools_cleanup(dev);
	ib_dealloc_pd(dev->pd);
	rds_dev_put(dev);
}

static struct ib_client rds_client = {
	.name = "rds_ib",
	.add = rds_dev_add,
	.remove = rds_dev_remove,
};

int __init rds_devs_init(void)
{
	return ib_register_client(&rds_client);
}

void rds_devs_cleanup(void)
{
	ib_unregister_client(&rds_client);
}
