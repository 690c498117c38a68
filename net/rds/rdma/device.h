/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An RDMA device.
 *
 * Lock order in the module rds_rdma:
 *   an rdma_cm_id's handler mutex -> rds_devs_lock
 *   rds_dev.reg_sem -> rds_dev.lock
 */
#ifndef RDS_RDMA_DEVICE_H
#define RDS_RDMA_DEVICE_H

#include <linux/semaphore.h>
#include <rdma/rdma_cm.h>

#include <compat/compat.h>

#include "../quota.h"
#include "frag.h"
#include "main.h"

struct rds_addr;
struct rds_rdma_link;

/**
 * struct rds_dev - an adapter
 * @ib: the adapter, until its removal ends
 * @pd: all its links' and regions'
 * @ref: its memory, which a region may hold beyond the removal
 * @node: in rds_devs, until its removal begins
 * @links: those that have a QP on it; under rds_devs_lock
 * @reg_sem: read for each use of a region; written to change @reg_qp or @removed
 * @removed: its regions are void
 * @reg_qp: the QP that registers memory, and never sends; NULL until it is needed
 * @reg_qp_failed: it is to be made anew
 * @reg_sq_space: in its send queue
 * @pools: the live regions of each size, charged to their sockets' users
 * @lock: guards the rest
 * @live: regions that peers may use
 * @idle: those that are kept for reuse
 */
struct rds_dev {
	struct ib_device *ib;
	struct ib_pd *pd;
	struct kref ref;
	struct list_head node;
	struct list_head links;

	struct rw_semaphore reg_sem;
	bool removed;
	struct ib_qp *reg_qp;
	bool reg_qp_failed;
	struct semaphore reg_sq_space;
	struct rds_quota pools[RDS_NR_POOLS];

	spinlock_t lock;	/* see above */
	struct list_head live;
	struct list_head idle[RDS_NR_POOLS];
};

extern struct mutex rds_devs_lock;
extern struct list_head rds_devs;
extern wait_queue_head_t rds_dev_detach_wait;

static inline u32 rds_dev_max_sge(const struct rds_dev *dev)
{
	return min3(dev->ib->attrs.max_send_sge, dev->ib->attrs.max_recv_sge, RDS_MAX_SGE);
}

void rds_dev_put(struct rds_dev *dev);
int rds_dev_attach(struct rds_rdma_link *rl);
void rds_dev_detach(struct rds_rdma_link *rl);
struct rds_dev *rds_dev_get_by_addr(const struct rds_addr *addr, struct rdma_cm_id **id);

#endif
