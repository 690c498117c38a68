// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Receive rings. One path serves the UD QP's, the SRQ's and each connection's own. A
 * buffer is made of pieces; those that a frame has filled go up the stack and are replaced,
 * and if that fails the frame is lost and the buffer is not.
 */
#include <net/page_pool/helpers.h>

#include "priv.h"
#include "rx_ring.h"
#include "trace.h"

/* A frame up to the first size is copied whole. Of a longer one, the second is copied. */
#define IPOIB_RX_COPYBREAK	256
#define IPOIB_RX_HEAD_LEN	(IPOIB_ENCAP_LEN + 20)
#define IPOIB_RING_SHRINK_DELAY	(10 * HZ)

/* A constant on most hosts. */
static u32 ipoib_rx_frag_size(const struct ipoib_priv *priv)
{
	return clamp_t(u32, priv->rx_frag_size, IPOIB_RX_FRAG_MIN, PAGE_SIZE);
}

static u32 ipoib_rx_ring_nr_frags(const struct ipoib_rx_ring *ring)
{
	return DIV_ROUND_UP(ring->buf_len, ipoib_rx_frag_size(ring->priv));
}

static bool ipoib_rx_frag_alloc(struct ipoib_priv *priv, struct ipoib_rx_frag *frag)
{
	u32 size = ipoib_rx_frag_size(priv);

	lockdep_assert_held(&priv->ring_lock);
	frag->offset = 0;
	frag->page = size == PAGE_SIZE ? page_pool_dev_alloc_pages(priv->pool) :
		     page_pool_dev_alloc_frag(priv->pool, &frag->offset, size);
	if (!frag->page)
		return false;
	frag->dma = ib_dma_map_page(priv->ibdev, frag->page, frag->offset, size, DMA_FROM_DEVICE);
	if (!ib_dma_mapping_error(priv->ibdev, frag->dma))
		return true;
	page_pool_put_full_page(priv->pool, frag->page, false);
	frag->page = NULL;
	return false;
}

static void ipoib_rx_buf_free(struct ipoib_rx_buf *buf)
{
	struct ipoib_rx_ring *ring = buf->ring;
	struct ipoib_priv *priv = ring->priv;
	u32 i;

	for (i = 0; i < ipoib_rx_ring_nr_frags(ring) && buf->frags[i].page; i++) {
		ib_dma_unmap_page(priv->ibdev, buf->frags[i].dma, ipoib_rx_frag_size(priv),
				  DMA_FROM_DEVICE);
		page_pool_put_full_page(priv->pool, buf->frags[i].page, false);
	}
	list_del(&buf->node);
	WRITE_ONCE(ring->size, ring->size - 1);
	WRITE_ONCE(priv->nr_buffers, priv->nr_buffers - 1);
	kfree(buf);
}

/* Frees the buffer if it cannot be posted. */
static bool ipoib_rx_buf_post(struct ipoib_rx_buf *buf)
{
	struct ipoib_rx_ring *ring = buf->ring;
	struct ib_sge sges[IPOIB_MAX_RX_FRAGS + 1];
	struct ib_recv_wr wr = { .wr_id = (uintptr_t)buf, .sg_list = sges,
				 .num_sge = ipoib_rx_ring_nr_frags(ring) };
	u32 size = ipoib_rx_frag_size(ring->priv);
	int i;

	for (i = 0; i < wr.num_sge; i++)
		sges[i] = (struct ib_sge) { buf->frags[i].dma,
					    min(size, ring->buf_len - i * size),
					    ring->priv->pd->local_dma_lkey };
	if (!(ring->srq ? ib_post_srq_recv(ring->srq, &wr, NULL) :
			  ib_post_recv(ring->qp, &wr, NULL)))
		return true;
	ipoib_rx_buf_free(buf);
	return false;
}

static bool ipoib_rx_ring_add(struct ipoib_rx_ring *ring)
{
	u32 nr_frags = ipoib_rx_ring_nr_frags(ring), i;
	struct ipoib_priv *priv = ring->priv;
	struct ipoib_rx_buf *buf;

	if (ring->closed || ring->size >= ring->max_size)
		return false;
	buf = kzalloc(struct_size(buf, frags, nr_frags), GFP_ATOMIC | __GFP_NOWARN);
	if (!buf)
		return false;
	buf->ring = ring;
	list_add(&buf->node, &ring->buffers);
	WRITE_ONCE(ring->size, ring->size + 1);
	WRITE_ONCE(priv->nr_buffers, priv->nr_buffers + 1);
	for (i = 0; i < nr_frags; i++) {
		if (!ipoib_rx_frag_alloc(priv, &buf->frags[i])) {
			ipoib_rx_buf_free(buf);
			return false;
		}
	}
	trace_ipoib_ring(ring);
	return ipoib_rx_buf_post(buf);
}

/* Try for @size buffers, and return how many there are. */
u32 ipoib_rx_ring_grow(struct ipoib_rx_ring *ring, u32 size)
{
	bool more = true;
	u32 reached;

	while (more) {
		spin_lock_bh(&ring->priv->ring_lock);
		more = ring->size < size && ipoib_rx_ring_add(ring);
		reached = ring->size;
		spin_unlock_bh(&ring->priv->ring_lock);
	}
	return reached;
}

/* A ring grows when one poll takes over half of it, and shrinks after a calm. */
void ipoib_rx_ring_refill(struct ipoib_rx_ring *ring, struct ipoib_rx_buf *buf)
{
	if (ring->poll_seq != ring->priv->poll_seq)
		ring->burst = 0;
	ring->poll_seq = ring->priv->poll_seq;
	if (2 * ++ring->burst > ring->size) {
		ring->last_burst = jiffies;
		ipoib_rx_ring_add(ring);
	}
	if (ring->closed ||
	    (ring->size > ring->min_size &&
	     time_after(jiffies, ring->last_burst + IPOIB_RING_SHRINK_DELAY))) {
		ipoib_rx_buf_free(buf);
		trace_ipoib_ring(ring);
	} else {
		ipoib_rx_buf_post(buf);
	}
}

/* Move the bytes from @at to @end into @skb, by giving it their pieces. */
static bool ipoib_rx_buf_move_frags(struct ipoib_rx_buf *buf, struct sk_buff *skb, u32 pos, u32 end)
{
	struct ipoib_priv *priv = buf->ring->priv;
	u32 size = ipoib_rx_frag_size(priv);

	skb_mark_for_recycle(skb);
	while (pos < end) {
		struct ipoib_rx_frag *filled = &buf->frags[pos / size], replacement;
		u32 length = min(end - pos, size - pos % size);

		if (!ipoib_rx_frag_alloc(priv, &replacement))
			return false;
		ib_dma_unmap_page(priv->ibdev, filled->dma, size, DMA_FROM_DEVICE);
		skb_add_rx_frag(skb, skb_shinfo(skb)->nr_frags, filled->page,
				filled->offset + pos % size, length, size);
		*filled = replacement;
		pos += length;
	}
	return true;
}

/* The packet has room for a destination before its frame, and whatever else was before it. */
struct sk_buff *ipoib_rx_buf_to_skb(struct ipoib_rx_buf *buf, u32 grh_len, u32 end)
{
	struct ipoib_priv *priv = buf->ring->priv;
	u32 copied = end - grh_len <= IPOIB_RX_COPYBREAK ? end : grh_len + IPOIB_RX_HEAD_LEN;
	const struct ipoib_rx_frag *first = &buf->frags[0];
	struct sk_buff *skb;

	skb = napi_alloc_skb(&priv->napi, IPOIB_GRH_SIZE + IPOIB_RX_COPYBREAK + NET_IP_ALIGN);
	if (!skb)
		return NULL;
	/* With this header, the IP header is aligned without the stack's help. */
	skb_reserve(skb, NET_IP_ALIGN + IPOIB_GRH_SIZE - grh_len);
	ib_dma_sync_single_for_cpu(priv->ibdev, first->dma, copied, DMA_FROM_DEVICE);
	skb_put_data(skb, page_address(first->page) + first->offset, copied);
	ib_dma_sync_single_for_device(priv->ibdev, first->dma, copied, DMA_FROM_DEVICE);
	if (ipoib_rx_buf_move_frags(buf, skb, copied, end))
		return skb;
	kfree_skb_reason(skb, SKB_DROP_REASON_NOMEM);
	return NULL;
}

void ipoib_rx_ring_init(struct ipoib_rx_ring *ring, struct ipoib_priv *priv, u32 buf_len,
			u32 min_size, u32 max_size)
{
	*ring = (struct ipoib_rx_ring) { .priv = priv, .buf_len = buf_len, .min_size = min_size,
					 .max_size = max_size };
	INIT_LIST_HEAD(&ring->buffers);
}

/* From now on a buffer that comes back is freed. */
void ipoib_rx_ring_close(struct ipoib_rx_ring *ring)
{
	spin_lock_bh(&ring->priv->ring_lock);
	ring->closed = true;
	spin_unlock_bh(&ring->priv->ring_lock);
}

/* The adapter has none of the buffers, and no completion will be read for them. */
void ipoib_rx_ring_free(struct ipoib_rx_ring *ring)
{
	while (!list_empty(&ring->buffers)) {
		spin_lock_bh(&ring->priv->ring_lock);
		ipoib_rx_buf_free(list_first_entry(&ring->buffers, struct ipoib_rx_buf, node));
		spin_unlock_bh(&ring->priv->ring_lock);
	}
}
