// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The modify_qp and query_qp verbs. modify_qp checks and allocates first, and then changes the QP
 * under its lock, so a call that fails changes nothing. An alternate path is accepted, and never
 * used.
 */
#include <linux/etherdevice.h>

#include "device.h"
#include "fsm.h"
#include "path.h"
#include "port.h"
#include "qp.h"
#include "req.h"
#include "resp.h"
#include "tx.h"
#include "verbs.h"
#include "wire.h"

#define SHCA_TIMER_MAX	31
#define SHCA_RETRY_MAX	7

static bool shca_attr_in_range(const struct shca_dev *dev, const struct ib_qp_attr *attr, int mask)
{
	return !(mask & IB_QP_PORT && !rdma_is_port_valid(&dev->ib, attr->port_num)) &&
	       !(mask & IB_QP_PKEY_INDEX && attr->pkey_index >= shca_pkey_tbl_len(dev)) &&
	       !(mask & IB_QP_PATH_MTU &&
		 (!attr->path_mtu || attr->path_mtu > shca_dev_max_mtu(dev))) &&
	       !(mask & IB_QP_TIMEOUT && attr->timeout > SHCA_TIMER_MAX) &&
	       !(mask & IB_QP_MIN_RNR_TIMER && attr->min_rnr_timer > SHCA_TIMER_MAX) &&
	       !(mask & IB_QP_MAX_QP_RD_ATOMIC && attr->max_rd_atomic > SHCA_MAX_RD_ATOMIC) &&
	       !(mask & IB_QP_MAX_DEST_RD_ATOMIC &&
		 attr->max_dest_rd_atomic > dev->profile.max_rd_atomic);
}

/* The retry counts have 3 bits. Programs pass larger values to mean the maximum, so clamp them. */
static void shca_attr_apply(struct shca_qp_attr *ours, const struct ib_qp_attr *attr, int mask)
{
	if (mask & IB_QP_ACCESS_FLAGS)
		ours->access = attr->qp_access_flags;
	if (mask & IB_QP_PKEY_INDEX)
		ours->pkey_index = attr->pkey_index;
	if (mask & IB_QP_QKEY)
		ours->qkey = attr->qkey;
	if (mask & IB_QP_PATH_MTU)
		ours->mtu_shift = shca_mtu_shift(attr->path_mtu);
	if (mask & IB_QP_DEST_QPN)
		WRITE_ONCE(ours->dest_qpn, attr->dest_qp_num & SHCA_24_BITS);
	if (mask & IB_QP_TIMEOUT)
		ours->timeout = attr->timeout;
	if (mask & IB_QP_RETRY_CNT)
		ours->retry_cnt = min(attr->retry_cnt, SHCA_RETRY_MAX);
	if (mask & IB_QP_RNR_RETRY)
		ours->rnr_retry = min(attr->rnr_retry, SHCA_RETRY_MAX);
	if (mask & IB_QP_MIN_RNR_TIMER)
		ours->min_rnr_timer = attr->min_rnr_timer;
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		ours->max_rd_atomic = attr->max_rd_atomic;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		ours->max_dest_rd_atomic = attr->max_dest_rd_atomic;
}

/* What modify_qp prepares before it takes the QP's lock, because preparing it may sleep or fail. */
struct shca_qp_modify_res {
	struct shca_port *port;	/* That of the path, or else IB_QP_PORT, or NULL */
	struct shca_path path;
	struct shca_resp_res *resources;
	u32 res_slots;
};

static bool shca_state_is_stopped(enum ib_qp_state state)
{
	return state == IB_QPS_RESET || state == IB_QPS_ERR;
}

/* Whether a driver that caches the QP's state would give its firmware the wrong command. */
static bool shca_qp_state_is_stale(const struct shca_qp *qp, const struct ib_qp_attr *attr,
				   int mask, enum ib_qp_state wanted)
{
	return shca_has_quirk(qp->dev, SHCA_QUIRK_CACHED_QP_STATE) &&
	       !shca_state_is_stopped(wanted) &&
	       qp->state != (mask & IB_QP_CUR_STATE ? attr->cur_qp_state : qp->cached_state);
}

static bool shca_profile_refuses_path(const struct shca_port *port, const struct ib_qp_attr *attr,
				      int mask)
{
	if (shca_has_quirk(port->dev, SHCA_QUIRK_CHECKS_PATH_MTU) && mask & IB_QP_PATH_MTU &&
	    attr->path_mtu > shca_port_mtu(port))
		return true;
	return shca_has_quirk(port->dev, SHCA_QUIRK_NEEDS_DMAC) && mask & IB_QP_AV &&
	       is_zero_ether_addr(attr->ah_attr.roce.dmac);
}

static int shca_qp_modify_locked(struct shca_qp *qp, const struct ib_qp_attr *attr, int mask,
				 struct shca_qp_modify_res *res)
{
	enum ib_qp_state state = mask & IB_QP_STATE ? attr->qp_state : qp->state;
	enum shca_input input = shca_fsm_modify_input(state);

	/* Check the table first: ib_modify_qp_is_ok() indexes an array with @state, unchecked. */
	if (!shca_fsm_edge(qp->state, input) ||
	    !ib_modify_qp_is_ok(qp->state, state, qp->ib->qp_type, mask) ||
	    shca_qp_state_is_stale(qp, attr, mask, state) ||
	    shca_profile_refuses_path(res->port ?: qp->port, attr, mask))
		return -EINVAL;
	if (shca_has_fault(qp->dev, SHCA_FAULT_FATAL) && !shca_state_is_stopped(state))
		return -EIO;
	if (res->resources && !qp->resp.resources) {
		swap(qp->resp.resources, res->resources);
		qp->resp.res_slots = res->res_slots;
	} else if (res->res_slots > qp->resp.res_slots) {
		return -EINVAL;
	}

	shca_attr_apply(&qp->attr, attr, mask);
	if (res->port && !shca_qp_is_special(qp))
		WRITE_ONCE(qp->port, res->port);
	if (mask & IB_QP_AV)
		qp->attr.path = res->path;
	if (mask & IB_QP_RQ_PSN)
		qp->resp.epsn = attr->rq_psn;
	if (mask & IB_QP_SQ_PSN)
		shca_req_init(qp, attr->sq_psn);
	if (state != qp->state)
		qp->report_drained = mask & IB_QP_EN_SQD_ASYNC_NOTIFY && attr->en_sqd_async_notify;
	if (input == SHCA_IN_TO_RESET)
		shca_qp_reset(qp);
	else
		shca_qp_apply(qp, input);
	qp->cached_state = state;
	return 0;
}

static int shca_modify_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask,
			  struct ib_udata *udata)
{
	struct shca_qp *qp = to_shca_qp(ib);
	struct shca_qp_modify_res res = {};
	int err;

	if (mask & ~IB_QP_ATTR_STANDARD_BITS)
		return -EOPNOTSUPP;
	if (!shca_attr_in_range(qp->dev, attr, mask))
		return -EINVAL;
	if (mask & IB_QP_PORT)
		res.port = to_shca_port(ib->device, attr->port_num);
	if (mask & IB_QP_AV) {
		res.port = to_shca_port(ib->device, rdma_ah_get_port_num(&attr->ah_attr));
		err = shca_path_from_attr(res.port, &res.path, &attr->ah_attr);
		if (err)
			return err;
	}
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC) {
		res.res_slots = roundup_pow_of_two(attr->max_dest_rd_atomic ?: 1);
		res.resources = kcalloc(res.res_slots, sizeof(*res.resources),
					GFP_KERNEL_ACCOUNT);
		if (!res.resources)
			return -ENOMEM;
	}

	shca_firmware_command(qp->dev);
	spin_lock_bh(&qp->lock);
	err = shca_qp_modify_locked(qp, attr, mask, &res);
	spin_unlock_bh(&qp->lock);
	kfree(res.resources);
	/*
	 * Run a tx pass now: a consumer that moves a QP to ERR expects its queues flushed on
	 * return.
	 */
	if (!err && READ_ONCE(qp->state) >= IB_QPS_RTS)
		shca_qp_tx_now(qp);
	return err;
}

static int shca_query_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask,
			 struct ib_qp_init_attr *init)
{
	struct shca_qp *qp = to_shca_qp(ib);
	const struct shca_qp_attr *ours = &qp->attr;

	shca_firmware_command(qp->dev);
	spin_lock_bh(&qp->lock);
	qp->cached_state = qp->state;
	*attr = (struct ib_qp_attr) {
		.qp_state = qp->state,
		.cur_qp_state = qp->state,
		.path_mtu = ours->mtu_shift ? ours->mtu_shift - shca_mtu_shift(0) :
					      shca_port_mtu(qp->port),
		.path_mig_state = IB_MIG_MIGRATED,
		.qkey = ours->qkey,
		.rq_psn = qp->resp.epsn & SHCA_24_BITS,
		.sq_psn = qp->req.snd_max & SHCA_24_BITS,
		.dest_qp_num = ours->dest_qpn,
		.qp_access_flags = ours->access,
		.pkey_index = ours->pkey_index,
		.sq_draining = qp->draining,
		.max_rd_atomic = ours->max_rd_atomic,
		.max_dest_rd_atomic = ours->max_dest_rd_atomic,
		.min_rnr_timer = ours->min_rnr_timer,
		.port_num = qp->port->num,
		.timeout = ours->timeout,
		.retry_cnt = ours->retry_cnt,
		.rnr_retry = ours->rnr_retry,
	};
	shca_qp_get_cap(qp, &attr->cap);
	shca_path_to_attr(qp->port, &ours->path, &attr->ah_attr);
	*init = (struct ib_qp_init_attr) {
		.qp_context = ib->qp_context,
		.send_cq = ib->send_cq,
		.recv_cq = ib->recv_cq,
		.srq = ib->srq,
		.cap = attr->cap,
		.sq_sig_type = qp->sq.signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.qp_type = ib->qp_type,
		.port_num = qp->port->num,
	};
	spin_unlock_bh(&qp->lock);
	return 0;
}

const struct ib_device_ops shca_qp_attr_ops = {
	.modify_qp = shca_modify_qp,
	.query_qp = shca_query_qp,
};
