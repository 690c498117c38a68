// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The passive side of connected mode (RFC 4755): the connections that we accept and receive on.
 *
 * The CM's REQ callback sets a connection up, and the worker tears it down. A closing connection
 * leaves the hash table at once, so that its peer can connect again, but is freed only after NAPI
 * has read its QP's last completion. fsm.h lists the states.
 *
 * A connection counts against priv->cm_rx_limit until it is freed. Without an SRQ, that limit is
 * what keeps the receive CQ from overflowing.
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

/* The buffers that a connection's own ring starts with, and the SRQ's beyond one per connection. */
#define IPOIB_CM_RING_MIN		4
#define IPOIB_RNR_RETRY_INFINITE	7
/* A connection that has been idle for 10 s may be evicted for a new peer. */
#define IPOIB_CM_RX_EVICT_IDLE		(10 * HZ)
/* A connection that has been idle for 512 s is closed. */
#define IPOIB_CM_RX_IDLE_TIMEOUT	(512 * HZ)
/*
 * How long a REQ waits for a closing connection to be freed, and how long a QP may take to drain
 * before the interface is restarted. Draining involves no peer, and normally takes milliseconds.
 */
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

/*
 * Apply @event to @rx. If the event starts to close the connection, @reason is counted.
 *
 * Context: priv->lock held.
 * Return: The actions. Flushing and freeing sleep, and are left to ipoib_cm_rx_run().
 */
static unsigned int ipoib_cm_rx_apply(struct ipoib_cm_rx *rx, enum ipoib_cm_rx_event event,
				      enum ipoib_reason reason)
{
	const struct ipoib_edge *edge = ipoib_fsm_edge(&ipoib_cm_rx_fsm, rx->state, event);
	struct ipoib_priv *priv = rx->priv;

	lockdep_assert_held(&priv->lock);
	if (!edge)
		return 0;
	WRITE_ONCE(rx->state, edge->next);
	if (edge->next == IPOIB_CM_RX_UP)
		trace_ipoib_connection(priv->dev, &rx->addr, true, "up");
	if (edge->actions & IPOIB_CM_RX_DO_UNHASH) {
		priv->nr_cm_rx_closing++;
		rhashtable_remove_fast(&priv->cm_rx_table, &rx->hash, ipoib_cm_rx_params);
		ipoib_count(priv, &rx->addr, reason);
		trace_ipoib_connection(priv->dev, &rx->addr, true, "closing");
	}
	if (edge->actions & IPOIB_CM_RX_DO_SCHEDULE)
		ipoib_task_schedule(priv, &rx->task);
	return edge->actions;
}

/*
 * Start to close an accepted connection. A repeated call is harmless.
 *
 * Context: Process or softirq. Takes priv->lock.
 */
void ipoib_cm_rx_close(struct ipoib_cm_rx *rx, enum ipoib_reason reason)
{
	spin_lock_bh(&rx->priv->lock);
	ipoib_cm_rx_apply(rx, IPOIB_CM_RX_ON_CLOSE, reason);
	spin_unlock_bh(&rx->priv->lock);
}

/*
 * Report that no completion refers to @rx any more. If it was not closing, its QP failed by itself.
 * The worker may have freed @rx by the time this returns.
 *
 * Context: NAPI. Takes priv->lock.
 */
void ipoib_cm_rx_drained(struct ipoib_cm_rx *rx)
{
	struct ipoib_priv *priv = rx->priv;

	spin_lock_bh(&priv->lock);
	ipoib_cm_rx_apply(rx, IPOIB_CM_RX_ON_LAST_CQE, IPOIB_CONN_BROKEN);
	spin_unlock_bh(&priv->lock);
}

/*
 * Disconnect and free a closing connection, and wake the REQs that wait for room. Either it has
 * drained, or the interface is stopping. priv->mutex is held.
 */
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

/*
 * The task of a closing connection. It frees the connection if that has drained, and otherwise
 * moves the QP to the error state, once.
 *
 * Context: The worker, with priv->mutex held.
 */
static void ipoib_cm_rx_run(struct ipoib_priv *priv, struct ipoib_task *task)
{
	struct ipoib_cm_rx *rx = container_of(task, struct ipoib_cm_rx, task);
	unsigned int actions;

	spin_lock_bh(&priv->lock);
	actions = ipoib_cm_rx_apply(rx, IPOIB_CM_RX_ON_TASK, IPOIB_OK);
	spin_unlock_bh(&priv->lock);
	if (actions & IPOIB_CM_RX_DO_FREE) {
		ipoib_cm_rx_free(priv, rx);
	} else if (actions & IPOIB_CM_RX_DO_FLUSH) {
		rx->drain_start = jiffies;
		ipoib_rx_ring_close(&rx->ring);
		ipoib_qp_set_state(rx->qp, IB_QPS_ERR);
	}
}

/* The QP's event handler, which passes LAST_WQE_REACHED to NAPI. It may run in a hard interrupt. */
static void ipoib_cm_rx_qp_event(struct ib_event *event, void *context)
{
	struct ipoib_cm_rx *rx = context;

	if (event->event != IB_EVENT_QP_LAST_WQE_REACHED || test_and_set_bit(0, &rx->last_wqe_seen))
		return;
	llist_add(&rx->last_wqe_node, &rx->priv->last_wqe_list);
	/* mlx4 and mlx5 call this from a workqueue, where nothing else would run the softirq. */
	if (in_task() && !irqs_disabled()) {
		local_bh_disable();
		ipoib_napi_schedule(NULL, rx->priv);
		local_bh_enable();
	} else {
		ipoib_napi_schedule(NULL, rx->priv);
	}
}

/*
 * The CM callback of an accepted connection. It ignores a lost RTU (IB_CM_REP_ERROR), since the QP
 * is in RTS already and works without one.
 */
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
 * At the limit, close at most one connection to make room for @addr. In order of preference:
 *
 * 1. One from the same port that has been idle for over 1 s. A peer that restarted may have a new
 *    QPN, so its old connection looks like that of a second interface on its port.
 * 2. The least recently used, if it has been idle for over 10 s.
 * 3. The newest of the port that has the most, if that port has at least 2 more than @addr's. It
 *    then keeps at least as many as @addr's port will have.
 *
 * Context: priv->lock held, and no connection is closing.
 */
static void ipoib_cm_rx_evict(struct ipoib_priv *priv, const struct ipoib_addr *addr)
{
	struct ipoib_cm_rx *rx, *lru = NULL, *busiest_port = NULL;
	u32 nr_same_port = 0;

	list_for_each_entry(rx, &priv->cm_rx_list, node) {
		bool same_port = !memcmp(rx->addr.gid, addr->gid, sizeof(addr->gid));
		unsigned long last_rx = READ_ONCE(rx->last_rx);

		if (same_port && time_after(jiffies, last_rx + HZ)) {
			ipoib_cm_rx_apply(rx, IPOIB_CM_RX_ON_CLOSE, IPOIB_CONN_REPLACED);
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
		ipoib_cm_rx_apply(lru, IPOIB_CM_RX_ON_CLOSE, IPOIB_CONN_EVICTED);
	else if (busiest_port && busiest_port->account->refcount >= nr_same_port + 2)
		ipoib_cm_rx_apply(busiest_port, IPOIB_CM_RX_ON_CLOSE, IPOIB_CONN_EVICTED);
}

/* Charge @rx to its remote port, and add it to the table and the list. priv->lock is held. */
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

/*
 * Close any earlier connection from the same address, evict one if at the limit, and add @rx.
 *
 * Return: 0; -EAGAIN if a closing connection will soon make room; -ENOSPC if none will, or if the
 *   interface is stopping; or the error from ipoib_cm_rx_add().
 */
static int ipoib_cm_rx_try_add(struct ipoib_priv *priv, struct ipoib_cm_rx *rx)
{
	struct ipoib_cm_rx *old;
	int err;

	spin_lock_bh(&priv->lock);
	old = rhashtable_lookup_fast(&priv->cm_rx_table, &rx->addr, ipoib_cm_rx_params);
	if (old)
		ipoib_cm_rx_apply(old, IPOIB_CM_RX_ON_CLOSE, IPOIB_CONN_REPLACED);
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

/*
 * Create the QP, move it to INIT and post receive buffers. If this fails, the QP has no work
 * request that could complete, so it need not be drained.
 */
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
	/*
	 * A peer that stops in mid-message holds one SRQ buffer, so keep one for each connection,
	 * as far as the ring's maximum allows.
	 */
	if (priv->has_srq)
		return ipoib_rx_ring_grow(&priv->srq_ring,
					  READ_ONCE(priv->nr_cm_rx) + IPOIB_CM_RING_MIN) ?
		       0 : -ENOMEM;
	return ipoib_rx_ring_grow(&rx->ring, rx->ring.min_size) ? 0 : -ENOMEM;
}

/*
 * Move the QP to RTS and send the REP. The QP must be ready first, because a stock peer sends data
 * before its RTU. The REP sets the sender's RNR retry count: with no limit on it, an empty ring
 * delays the sender and does not break the connection.
 */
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

/*
 * Set up the QP, send the REP, and hand @rx over to the worker. On failure @rx starts to close
 * without its CM id, which the CM destroys when the REQ handler returns the error.
 */
static int ipoib_cm_rx_open(struct ipoib_cm_rx *rx, struct ib_cm_id *id)
{
	struct ipoib_priv *priv = rx->priv;
	enum ipoib_cm_rx_event event = IPOIB_CM_RX_ON_QP_FAILED;
	int err = ipoib_cm_rx_create_qp(rx, id);

	if (!err) {
		err = ipoib_cm_send_rep(rx, id);
		event = err ? IPOIB_CM_RX_ON_REP_FAILED : IPOIB_CM_RX_ON_REP_SENT;
	}
	spin_lock_bh(&priv->lock);
	rx->cm_id = err ? NULL : id;
	ipoib_cm_rx_apply(rx, event, IPOIB_CONN_NO_RESOURCE);
	spin_unlock_bh(&priv->lock);
	return err;
}

/*
 * Accept a valid REQ from @addr. At the limit, wait up to 1 s for a closing connection to be freed,
 * and reject with "no QP available" if there is still no room.
 */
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

/*
 * The listener's CM callback. It checks a REQ's private data, QP type, port and P_Key, and accepts
 * it. It allocates with GFP_NOIO, because block I/O may depend on this connection.
 *
 * Context: Process. May sleep for 1 s. Takes priv->lock.
 * Return: 0, or an error, on which the CM destroys @id. The CM also rejects the REQ unless the
 *   error is -ENOMEM.
 */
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

/*
 * Listen on the service ID that contains our UD QPN. ipoib_cm_rx_free_all() destroys the listener,
 * even if this fails.
 *
 * Context: priv->mutex held.
 */
int ipoib_cm_listen(struct ipoib_priv *priv)
{
	struct ib_cm_id *id = ib_create_cm_id(priv->ibdev, ipoib_cm_req_handler, priv);

	if (IS_ERR(id))
		return PTR_ERR(id);
	priv->listener = id;
	WRITE_ONCE(priv->accepting, true);
	return ib_cm_listen(id, cpu_to_be64(IPOIB_CM_SERVICE_ID | priv->qpn));
}

/*
 * Close the connections that have been idle for 512 s. Restart the interface if a QP has not
 * drained after 5 s.
 *
 * Context: The worker, once a second.
 */
void ipoib_cm_rx_tick(struct ipoib_priv *priv)
{
	struct ipoib_cm_rx *rx;

	list_for_each_entry_rcu(rx, &priv->cm_rx_list, node, true) {
		if (time_after(jiffies, READ_ONCE(rx->last_rx) + IPOIB_CM_RX_IDLE_TIMEOUT))
			ipoib_cm_rx_close(rx, IPOIB_CONN_IDLE);
		if (READ_ONCE(rx->state) == IPOIB_CM_RX_DRAINING &&
		    time_after(jiffies, rx->drain_start + IPOIB_DRAIN_TIMEOUT))
			ipoib_post_event(priv, IPOIB_EV_RESTART);
	}
}

/*
 * Stop listening, and free every accepted connection without draining it.
 *
 * Context: ipoib_stop(), with NAPI disabled. The receive CQ's entries are then discarded unread.
 */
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
