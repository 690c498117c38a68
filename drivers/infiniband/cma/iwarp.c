// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The iWARP transport, on top of the stock iw_cm.
 *
 * TCP routes the connection, so this transport has no path to resolve. It has no multicast.
 */
#include <rdma/ib_cache.h>
#include <rdma/iw_cm.h>

#include "device.h"
#include "event.h"
#include "id.h"
#include "lifecycle.h"
#include "listen.h"
#include "port_space.h"
#include "qp.h"
#include "transport.h"

static bool cma_is_vlan_of(const struct net_device *vlan, const struct net_device *ndev)
{
	return rdma_vlan_dev_real_dev(vlan) == ndev;
}

/*
 * An RNIC's GID does not hold an IP address, so match by netdev: @ndev must be the port's
 * netdev, or one of the two must be a VLAN of the other.
 */
static const struct ib_gid_attr *cma_iw_find_gid(struct cma_port *port,
						 struct rdma_dev_addr *dev_addr,
						 const union cma_addr *src, struct net_device *ndev)
{
	struct net_device *port_ndev = cma_port_netdev(port);

	if (!port_ndev || !ndev ||
	    (port_ndev != ndev && !cma_is_vlan_of(ndev, port_ndev) &&
	     !cma_is_vlan_of(port_ndev, ndev)))
		return ERR_PTR(-ENODEV);
	return rdma_get_gid_attr(port->dev->ib, port->num, 0);
}

static void cma_iw_fill_event(const struct iw_cm_event *iw_event, struct rdma_cm_event *event)
{
	event->status = iw_event->status;
	event->param.conn = (struct rdma_conn_param) {
		.private_data = iw_event->private_data,
		.private_data_len = iw_event->private_data_len,
		.initiator_depth = iw_event->ird,
		.responder_resources = iw_event->ord,
	};
}

/* Map the result of a connect to an event type. Save the addresses, or record the failure. */
static enum rdma_cm_event_type cma_iw_connect_reply(struct cma_id *id,
						    const struct iw_cm_event *iw_event)
{
	switch (iw_event->status) {
	case 0:
		cma_ps_set_addr(id, cma_src(id), &iw_event->local_addr);
		cma_ps_set_addr(id, cma_dst(id), &iw_event->remote_addr);
		return RDMA_CM_EVENT_ESTABLISHED;
	case -ECONNREFUSED:
		cma_fail(id, CMA_WHY_PEER_CONSUMER, iw_event->status);
		return RDMA_CM_EVENT_REJECTED;
	case -ECONNRESET:
		cma_fail(id, CMA_WHY_PEER_REJECT, iw_event->status);
		return RDMA_CM_EVENT_REJECTED;
	case -ETIMEDOUT:
		cma_fail(id, CMA_WHY_REQ_TIMEOUT, iw_event->status);
		return RDMA_CM_EVENT_UNREACHABLE;
	default:
		cma_fail(id, CMA_WHY_SEND_FAILED, iw_event->status);
		return RDMA_CM_EVENT_CONNECT_ERROR;
	}
}

/*
 * iw_cm's callback for every cm_id except a listener's. Takes the id's handler_mutex. No
 * reference is needed, because cma_id_cleanup() destroys @cm_id, which waits for this callback.
 */
static int cma_iw_handler(struct iw_cm_id *cm_id, struct iw_cm_event *iw_event)
{
	struct rdma_cm_event event = { .event = RDMA_CM_EVENT_ESTABLISHED };
	struct cma_id *id = cm_id->context;

	cma_iw_fill_event(iw_event, &event);
	mutex_lock(&id->handler_mutex);
	if (iw_event->event == IW_CM_EVENT_CLOSE) {
		event.event = RDMA_CM_EVENT_DISCONNECTED;
		cma_report_event(id, &event);
	} else if (iw_event->event == IW_CM_EVENT_ESTABLISHED) {
		cma_report_event(id, &event);
	} else if (iw_event->event == IW_CM_EVENT_CONNECT_REPLY &&
		   cma_state(id) == CMA_CONNECTING) {
		event.event = cma_iw_connect_reply(id, iw_event);
		cma_report_event(id, &event);
	}
	mutex_unlock(&id->handler_mutex);
	return 0;
}

static int cma_iw_report_request(struct cma_id *listener, struct cma_dev *dev,
				 struct iw_cm_id *cm_id, const struct iw_cm_event *iw_event)
{
	struct rdma_cm_event event = { .event = RDMA_CM_EVENT_CONNECT_REQUEST };
	struct cma_id *id = cma_id_alloc_child(listener, IB_QPT_RC);
	enum cma_reason reason = CMA_WHY_BAD_ADDRESS;
	struct cma_port *port = NULL;

	if (!id)
		return cma_fail(listener, CMA_WHY_NO_MEMORY, -ENOMEM);
	cma_addr_copy(cma_src(id), &iw_event->local_addr);
	cma_addr_copy(cma_dst(id), &iw_event->remote_addr);
	if (!rdma_translate_ip(&cma_src(id)->sa, cma_dev_addr(id)))
		port = cma_port_get_by_addr(id, cma_src(id), dev, &reason);
	if (!port) {
		cma_fail(id, reason, -ENODEV);
		cma_id_cleanup(id);
		return -ENODEV;
	}

	id->cm_id = cm_id;
	cm_id->context = id;
	cm_id->cm_handler = cma_iw_handler;
	cma_iw_fill_event(iw_event, &event);
	return cma_listen_report_request(id, port, &event);
}

/*
 * iw_cm's callback for listeners. @cm_id is new for this request, and iw_cm destroys it if this
 * returns nonzero. Its context is the id that listens on the device, which may be a per-device
 * listener.
 */
static int cma_iw_request_handler(struct iw_cm_id *cm_id, struct iw_cm_event *iw_event)
{
	struct cma_id *receiver = cm_id->context, *listener = receiver->listen.parent ?: receiver;
	int ret;

	if (!cma_listen_begin_request(listener))
		return -ECONNABORTED;
	ret = cma_iw_report_request(listener, receiver->port->dev, cm_id, iw_event);
	cma_listen_end_request(listener);
	return ret;
}

static int cma_iw_create_id(struct cma_id *id, iw_cm_handler handler)
{
	struct iw_cm_id *cm_id = iw_create_cm_id(id->pub.device, handler, id);
	s16 tos = READ_ONCE(id->tos);

	if (IS_ERR(cm_id))
		return PTR_ERR(cm_id);
	cm_id->local_addr = id->pub.route.addr.src_addr;
	cm_id->tos_set = tos != CMA_UNSET;
	cm_id->tos = cm_id->tos_set ? tos : 0;
	WRITE_ONCE(id->cm_id, cm_id);
	return 0;
}

static void cma_iw_destroy_id(struct cma_id *id)
{
	iw_destroy_cm_id(id->cm_id);
}

/* Destroy the id's new cm_id if the listen or connect failed with @err. Returns @err. */
static int cma_iw_destroy_on_error(struct cma_id *id, int err)
{
	if (err)
		iw_destroy_cm_id(xchg(&id->cm_id, NULL));
	return err;
}

static int cma_iw_listen(struct cma_id *id)
{
	int err = cma_iw_create_id(id, cma_iw_request_handler);
	struct iw_cm_id *cm_id = id->cm_id;

	if (err)
		return err;
	cm_id->afonly = id->afonly;
	return cma_iw_destroy_on_error(id, iw_cm_listen(cm_id, id->listen.backlog));
}

static struct iw_cm_conn_param cma_iw_conn_param(struct cma_id *id,
						 const struct rdma_conn_param *param)
{
	struct iw_cm_conn_param iw_param = { .qpn = id->qp_num };

	if (param) {
		iw_param.private_data = param->private_data;
		iw_param.private_data_len = param->private_data_len;
		iw_param.ord = param->initiator_depth;
		iw_param.ird = param->responder_resources;
	}
	return iw_param;
}

static int cma_iw_connect(struct cma_id *id, const struct rdma_conn_param *param,
			  struct rdma_ucm_ece ece)
{
	struct iw_cm_conn_param iw_param = cma_iw_conn_param(id, param);
	int err = cma_iw_create_id(id, cma_iw_handler);
	struct iw_cm_id *cm_id = id->cm_id;

	if (err)
		return err;
	cm_id->remote_addr = id->pub.route.addr.dst_addr;
	err = cma_modify_qp(id, IB_QPS_RTR, param) ?: iw_cm_connect(cm_id, &iw_param);
	if (err)
		cma_fail(id, err == -ECONNREFUSED ? CMA_WHY_PEER_NO_LISTENER : CMA_WHY_SEND_FAILED,
			 err);
	return cma_iw_destroy_on_error(id, err);
}

static int cma_iw_accept(struct cma_id *id, const struct rdma_conn_param *param,
			 struct rdma_ucm_ece ece)
{
	struct iw_cm_conn_param iw_param = cma_iw_conn_param(id, param);

	return cma_modify_qp(id, IB_QPS_RTR, param) ?: iw_cm_accept(id->cm_id, &iw_param);
}

/*
 * Only a request that has not been accepted can be rejected. In any other state iw_cm_reject()
 * would stop iw_cm from waiting for the connect to finish, and the destroy would then crash.
 */
static int cma_iw_reject(struct cma_id *id, const void *data, u8 len, u8 reason)
{
	return cma_state(id) == CMA_REQUESTED ? iw_cm_reject(id->cm_id, data, len) : -EINVAL;
}

static int cma_iw_disconnect(struct cma_id *id)
{
	return iw_cm_disconnect(id->cm_id, 0);
}

static int cma_iw_init_qp_attr(struct cma_id *id, struct ib_qp_attr *attr, int *mask)
{
	struct iw_cm_id *cm_id = READ_ONCE(id->cm_id);
	int err = 0;

	*mask = IB_QP_STATE | IB_QP_ACCESS_FLAGS;
	if (cm_id)
		err = iw_cm_init_qp_attr(cm_id, attr, mask);
	else
		attr->qp_access_flags = 0;
	attr->port_num = id->pub.port_num;
	*mask |= IB_QP_PORT;
	return err;
}

static const struct cma_cm_ops cma_iwcm_ops = {
	.listen = cma_iw_listen,
	.connect = cma_iw_connect,
	.accept = cma_iw_accept,
	.reject = cma_iw_reject,
	.disconnect = cma_iw_disconnect,
	.init_qp_attr = cma_iw_init_qp_attr,
	.destroy_id = cma_iw_destroy_id,
	.reject_msg = iwcm_reject_msg,
	.consumer_reject_status = -ECONNREFUSED,
};

const struct cma_transport cma_iwarp = {
	.cm_ops = &cma_iwcm_ops,
	.find_gid = cma_iw_find_gid,
};

/**
 * rdma_iw_cm_id() - return the iw_cm id of an iWARP id
 * @pub: the id
 *
 * Return: the iw_cm id, or NULL if the id has none or is not on an iWARP port.
 */
struct iw_cm_id *rdma_iw_cm_id(struct rdma_cm_id *pub)
{
	struct cma_id *id = to_cma_id(pub);

	return id->port && cma_transport(id) == &cma_iwarp ? READ_ONCE(id->cm_id) : NULL;
}
