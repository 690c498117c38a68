// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The consumer's calls on an id that already has a path. Each takes the id's lock and none
 * sleeps, so all can be called in any context. The calls that send return 0; -EINVAL for the
 * wrong state, too much private data or a removed adapter; or -ENOMEM.
 */
#include <compat/mra.h>

#include "apply.h"
#include "av.h"
#include "fsm.h"
#include "id.h"
#include "keepalive.h"
#include "peer.h"
#include "qp_attr.h"
#include "wire.h"

/* Send a message that has no fields but its private data. */
static int cm_send_plain(struct ib_cm_id *cm_id, enum cm_input input, enum cm_type type,
			 const void *data, u8 len)
{
	union cm_mad mad;
	struct cm_input_args args = { .mad = &mad };

	return cm_wire_start(&mad, type, data, len) ?:
	       cm_lock_and_apply(to_cm_id(cm_id), input, &args);
}

/**
 * ib_send_cm_rep() - accept a REQ
 * @cm_id: the id that was reported with the REQ
 * @param: the local QP and its parameters
 *
 * Return: 0 or an error, which changes nothing.
 */
int ib_send_cm_rep(struct ib_cm_id *cm_id, struct ib_cm_rep_param *param)
{
	struct ib_device *ib = cm_id->device;
	struct cm_id *id = to_cm_id(cm_id);
	union cm_mad mad;
	struct cm_input_args args = { .mad = &mad, .local_qpn = param->qp_num & IB_QPN_MASK };
	unsigned long flags;
	int err;

	err = cm_wire_start(&mad, CM_REP, param->private_data, param->private_data_len);
	if (err)
		return err;

	spin_lock_irqsave(&id->lock, flags);
	cm_wire_put_rep(&mad, param, id->qp_params.qp_type, ib->node_guid,
			ib->attrs.local_ca_ack_delay);
	if (id->qp_params.mtu_lowered)
		cm_wire_put_lower_mtu(&mad, id->qp_params.mtu);
	else if (id->qp_params.takes_bundles)
		cm_wire_put_takes_bundles(&mad, cm_id->local_id);
	err = cm_apply(id, CM_IN_SEND_REP, &args);
	if (!err) {
		id->qp_params.local_qpn = args.local_qpn;
		id->qp_params.rq_psn = IBA_GET(CM_REP_STARTING_PSN, &mad.rep);
		id->qp_params.initiator_depth = param->initiator_depth;
		id->qp_params.responder_resources = param->responder_resources;
	}
	spin_unlock_irqrestore(&id->lock, flags);
	return err;
}

/**
 * ib_send_cm_rtu() - confirm a REP, which establishes the connection
 * @cm_id: an id that has received a REP
 * @private_data: data for the peer; also sent with every retransmit
 * @private_data_len: its length
 *
 * Return: 0 or an error, which changes nothing.
 */
int ib_send_cm_rtu(struct ib_cm_id *cm_id, const void *private_data, u8 private_data_len)
{
	return cm_send_plain(cm_id, CM_IN_SEND_RTU, CM_RTU, private_data, private_data_len);
}

/**
 * ib_send_cm_dreq() - start to disconnect
 * @cm_id: an established id
 * @private_data: data for the peer
 * @private_data_len: its length
 *
 * Return: 0 or an error. If the DREQ cannot be sent, the id enters timewait and gets
 * IB_CM_DREQ_ERROR, because many callers ignore the result and wait for an event.
 */
int ib_send_cm_dreq(struct ib_cm_id *cm_id, const void *private_data, u8 private_data_len)
{
	struct cm_id *id = to_cm_id(cm_id);
	union cm_mad mad;
	struct cm_input_args args = { .mad = &mad }, gone_args = { .status = IB_WC_GENERAL_ERR };
	unsigned long flags;
	int err;

	err = cm_wire_start(&mad, CM_DREQ, private_data, private_data_len);
	if (err)
		return err;

	spin_lock_irqsave(&id->lock, flags);
	cm_wire_put_dreq(&mad, id->qp_params.remote_qpn);
	err = cm_apply(id, CM_IN_SEND_DREQ, &args);
	if (err && cm_id->state == IB_CM_ESTABLISHED)
		cm_apply(id, CM_IN_PEER_GONE, &gone_args);
	spin_unlock_irqrestore(&id->lock, flags);
	return err;
}

/**
 * ib_send_cm_drep() - respond to a DREQ
 * @cm_id: an id that has received a DREQ
 * @private_data: data for the peer; also sent with every retransmit
 * @private_data_len: its length
 *
 * Return: 0 or an error. The id enters timewait even if the DREP cannot be sent.
 */
int ib_send_cm_drep(struct ib_cm_id *cm_id, const void *private_data, u8 private_data_len)
{
	return cm_send_plain(cm_id, CM_IN_SEND_DREP, CM_DREP, private_data, private_data_len);
}

/**
 * ib_send_cm_rej() - reject a REQ or REP, or withdraw our own
 * @cm_id: an id in any state of the handshake
 * @reason: the reject code
 * @ari: the additional reject information for @reason, or NULL
 * @ari_length: its length
 * @private_data: data for the peer
 * @private_data_len: its length
 *
 * Return: 0 or an error. The handshake ends even if the REJ cannot be sent.
 */
int ib_send_cm_rej(struct ib_cm_id *cm_id, enum ib_cm_rej_reason reason, void *ari, u8 ari_length,
		   const void *private_data, u8 private_data_len)
{
	union cm_mad mad;
	struct cm_input_args args = { .mad = &mad };

	return cm_wire_start(&mad, CM_REJ, private_data, private_data_len) ?:
	       cm_wire_put_rej(&mad, reason, ari, ari_length) ?:
	       cm_lock_and_apply(to_cm_id(cm_id), CM_IN_SEND_REJ, &args);
}

/* With @delay, the MRA is only saved, and sent if a duplicate comes. An error changes nothing. */
static int cm_mra(struct ib_cm_id *cm_id, u8 service_timeout, bool delay, const void *private_data,
		  u8 private_data_len)
{
	struct cm_id *id = to_cm_id(cm_id);
	union cm_mad mad;
	struct cm_input_args args = { .mad = &mad };
	unsigned long flags;
	int err;

	err = cm_wire_start(&mad, CM_MRA, private_data, private_data_len);
	if (err)
		return err;

	spin_lock_irqsave(&id->lock, flags);
	cm_wire_put_mra(&mad, cm_fsm_subject(cm_id->state), service_timeout);
	err = cm_apply(id, delay ? CM_IN_ARM_MRA : CM_IN_SEND_MRA, &args);
	spin_unlock_irqrestore(&id->lock, flags);
	return err;
}

#ifdef HAVE_IB_PREPARE_CM_MRA
/**
 * ib_prepare_cm_mra() - send an MRA if the peer retransmits before we respond
 * @cm_id: an id that has yet to respond to a REQ, REP or LAP
 *
 * Return: 0 or an error, which changes nothing.
 */
int ib_prepare_cm_mra(struct ib_cm_id *cm_id)
{
	return cm_mra(cm_id, HAWSER_MRA_TIMEOUT, true, NULL, 0);
}
#else
/**
 * ib_send_cm_mra() - ask the peer to wait longer for our response
 * @cm_id: an id that has yet to respond to a REQ, REP or LAP
 * @service_timeout: how long, as a timeout field; with IB_CM_MRA_FLAG_DELAY the MRA is sent
 *	only if the peer retransmits
 * @private_data: data for the peer; also sent with every retransmit
 * @private_data_len: its length
 *
 * Return: 0 or an error, which changes nothing.
 */
int ib_send_cm_mra(struct ib_cm_id *cm_id, u8 service_timeout, const void *private_data,
		   u8 private_data_len)
{
	return cm_mra(cm_id, service_timeout, service_timeout & IB_CM_MRA_FLAG_DELAY, private_data,
		      private_data_len);
}
#endif

/**
 * ib_send_cm_sidr_rep() - respond to a SIDR REQ
 * @cm_id: the id that was reported with the SIDR REQ
 * @param: the status and, for success, the QP
 *
 * Return: 0 or an error. The id becomes idle even if the SIDR REP cannot be sent.
 */
int ib_send_cm_sidr_rep(struct ib_cm_id *cm_id, struct ib_cm_sidr_rep_param *param)
{
	union cm_mad mad;
	struct cm_input_args args = {
		.mad = &mad,
		.reason = param->status == IB_SIDR_SUCCESS ? CM_WHY_NONE : CM_WHY_CONSUMER_REJECT,
	};

	return cm_wire_start(&mad, CM_SIDR_REP, param->private_data, param->private_data_len) ?:
	       cm_wire_put_sidr_rep(&mad, param, cm_id->service_id) ?:
	       cm_lock_and_apply(to_cm_id(cm_id), CM_IN_SEND_SIDR_REP, &args);
}

/* Make the alternate path the one that the id's messages take. */
static int cm_migrate(struct cm_id *id)
{
	if (id->pub.state != IB_CM_ESTABLISHED || !id->alt_av ||
	    cm_lap_apply(id, CM_LAP_IN_PATH_MIG))
		return -EINVAL;

	cm_keepalive_remove(id);
	atomic_dec(&id->av.peer->connections);
	cm_av_clear(&id->av);
	cm_av_copy(&id->av, id->alt_av);
	atomic_inc(&id->av.peer->connections);
	cm_keepalive_add(id);
	return 0;
}

/**
 * ib_cm_notify() - tell the CM about an event of the id's QP
 * @cm_id: the id
 * @event: IB_EVENT_COMM_EST, which establishes the connection as an RTU would; or
 *	IB_EVENT_PATH_MIG, which moves the id's messages to the alternate path
 *
 * Return: 0, -EISCONN if the connection was already established, or -EINVAL.
 */
int ib_cm_notify(struct ib_cm_id *cm_id, enum ib_event_type event)
{
	struct cm_id *id = to_cm_id(cm_id);
	struct cm_input_args args = {};
	unsigned long flags;
	int err = -EINVAL;

	spin_lock_irqsave(&id->lock, flags);
	if (event == IB_EVENT_PATH_MIG)
		err = cm_migrate(id);
	else if (event == IB_EVENT_COMM_EST && cm_id->state == IB_CM_ESTABLISHED)
		err = -EISCONN;
	else if (event == IB_EVENT_COMM_EST)
		err = cm_apply(id, CM_IN_COMM_EST, &args);
	spin_unlock_irqrestore(&id->lock, flags);
	return err;
}
