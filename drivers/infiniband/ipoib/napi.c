// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The NAPI poll. It reads the receive CQ and passes packets to the network stack, reports when a
 * closing connection has no completions left, and polls the send CQ when asked to.
 *
 * NAPI is the only reader of the receive CQ while the interface is started. Everything here runs in
 * its softirq context.
 */
#include "cm_rx.h"
#include "napi.h"
#include "priv.h"
#include "rx_ring.h"
#include "schedule.h"
#include "stats.h"
#include "tx_cq.h"

/* Whether a multicast datagram is one that this interface sent itself. */
static bool ipoib_is_mcast_loopback(const struct ipoib_priv *priv, const struct ib_wc *wc,
				    const struct ib_grh *grh)
{
	return wc->src_qp == priv->qpn && wc->slid == READ_ONCE(priv->port_attrs.lid) &&
	       grh->sgid.global.interface_id == priv->port_attrs.gid.global.interface_id;
}

static u8 ipoib_packet_type(const struct ipoib_priv *priv, const struct ib_grh *grh)
{
	return memcmp(&grh->dgid, priv->broadcast.gid, sizeof(grh->dgid)) ? PACKET_MULTICAST :
									    PACKET_BROADCAST;
}

/*
 * Pass a checked frame to the stack. If @ud, @skb starts with 40 bytes for a GRH, which are valid
 * only with IB_WC_GRH. The skb gets the same 24-byte link header as an outgoing one, with a zero
 * address.
 */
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

/* Return the reason to drop a received frame, or IPOIB_OK. @grh_len is 0 on a connection. */
static enum ipoib_reason ipoib_frame_check(const struct ipoib_rx_ring *ring, const struct ib_wc *wc,
					   u32 grh_len)
{
	u32 max_len = grh_len ? grh_len + (READ_ONCE(ring->priv->bcast_mtu) ?:
					   ring->priv->ud_frame_max) : ring->buf_len;

	if (wc->status)
		return wc->status == IB_WC_LOC_LEN_ERR ? IPOIB_RX_OVERSIZE : IPOIB_RX_FAILED;
	if (wc->byte_len < grh_len + IPOIB_ENCAP_LEN)
		return IPOIB_RX_SHORT;
	return wc->byte_len > max_len ? IPOIB_RX_OVERSIZE : IPOIB_OK;
}

/*
 * Handle one receive completion: deliver its frame or count the drop, and refill its ring. A
 * connection whose own ring is now empty has drained. An empty UD ring or SRQ ring means that the
 * QP failed or that posts fail, and restarts the interface.
 */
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
	/* The QP is in the error state, and would flush a reposted buffer at once. */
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

/* Handle up to @budget receive completions, and return how many there were. */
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
 * Start to track the SRQ connections that have had LAST_WQE_REACHED. After that event, all of a
 * QP's completions are in the CQ (IBA 10.3.1). They have all been read once a later poll finds the
 * CQ empty, or has read as many more entries as the CQ holds.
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

/* Report the tracked connections that have now drained. @empty: this poll emptied the CQ. */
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

/*
 * Request an interrupt. Returns true if completions may have been missed, so NAPI must run again.
 */
static bool ipoib_cq_arm(struct ib_cq *cq, enum ib_cq_notify_flags flags)
{
	return ib_req_notify_cq(cq, flags | IB_CQ_REPORT_MISSED_EVENTS) > 0;
}

/*
 * Poll and rearm the send CQ. If no outstanding send needs an interrupt, arm it for solicited
 * completions only: a failed send counts as solicited, so errors still interrupt.
 */
static void ipoib_napi_poll_tx(struct ipoib_priv *priv)
{
	bool needs_irq;

	/*
	 * ipoib_napi_schedule_tx() schedules another poll if it sets the flag after this. The CQ's
	 * lock orders this store before the poll below.
	 */
	WRITE_ONCE(priv->tx_poll_pending, false);
	spin_lock(&priv->lock);
	ipoib_tx_cq_poll(priv);
	needs_irq = priv->tx_needing_irq;
	spin_unlock(&priv->lock);
	if (ipoib_cq_arm(priv->send_cq, needs_irq ? IB_CQ_NEXT_COMP : IB_CQ_SOLICITED))
		ipoib_napi_schedule_tx(NULL, priv);
}

/* The NAPI callback. Only receive completions count against @budget. */
int ipoib_napi_poll(struct napi_struct *napi, int budget)
{
	struct ipoib_priv *priv = container_of(napi, struct ipoib_priv, napi);
	bool complete;
	int done;

	priv->poll_seq++;
	ipoib_srq_drain_begin(priv);
	done = ipoib_napi_poll_rx(priv, budget);
	ipoib_srq_drain_end(priv, done < budget);
	/*
	 * napi_complete_done() flushes GRO, which may send replies, so poll the send CQ after it.
	 */
	complete = done < budget && napi_complete_done(napi, done);

	if (READ_ONCE(priv->tx_poll_pending))
		ipoib_napi_poll_tx(priv);
	if (complete && ipoib_cq_arm(priv->recv_cq, IB_CQ_NEXT_COMP))
		napi_schedule(napi);
	return done;
}
