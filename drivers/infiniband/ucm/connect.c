// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The commands that listen, and that make and end a connection. */
#include <rdma/ib_cm.h>

#include "command.h"

/* The sysctl net.rdma_ucm.max_backlog. */
int ucm_max_backlog = 1024;

int ucm_listen(struct ucm_id *id, union ucm_cmd *cmd)
{
	u32 limit = READ_ONCE(ucm_max_backlog);
	int err;

	/* A listener keeps its backlog: rdma_cm refuses a second listen. */
	if (id->backlog)
		return -EINVAL;
	/* A request may arrive before rdma_listen() returns. */
	WRITE_ONCE(id->backlog, min(cmd->listen.backlog ?: limit, limit));
	err = rdma_listen(id->cm_id, id->backlog);
	if (err)
		WRITE_ONCE(id->backlog, 0);
	return err;
}

static struct rdma_conn_param ucm_conn_param(struct ucm_id *id,
					     const struct rdma_ucm_conn_param *user)
{
	bool is_af_ib = id->cm_id->route.addr.src_addr.ss_family == AF_IB;

	return (struct rdma_conn_param) {
		.qp_num = user->qp_num & IB_QPN_MASK,
		/* With IP addresses, the port space decides the Q_Key. */
		.qkey = is_af_ib ? user->qkey : 0,
		.private_data = user->private_data,
		.private_data_len = user->private_data_len,
		.srq = user->srq,
		.responder_resources = user->responder_resources,
		.initiator_depth = user->initiator_depth,
		.flow_control = user->flow_control,
		.retry_count = user->retry_count,
		.rnr_retry_count = user->rnr_retry_count,
	};
}

int ucm_connect(struct ucm_id *id, union ucm_cmd *cmd)
{
	struct rdma_conn_param param = ucm_conn_param(id, &cmd->connect.conn_param);

	if (!cmd->connect.conn_param.valid)
		return -EINVAL;
	return rdma_connect_ece(id->cm_id, &param, &cmd->connect.ece);
}

/* With parameters this accepts a request, and without them the peer's response. */
int ucm_accept(struct ucm_id *id, union ucm_cmd *cmd)
{
	struct rdma_ucm_accept *accept = &cmd->accept;
	struct rdma_conn_param param = ucm_conn_param(id, &accept->conn_param);
	bool has_param = accept->conn_param.valid;
	int err;

	/* The handler stays locked until the uid is set, or it would drop the next event. */
	rdma_lock_handler(id->cm_id);
	err = rdma_accept_ece(id->cm_id, has_param ? &param : NULL, &accept->ece);
	if (!err && has_param)
		id->uid = accept->uid;
	rdma_unlock_handler(id->cm_id);
	return err;
}

int ucm_reject(struct ucm_id *id, union ucm_cmd *cmd)
{
	struct rdma_ucm_reject *reject = &cmd->reject;
	u8 reason = reject->reason ?: IB_CM_REJ_CONSUMER_DEFINED;

	if (reason != IB_CM_REJ_CONSUMER_DEFINED && reason != IB_CM_REJ_VENDOR_OPTION_NOT_SUPPORTED)
		return -EINVAL;
	return rdma_reject(id->cm_id, reject->private_data, reject->private_data_len, reason);
}

int ucm_disconnect(struct ucm_id *id, union ucm_cmd *cmd)
{
	return rdma_disconnect(id->cm_id);
}

int ucm_notify(struct ucm_id *id, union ucm_cmd *cmd)
{
	return rdma_notify(id->cm_id, cmd->notify.event);
}
