// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The registration QP: one RC QP for each device, which executes the REG_MR and LOCAL_INV work
 * requests of all MRs. It is connected to itself and sends no packet.
 */
#include <rdma/ib_cache.h>

#include "device.h"
#include "reg_qp.h"

struct rds_reg_wait {
	struct ib_cqe cqe;
	struct completion done;
	enum ib_wc_status status;
};

static void rds_reg_qp_wr_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rds_reg_wait *wait = container_of(wc->wr_cqe, struct rds_reg_wait, cqe);

	wait->status = wc->status;
	complete(&wait->done);
}

/*
 * Posts @wr and waits for its completion. The caller holds reg_sem. Returns 0; the driver's error
 * if it refuses the post; or -EIO.
 */
int rds_reg_qp_post_wait(struct rds_dev *dev, struct ib_send_wr *wr)
{
	struct rds_reg_wait wait = { { rds_reg_qp_wr_done },
				     COMPLETION_INITIALIZER_ONSTACK(wait.done) };
	int err;

	lockdep_assert_held(&dev->reg_sem);
	if (!dev->reg_qp)
		return -EIO;
	wr->wr_cqe = &wait.cqe;
	/* rdmavt ignores IB_SIGNAL_ALL_WR for these two operations. */
	wr->send_flags = IB_SEND_SIGNALED;
	down(&dev->reg_sq_space);
	err = ib_post_send(dev->reg_qp, wr, NULL);
	if (!err)
		wait_for_completion(&wait.done);
	up(&dev->reg_sq_space);
	if (!err && !wait.status)
		return 0;
	WRITE_ONCE(dev->reg_qp_failed, true);
	return err ?: -EIO;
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
	if (dev->removed || (dev->reg_qp && !dev->reg_qp_failed))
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
	err = rds_reg_qp_connect(qp, id);
	if (err)
		rds_reg_qp_destroy(dev);
	return err;
}
