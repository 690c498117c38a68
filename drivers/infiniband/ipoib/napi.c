// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* NAPI: both CQs, and handing packets to the network stack. */
#include "cm_rx.h"
#include "napi.h"
#include "pmtu.h"
#include "priv.h"
#include "rx_ring.h"
#include "schedule.h"
#include "stats.h"
#include "tx_cq.h"

static bool ipoib_is_mcast_loopback(const struct ipoib_priv *priv, const struct ib_wc *wc,
				    const struct ib_grh *grh)
{
	return wc->src_qp == priv->ud_sq.qp->qp_num && wc->slid == priv->port_attrs.lid &&
	       grh->sgid.global.interface_id == priv->port_attrs.gid.global.interface_id;
}

static u8 ipoib_packet_type(const struct ipoib_priv *priv, const struct ib_grh *grh)
{
	return memcmp(&grh->dgid, priv->broadcast.gid, sizeof(grh->dgid)) ? PACKET_MULTICAST :
									    PACKET_BROADCAST;
}

/* A datagram starts with the room for a GRH. */
static void ipoib_rx_deliver(struct ipoib_priv *priv, struct sk_buff *skb, const struct ib_wc *wc,
			     bool ud)
{
	const struct ib_grh *grh = ud ? skb_pull_data(skb, IPOIB_GRH_SIZE) : NULL;
	struct net_device *dev = priv->dev;

	if (ud && wc->wc_flags & IB_WC_GRH && grh->dgid.raw[0] == 0xff) {
		if (ipoib_is_mcast_loopback(priv, wc, grh)) {
			consume_skb(skb);
			return;
		}
		skb->pkt_type = ipoib_packet_type(priv, grh);
		dev->stats.multicast += skb->pkt_type == PACKET_MULTICAST;
	}
	if (ud && wc->wc_flags & IB_WC_IP_CSUM_OK && dev->features & NETIF_F_RXCSUM)
		skb->ip_summed = CHECKSUM_UNNECESSARY;

	skb->protocol = *(__be16 *)skb->data;
	memset(__skb_push(skb, sizeof(struct ipoib_addr)), 0, sizeof(struct ipoib_addr));
	skb_reset_mac_header(skb);
	__skb_pull(skb, IPOIB_HARD_LEN);
	skb_reset_network_header(skb);
	dev->stats.rx_packets++;
	dev->stats.rx_bytes += skb->len;
	napi_gro_receive(&priv->napi, skb);
}

static enum ipoib_reason ipoib_frame_check(const struct ipoib_rx_ring *ring, const struct ib_wc *wc,
					   u32 grh_len)
{
	u32 max_len = grh_len ? grh_len + (READ_ONCE(ring->priv->bcast_mtu) ?: IPOIB_UD_FRAME_MAX) :
				ring->buf_len;

	if (wc->status)
		return wc->status == IB_WC_LOC_LEN_ERR ? IPOIB_RX_OVERSIZE : IPOIB_RX_FAILED;
	if (wc->byte_len < grh_len + IPOIB_ENCAP_LEN)
		return IPOIB_RX_SHORT;
	return wc->byte_len > max_len ? IPOIB_RX_OVERSIZE : IPOIB_OK;
}

static void ipoib_handle_rx_wc(const struct ib_wc *wc)
{
	struct ipoib_rx_buf *buf = (struct ipoib_rx_buf *)(uintptr_t)wc->wr_id;
	struct ipoib_rx_ring *ring = buf->ring;
	struct ipoib_priv *priv = ring->priv;
	bool ud = ring == &priv->ud_ring, per_qp = !ud && !ring->srq, empty;
	struct ipoib_cm_rx *rx = per_qp ? container_of(ring, struct ipoib_cm_rx, ring) :
				 ud ? NULL : wc->qp->qp_context;
	u32 grh_len = ud ? IPOIB_GRH_SIZE : 0;
	enum ipoib_reason reason = ipoib_frame_check(ring, wc, grh_len);
	struct sk_buff *skb = NULL;

	spin_lock(&priv->ring_lock);
	if (!reason)
		skb = ipoib_rx_buf_to_skb(buf, grh_len, wc->byte_len);
	/* A QP that has failed would only flush the buffer again. */
	if (wc->status && (per_qp || (ud && wc->status == IB_WC_WR_FLUSH_ERR)))
		ring->closed = true;
	ipoib_rx_ring_refill(ring, buf);
	empty = !ring->size;
	spin_unlock(&priv->ring_lock);

	if (skb)
		ipoib_rx_deliver(priv, skb, wc, ud);
	else if (wc->status != IB_WC_WR_FLUSH_ERR)
		ipoib_count(priv, rx ? &rx->addr : NULL, reason ?: IPOIB_RX_NO_MEMORY);

	if (per_qp && empty)
		ipoib_cm_rx_drained(rx);
	else if (empty)
		ipoib_post_event(priv, IPOIB_EV_RESTART);
	else if (rx && wc->status)
		ipoib_cm_rx_close(rx, IPOIB_CONN_BROKEN);
	else if (rx)
		WRITE_ONCE(rx->last_rx, jiffies);
}

static int ipoib_napi_poll_rx(struct ipoib_priv *priv, int budget)
{
	int done = 0, batch, count, i;

	do {
		batch = min_t(int, budget - done, ARRAY_SIZE(priv->recv_wc));
		count = max(ib_poll_cq(priv->recv_cq, batch, priv->recv_wc), 0);
		for (i = 0; i < count; i++)
			ipoib_handle_rx_wc(&priv->recv_wc[i]);
		done += count;
	} while (count == batch && done < budget);
	priv->rx_polled += done;
	return done;
}

/*
 * After last-WQE-reached all of a QP's completions are in the CQ. They have been read once
 * the CQ is found empty, or has given as many as it holds: IBA 10.3.1.
 */
static void ipoib_srq_drain_begin(struct ipoib_priv *priv)
{
	struct ipoib_cm_rx *rx;

	if (llist_empty(&priv->last_wqe_list))
		return;
	llist_for_each_entry(rx, llist_del_all(&priv->last_wqe_list), last_wqe_node) {
		rx->drain_target = priv->rx_polled + priv->recv_cq->cqe;
		list_add_tail(&rx->drain_node, &priv->drain_list);
	}
}

static void ipoib_srq_drain_end(struct ipoib_priv *priv, bool empty)
{
	struct ipoib_cm_rx *rx, *next;

	list_for_each_entry_safe(rx, next, &priv->drain_list, drain_node) {
		if (!empty && (s32)(priv->rx_polled - rx->drain_target) < 0)
			return;
		list_del(&rx->drain_node);
		ipoib_cm_rx_drained(rx);
	}
}

static bool ipoib_cq_arm(struct ib_cq *cq, enum ib_cq_notify_flags flags)
{
	return ib_req_notify_cq(cq, flags | IB_CQ_REPORT_MISSED_EVENTS) > 0;
}

/* A send that fails counts as solicited. */
static void ipoib_napi_poll_tx(struct ipoib_priv *priv)
{
	bool needs_irq;

	/* Whoever sets it after this has us run again; the CQ's lock orders it with the reaping. */
	WRITE_ONCE(priv->tx_poll_pending, false);
	spin_lock(&priv->lock);
	ipoib_tx_cq_poll(priv);
	needs_irq = priv->tx_needing_irq;
	spin_unlock(&priv->lock);
	if (ipoib_cq_arm(priv->send_cq, needs_irq ? IB_CQ_NEXT_COMP : IB_CQ_SOLICITED))
		ipoib_napi_schedule_tx(NULL, priv);
}

int ipoib_napi_poll(struct napi_struct *napi, int budget)
{
	struct ipoib_priv *priv = container_of(napi, struct ipoib_priv, napi);
	bool complete;
	int done;

	priv->poll_seq++;
	ipoib_srq_drain_begin(priv);
	done = ipoib_napi_poll_rx(priv, budget);
	ipoib_srq_drain_end(priv, done < budget);
	ipoib_too_long_send_icmp(priv);
	/* This hands the packets on, so the sends come after it. */
	complete = done < budget && napi_complete_done(napi, done);

	if (READ_ONCE(priv->tx_poll_pending))
		ipoib_napi_poll_tx(priv);
	if (complete && ipoib_cq_arm(priv->recv_cq, IB_CQ_NEXT_COMP))
		napi_schedule(napi);
	return done;
}
