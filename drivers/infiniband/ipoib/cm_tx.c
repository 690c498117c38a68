// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The active side of connected mode (RFC 4755): the connections that we open and send on.
 *
 * The worker opens connections and tears them down, and cm_tx_state.c changes their state. A
 * completion points into its connection, so the worker frees one only after its last send has
 * completed, or when the interface stops and the CQ is discarded.
 *
 * An idle connection goes with its peer: ipoib_peer_run() closes it after 60 s without a packet.
 */
#include <linux/sched/mm.h>
#include <rdma/ib_cm.h>

#include "cm_tx.h"
#include "cm_tx_state.h"
#include "dest.h"
#include "dest_send.h"
#include "params.h"
#include "peer.h"
#include "priv.h"
#include "schedule.h"
#include "sq.h"
#include "stats.h"
#include "tx_cq.h"
#include "verbs.h"

/* While a REQ is unanswered, query the path this often, in case the peer has a new LID. */
#define IPOIB_PATH_CHECK_INTERVAL	(5 * HZ)
/* A connection whose outstanding sends make no progress for this long has stalled. */
#define IPOIB_SEND_TIMEOUT		(10 * HZ)
/* The REQ's Retry Count and RNR Retry Count. 7 is the maximum, and for RNR means no limit. */
#define IPOIB_RC_RETRY_COUNT		7
/* 4.096 us x 2^18 = 1.07 s */
#define IPOIB_CM_RESPONSE_TIMEOUT	18
#define IPOIB_MAX_CM_RETRIES		15

/*
 * Handle the REP: move the QP to RTS, send the RTU, and send the packets queued at the peer.
 *
 * Return: IPOIB_OK, or the reason to close the connection.
 */
static enum ipoib_reason ipoib_cm_rep_handler(struct ipoib_cm_tx *tx, struct ib_cm_id *id,
					      const void *data)
{
	struct ipoib_priv *priv = tx->sq.priv;
	u32 qpn, frame_max;

	if (!ipoib_cm_data_parse(data, &qpn, &frame_max)) {
		ib_send_cm_rej(id, IB_CM_REJ_CONSUMER_DEFINED, NULL, 0, NULL, 0);
		return IPOIB_CONN_BAD_TERMS;
	}
	if (ipoib_cm_modify_qp(tx->sq.qp, id, IB_QPS_RTR, 0) ||
	    ipoib_cm_modify_qp(tx->sq.qp, id, IB_QPS_RTS, 0) || ib_send_cm_rtu(id, NULL, 0))
		return IPOIB_CONN_NO_RESOURCE;

	spin_lock_bh(&priv->lock);
	if (ipoib_cm_tx_apply(tx, IPOIB_CM_TX_ON_REP, IPOIB_OK) & IPOIB_CM_TX_DO_START) {
		tx->frame_max = frame_max;
		tx->dest->peer.ud_fallback = false;
		ipoib_dest_send_queued(tx->dest);
	}
	spin_unlock_bh(&priv->lock);
	return IPOIB_OK;
}

/* Handle a CM event. Returns IPOIB_OK, or the reason to close the connection. */
static enum ipoib_reason ipoib_cm_tx_handle_event(struct ipoib_cm_tx *tx, struct ib_cm_id *id,
						  const struct ib_cm_event *event)
{
	switch (event->event) {
	case IB_CM_REP_RECEIVED:
		return ipoib_cm_rep_handler(tx, id, event->private_data);
	case IB_CM_REJ_RECEIVED:
		if (event->param.rej_rcvd.reason == IB_CM_REJ_INVALID_SERVICE_ID)
			return IPOIB_CONN_NO_LISTENER;
		/*
		 * A stale-connection REJ means that the peer still had a connection to our QPN, as
		 * after our reboot. It has now closed that, so a new REQ can succeed.
		 */
		return event->param.rej_rcvd.reason == IB_CM_REJ_STALE_CONN ? IPOIB_CONN_REPLACED :
									      IPOIB_CONN_REFUSED;
	case IB_CM_REQ_ERROR:
		return IPOIB_CONN_TIMEOUT;
	case IB_CM_DREQ_RECEIVED:
		ib_send_cm_drep(id, NULL, 0);
		return IPOIB_CONN_PEER_CLOSED;
	case IB_CM_DREP_RECEIVED:
	case IB_CM_DREQ_ERROR:
	case IB_CM_TIMEWAIT_EXIT:
		return IPOIB_CONN_PEER_CLOSED;
	default:
		return IPOIB_OK;
	}
}

/*
 * The CM callback. It always returns 0, since the worker destroys the id. It allocates with
 * GFP_NOIO, because block I/O may depend on this connection.
 *
 * Context: Process. Takes priv->lock.
 */
static int ipoib_cm_tx_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	unsigned int flags = memalloc_noio_save();
	struct ipoib_cm_tx *tx = id->context;
	enum ipoib_reason reason = ipoib_cm_tx_handle_event(tx, id, event);

	memalloc_noio_restore(flags);
	if (reason) {
		spin_lock_bh(&tx->sq.priv->lock);
		ipoib_cm_tx_close(tx, reason);
		spin_unlock_bh(&tx->sq.priv->lock);
	}
	return 0;
}

/* Destroy the CM id, which disconnects. No CM callback runs after this returns. */
static void ipoib_cm_tx_destroy_id(struct ipoib_cm_tx *tx)
{
	if (!IS_ERR_OR_NULL(tx->cm_id))
		ib_destroy_cm_id(tx->cm_id);
	tx->cm_id = NULL;
}

/*
 * Free a closing connection. Either it has no send outstanding, or the interface is stopping and
 * will discard the send CQ's entries unread.
 */
static void ipoib_cm_tx_free(struct ipoib_priv *priv, struct ipoib_cm_tx *tx)
{
	ipoib_cm_tx_destroy_id(tx);
	ib_destroy_qp(tx->sq.qp);
	spin_lock_bh(&priv->lock);
	ipoib_sq_purge(&tx->sq);
	list_del(&tx->task.node);
	list_del(&tx->node);
	priv->nr_cm_tx--;
	spin_unlock_bh(&priv->lock);
	kvfree(tx->sq.tx_bufs);
	kfree(tx);
}

/*
 * The task of a closing connection. It disconnects, and frees the connection if no send is
 * outstanding. Otherwise it moves the QP to the error state to flush the sends, and the last
 * completion schedules the task again.
 *
 * Context: The worker, with priv->mutex held. Takes priv->lock.
 */
static void ipoib_cm_tx_run(struct ipoib_priv *priv, struct ipoib_task *task)
{
	struct ipoib_cm_tx *tx = container_of(task, struct ipoib_cm_tx, task);
	bool empty;

	ipoib_cm_tx_destroy_id(tx);
	spin_lock_bh(&priv->lock);
	ipoib_tx_cq_poll(priv);
	empty = tx->sq.head == tx->sq.tail;
	tx->sq.last_progress = jiffies;
	spin_unlock_bh(&priv->lock);
	if (empty)
		ipoib_cm_tx_free(priv, tx);
	else
		ipoib_qp_set_state(tx->sq.qp, IB_QPS_ERR);
}

static struct ipoib_cm_tx *ipoib_cm_tx_alloc(struct ipoib_dest *dest)
{
	struct ipoib_priv *priv = dest->priv;
	struct ib_qp_init_attr init = {
		.qp_type = IB_QPT_RC,
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.send_cq = priv->send_cq,
		.recv_cq = priv->recv_cq,
		.cap.max_send_wr = ipoib_params.send_queue_size,
		.cap.max_send_sge = priv->max_send_sge,
	};
	struct ipoib_cm_tx *tx = kzalloc(sizeof(*tx), GFP_KERNEL);

	if (!tx)
		return NULL;
	ipoib_task_init(&tx->task, ipoib_cm_tx_run);
	tx->dest = dest;
	tx->addr = dest->addr;
	tx->created = jiffies;
	tx->path_checked = jiffies;
	if (!ipoib_sq_init(&tx->sq, priv))
		tx->sq.qp = ib_create_qp(priv->pd, &init);
	if (!IS_ERR_OR_NULL(tx->sq.qp))
		return tx;
	kvfree(tx->sq.tx_bufs);
	kfree(tx);
	return NULL;
}

/* Create the CM id, move the QP to INIT and send the REQ. On failure the caller closes @tx. */
static int ipoib_cm_send_req(struct ipoib_cm_tx *tx, struct sa_path_rec *path)
{
	struct ipoib_priv *priv = tx->sq.priv;
	struct ipoib_cm_data data = ipoib_local_cm_data(priv);
	struct ib_qp_attr init = { .qp_state = IB_QPS_INIT, .port_num = priv->port,
				   .pkey_index = priv->port_attrs.pkey_index };
	struct ib_cm_req_param req = {
		.primary_path = path,
		.service_id = cpu_to_be64(IPOIB_CM_SERVICE_ID | ipoib_addr_qpn(&tx->addr)),
		.qp_num = tx->sq.qp->qp_num,
		.qp_type = IB_QPT_RC,
		.private_data = &data,
		.private_data_len = sizeof(data),
		.local_cm_response_timeout = IPOIB_CM_RESPONSE_TIMEOUT,
		.remote_cm_response_timeout = IPOIB_CM_RESPONSE_TIMEOUT,
		.max_cm_retries = IPOIB_MAX_CM_RETRIES,
		.retry_count = IPOIB_RC_RETRY_COUNT,
		.rnr_retry_count = IPOIB_RC_RETRY_COUNT,
		.srq = priv->has_srq,
	};

	tx->cm_id = ib_create_cm_id(priv->ibdev, ipoib_cm_tx_handler, tx);
	return PTR_ERR_OR_ZERO(tx->cm_id) ?:
	       ib_modify_qp(tx->sq.qp, &init,
			    IB_QP_STATE | IB_QP_PORT | IB_QP_PKEY_INDEX | IB_QP_ACCESS_FLAGS) ?:
	       ib_send_cm_req(tx->cm_id, &req);
}

/*
 * Open a connection to a peer that has a path and no connection. If the interface has 4,096
 * already, or the QP cannot be created, the peer falls back to datagrams.
 *
 * Context: The worker, with priv->mutex held. Takes priv->lock.
 */
void ipoib_cm_tx_open(struct ipoib_dest *dest)
{
	struct ipoib_priv *priv = dest->priv;
	bool full = priv->nr_cm_tx == IPOIB_MAX_CM_TX;
	struct ipoib_cm_tx *tx = full ? NULL : ipoib_cm_tx_alloc(dest);
	struct sa_path_rec path;

	spin_lock_bh(&priv->lock);
	dest->peer.connect_pending = false;
	path = dest->peer.path;
	if (tx) {
		ipoib_cm_tx_apply(tx, IPOIB_CM_TX_ON_OPEN, IPOIB_OK);
	} else {
		ipoib_count(priv, &dest->addr, full ? IPOIB_CONN_FULL : IPOIB_CONN_NO_RESOURCE);
		ipoib_peer_connect_failed(dest, false);
		ipoib_dest_send_queued(dest);
	}
	spin_unlock_bh(&priv->lock);

	if (tx && (!READ_ONCE(priv->connected_mode) || ipoib_cm_send_req(tx, &path))) {
		spin_lock_bh(&priv->lock);
		ipoib_cm_tx_close(tx, priv->connected_mode ? IPOIB_CONN_NO_RESOURCE :
							     IPOIB_CONN_RECONFIGURED);
		spin_unlock_bh(&priv->lock);
	}
}

/*
 * Start to close every connection that we opened, when the mode changes or the interface goes
 * offline.
 *
 * Context: Process. Takes priv->lock.
 */
void ipoib_cm_tx_close_all(struct ipoib_priv *priv)
{
	struct ipoib_cm_tx *tx;

	spin_lock_bh(&priv->lock);
	list_for_each_entry(tx, &priv->cm_tx_list, node)
		ipoib_cm_tx_close(tx, IPOIB_CONN_RECONFIGURED);
	spin_unlock_bh(&priv->lock);
}

/*
 * Query the path again every 5 s while the REQ is unanswered. The attempt continues, since the peer
 * may only be busy. ipoib_path_check_lid() ends it if the LID has changed.
 */
static void ipoib_cm_tx_check_path(struct ipoib_cm_tx *tx)
{
	if (time_before(jiffies, tx->path_checked + IPOIB_PATH_CHECK_INTERVAL))
		return;
	tx->path_checked = jiffies;
	ipoib_peer_mark_stale(tx->dest);
}

/*
 * Poll the send CQ, and close each connection whose sends have stalled for 10 s. If the stalled
 * sends are those of a QP that is already being flushed, the adapter is stuck, and the interface is
 * restarted.
 *
 * Context: The worker, once a second. Takes priv->lock.
 */
void ipoib_cm_tx_tick(struct ipoib_priv *priv)
{
	struct ipoib_cm_tx *tx;

	spin_lock_bh(&priv->lock);
	ipoib_tx_cq_poll(priv);
	list_for_each_entry(tx, &priv->cm_tx_list, node) {
		bool stalled = tx->sq.head != tx->sq.tail &&
			       time_after(jiffies, tx->sq.last_progress + IPOIB_SEND_TIMEOUT);

		if (stalled && tx->state == IPOIB_CM_TX_CLOSING && list_empty(&tx->task.node))
			ipoib_post_event(priv, IPOIB_EV_RESTART);
		else if (stalled)
			ipoib_cm_tx_close(tx, IPOIB_CONN_TIMEOUT);
		else if (tx->state == IPOIB_CM_TX_CONNECTING)
			ipoib_cm_tx_check_path(tx);
	}
	spin_unlock_bh(&priv->lock);
}

/*
 * Free every connection that we opened, without waiting for its sends. All are closing already.
 *
 * Context: ipoib_stop(), after which the send CQ is emptied before anything polls it again.
 */
void ipoib_cm_tx_free_all(struct ipoib_priv *priv)
{
	struct ipoib_cm_tx *tx, *next;

	list_for_each_entry_safe(tx, next, &priv->cm_tx_list, node)
		ipoib_cm_tx_free(priv, tx);
}
