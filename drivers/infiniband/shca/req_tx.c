// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The requester's transmit side, which turns WQEs into request packets. It serves every
 * transport. An unreliable QP treats a packet as acknowledged as soon as it is sent.
 *
 * All of it runs in a tx pass, under the QP's lock. req_rx.c processes the responses.
 */
#include <linux/bitfield.h>

#include "device.h"
#include "mem.h"
#include "offload.h"
#include "packet.h"
#include "qp.h"
#include "region.h"
#include "req.h"
#include "resp.h"
#include "sq.h"
#include "stats.h"
#include "tx.h"
#include "wire.h"

/* A read is split into requests of at most 64 PSNs, and no more than the window at its start. */
#define SHCA_READ_PSNS			64U
/* If a work request's Q_Key has this bit, the QP's own Q_Key is sent instead. */
#define SHCA_QKEY_CONTROLLED		BIT(31)

/* Execute a local operation, such as a bind. For any other WQE, check its lkeys. */
static enum ib_wc_status shca_wqe_prepare(struct shca_qp *qp, struct shca_wqe *wqe)
{
	const struct shca_send_entry *entry = &wqe->entry;
	struct shca_mem mem;

	switch (entry->opcode) {
	case IB_WR_REG_MR:
		return shca_mr_fast_reg(qp, entry) ? IB_WC_SUCCESS : IB_WC_MW_BIND_ERR;
	case IB_WR_BIND_MW:
		return shca_mw_bind(qp, entry) ? IB_WC_SUCCESS : IB_WC_MW_BIND_ERR;
	case IB_WR_LOCAL_INV:
		return shca_key_invalidate(qp, entry->invalidate_key, false) ? IB_WC_SUCCESS :
									       IB_WC_MW_BIND_ERR;
	}
	if (shca_has_fault(qp->dev, SHCA_FAULT_UD_SEND) && qp->ib->qp_type == IB_QPT_UD &&
	    test_and_clear_bit(SHCA_FAULT_UD_SEND, &qp->dev->faults))
		return IB_WC_LOC_QP_OP_ERR;
	mem = shca_wqe_mem(qp, wqe, 0);
	return shca_mem_access_ok(&mem, wqe->length) ? IB_WC_SUCCESS : IB_WC_LOC_PROT_ERR;
}

/* Start the next WQE and assign its PSNs. Returns NULL if there is none, or if it must wait. */
static struct shca_wqe *shca_req_start_wqe(struct shca_qp *qp)
{
	struct shca_sq *sq = &qp->sq;
	struct shca_wqe *wqe;

	if (qp->state == IB_QPS_SQD)
		return NULL;
	wqe = shca_sq_peek(qp);
	if (!wqe || (wqe->entry.flags & IB_SEND_FENCE && qp->req.rd_atomics))
		return NULL;
	/* An earlier send may still need the key for a retransmission. */
	if (wqe->entry.opcode == IB_WR_LOCAL_INV && sq->completed != sq->started)
		return NULL;

	if (!wqe->status)
		wqe->status = shca_wqe_prepare(qp, wqe);
	wqe->psn = qp->req.snd_max;
	wqe->read_psns = min(max(qp->req.cc.cwnd, qp->req.cc.ssthresh), SHCA_READ_PSNS);
	if (wqe->op)
		wqe->psns = qp->transport == SHCA_UD ? shca_offload_packets(qp, wqe) :
			    shca_psn_count(wqe->length, qp->attr.mtu_shift);
	if (wqe->entry.opcode == IB_WR_LSO)
		shca_count(qp->port, SHCA_TX_LSO, 1);
	sq->started++;
	return wqe;
}

static bool shca_req_build_ud(struct shca_qp *qp, const struct shca_send_entry *entry,
			      struct shca_packet *packet)
{
	struct shca_hdr *hdr = &packet->hdr;

	if (qp->ib->qp_type == IB_QPT_GSI) {
		if (entry->ud.pkey_index >= shca_pkey_tbl_len(qp->dev))
			return false;
		hdr->pkey = READ_ONCE(qp->port->pkeys[entry->ud.pkey_index]);
	}
	hdr->qpn = entry->ud.qpn & SHCA_24_BITS;
	hdr->qkey = entry->ud.qkey & SHCA_QKEY_CONTROLLED ? qp->attr.qkey : entry->ud.qkey;
	hdr->src_qpn = qp->entry.number;
	return shca_send_entry_path(qp, entry, &packet->path);
}

/* Fill in the packet of a send or a write at snd_nxt. Returns how many PSNs it takes. */
static u32 shca_req_build_send_write(struct shca_tx *tx, struct shca_wqe *wqe,
				     struct shca_packet *packet)
{
	struct shca_qp *qp = tx->qp;
	struct shca_requester *req = &qp->req;
	u32 offset = (req->snd_nxt - wqe->psn) << qp->attr.mtu_shift, psns;
	u32 interval = shca_congestion_ack_interval(&req->cc);
	struct shca_hdr *hdr = &packet->hdr;

	hdr->length = min(wqe->length - offset, shca_tx_max_payload(tx));
	hdr->op = (wqe->op & SHCA_OP_SEND_WRITE) | (offset ? 0 : SHCA_OP_FIRST);
	hdr->addr = wqe->entry.remote.addr;
	hdr->rkey = wqe->entry.remote.key;
	hdr->dma_length = wqe->length;
	if (offset + hdr->length == wqe->length) {
		hdr->op |= wqe->op | SHCA_OP_LAST;
		hdr->imm = wqe->entry.imm;
		hdr->inv_key = wqe->entry.invalidate_key;
		hdr->solicited = wqe->entry.flags & IB_SEND_SOLICITED &&
				 wqe->op & (SHCA_OP_SEND | SHCA_OP_IMM);
	}
	packet->payload = shca_wqe_mem(qp, wqe, offset);
	if (qp->transport == SHCA_UD)
		return 1;

	psns = shca_psn_count(hdr->length, qp->attr.mtu_shift);
	hdr->ack_req = shca_qp_is_reliable(qp) &&
		       (hdr->op & SHCA_OP_LAST ||
			(req->snd_nxt & (interval - 1)) + psns >= interval ||
			req->snd_nxt + psns - req->snd_una >= req->cc.cwnd);
	return psns;
}

/* Fill in the request of a read, an atomic or a FLUSH. Returns how many PSNs its response takes. */
static u32 shca_req_build_rd_atomic(struct shca_qp *qp, const struct shca_wqe *wqe,
				    struct shca_hdr *hdr)
{
	const struct shca_send_entry *entry = &wqe->entry;
	u32 offset = (qp->req.snd_nxt - wqe->psn) << qp->attr.mtu_shift;
	u32 psns = shca_read_psns_left(wqe, qp->req.snd_nxt);

	hdr->op = wqe->op | SHCA_OP_ONLY;
	hdr->ack_req = true;
	hdr->addr = entry->remote.addr + offset;
	hdr->rkey = entry->remote.key;
	hdr->dma_length = min(wqe->length - offset, psns << qp->attr.mtu_shift);
	if (wqe->op & SHCA_OP_CMP_SWAP) {
		hdr->operand = entry->remote.swap;
		hdr->compare = entry->remote.compare_add;
	} else if (wqe->op & SHCA_OP_ATOMIC_WRITE) {
		hdr->operand = be64_to_cpu((__force __be64)entry->remote.swap);
		hdr->dma_length = sizeof(hdr->operand);
	} else if (wqe->op & SHCA_OP_FLUSH) {
		hdr->feth = entry->flush.placement |
			    FIELD_PREP(SHCA_FETH_LEVEL, entry->flush.level);
		hdr->dma_length = entry->flush.length;
	} else {
		hdr->operand = entry->remote.compare_add;
	}
	return psns;
}

static void shca_req_sent(struct shca_qp *qp, const struct shca_wqe *wqe, u32 psns)
{
	struct shca_requester *req = &qp->req;

	if (req->snd_nxt != req->snd_max)
		shca_count(qp->port, SHCA_RESENT_PACKETS, 1);
	/* Karn's rule: a PSN that is sent twice gives no RTT sample. */
	if (req->timed_psn - req->snd_nxt < psns)
		req->timed_at = 0;
	req->snd_nxt += psns;
	if (shca_psn_before(req->snd_max, req->snd_nxt))
		req->snd_max = req->snd_nxt;
	if (wqe->op & SHCA_OP_RD_ATOMIC)
		req->rd_atomics++;
	if (req->snd_nxt == wqe->psn + wqe->psns)
		qp->sq.next++;
	if (!shca_qp_is_reliable(qp)) {
		req->snd_una = req->snd_nxt;
		shca_req_complete_acked(qp);
	}
}

/* Send one packet of @wqe, or set wqe->status. Returns false if the QP must wait for a response. */
static bool shca_req_tx_packet(struct shca_tx *tx, struct shca_wqe *wqe)
{
	struct shca_qp *qp = tx->qp;
	struct shca_requester *req = &qp->req;
	struct shca_packet packet;
	u32 psns;
	int err;

	if (req->snd_nxt - req->snd_una >= req->cc.cwnd)
		return false;
	if (wqe->op & SHCA_OP_RD_ATOMIC && req->rd_atomics >= (qp->attr.max_rd_atomic ?: 1))
		return false;
	/* A direct peer has no read backlog, so wait here instead: see shca_resp_must_wait(). */
	if (tx->peer && req->rd_atomics && !(wqe->op & SHCA_OP_READ) &&
	    shca_resp_read_pending(&tx->peer->resp))
		return false;

	shca_tx_prepare(tx, &packet, req->snd_nxt);
	if (qp->transport == SHCA_UD && !shca_req_build_ud(qp, &wqe->entry, &packet)) {
		wqe->status = IB_WC_LOC_QP_OP_ERR;
		return true;
	}
	if (qp->transport == SHCA_XRC)
		packet.hdr.srqn = wqe->entry.remote.srqn & SHCA_24_BITS;
	psns = wqe->op & SHCA_OP_RD_ATOMIC ? shca_req_build_rd_atomic(qp, wqe, &packet.hdr) :
					     shca_req_build_send_write(tx, wqe, &packet);
	if (qp->offload_frame && !shca_offload_tx(qp, wqe, req->snd_nxt - wqe->psn, &packet)) {
		wqe->status = IB_WC_LOC_QP_OP_ERR;
		return true;
	}
	err = shca_tx_send(tx, &packet);
	if (err == -EFAULT)
		wqe->status = IB_WC_LOC_PROT_ERR;
	else if (!err)
		shca_req_sent(qp, wqe, psns);
	return true;
}

static bool shca_req_tx_next(struct shca_tx *tx)
{
	struct shca_qp *qp = tx->qp;
	struct shca_sq *sq = &qp->sq;
	struct shca_wqe *wqe;

	wqe = sq->next == sq->started ? shca_req_start_wqe(qp) : shca_sq_wqe(sq, sq->next);
	if (!wqe)
		return false;
	if (wqe->status) {
		/* Completions are in order, so fail only after the earlier sends have completed. */
		if (sq->completed == sq->next)
			shca_req_fail(qp, wqe->status, SHCA_BAD_SEND);
		return false;
	}
	if (wqe->op)
		return shca_req_tx_packet(tx, wqe);
	tx->budget--;
	sq->next++;
	shca_req_complete_acked(qp);
	return true;
}

/*
 * The requester's half of a tx pass: send until the queue is empty, or the window, the budget or
 * the link stops it.
 *
 * Context: RCU and the QP's lock are held, and bottom halves are off.
 */
void shca_req_tx(struct shca_tx *tx)
{
	struct shca_qp *qp = tx->qp;
	struct shca_requester *req = &qp->req;
	u32 old_max = req->snd_max;

	while (shca_qp_may_send(qp) && shca_tx_ready(tx) && !req->rnr_deadline &&
	       shca_req_tx_next(tx))
		;
	/* Time the last new PSN, which a timeout is the least likely to send again. */
	if (req->snd_max != old_max && shca_qp_is_reliable(qp) && !tx->peer && !req->timed_at) {
		req->timed_psn = req->snd_max - 1;
		req->timed_at = ktime_get();
	}
	if (qp->draining && qp->sq.completed == qp->sq.started) {
		qp->draining = false;
		if (qp->report_drained)
			shca_qp_queue_event(qp, IB_EVENT_SQ_DRAINED);
	}
}
