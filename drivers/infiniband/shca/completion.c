// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The producer's side of a CQ: adding a completion, and scheduling the CQ's events. A process's
 * CQ holds struct ib_uverbs_wc, and a kernel consumer's holds struct ib_wc.
 *
 * cq->head is the true head. The head in the ring is a copy for the consumer.
 */
#include <linux/poison.h>

#include "cq.h"
#include "mmap.h"
#include "port.h"
#include "qp.h"
#include "ring.h"

void shca_cq_queue_event(struct shca_cq *cq, int event)
{
	set_bit(event, &cq->pending_events);
	shca_irq_raise(&cq->irq);
}

static void shca_wc_to_user(struct ib_uverbs_wc *to, const struct ib_wc *wc, u32 qpn)
{
	*to = (struct ib_uverbs_wc) {
		.wr_id = wc->wr_id,
		.status = wc->status,
		.opcode = wc->opcode,
		.byte_len = wc->byte_len,
		.ex.imm_data = wc->ex.imm_data,
		.qp_num = qpn,
		.src_qp = wc->src_qp,
		.wc_flags = (wc->wc_flags & IB_WC_GRH ? SHCA_WC_GRH : 0) |
			    (wc->wc_flags & IB_WC_WITH_IMM ? SHCA_WC_WITH_IMM : 0) |
			    (wc->wc_flags & IB_WC_WITH_INVALIDATE ? SHCA_WC_WITH_INV : 0),
		.pkey_index = wc->pkey_index,
		.slid = wc->slid,
		.sl = wc->sl,
		.dlid_path_bits = wc->dlid_path_bits,
		.port_num = wc->port_num,
	};
}

/* The caller holds cq->lock, so the raw times in one CQ never decrease. */
static void shca_cq_stamp(const struct shca_cq *cq, struct shca_timestamps *to)
{
	to->raw = ktime_add(ktime_get_raw(), cq->clock_offset);
	to->wallclock = ktime_get_real_ns();
}

/*
 * Add a completion, and raise an event if the CQ is armed. Returns false on overrun. The caller
 * holds cq->lock.
 */
static bool shca_cq_push(struct shca_cq *cq, const struct ib_wc *wc, u32 qpn, bool solicited)
{
	u32 arm_mask = SHCA_RING_ARM_ANY | (solicited || wc->status ? SHCA_RING_ARM_SOLICITED : 0);
	struct shca_ring_header *header;
	void *slot;

	if (cq->overrun || shca_cq_used(cq) >= cq->ring.slots) {
		if (!cq->overrun)
			shca_cq_queue_event(cq, SHCA_CQ_EVENT_ERR);
		cq->overrun = true;
		return false;
	}

	header = cq->ring.header;
	slot = shca_ring_slot(&cq->ring, cq->head++);
	if (cq->buf->is_user)
		shca_wc_to_user(slot, wc, qpn);
	else
		*(struct ib_wc *)slot = *wc;
	if (cq->timestamps)
		shca_cq_stamp(cq, slot + sizeof(struct ib_uverbs_wc));
	/* Pairs with the provider's acquire of the head. */
	smp_store_release(&header->head, cq->head);
	/* Pairs with the barrier that follows the provider's arming. */
	smp_mb();
	if (READ_ONCE(header->flags) & arm_mask) {
		/*
		 * Disarm before the event is raised, or this store could erase the consumer's
		 * next arming.
		 */
		smp_store_mb(header->flags, 0);
		shca_cq_queue_event(cq, SHCA_CQ_EVENT_COMP);
	}
	return true;
}

/* Fill the fields that SHCA_QUIRK_BARE_COMPLETIONS leaves unset with garbage. */
static void shca_wc_make_bare(struct ib_wc *wc)
{
	struct ib_wc full = *wc;

	if (full.status) {
		memset(wc, POISON_INUSE, sizeof(*wc));
		wc->wr_id = full.wr_id;
		wc->status = full.status;
		wc->qp = full.qp;
	}
	wc->port_num = POISON_INUSE;
	if (full.opcode == IB_WC_SEND || full.opcode == IB_WC_RDMA_WRITE)
		memset(&wc->byte_len, POISON_INUSE, sizeof(wc->byte_len));
}

/*
 * Add a completion of @qp to @cq. A CQ that has overrun accepts no more completions, and each QP
 * that then uses it moves to the error state: IBA 11.6.3.2.
 *
 * Context: The caller holds qp->lock. Takes cq->lock.
 */
void shca_cq_add_wc(struct shca_qp *qp, struct shca_cq *cq, struct ib_wc *wc, bool solicited)
{
	unsigned long flags;
	bool pushed;

	wc->qp = qp->ib;
	wc->port_num = qp->port->num;
	if (shca_has_quirk(qp->dev, SHCA_QUIRK_BARE_COMPLETIONS) && !cq->ib.uobject)
		shca_wc_make_bare(wc);
	spin_lock_irqsave(&cq->lock, flags);
	pushed = shca_cq_push(cq, wc, qp->entry.number, solicited);
	spin_unlock_irqrestore(&cq->lock, flags);
	if (shca_has_fault(qp->dev, SHCA_FAULT_FATAL) && !cq->ib.uobject &&
	    shca_has_quirk(qp->dev, SHCA_QUIRK_FATAL_WAKES_CQS))
		shca_cq_queue_event(cq, SHCA_CQ_EVENT_COMP);
	if (pushed)
		return;
	shca_qp_count_reason(qp, SHCA_CQ_OVERRUN);
	if (qp->state != IB_QPS_ERR) {
		shca_qp_queue_event(qp, IB_EVENT_QP_FATAL);
		shca_qp_apply(qp, SHCA_IN_FATAL_ERROR);
	}
}
