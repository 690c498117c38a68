// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * struct cma_cm_ops for ib_cm, which RoCE and InfiniBand share.
 *
 * A connected QP uses REQ, REP and RTU. A UD id uses SIDR REQ and SIDR REP, and has no
 * connection. ibcm_request.c handles incoming requests, and ibcm_event.c all other events.
 */
#include <linux/log2.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_cm.h>

#include <common/cm_ext.h>

#include "device.h"
#include "event.h"
#include "ibcm.h"
#include "id.h"
#include "main.h"
#include "qp.h"
#include "transport.h"

/* A CM timeout field t means 4.096 us * 2^t, which the CMs round to 2^(t - 8) ms. */
#define CMA_TIMEOUT_EXP_BIAS	8

/* The retry count and the RNR retry count are 3-bit fields. */
#define CMA_QP_RETRIES_MAX	7

/* The private data of a request. A SIDR REQ has room for more than a REQ. */
union cma_private_data {
	struct ip_header header;
	u8 bytes[IB_CM_SIDR_REQ_PRIVATE_DATA_SIZE];
};

/* The response_timeout_ms parameter as a CM timeout field, rounded up. */
static u8 cma_response_timeout_exp(void)
{
	return CMA_TIMEOUT_EXP_BIAS + order_base_2(cma_param(response_timeout_ms));
}

static int cma_ibcm_listen(struct cma_id *id)
{
	struct hawser_binding binding = {
		.device = id->pub.device,
		.handler = cma_request_handler,
		.service_id = rdma_get_service_id(&id->pub, &cma_src(id)->sa),
		.owner = id->creator,
	};
	struct ib_cm_id *cm_id;

	cma_header_build(&binding.ends, cma_src(id), cma_src(id));
	cm_id = hawser_cm_bind(&binding, &id->listen.binding);
	if (IS_ERR(cm_id))
		return PTR_ERR(cm_id);
	id->cm_id = cm_id;
	if (id->direct && cma_transport(id) == &cma_roce)
		hawser_cm_set_direct(cm_id);
	return 0;
}

/*
 * Build a request's private data: the IP header, unless the id is AF_IB, and then the
 * consumer's data. Returns the length, or -EINVAL if it does not fit in @data.
 */
static int cma_build_private_data(struct cma_id *id, const struct rdma_conn_param *param,
				  union cma_private_data *data)
{
	size_t offset = cma_src(id)->sa.sa_family == AF_IB ? 0 : sizeof(data->header);
	size_t len = offset + param->private_data_len;

	if (len > sizeof(*data))
		return -EINVAL;
	cma_header_build(&data->header, cma_src(id), cma_dst(id));
	if (param->private_data)
		memcpy(data->bytes + offset, param->private_data, param->private_data_len);
	else
		memset(data->bytes + offset, 0, param->private_data_len);
	/*
	 * Stock listeners check the version even for AF_IB, where this overwrites the
	 * consumer's first byte.
	 */
	data->header.version = IP_HEADER_VERSION;
	return len;
}

static int cma_send_sidr_req(struct cma_id *id, struct ib_cm_id *cm_id, const void *data, u8 len)
{
	struct ib_cm_sidr_req_param req = {
		.service_id = rdma_get_service_id(&id->pub, &cma_dst(id)->sa),
		.path = &id->path,
		.sgid_attr = cma_dev_addr(id)->sgid_attr,
		.private_data = data,
		.private_data_len = len,
		.timeout_ms = BIT(cma_response_timeout_exp() - CMA_TIMEOUT_EXP_BIAS),
		.max_cm_retries = cma_param(retries),
	};

	return ib_send_cm_sidr_req(cm_id, &req);
}

static int cma_send_req(struct cma_id *id, struct ib_cm_id *cm_id, const void *data, u8 len,
			const struct rdma_conn_param *param, struct rdma_ucm_ece ece)
{
	u8 timeout = cma_response_timeout_exp();
	struct ib_cm_req_param req = {
		.service_id = rdma_get_service_id(&id->pub, &cma_dst(id)->sa),
		.primary_path = &id->path,
		.primary_path_inbound = id->pub.route.path_rec_inbound,
		.primary_path_outbound = id->pub.route.path_rec_outbound,
		.ppath_sgid_attr = cma_dev_addr(id)->sgid_attr,
		.private_data = data,
		.private_data_len = len,
		.local_cm_response_timeout = timeout,
		.remote_cm_response_timeout = timeout,
		.max_cm_retries = cma_param(retries),
		.qp_type = id->pub.qp_type,
		.qp_num = id->qp_num,
		.srq = id->srq,
		.starting_psn = id->psn,
		.initiator_depth = param->initiator_depth,
		.responder_resources = param->responder_resources,
		.flow_control = param->flow_control,
		.retry_count = min_t(u8, param->retry_count, CMA_QP_RETRIES_MAX),
		.rnr_retry_count = min_t(u8, param->rnr_retry_count, CMA_QP_RETRIES_MAX),
		.ece = ece,
	};

	if (id->interval_ms)
		hawser_cm_set_interval(cm_id, id->interval_ms);
	return ib_send_cm_req(cm_id, &req);
}

static int cma_ibcm_connect(struct cma_id *id, const struct rdma_conn_param *param,
			    struct rdma_ucm_ece ece)
{
	union cma_private_data data;
	int len = cma_build_private_data(id, param, &data), err;
	struct ib_cm_id *cm_id;

	if (len < 0)
		return len;
	cm_id = ib_create_cm_id(id->pub.device, cma_ibcm_handler, id);
	if (IS_ERR(cm_id))
		return cma_fail(id, CMA_WHY_DEVICE_GONE, PTR_ERR(cm_id));
	hawser_cm_set_owner(cm_id, &id->creator);
	if (id->direct)
		hawser_cm_set_direct(cm_id);

	if (cma_is_ud(id))
		err = cma_send_sidr_req(id, cm_id, &data, len);
	else
		err = cma_send_req(id, cm_id, &data, len, param, ece);
	/*
	 * ib_destroy_cm_id() waits for callbacks, and they take handler_mutex, which is held
	 * here. That is safe only because a cm_id that has sent nothing has no events.
	 */
	if (err)
		ib_destroy_cm_id(cm_id);
	else
		WRITE_ONCE(id->cm_id, cm_id);
	return err;
}

static int cma_accept_ud(struct cma_id *id, const struct rdma_conn_param *param,
			 struct rdma_ucm_ece ece)
{
	int err = param && param->qkey ? cma_set_qkey(id, param->qkey) : cma_set_default_qkey(id);
	struct ib_cm_sidr_rep_param rep = {
		.status = IB_SIDR_SUCCESS,
		.qp_num = id->qp_num,
		.qkey = id->qkey,
		.private_data = param ? param->private_data : NULL,
		.private_data_len = param ? param->private_data_len : 0,
		.ece = ece,
	};

	if (err)
		hawser_cm_set_reason(id->cm_id, CMA_WHY_QP_FAILED);
	return err ?: ib_send_cm_sidr_rep(id->cm_id, &rep);
}

static int cma_accept_connected(struct cma_id *id, const struct rdma_conn_param *param,
				struct rdma_ucm_ece ece)
{
	struct ib_cm_rep_param rep = {
		.private_data = param->private_data,
		.private_data_len = param->private_data_len,
		.qp_num = id->qp_num,
		.srq = id->srq,
		.starting_psn = id->psn,
		.initiator_depth = param->initiator_depth,
		.responder_resources = param->responder_resources,
		.flow_control = param->flow_control,
		.rnr_retry_count = min_t(u8, param->rnr_retry_count, CMA_QP_RETRIES_MAX),
		.ece = ece,
	};

	return cma_ibcm_qp_to_rts(id, param) ?: ib_send_cm_rep(id->cm_id, &rep);
}

static int cma_ibcm_accept(struct cma_id *id, const struct rdma_conn_param *param,
			   struct rdma_ucm_ece ece)
{
	return cma_is_ud(id) ? cma_accept_ud(id, param, ece) : cma_accept_connected(id, param, ece);
}

/* Move the QP to the error state and send a DREQ. If ib_cm refuses that, try a DREP. */
static int cma_ibcm_disconnect(struct cma_id *id)
{
	int err = cma_modify_qp_err(id);

	if (!err && ib_send_cm_dreq(id->cm_id, NULL, 0))
		ib_send_cm_drep(id->cm_id, NULL, 0);
	return err;
}

static int cma_ibcm_notify(struct cma_id *id, enum ib_event_type event)
{
	return ib_cm_notify(id->cm_id, event);
}

/* The attributes for INIT that do not depend on a peer. A UD QP needs no others from the id. */
static int cma_unconnected_qp_attr(struct cma_id *id, struct ib_qp_attr *attr, int *mask)
{
	u16 pkey = cma_transport(id) == &cma_roce ? IB_DEFAULT_PKEY_FULL :
						    ib_addr_get_pkey(cma_dev_addr(id));
	int err = ib_find_cached_pkey(id->pub.device, id->pub.port_num, pkey, &attr->pkey_index);

	attr->port_num = id->pub.port_num;
	*mask = IB_QP_STATE | IB_QP_PORT | IB_QP_PKEY_INDEX;
	if (cma_is_ud(id)) {
		err = err ?: cma_set_default_qkey(id);
		attr->qkey = id->qkey;
		*mask |= IB_QP_QKEY;
	} else {
		attr->qp_access_flags = 0;
		*mask |= IB_QP_ACCESS_FLAGS;
	}
	return err;
}

static int cma_ibcm_init_qp_attr(struct cma_id *id, struct ib_qp_attr *attr, int *mask)
{
	struct ib_cm_id *cm_id = READ_ONCE(id->cm_id);
	int err = cm_id && !cma_is_ud(id) ? ib_cm_init_qp_attr(cm_id, attr, mask) :
					    cma_unconnected_qp_attr(id, attr, mask);

	/* The passive side's QP goes to RTR before the REP is sent, so ib_cm lacks this PSN. */
	if (attr->qp_state == IB_QPS_RTR)
		attr->rq_psn = id->psn;
	return err;
}

static void cma_ibcm_destroy_id(struct cma_id *id)
{
	struct ib_cm_id *cm_id = id->cm_id;

	if (READ_ONCE(cm_id->state) == IB_CM_LISTEN)
		hawser_cm_unbind(id->listen.binding);
	ib_destroy_cm_id(cm_id);
}

const struct cma_cm_ops cma_ibcm_ops = {
	.listen = cma_ibcm_listen,
	.connect = cma_ibcm_connect,
	.accept = cma_ibcm_accept,
	.confirm = cma_ibcm_confirm,
	.prepare_mra = cma_ibcm_prepare_mra,
	.reject = cma_ibcm_reject,
	.disconnect = cma_ibcm_disconnect,
	.notify = cma_ibcm_notify,
	.init_qp_attr = cma_ibcm_init_qp_attr,
	.destroy_id = cma_ibcm_destroy_id,
	.reject_msg = ibcm_reject_msg,
	.consumer_reject_status = IB_CM_REJ_CONSUMER_DEFINED,
};
