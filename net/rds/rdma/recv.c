// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posts receive buffers, and reassembles fragments into messages.
 *
 * A ring starts with 32 buffers. When a burst uses more than half of them it doubles, by 64
 * buffers at most for each poll. After 10 s without a burst it shrinks again. If it runs empty,
 * the peer's RNR retries, which are unlimited, cover the gap.
 *
 * An inline message is copied out of its buffer. A longer one takes over the buffer's pages if
 * the page size is 4 KiB, and is copied otherwise.
 *
 * Any error fails the link with the message unacknowledged, so the peer retransmits it.
 */
#include "../link.h"
#include "../msg.h"
#include "../quota.h"
#include "../stats.h"
#include "../wire.h"
#include "device.h"
#include "frag.h"
#include "link.h"
#include "main.h"
#include "recv.h"
#include "wc.h"

#define RDS_RX_MIN_BUFFERS	32
#define RDS_RX_SHRINK_DELAY	(10 * HZ)
#define RDS_RX_GFP		(GFP_ATOMIC | __GFP_NOWARN)
#define RDS_SEG_IS_PAGE		(PAGE_SIZE / RDS_SEG_SIZE == 1)

/* The segments of all receive rings, charged to their connections' users. */
static DEFINE_RDS_QUOTA(rds_rx_seg_quota);

/* The memory of one receive work request. sges[0] maps the header, and the others map @segs. */
struct rds_rx_buffer {
	struct list_head node;
	void *segs[RDS_LONG_FRAG_SEGS];
	struct ib_sge sges[RDS_MAX_SGE];
	struct rds_header header __aligned(ARCH_DMA_MINALIGN);
};

static bool rds_sge_map(struct rds_dev *dev, struct ib_sge *sge, void *bytes, u32 length)
{
	u64 addr = ib_dma_map_single(dev->ib, bytes, length, DMA_FROM_DEVICE);

	if (ib_dma_mapping_error(dev->ib, addr))
		return false;
	*sge = (struct ib_sge) { addr, length, dev->pd->local_dma_lkey };
	return true;
}

static void rds_sge_unmap(struct rds_dev *dev, const struct ib_sge *sge)
{
	if (sge->length)
		ib_dma_unmap_single(dev->ib, sge->addr, sge->length, DMA_FROM_DEVICE);
}

static void *rds_seg_alloc(gfp_t gfp)
{
	return RDS_SEG_IS_PAGE ? (void *)__get_free_page(gfp) : kmalloc(RDS_SEG_SIZE, gfp);
}

static void rds_seg_free(void *seg)
{
	if (RDS_SEG_IS_PAGE)
		free_page((unsigned long)seg);
	else
		kfree(seg);
}

/*
 * Allocates and maps a new segment at @index. The old one, if any, is unmapped and left to the
 * caller. On failure this returns false and changes nothing.
 */
static bool rds_buffer_alloc_seg(struct rds_dev *dev, struct rds_rx_buffer *buffer, u32 index,
				 gfp_t gfp)
{
	struct ib_sge *sge = &buffer->sges[1 + index], old = *sge;
	void *seg = rds_seg_alloc(gfp);

	if (!seg)
		return false;
	if (!rds_sge_map(dev, sge, seg, RDS_SEG_SIZE)) {
		rds_seg_free(seg);
		return false;
	}
	rds_sge_unmap(dev, &old);
	buffer->segs[index] = seg;
	return true;
}

static void rds_buffer_free(struct rds_rdma_link *rl, struct rds_rx_buffer *buffer)
{
	u32 i;

	for (i = 0; i <= rl->frag_segs; i++)
		rds_sge_unmap(rl->dev, &buffer->sges[i]);
	for (i = 0; i < rl->frag_segs && buffer->segs[i]; i++)
		rds_seg_free(buffer->segs[i]);
	list_del(&buffer->node);
	kfree(buffer);
	WRITE_ONCE(rl->rx.size, rl->rx.size - 1);
	rds_quota_uncharge(&rds_rx_seg_quota, rl->link.user, rl->frag_segs);
}

static int rds_buffer_post(struct rds_rdma_link *rl, struct rds_rx_buffer *buffer)
{
	struct ib_recv_wr wr = { .wr_id = (uintptr_t)buffer, .sg_list = buffer->sges,
				 .num_sge = 1 + rl->frag_segs };

	return ib_post_recv(rl->id->qp, &wr, NULL);
}

/* A ring grows past 32 buffers only within 3/4 of the limit, which leaves room for new links. */
static bool rds_rx_charge(struct rds_rdma_link *rl, gfp_t gfp)
{
	unsigned long limit = rds_rdma_setting(max_recv_allocation);

	if (rl->rx.size >= RDS_RX_MIN_BUFFERS)
		limit -= limit / 4;
	if (!rds_quota_charge(&rds_rx_seg_quota, rl->link.user, rl->frag_segs, limit, gfp))
		return true;
	rds_count(ib_rx_alloc_limit);
	return false;
}

static bool rds_rx_add(struct rds_rdma_link *rl, gfp_t gfp)
{
	struct rds_rx_buffer *buffer = kzalloc(sizeof(*buffer), gfp);
	bool good;
	u32 i;

	if (!buffer || !rds_rx_charge(rl, gfp)) {
		kfree(buffer);
		return false;
	}
	list_add(&buffer->node, &rl->rx.buffers);
	WRITE_ONCE(rl->rx.size, rl->rx.size + 1);

	good = rds_sge_map(rl->dev, buffer->sges, &buffer->header, sizeof(buffer->header));
	for (i = 0; good && i < rl->frag_segs; i++)
		good = rds_buffer_alloc_seg(rl->dev, buffer, i, gfp);
	if (good && !rds_buffer_post(rl, buffer)) {
		rds_count(ib_rx_total_frags);
		return true;
	}
	rds_buffer_free(rl, buffer);
	return false;
}

static void rds_rx_grow(struct rds_rdma_link *rl, u32 size, gfp_t gfp)
{
	while (rl->rx.size < min(size, rl->rx.limit) && rds_rx_add(rl, gfp))
		;
}

/*
 * Posts the first 32 buffers, once frag_segs is final. Succeeds if it posted at least one. May
 * sleep.
 */
int rds_rx_fill(struct rds_rdma_link *rl)
{
	rds_count(ib_rx_refill_from_thread);
	rds_rx_grow(rl, RDS_RX_MIN_BUFFERS, GFP_KERNEL);
	return rl->rx.size ? 0 : -ENOMEM;
}

/* Runs after each poll, and grows the ring if needed. @drained means that the CQ is empty. */
void rds_rx_grow_on_burst(struct rds_rdma_link *rl, bool drained)
{
	struct rds_rx *rx = &rl->rx;

	if (2 * rx->burst > rx->size && !rx->stopped) {
		rx->last_burst = jiffies;
		rds_count(ib_rx_refill_from_cq);
		rds_rx_grow(rl, rx->size + min(rx->size, 2U * RDS_RX_MIN_BUFFERS), RDS_RX_GFP);
	}
	if (drained)
		rx->burst = 0;
}

static void rds_buffer_read(struct rds_dev *dev, const struct ib_sge *sge, void *to,
			    const void *from, u32 length)
{
	ib_dma_sync_single_for_cpu(dev->ib, sge->addr, length, DMA_FROM_DEVICE);
	memcpy(to, from, length);
	ib_dma_sync_single_for_device(dev->ib, sge->addr, length, DMA_FROM_DEVICE);
}

static bool rds_rx_copy(struct rds_rdma_link *rl, struct rds_rx_buffer *buffer, u32 index,
			u32 length)
{
	struct rds_msg *msg = rl->rx.msg;
	u32 at = rl->rx.offset;

	if (rds_msg_add_pages(msg, at + length, RDS_RX_GFP))
		return false;
	rds_buffer_read(rl->dev, &buffer->sges[1 + index],
			bvec_virt(&msg->vecs[at / PAGE_SIZE]) + offset_in_page(at),
			buffer->segs[index], length);
	return true;
}

/* Gives the page of segment @index to the message, and puts a new page in the buffer. */
static bool rds_rx_flip(struct rds_rdma_link *rl, struct rds_rx_buffer *buffer, u32 index,
			u32 length)
{
	struct page *full = virt_to_page(buffer->segs[index]);
	struct rds_msg *msg = rl->rx.msg;

	if (!rds_buffer_alloc_seg(rl->dev, buffer, index, RDS_RX_GFP))
		return false;
	bvec_set_page(&msg->vecs[msg->nr_vecs++], full, length, 0);
	return true;
}

static bool rds_rx_payload(struct rds_rdma_link *rl, struct rds_rx_buffer *buffer, u32 length)
{
	bool flips = RDS_SEG_IS_PAGE && rl->rx.msg->storage != RDS_INLINE;
	u32 i, size;

	for (i = 0; length; i++, length -= size) {
		size = min_t(u32, length, RDS_SEG_SIZE);
		if (flips ? !rds_rx_flip(rl, buffer, i, size) : !rds_rx_copy(rl, buffer, i, size))
			return false;
		rl->rx.offset += size;
	}
	return true;
}

static enum rds_reason rds_rx_deliver(struct rds_rdma_link *rl, struct rds_ack_state *acks)
{
	struct rds_hdr_info hdr = rl->rx.msg->hdr;
	enum rds_reason reason = rds_link_deliver(&rl->link, rl->rx.msg, false);

	if (reason)
		return reason;
	rl->rx.msg = NULL;
	rl->rx.offset = 0;
	if (hdr.flags & RDS_FLAG_CONG_BITMAP)
		return RDS_OK;
	acks->rx_seq = hdr.sequence;
	if (hdr.flags & RDS_FLAG_ACK_REQUIRED) {
		rds_count(recv_ack_required);
		acks->ack_required = true;
	}
	return RDS_OK;
}

static enum rds_reason rds_rx_fragment(struct rds_rdma_link *rl, const struct rds_hdr_info *hdr,
				       struct rds_rx_buffer *buffer, u32 length)
{
	struct rds_rx *rx = &rl->rx;
	enum rds_reason reason = rds_fragment_check(rx->msg ? &rx->msg->hdr : hdr, hdr,
						    rx->offset, length,
						    rl->frag_segs * RDS_SEG_SIZE);

	if (reason)
		return reason;
	if (!rx->msg) {
		rds_count(ib_rx_total_incs);
		rx->msg = rds_msg_alloc_rx(hdr, RDS_RX_GFP);
	}
	return rx->msg && rds_rx_payload(rl, buffer, length) ? RDS_OK : RDS_WHY_NO_RESOURCE;
}

static enum rds_reason rds_rx_bundled(struct rds_rdma_link *rl, const u8 *at, const u8 *end,
				      struct rds_ack_state *acks)
{
	enum rds_reason reason = RDS_OK;
	struct rds_hdr_info hdr;

	for (; at < end && !reason; at += hdr.length) {
		at = rds_bundle_next(&hdr, at, end);
		if (!at)
			return RDS_WHY_BAD_FRAGMENT;
		rds_count(ib_rx_total_incs);
		rl->rx.msg = rds_msg_alloc_rx(&hdr, RDS_RX_GFP);
		if (!rl->rx.msg)
			return RDS_WHY_NO_RESOURCE;
		if (hdr.length)
			memcpy(bvec_virt(rl->rx.msg->vecs), at, hdr.length);
		reason = rds_rx_deliver(rl, acks);
	}
	return reason;
}

/* Delivers the messages of a bundle, up to the first error. */
static enum rds_reason rds_rx_bundle(struct rds_rdma_link *rl, const struct rds_hdr_info *hdr,
				     struct rds_rx_buffer *buffer, u32 length,
				     struct rds_ack_state *acks)
{
	const u8 *bytes = buffer->segs[0];
	enum rds_reason reason;

	if (rl->rx.msg || length != hdr->length || length > RDS_SEG_SIZE)
		return RDS_WHY_BAD_FRAGMENT;
	ib_dma_sync_single_for_cpu(rl->dev->ib, buffer->sges[1].addr, length, DMA_FROM_DEVICE);
	reason = rds_rx_bundled(rl, bytes, bytes + length, acks);
	ib_dma_sync_single_for_device(rl->dev->ib, buffer->sges[1].addr, length, DMA_FROM_DEVICE);
	return reason;
}

static enum rds_reason rds_rx_frame(struct rds_rdma_link *rl, struct rds_rx_buffer *buffer,
				    u32 length, struct rds_ack_state *acks)
{
	struct rds_header header;
	enum rds_reason reason;
	struct rds_hdr_info hdr;

	if (length < sizeof(header))
		return RDS_WHY_BAD_HEADER;
	rds_buffer_read(rl->dev, buffer->sges, &header, &buffer->header, sizeof(header));
	if (!rds_header_csum_ok(&header)) {
		rds_count(recv_drop_bad_checksum);
		return RDS_WHY_BAD_CHECKSUM;
	}
	reason = rds_header_parse(&hdr, &header);
	if (reason)
		return reason;
	if (rds_hdr_is_ack(&hdr))
		rds_count(ib_ack_received);
	else if (rl->bundles && hdr.flags & RDS_FLAG_BUNDLE)
		reason = rds_rx_bundle(rl, &hdr, buffer, length - sizeof(header), acks);
	else
		reason = rds_rx_fragment(rl, &hdr, buffer, length - sizeof(header));
	if (reason)
		return reason;
	acks->peer_ack = max(acks->peer_ack, be64_to_cpu(header.ack));
	return rl->rx.msg && rl->rx.offset == rl->rx.msg->hdr.length ? rds_rx_deliver(rl, acks) :
								       RDS_OK;
}

/*
 * Handles a receive completion, then reposts its buffer or frees it to shrink the ring. Adds what
 * it learns about ACKs to @acks. Called with bottom halves disabled, and without the link's lock.
 */
void rds_rx_complete(struct rds_rdma_link *rl, const struct ib_wc *wc, struct rds_ack_state *acks)
{
	struct rds_rx_buffer *buffer = (struct rds_rx_buffer *)(uintptr_t)wc->wr_id;
	struct rds_rx *rx = &rl->rx;
	enum rds_reason reason;

	if (rx->stopped)
		return;
	rds_count(ib_rx_cq_event);
	rx->burst++;
	if (wc->status)
		reason = rds_wc_reason(wc);
	else if (wc->opcode != IB_WC_RECV)
		reason = RDS_WHY_BAD_HEADER;
	else
		reason = rds_rx_frame(rl, buffer, wc->byte_len, acks);

	if (!reason && rx->size > RDS_RX_MIN_BUFFERS &&
	    time_after(jiffies, rx->last_burst + RDS_RX_SHRINK_DELAY))
		rds_buffer_free(rl, buffer);
	else if (!reason && rds_buffer_post(rl, buffer))
		reason = RDS_WHY_BROKEN;
	if (reason) {
		rx->stopped = true;
		rds_link_fail(&rl->link, reason);
	}
}

/* Frees the ring. The caller has destroyed the QP. */
void rds_rx_cleanup(struct rds_rdma_link *rl)
{
	rds_msg_put(rl->rx.msg);
	while (!list_empty(&rl->rx.buffers))
		rds_buffer_free(rl, list_first_entry(&rl->rx.buffers, struct rds_rx_buffer, node));
}
