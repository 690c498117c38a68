// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The consuming side of a send queue: fetching, checking, completing and flushing sends. post.c
 * and the provider fill the queue.
 *
 * A process can rewrite its ring at any time. Each entry is therefore copied once into a WQE,
 * and only the copy is checked and used. The QP's lock is held wherever an index moves.
 */
#include <linux/bitfield.h>
#include <linux/nospec.h>

#include "ah.h"
#include "cq.h"
#include "mem.h"
#include "mmap.h"
#include "offload.h"
#include "qp.h"
#include "ring.h"
#include "sq.h"
#include "wire.h"

/*
 * With 16 PSNs unacknowledged, an ACK will soon cause a tx pass, which finds any new sends. The
 * doorbell is then suppressed, and posting needs no system call.
 */
#define SHCA_BUSY_PSNS		16
/*
 * A process whose last burst had 16 sends outstanding is likely to post as many again, so it rings
 * for only the first 2 PSNs. With 1, the loss of that packet would draw neither an ACK nor a NAK.
 */
#define SHCA_BURST_WQES		16
#define SHCA_BUSY_PSNS_BURSTY	2

static const struct shca_wr_info shca_wr_table[] = {
	[IB_WR_RDMA_WRITE] = { SHCA_OP_WRITE, IB_WC_RDMA_WRITE },
	[IB_WR_RDMA_WRITE_WITH_IMM] = { SHCA_OP_WRITE | SHCA_OP_IMM, IB_WC_RDMA_WRITE },
	[IB_WR_SEND] = { SHCA_OP_SEND, IB_WC_SEND },
	[IB_WR_LSO] = { SHCA_OP_SEND, IB_WC_LSO },
	[IB_WR_SEND_WITH_IMM] = { SHCA_OP_SEND | SHCA_OP_IMM, IB_WC_SEND },
	[IB_WR_SEND_WITH_INV] = { SHCA_OP_SEND | SHCA_OP_INV, IB_WC_SEND },
	[IB_WR_RDMA_READ] = { SHCA_OP_READ, IB_WC_RDMA_READ },
	[IB_WR_ATOMIC_CMP_AND_SWP] = { SHCA_OP_CMP_SWAP, IB_WC_COMP_SWAP },
	[IB_WR_ATOMIC_FETCH_AND_ADD] = { SHCA_OP_FETCH_ADD, IB_WC_FETCH_ADD },
	[IB_WR_ATOMIC_WRITE] = { SHCA_OP_ATOMIC_WRITE, IB_WC_ATOMIC_WRITE },
#ifdef HAVE_IB_FLUSH
	[IB_WR_FLUSH] = { SHCA_OP_FLUSH, IB_WC_FLUSH },
#endif
	[IB_WR_LOCAL_INV] = { 0, IB_WC_LOCAL_INV },
	[IB_WR_BIND_MW] = { 0, IB_WC_BIND_MW },
	[IB_WR_REG_MR] = { 0, IB_WC_REG_MR },
};

/* Describe a work request's opcode. Returns NULL if @qp does not support it. */
const struct shca_wr_info *shca_wr_info(const struct shca_qp *qp, u32 opcode)
{
	const struct shca_wr_info *info;

	if (opcode >= ARRAY_SIZE(shca_wr_table))
		return NULL;
	info = &shca_wr_table[array_index_nospec(opcode, ARRAY_SIZE(shca_wr_table))];
	/*
	 * REG_MR is only for kernel consumers. BIND_MW, atomic write and FLUSH are only for
	 * processes.
	 */
	if (qp->buf->is_user ? opcode == IB_WR_REG_MR :
	    opcode == IB_WR_BIND_MW || info->op & (SHCA_OP_ATOMIC_WRITE | SHCA_OP_FLUSH))
		return NULL;
	if (opcode == IB_WR_LSO && !qp->offload_frame)
		return NULL;
	if (info->op)
		return shca_transport_has_op(qp->transport, info->op | SHCA_OP_ONLY) ? info : NULL;
	return info->completion && qp->transport != SHCA_UD ? info : NULL;
}

/*
 * Size a send queue. SGEs and inline data share the space after each entry. With @with_path, for
 * a kernel consumer's UD QP, a copy of the path follows, because IPoIB may destroy an address
 * handle while a send through it is queued. With @with_lso, a struct shca_lso follows that.
 */
void shca_sq_init(struct shca_sq *sq, const struct ib_qp_cap *cap, bool with_path, bool with_lso)
{
	spin_lock_init(&sq->post_lock);
	sq->max_sge = cap->max_send_sge;
	sq->max_inline = max_t(u32, sq->max_sge * sizeof(struct shca_sge),
			       ALIGN(cap->max_inline_data, sizeof(struct shca_sge)));
	shca_ring_init(&sq->ring, cap->max_send_wr,
		       sizeof(struct shca_send_entry) + sq->max_inline +
		       (with_path ? sizeof(struct shca_path) : 0) +
		       (with_lso ? sizeof(struct shca_lso) : 0));
}

static_assert(!(sizeof(struct shca_path) % sizeof(u64) || sizeof(struct shca_lso) % sizeof(u64)));

struct shca_lso *shca_send_entry_lso(const struct shca_sq *sq, const struct shca_send_entry *entry)
{
	return (void *)(entry + 1) + sq->max_inline + sizeof(struct shca_path);
}

/* Copy the path of a process's address handle, which must be in the QP's PD. */
static bool shca_ah_lookup_path(struct shca_qp *qp, u64 number, struct shca_path *path)
{
	struct xarray *ahs = &qp->dev->ahs;
	struct shca_ah *ah;
	bool found;

	xa_lock(ahs);
	ah = xa_load(ahs, number);
	found = ah && ah->ib.pd == qp->pd && ah->port == qp->port;
	if (found)
		*path = ah->path;
	xa_unlock(ahs);
	return found;
}

bool shca_send_entry_path(struct shca_qp *qp, const struct shca_send_entry *entry,
			  struct shca_path *path)
{
	if (qp->buf->is_user)
		return shca_ah_lookup_path(qp, entry->ud.ah, path);
	*path = *(const struct shca_path *)((const void *)(entry + 1) + qp->sq.max_inline);
	return true;
}

size_t shca_wqe_size(const struct shca_sq *sq)
{
	return offsetof(struct shca_wqe, entry) + sq->ring.stride;
}

struct shca_wqe *shca_sq_wqe(const struct shca_sq *sq, u32 index)
{
	return sq->wqes + (index & (sq->ring.slots - 1)) * shca_wqe_size(sq);
}

/* Check the copy of a send entry, and set the WQE's op and length. */
static enum ib_wc_status shca_wqe_check(struct shca_qp *qp, struct shca_wqe *wqe)
{
	const struct shca_send_entry *entry = &wqe->entry;
	const struct shca_wr_info *info = shca_wr_info(qp, entry->opcode);
	u64 length = 0;
	u32 i;

	if (!info)
		return IB_WC_LOC_QP_OP_ERR;
	wqe->op = info->op;
	if (wqe->op & SHCA_OP_FLUSH) {
		if (entry->flush.placement & ~SHCA_FETH_PLACEMENT ||
		    entry->flush.level > FIELD_MAX(SHCA_FETH_LEVEL))
			return IB_WC_LOC_QP_OP_ERR;
		return entry->flush.length > U32_MAX ? IB_WC_LOC_LEN_ERR : IB_WC_SUCCESS;
	}
	if (!wqe->op || wqe->op & SHCA_OP_ATOMIC_WRITE)
		return IB_WC_SUCCESS;

	if (entry->flags & IB_SEND_INLINE) {
		if (wqe->op & SHCA_OP_RD_ATOMIC || entry->count > qp->sq.max_inline)
			return IB_WC_LOC_QP_OP_ERR;
		length = entry->count;
	} else {
		if (entry->count > qp->sq.max_sge)
			return IB_WC_LOC_QP_OP_ERR;
		for (i = 0; i < entry->count; i++)
			length += entry->sge[i].length;
	}
	if (length > SHCA_MAX_MESSAGE || (wqe->op & SHCA_OP_ATOMIC && length < sizeof(u64)))
		return IB_WC_LOC_LEN_ERR;
	wqe->length = wqe->op & SHCA_OP_ATOMIC ? sizeof(u64) : length;
	return IB_WC_SUCCESS;
}

/*
 * Ask for the doorbell, or suppress it, and then return whether the ring has an unfetched entry.
 * In this order no new entry is missed.
 */
static bool shca_sq_update_doorbell(struct shca_qp *qp)
{
	u32 unacked = qp->req.snd_max - qp->req.snd_una;
	struct shca_sq *sq = &qp->sq;
	bool pending;
	u32 busy;

	sq->was_deep |= qp->buf->is_user && sq->started - sq->completed >= SHCA_BURST_WQES;
	busy = sq->bursty || sq->was_deep ? SHCA_BUSY_PSNS_BURSTY : SHCA_BUSY_PSNS;
	sq->doorbell_suppressed = qp->state == IB_QPS_RTS && unacked >= busy;
	/* Pairs with the barrier in shca_ring_publish(), and with the provider's. */
	smp_store_mb(sq->ring.header->flags, sq->doorbell_suppressed ? 0 : SHCA_RING_DOORBELL);
	pending = shca_ring_pending(qp->port, &sq->ring, sq->completed) >
		  sq->fetched - sq->completed;
	if (!pending && !unacked && sq->idle_at != sq->completed) {
		sq->bursty = sq->was_deep;
		sq->was_deep = false;
		sq->idle_at = sq->completed;
	}
	return pending;
}

/* Returns the first WQE that has not started, fetching it from the ring if need be, or NULL. */
struct shca_wqe *shca_sq_peek(struct shca_qp *qp)
{
	struct shca_sq *sq = &qp->sq;
	struct shca_wqe *wqe = shca_sq_wqe(sq, sq->started);

	if (sq->started != sq->fetched)
		return wqe;
	if (qp->xrcd || !shca_sq_update_doorbell(qp))
		return NULL;
	*wqe = (struct shca_wqe) {};
	unsafe_memcpy(&wqe->entry, shca_ring_slot(&sq->ring, sq->fetched), sq->ring.stride,
		      /* shca_wqe_size() has room for the SGEs. */);
	sq->fetched++;
	wqe->status = shca_wqe_check(qp, wqe);
	return wqe;
}

struct shca_mem shca_wqe_mem(struct shca_qp *qp, struct shca_wqe *wqe, u32 offset)
{
	if (wqe->entry.flags & IB_SEND_INLINE)
		return (struct shca_mem) { .bytes = wqe->entry.sge, .offset = offset };
	return (struct shca_mem) {
		.sge = wqe->entry.sge,
		.qp = qp,
		.pd = qp->pd,
		.access = wqe->op & SHCA_OP_RD_ATOMIC ? IB_ACCESS_LOCAL_WRITE : 0,
		.offset = offset,
	};
}

static bool shca_wqe_is_signaled(const struct shca_qp *qp, const struct shca_wqe *wqe)
{
	if (wqe->entry.flags & IB_SEND_SIGNALED)
		return true;
	return qp->sq.signal_all &&
	       (wqe->op || !shca_has_quirk(qp->dev, SHCA_QUIRK_LOCAL_OPS_UNSIGNALED));
}

/* For SHCA_QUIRK_ERROR_ON_OLDEST: track the unsignaled sends, and return @wqe's own status. */
static enum ib_wc_status shca_sq_blame_oldest(struct shca_qp *qp, const struct shca_wqe *wqe,
					      enum ib_wc_status status)
{
	struct shca_sq *sq = &qp->sq;
	struct ib_wc wc = { .wr_id = sq->oldest_silent, .status = status };
	bool had_silent = sq->has_silent;

	sq->has_silent = !status && !shca_wqe_is_signaled(qp, wqe);
	if (!had_silent)
		sq->oldest_silent = wqe->entry.wr_id;
	if (!had_silent || !status || status == IB_WC_WR_FLUSH_ERR)
		return status;
	shca_cq_add_wc(qp, qp->send_cq, &wc, false);
	return IB_WC_WR_FLUSH_ERR;
}

/* Retire the oldest send, with a completion if it is signalled or has failed. */
void shca_sq_complete(struct shca_qp *qp, enum ib_wc_status status)
{
	struct shca_sq *sq = &qp->sq;
	const struct shca_wqe *wqe = shca_sq_wqe(sq, sq->completed);
	const struct shca_wr_info *info;
	struct ib_wc wc;

	if (sq->started == sq->completed)
		sq->started++;
	if (sq->next == sq->completed)
		sq->next++;
	/* Pairs with the producer's acquire, before it fills the slot again. */
	smp_store_release(&sq->ring.header->tail, ++sq->completed);
	if (shca_has_quirk(qp->dev, SHCA_QUIRK_ERROR_ON_OLDEST) && !qp->buf->is_user)
		status = shca_sq_blame_oldest(qp, wqe, status);
	if (!status && !shca_wqe_is_signaled(qp, wqe))
		return;

	info = shca_wr_info(qp, wqe->entry.opcode);
	wc = (struct ib_wc) {
		.wr_id = wqe->entry.wr_id,
		.status = status,
		.opcode = info ? info->completion : IB_WC_SEND,
		.byte_len = wqe->length,
	};
	shca_cq_add_wc(qp, qp->send_cq, &wc, false);
}

/* Flush up to *@budget sends of a QP in ERR or SQE. */
void shca_sq_flush(struct shca_qp *qp, int *budget)
{
	for (; *budget > 0 && (qp->sq.completed != qp->sq.started || shca_sq_peek(qp)); --*budget)
		shca_sq_complete(qp, IB_WC_WR_FLUSH_ERR);
}
