// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The receive side of a connected QP's responder: it checks each request's PSN and executes the
 * request. IBA 9.7.
 *
 * Requests are executed in PSN order, and only a read is ever executed again for a duplicate.
 * The QP's lock is held throughout. Nothing is sent from here: this file records the ACK, NAK
 * or response that is pending, and resp_tx.c sends it.
 */
#include "mem.h"
#include "packet.h"
#include "qp.h"
#include "region.h"
#include "resp.h"
#include "rq.h"
#include "wire.h"
#include "xrc.h"

/* Packets that may wait behind a read: our requester's largest window, and twice rxe's. */
#define SHCA_MAX_READ_BACKLOG	256

/*
 * Reject a request for good. A reliable QP sends a NAK, and moves to ERR once that has gone. A UC
 * QP only drops the message.
 */
void shca_resp_nak_fatal(struct shca_qp *qp, u8 syndrome, enum shca_counter reason)
{
	shca_qp_count_reason(qp, reason);
	qp->resp.op = 0;
	if (!shca_qp_is_reliable(qp))
		return;
	qp->resp.pending_ack = syndrome;
	if (reason == SHCA_BAD_SRQ)
		shca_qp_queue_event(qp, IB_EVENT_QP_ACCESS_ERR);
	/* If there is a current receive, its completion reports the error instead. */
	else if (!qp->resp.has_recv)
		shca_qp_queue_event(qp, syndrome == SHCA_NAK_REM_ACCESS ? IB_EVENT_QP_ACCESS_ERR :
									  IB_EVENT_QP_REQ_ERR);
}

/* Ask for epsn again, with an RNR or a sequence NAK. A UC QP only drops the message. */
static void shca_resp_nak_or_drop(struct shca_qp *qp, u8 syndrome, enum shca_counter reason)
{
	shca_qp_count_reason(qp, reason);
	if (!shca_qp_is_reliable(qp)) {
		qp->resp.op = 0;
		return;
	}
	qp->resp.pending_ack = syndrome;
	qp->resp.nak_sent = true;
}

static bool shca_resp_get_recv(struct shca_qp *qp)
{
	if (shca_recv_fetch(qp))
		return true;
	shca_resp_nak_or_drop(qp, SHCA_NAK_RNR + qp->attr.min_rnr_timer, SHCA_NO_RECEIVE);
	return false;
}

static void shca_resp_bad_recv(struct shca_qp *qp, enum ib_wc_status status)
{
	if (status == IB_WC_LOC_LEN_ERR)
		shca_resp_nak_fatal(qp, SHCA_NAK_INVALID_REQ, SHCA_SHORT_RECEIVE);
	else
		shca_resp_nak_fatal(qp, SHCA_NAK_REM_OP, SHCA_BAD_RECEIVE);
	if (!shca_qp_is_reliable(qp))
		shca_qp_apply(qp, SHCA_IN_FATAL_ERROR);
	shca_recv_fail(qp, status);
}

static bool shca_resp_execute_send(struct shca_qp *qp, struct shca_packet *packet, u32 offset)
{
	const struct shca_hdr *hdr = &packet->hdr;
	enum ib_wc_status status;
	struct shca_mem to;

	if (!shca_resp_get_recv(qp))
		return false;
	status = shca_recv_check(qp, offset + hdr->length);
	to = shca_recv_mem(qp, offset);
	if (status || !shca_packet_copy_payload(packet, &to)) {
		if (!packet->copy_aborted)
			shca_resp_bad_recv(qp, status ?: IB_WC_LOC_PROT_ERR);
		return false;
	}
	if (hdr->op & SHCA_OP_INV && !shca_key_invalidate(qp, hdr->inv_key, true)) {
		shca_resp_nak_fatal(qp, SHCA_NAK_REM_ACCESS, SHCA_BAD_RKEY);
		shca_recv_fail(qp, IB_WC_LOC_ACCESS_ERR);
		return false;
	}
	return true;
}

/* Each packet's rkey check covers the whole range of the write. */
static bool shca_resp_execute_write(struct shca_qp *qp, struct shca_packet *packet, u32 offset)
{
	const struct shca_hdr *hdr = &packet->hdr;
	struct shca_sge *target = &qp->resp.write_range;
	u32 end = offset + hdr->length;
	struct shca_mem to;

	if (hdr->op & SHCA_OP_FIRST)
		*target = (struct shca_sge) { hdr->addr, hdr->dma_length, hdr->rkey };
	if (!(qp->attr.access & IB_ACCESS_REMOTE_WRITE) || target->length > SHCA_MAX_MESSAGE ||
	    (hdr->op & SHCA_OP_LAST ? end != target->length : end >= target->length)) {
		shca_resp_nak_fatal(qp, SHCA_NAK_INVALID_REQ, SHCA_BAD_REQUEST);
		return false;
	}
	if (hdr->op & SHCA_OP_IMM && !shca_resp_get_recv(qp))
		return false;

	to = shca_remote_mem(qp, target, IB_ACCESS_REMOTE_WRITE);
	to.offset = offset;
	if (shca_packet_copy_payload(packet, &to))
		return true;
	if (!packet->copy_aborted)
		shca_resp_nak_fatal(qp, SHCA_NAK_REM_ACCESS, SHCA_BAD_RKEY);
	return false;
}

static void shca_resp_rx_send_write(struct shca_qp *qp, struct shca_packet *packet)
{
	const struct shca_hdr *hdr = &packet->hdr;
	struct shca_responder *resp = &qp->resp;
	u32 offset = hdr->op & SHCA_OP_FIRST ? 0 : resp->offset;

	if (!(hdr->op & SHCA_OP_SEND ? shca_resp_execute_send(qp, packet, offset) :
				       shca_resp_execute_write(qp, packet, offset)))
		return;

	resp->epsn += shca_psn_count(hdr->length, qp->attr.mtu_shift);
	resp->offset = offset + hdr->length;
	resp->op = hdr->op & SHCA_OP_LAST ? 0 : hdr->op & SHCA_OP_SEND_WRITE;
	resp->nak_sent = false;
	if (shca_qp_is_reliable(qp) && (hdr->ack_req || resp->pending_ack))
		resp->pending_ack = SHCA_AETH_ACK;
	if (resp->op)
		return;

	resp->msn++;
	if (hdr->op & (SHCA_OP_SEND | SHCA_OP_IMM)) {
		struct ib_wc wc = { .byte_len = resp->offset, .src_qp = qp->attr.dest_qpn,
				    .slid = packet->path.slid, .sl = packet->path.sl };

		shca_recv_complete(qp, &wc, hdr);
	}
}

/* The rights that a FLUSH needs, or 0 if it has no placement type or an unknown one. */
static u32 shca_flush_access(const struct shca_hdr *request)
{
	u32 placement = request->feth & SHCA_FETH_PLACEMENT;

	if (placement & ~(SHCA_FETH_GLOBAL | SHCA_FETH_PERSISTENT))
		return 0;
	return (placement & SHCA_FETH_GLOBAL ? IB_ACCESS_FLUSH_GLOBAL : 0) |
	       (placement & SHCA_FETH_PERSISTENT ? IB_ACCESS_FLUSH_PERSISTENT : 0);
}

static bool shca_rd_atomic_is_valid(const struct shca_qp *qp, const struct shca_hdr *request)
{
	if (request->op & SHCA_OP_READ)
		return qp->attr.access & IB_ACCESS_REMOTE_READ &&
		       request->dma_length <= SHCA_MAX_MESSAGE;
	if (request->op & SHCA_OP_FLUSH)
		return shca_flush_access(request) &&
		       !(shca_flush_access(request) & ~qp->attr.access) &&
		       (request->feth & SHCA_FETH_LEVEL) <= SHCA_FETH_WHOLE_MR;
	if (request->op & SHCA_OP_ATOMIC_WRITE)
		return qp->attr.access & IB_ACCESS_REMOTE_WRITE &&
		       request->dma_length == sizeof(u64) && IS_ALIGNED(request->addr, sizeof(u64));
	return qp->attr.access & IB_ACCESS_REMOTE_ATOMIC && IS_ALIGNED(request->addr, sizeof(u64));
}

/* Execute an atomic or a FLUSH. For a read only check the rkey: resp_tx.c copies the data. */
static bool shca_rd_atomic_execute(struct shca_qp *qp, struct shca_packet *packet,
				   struct shca_resp_res *res)
{
	const struct shca_hdr *request = &packet->hdr;
	struct shca_sge range = { request->addr, sizeof(u64), request->rkey };
	struct shca_mem mem = shca_remote_mem(qp, &range, IB_ACCESS_REMOTE_ATOMIC);

	if (res->atomic)
		return shca_mem_atomic(&mem, packet, &res->orig);
	if (request->op & SHCA_OP_ATOMIC_WRITE) {
		mem.access = IB_ACCESS_REMOTE_WRITE;
		return shca_mem_atomic(&mem, packet, &res->orig);
	}
	range.length = request->dma_length;
	if (request->op & SHCA_OP_FLUSH) {
		mem.access = shca_flush_access(request);
		return shca_mem_flush(&mem, request->feth & SHCA_FETH_WHOLE_MR);
	}
	mem.access = IB_ACCESS_REMOTE_READ;
	res->remaining = range;
	res->psns = shca_psn_count(range.length, qp->attr.mtu_shift);
	return shca_mem_access_ok(&mem, range.length);
}

static void shca_resp_rx_rd_atomic(struct shca_qp *qp, struct shca_packet *packet)
{
	const struct shca_hdr *request = &packet->hdr;
	struct shca_responder *resp = &qp->resp;
	struct shca_resp_res *slot = shca_res_at(resp, resp->res_head);
	struct shca_resp_res res = {
		.psn = resp->epsn,
		.psns = 1,
		.next_psn = resp->epsn,
		.msn = resp->msn + 1,
		.srqn = request->srqn,
		.atomic = request->op & SHCA_OP_ATOMIC,
		.pending = true,
		.first = true,
	};

	/* If the slot's response was never sent, the peer has exceeded max_dest_rd_atomic. */
	if (!shca_rd_atomic_is_valid(qp, request) || (slot->pending && !slot->was_sent)) {
		shca_resp_nak_fatal(qp, SHCA_NAK_INVALID_REQ, SHCA_BAD_REQUEST);
		return;
	}
	if (!shca_rd_atomic_execute(qp, packet, &res)) {
		if (!packet->page_fault)
			shca_resp_nak_fatal(qp, SHCA_NAK_REM_ACCESS, SHCA_BAD_RKEY);
		return;
	}
	*slot = res;
	if (request->op & SHCA_OP_READ)
		resp->last_read = resp->res_head;
	if (++resp->res_head - resp->res_next > resp->res_slots)
		resp->res_next++;
	resp->epsn += res.psns;
	resp->msn++;
	resp->nak_sent = false;
	/* The response acknowledges all before it. */
	resp->pending_ack = 0;
}

static bool shca_res_matches(const struct shca_qp *qp, const struct shca_resp_res *res,
			     const struct shca_hdr *request, u32 psn)
{
	u32 index = psn - res->psn;

	if (index >= res->psns || res->atomic != !!(request->op & SHCA_OP_ATOMIC) ||
	    res->srqn != request->srqn)
		return false;
	return !(request->op & SHCA_OP_READ) ||
	       shca_psn_count(request->dma_length, qp->attr.mtu_shift) <= res->psns - index;
}

/*
 * Whether no packet of a response has left this host's queues yet, so that a copy would only make
 * them longer. But a response that is ahead of another's replay will be dropped as out of order.
 */
static bool shca_res_is_queued(const struct shca_qp *qp, const struct shca_resp_res *res)
{
	u64 since = qp->backpressure.charged - res->queued_at;

	return since && since <= shca_qp_wmem(qp) && res->queued_at >= qp->resp.replayed_at;
}

/*
 * Answer a duplicate read or atomic from its resource, if that is still there. An atomic gets its
 * saved result. A read is executed again, and its rkey is checked as its data is sent.
 */
static void shca_resp_replay(struct shca_qp *qp, const struct shca_hdr *request, u32 psn)
{
	struct shca_responder *resp = &qp->resp;
	u32 age;

	if (!shca_rd_atomic_is_valid(qp, request))
		return;
	for (age = 1; age <= resp->res_slots; age++) {
		struct shca_resp_res *res = shca_res_at(resp, resp->res_head - age);

		if (!shca_res_matches(qp, res, request, psn))
			continue;
		if (shca_res_is_queued(qp, res))
			return;
		resp->replayed_at = qp->backpressure.charged;
		if (request->op & SHCA_OP_READ)
			res->remaining = (struct shca_sge) { request->addr, request->dma_length,
							     request->rkey };
		res->next_psn = psn;
		res->pending = true;
		res->first = true;
		if (age > resp->res_head - resp->res_next)
			resp->res_next = resp->res_head - age;
		return;
	}
}

/* Whether the opcode may follow the previous packet's, and the payload's length fits the opcode. */
static bool shca_resp_packet_is_valid(const struct shca_qp *qp, const struct shca_hdr *hdr)
{
	const struct shca_responder *resp = &qp->resp;

	if (hdr->op & SHCA_OP_FIRST ? resp->op :
	    !(hdr->op & resp->op) || hdr->length > SHCA_MAX_MESSAGE - resp->offset)
		return false;
	if (!(hdr->op & SHCA_OP_LAST))
		return hdr->length && IS_ALIGNED(hdr->length, 1U << qp->attr.mtu_shift);
	return hdr->length || hdr->op & SHCA_OP_FIRST;
}

/*
 * Get an XRC request's SRQ. All packets of a message must name the same SRQ, or one SRQ's receive
 * would be used with another's PD and CQ.
 */
static bool shca_resp_get_srq(struct shca_qp *qp, u32 srqn)
{
	struct shca_responder *resp = &qp->resp;

	if (!resp->op && resp->srqn != srqn) {
		/* A sender on this adapter may have failed with a receive already taken. */
		shca_srq_flush(qp);
		resp->srqn = srqn;
	}
	return resp->srqn == srqn && shca_qp_get_srq(qp, srqn);
}

/*
 * Returns true for the expected PSN. A duplicate is acknowledged or replayed, and the first
 * packet after a gap gets a sequence NAK.
 */
static bool shca_rc_in_sequence(struct shca_qp *qp, const struct shca_hdr *hdr)
{
	struct shca_responder *resp = &qp->resp;
	u32 psn = shca_psn_extend(hdr->psn, resp->epsn);

	if (psn == resp->epsn)
		return true;
	if (shca_psn_before(psn, resp->epsn)) {
		shca_qp_count_reason(qp, SHCA_DUPLICATE_REQUEST);
		if (hdr->op & SHCA_OP_RD_ATOMIC)
			shca_resp_replay(qp, hdr, psn);
		else if (!resp->pending_ack)
			resp->pending_ack = SHCA_AETH_ACK;
	} else if (resp->nak_sent) {
		shca_qp_count_reason(qp, SHCA_OUT_OF_SEQUENCE);
	} else {
		shca_resp_nak_or_drop(qp, SHCA_NAK_PSN_SEQ, SHCA_OUT_OF_SEQUENCE);
	}
	return false;
}

/* UC has no retransmission. After a gap, drop packets until one starts a message. */
static bool shca_uc_in_sequence(struct shca_qp *qp, const struct shca_hdr *hdr)
{
	struct shca_responder *resp = &qp->resp;

	if (hdr->op & SHCA_OP_FIRST) {
		resp->op = 0;
		resp->epsn = hdr->psn;
	} else if (!resp->op || shca_psn_extend(hdr->psn, resp->epsn) != resp->epsn) {
		shca_resp_nak_or_drop(qp, SHCA_NAK_PSN_SEQ, SHCA_OUT_OF_SEQUENCE);
		return false;
	}
	return true;
}

static void shca_resp_execute(struct shca_qp *qp, struct shca_packet *packet)
{
	const struct shca_hdr *hdr = &packet->hdr;
	struct shca_responder *resp = &qp->resp;

	if (shca_resp_has_fatal_nak(resp)) {
		shca_qp_count_reason(qp, SHCA_WRONG_STATE);
		return;
	}
	if (!(qp->transport == SHCA_UC ? shca_uc_in_sequence(qp, hdr) :
					 shca_rc_in_sequence(qp, hdr)))
		return;
	if (!resp->established && qp->state == IB_QPS_RTR)
		shca_qp_queue_event(qp, IB_EVENT_COMM_EST);
	resp->established = true;
	resp->unacked_packets++;

	if (!shca_resp_get_srq(qp, hdr->srqn))
		shca_resp_nak_fatal(qp, SHCA_NAK_INVALID_REQ, SHCA_BAD_SRQ);
	else if (!shca_resp_packet_is_valid(qp, hdr))
		shca_resp_nak_fatal(qp, SHCA_NAK_INVALID_REQ, SHCA_BAD_REQUEST);
	else if (hdr->op & SHCA_OP_RD_ATOMIC)
		shca_resp_rx_rd_atomic(qp, packet);
	else
		shca_resp_rx_send_write(qp, packet);
	shca_qp_put_srq(qp);
}

/*
 * A read's response is copied from memory as it is sent. Until then, a request behind it could
 * change those bytes, invalidate their key, or tell the consumer that it may reuse them.
 */
static bool shca_resp_must_wait(const struct shca_qp *qp, const struct shca_hdr *hdr)
{
	return !(hdr->op & SHCA_OP_READ) && shca_resp_read_pending(&qp->resp);
}

/*
 * Drop a request for which a backlog has no room. When the backlogs are empty,
 * shca_resp_backlog_run() sends a sequence NAK for it.
 */
void shca_resp_backlog_overflow(struct shca_qp *qp, const struct shca_packet *packet)
{
	u32 psn = shca_psn_extend(packet->hdr.psn, qp->resp.epsn);

	shca_qp_count_reason(qp, SHCA_NO_HOLD);
	if (!qp->resp.overflowed || shca_psn_before(qp->resp.last_dropped, psn))
		qp->resp.last_dropped = psn;
	qp->resp.overflowed = true;
}

static void shca_resp_backlog_add(struct shca_qp *qp, struct shca_packet *packet)
{
	if (skb_queue_len(&qp->read_backlog) >= SHCA_MAX_READ_BACKLOG ||
	    !shca_backlog_add(qp, &qp->read_backlog, packet))
		shca_resp_backlog_overflow(qp, packet);
}

/*
 * Execute a request, or queue it in qp->read_backlog behind a read's response. A direct packet is
 * never queued, because its sender waits instead. Nor is a duplicate, which changes no memory.
 *
 * Context: From shca_qp_rx(), under the QP's lock.
 */
void shca_resp_rx(struct shca_qp *qp, struct shca_packet *packet)
{
	const struct shca_hdr *hdr = &packet->hdr;

	if ((!skb_queue_empty(&qp->read_backlog) || shca_resp_must_wait(qp, hdr)) &&
	    !packet->direct &&
	    !shca_psn_before(shca_psn_extend(hdr->psn, qp->resp.epsn), qp->resp.epsn))
		shca_resp_backlog_add(qp, packet);
	else
		shca_resp_execute(qp, packet);
}

/* Execute the oldest request in qp->read_backlog if it need not wait. Returns whether it did. */
bool shca_resp_backlog_run(struct shca_qp *qp)
{
	struct sk_buff *skb = skb_peek(&qp->read_backlog);
	struct shca_responder *resp = &qp->resp;
	struct shca_packet *packet;

	if (!skb) {
		/* Nothing else would tell the peer that the tail of its burst is missing. */
		if (resp->overflowed && !shca_resp_read_pending(resp) && !shca_qp_in_pfault(qp)) {
			resp->overflowed = false;
			if (!resp->nak_sent && !shca_resp_has_fatal_nak(resp) &&
			    !shca_psn_before(resp->last_dropped, resp->epsn))
				shca_resp_nak_or_drop(qp, SHCA_NAK_PSN_SEQ, SHCA_OUT_OF_SEQUENCE);
		}
		return false;
	}
	packet = (struct shca_packet *)skb->data;
	return !shca_resp_must_wait(qp, &packet->hdr) &&
	       shca_backlog_run_one(qp, &qp->read_backlog, shca_resp_execute);
}
