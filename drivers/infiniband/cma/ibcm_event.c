// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Handles ib_cm's events on a connection, and sends the RTU, MRA or REJ in response.
 *
 * The callback holds the id's handler_mutex. It never has ib_cm destroy the cm_id, because
 * cma_id_cleanup() does that.
 */
#include <rdma/ib_cache.h>
#include <rdma/ib_cm.h>

#include <common/cm_ext.h>
#include <compat/mra.h>

#include "event.h"
#include "ibcm.h"
#include "id.h"
#include "qp.h"

/* Move the id's QP to RTS. If that fails, ib_cm records the REJ that follows as qp_failed. */
int cma_ibcm_qp_to_rts(struct cma_id *id, const struct rdma_conn_param *param)
{
	int err = cma_modify_qp(id, IB_QPS_RTS, param);

	if (err)
		hawser_cm_set_reason(id->cm_id, CMA_WHY_QP_FAILED);
	return err;
}

/* Accept the peer's REP: move the QP to RTS, and send the RTU. */
int cma_ibcm_confirm(struct cma_id *id)
{
	return cma_ibcm_qp_to_rts(id, NULL) ?: ib_send_cm_rtu(id->cm_id, NULL, 0);
}

/* Have ib_cm reply to a retransmitted REQ or REP with an MRA. SIDR has no MRA. */
void cma_ibcm_prepare_mra(struct cma_id *id)
{
	if (!cma_is_ud(id))
		ib_prepare_cm_mra(id->cm_id);
}

int cma_ibcm_reject(struct cma_id *id, const void *data, u8 len, u8 reason)
{
	struct ib_cm_sidr_rep_param rep = {
		.status = IB_SIDR_REJECT,
		.private_data = data,
		.private_data_len = len,
	};

	if (cma_is_ud(id))
		return ib_send_cm_sidr_rep(id->cm_id, &rep);
	return ib_send_cm_rej(id->cm_id, reason, NULL, 0, data, len);
}

/*
 * Abort a connect in progress by sending a REJ with the reason "timeout", and record @reason. A
 * SIDR REQ cannot be withdrawn, so for UD this only records the failure.
 */
void cma_ibcm_abort(struct cma_id *id, enum cma_reason reason)
{
	__be64 guid = id->pub.device->node_guid;

	if (cma_is_ud(id)) {
		cma_fail(id, reason, -ETIMEDOUT);
		return;
	}
	hawser_cm_set_reason(id->cm_id, reason);
	ib_send_cm_rej(id->cm_id, IB_CM_REJ_TIMEOUT, &guid, sizeof(guid), NULL, 0);
}

/*
 * Handle a REP. If the id has a QP from rdma_create_qp(), complete the handshake and report
 * ESTABLISHED or CONNECT_ERROR. Otherwise report CONNECT_RESPONSE, and the consumer completes
 * it.
 */
static void cma_rep_handler(struct cma_id *id, const struct ib_cm_event *ib_event)
{
	const struct ib_cm_rep_event_param *rep = &ib_event->param.rep_rcvd;
	struct rdma_cm_event event = {
		.event = RDMA_CM_EVENT_CONNECT_RESPONSE,
		.param.conn = {
			.private_data = ib_event->private_data,
			.private_data_len = IB_CM_REP_PRIVATE_DATA_SIZE,
			.qp_num = rep->remote_qpn,
			.srq = rep->srq,
			.initiator_depth = rep->initiator_depth,
			.responder_resources = rep->responder_resources,
			.flow_control = rep->flow_control,
			.rnr_retry_count = rep->rnr_retry_count,
		},
		.ece = rep->ece,
	};

	if (!cma_allows(id, CMA_IN_CONNECT_RESPONSE))
		return;
	cma_ibcm_prepare_mra(id);
	if (READ_ONCE(id->pub.qp)) {
		event.status = cma_ibcm_confirm(id);
		event.event = event.status ? RDMA_CM_EVENT_CONNECT_ERROR :
					     RDMA_CM_EVENT_ESTABLISHED;
	}
	if (event.status) {
		cma_modify_qp_err(id);
		cma_ibcm_reject(id, NULL, 0, IB_CM_REJ_CONSUMER_DEFINED);
	}
	cma_report_event(id, &event);
}

static void cma_rej_handler(struct cma_id *id, const struct ib_cm_event *ib_event)
{
	struct rdma_cm_event event = {
		.event = RDMA_CM_EVENT_REJECTED,
		.status = ib_event->param.rej_rcvd.reason,
		.param.conn.private_data = ib_event->private_data,
		.param.conn.private_data_len = IB_CM_REJ_PRIVATE_DATA_SIZE,
	};

	/*
	 * After a final event the consumer may have destroyed the QP directly, so do not touch
	 * it.
	 */
	if (!cma_allows(id, CMA_IN_REJECTED))
		return;
	cma_modify_qp_err(id);
	cma_report_event(id, &event);
}

static void cma_sidr_rep_handler(struct cma_id *id, const struct ib_cm_event *ib_event)
{
	const struct ib_cm_sidr_rep_event_param *rep = &ib_event->param.sidr_rep_rcvd;
	struct rdma_cm_event event = {
		.event = RDMA_CM_EVENT_UNREACHABLE,
		.status = rep->status,
		.param.ud.private_data = ib_event->private_data,
		.param.ud.private_data_len = IB_CM_SIDR_REP_PRIVATE_DATA_SIZE,
	};
	struct rdma_ud_param *ud = &event.param.ud;

	if (cma_state(id) != CMA_CONNECTING)
		return;
	if (rep->status == IB_SIDR_SUCCESS) {
		event.status = cma_set_qkey(id, rep->qkey) ?:
			       ib_init_ah_attr_from_path(id->pub.device, id->pub.port_num,
							 &id->path, &ud->ah_attr, rep->sgid_attr);
		event.event = event.status ? RDMA_CM_EVENT_ADDR_ERROR : RDMA_CM_EVENT_ESTABLISHED;
		if (event.status)
			cma_fail(id, CMA_WHY_QP_FAILED, event.status);
		ud->qp_num = rep->qpn;
		ud->qkey = rep->qkey;
	}
	cma_report_event(id, &event);
	rdma_destroy_ah_attr(&ud->ah_attr);
}

/**
 * cma_ibcm_handler() - ib_cm's callback for every cm_id except a listener's
 * @cm_id: its context is the id. No reference is needed, because cma_id_cleanup() destroys
 *	@cm_id, which waits for this callback.
 * @event: the event
 *
 * Context: sleeps. Takes the id's handler_mutex.
 * Return: 0; or, in a direct call, -EAGAIN if it would have to wait.
 */
int cma_ibcm_handler(struct ib_cm_id *cm_id, const struct ib_cm_event *event)
{
	struct cma_id *id = cm_id->context;

	if (!hawser_cm_is_direct_call(cm_id))
		mutex_lock(&id->handler_mutex);
	else if (!id->direct || !mutex_trylock(&id->handler_mutex))
		return -EAGAIN;
	switch (event->event) {
	case IB_CM_REQ_ERROR:
	case IB_CM_SIDR_REQ_ERROR:
	case IB_CM_REP_ERROR:
		cma_report_status(id, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
		break;
	case IB_CM_REP_RECEIVED:
		cma_rep_handler(id, event);
		break;
	case IB_CM_REJ_RECEIVED:
		cma_rej_handler(id, event);
		break;
	case IB_CM_SIDR_REP_RECEIVED:
		cma_sidr_rep_handler(id, event);
		break;
	case IB_CM_RTU_RECEIVED:
	case IB_CM_USER_ESTABLISHED:
		cma_report_status(id, RDMA_CM_EVENT_ESTABLISHED, 0);
		break;
	case IB_CM_DREQ_RECEIVED:
	case IB_CM_DREP_RECEIVED:
		cma_report_status(id, RDMA_CM_EVENT_DISCONNECTED, 0);
		break;
	case IB_CM_DREQ_ERROR:
		cma_report_status(id, RDMA_CM_EVENT_DISCONNECTED, -ETIMEDOUT);
		break;
	case IB_CM_TIMEWAIT_EXIT:
		cma_report_status(id, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
		break;
	default:
		/* An MRA or a LAP, for which rdma_cm has no event. */
		break;
	}
	mutex_unlock(&id->handler_mutex);
	return 0;
}
