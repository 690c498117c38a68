// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posts operations, fragments, bundles and ACK frames, and handles their completions.
 *
 * Slots are allocated and freed in order, so one signaled completion frees all the slots before
 * it. The caller holds the link's lock, unless a function's comment says otherwise.
 */
#include <linux/rds.h>

#include "../link.h"
#include "../msg.h"
#include "../op.h"
#include "../stats.h"
#include "../wire.h"
#include "bundle.h"
#include "device.h"
#include "frag.h"
#include "link.h"
#include "main.h"
#include "send.h"
#include "wc.h"

/*
 * A long message solicits an event every 16 segments, so that a stock peer with a small receive
 * ring refills it.
 */
#define RDS_SOLICIT_SEGS	16

/* Short messages are bundled while a completion is to come for this many work requests. */
#define RDS_BUNDLE_BACKLOG	32

union rds_wr {
	struct ib_send_wr send;
	struct ib_rdma_wr rdma;
	struct ib_atomic_wr atomic;
};

static u32 rds_tx_index(const struct rds_tx *tx, u32 count)
{
	return count & (tx->size - 1);
}

static enum dma_data_direction rds_slot_direction(const struct rds_slot *slot)
{
	return slot->is_op && slot->msg->op->pins.writable ? DMA_FROM_DEVICE : DMA_TO_DEVICE;
}

/*
 * The pieces that a process names for a read may share a cache line, or overlap. The DMA API allows
 * that only to a caller that does its own syncs.
 */
static u64 rds_dma_map(struct ib_device *ib, const struct bio_vec *vec,
		       enum dma_data_direction direction)
{
	u64 addr;

	if (direction == DMA_TO_DEVICE || ib_uses_virt_dma(ib))
		return ib_dma_map_page(ib, vec->bv_page, vec->bv_offset, vec->bv_len, direction);
	addr = dma_map_page_attrs(ib->dma_device, vec->bv_page, vec->bv_offset, vec->bv_len,
				  direction, DMA_ATTR_SKIP_CPU_SYNC);
	if (!ib_dma_mapping_error(ib, addr))
		ib_dma_sync_single_for_device(ib, addr, vec->bv_len, direction);
	return addr;
}

static bool rds_slot_add_sge(struct rds_dev *dev, struct rds_slot *slot, const struct bio_vec *vec)
{
	u64 addr = rds_dma_map(dev->ib, vec, rds_slot_direction(slot));

	if (ib_dma_mapping_error(dev->ib, addr)) {
		rds_count(ib_tx_sg_mapping_failure);
		return false;
	}
	slot->sges[slot->nr_sges++] = (struct ib_sge) { addr, vec->bv_len,
							dev->pd->local_dma_lkey };
	return true;
}

/* RDMA has no zero-copy messages, so every page of @msg but the last is full. */
static bool rds_slot_add_seg(struct rds_dev *dev, struct rds_slot *slot,
			     const struct rds_msg *msg, u32 index)
{
	u32 at = index * RDS_SEG_SIZE;
	struct bio_vec seg = msg->vecs[at / PAGE_SIZE];

	seg.bv_offset += offset_in_page(at);
	seg.bv_len = min_t(u32, msg->hdr.length - at, RDS_SEG_SIZE);
	return rds_slot_add_sge(dev, slot, &seg);
}

/* Releases @slot. If it is the last part of an operation, completes the operation. */
static void rds_slot_release(struct rds_rdma_link *rl, struct rds_slot *slot, bool succeeded)
{
	u32 i;

	for (i = !slot->is_op; i < slot->nr_sges; i++)
		ib_dma_unmap_page(rl->dev->ib, slot->sges[i].addr, slot->sges[i].length,
				  rds_slot_direction(slot));
	if (slot->ends_op)
		rds_link_op_done(&rl->link, slot->msg,
				 succeeded ? RDS_RDMA_SUCCESS : slot->msg->op->status);
	rds_msg_put(slot->msg);
}

/* Frees the oldest slot. */
static void rds_tx_free_slot(struct rds_rdma_link *rl, bool succeeded)
{
	rds_slot_release(rl, &rl->tx.slots[rds_tx_index(&rl->tx, rl->tx.tail++)], succeeded);
}

static void rds_tx_fail(struct rds_rdma_link *rl, enum rds_reason reason)
{
	rl->tx.stopped = true;
	rds_link_fail(&rl->link, reason);
}

/* The slot stays allocated even if it is never posted. rds_tx_cleanup() then frees it. */
static struct rds_slot *rds_tx_alloc_slot(struct rds_tx *tx, struct rds_msg *msg, bool is_op)
{
	struct rds_slot *slot = &tx->slots[rds_tx_index(tx, tx->head++)];

	slot->msg = msg ? rds_msg_get(msg) : NULL;
	slot->is_op = is_op;
	slot->ends_op = false;
	slot->nr_sges = 0;
	return slot;
}

/* Posts the slot that was allocated last. At least every max_unsignaled_wr'th post is signaled. */
static int rds_tx_post(struct rds_rdma_link *rl, struct rds_slot *slot, struct ib_send_wr *wr)
{
	struct rds_tx *tx = &rl->tx;
	int err;

	if (tx->unsignaled + 1 >= min_t(u32, rds_rdma_setting(max_unsignaled_wr), tx->size / 2))
		wr->send_flags |= IB_SEND_SIGNALED;
	/* The count goes in the upper half, because bnxt_re reserves a wr_id in the lower. */
	wr->wr_id = (u64)tx->head << 32 | 1;
	wr->sg_list = slot->sges;
	wr->num_sge = slot->nr_sges;
	err = ib_post_send(rl->id->qp, wr, NULL);
	if (err)
		return err;
	if (wr->send_flags & IB_SEND_SIGNALED) {
		tx->unsignaled = 0;
		tx->last_signaled = tx->head;
	} else {
		tx->unsignaled++;
	}
	return 0;
}

static void rds_wr_atomic(struct ib_atomic_wr *wr, const struct rds_op *op)
{
	if (op->kind == RDS_OP_FETCH_ADD) {
		rds_count(ib_atomic_fadd);
		wr->wr.opcode = op->masked ? IB_WR_MASKED_ATOMIC_FETCH_AND_ADD :
					     IB_WR_ATOMIC_FETCH_AND_ADD;
	} else {
		rds_count(ib_atomic_cswp);
		wr->wr.opcode = op->masked ? IB_WR_MASKED_ATOMIC_CMP_AND_SWP :
					     IB_WR_ATOMIC_CMP_AND_SWP;
	}
	wr->remote_addr = op->addr;
	wr->rkey = op->key;
	wr->compare_add = op->operand;
	wr->compare_add_mask = op->operand_mask;
	wr->swap = op->swap;
	wr->swap_mask = op->swap_mask;
}

static void rds_tx_put_msg(struct rds_tx *tx)
{
	rds_msg_put(tx->msg);
	tx->msg = NULL;
}

/* Posts the next work request of the current message's operation. */
static enum rds_reason rds_tx_op(struct rds_rdma_link *rl)
{
	struct rds_tx *tx = &rl->tx;
	struct rds_slot *slot = rds_tx_alloc_slot(tx, tx->msg, true);
	struct rds_op *op = tx->msg->op;
	bool atomic = op->kind != RDS_OP_READ && op->kind != RDS_OP_WRITE;
	u32 max_val = rds_dev_max_sge(rl->dev);
	union rds_wr wr = { .atomic = {} };
	int err;

	if (op->kind == RDS_OP_READ)
		max_val = clamp_t(u32, rl->dev->ib->attrs.max_sge_rd, 1, max_val);
	if (!atomic) {
		wr.send.opcode = op->kind == RDS_OP_READ ? IB_WR_RDMA_READ : IB_WR_RDMA_WRITE;
		wr.rdma.remote_addr = op->addr + tx->op_offset;
		wr.rdma.rkey = op->key;
	} else {
		rds_wr_atomic(&wr.atomic, op);
	}
	while (slot->nr_sges < max_val && tx->op_vec < op->pins.count) {
		if (!rds_slot_add_sge(rl->dev, slot, &op->pins.vecs[tx->op_vec]))
			return RDS_WHY_NO_RESOURCE;
		tx->op_offset += op->pins.vecs[tx->op_vec++].bv_len;
	}
	slot->ends_op = tx->op_vec == op->pins.count;
	tx->op_pending = !slot->ends_op;
	/* Signal the last part that can be posted, because a closing link waits for it. */
	if (slot->ends_op || tx->head - tx->tail == tx->size)
		wr.send.send_flags = IB_SEND_SIGNALED;
	err = atomic && READ_ONCE(rl->dev->no_atomics) ? -EOPNOTSUPP :
							 rds_tx_post(rl, slot, &wr.send);
	if (!err)
		return RDS_OK;
	op->status = RDS_RDMA_OTHER_ERROR;
	if (!atomic)
		return RDS_WHY_BROKEN;
	/* mlx5 logs each refusal, so do not let a user repeat it. */
	if (err == -EOPNOTSUPP)
		WRITE_ONCE(rl->dev->no_atomics, true);
	/*
	 * mlx5, irdma and bnxt_re refuse atomics that they advertise. Nothing was sent, so only
	 * this operation and its message fail, and not the link, which other sockets share.
	 */
	tx->head--;
	rds_slot_release(rl, slot, false);
	rds_tx_put_msg(tx);
	return RDS_OK;
}

/* Allocates a slot with the header of @msg, or of an ACK frame if that is NULL. */
static struct rds_slot *rds_tx_alloc_frame(struct rds_rdma_link *rl, struct rds_msg *msg)
{
	static const struct rds_hdr_info ack_frame;
	struct rds_tx *tx = &rl->tx;
	u32 index = rds_tx_index(tx, tx->head), size = sizeof(*tx->headers);
	struct rds_slot *slot = rds_tx_alloc_slot(tx, msg, false);
	u64 dma = tx->headers_dma + index * size;

	ib_dma_sync_single_for_cpu(rl->dev->ib, dma, size, DMA_TO_DEVICE);
	rds_header_build(&tx->headers[index], msg ? &msg->hdr : &ack_frame);
	rds_header_set_ack_csum(&tx->headers[index], tx->ack);
	ib_dma_sync_single_for_device(rl->dev->ib, dma, size, DMA_TO_DEVICE);
	slot->sges[slot->nr_sges++] = (struct ib_sge) { dma, size, rl->dev->pd->local_dma_lkey };
	if (msg && tx->ack_pending)
		rds_count(ib_ack_send_piggybacked);
	tx->ack_pending = false;
	return slot;
}

/* Posts the next fragment. The last is solicited, because stock arms its CQ only for those. */
static enum rds_reason rds_tx_fragment(struct rds_rdma_link *rl)
{
	struct ib_send_wr wr = { .opcode = IB_WR_SEND };
	struct rds_tx *tx = &rl->tx;
	struct rds_msg *msg = tx->msg;
	u32 segs = DIV_ROUND_UP(msg->hdr.length, RDS_SEG_SIZE);
	struct rds_slot *slot;

	if (tx->fence)
		wr.send_flags |= IB_SEND_FENCE;
	tx->fence = false;
	slot = rds_tx_alloc_frame(rl, msg);
	while (slot->nr_sges <= rl->frag_segs && tx->seg < segs)
		if (!rds_slot_add_seg(rl->dev, slot, msg, tx->seg++))
			return RDS_WHY_NO_RESOURCE;

	/* Signal the kernel's own messages: a heartbeat then frees an idle link's slots. */
	if (!msg->flow)
		wr.send_flags |= IB_SEND_SIGNALED;
	if (tx->seg == segs || !(tx->seg % RDS_SOLICIT_SEGS))
		wr.send_flags |= IB_SEND_SOLICITED;
	if (tx->seg == segs)
		rds_tx_put_msg(tx);
	return rds_tx_post(rl, slot, &wr) ? RDS_WHY_BROKEN : RDS_OK;
}

static enum rds_reason rds_tx_ack(struct rds_rdma_link *rl)
{
	struct ib_send_wr wr = { .opcode = IB_WR_SEND, .send_flags = IB_SEND_SOLICITED };

	rds_count(ib_ack_sent);
	return rds_tx_post(rl, rds_tx_alloc_frame(rl, NULL), &wr) ? RDS_WHY_BROKEN : RDS_OK;
}

static bool rds_tx_is_backlogged(const struct rds_tx *tx)
{
	return (s32)(tx->last_signaled - tx->tail) >= RDS_BUNDLE_BACKLOG;
}

/* Copies the current message to the open bundle, or to a new one. Returns whether it did. */
static bool rds_tx_add_to_bundle(struct rds_rdma_link *rl)
{
	struct rds_tx *tx = &rl->tx;

	if (!rl->bundles || !rds_msg_may_bundle(tx->msg))
		return false;
	if (!tx->bundle && rds_tx_is_backlogged(tx))
		tx->bundle = rds_bundle_alloc();
	return tx->bundle && rds_bundle_add(tx->bundle, tx->msg);
}

/* A bundle stays open only while nothing waits behind it, and a completion will push it. */
static bool rds_tx_bundle_is_due(const struct rds_tx *tx)
{
	return tx->bundle && (tx->msg || tx->ack_pending || !rds_tx_is_backlogged(tx));
}

static enum rds_reason rds_tx_bundle(struct rds_rdma_link *rl)
{
	struct ib_send_wr wr = { .opcode = IB_WR_SEND, .send_flags = IB_SEND_SOLICITED };
	struct rds_slot *slot = rds_tx_alloc_frame(rl, rl->tx.bundle);

	rds_msg_put(rl->tx.bundle);
	rl->tx.bundle = NULL;
	if (!rds_slot_add_seg(rl->dev, slot, slot->msg, 0))
		return RDS_WHY_NO_RESOURCE;
	return rds_tx_post(rl, slot, &wr) ? RDS_WHY_BROKEN : RDS_OK;
}

/*
 * A silent message has no header to carry an ACK, and many more may follow. So send an ACK frame.
 */
static enum rds_reason rds_tx_skip_silent(struct rds_rdma_link *rl)
{
	rds_tx_put_msg(&rl->tx);
	return rl->tx.ack_pending ? rds_tx_ack(rl) : RDS_OK;
}

static bool rds_tx_next_msg(struct rds_rdma_link *rl)
{
	struct rds_tx *tx = &rl->tx;

	tx->msg = rds_link_next_msg(&rl->link);
	if (!tx->msg)
		return false;
	tx->op_pending = tx->msg->op;
	tx->fence = tx->op_pending && tx->msg->op->fence;
	tx->op_vec = 0;
	tx->op_offset = 0;
	tx->seg = 0;
	return true;
}

/*
 * Posts until the ring is full or nothing is left. A pending ACK that no message carried gets its
 * own frame.
 */
void rds_tx_push(struct rds_link *link)
{
	struct rds_rdma_link *rl = to_rdma_link(link);
	enum rds_reason reason = RDS_OK;
	struct rds_tx *tx = &rl->tx;

	lockdep_assert_held(link->lock);
	while (!tx->stopped && !reason) {
		if (tx->head - tx->tail == tx->size) {
			rds_count(ib_tx_ring_full);
			break;
		}
		if (!tx->msg && !rds_tx_next_msg(rl) && !rds_tx_bundle_is_due(tx)) {
			reason = tx->ack_pending ? rds_tx_ack(rl) : RDS_OK;
			break;
		}
		if (tx->msg && rds_tx_add_to_bundle(rl))
			rds_tx_put_msg(tx);
		else if (tx->bundle)
			reason = rds_tx_bundle(rl);
		else if (tx->op_pending)
			reason = rds_tx_op(rl);
		else if (tx->msg->silent)
			reason = rds_tx_skip_silent(rl);
		else
			reason = rds_tx_fragment(rl);
	}
	if (reason)
		rds_tx_fail(rl, reason);
}

static u8 rds_op_status(const struct ib_wc *wc)
{
	if (wc->status == IB_WC_REM_ACCESS_ERR)
		return RDS_RDMA_REMOTE_ERROR;
	if (wc->status == IB_WC_WR_FLUSH_ERR || rds_wc_reason(wc) == RDS_WHY_SEND_TIMEOUT)
		return RDS_RDMA_DROPPED;
	return RDS_RDMA_OTHER_ERROR;
}

/*
 * The slot that has failed, for an error that names the slot before @end. irdma names the oldest
 * unsignaled one instead, but only an operation can have an access error.
 */
static struct rds_slot *rds_tx_failed_slot(struct rds_tx *tx, u32 end, enum ib_wc_status status)
{
	while (status == IB_WC_REM_ACCESS_ERR && end != tx->head &&
	       !tx->slots[rds_tx_index(tx, end - 1)].is_op)
		end++;
	return &tx->slots[rds_tx_index(tx, end - 1)];
}

/*
 * Handles a send completion. Called with bottom halves disabled; takes the link's lock. After an
 * error, the remaining slots stay until rds_tx_cleanup().
 */
void rds_tx_complete(struct rds_rdma_link *rl, const struct ib_wc *wc)
{
	struct rds_tx *tx = &rl->tx;
	u32 end = wc->wr_id >> 32;

	rds_count(ib_tx_cq_event);
	if (tx->failed)
		return;
	spin_lock(rl->link.lock);
	if (wc->status) {
		struct rds_slot *slot = rds_tx_failed_slot(tx, end, wc->status);

		if (slot->is_op)
			slot->msg->op->status = rds_op_status(wc);
		tx->failed = true;
		rds_tx_fail(rl, rds_wc_reason(wc));
	}
	while (!wc->status && tx->tail != end)
		rds_tx_free_slot(rl, true);
	spin_unlock(rl->link.lock);
}

/* Whether a completion that decides the status of an operation is still to come. */
bool rds_tx_op_outstanding(struct rds_tx *tx)
{
	u32 at;

	for (at = tx->tail; (s32)(tx->last_signaled - at) > 0 && !tx->failed; at++) {
		if (tx->slots[rds_tx_index(tx, at)].is_op)
			return true;
	}
	return false;
}

/* Applies what one poll has received: frees acknowledged messages, and sends ACKs and more. */
void rds_tx_process_acks(struct rds_rdma_link *rl, const struct rds_ack_state *acks)
{
	rl->tx.ack = acks->rx_seq ?: rl->tx.ack;
	rl->tx.ack_pending |= acks->ack_required;
	if (acks->peer_ack > rl->tx.acked && rds_link_has_sent(&rl->link, acks->peer_ack)) {
		rl->tx.acked = acks->peer_ack;
		rds_link_acked(&rl->link, acks->peer_ack);
	}
	rds_tx_push(&rl->link);
}

/* Allocates a ring of @size slots. Called without the lock; may sleep. */
int rds_tx_init(struct rds_rdma_link *rl, u32 size)
{
	struct rds_tx *tx = &rl->tx;

	tx->slots = kvmalloc_array(size, sizeof(*tx->slots), GFP_KERNEL);
	tx->headers = kmalloc_array(size, sizeof(*tx->headers), GFP_KERNEL | __GFP_NOWARN);
	if (!tx->slots || !tx->headers)
		return -ENOMEM;
	tx->headers_dma = ib_dma_map_single(rl->dev->ib, tx->headers, size * sizeof(*tx->headers),
					    DMA_TO_DEVICE);
	if (ib_dma_mapping_error(rl->dev->ib, tx->headers_dma))
		return -ENOMEM;
	tx->size = size;
	return 0;
}

/*
 * Fails the operations that are left, and frees the ring. The caller has destroyed the QP, and
 * does not hold the lock.
 */
void rds_tx_cleanup(struct rds_rdma_link *rl)
{
	struct rds_tx *tx = &rl->tx;

	scoped_guard(spinlock_bh, rl->link.lock) {
		while (tx->tail != tx->head)
			rds_tx_free_slot(rl, false);
		if (tx->op_pending)
			rds_link_op_done(&rl->link, tx->msg, tx->msg->op->status);
		rds_tx_put_msg(tx);
	}
	rds_msg_put(tx->bundle);
	if (tx->size)
		ib_dma_unmap_single(rl->dev->ib, tx->headers_dma, tx->size * sizeof(*tx->headers),
				    DMA_TO_DEVICE);
	kfree(tx->headers);
	kvfree(tx->slots);
}
