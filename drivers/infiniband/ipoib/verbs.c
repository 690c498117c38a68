// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The verbs objects of an interface, and their sizes.
 *
 * Both CQs and the UD QP last as long as the interface, because the UD QPN is part of its
 * link address. The SRQ, the page pool and the receive buffers exist only while it is started. Each
 * CQ has room for every work request that can be outstanding on it.
 */
#include <net/page_pool/helpers.h>
#include <rdma/ib_cm.h>

#include <common/vector.h>

#include "params.h"
#include "priv.h"
#include "rx_ring.h"
#include "schedule.h"
#include "sq.h"
#include "verbs.h"

/* Beyond one reserved CQE each, connections share up to 8 x send_queue_size send CQEs. */
#define IPOIB_SHARED_SQS	8
#define IPOIB_POOL_PAGES	(SZ_8M / PAGE_SIZE)
/*
 * An RNR NAK delays the sender by 0.64 ms. That can be short, since an empty ring has completions
 * pending, and the NAPI poll that reads them refills it.
 */
#define IPOIB_MIN_RNR_TIMER	12
/*
 * The most that we use as an RC QP's local ACK timeout: 4.096 us x 2^16 = 268 ms. The value derived
 * from a path is seconds, which the loss of a message's last packet would then cost.
 */
#define IPOIB_ACK_TIMEOUT	16

int ipoib_qp_set_state(struct ib_qp *qp, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state };

	return ib_modify_qp(qp, &attr, IB_QP_STATE);
}

/*
 * Move a connection's QP to @state with the CM's attributes, but with no remote access and with our
 * own RNR timer and ACK timeout. @psn is the first PSN that the QP expects. It matters only when an
 * accepted connection moves to RTR.
 */
int ipoib_cm_modify_qp(struct ib_qp *qp, struct ib_cm_id *id, enum ib_qp_state state, u32 psn)
{
	struct ib_qp_attr attr = { .qp_state = state };
	int mask, err = ib_cm_init_qp_attr(id, &attr, &mask);

	if (err)
		return err;
	attr.qp_access_flags = 0;
	attr.rq_psn = psn;
	attr.min_rnr_timer = IPOIB_MIN_RNR_TIMER;
	attr.timeout = min_not_zero(attr.timeout, (u8)IPOIB_ACK_TIMEOUT);
	return ib_modify_qp(qp, &attr, mask);
}

static struct ib_srq *ipoib_srq_create(struct ipoib_priv *priv)
{
	struct ib_srq_init_attr init = {
		.attr.max_wr = min_t(u32, ipoib_params.recv_queue_size,
				     priv->ibdev->attrs.max_srq_wr),
		.attr.max_sge = min_t(u32, IPOIB_MAX_RX_FRAGS, priv->ibdev->attrs.max_srq_sge),
	};

	return ib_create_srq(priv->pd, &init);
}

/*
 * Derive has_srq, cm_rx_limit, cm_ring_limit, rx_frag_size and frame_max from the adapter's
 * capabilities and the module parameters. The SRQ that this creates is only a probe.
 *
 * Return: The number of entries that the receive CQ needs.
 */
static u32 ipoib_init_rx_limits(struct ipoib_priv *priv)
{
	const struct ib_device_attr *caps = &priv->ibdev->attrs;
	u32 ring_size = ipoib_params.recv_queue_size, max_sge = caps->max_recv_sge;
	u32 spare_cqes = caps->max_cqe > ring_size ? caps->max_cqe - ring_size : 0;
	struct ib_srq *srq = ipoib_srq_create(priv);

	priv->has_srq = !IS_ERR(srq);
	if (priv->has_srq) {
		ib_destroy_srq(srq);
		max_sge = caps->max_srq_sge;
		priv->cm_rx_limit = IPOIB_MAX_CM_RX;
		priv->cm_ring_limit = min_t(u32, ring_size, caps->max_srq_wr);
	} else {
		if (PTR_ERR(srq) != -EOPNOTSUPP)
			ibdev_warn(priv->ibdev, "IPoIB does without an SRQ: %pe\n", srq);
		priv->cm_rx_limit = min_t(u32, ipoib_params.max_nonsrq_conn_qp, spare_cqes / 2);
		priv->cm_ring_limit = min(ring_size, spare_cqes / (priv->cm_rx_limit ?: 1));
	}
	/* Where pages exceed 4 KiB, larger fragments make up for an adapter with few SGEs. */
	priv->rx_frag_size = IPOIB_RX_FRAG_MIN;
	while (priv->rx_frag_size < PAGE_SIZE &&
	       (size_t)max_sge * priv->rx_frag_size < IPOIB_CM_FRAME_MAX)
		priv->rx_frag_size *= 2;
	priv->frame_max = min_t(size_t, IPOIB_CM_FRAME_MAX,
				(size_t)max_sge * priv->rx_frag_size - 12);
	return ring_size + priv->cm_ring_limit * (priv->has_srq ? 1 : priv->cm_rx_limit);
}

static struct ib_cq *ipoib_cq_create(struct ipoib_priv *priv, u32 entries, ib_comp_handler handler)
{
	struct ib_cq_init_attr init = {
		.cqe = entries,
		.comp_vector = next_comp_vector(priv->ibdev),
	};

	return ib_create_cq(priv->ibdev, handler, NULL, priv, &init);
}

static struct ib_qp *ipoib_ud_qp_create(struct ipoib_priv *priv)
{
	struct ib_qp_init_attr init = {
		.qp_type = IB_QPT_UD,
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.send_cq = priv->send_cq,
		.recv_cq = priv->recv_cq,
		.cap.max_send_wr = ipoib_params.send_queue_size,
		.cap.max_recv_wr = ipoib_params.recv_queue_size,
		.cap.max_send_sge = priv->max_send_sge,
		.cap.max_recv_sge = DIV_ROUND_UP(IPOIB_GRH_SIZE + priv->ud_frame_max,
						 priv->rx_frag_size), };

	/* mlx5 honours IB_SEND_IP_CSUM only on a QP that was created with this flag. */
	if (ipoib_has_ud_tso(priv))
		init.create_flags |= IB_QP_CREATE_IPOIB_UD_LSO;
	/* With this flag, a process's flow steering rules can divert packets from the QP. */
	if (priv->ibdev->attrs.device_cap_flags & IB_DEVICE_MANAGED_FLOW_STEERING)
		init.create_flags |= IB_QP_CREATE_NETIF_QP;
	if (priv->ibdev->attrs.kernel_cap_flags & IBK_BLOCK_MULTICAST_LOOPBACK)
		init.create_flags |= IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK;
	/* With this flag, hfi1 passes the QP's unicast datagrams to its own netdev. */
	if (priv->accelerated && priv->ibdev->attrs.kernel_cap_flags & IBK_RDMA_NETDEV_OPA)
		init.create_flags |= IB_QP_CREATE_NETDEV_USE;
	return ib_create_qp(priv->pd, &init);
}

/*
 * Create the CQs and the UD QP, which stays in RESET. A failure leaves nothing behind.
 *
 * Context: Process, from ndo_init.
 */
int ipoib_verbs_init(struct ipoib_priv *priv)
{
	u32 sq_size = ipoib_params.send_queue_size, reserved = sq_size + IPOIB_MAX_CM_TX;
	u32 send_cqes = clamp_t(u32, priv->ibdev->attrs.max_cqe, reserved,
				reserved + IPOIB_SHARED_SQS * sq_size);
	int err;

	priv->shared_cqes = send_cqes - reserved;
	priv->max_send_sge = min_t(u32, IPOIB_MAX_SEND_SGE, priv->ibdev->attrs.max_send_sge);
	err = ipoib_sq_init(&priv->ud_sq, priv);
	if (err)
		return err;
	priv->send_cq = ipoib_cq_create(priv, send_cqes, ipoib_napi_schedule_tx);
	err = PTR_ERR_OR_ZERO(priv->send_cq);
	if (err)
		goto free_tx_bufs;
	priv->recv_cq = ipoib_cq_create(priv, ipoib_init_rx_limits(priv), ipoib_napi_schedule);
	err = PTR_ERR_OR_ZERO(priv->recv_cq);
	if (err)
		goto destroy_send_cq;
	priv->ud_sq.qp = ipoib_ud_qp_create(priv);
	err = PTR_ERR_OR_ZERO(priv->ud_sq.qp);
	if (!err)
		return 0;

	ib_destroy_cq(priv->recv_cq);
destroy_send_cq:
	ib_destroy_cq(priv->send_cq);
free_tx_bufs:
	kvfree(priv->ud_sq.tx_bufs);
	return err;
}

void ipoib_verbs_cleanup(struct ipoib_priv *priv)
{
	ib_destroy_qp(priv->ud_sq.qp);
	ib_destroy_cq(priv->recv_cq);
	ib_destroy_cq(priv->send_cq);
	kvfree(priv->ud_sq.tx_bufs);
}

/* Move the UD QP to RTS. Its Q_Key is 0 until the broadcast group has been joined. */
static int ipoib_ud_qp_start(struct ipoib_priv *priv)
{
	struct ib_qp_attr init = { .qp_state = IB_QPS_INIT, .port_num = priv->port,
				   .pkey_index = priv->port_attrs.pkey_index };
	struct ib_qp_attr rts = { .qp_state = IB_QPS_RTS };
	struct ib_qp *qp = priv->ud_sq.qp;

	return ib_modify_qp(qp, &init, IB_QP_STATE | IB_QP_PORT | IB_QP_PKEY_INDEX | IB_QP_QKEY) ?:
	       ipoib_qp_set_state(qp, IB_QPS_RTR) ?:
	       ib_modify_qp(qp, &rts, IB_QP_STATE | IB_QP_SQ_PSN);
}

/*
 * A failed send puts a UD QP in the SQE state, where it stays until it is moved to RTS. mlx4 and
 * mlx5 choose their firmware's command by the state that they last saw, which the query updates.
 *
 * Context: priv->mutex held.
 */
void ipoib_ud_qp_recover(struct ipoib_priv *priv)
{
	struct ib_qp *qp = priv->ud_sq.qp;
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr;
	int err = ib_query_qp(qp, &attr, IB_QP_STATE, &init);

	if (!err && attr.qp_state == IB_QPS_SQE)
		err = ipoib_qp_set_state(qp, IB_QPS_RTS);
	if (err && net_ratelimit())
		netdev_warn(priv->dev, "cannot restart the UD QP: %pe\n", ERR_PTR(err));
}

/*
 * Create the page pool and the SRQ, start the UD QP and fill its ring. The SRQ starts empty, and
 * grows as connections are accepted. The caller must call ipoib_verbs_stop() even if this fails.
 *
 * Context: priv->mutex held, and NAPI enabled.
 */
int ipoib_verbs_start(struct ipoib_priv *priv)
{
	struct page_pool_params params = { .pool_size = IPOIB_POOL_PAGES, .nid = NUMA_NO_NODE };
	u32 ring_size = ipoib_params.recv_queue_size;
	struct page_pool *pool;
	struct ib_srq *srq;
	int err;

	/* A datagram that finds no buffer is lost, so the UD ring never shrinks. */
	ipoib_rx_ring_init(&priv->ud_ring, priv, IPOIB_GRH_SIZE + priv->ud_frame_max, ring_size,
			   ring_size);
	ipoib_rx_ring_init(&priv->srq_ring, priv, priv->frame_max, priv->cm_ring_limit,
			   priv->cm_ring_limit);
#ifdef PP_FLAG_PAGE_FRAG
	if (priv->rx_frag_size < PAGE_SIZE)
		params.flags |= PP_FLAG_PAGE_FRAG;
#endif
	pool = page_pool_create(&params);
	if (IS_ERR(pool))
		return PTR_ERR(pool);
	priv->pool = pool;
	srq = priv->has_srq ? ipoib_srq_create(priv) : NULL;
	if (IS_ERR(srq))
		return PTR_ERR(srq);
	priv->srq_ring.srq = srq;
	err = ipoib_ud_qp_start(priv);
	if (err)
		return err;

	priv->ud_ring.qp = priv->ud_sq.qp;
	if (!ipoib_rx_ring_grow(&priv->ud_ring, ring_size))
		return -ENOMEM;
	spin_lock_bh(&priv->lock);
	priv->send_cq_closed = false;
	/* This first NAPI poll arms both CQs. */
	ipoib_napi_schedule_tx(NULL, priv);
	spin_unlock_bh(&priv->lock);
	return 0;
}

static void ipoib_cq_discard(struct ib_cq *cq)
{
	struct ib_wc wc;

	while (ib_poll_cq(cq, 1, &wc) > 0)
		;
}

/*
 * Undo all or part of ipoib_verbs_start(). A QP in RESET touches no buffer, so this discards the
 * completions and frees all buffers without waiting for a flush.
 *
 * Context: priv->mutex held, NAPI disabled, and every connection's QP destroyed.
 */
void ipoib_verbs_stop(struct ipoib_priv *priv)
{
	ipoib_qp_set_state(priv->ud_sq.qp, IB_QPS_RESET);
	ipoib_cq_discard(priv->send_cq);
	ipoib_cq_discard(priv->recv_cq);
	if (priv->srq_ring.srq)
		ib_destroy_srq(priv->srq_ring.srq);
	ipoib_rx_ring_free(&priv->srq_ring);
	ipoib_rx_ring_free(&priv->ud_ring);
	page_pool_destroy(priv->pool);
	priv->pool = NULL;

	spin_lock_bh(&priv->lock);
	ipoib_sq_purge(&priv->ud_sq);
	spin_unlock_bh(&priv->lock);
}
