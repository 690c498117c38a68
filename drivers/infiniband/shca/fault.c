// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The sysfs file "fault" of an adapter, through which root makes it fail as hardware can. The
 * rest of the driver acts on the bits that this sets in dev->faults.
 */
#include "device.h"
#include "qp.h"
#include "verbs.h"

static const char *const shca_fault_names[] = {
	[SHCA_FAULT_FATAL] = "fatal",
	[SHCA_FAULT_UD_SEND] = "ud_send",
};

/* Move a QP to ERR, which flushes its queues. The state table ignores a QP in RESET. */
static void shca_fail_qp(struct shca_qp *qp)
{
	/* After a resize the walk starts again, and a second error changes nothing. */
	if (IS_ERR_OR_NULL(qp))
		return;
	spin_lock_bh(&qp->lock);
	shca_qp_apply(qp, SHCA_IN_FATAL_ERROR);
	spin_unlock_bh(&qp->lock);
}

static void shca_fail_qps(struct shca_dev *dev)
{
	struct rhashtable_iter iter;
	struct shca_port *port;
	struct shca_qp *qp;

	rhashtable_walk_enter(&dev->qps, &iter);
	rhashtable_walk_start(&iter);
	while (!shca_has_quirk(dev, SHCA_QUIRK_FATAL_NO_FLUSH) &&
	       (qp = rhashtable_walk_next(&iter)))
		shca_fail_qp(qp);
	shca_for_each_port(dev, port) {
		shca_fail_qp(shca_qp_lookup(port, 0));
		shca_fail_qp(shca_qp_lookup(port, 1));
	}
	rhashtable_walk_stop(&iter);
	rhashtable_walk_exit(&iter);
}

static ssize_t fault_store(struct device *device, struct device_attribute *attr, const char *text,
			   size_t count)
{
	struct shca_dev *dev = rdma_device_to_drv_device(device, struct shca_dev, ib);
	struct ib_event event = { .device = &dev->ib, .event = IB_EVENT_DEVICE_FATAL };
	int fault = sysfs_match_string(shca_fault_names, text);

	if (fault < 0)
		return fault;
	if (!test_and_set_bit(fault, &dev->faults) && fault == SHCA_FAULT_FATAL) {
		shca_fail_qps(dev);
		ib_dispatch_event(&event);
	}
	return count;
}

static DEVICE_ATTR_WO(fault);

static struct attribute *shca_fault_attrs[] = { &dev_attr_fault.attr, NULL };

static const struct attribute_group shca_fault_group = { .attrs = shca_fault_attrs };

const struct ib_device_ops shca_fault_ops = {
	.device_group = &shca_fault_group,
};
