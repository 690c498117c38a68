/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An RDMA device.
 *
 * Lock order in the module rds_rdma:
 *   an rdma_cm_id's handler mutex -> rds_devs_lock, or the core's rds_conns_lock
 *   rds_devs_lock or rds_dev.reg_sem -> rds_dev.lock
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
 * struct rds_dev - the state of RDS on one RDMA device
 * @ib: the device; valid until rds_dev_remove() returns
 * @pd: the PD of all its QPs and MRs
 * @ref: keeps this structure, which a registered MR may hold beyond the device's removal
 * @node: in rds_devs, until the removal begins
 * @links: the links that use the device
 * @reg_sem: see below
 * @removed: the device is being removed, so no MR may be registered
 * @reg_qp: the registration QP; NULL until the first registration
 * @reg_qp_failed: a work request on @reg_qp has failed, so the QP must be replaced
 * @no_atomic_mrs: the device registers MRs only without IB_ACCESS_REMOTE_ATOMIC
 * @no_atomics: the device has refused an atomic as not supported
 * @next_key: the low byte of a new MR's key
 * @reg_sq_space: counts the free entries in the send queue of @reg_qp
 * @reg_cqe: the handler of all its work requests
 * @reg_posted: the work requests that were posted to it
 * @reg_succeeded: those that have completed, up to the first failure
 * @reg_wait: woken by each completion, and when @removed is set
 * @pools: the number of registered MRs of each size, charged to their sockets' users
 * @lock: see below
 * @live: the MRs that are registered
 * @idle: the invalidated MRs of each size, pooled for reuse
 *
 * Locking:
 * - rds_devs_lock guards @node and @links.
 * - @reg_sem is held for reading to register or invalidate an MR, and for writing to change @reg_qp
 *   and, after @removed is set, to free all MRs.
 * - @lock guards @live, @idle and @reg_posted. It is only taken in process context.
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
	bool no_atomic_mrs;
	bool no_atomics;
	atomic_t next_key;
	struct semaphore reg_sq_space;
	struct ib_cqe reg_cqe;
	s64 reg_posted;
	atomic64_t reg_succeeded;
	wait_queue_head_t reg_wait;
	struct rds_quota pools[RDS_NR_POOLS];

	spinlock_t lock;	/* guards the lists below */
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
