// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The consumer's connect, accept, reject, disconnect and notify calls.
 *
 * These calls run the state machine, and leave the messages to the lower CM's struct
 * cma_cm_ops.
 */
#include <rdma/ib_cm.h>

#include "device.h"
#include "event.h"
#include "id.h"
#include "qp.h"
#include "transport.h"

static const struct rdma_ucm_ece cma_no_ece;

/* If the consumer did not use rdma_create_qp(), take the QP number and SRQ flag from @param. */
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
 * rdma_connect_locked() - rdma_connect() for a caller that holds handler_mutex
 * @id: an id whose route is resolved
 * @conn_param: the connection parameters and private data
 *
 * Context: sleeps. Called from the id's event handler, or after rdma_lock_handler().
 * Return: as rdma_connect().
 */
int rdma_connect_locked(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	return cma_connect(to_cma_id(id), conn_param, cma_no_ece);
}

/**
 * rdma_connect_ece() - rdma_connect() with enhanced connection establishment (ECE) options
 * @pub: an id whose route is resolved
 * @conn_param: the connection parameters and private data
 * @ece: the vendor's options
 *
 * Return: as rdma_connect().
 */
int rdma_connect_ece(struct rdma_cm_id *pub, struct rdma_conn_param *conn_param,
		     struct rdma_ucm_ece *ece)
{
	struct cma_id *id = to_cma_id(pub);
	int err;

	/* Hold a reference: the next event may destroy the id before mutex_unlock() returns. */
	mutex_lock(&cma_id_get(id)->handler_mutex);
	err = cma_connect(id, conn_param, *ece);
	mutex_unlock(&id->handler_mutex);
	cma_id_put(id);
	return err;
}

/**
 * rdma_connect() - start to connect; for UD, look up the QP of the remote service
 * @id: an id whose route is resolved
 * @conn_param: the connection parameters and private data
 *
 * Context: sleeps. Takes handler_mutex, so it must not be called from the id's event handler.
 * Return: 0 if an event will follow, or an error, which leaves the id's state unchanged.
 */
int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	struct rdma_ucm_ece ece = {};

	return rdma_connect_ece(id, conn_param, &ece);
}

/**
 * rdma_accept_ece() - rdma_accept() with enhanced connection establishment (ECE) options
 * @pub: an id that has reported CONNECT_REQUEST or CONNECT_RESPONSE
 * @conn_param: the connection parameters and private data; NULL after CONNECT_RESPONSE
 * @ece: the vendor's options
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
 * rdma_accept() - accept a connection request or, on the active side, the peer's response
 * @id: an id that has reported CONNECT_REQUEST or CONNECT_RESPONSE
 * @conn_param: the connection parameters and private data; NULL after CONNECT_RESPONSE
 *
 * Context: sleeps. The caller holds handler_mutex.
 * Return: 0; -EINVAL in the wrong state, which changes nothing; or another error, after which
 * the QP is in the error state and the peer has been rejected.
 */
int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	struct rdma_ucm_ece ece = {};

	return rdma_accept_ece(id, conn_param, &ece);
}

/**
 * rdma_reject() - reject a connection during its handshake
 * @pub: the id. After a successful reject it reports no event but DEVICE_REMOVAL.
 * @private_data: sent to the peer
 * @private_data_len: its length in bytes
 * @reason: the reason code in the REJ
 *
 * Context: sleeps. The caller may hold handler_mutex.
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
 * rdma_disconnect() - flush the QP, and start a disconnect or reply to the peer's
 * @pub: the id
 *
 * Context: sleeps. The caller may hold handler_mutex.
 * Return: 0, also if the id is already disconnected; -EINVAL if it never connected; or the
 * error of the QP or of iw_cm.
 */
int rdma_disconnect(struct rdma_cm_id *pub)
{
	struct cma_id *id = to_cma_id(pub);

	return READ_ONCE(id->cm_id) ? cma_cm_ops(id)->disconnect(id) : -EINVAL;
}

/**
 * rdma_notify() - pass an asynchronous event of the id's QP to the lower CM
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
