// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The post_send and post_recv verbs. A kernel consumer's work requests are written into the
 * same kind of ring that the provider fills for a process, so the transport sees one format.
 * For a process, post_send is only the doorbell.
 *
 * Posting for a kernel consumer works in any context, and never takes the QP's lock.
 */
#include "ah.h"
#include "mmap.h"
#include "offload.h"
#include "qp.h"
#include "ring.h"
#include "rq.h"
#include "sched.h"
#include "sq.h"
#include "tx.h"
#include "verbs.h"
#include "wire.h"

static void shca_sge_copy(struct shca_sge *to, const struct ib_sge *from, int count)
{
	for (; count; count--, from++)
		*to++ = (struct shca_sge) { from->addr, from->length, from->lkey };
}

static int shca_send_entry_set_data(const struct shca_sq *sq, struct shca_send_entry *entry,
				    const struct ib_send_wr *wr)
{
	const struct ib_sge *sge;

	if ((u32)wr->num_sge > sq->max_sge)
		return -EINVAL;
	if (!(wr->send_flags & IB_SEND_INLINE)) {
		entry->count = wr->num_sge;
		shca_sge_copy(entry->sge, wr->sg_list, wr->num_sge);
		return 0;
	}
	for (sge = wr->sg_list; sge < wr->sg_list + wr->num_sge; sge++) {
		if (sge->length > sq->max_inline - entry->count)
			return -EINVAL;
		memcpy((u8 *)entry->sge + entry->count, (void *)(uintptr_t)sge->addr, sge->length);
		entry->count += sge->length;
	}
	return 0;
}

static void shca_send_entry_set_remote(const struct shca_qp *qp, struct shca_send_entry *entry,
				       const struct ib_send_wr *wr, u16 op)
{
	if (qp->transport == SHCA_UD) {
		struct shca_path *path = (void *)(entry + 1) + qp->sq.max_inline;

		*path = to_shca_ah(ud_wr(wr)->ah)->path;
		entry->ud.qpn = ud_wr(wr)->remote_qpn;
		entry->ud.qkey = ud_wr(wr)->remote_qkey;
		entry->ud.pkey_index = ud_wr(wr)->pkey_index;
	} else if (op & SHCA_OP_ATOMIC) {
		entry->remote.addr = atomic_wr(wr)->remote_addr;
		entry->remote.key = atomic_wr(wr)->rkey;
		entry->remote.compare_add = atomic_wr(wr)->compare_add;
		entry->remote.swap = atomic_wr(wr)->swap;
	} else if (op & (SHCA_OP_WRITE | SHCA_OP_READ)) {
		entry->remote.addr = rdma_wr(wr)->remote_addr;
		entry->remote.key = rdma_wr(wr)->rkey;
	} else if (wr->opcode == IB_WR_REG_MR) {
		entry->bind.addr = reg_wr(wr)->mr->iova;
		entry->bind.length = reg_wr(wr)->mr->length;
		entry->bind.key = reg_wr(wr)->mr->lkey;
		entry->bind.new_key = reg_wr(wr)->key;
		entry->bind.access = reg_wr(wr)->access;
	}
}

static int shca_send_entry_set_lso(const struct shca_sq *sq, struct shca_send_entry *entry,
				   const struct ib_ud_wr *wr)
{
	struct shca_lso *lso = shca_send_entry_lso(sq, entry);

	if (wr->mss <= 0 || wr->mss > SHCA_MAX_MTU || (u32)wr->hlen > sizeof(lso->header))
		return -EINVAL;
	lso->mss = wr->mss;
	lso->header_len = wr->hlen;
	memcpy(lso->header, wr->header, wr->hlen);
	return 0;
}

static bool shca_refuses_posts(const struct shca_dev *dev)
{
	return shca_has_fault(dev, SHCA_FAULT_FATAL) &&
	       shca_has_quirk(dev, SHCA_QUIRK_FATAL_REFUSES_POSTS);
}

/* The error with which the profile's driver would refuse @wr, or 0. */
static int shca_profile_check_send(const struct shca_dev *dev, const struct ib_send_wr *wr)
{
	/* The drivers have their own drain operations. We know ib_drain_sq() by its empty write. */
	if (shca_refuses_posts(dev) && (wr->opcode != IB_WR_RDMA_WRITE || wr->num_sge))
		return -EIO;
	if (shca_has_quirk(dev, SHCA_QUIRK_NO_ATOMIC_REG_MR) && wr->opcode == IB_WR_REG_MR &&
	    reg_wr(wr)->access & IB_ACCESS_REMOTE_ATOMIC)
		return -EINVAL;
	if (shca_has_quirk(dev, SHCA_QUIRK_NO_KERNEL_ATOMICS) &&
	    (wr->opcode == IB_WR_ATOMIC_CMP_AND_SWP || wr->opcode == IB_WR_ATOMIC_FETCH_AND_ADD))
		return -EOPNOTSUPP;
	return 0;
}

static int shca_sq_push(struct shca_qp *qp, u32 head, const struct ib_send_wr *wr)
{
	const struct shca_wr_info *info = shca_wr_info(qp, wr->opcode);
	struct shca_send_entry *entry = shca_ring_slot(&qp->sq.ring, head);
	enum ib_qp_state state = READ_ONCE(qp->state);
	int err = qp->dev->profile.quirks ? shca_profile_check_send(qp->dev, wr) : 0;

	if (err)
		return err;
	if (state < IB_QPS_RTS || (!info && state != IB_QPS_ERR))
		return -EINVAL;
	if (shca_ring_is_full(&qp->sq.ring, head))
		return -ENOMEM;
	*entry = (struct shca_send_entry) {
		.wr_id = wr->wr_id,
		.opcode = wr->opcode,
		.flags = wr->send_flags,
		.imm = wr->ex.imm_data,
	};
	/* ib_drain_sq() posts an RDMA write to a QP of any type. */
	if (!info)
		return 0;
	if (wr->opcode == IB_WR_LSO && shca_send_entry_set_lso(&qp->sq, entry, ud_wr(wr)))
		return -EINVAL;
	shca_send_entry_set_remote(qp, entry, wr, info->op);
	return info->op ? shca_send_entry_set_data(&qp->sq, entry, wr) : 0;
}

/* Post a kernel consumer's sends. Sets @doorbell if the QP must be scheduled to find them. */
static int shca_sq_post(struct shca_qp *qp, const struct ib_send_wr *wr,
			const struct ib_send_wr **bad, bool *doorbell)
{
	int err = 0;
	unsigned long flags;
	u32 head;

	spin_lock_irqsave(&qp->sq.post_lock, flags);
	for (head = qp->sq.ring.header->head; wr; wr = wr->next, head++) {
		err = shca_sq_push(qp, head, wr);
		if (err) {
			*bad = wr;
			break;
		}
	}
	*doorbell = shca_ring_publish(&qp->sq.ring, head);
	spin_unlock_irqrestore(&qp->sq.post_lock, flags);
	return err;
}

static int shca_post_send(struct ib_qp *ib, const struct ib_send_wr *wr,
			  const struct ib_send_wr **bad)
{
	struct shca_qp *qp = to_shca_qp(ib);
	bool doorbell;
	int err;

	/*
	 * A process may only ring the doorbell here. A work request from it would be trusted like
	 * a kernel consumer's, with kernel addresses in it.
	 */
	if (qp->xrcd || qp->buf->is_user) {
		if (wr) {
			*bad = wr;
			return -EINVAL;
		}
		shca_qp_tx_now(qp);
		return 0;
	}

	err = shca_sq_post(qp, wr, bad, &doorbell);
	if (doorbell)
		shca_qp_doorbell(qp);
	return err;
}

const struct ib_device_ops shca_sq_ops = {
	.post_send = shca_post_send,
};

static int shca_rq_push(struct shca_rq *rq, u32 head, const struct ib_recv_wr *wr)
{
	struct shca_recv_entry *entry = shca_ring_slot(&rq->ring, head);

	if ((u32)wr->num_sge > rq->max_sge)
		return -EINVAL;
	if (shca_ring_is_full(&rq->ring, head))
		return -ENOMEM;
	entry->wr_id = wr->wr_id;
	entry->count = wr->num_sge;
	shca_sge_copy(entry->sge, wr->sg_list, wr->num_sge);
	return 0;
}

/*
 * Post a kernel consumer's receives, from any context. Sets @doorbell if the QP is in the error
 * state and must be scheduled to flush them. Takes rq->lock.
 */
int shca_rq_post(struct shca_rq *rq, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad,
		 bool *doorbell)
{
	int err = 0;
	unsigned long flags;
	u32 head;

	spin_lock_irqsave(&rq->lock, flags);
	for (head = rq->ring.header->head; wr; wr = wr->next, head++) {
		err = shca_rq_push(rq, head, wr);
		if (err) {
			*bad = wr;
			break;
		}
	}
	*doorbell = shca_ring_publish(&rq->ring, head);
	spin_unlock_irqrestore(&rq->lock, flags);
	return err;
}

static int shca_post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad)
{
	struct shca_qp *qp = to_shca_qp(ib);
	bool doorbell;
	int err;

	if (!shca_qp_has_rq(qp) || qp->buf->is_user || READ_ONCE(qp->state) == IB_QPS_RESET) {
		*bad = wr;
		return -EINVAL;
	}
	/* ib_drain_rq() posts a receive with no SGE. */
	if (shca_refuses_posts(qp->dev) && wr && wr->num_sge) {
		*bad = wr;
		return -EIO;
	}
	err = shca_rq_post(&qp->rq, wr, bad, &doorbell);
	if (doorbell)
		shca_qp_schedule(qp);
	return err;
}

const struct ib_device_ops shca_rq_ops = {
	.post_recv = shca_post_recv,
};
