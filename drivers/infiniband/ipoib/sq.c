// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posting sends to a QP, and releasing them when they complete (tx_cq.c polls for that).
 *
 * Every send is signalled, but while fewer than 32 are outstanding on the interface a new one asks
 * for no interrupt: its skb is orphaned at once, and a later send or the tick polls its completion.
 * Any further skb, and any zero-copy skb, stays charged to its socket until it completes. A slow
 * peer therefore blocks only the sockets that send to it.
 *
 * The send CQ cannot overflow. It has send_queue_size entries for the UD QP and one for each
 * connection, and a connection's further sends each take one of priv->shared_cqes.
 *
 * Everything here except ipoib_sq_init() runs under priv->lock.
 */
#include <linux/tcp.h>
#include <net/dst.h>
#include <net/ip.h>

#include "ah.h"
#include "params.h"
#include "priv.h"
#include "schedule.h"
#include "sq.h"
#include "stats.h"

/* With this many sends outstanding, further ones need a completion interrupt. */
#define IPOIB_TX_IRQ_THRESHOLD	32

static struct ipoib_tx_buf *ipoib_sq_tx_buf(const struct ipoib_sq *sq, u32 index)
{
	return &sq->tx_bufs[index & (ipoib_params.send_queue_size - 1)];
}

/*
 * Whether the next send on @sq would take a shared CQE. A connection's first outstanding send uses
 * a reserved one, so stalled peers that hold all the shared CQEs cannot block it.
 */
static bool ipoib_sq_needs_shared_cqe(const struct ipoib_sq *sq)
{
	return sq->head != sq->tail && !ipoib_sq_is_ud(sq);
}

/* Whether both the QP and the send CQ have room for one more send. */
bool ipoib_sq_has_room(const struct ipoib_sq *sq)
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

/* Map the skb and fill in @sges. Returns the number of SGEs, or 0 if a mapping failed. */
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

/* Account for a send that was just posted, and decide whether it needs an interrupt. */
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

/*
 * Turn @wr into a TSO send. The adapter takes the headers separately, so they are cut from the
 * first SGE. That SGE is left out if nothing remains, since an SGE must not be empty.
 */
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

/* Post @skb, or drop it if that fails. The caller has checked ipoib_sq_has_room(). */
void ipoib_sq_post(struct ipoib_sq *sq, struct sk_buff *skb)
{
	struct ipoib_tx_buf *tx_buf = ipoib_sq_tx_buf(sq, sq->head);
	struct ipoib_priv *priv = sq->priv;
	struct ipoib_cb *cb = ipoib_cb(skb);
	struct ib_sge *sges = priv->send_sges;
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

/*
 * An adapter computes a checksum only on the UD QP, and only for a transport header that directly
 * follows the outer IPv4 header.
 */
static bool ipoib_sq_offloads_checksum(const struct ipoib_sq *sq, const struct sk_buff *skb)
{
	return ipoib_sq_is_ud(sq) && ipoib_has_ud_offloads(sq->priv) &&
	       skb->protocol == htons(ETH_P_IP) &&
	       skb_checksum_start(skb) == skb_network_header(skb) + ip_hdrlen(skb);
}

/*
 * Make @skb fit to post: pull the TSO headers into its linear part, compute a checksum that the
 * adapter will not, and linearise it if it needs too many SGEs. Returns false on failure.
 */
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

/*
 * Send @skb on @sq: post it, add it to the backlog, or drop it if the backlog is full. @ah and @qpn
 * address a datagram, and are NULL and 0 on a connection. Only a full UD QP stops the netdev's
 * queue, because one slow peer must not hold up the others.
 *
 * Context: priv->lock held. Consumes @skb.
 */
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

/* Release the oldest posted send. It counts as a drop unless @reason is IPOIB_OK. */
void ipoib_sq_complete(struct ipoib_sq *sq, enum ipoib_reason reason)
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
		napi_consume_skb(skb, 1);
}

/* Set up all but the QP. Sleeps. The caller frees sq->tx_bufs with kvfree(). */
int ipoib_sq_init(struct ipoib_sq *sq, struct ipoib_priv *priv)
{
	sq->priv = priv;
	__skb_queue_head_init(&sq->backlog);
	sq->tx_bufs = kvmalloc_array(ipoib_params.send_queue_size, sizeof(*sq->tx_bufs),
				     GFP_KERNEL);
	return sq->tx_bufs ? 0 : -ENOMEM;
}

/* Free every posted send and drop the backlog. The QP must have been reset or destroyed. */
void ipoib_sq_purge(struct ipoib_sq *sq)
{
	while (sq->head != sq->tail)
		ipoib_sq_complete(sq, IPOIB_OK);
	while (!skb_queue_empty(&sq->backlog))
		ipoib_sq_drop(sq, __skb_dequeue(&sq->backlog), IPOIB_TX_NO_LINK);
}
