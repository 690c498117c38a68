// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The ib_client: sets up each RDMA device that can carry RDS, and releases its links and MRs when
 * the device is removed.
 */
#include "../link.h"
#include "client.h"
#include "device.h"
#include "frmr.h"
#include "link.h"
#include "reg_qp.h"
#include "uapi/rds_reasons.h"

static struct ib_client rds_client;

/* Returns the device at @index in the list, with a reference; or NULL. */
static struct rds_dev *rds_dev_get_at(unsigned int index)
{
	struct rds_dev *dev;

	guard(mutex)(&rds_devs_lock);
	list_for_each_entry(dev, &rds_devs, node) {
		if (!index--) {
			kref_get(&dev->ref);
			return dev;
		}
	}
	return NULL;
}

/*
 * Frees the pooled MRs of all devices (RDS_FREE_MR with cookie 0). Each costs a firmware command or
 * an RCU grace period, so this must not hold rds_devs_lock, which every connect needs.
 */
void rds_devs_flush_mrs(void)
{
	struct rds_dev *dev;
	unsigned int index;

	for (index = 0; (dev = rds_dev_get_at(index)); index++) {
		down_read(&dev->reg_sem);
		rds_frmr_pools_flush(dev);
		up_read(&dev->reg_sem);
		rds_dev_put(dev);
	}
}

/* RDS needs an InfiniBand or RoCE device with fast registration and at least 2 SGEs each way. */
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

/* Fails every link on the device, waits until their workers have closed them, and frees the MRs. */
static void rds_dev_remove(struct ib_device *ib, void *data)
{
	struct rds_dev *dev = data;
	struct rds_rdma_link *rl;

	scoped_guard(mutex, &rds_devs_lock) {
		list_del(&dev->node);
		list_for_each_entry(rl, &dev->links, dev_node)
			rds_link_fail(&rl->link, RDS_WHY_DEVICE_GONE);
	}
	/* First, because MRs that wait for a dead adapter can fill the workers' workqueue. */
	rds_reg_qp_stop_waiting(dev);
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
