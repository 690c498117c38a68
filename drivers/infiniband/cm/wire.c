// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Encode, check and decode CM messages. Pure: no locks, allocation or I/O.
 *
 * A message is built in three steps: cm_wire_start(), the cm_wire_put_*() of
 * its type, and cm_wire_set_ids() or cm_wire_set_response_ids(). The cm_wire_get_*()
 * functions expect a message that has passed cm_wire_check().
 */
#include <linux/errno.h>
#include <linux/string.h>

#include "wire.h"

/* The REQ's transport service type, and its extension. */
#define CM_TRANSPORT_RC		0
#define CM_TRANSPORT_UC		1
#define CM_TRANSPORT_EXTENDED	3
#define CM_EXTENDED_XRC		1

/*
 * A ping is a SIDR REQ for this service, which every CM rejects without a consumer: none can
 * choose a service ID with this top byte. The SIDR REP is the pong. Its request ID is 0, which
 * no id has.
 */
#define CM_PING_SERVICE		cpu_to_be64(0x02ffffffffffffffULL)

static_assert(sizeof(union cm_mad) == IB_MGMT_MAD_SIZE);

#define CM_TYPE_NAME(id, name) [CM_##id] = name,
#define CM_TYPE_PRIVATE(id, name) [CM_##id] = IB_CM_##id##_PRIVATE_DATA_SIZE,

static const char *const cm_type_names[] = { CM_TYPES(CM_TYPE_NAME) [CM_NO_TYPE] = "-" };

/* Private data is the last field of every message, so its size also gives its offset. */
static const u8 cm_private_sizes[] = { CM_TYPES(CM_TYPE_PRIVATE) };

const char *cm_type_name(enum cm_type type)
{
	return cm_type_names[type];
}

enum cm_type cm_wire_type(const union cm_mad *mad)
{
	u16 index = be16_to_cpu(mad->hdr.attr_id) - be16_to_cpu(CM_REQ_ATTR_ID);

	return index < CM_NR_TYPES ? index : CM_NO_TYPE;
}

/**
 * cm_wire_check() - decide whether a received MAD is safe to decode
 * @mad: the whole receive buffer
 * @len: how much of it arrived
 *
 * Return: why to drop it, or CM_WHY_NONE.
 */
enum cm_reason cm_wire_check(const union cm_mad *mad, size_t len)
{
	bool valid = true;

	if (len < sizeof(*mad))
		return CM_WHY_SHORT_MAD;

	switch (cm_wire_type(mad)) {
	case CM_NO_TYPE:
		return CM_WHY_UNKNOWN_ATTR;
	case CM_MRA:
		valid = IBA_GET(CM_MRA_MESSAGE_MRAED, &mad->mra) <= CM_ABOUT_OTHER;
		break;
	case CM_REJ:
		valid = IBA_GET(CM_REJ_MESSAGE_REJECTED, &mad->rej) <= CM_ABOUT_OTHER &&
			IBA_GET(CM_REJ_REJECTED_INFO_LENGTH, &mad->rej) <= IB_CM_REJ_ARI_LENGTH;
		break;
	case CM_SIDR_REP:
		valid = IBA_GET(CM_SIDR_REP_ADDITIONAL_INFORMATION_LENGTH, &mad->sidr_rep) <=
			IB_CM_SIDR_REP_INFO_LENGTH;
		break;
	default:
		break;
	}
	return valid ? CM_WHY_NONE : CM_WHY_MALFORMED;
}

void *cm_wire_private(union cm_mad *mad)
{
	return (u8 *)(mad + 1) - cm_private_sizes[cm_wire_type(mad)];
}

/* Make @mad an empty message of @type. Fails if the private data does not fit. */
int cm_wire_start(union cm_mad *mad, enum cm_type type, const void *data, u8 len)
{
	memset(mad, 0, sizeof(*mad));
	mad->hdr.base_version = IB_MGMT_BASE_VERSION;
	mad->hdr.mgmt_class = IB_MGMT_CLASS_CM;
	mad->hdr.class_version = CM_CLASS_VERSION;
	mad->hdr.method = IB_MGMT_METHOD_SEND;
	mad->hdr.attr_id = cpu_to_be16(be16_to_cpu(CM_REQ_ATTR_ID) + type);

	if (!data)
		return 0;
	if (len > cm_private_sizes[type])
		return -EINVAL;
	memcpy(cm_wire_private(mad), data, len);
	return 0;
}

void cm_wire_set_ids(union cm_mad *mad, const struct cm_wire_ids *ids)
{
	mad->hdr.tid = ids->tid;

	switch (cm_wire_type(mad)) {
	case CM_REQ:
	case CM_SIDR_REQ:
		mad->ids.sender = ids->local_id;
		break;
	case CM_SIDR_REP:
		/* Its only ID is the request's. */
		mad->ids.sender = ids->remote_id;
		break;
	default:
		mad->ids.sender = ids->local_id;
		mad->ids.receiver = ids->remote_id;
	}
}

/* Set the TID and the communication IDs of @mad from @request, for a response without an id. */
void cm_wire_set_response_ids(union cm_mad *mad, const union cm_mad *request)
{
	enum cm_type type = cm_wire_type(request);
	struct cm_wire_ids ids = {
		.tid = request->hdr.tid,
		.remote_id = request->ids.sender,
	};

	if (type != CM_REQ && type != CM_SIDR_REQ)
		ids.local_id = request->ids.receiver;
	cm_wire_set_ids(mad, &ids);
}

void cm_wire_reject_rep(union cm_mad *mad, const union cm_mad *rep, enum ib_cm_rej_reason code)
{
	cm_wire_start(mad, CM_REJ, NULL, 0);
	cm_wire_put_rej(mad, code, NULL, 0);
	cm_wire_put_rej_subject(mad, CM_ABOUT_REP);
	cm_wire_set_response_ids(mad, rep);
}

/* Make @mad the REJ for a REQ, or for a SIDR REQ the SIDR REP whose status is closest to @code. */
void cm_wire_reject_request(union cm_mad *mad, const union cm_mad *request,
			    enum ib_cm_rej_reason code)
{
	struct ib_cm_sidr_rep_param sidr = {
		.status = code == IB_CM_REJ_INVALID_SERVICE_ID ? IB_SIDR_UNSUPPORTED :
								 IB_SIDR_NO_QP,
	};

	if (cm_wire_type(request) == CM_REQ) {
		cm_wire_start(mad, CM_REJ, NULL, 0);
		cm_wire_put_rej(mad, code, NULL, 0);
	} else {
		cm_wire_start(mad, CM_SIDR_REP, NULL, 0);
		cm_wire_put_sidr_rep(mad, &sidr, cm_wire_service_id(request));
	}
	cm_wire_set_response_ids(mad, request);
}

/*
 * The alternate path of a REQ has the layout of the primary, 44 bytes later. Adding that to the
 * message pointer lets the accessors of the primary path serve both.
 */
#define CM_REQ_ALTERNATE_SHIFT	44

static void cm_put_path(struct cm_req_msg *view, const struct cm_wire_path *path)
{
	*IBA_GET_MEM_PTR(CM_REQ_PRIMARY_LOCAL_PORT_GID, view) = path->local_gid;
	*IBA_GET_MEM_PTR(CM_REQ_PRIMARY_REMOTE_PORT_GID, view) = path->remote_gid;
	IBA_SET(CM_REQ_PRIMARY_LOCAL_PORT_LID, view, path->local_lid);
	IBA_SET(CM_REQ_PRIMARY_REMOTE_PORT_LID, view, path->remote_lid);
	IBA_SET(CM_REQ_PRIMARY_SUBNET_LOCAL, view, path->subnet_local);
	IBA_SET(CM_REQ_PRIMARY_LOCAL_ACK_TIMEOUT, view, path->ack_timeout);
	IBA_SET(CM_REQ_PRIMARY_SL, view, path->sl);
	IBA_SET(CM_REQ_PRIMARY_HOP_LIMIT, view, path->hop_limit);
	IBA_SET(CM_REQ_PRIMARY_TRAFFIC_CLASS, view, path->traffic_class);
	IBA_SET(CM_REQ_PRIMARY_PACKET_RATE, view, path->rate);
	IBA_SET(CM_REQ_PRIMARY_FLOW_LABEL, view, path->flow_label);
}

static void cm_get_path(const struct cm_req_msg *view, struct cm_wire_path *path)
{
	struct cm_req_msg *gids = (struct cm_req_msg *)view;

	*path = (struct cm_wire_path) {
		.local_gid = *IBA_GET_MEM_PTR(CM_REQ_PRIMARY_LOCAL_PORT_GID, gids),
		.remote_gid = *IBA_GET_MEM_PTR(CM_REQ_PRIMARY_REMOTE_PORT_GID, gids),
		.local_lid = IBA_GET(CM_REQ_PRIMARY_LOCAL_PORT_LID, view),
		.remote_lid = IBA_GET(CM_REQ_PRIMARY_REMOTE_PORT_LID, view),
		.subnet_local = IBA_GET(CM_REQ_PRIMARY_SUBNET_LOCAL, view),
		.ack_timeout = IBA_GET(CM_REQ_PRIMARY_LOCAL_ACK_TIMEOUT, view),
		.sl = IBA_GET(CM_REQ_PRIMARY_SL, view),
		.hop_limit = IBA_GET(CM_REQ_PRIMARY_HOP_LIMIT, view),
		.traffic_class = IBA_GET(CM_REQ_PRIMARY_TRAFFIC_CLASS, view),
		.rate = IBA_GET(CM_REQ_PRIMARY_PACKET_RATE, view),
		.flow_label = IBA_GET(CM_REQ_PRIMARY_FLOW_LABEL, view),
	};
}

void cm_wire_put_req(union cm_mad *mad, const struct ib_cm_req_param *param,
		     const struct cm_wire_req *req)
{
	struct cm_req_msg *m = &mad->req;

	IBA_SET(CM_REQ_LOCAL_CA_GUID, m, be64_to_cpu(req->ca_guid));
	IBA_SET(CM_REQ_PARTITION_KEY, m, req->pkey);
	IBA_SET(CM_REQ_PATH_PACKET_PAYLOAD_MTU, m, req->mtu);
	cm_put_path(m, &req->primary);
	cm_put_path((void *)m + CM_REQ_ALTERNATE_SHIFT, &req->alternate);

	mad->hdr.attr_mod = cpu_to_be32(param->ece.attr_mod);
	IBA_SET(CM_REQ_VENDOR_ID, m, param->ece.vendor_id);
	IBA_SET(CM_REQ_SERVICE_ID, m, be64_to_cpu(param->service_id));
	IBA_SET(CM_REQ_MAX_CM_RETRIES, m, param->max_cm_retries);
	IBA_SET(CM_REQ_LOCAL_CM_RESPONSE_TIMEOUT, m, param->local_cm_response_timeout);
	IBA_SET(CM_REQ_REMOTE_CM_RESPONSE_TIMEOUT, m, param->remote_cm_response_timeout);
	IBA_SET(CM_REQ_STARTING_PSN, m, param->starting_psn);
	IBA_SET(CM_REQ_LOCAL_QPN, m, param->qp_num);
	IBA_SET(CM_REQ_END_TO_END_FLOW_CONTROL, m, param->flow_control);
	IBA_SET(CM_REQ_INITIATOR_DEPTH, m, param->initiator_depth);

	/* An XRC initiator only sends, so it leaves out the responder's fields. */
	if (param->qp_type == IB_QPT_XRC_INI) {
		IBA_SET(CM_REQ_TRANSPORT_SERVICE_TYPE, m, CM_TRANSPORT_EXTENDED);
		IBA_SET(CM_REQ_EXTENDED_TRANSPORT_TYPE, m, CM_EXTENDED_XRC);
		return;
	}
	IBA_SET(CM_REQ_TRANSPORT_SERVICE_TYPE, m,
		param->qp_type == IB_QPT_UC ? CM_TRANSPORT_UC : CM_TRANSPORT_RC);
	IBA_SET(CM_REQ_SRQ, m, param->srq);
	IBA_SET(CM_REQ_RNR_RETRY_COUNT, m, param->rnr_retry_count);
	IBA_SET(CM_REQ_RETRY_COUNT, m, param->retry_count);
	IBA_SET(CM_REQ_RESPONDER_RESOURCES, m, param->responder_resources);
}

/* The QP type that the receiver of a REQ needs, or IB_QPT_MAX if there is none. */
static enum ib_qp_type cm_get_qp_type(const struct cm_req_msg *m)
{
	u8 transport = IBA_GET(CM_REQ_TRANSPORT_SERVICE_TYPE, m);

	if (transport == CM_TRANSPORT_RC)
		return IB_QPT_RC;
	if (transport == CM_TRANSPORT_UC)
		return IB_QPT_UC;
	if (transport == CM_TRANSPORT_EXTENDED &&
	    IBA_GET(CM_REQ_EXTENDED_TRANSPORT_TYPE, m) == CM_EXTENDED_XRC)
		return IB_QPT_XRC_TGT;
	return IB_QPT_MAX;
}

/* Decode a REQ. The event is from the receiver's side, so depths and timeouts are swapped. */
void cm_wire_get_req(const union cm_mad *mad, struct ib_cm_req_event_param *param)
{
	const struct cm_req_msg *m = &mad->req;

	*param = (struct ib_cm_req_event_param) {
		.qp_type = cm_get_qp_type(m),
		.remote_ca_guid = cpu_to_be64(IBA_GET(CM_REQ_LOCAL_CA_GUID, m)),
		.remote_qpn = IBA_GET(CM_REQ_LOCAL_QPN, m),
		.remote_qkey = IBA_GET(CM_REQ_LOCAL_Q_KEY, m),
		.starting_psn = IBA_GET(CM_REQ_STARTING_PSN, m),
		.initiator_depth = IBA_GET(CM_REQ_RESPONDER_RESOURCES, m),
		.responder_resources = IBA_GET(CM_REQ_INITIATOR_DEPTH, m),
		.remote_cm_response_timeout = IBA_GET(CM_REQ_LOCAL_CM_RESPONSE_TIMEOUT, m),
		.local_cm_response_timeout = IBA_GET(CM_REQ_REMOTE_CM_RESPONSE_TIMEOUT, m),
		.retry_count = IBA_GET(CM_REQ_RETRY_COUNT, m),
		.rnr_retry_count = IBA_GET(CM_REQ_RNR_RETRY_COUNT, m),
		.flow_control = IBA_GET(CM_REQ_END_TO_END_FLOW_CONTROL, m),
		.srq = IBA_GET(CM_REQ_SRQ, m),
		.ece.vendor_id = IBA_GET(CM_REQ_VENDOR_ID, m),
		.ece.attr_mod = be32_to_cpu(mad->hdr.attr_mod),
	};
}

/* Decode the two paths of a REQ. The other fields of @req are left as they are. */
void cm_wire_get_req_paths(const union cm_mad *mad, struct cm_wire_req *req)
{
	const struct cm_req_msg *m = &mad->req;

	cm_get_path(m, &req->primary);
	cm_get_path((const void *)m + CM_REQ_ALTERNATE_SHIFT, &req->alternate);
}

void cm_wire_put_rep(union cm_mad *mad, const struct ib_cm_rep_param *param,
		     enum ib_qp_type qp_type, __be64 ca_guid, u8 ack_delay)
{
	struct cm_rep_msg *m = &mad->rep;
	u32 vendor = param->ece.vendor_id;

	mad->hdr.attr_mod = cpu_to_be32(param->ece.attr_mod);
	IBA_SET(CM_REP_VENDOR_ID_H, m, (vendor >> 16) & 0xff);
	IBA_SET(CM_REP_VENDOR_ID_M, m, (vendor >> 8) & 0xff);
	IBA_SET(CM_REP_VENDOR_ID_L, m, vendor & 0xff);
	IBA_SET(CM_REP_LOCAL_CA_GUID, m, be64_to_cpu(ca_guid));
	IBA_SET(CM_REP_TARGET_ACK_DELAY, m, ack_delay);
	IBA_SET(CM_REP_RNR_RETRY_COUNT, m, param->rnr_retry_count);
	IBA_SET(CM_REP_FAILOVER_ACCEPTED, m, param->failover_accepted);
	IBA_SET(CM_REP_RESPONDER_RESOURCES, m, param->responder_resources);
	IBA_SET(CM_REP_STARTING_PSN, m, param->starting_psn);

	/* An XRC target only receives, always through SRQs; its QPN goes in the EECN field. */
	if (qp_type == IB_QPT_XRC_TGT) {
		IBA_SET(CM_REP_LOCAL_EE_CONTEXT_NUMBER, m, param->qp_num);
		IBA_SET(CM_REP_SRQ, m, 1);
		return;
	}
	IBA_SET(CM_REP_LOCAL_QPN, m, param->qp_num);
	IBA_SET(CM_REP_SRQ, m, param->srq);
	IBA_SET(CM_REP_END_TO_END_FLOW_CONTROL, m, param->flow_control);
	IBA_SET(CM_REP_INITIATOR_DEPTH, m, param->initiator_depth);
}

/* Decode a REP. @qp_type is the type of the receiver's QP. */
void cm_wire_get_rep(const union cm_mad *mad, enum ib_qp_type qp_type,
		     struct ib_cm_rep_event_param *param)
{
	const struct cm_rep_msg *m = &mad->rep;

	*param = (struct ib_cm_rep_event_param) {
		.remote_ca_guid = cpu_to_be64(IBA_GET(CM_REP_LOCAL_CA_GUID, m)),
		.remote_qpn = qp_type == IB_QPT_XRC_INI ?
			      IBA_GET(CM_REP_LOCAL_EE_CONTEXT_NUMBER, m) :
			      IBA_GET(CM_REP_LOCAL_QPN, m),
		.remote_qkey = IBA_GET(CM_REP_LOCAL_Q_KEY, m),
		.starting_psn = IBA_GET(CM_REP_STARTING_PSN, m),
		.initiator_depth = IBA_GET(CM_REP_RESPONDER_RESOURCES, m),
		.responder_resources = IBA_GET(CM_REP_INITIATOR_DEPTH, m),
		.rnr_retry_count = IBA_GET(CM_REP_RNR_RETRY_COUNT, m),
		.flow_control = IBA_GET(CM_REP_END_TO_END_FLOW_CONTROL, m),
		.srq = IBA_GET(CM_REP_SRQ, m),
		.failover_accepted = IBA_GET(CM_REP_FAILOVER_ACCEPTED, m),
		.target_ack_delay = IBA_GET(CM_REP_TARGET_ACK_DELAY, m),
		.ece.vendor_id = IBA_GET(CM_REP_VENDOR_ID_H, m) << 16 |
				 IBA_GET(CM_REP_VENDOR_ID_M, m) << 8 |
				 IBA_GET(CM_REP_VENDOR_ID_L, m),
		.ece.attr_mod = be32_to_cpu(mad->hdr.attr_mod),
	};
}

void cm_wire_put_mra(union cm_mad *mad, enum cm_subject about, u8 service_timeout)
{
	IBA_SET(CM_MRA_MESSAGE_MRAED, &mad->mra, about);
	IBA_SET(CM_MRA_SERVICE_TIMEOUT, &mad->mra, service_timeout);
}

int cm_wire_put_rej(union cm_mad *mad, enum ib_cm_rej_reason code, const void *ari, u8 ari_len)
{
	IBA_SET(CM_REJ_REASON, &mad->rej, code);
	if (!ari)
		return 0;
	if (ari_len > IB_CM_REJ_ARI_LENGTH)
		return -EINVAL;
	IBA_SET(CM_REJ_REJECTED_INFO_LENGTH, &mad->rej, ari_len);
	memcpy(IBA_GET_MEM_PTR(CM_REJ_ARI, &mad->rej), ari, ari_len);
	return 0;
}

void cm_wire_put_rej_subject(union cm_mad *mad, enum cm_subject about)
{
	IBA_SET(CM_REJ_MESSAGE_REJECTED, &mad->rej, about);
}

void cm_wire_get_rej(union cm_mad *mad, struct ib_cm_rej_event_param *param)
{
	param->reason = IBA_GET(CM_REJ_REASON, &mad->rej);
	param->ari_length = IBA_GET(CM_REJ_REJECTED_INFO_LENGTH, &mad->rej);
	param->ari = IBA_GET_MEM_PTR(CM_REJ_ARI, &mad->rej);
}

void cm_wire_put_dreq(union cm_mad *mad, u32 remote_qpn)
{
	IBA_SET(CM_DREQ_REMOTE_QPN_EECN, &mad->dreq, remote_qpn);
}

void cm_wire_put_sidr_req(union cm_mad *mad, __be64 service_id, u16 pkey)
{
	IBA_SET(CM_SIDR_REQ_SERVICEID, &mad->sidr_req, be64_to_cpu(service_id));
	IBA_SET(CM_SIDR_REQ_PARTITION_KEY, &mad->sidr_req, pkey);
}

int cm_wire_put_sidr_rep(union cm_mad *mad, const struct ib_cm_sidr_rep_param *param,
			 __be64 service_id)
{
	struct cm_sidr_rep_msg *m = &mad->sidr_rep;

	mad->hdr.attr_mod = cpu_to_be32(param->ece.attr_mod);
	/* Stock fills only the low byte of the 16-bit high part. */
	IBA_SET(CM_SIDR_REP_VENDOR_ID_H, m, (param->ece.vendor_id >> 8) & 0xff);
	IBA_SET(CM_SIDR_REP_VENDOR_ID_L, m, param->ece.vendor_id & 0xff);
	IBA_SET(CM_SIDR_REP_SERVICEID, m, be64_to_cpu(service_id));
	IBA_SET(CM_SIDR_REP_Q_KEY, m, param->qkey);
	IBA_SET(CM_SIDR_REP_QPN, m, param->qp_num);
	IBA_SET(CM_SIDR_REP_STATUS, m, param->status);

	if (!param->info)
		return 0;
	if (param->info_length > IB_CM_SIDR_REP_INFO_LENGTH)
		return -EINVAL;
	IBA_SET(CM_SIDR_REP_ADDITIONAL_INFORMATION_LENGTH, m, param->info_length);
	memcpy(IBA_GET_MEM_PTR(CM_SIDR_REP_ADDITIONAL_INFORMATION, m), param->info,
	       param->info_length);
	return 0;
}

void cm_wire_get_sidr_rep(union cm_mad *mad, struct ib_cm_sidr_rep_event_param *param)
{
	struct cm_sidr_rep_msg *m = &mad->sidr_rep;

	*param = (struct ib_cm_sidr_rep_event_param) {
		.status = IBA_GET(CM_SIDR_REP_STATUS, m),
		.qpn = IBA_GET(CM_SIDR_REP_QPN, m),
		.qkey = IBA_GET(CM_SIDR_REP_Q_KEY, m),
		.info_len = IBA_GET(CM_SIDR_REP_ADDITIONAL_INFORMATION_LENGTH, m),
		.info = IBA_GET_MEM_PTR(CM_SIDR_REP_ADDITIONAL_INFORMATION, m),
	};
}

void cm_wire_get_lap_path(const union cm_mad *mad, struct cm_wire_path *path)
{
	struct cm_lap_msg *m = (struct cm_lap_msg *)&mad->lap;

	*path = (struct cm_wire_path) {
		.local_gid = *IBA_GET_MEM_PTR(CM_LAP_ALTERNATE_LOCAL_PORT_GID, m),
		.remote_gid = *IBA_GET_MEM_PTR(CM_LAP_ALTERNATE_REMOTE_PORT_GID, m),
		.local_lid = IBA_GET(CM_LAP_ALTERNATE_LOCAL_PORT_LID, m),
		.remote_lid = IBA_GET(CM_LAP_ALTERNATE_REMOTE_PORT_LID, m),
		.subnet_local = IBA_GET(CM_LAP_ALTERNATE_SUBNET_LOCAL, m),
		.ack_timeout = IBA_GET(CM_LAP_ALTERNATE_LOCAL_ACK_TIMEOUT, m),
		.sl = IBA_GET(CM_LAP_ALTERNATE_SL, m),
		.hop_limit = IBA_GET(CM_LAP_ALTERNATE_HOP_LIMIT, m),
		.traffic_class = IBA_GET(CM_LAP_ALTERNATE_TRAFFIC_CLASS, m),
		.rate = IBA_GET(CM_LAP_ALTERNATE_PACKET_RATE, m),
		.flow_label = IBA_GET(CM_LAP_ALTERNATE_FLOW_LABEL, m),
	};
}

/* The service that a message names, or 0. */
__be64 cm_wire_service_id(const union cm_mad *mad)
{
	switch (cm_wire_type(mad)) {
	case CM_REQ:
		return cpu_to_be64(IBA_GET(CM_REQ_SERVICE_ID, &mad->req));
	case CM_SIDR_REQ:
		return cpu_to_be64(IBA_GET(CM_SIDR_REQ_SERVICEID, &mad->sidr_req));
	case CM_SIDR_REP:
		return cpu_to_be64(IBA_GET(CM_SIDR_REP_SERVICEID, &mad->sidr_rep));
	default:
		return 0;
	}
}

/* A REJ's reason or a SIDR REP's status; 0 for anything else. */
u16 cm_wire_reject_code(const union cm_mad *mad)
{
	switch (cm_wire_type(mad)) {
	case CM_REJ:
		return IBA_GET(CM_REJ_REASON, &mad->rej);
	case CM_SIDR_REP:
		return IBA_GET(CM_SIDR_REP_STATUS, &mad->sidr_rep);
	default:
		return 0;
	}
}

/* The failure reason to record for a received REJ or SIDR REP. */
enum cm_reason cm_wire_reject_reason(const union cm_mad *mad)
{
	u16 code = cm_wire_reject_code(mad);

	if (cm_wire_type(mad) == CM_SIDR_REP) {
		switch (code) {
		case IB_SIDR_SUCCESS:
			return CM_WHY_NONE;
		case IB_SIDR_UNSUPPORTED:
			return CM_WHY_PEER_NO_LISTENER;
		case IB_SIDR_REJECT:
			return CM_WHY_PEER_CONSUMER;
		default:
			return CM_WHY_PEER_REJECT;
		}
	}

	switch (code) {
	case IB_CM_REJ_INVALID_SERVICE_ID:
		return CM_WHY_PEER_NO_LISTENER;
	case IB_CM_REJ_CONSUMER_DEFINED:
		return CM_WHY_PEER_CONSUMER;
	case IB_CM_REJ_STALE_CONN:
		return CM_WHY_PEER_STALE;
	case IB_CM_REJ_TIMEOUT:
		return CM_WHY_PEER_GAVE_UP;
	default:
		return CM_WHY_PEER_REJECT;
	}
}

/* The IP addresses in a request; all 0 if it has none, or @mad is no request. */
void cm_wire_get_ends(const union cm_mad *mad, struct ip_header *ends)
{
	enum cm_type type = cm_wire_type(mad);

	if ((type == CM_REQ || type == CM_SIDR_REQ) &&
	    ip_header_expected(be64_to_cpu(cm_wire_service_id(mad))))
		memcpy(ends, cm_wire_private((union cm_mad *)mad), sizeof(*ends));
	else
		memset(ends, 0, sizeof(*ends));
}

/*
 * Whether the sender of the REQ or DREQ @mad knows our extensions. Other CMs only echo a TID, so
 * a mark in it cannot upset them. To be sure that it is our mark, check the rest of our format too:
 * stock has the communication ID there in the other byte order.
 */
bool cm_wire_is_from_hawser(const union cm_mad *mad)
{
	return (be64_to_cpu(mad->hdr.tid) & ~(0xffffULL << 32)) ==
	       (CM_HAWSER_TID | be32_to_cpu(mad->ids.sender));
}

/* A REP has the lower MTU in its Q_Key, which only the RD transport uses, after these 3 bytes. */
#define CM_LOWER_MTU_QKEY	0x48776d00U

void cm_wire_put_lower_mtu(union cm_mad *mad, u8 mtu)
{
	IBA_SET(CM_REP_LOCAL_Q_KEY, &mad->rep, CM_LOWER_MTU_QKEY | mtu);
}

/* The MTU that the REP @mad asks for, or 0. The caller must check its range. */
u8 cm_wire_lower_mtu(const union cm_mad *mad)
{
	u32 qkey = IBA_GET(CM_REP_LOCAL_Q_KEY, &mad->rep);

	return (qkey & ~0xffU) == CM_LOWER_MTU_QKEY ? qkey : 0;
}

/* A DREP with this attribute modifier is for an ID from before its sender's CM was loaded. */
#define CM_RESTARTED_ATTR_MOD	cpu_to_be32(0x48777273)

void cm_wire_put_restarted(union cm_mad *mad)
{
	mad->hdr.attr_mod = CM_RESTARTED_ATTR_MOD;
}

bool cm_wire_says_restarted(const union cm_mad *mad)
{
	return mad->hdr.attr_mod == CM_RESTARTED_ATTR_MOD;
}

/*
 * A REP says that its sender takes bundles by having its communication ID in its Q_Key too, under
 * this mask. An SR-IOV proxy that rewrites the ID, and could not pass a bundle, spoils that.
 */
#define CM_BUNDLES_QKEY_MASK	0x48776231U

void cm_wire_put_takes_bundles(union cm_mad *mad, __be32 local_id)
{
	IBA_SET(CM_REP_LOCAL_Q_KEY, &mad->rep, be32_to_cpu(local_id) ^ CM_BUNDLES_QKEY_MASK);
	/* A few IDs would read as a lower MTU. */
	if (cm_wire_lower_mtu(mad))
		IBA_SET(CM_REP_LOCAL_Q_KEY, &mad->rep, 0);
}

bool cm_wire_takes_bundles(const union cm_mad *mad)
{
	u32 qkey = IBA_GET(CM_REP_LOCAL_Q_KEY, &mad->rep);

	return qkey && qkey == (be32_to_cpu(mad->ids.sender) ^ CM_BUNDLES_QKEY_MASK);
}

/*
 * Make @mad a ping for the port that has @guid. The pong echoes @tid.
 *
 * With SR-IOV, mlx4 picks the function for a SIDR REQ by the bytes where a REQ has its destination
 * GUID, and logs and drops a message that names none. Those bytes are private data in a SIDR REQ.
 */
void cm_wire_make_ping(union cm_mad *mad, u64 tid, __be64 guid)
{
	cm_wire_start(mad, CM_SIDR_REQ, NULL, 0);
	IBA_GET_MEM_PTR(CM_REQ_PRIMARY_REMOTE_PORT_GID, &mad->req)->global.interface_id = guid;
	cm_wire_put_sidr_req(mad, CM_PING_SERVICE, IB_DEFAULT_PKEY_FULL);
	mad->hdr.tid = cpu_to_be64(tid);
}

/*
 * Make @mad the last step of a connection check: a DREQ with a wrong QPN. A Linux CM that has
 * the connection drops it because of that QPN, and one that has not responds with a DREP.
 */
void cm_wire_make_conn_check(union cm_mad *mad, const struct cm_wire_ids *ids, u32 remote_qpn)
{
	cm_wire_start(mad, CM_DREQ, NULL, 0);
	cm_wire_put_dreq(mad, remote_qpn ^ 1);
	cm_wire_set_ids(mad, ids);
}

/*
 * Make @mad a REQ that has what identifies a duplicate of a connection's own: the communication ID,
 * the CA GUID and the service. @guid is the peer's port. A CM that takes it for a new request
 * finds no QP, no P_Key, no path and no valid IP header in it, and so rejects it.
 */
void cm_wire_make_duplicate_req(union cm_mad *mad, const struct cm_wire_ids *ids, __be64 ca_guid,
				__be64 service_id, __be64 guid)
{
	static const u8 bad_version = 0xff;

	cm_wire_start(mad, CM_REQ, &bad_version, sizeof(bad_version));
	IBA_SET(CM_REQ_LOCAL_CA_GUID, &mad->req, be64_to_cpu(ca_guid));
	IBA_SET(CM_REQ_SERVICE_ID, &mad->req, be64_to_cpu(service_id));
	IBA_GET_MEM_PTR(CM_REQ_PRIMARY_REMOTE_PORT_GID, &mad->req)->global.interface_id = guid;
	cm_wire_set_ids(mad, ids);
}

void cm_wire_make_duplicate_rep(union cm_mad *mad, const struct cm_wire_ids *ids, __be64 ca_guid)
{
	cm_wire_start(mad, CM_REP, NULL, 0);
	IBA_SET(CM_REP_LOCAL_CA_GUID, &mad->rep, be64_to_cpu(ca_guid));
	cm_wire_set_ids(mad, ids);
}

bool cm_wire_is_keepalive(const union cm_mad *mad)
{
	return mad->hdr.tid == cpu_to_be64(CM_KEEPALIVE_TID);
}

bool cm_wire_is_ping(const union cm_mad *mad)
{
	return cm_wire_type(mad) == CM_SIDR_REQ && cm_wire_service_id(mad) == CM_PING_SERVICE;
}

bool cm_wire_is_pong(const union cm_mad *mad, u32 *cookie)
{
	*cookie = be64_to_cpu(mad->hdr.tid);
	return cm_wire_type(mad) == CM_SIDR_REP && !mad->ids.sender;
}
