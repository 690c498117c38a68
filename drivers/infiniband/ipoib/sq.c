// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Send queues, under the link's lock. While few sends are under way, none raises an
 * interrupt: its socket is let go at once, and it is reaped in passing. Beyond that a send
 * is urgent. It stays charged to its socket, which holds back that sender and no other.
 */
#include <linux/icmpv6.h>
#include <linux/tcp.h>
#include <net/dst.h>
#include <net/icmp.h>
#include <net/ip.h>

#include "ipoib.h"

#define IPOIB_TX_IRQ_THRESHOLD		32
#define IPOIB_TOO_LONG_QUEUE_MAX	64

struct ipoib_cb {
	struct ipoib_ah *ah;
	u32 qpn;
	u32 mtu;		/* For a packet that is too long */
	bool needs_irq;
};

static struct ipoib_cb *ipoib_cb(struct sk_buff *skb)
{
	return (struct ipoib_cb *)skb->cb;
}

/* Consumes @attr. */
struct ipoib_ah *ipoib_ah_create(struct ipoib_priv *priv, struct rdma_ah_attr *attr)
{
	struct ipoib_ah *ah = kmalloc(sizeof(*ah), GFP_NOIO);

	if (ah)
		*ah = (struct ipoib_ah) { rdma_create_ah(priv->pd, attr, 0), 1 };
	rdma_destroy_ah_attr(attr);
	if (!ah || !IS_ERR(ah->ibah))
		return ah;
	kfree(ah);
	return NULL;
}

void ipoib_ah_put(struct ipoib_ah *ah)
{
	if (!ah || --ah->refcount)
		return;
	rdma_destroy_ah(ah->ibah, 0);
	kfree(ah);
}

static bool ipoib_sq_is_ud(const struct ipoib_sq *sq)
{
	return sq == &sq->priv->ud_sq;
}

static struct ipoib_tx_buf *ipoib_sq_tx_buf(const struct ipoib_sq *sq, u32 index)
{
	return &sq->tx_bufs[index & (ipoib_params.send_queue_size - 1)];
}

/* The CQ has a place for each connection's first send, so that a stalled peer blocks no other. */
static bool ipoib_sq_needs_shared_cqe(const struct ipoib_sq *sq)
{
	return sq->head != sq->tail && !ipoib_sq_is_ud(sq);
}

static bool ipoib_sq_has_room(const struct ipoib_sq *sq)
{
	return sq->head - sq->tail < ipoib_params.send_queue_size &&
	       (!ipoib_sq_needs_shared_cqe(sq) || sq->priv->shared_cqes);
}

static void ipoib_dma_unmap_tx(struct ib_device *ibdev, const struct ipoib_tx_buf *tx_buf,
			       int nr_sge)
{
	const struct skb_shared_info *info = skb_shinfo(tx_buf->skb);

	while (--nr_sge > 0)
		ib_dma_unmap_page(ibdev, tx_buf->dma[nr_sge],
				  skb_frag_size(&info->frags[nr_sge - 1]), DMA_TO_DEVICE);
	if (!nr_sge)
		ib_dma_unmap_single(ibdev, tx_buf->dma[0], skb_headlen(tx_buf->skb), DMA_TO_DEVICE);
}

/* Returns the number of pieces, or 0. */
static int ipoib_dma_map_tx(struct ipoib_priv *priv, struct ipoib_tx_buf *tx_buf,
			    struct ib_sge *sges)
{
	const struct skb_shared_info *info = skb_shinfo(tx_buf->skb);
	int i;

	for (i = 0; i <= info->nr_frags; i++) {
		const skb_frag_t *frag = i ? &info->frags[i - 1] : NULL;
		u32 length = frag ? skb_frag_size(frag) : skb_headlen(tx_buf->skb);

		if (frag)
			tx_buf->dma[i] = ib_dma_map_page(priv->ibdev, skb_frag_page(frag),
							 skb_frag_off(frag), length, DMA_TO_DEVICE);
		else
			tx_buf->dma[i] = ib_dma_map_single(priv->ibdev, tx_buf->skb->data, length,
							   DMA_TO_DEVICE);
		if (ib_dma_mapping_error(priv->ibdev, tx_buf->dma[i])) {
			ipoib_dma_unmap_tx(priv->ibdev, tx_buf, i);
			return 0;
		}
		sges[i] = (struct ib_sge) { tx_buf->dma[i], length, priv->pd->local_dma_lkey };
	}
	return i;
}

static void ipoib_sq_drop(struct ipoib_sq *sq, struct sk_buff *skb, enum ipoib_reason reason)
{
	ipoib_ah_put(ipoib_cb(skb)->ah);
	ipoib_drop(sq->priv, skb, reason);
}

static void ipoib_sq_posted(struct ipoib_sq *sq, struct sk_buff *skb)
{
	struct ipoib_priv *priv = sq->priv;

	priv->dev->stats.tx_packets++;
	priv->dev->stats.tx_bytes += skb->len;
	priv->shared_cqes -= ipoib_sq_needs_shared_cqe(sq);
	if (sq->head++ == sq->tail)
		sq->last_progress = jiffies;
	ipoib_cb(skb)->needs_irq = priv->tx_outstanding++ >= IPOIB_TX_IRQ_THRESHOLD ||
				   skb_zcopy(skb);
	if (!ipoib_cb(skb)->needs_irq)
		skb_orphan(skb);
	else if (!priv->tx_needing_irq++)
		ipoib_napi_schedule_tx(NULL, priv);
}

/* For TSO the adapter takes the headers apart from the payload. An SGE must not be empty. */
static void ipoib_wr_set_lso(struct ib_ud_wr *wr, const struct sk_buff *skb)
{
	struct ib_sge *head = wr->wr.sg_list;

	wr->wr.opcode = IB_WR_LSO;
	wr->header = skb->data;
	wr->hlen = skb_tcp_all_headers(skb);
	wr->mss = skb_shinfo(skb)->gso_size;
	head->addr += wr->hlen;
	head->length -= wr->hlen;
	if (!head->length) {
		wr->wr.sg_list++;
		wr->wr.num_sge--;
	}
}

static void ipoib_sq_post(struct ipoib_sq *sq, struct sk_buff *skb)
{
	struct ipoib_tx_buf *tx_buf = ipoib_sq_tx_buf(sq, sq->head);
	struct ipoib_priv *priv = sq->priv;
	struct ipoib_cb *cb = ipoib_cb(skb);
	struct ib_sge sges[IPOIB_MAX_SEND_SGE];
	struct ib_ud_wr wr = {
		.wr = { .wr_id = (uintptr_t)sq, .opcode = IB_WR_SEND, .sg_list = sges },
		.ah = cb->ah ? cb->ah->ibah : NULL,
		.remote_qpn = cb->qpn,
		.remote_qkey = priv->qkey,
	};
	int nr_sge;

	if (skb->ip_summed == CHECKSUM_PARTIAL)
		wr.wr.send_flags = IB_SEND_IP_CSUM;
	tx_buf->skb = skb;
	nr_sge = ipoib_dma_map_tx(priv, tx_buf, sges);
	if (!nr_sge) {
		ipoib_sq_drop(sq, skb, IPOIB_TX_NO_MEMORY);
		return;
	}
	wr.wr.num_sge = nr_sge;
	if (skb_is_gso(skb))
		ipoib_wr_set_lso(&wr, skb);
	if (ib_post_send(sq->qp, &wr.wr, NULL)) {
		ipoib_dma_unmap_tx(priv->ibdev, tx_buf, nr_sge);
		ipoib_sq_drop(sq, skb, IPOIB_TX_FAILED);
	} else {
		ipoib_sq_posted(sq, skb);
	}
}

/* An adapter computes a checksum only on the UD QP, and only right behind an IPv4 header. */
static bool ipoib_sq_offloads_checksum(const struct ipoib_sq *sq, const struct sk_buff *skb)
{
	return ipoib_sq_is_ud(sq) && ipoib_has_ud_csum(sq->priv) &&
	       skb->protocol == htons(ETH_P_IP) &&
	       skb_checksum_start(skb) == skb_network_header(skb) + ip_hdrlen(skb);
}

static bool ipoib_skb_prepare(const struct ipoib_sq *sq, struct sk_buff *skb)
{
	if (skb_is_gso(skb)) {
		if (!pskb_may_pull(skb, skb_tcp_all_headers(skb)))
			return false;
	} else if (skb->ip_summed == CHECKSUM_PARTIAL && !ipoib_sq_offloads_checksum(sq, skb)) {
		if (skb_checksum_help(skb))
			return false;
	}
	skb_dst_drop(skb);
	nf_reset_ct(skb);
	return skb_shinfo(skb)->nr_frags < sq->priv->max_send_sge || !skb_linearize(skb);
}

/* Only a datagram has @ah and @qpn. Only the UD QP ever stops the interface's queue. */
void ipoib_sq_send(struct ipoib_sq *sq, struct sk_buff *skb, struct ipoib_ah *ah, u32 qpn)
{
	struct ipoib_priv *priv = sq->priv;

	lockdep_assert_held(&priv->lock);
	*ipoib_cb(skb) = (struct ipoib_cb) { .ah = ah, .qpn = qpn };
	if (ah)
		ah->refcount++;
	if (!ipoib_skb_prepare(sq, skb))
		ipoib_sq_drop(sq, skb, IPOIB_TX_NO_MEMORY);
	else if (skb_queue_empty(&sq->backlog) && ipoib_sq_has_room(sq))
		ipoib_sq_post(sq, skb);
	else if (skb_queue_len(&sq->backlog) < 2 * ipoib_params.send_queue_size)
		__skb_queue_tail(&sq->backlog, skb);
	else
		ipoib_sq_drop(sq, skb, IPOIB_TX_QUEUE_FULL);

	if (ipoib_sq_is_ud(sq) && !ipoib_sq_has_room(sq)) {
		netif_trans_update(priv->dev);
		netif_stop_queue(priv->dev);
	}
}

static void ipoib_sq_complete(struct ipoib_sq *sq, enum ipoib_reason reason)
{
	struct ipoib_tx_buf *tx_buf = ipoib_sq_tx_buf(sq, sq->tail++);
	struct ipoib_priv *priv = sq->priv;
	struct sk_buff *skb = tx_buf->skb;

	priv->shared_cqes += ipoib_sq_needs_shared_cqe(sq);
	priv->tx_outstanding--;
	priv->tx_needing_irq -= ipoib_cb(skb)->needs_irq;
	ipoib_dma_unmap_tx(priv->ibdev, tx_buf, skb_shinfo(skb)->nr_frags + 1);
	ipoib_ah_put(ipoib_cb(skb)->ah);
	if (reason)
		ipoib_drop(priv, skb, reason);
	else
		dev_consume_skb_any(skb);
}

static void ipoib_handle_tx_wc(const struct ib_wc *wc)
{
	struct ipoib_sq *sq = (struct ipoib_sq *)(uintptr_t)wc->wr_id;
	bool flushed = wc->status == IB_WC_WR_FLUSH_ERR, ud = ipoib_sq_is_ud(sq);
	struct ipoib_priv *priv = sq->priv;

	ipoib_sq_complete(sq, !wc->status ? IPOIB_OK :
			      flushed && !ud ? IPOIB_TX_CLOSED : IPOIB_TX_FAILED);
	sq->last_progress = jiffies;
	if (ud && wc->status)
		ipoib_post_event(priv, IPOIB_EV_UD_SEND_ERROR);
	else if (sq->closed ? sq->head == sq->tail : wc->status)
		ipoib_cm_tx_close(container_of(sq, struct ipoib_cm_tx, sq),
				  wc->status == IB_WC_RETRY_EXC_ERR ? IPOIB_CONN_TIMEOUT :
								      IPOIB_CONN_BROKEN);

	while (!skb_queue_empty(&sq->backlog) && ipoib_sq_has_room(sq))
		ipoib_sq_post(sq, __skb_dequeue(&sq->backlog));
	if (ud && netif_queue_stopped(priv->dev) &&
	    sq->head - sq->tail <= ipoib_params.send_queue_size / 2)
		netif_wake_queue(priv->dev);
}

/* Not once the link has begun to halt. No more can be found than were under way. */
void ipoib_tx_cq_poll(struct ipoib_priv *priv)
{
	struct ib_wc *wc = priv->send_wc;
	int left = priv->tx_outstanding, count, i;

	lockdep_assert_held(&priv->lock);
	if (priv->ud_sq.closed)
		return;
	for (; left > 0; left -= count) {
		count = ib_poll_cq(priv->send_cq, ARRAY_SIZE(priv->send_wc), wc);
		for (i = 0; i < count; i++)
			ipoib_handle_tx_wc(&wc[i]);
		if (count < (int)ARRAY_SIZE(priv->send_wc))
			return;
	}
}

int ipoib_sq_init(struct ipoib_sq *sq, struct ipoib_priv *priv)
{
	sq->priv = priv;
	__skb_queue_head_init(&sq->backlog);
	sq->tx_bufs = kvmalloc_array(ipoib_params.send_queue_size, sizeof(*sq->tx_bufs),
				     GFP_KERNEL);
	return sq->tx_bufs ? 0 : -ENOMEM;
}

/* The QP has been reset or destroyed. */
void ipoib_sq_purge(struct ipoib_sq *sq)
{
	while (sq->head != sq->tail)
		ipoib_sq_complete(sq, IPOIB_OK);
	while (!skb_queue_empty(&sq->backlog))
		ipoib_sq_drop(sq, __skb_dequeue(&sq->backlog), IPOIB_TX_NO_LINK);
}

/* Have the poll tell the sender of a packet that is too long, since that may send one. */
void ipoib_packet_too_long(struct ipoib_priv *priv, struct sk_buff *skb, u32 frame_max)
{
	if (skb_queue_len(&priv->too_long) == IPOIB_TOO_LONG_QUEUE_MAX || !skb_dst_force(skb)) {
		ipoib_drop(priv, skb, IPOIB_TX_TOO_LONG);
		return;
	}
	ipoib_cb(skb)->mtu = frame_max - IPOIB_ENCAP_LEN;
	ipoib_count(priv, (const struct ipoib_addr *)skb->data - 1, IPOIB_TX_TOO_LONG);
	__skb_queue_tail(&priv->too_long, skb);
	napi_schedule(&priv->napi);
}

/* With the link unlocked. */
void ipoib_too_long_send_icmp(struct ipoib_priv *priv)
{
	struct sk_buff_head queue;
	struct sk_buff *skb;

	if (skb_queue_empty_lockless(&priv->too_long))
		return;
	__skb_queue_head_init(&queue);
	spin_lock(&priv->lock);
	skb_queue_splice_init(&priv->too_long, &queue);
	spin_unlock(&priv->lock);

	while ((skb = __skb_dequeue(&queue))) {
		u32 mtu = ipoib_cb(skb)->mtu;

		memset(skb->cb, 0, sizeof(skb->cb));
		__skb_pull(skb, IPOIB_ENCAP_LEN);
		rcu_read_lock();
		skb_dst_update_pmtu_no_confirm(skb, mtu);
		if (skb->protocol == htons(ETH_P_IP))
			icmp_ndo_send(skb, ICMP_DEST_UNREACH, ICMP_FRAG_NEEDED, htonl(mtu));
		else if (skb->protocol == htons(ETH_P_IPV6))
			icmpv6_ndo_send(skb, ICMPV6_PKT_TOOBIG, 0, mtu);
		rcu_read_unlock();
		kfree_skb_reason(skb, SKB_DROP_REASON_PKT_TOO_BIG);
	}
}
