// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The attributes for a QP's transitions to INIT, RTR and RTS, from the id's QP parameters and
 * paths. Each helper runs under the id's lock, and returns the mask of what it has set.
 */
#include <common/cm_ext.h>

#include "fsm.h"
#include "id.h"
#include "peer.h"
#include "port.h"
#include "qp_attr.h"

static int cm_attr_init(const struct cm_id *id, struct ib_qp_attr *attr)
{
	u64 can_flush = IB_DEVICE_FLUSH_GLOBAL | IB_DEVICE_FLUSH_PERSISTENT;

	attr->port_num = id->av.peer->port->num;
	attr->pkey_index = id->av.pkey_index;
	attr->qp_access_flags = IB_ACCESS_REMOTE_WRITE;
	if (id->qp_params.responder_resources) {
		attr->qp_access_flags |= IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC;
		if (id->pub.device->attrs.device_cap_flags & can_flush)
			attr->qp_access_flags |= IB_ACCESS_FLUSH_GLOBAL |
						 IB_ACCESS_FLUSH_PERSISTENT;
	}
	return IB_QP_STATE | IB_QP_PORT | IB_QP_PKEY_INDEX | IB_QP_ACCESS_FLAGS;
}

static int cm_attr_alternate(const struct cm_id *id, struct ib_qp_attr *attr)
{
	attr->alt_ah_attr = id->alt_av->ah;
	attr->alt_port_num = id->alt_av->peer->port->num;
	attr->alt_pkey_index = id->alt_av->pkey_index;
	attr->alt_timeout = id->alt_av->ack_timeout;
	return IB_QP_ALT_PATH;
}

static int cm_attr_rtr(const struct cm_id *id, struct ib_qp_attr *attr)
{
	int mask = IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN;
	const struct cm_qp_params *qp_params = &id->qp_params;

	attr->ah_attr = id->av.ah;
	if (attr->ah_attr.type == RDMA_AH_ATTR_TYPE_IB && qp_params->data_dlid &&
	    qp_params->data_dlid != be16_to_cpu(IB_LID_PERMISSIVE))
		rdma_ah_set_dlid(&attr->ah_attr, qp_params->data_dlid);
	attr->path_mtu = qp_params->mtu;
	attr->dest_qp_num = qp_params->remote_qpn;
	attr->rq_psn = qp_params->rq_psn;

	if (qp_params->qp_type == IB_QPT_RC || qp_params->qp_type == IB_QPT_XRC_TGT) {
		attr->max_dest_rd_atomic = qp_params->responder_resources;
		attr->min_rnr_timer = 0;
		mask |= IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER;
	}
	return id->alt_av ? mask | cm_attr_alternate(id, attr) : mask;
}

static int cm_attr_rts(const struct cm_id *id, struct ib_qp_attr *attr)
{
	const struct cm_qp_params *qp_params = &id->qp_params;
	int mask = 0;

	if (id->alt_av) {
		attr->path_mig_state = IB_MIG_REARM;
		mask |= IB_QP_PATH_MIG_STATE;
	}
	/* After a LAP or a migration the QP is running, and needs only its new path. */
	if (id->pub.lap_state != IB_CM_LAP_UNINIT)
		return mask | cm_attr_alternate(id, attr);

	attr->sq_psn = qp_params->sq_psn;
	mask |= IB_QP_STATE | IB_QP_SQ_PSN;
	if (qp_params->qp_type != IB_QPT_UC) {
		attr->timeout = id->av.ack_timeout;
		mask |= IB_QP_TIMEOUT;
	}
	if (qp_params->qp_type == IB_QPT_RC || qp_params->qp_type == IB_QPT_XRC_INI) {
		attr->retry_cnt = qp_params->retry_count;
		attr->rnr_retry = qp_params->rnr_retry_count;
		attr->max_rd_atomic = qp_params->initiator_depth;
		mask |= IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC;
	}
	return mask;
}

/**
 * ib_cm_init_qp_attr() - get the attributes for the next ib_modify_qp() of the id's QP
 * @cm_id: an id that is connecting or established; for RTR and RTS, one that knows the peer's
 *	QP
 * @qp_attr: the caller sets qp_state to the QP's next state. The address attributes that are
 *	returned borrow the id's references to their GIDs.
 * @qp_attr_mask: set to the attributes that were filled in
 *
 * Context: Any. Takes the id's lock.
 * Return: 0 or -EINVAL.
 */
int ib_cm_init_qp_attr(struct ib_cm_id *cm_id, struct ib_qp_attr *qp_attr, int *qp_attr_mask)
{
	struct cm_id *id = to_cm_id(cm_id);
	unsigned long flags;
	bool knows_peer;
	int mask = 0;

	spin_lock_irqsave(&id->lock, flags);
	knows_peer = cm_fsm_knows_peer(cm_id->state);
	if (qp_attr->qp_state == IB_QPS_INIT && (knows_peer || cm_fsm_connecting(cm_id->state)))
		mask = cm_attr_init(id, qp_attr);
	else if (qp_attr->qp_state == IB_QPS_RTR && knows_peer)
		mask = cm_attr_rtr(id, qp_attr);
	else if (qp_attr->qp_state == IB_QPS_RTS && knows_peer)
		mask = cm_attr_rts(id, qp_attr);
	spin_unlock_irqrestore(&id->lock, flags);

	if (!mask)
		return -EINVAL;
	*qp_attr_mask = mask;
	return 0;
}

/**
 * hawser_cm_lower_mtu() - connect with a lower path MTU than the REQ has, if its sender can
 * @cm_id: an id that has received a REQ, and whose QP has not been given its MTU yet
 * @mtu: the MTU
 *
 * Context: Process context. Takes the id's lock.
 * Return: false if the sender is not Hawser. The REQ's MTU then stays.
 */
bool hawser_cm_lower_mtu(struct ib_cm_id *cm_id, u8 mtu)
{
	struct cm_id *id = to_cm_id(cm_id);
	bool may;

	spin_lock_irq(&id->lock);
	may = id->qp_params.may_lower_mtu;
	if (may) {
		id->qp_params.mtu = mtu;
		id->qp_params.mtu_lowered = true;
	}
	spin_unlock_irq(&id->lock);
	return may;
}
EXPORT_SYMBOL_NS(hawser_cm_lower_mtu, HAWSER_NS);
