// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The requester's receive side: ACKs, NAKs, read and atomic responses, the retransmission
 * timeout (RTO), and completing sends. IBA 9.7.
 *
 * Loss recovery is go-back-N: after a sequence NAK, a missing response or a timeout, the
 * requester retransmits everything from snd_una on. Sends complete in the order in which they
 * were posted. The QP's lock is held throughout, and nothing is sent from here.
 */
#include "mem.h"
#include "packet.h"
#include "qp.h"
#include "req.h"
#include "sq.h"
#include "wire.h"

/* The least RTO is 4.2 ms, about rxe's one tick, because a software peer on a busy host is slow. */
#define SHCA_TIMEOUT_MIN		10
#define SHCA_TIMEOUT_MAX		31
/*
 * rxe never gives up on a retry count of 7, so its programs ask for timeouts that a busy peer
 * cannot keep. With that count, retries go on for at least 8 timeouts of 268 ms, which is 2.1 s.
 */
#define SHCA_RETRY_CNT_MAX		7
#define SHCA_TIMEOUT_LONG		16
#define SHCA_RNR_RETRY_INFINITE		7

/* The number of PSNs from @psn to the end of the read request that contains it. */
u32 shca_read_psns_left(const struct shca_wqe *wqe, u32 psn)
{
	u32 index = psn - wqe->psn;

	return min(wqe->psns - index, wqe->read_psns - index % wqe->read_psns);
}

void shca_req_init(struct shca_qp *qp, u32 psn)
{
	qp->req = (struct shca_requester) {
		.snd_una = psn,
		.snd_nxt = psn,
		.snd_max = psn,
	};
	shca_congestion_init(&qp->req.cc);
}

/* The QP's timeout, and so its least RTO, is 4.096 us << this. */
static u8 shca_req_rto_shift(const struct shca_qp *qp)
{
	return max(qp->attr.timeout, SHCA_TIMEOUT_MIN);
}

static u64 shca_req_timeout_ns(const struct shca_qp *qp)
{
	return 4096ULL << (qp->attr.timeout ? shca_req_rto_shift(qp) : SHCA_TIMEOUT_MAX);
}

/* Complete the sends whose PSNs are all acknowledged. */
void shca_req_complete_acked(struct shca_qp *qp)
{
	struct shca_sq *sq = &qp->sq;

	while (sq->completed != sq->started && shca_qp_may_send(qp)) {
		const struct shca_wqe *wqe = shca_sq_wqe(sq, sq->completed);

		if (wqe->status || shca_psn_before(qp->req.snd_una, wqe->psn + wqe->psns))
			return;
		shca_sq_complete(qp, IB_WC_SUCCESS);
	}
}

/*
 * Complete the oldest send with @status. A reliable QP moves to ERR. An unreliable QP moves to
 * SQE, in which it goes on receiving: IBA 10.3.1.6.
 */
void shca_req_fail(struct shca_qp *qp, enum ib_wc_status status, enum shca_counter reason)
{
	shca_qp_count_reason(qp, reason);
	shca_qp_apply(qp, shca_qp_is_reliable(qp) ? SHCA_IN_FATAL_ERROR : SHCA_IN_SEND_ERROR);
	shca_sq_complete(qp, status);
}

/* Advance snd_una, which grows the window, resets the retry counts and restarts the RTO. */
static void shca_req_update_una(struct shca_qp *qp, u32 unacked)
{
	struct shca_requester *req = &qp->req;

	/* An ACK beyond snd_nxt is for packets from before a timeout, and more may follow. */
	if (!shca_psn_before(req->snd_nxt, unacked))
		shca_congestion_acked(&req->cc, unacked - req->snd_una);
	if (req->timed_at && shca_psn_before(req->timed_psn, unacked)) {
		shca_congestion_rtt_sample(&req->cc, ktime_get() - req->timed_at,
					   shca_req_timeout_ns(qp));
		req->timed_at = 0;
	}
	req->snd_una = unacked;
	if (shca_psn_before(req->snd_nxt, unacked))
		req->snd_nxt = unacked;
	req->timeouts = 0;
	req->rnr_naks = 0;
	req->in_recovery = false;
	req->ack_deadline = 0;
	shca_req_complete_acked(qp);
}

/* Go back N: the next tx pass retransmits from snd_una. */
static void shca_req_rewind(struct shca_qp *qp)
{
	qp->sq.next = qp->sq.completed;
	qp->req.snd_nxt = qp->req.snd_una;
	qp->req.rd_atomics = 0;
	qp->req.in_recovery = true;
	qp->req.ack_deadline = 0;
}

/*
 * Retransmit without waiting for the RTO, but once for each loss: every packet in flight behind a
 * lost one reports the same loss.
 */
static void shca_req_fast_retransmit(struct shca_qp *qp, enum shca_counter reason)
{
	if (qp->req.in_recovery)
		return;
	shca_qp_count_reason(qp, reason);
	shca_congestion_loss(&qp->req.cc);
	shca_req_rewind(qp);
}

/*
 * Acknowledge every PSN before @psn, and return whether that was possible. Only its own response
 * can acknowledge a read or an atomic, so an ACK beyond one means that the response was lost.
 */
static bool shca_req_ack_up_to(struct shca_qp *qp, u32 psn)
{
	while (shca_qp_may_send(qp) && qp->req.snd_una != psn) {
		const struct shca_wqe *wqe = shca_sq_wqe(&qp->sq, qp->sq.completed);
		u32 end = wqe->psn + wqe->psns;

		if (wqe->op & SHCA_OP_RD_ATOMIC || wqe->status) {
			shca_req_fast_retransmit(qp, SHCA_MISSING_RESPONSE);
			return false;
		}
		shca_req_update_una(qp, shca_psn_before(psn, end) ? psn : end);
	}
	return shca_qp_may_send(qp);
}

static void shca_req_rx_rnr_nak(struct shca_qp *qp, u8 timer)
{
	struct shca_requester *req = &qp->req;

	if (req->rnr_deadline)
		return;
	shca_qp_count_reason(qp, SHCA_RNR_NAK);
	if (qp->attr.rnr_retry != SHCA_RNR_RETRY_INFINITE &&
	    req->rnr_naks++ >= qp->attr.rnr_retry) {
		shca_req_fail(qp, IB_WC_RNR_RETRY_EXC_ERR, SHCA_RETRIES_EXCEEDED);
		return;
	}
	shca_req_rewind(qp);
	req->timeouts = 0;
	req->rnr_deadline = ktime_add_us(ktime_get(), shca_rnr_delay_us(timer));
}

static void shca_req_rx_nak(struct shca_qp *qp, u8 syndrome)
{
	switch (syndrome) {
	case SHCA_NAK_RNR ... SHCA_NAK_RNR + SHCA_RNR_TIMER_MASK:
		shca_req_rx_rnr_nak(qp, syndrome & SHCA_RNR_TIMER_MASK);
		break;
	case SHCA_NAK_PSN_SEQ:
		shca_req_fast_retransmit(qp, SHCA_SEQUENCE_NAK);
		break;
	case SHCA_NAK_INVALID_REQ:
		shca_req_fail(qp, IB_WC_REM_INV_REQ_ERR, SHCA_FATAL_NAK);
		break;
	case SHCA_NAK_REM_ACCESS:
		shca_req_fail(qp, IB_WC_REM_ACCESS_ERR, SHCA_FATAL_NAK);
		break;
	case SHCA_NAK_REM_OP:
		shca_req_fail(qp, IB_WC_REM_OP_ERR, SHCA_FATAL_NAK);
		break;
	default:
		shca_req_fail(qp, IB_WC_BAD_RESP_ERR, SHCA_BAD_RESPONSE);
	}
}

/*
 * Process a read or atomic response for snd_una. FIRST and LAST in its opcode are ignored,
 * because peers differ on which opcode resumes a retransmitted read.
 */
static void shca_req_rx_response(struct shca_qp *qp, struct shca_packet *packet)
{
	struct shca_wqe *wqe = shca_sq_wqe(&qp->sq, qp->sq.completed);
	struct shca_requester *req = &qp->req;
	struct shca_hdr *hdr = &packet->hdr;
	u8 shift = qp->attr.mtu_shift;
	u32 offset = (req->snd_una - wqe->psn) << shift;
	u32 left = shca_read_psns_left(wqe, req->snd_una);
	u32 psns = shca_psn_count(hdr->length, shift);
	u16 expected_ops = hdr->op & SHCA_OP_READ_RESPONSE ?
			   SHCA_OP_RD_ATOMIC & ~SHCA_OP_ATOMIC : SHCA_OP_ATOMIC;
	struct shca_mem to;

	if (hdr->op & SHCA_OP_ATOMIC_ACK) {
		hdr->length = sizeof(hdr->operand);
		packet->payload = (struct shca_mem) { .bytes = &hdr->operand };
	}
	if (!(wqe->op & expected_ops) || wqe->status || hdr->syndrome > SHCA_AETH_ACK ||
	    psns > left || hdr->length != min(wqe->length - offset, psns << shift)) {
		shca_req_fail(qp, IB_WC_BAD_RESP_ERR, SHCA_BAD_RESPONSE);
		return;
	}

	to = shca_wqe_mem(qp, wqe, offset);
	if (!shca_packet_copy_payload(packet, &to)) {
		if (!packet->copy_aborted)
			shca_req_fail(qp, IB_WC_LOC_PROT_ERR, SHCA_BAD_SEND);
		return;
	}
	/* A rewind zeroed rd_atomics, so a request counts only if it has been sent since. */
	if (psns == left && req->snd_nxt != req->snd_una)
		req->rd_atomics--;
	shca_req_update_una(qp, req->snd_una + psns);
}

/*
 * Process an ACK, a NAK or a response. A PSN outside [snd_una, snd_max) is stale, and dropped.
 *
 * Context: From shca_qp_rx(), under the QP's lock.
 */
void shca_req_rx(struct shca_qp *qp, struct shca_packet *packet)
{
	const struct shca_hdr *hdr = &packet->hdr;
	struct shca_requester *req = &qp->req;
	u32 psn = shca_psn_extend(hdr->psn, req->snd_una);

	if (!shca_qp_may_send(qp) || psn - req->snd_una >= req->snd_max - req->snd_una) {
		shca_qp_count_reason(qp, SHCA_STALE_RESPONSE);
	} else if (!(hdr->op & SHCA_OP_ACK)) {
		if (shca_req_ack_up_to(qp, psn))
			shca_req_rx_response(qp, packet);
	} else if (hdr->syndrome <= SHCA_AETH_ACK) {
		shca_req_ack_up_to(qp, psn + 1);
	} else if (shca_req_ack_up_to(qp, psn)) {
		shca_req_rx_nak(qp, hdr->syndrome);
	}
}

/*
 * Whether the QP needs a tx pass after a response: to send, to finish draining, or to set the
 * RTO.
 */
bool shca_req_needs_tx(const struct shca_qp *qp)
{
	return qp->sq.doorbell_suppressed || qp->sq.next != qp->sq.fetched || qp->draining ||
	       (qp->req.snd_una != qp->req.snd_max && !qp->timer_expires);
}

/* How many timeouts in a row make the QP fail. */
static u32 shca_req_max_timeouts(const struct shca_qp *qp)
{
	u32 tries = qp->attr.retry_cnt + 1;

	if (qp->attr.retry_cnt == SHCA_RETRY_CNT_MAX && shca_req_rto_shift(qp) < SHCA_TIMEOUT_LONG)
		return tries << (SHCA_TIMEOUT_LONG - shca_req_rto_shift(qp));
	return tries;
}

/*
 * Returns the end of the RNR wait or of the RTO, or 0 for neither. Starts the RTO if packets are
 * unacknowledged. A timeout attribute of 0 means no RTO.
 */
ktime_t shca_req_next_deadline(struct shca_qp *qp)
{
	struct shca_requester *req = &qp->req;

	if (req->rnr_deadline || req->snd_una == req->snd_max || !qp->attr.timeout)
		return req->rnr_deadline;
	if (!req->ack_deadline)
		req->ack_deadline = ktime_get() +
				    shca_congestion_rto(&req->cc, shca_req_timeout_ns(qp));
	return req->ack_deadline;
}

/*
 * End an RNR wait, or retransmit after the RTO. Called in a tx pass after the QP's timer has
 * fired.
 */
void shca_req_check_timeout(struct shca_qp *qp, ktime_t now)
{
	struct shca_requester *req = &qp->req;

	if (req->rnr_deadline <= now)
		req->rnr_deadline = 0;
	if (!req->ack_deadline || req->ack_deadline > now)
		return;
	/* The ACK may be in the page fault backlog, so restart the RTO and do not retransmit. */
	if (!skb_queue_empty(&qp->pfault.backlog)) {
		req->ack_deadline = 0;
		return;
	}
	shca_qp_count_reason(qp, SHCA_ACK_TIMEOUT);
	shca_congestion_timeout(&req->cc);
	shca_req_rewind(qp);
	/* A timeout during our own page fault does not use up a retry. */
	if (!shca_qp_in_pfault(qp) && ++req->timeouts >= shca_req_max_timeouts(qp))
		shca_req_fail(qp, IB_WC_RETRY_EXC_ERR, SHCA_RETRIES_EXCEEDED);
}
