// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The registration QP: one RC QP for each device, which executes the REG_MR and LOCAL_INV work
 * requests of all MRs. It is connected to itself and sends no packet.
 */
#include <rdma/ib_cache.h>

#include "device.h"
#include "reg_qp.h"

/* How long a device that is being removed gets to complete a work request. */
#define RDS_REG_QP_GRACE	HZ

/*
 * Every work request is signaled and they complete in order, so a count says which one this is. A
 * completion thus refers to no memory of its waiter, who may have given up.
 */
static void rds_reg_qp_wr_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rds_dev *dev = container_of(wc->wr_cqe, struct rds_dev, reg_cqe);

	if (wc->status)
		WRITE_ONCE(dev->reg_qp_failed, true);
	else if (!READ_ONCE(dev->reg_qp_failed))
		atomic64_inc(&dev->reg_succeeded);
	wake_up_all(&dev->reg_wait);
}

static bool rds_reg_qp_is_done(struct rds_dev *dev, s64 number)
{
	return atomic64_read(&dev->reg_succeeded) >= number || READ_ONCE(dev->reg_qp_failed);
}

/*
 * Posts @wr and waits for its completion. The caller holds reg_sem. Returns 0; the driver's error
 * if it refuses the post; or -EIO.
 *
 * After a reset, irdma, bnxt_re and qedr complete nothing, and then remove the device.
 */
int rds_reg_qp_post_wait(struct rds_dev *dev, struct ib_send_wr *wr)
{
	s64 number;
	int err;

	lockdep_assert_held(&dev->reg_sem);
	wr->wr_cqe = &dev->reg_cqe;
	/* rdmavt ignores IB_SIGNAL_ALL_WR for these two operations. */
	wr->send_flags = IB_SEND_SIGNALED;
	down(&dev->reg_sq_space);
	spin_lock(&dev->lock);
	err = dev->reg_qp && !READ_ONCE(dev->removed) && !READ_ONCE(dev->reg_qp_failed) ?
	      ib_post_send(dev->reg_qp, wr, NULL) : -EIO;
	dev->reg_posted += !err;
	number = dev->reg_posted;
	spin_unlock(&dev->lock);
	if (!err) {
		wait_event(dev->reg_wait,
			   rds_reg_qp_is_done(dev, number) || READ_ONCE(dev->removed));
		wait_event_timeout(dev->reg_wait, rds_reg_qp_is_done(dev, number),
				   RDS_REG_QP_GRACE);
		err = atomic64_read(&dev->reg_succeeded) >= number ? 0 : -EIO;
	}
	up(&dev->reg_sq_space);
	return err;
}

void rds_reg_qp_init(struct rds_dev *dev)
{
	sema_init(&dev->reg_sq_space, RDS_REG_QP_DEPTH);
	init_waitqueue_head(&dev->reg_wait);
	dev->reg_cqe.done = rds_reg_qp_wr_done;
}

/* The device is being removed: refuse new work requests, and limit the wait for the others. */
void rds_reg_qp_stop_waiting(struct rds_dev *dev)
{
	WRITE_ONCE(dev->removed, true);
	wake_up_all(&dev->reg_wait);
}

void rds_reg_qp_destroy(struct rds_dev *dev)
{
	struct ib_cq *cq;

	if (!dev->reg_qp)
		return;
	cq = dev->reg_qp->send_cq;
	ib_destroy_qp(dev->reg_qp);
	compat_settle_cq(cq);
	ib_free_cq(cq);
	dev->reg_qp = NULL;
}

/* A QP executes work requests only in RTS, which needs a peer. So it gets itself, at @id's GID. */
static int rds_reg_qp_connect(struct ib_qp *qp, struct rdma_cm_id *id)
{
	const struct ib_gid_attr *gid = id->route.addr.dev_addr.sgid_attr;
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.port_num = id->port_num,
		.path_mtu = IB_MTU_256,
		.dest_qp_num = qp->qp_num,
		.ah_attr.type = rdma_ah_find_type(id->device, id->port_num),
	};
	struct ib_port_attr port;
	int err = gid ? ib_query_port(id->device, id->port_num, &port) : -ENODEV;

	/* irdma would replace the MAC that all of its QPs have for this address. */
	if (!err && rdma_protocol_roce(id->device, id->port_num))
		err = rdma_read_gid_l2_fields(gid, NULL, attr.ah_attr.roce.dmac);
	if (err)
		return err;
	rdma_ah_set_port_num(&attr.ah_attr, id->port_num);
	rdma_ah_set_dlid(&attr.ah_attr, port.lid);
	rdma_ah_set_grh(&attr.ah_attr, (union ib_gid *)&gid->gid, 0, gid->index, 1, 0);

	err = ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT |
				      IB_QP_ACCESS_FLAGS);
	attr.qp_state = IB_QPS_RTR;
	err = err ?: ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU |
					     IB_QP_DEST_QPN | IB_QP_RQ_PSN |
					     IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER);
	attr.qp_state = IB_QPS_RTS;
	return err ?: ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_TIMEOUT | IB_QP_RETRY_CNT |
					      IB_QP_RNR_RETRY | IB_QP_SQ_PSN |
					      IB_QP_MAX_QP_RD_ATOMIC);
}

/* Creates the registration QP on the port of @id, unless a working one exists. Takes reg_sem. */
int rds_reg_qp_setup(struct rds_dev *dev, struct rdma_cm_id *id)
{
	struct ib_qp_init_attr init = {
		.cap = { .max_send_wr = RDS_REG_QP_DEPTH, .max_recv_wr = 1, .max_send_sge = 1,
			 .max_recv_sge = 1 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	struct ib_qp *qp;
	int err;

	if (READ_ONCE(dev->reg_qp) && !READ_ONCE(dev->reg_qp_failed))
		return 0;
	guard(rwsem_write)(&dev->reg_sem);
	if (READ_ONCE(dev->removed) || (dev->reg_qp && !dev->reg_qp_failed))
		return 0;
	rds_reg_qp_destroy(dev);
	init.send_cq = ib_alloc_cq_any(dev->ib, NULL, RDS_REG_QP_DEPTH, IB_POLL_SOFTIRQ);
	if (IS_ERR(init.send_cq))
		return PTR_ERR(init.send_cq);
	init.recv_cq = init.send_cq;
	qp = ib_create_qp(dev->pd, &init);
	if (IS_ERR(qp)) {
		ib_free_cq(init.send_cq);
		return PTR_ERR(qp);
	}
	dev->reg_qp = qp;
	dev->reg_qp_failed = false;
	dev->reg_posted = 0;
	atomic64_set(&dev->reg_succeeded, 0);
	err = rds_reg_qp_connect(qp, id);
	if (err)
		rds_reg_qp_destroy(dev);
	return err;
}
