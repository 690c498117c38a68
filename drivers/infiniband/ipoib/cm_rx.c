// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The connections that we accept. To close one we stop its QP, and wait until the poll
 * has had every buffer that the QP held. Only then are its ring and its place released.
 */
#include <linux/random.h>
#include <linux/sched/mm.h>
#include <rdma/ib_cm.h>

#include "account.h"
#include "cm_rx.h"
#include "priv.h"
#include "rx_ring.h"
#include "schedule.h"
#include "stats.h"
#include "trace.h"
#include "verbs.h"

#define IPOIB_CM_RING_MIN		4
#define IPOIB_RNR_RETRY_INFINITE	7
/* Silent for the first, it yields its place to a peer that asks. For the second, it is closed. */
#define IPOIB_CM_RX_EVICT_IDLE		(10 * HZ)
#define IPOIB_CM_RX_IDLE_TIMEOUT	(512 * HZ)
/* Flushing is the adapter's own business, and takes milliseconds. */
#define IPOIB_ACCEPT_TIMEOUT		HZ
#define IPOIB_DRAIN_TIMEOUT		(5 * HZ)

static const struct rhashtable_params ipoib_cm_rx_params = {
	.head_offset = offsetof(struct ipoib_cm_rx, hash),
	.key_offset = offsetof(struct ipoib_cm_rx, addr),
	.key_len = sizeof(struct ipoib_addr),
	.automatic_shrinking = true,
};

int ipoib_cm_rx_table_init(struct ipoib_priv *priv)
{
	INIT_LIST_HEAD(&priv->cm_rx_list);
	init_waitqueue_head(&priv->cm_rx_wait);
	return rhashtable_init(&priv->cm_rx_table, &ipoib_cm_rx_params);
}

static void ipoib_cm_rx_close_locked(struct ipoib_cm_rx *rx, enum ipoib_reason reason)
{
	struct ipoib_priv *priv = rx->priv;

	lockdep_assert_held(&priv->lock);
	if (!rx->closing) {
		rx->closing = true;
		priv->nr_cm_rx_closing++;
		rhashtable_remove_fast(&priv->cm_rx_table, &rx->hash, ipoib_cm_rx_params);
		ipoib_count(priv, &rx->addr, reason);
		trace_ipoib_connection(priv->dev, &rx->addr, true, "closing");
	}
	if (rx->setup_done)
		ipoib_task_schedule(priv, &rx->task);
}

void ipoib_cm_rx_close(struct ipoib_cm_rx *rx, enum ipoib_reason reason)
{
	spin_lock_bh(&rx->priv->lock);
	ipoib_cm_rx_close_locked(rx, reason);
	spin_unlock_bh(&rx->priv->lock);
}

/* No completion is left that names it, and it may be gone when this returns. */
void ipoib_cm_rx_drained(struct ipoib_cm_rx *rx)
{
	struct ipoib_priv *priv = rx->priv;

	spin_lock_bh(&priv->lock);
	rx->drained = true;
	ipoib_cm_rx_close_locked(rx, IPOIB_CONN_BROKEN);
	spin_unlock_bh(&priv->lock);
}

static void ipoib_cm_rx_free(struct ipoib_priv *priv, struct ipoib_cm_rx *rx)
{
	if (rx->cm_id)
		ib_destroy_cm_id(rx->cm_id);
	if (rx->qp)
		ib_destroy_qp(rx->qp);
	ipoib_rx_ring_free(&rx->ring);
	spin_lock_bh(&priv->lock);
	list_del(&rx->task.node);
	list_del_rcu(&rx->node);
	priv->nr_cm_rx--;
	priv->nr_cm_rx_closing--;
	ipoib_account_put(priv, rx->account);
	spin_unlock_bh(&priv->lock);
	wake_up_all(&priv->cm_rx_wait);
	kfree_rcu(rx, rcu);
}

static void ipoib_cm_rx_run(struct ipoib_priv *priv, struct ipoib_task *task)
{
	struct ipoib_cm_rx *rx = container_of(task, struct ipoib_cm_rx, task);

	if (READ_ONCE(rx->drained)) {
		ipoib_cm_rx_free(priv, rx);
	} else if (!rx->drain_start) {
		rx->drain_start = jiffies ?: 1;
		ipoib_rx_ring_close(&rx->ring);
		ipoib_qp_set_state(rx->qp, IB_QPS_ERR);
	}
}

/* May come in an interrupt. */
static void ipoib_cm_rx_qp_event(struct ib_event *event, void *context)
{
	struct ipoib_cm_rx *rx = context;

	if (event->event != IB_EVENT_QP_LAST_WQE_REACHED || test_and_set_bit(0, &rx->last_wqe_seen))
		return;
	llist_add(&rx->last_wqe_node, &rx->priv->last_wqe_list);
	ipoib_napi_schedule(NULL, rx->priv);
}

/* A lost RTU is no reason to close: the QP works without it. */
static int ipoib_cm_rx_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	if (event->event == IB_CM_DREQ_RECEIVED)
		ib_send_cm_drep(id, NULL, 0);
	if (event->event == IB_CM_DREQ_RECEIVED || event->event == IB_CM_REJ_RECEIVED ||
	    event->event == IB_CM_DREP_RECEIVED || event->event == IB_CM_DREQ_ERROR)
		ipoib_cm_rx_close(id->context, IPOIB_CONN_PEER_CLOSED);
	return 0;
}

/*
 * A peer that has restarted may have a new QPN, and then looks like a second interface on
 * its port. So its old connection is given up sooner than another's. If none is idle, the
 * port that has the most gives one up, provided that it keeps as many as the asker gets.
 */
static void ipoib_cm_rx_evict(struct ipoib_priv *priv, const struct ipoib_addr *addr)
{
	struct ipoib_cm_rx *rx, *lru = NULL, *busiest_port = NULL;
	u32 nr_same_port = 0;

	list_for_each_entry(rx, &priv->cm_rx_list, node) {
		bool same_port = !memcmp(rx->addr.gid, addr->gid, sizeof(addr->gid));
		unsigned long last_rx = READ_ONCE(rx->last_rx);

		if (same_port && time_after(jiffies, last_rx + HZ)) {
			ipoib_cm_rx_close_locked(rx, IPOIB_CONN_REPLACED);
			return;
		}
		nr_same_port += same_port;
		if (time_after(jiffies, last_rx + IPOIB_CM_RX_EVICT_IDLE) &&
		    (!lru || time_before(last_rx, READ_ONCE(lru->last_rx))))
			lru = rx;
		if (!busiest_port || rx->account->refcount >= busiest_port->account->refcount)
			busiest_port = rx;
	}
	if (lru)
		ipoib_cm_rx_close_locked(lru, IPOIB_CONN_EVICTED);
	else if (busiest_port && busiest_port->account->refcount >= nr_same_port + 2)
		ipoib_cm_rx_close_locked(busiest_port, IPOIB_CONN_EVICTED);
}

static int ipoib_cm_rx_add(struct ipoib_priv *priv, struct ipoib_cm_rx *rx)
{
	int err;

	rx->account = ipoib_account_get_port(priv, &rx->addr);
	if (!rx->account)
		return -ENOMEM;
	err = rhashtable_insert_fast(&priv->cm_rx_table, &rx->hash, ipoib_cm_rx_params);
	if (err) {
		ipoib_account_put(priv, rx->account);
		return err;
	}
	list_add_tail_rcu(&rx->node, &priv->cm_rx_list);
	priv->nr_cm_rx++;
	return 0;
}

/* Returns -EAGAIN if a place is about to come free. */
static int ipoib_cm_rx_try_add(struct ipoib_priv *priv, struct ipoib_cm_rx *rx)
{
	struct ipoib_cm_rx *old;
	int err;

	spin_lock_bh(&priv->lock);
	old = rhashtable_lookup_fast(&priv->cm_rx_table, &rx->addr, ipoib_cm_rx_params);
	if (old)
		ipoib_cm_rx_close_locked(old, IPOIB_CONN_REPLACED);
	if (priv->nr_cm_rx == priv->cm_rx_limit && !priv->nr_cm_rx_closing)
		ipoib_cm_rx_evict(priv, &rx->addr);

	if (!priv->accepting)
		err = -ENOSPC;
	else if (priv->nr_cm_rx < priv->cm_rx_limit)
		err = ipoib_cm_rx_add(priv, rx);
	else
		err = priv->nr_cm_rx_closing ? -EAGAIN : -ENOSPC;
	spin_unlock_bh(&priv->lock);
	return err;
}

/* Up to here nothing can have completed, so a failure needs no flush. */
static int ipoib_cm_rx_create_qp(struct ipoib_cm_rx *rx, struct ib_cm_id *id)
{
	struct ipoib_priv *priv = rx->priv;
	struct ib_qp_init_attr init = {
		.event_handler = ipoib_cm_rx_qp_event,
		.qp_context = rx,
		.qp_type = IB_QPT_RC,
		.send_cq = priv->recv_cq,
		.recv_cq = priv->recv_cq,
		.srq = priv->srq_ring.srq,
		.cap = { .max_send_wr = 1, .max_send_sge = 1 },
	};
	struct ib_qp *qp;
	int err;

	if (!priv->has_srq) {
		init.cap.max_recv_wr = rx->ring.max_size;
		init.cap.max_recv_sge = DIV_ROUND_UP(priv->frame_max, priv->rx_frag_size);
	}
	qp = ib_create_qp(priv->pd, &init);
	if (IS_ERR(qp))
		return PTR_ERR(qp);
	rx->qp = qp;
	rx->ring.qp = qp;
	err = ipoib_cm_modify_qp(qp, id, IB_QPS_INIT, 0);
	if (err)
		return err;
	/* Each connection can hold one of the SRQ's buffers for as long as its peer likes. */
	if (priv->has_srq)
		return ipoib_rx_ring_grow(&priv->srq_ring,
					  READ_ONCE(priv->nr_cm_rx) + IPOIB_CM_RING_MIN) ?
		       0 : -ENOMEM;
	return ipoib_rx_ring_grow(&rx->ring, rx->ring.min_size) ? 0 : -ENOMEM;
}

/* A stock sender sends before its RTU, and has only the retries that we grant. */
static int ipoib_cm_send_rep(struct ipoib_cm_rx *rx, struct ib_cm_id *id)
{
	struct ipoib_cm_data data = ipoib_local_cm_data(rx->priv);
	struct ib_cm_rep_param rep = {
		.qp_num = rx->qp->qp_num,
		.starting_psn = get_random_u32_below(1 << 24),
		.private_data = &data,
		.private_data_len = sizeof(data),
		.rnr_retry_count = IPOIB_RNR_RETRY_INFINITE,
		.srq = rx->priv->has_srq,
	};

	id->context = rx;
	id->cm_handler = ipoib_cm_rx_handler;
	return ipoib_cm_modify_qp(rx->qp, id, IB_QPS_RTR, rep.starting_psn) ?:
	       ipoib_cm_modify_qp(rx->qp, id, IB_QPS_RTS, 0) ?: ib_send_cm_rep(id, &rep);
}

static int ipoib_cm_rx_open(struct ipoib_cm_rx *rx, struct ib_cm_id *id)
{
	struct ipoib_priv *priv = rx->priv;
	int err = ipoib_cm_rx_create_qp(rx, id);
	bool nothing_posted = err;

	err = err ?: ipoib_cm_send_rep(rx, id);
	spin_lock_bh(&priv->lock);
	rx->cm_id = err ? NULL : id;
	rx->setup_done = true;
	rx->drained |= nothing_posted;
	if (err || rx->closing)
		ipoib_cm_rx_close_locked(rx, IPOIB_CONN_NO_RESOURCE);
	else
		trace_ipoib_connection(priv->dev, &rx->addr, true, "up");
	spin_unlock_bh(&priv->lock);
	return err;
}

static int ipoib_cm_accept(struct ipoib_priv *priv, struct ib_cm_id *id,
			   const struct ipoib_addr *addr)
{
	struct ipoib_cm_rx *rx = kzalloc(sizeof(*rx), GFP_KERNEL);
	int err = -ENOMEM;

	if (rx) {
		ipoib_task_init(&rx->task, ipoib_cm_rx_run);
		ipoib_rx_ring_init(&rx->ring, priv, priv->frame_max,
				   min(IPOIB_CM_RING_MIN, priv->cm_ring_limit),
				   priv->cm_ring_limit);
		rx->priv = priv;
		rx->addr = *addr;
		rx->last_rx = jiffies;
		wait_event_timeout(priv->cm_rx_wait,
				   (err = ipoib_cm_rx_try_add(priv, rx)) != -EAGAIN,
				   IPOIB_ACCEPT_TIMEOUT);
	}
	if (!err)
		return ipoib_cm_rx_open(rx, id);
	kfree(rx);
	ipoib_count(priv, addr, err == -ENOMEM ? IPOIB_CONN_NO_RESOURCE : IPOIB_CONN_FULL);
	if (err != -ENOMEM)
		ib_send_cm_rej(id, IB_CM_REJ_NO_QP, NULL, 0, NULL, 0);
	return err;
}

/* On an error the CM destroys the id. It rejects the REQ, unless the error is -ENOMEM. */
static int ipoib_cm_req_handler(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	const struct ib_cm_req_event_param *req = &event->param.req_rcvd;
	struct ipoib_priv *priv = id->context;
	struct ipoib_addr addr;
	unsigned int flags;
	u32 qpn, frame_max;
	bool valid;
	int err;

	if (event->event != IB_CM_REQ_RECEIVED)
		return -EINVAL;
	valid = ipoib_cm_data_parse(event->private_data, &qpn, &frame_max);
	put_unaligned_be32(qpn, &addr.flags);
	memcpy(addr.gid, &req->primary_path->dgid, sizeof(addr.gid));
	if (!valid || req->qp_type != IB_QPT_RC || req->port != priv->port ||
	    (be16_to_cpu(req->primary_path->pkey) | IPOIB_PKEY_FULL) != priv->port_attrs.pkey) {
		ipoib_count(priv, &addr, IPOIB_CONN_BAD_TERMS);
		return -EINVAL;
	}
	flags = memalloc_noio_save();
	err = ipoib_cm_accept(priv, id, &addr);
	memalloc_noio_restore(flags);
	return err;
}

int ipoib_cm_listen(struct ipoib_priv *priv)
{
	struct ib_cm_id *id = ib_create_cm_id(priv->ibdev, ipoib_cm_req_handler, priv);

	if (IS_ERR(id))
		return PTR_ERR(id);
	priv->listener = id;
	WRITE_ONCE(priv->accepting, true);
	return ib_cm_listen(id, cpu_to_be64(IPOIB_CM_SERVICE_ID | priv->ud_sq.qp->qp_num));
}

void ipoib_cm_rx_tick(struct ipoib_priv *priv)
{
	struct ipoib_cm_rx *rx;

	list_for_each_entry_rcu(rx, &priv->cm_rx_list, node, true) {
		if (time_after(jiffies, READ_ONCE(rx->last_rx) + IPOIB_CM_RX_IDLE_TIMEOUT))
			ipoib_cm_rx_close(rx, IPOIB_CONN_IDLE);
		if (rx->drain_start && !READ_ONCE(rx->drained) &&
		    time_after(jiffies, rx->drain_start + IPOIB_DRAIN_TIMEOUT))
			ipoib_post_event(priv, IPOIB_EV_RESTART);
	}
}

/* The link is halting: the poll is off, and the CQ will be emptied unread. */
void ipoib_cm_rx_free_all(struct ipoib_priv *priv)
{
	struct ipoib_cm_rx *rx, *next;

	WRITE_ONCE(priv->accepting, false);
	wake_up_all(&priv->cm_rx_wait);
	if (priv->listener)
		ib_destroy_cm_id(priv->listener);
	priv->listener = NULL;

	list_for_each_entry_safe(rx, next, &priv->cm_rx_list, node) {
		ipoib_cm_rx_close(rx, IPOIB_CONN_RECONFIGURED);
		ipoib_cm_rx_free(priv, rx);
	}
	init_llist_head(&priv->last_wqe_list);
	INIT_LIST_HEAD(&priv->drain_list);
}
