// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Receive rings. The same code serves the UD QP, the SRQ and each connection that has no SRQ.
 *
 * A buffer is a list of fragments from the interface's page pool. The fragments that a frame has
 * filled go up the stack in its skb, and the buffer gets new ones. If an allocation fails, the
 * frame is dropped and the buffer is reposted whole, so memory pressure cannot empty a ring.
 *
 * priv->ring_lock guards all rings. ipoib_rx_ring_grow(), ipoib_rx_ring_close() and
 * ipoib_rx_ring_free() take it. The other functions that change a live ring need it held.
 */
#include <net/page_pool/helpers.h>

#include "priv.h"
#include "rx_ring.h"
#include "trace.h"

/* A frame of up to 256 bytes is copied whole into its skb. */
#define IPOIB_RX_COPYBREAK	256
/*
 * Of a longer frame that needs a separate head, only the encapsulation header and a minimal IPv4
 * header are copied.
 */
#define IPOIB_RX_HEAD_LEN	(IPOIB_ENCAP_LEN + 20)
/* A ring starts to shrink this long after its last burst. */
#define IPOIB_RING_SHRINK_DELAY	(10 * HZ)

/* priv->rx_frag_size, clamped so that it is a compile-time constant where pages are 4 KiB. */
static u32 ipoib_rx_frag_size(const struct ipoib_priv *priv)
{
	return clamp_t(u32, priv->rx_frag_size, IPOIB_RX_FRAG_MIN, PAGE_SIZE);
}

static u32 ipoib_rx_ring_nr_frags(const struct ipoib_rx_ring *ring)
{
	return DIV_ROUND_UP(ring->buf_len, ipoib_rx_frag_size(ring->priv));
}

/* Allocate and map one fragment. On failure, frag->page is NULL. */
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

/* Post @buf. If that fails, free it and return false. */
static bool ipoib_rx_buf_post(struct ipoib_rx_buf *buf)
{
	struct ipoib_rx_ring *ring = buf->ring;
	struct ib_sge *sges = ring->priv->recv_sges;
	struct ib_recv_wr wr = { .wr_id = (uintptr_t)buf, .sg_list = sges,
				 .num_sge = ipoib_rx_ring_nr_frags(ring) };
	u32 size = ipoib_rx_frag_size(ring->priv);
	int i;

	lockdep_assert_held(&ring->priv->ring_lock);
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

/* Allocate and post one more buffer. Returns false if the ring is closed or full, or on failure. */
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

/*
 * Add buffers until @ring has @size of them, reaches its maximum, or an addition fails.
 *
 * Context: Process. Takes priv->ring_lock for one buffer at a time.
 * Return: The number of buffers that the ring now has.
 */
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

/*
 * Repost or free the completed @buf, and adapt the ring's size to its load. Once a NAPI poll has
 * consumed more than half the ring, each further completion adds a buffer. After 10 s without such
 * a burst, each completion frees its buffer, down to ring->min_size.
 *
 * Context: NAPI, with priv->ring_lock held.
 */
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

/*
 * Attach the fragments that hold bytes @pos to @end to @skb, and give @buf new ones. Each
 * replacement is allocated first, so @buf is still whole if this returns false.
 */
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

/*
 * Whether a frame's first fragment can be the head of its skb. That needs the GRH's 40 bytes as
 * room for the link address, and room for the skb_shared_info behind the frame.
 */
static bool ipoib_rx_frag_can_be_head(const struct ipoib_priv *priv, u32 grh_len, u32 end)
{
	return grh_len && end <= SKB_WITH_OVERHEAD(ipoib_rx_frag_size(priv));
}

/* Build an skb around the first fragment, and give @buf a new one. Nothing is copied. */
static struct sk_buff *ipoib_rx_buf_build_skb(struct ipoib_rx_buf *buf, u32 end)
{
	struct ipoib_priv *priv = buf->ring->priv;
	struct ipoib_rx_frag filled = buf->frags[0], replacement;
	u32 size = ipoib_rx_frag_size(priv);
	struct sk_buff *skb;

	if (!ipoib_rx_frag_alloc(priv, &replacement))
		return NULL;
	buf->frags[0] = replacement;
	ib_dma_unmap_page(priv->ibdev, filled.dma, size, DMA_FROM_DEVICE);
	skb = napi_build_skb(page_address(filled.page) + filled.offset, size);
	if (!skb) {
		page_pool_put_full_page(priv->pool, filled.page, false);
		return NULL;
	}
	skb_mark_for_recycle(skb);
	skb->dev = priv->dev;
	__skb_put(skb, end);
	return skb;
}

/*
 * Build an skb from the first @end bytes of @buf, which start with @grh_len bytes of GRH. In the
 * skb, at least 40 bytes precede the frame, where ipoib_rx_deliver() puts the link address.
 *
 * Context: NAPI, with priv->ring_lock held.
 * Return: The skb, or NULL if there is no memory. @buf can be reposted in either case.
 */
struct sk_buff *ipoib_rx_buf_to_skb(struct ipoib_rx_buf *buf, u32 grh_len, u32 end)
{
	struct ipoib_priv *priv = buf->ring->priv;
	u32 copied = end - grh_len <= IPOIB_RX_COPYBREAK ? end : grh_len + IPOIB_RX_HEAD_LEN;
	const struct ipoib_rx_frag *first = &buf->frags[0];
	struct sk_buff *skb;

	if (copied < end && ipoib_rx_frag_can_be_head(priv, grh_len, end))
		return ipoib_rx_buf_build_skb(buf, end);
	skb = napi_alloc_skb(&priv->napi, IPOIB_GRH_SIZE + IPOIB_RX_COPYBREAK + NET_IP_ALIGN);
	if (!skb)
		return NULL;
	/*
	 * napi_alloc_skb() offsets the data by NET_IP_ALIGN, to suit Ethernet's 14-byte header.
	 * Ours has 4 bytes, so a second NET_IP_ALIGN realigns the IP header.
	 */
	skb_reserve(skb, NET_IP_ALIGN + IPOIB_GRH_SIZE - grh_len);
	ib_dma_sync_single_for_cpu(priv->ibdev, first->dma, copied, DMA_FROM_DEVICE);
	skb_put_data(skb, page_address(first->page) + first->offset, copied);
	ib_dma_sync_single_for_device(priv->ibdev, first->dma, copied, DMA_FROM_DEVICE);
	if (ipoib_rx_buf_move_frags(buf, skb, copied, end))
		return skb;
	kfree_skb_reason(skb, SKB_DROP_REASON_NOMEM);
	return NULL;
}

/* Set up an empty ring. The caller then sets its QP or SRQ, and grows it. */
void ipoib_rx_ring_init(struct ipoib_rx_ring *ring, struct ipoib_priv *priv, u32 buf_len,
			u32 min_size, u32 max_size)
{
	*ring = (struct ipoib_rx_ring) { .priv = priv, .buf_len = buf_len, .min_size = min_size,
					 .max_size = max_size };
	INIT_LIST_HEAD(&ring->buffers);
}

/* From now on, each buffer that completes is freed instead of being reposted. */
void ipoib_rx_ring_close(struct ipoib_rx_ring *ring)
{
	spin_lock_bh(&ring->priv->ring_lock);
	ring->closed = true;
	spin_unlock_bh(&ring->priv->ring_lock);
}

/*
 * Free all the buffers. Their QP or SRQ must have been reset or destroyed, and NAPI must not be
 * able to read a completion for any of them.
 */
void ipoib_rx_ring_free(struct ipoib_rx_ring *ring)
{
	while (!list_empty(&ring->buffers)) {
		spin_lock_bh(&ring->priv->ring_lock);
		ipoib_rx_buf_free(list_first_entry(&ring->buffers, struct ipoib_rx_buf, node));
		spin_unlock_bh(&ring->priv->ring_lock);
	}
}
