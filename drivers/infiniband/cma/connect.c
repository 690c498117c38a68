// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The consumer's calls on a connection, whatever the transport. */
#include <rdma/ib_cm.h>

#include "device.h"
#include "event.h"
#include "id.h"
#include "qp.h"
#include "transport.h"

static const struct rdma_ucm_ece cma_no_ece;

/* A consumer that keeps its QP to itself describes it in the call. */
static void cma_save_qp_info(struct cma_id *id, const struct rdma_conn_param *param)
{
	if (param && !id->pub.qp) {
		id->qp_num = param->qp_num;
		id->srq = param->srq;
	}
}

static int cma_connect(struct cma_id *id, const struct rdma_conn_param *param,
		       struct rdma_ucm_ece ece)
{
	int err = cma_apply(id, CMA_IN_CONNECT);

	lockdep_assert_held(&id->handler_mutex);
	if (err)
		return err;
	cma_save_qp_info(id, param);
	if (cma_transport(id)->refresh_route)
		cma_transport(id)->refresh_route(id);
	err = cma_cm_ops(id)->connect(id, param, ece);
	if (err)
		cma_apply(id, CMA_IN_UNDO);
	return err;
}

/**
 * rdma_connect_locked() - rdma_connect() for a caller that has the handler lock, as callbacks do
 * @id: an id whose route is resolved
 * @conn_param: our terms and private data
 *
 * Return: as rdma_connect().
 */
int rdma_connect_locked(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	return cma_connect(to_cma_id(id), conn_param, cma_no_ece);
}

/**
 * rdma_connect_ece() - rdma_connect() with a vendor's options
 * @pub: an id whose route is resolved
 * @conn_param: our terms and private data
 * @ece: the options
 *
 * Return: as rdma_connect().
 */
int rdma_connect_ece(struct rdma_cm_id *pub, struct rdma_conn_param *conn_param,
		     struct rdma_ucm_ece *ece)
{
	struct cma_id *id = to_cma_id(pub);
	int err;

	/* The outcome may have destroyed the id before we are done unlocking it. */
	mutex_lock(&cma_id_get(id)->handler_mutex);
	err = cma_connect(id, conn_param, *ece);
	mutex_unlock(&id->handler_mutex);
	cma_id_put(id);
	return err;
}

/**
 * rdma_connect() - ask for a connection or, for UD, for the service's QP
 * @id: an id whose route is resolved
 * @conn_param: our terms and private data
 *
 * Context: sleeps; not from the id's callback.
 * Return: 0 if an event will follow, or an error, which changes nothing.
 */
int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	struct rdma_ucm_ece ece = {};

	return rdma_connect_ece(id, conn_param, &ece);
}

/**
 * rdma_accept_ece() - rdma_accept() with a vendor's options
 * @pub: an id that has had a request or a response
 * @conn_param: our terms and private data; NULL for a response
 * @ece: the options
 *
 * Return: as rdma_accept().
 */
int rdma_accept_ece(struct rdma_cm_id *pub, struct rdma_conn_param *conn_param,
		    struct rdma_ucm_ece *ece)
{
	struct cma_id *id = to_cma_id(pub);
	enum cma_input input = conn_param || cma_is_ud(id) ? CMA_IN_ACCEPT : CMA_IN_CONFIRM;
	int err;

	lockdep_assert_held(&id->handler_mutex);
	if (!cma_allows(id, input))
		return -EINVAL;

	cma_save_qp_info(id, conn_param);
	if (input == CMA_IN_ACCEPT)
		err = cma_cm_ops(id)->accept(id, conn_param, *ece);
	else
		err = cma_cm_ops(id)->confirm(id);
	if (!err) {
		cma_apply(id, input);
		return 0;
	}
	cma_modify_qp_err(id);
	rdma_reject(pub, NULL, 0, IB_CM_REJ_CONSUMER_DEFINED);
	return err;
}

/**
 * rdma_accept() - agree to a request or a response
 * @id: an id that has had one
 * @conn_param: our terms and private data; NULL for a response
 *
 * Context: sleeps; with the handler lock.
 * Return: 0; -EINVAL in the wrong state, which changes nothing; or an error
 * after which the QP is flushed and the peer rejected.
 */
int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	struct rdma_ucm_ece ece = {};

	return rdma_accept_ece(id, conn_param, &ece);
}

/**
 * rdma_reject() - break off a handshake; no event follows but the device's removal
 * @pub: an id in one
 * @private_data: for the peer
 * @private_data_len: its length
 * @reason: for the REJ
 *
 * Context: sleeps; with or without the handler lock.
 * Return: 0 or an error.
 */
int rdma_reject(struct rdma_cm_id *pub, const void *private_data, u8 private_data_len, u8 reason)
{
	struct cma_id *id = to_cma_id(pub);
	int err = -EINVAL;

	if (READ_ONCE(id->cm_id))
		err = cma_cm_ops(id)->reject(id, private_data, private_data_len, reason);
	if (!err)
		cma_apply(id, CMA_IN_REJECT);
	return err;
}

/**
 * rdma_disconnect() - flush the QP, and ask to disconnect or agree to
 * @pub: the id
 *
 * Context: sleeps; with or without the handler lock.
 * Return: 0, also if there is nothing left to do; or -EINVAL if it never connected.
 */
int rdma_disconnect(struct rdma_cm_id *pub)
{
	struct cma_id *id = to_cma_id(pub);

	return READ_ONCE(id->cm_id) ? cma_cm_ops(id)->disconnect(id) : -EINVAL;
}

/**
 * rdma_notify() - pass on an event of the id's QP
 * @pub: the id
 * @event: as for ib_cm_notify()
 *
 * Context: any.
 * Return: 0, -EISCONN if the connection was already established, or -EINVAL.
 */
int rdma_notify(struct rdma_cm_id *pub, enum ib_event_type event)
{
	struct cma_id *id = to_cma_id(pub);

	if (!READ_ONCE(id->cm_id))
		return -EINVAL;
	return cma_cm_ops(id)->notify ? cma_cm_ops(id)->notify(id, event) : 0;
}
