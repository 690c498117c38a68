// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The requester's receiving: acknowledgements, responses, and their absence. IBA 9.7. */
#include "shca.h"

/*
 * A loss makes us send again all that followed it, so the window halves on each,
 * and grows by a step whenever a whole one has been acknowledged.
 */
#define SHCA_WINDOW_MIN		8
#define SHCA_WINDOW_START	64
#define SHCA_WINDOW_MAX		256
#define SHCA_WINDOW_STEP	8

/* 4.2 ms, about rxe's one tick: software answers no sooner than a busy host lets it. */
#define SHCA_TIMEOUT_MIN	10
/*
 * rxe never gives up on a retry count of 7, so its programs ask for timeouts that a busy peer
 * cannot keep. With that count, retries go on for at least 8 timeouts of 268 ms, which is 2.1 s.
 */
#define SHCA_RETRY_MOST		7
#define SHCA_TIMEOUT_LONG	16
#define SHCA_RNR_FOR_EVER	7

void shca_req_start(struct shca_qp *qp, u32 psn)
{
	qp->req = (struct shca_requester) {
		.unacked = psn,
		.next = psn,
		.fresh = psn,
		.window = SHCA_WINDOW_START,
	};
}

static void shca_req_progress(struct shca_qp *qp, u32 unacked)
{
	struct shca_requester *req = &qp->req;

	req->growth += unacked - req->unacked;
	if (req->growth >= req->window) {
		req->growth = 0;
		req->window = min(req->window + SHCA_WINDOW_STEP, SHCA_WINDOW_MAX);
	}
	req->unacked = unacked;
	if (shca_before(req->next, unacked))
		req->next = unacked;
	req->timeouts = 0;
	req->rnr_naks = 0;
	req->gone_back = false;
	req->deadline = 0;
	shca_req_retire(qp);
}

static void shca_req_rewind(struct shca_qp *qp)
{
	qp->sq.next = qp->sq.done;
	qp->req.next = qp->req.unacked;
	qp->req.fetches = 0;
	qp->req.gone_back = true;
	qp->req.deadline = 0;
}

static void shca_req_lost(struct shca_qp *qp, enum shca_counter reason)
{
	shca_qp_fault(qp, reason);
	qp->req.window = max(qp->req.window / 2, SHCA_WINDOW_MIN);
	qp->req.growth = 0;
	shca_req_rewind(qp);
}

/* Every packet in flight behind a lost one tells of the same loss. */
static void shca_req_go_back(struct shca_qp *qp, enum shca_counter reason)
{
	if (!qp->req.gone_back)
		shca_req_lost(qp, reason);
}

/* Acknowledge all before @psn. Only its own response can acknowledge a read or an atomic. */
static bool shca_req_advance(struct shca_qp *qp, u32 psn)
{
	while (shca_qp_may_send(qp) && qp->req.unacked != psn) {
		const struct shca_wqe *wqe = shca_sq_at(&qp->sq, qp->sq.done);
		u32 end = wqe->psn + wqe->psns;

		if (wqe->op & SHCA_OP_FETCH || wqe->status) {
			shca_req_go_back(qp, SHCA_MISSING_RESPONSE);
			return false;
		}
		shca_req_progress(qp, shca_before(psn, end) ? psn : end);
	}
	return shca_qp_may_send(qp);
}

static void shca_req_not_ready(struct shca_qp *qp, u8 timer)
{
	struct shca_requester *req = &qp->req;

	if (req->resume)
		return;
	shca_qp_fault(qp, SHCA_RNR_NAK);
	if (qp->attr.rnr_retry != SHCA_RNR_FOR_EVER && req->rnr_naks++ >= qp->attr.rnr_retry) {
		shca_req_fail(qp, IB_WC_RNR_RETRY_EXC_ERR, SHCA_RETRIES_EXCEEDED);
		return;
	}
	shca_req_rewind(qp);
	req->timeouts = 0;
	req->resume = ktime_add_us(ktime_get(), shca_rnr_delay_us(timer));
}

static void shca_req_nak(struct shca_qp *qp, u8 syndrome)
{
	switch (syndrome) {
	case SHCA_AETH_RNR ... SHCA_AETH_RNR + SHCA_RNR_TIMER_MASK:
		shca_req_not_ready(qp, syndrome & SHCA_RNR_TIMER_MASK);
		break;
	case SHCA_AETH_SEQUENCE:
		shca_req_go_back(qp, SHCA_SEQUENCE_NAK);
		break;
	case SHCA_AETH_INVALID:
		shca_req_fail(qp, IB_WC_REM_INV_REQ_ERR, SHCA_FATAL_NAK);
		break;
	case SHCA_AETH_ACCESS:
		shca_req_fail(qp, IB_WC_REM_ACCESS_ERR, SHCA_FATAL_NAK);
		break;
	case SHCA_AETH_OPERATION:
		shca_req_fail(qp, IB_WC_REM_OP_ERR, SHCA_FATAL_NAK);
		break;
	default:
		shca_req_fail(qp, IB_WC_BAD_RESP_ERR, SHCA_BAD_RESPONSE);
	}
}

/* Take the response for the oldest PSN. Peers differ on which opcode resumes a read. */
static void shca_req_answered(struct shca_qp *qp, struct shca_packet *packet)
{
	struct shca_wqe *wqe = shca_sq_at(&qp->sq, qp->sq.done);
	struct shca_requester *req = &qp->req;
	struct shca_hdr *hdr = &packet->hdr;
	u8 shift = qp->attr.mtu_shift;
	u32 offset = (req->unacked - wqe->psn) << shift;
	u32 left = shca_read_chunk(wqe, req->unacked);
	u32 psns = shca_psns(hdr->length, shift);
	u16 asked = hdr->op & SHCA_OP_READ_REPLY ? SHCA_OP_FETCH & ~SHCA_OP_ATOMIC : SHCA_OP_ATOMIC;
	struct shca_mem to;

	if (hdr->op & SHCA_OP_ATOMIC_REPLY) {
		hdr->length = sizeof(hdr->operand);
		packet->payload = (struct shca_mem) { .bytes = &hdr->operand };
	}
	if (!(wqe->op & asked) || wqe->status || hdr->syndrome > SHCA_AETH_ACK || psns > left ||
	    hdr->length != min(wqe->length - offset, psns << shift)) {
		shca_req_fail(qp, IB_WC_BAD_RESP_ERR, SHCA_BAD_RESPONSE);
		return;
	}

	to = shca_wqe_mem(qp, wqe, offset);
	if (!shca_packet_read(packet, &to)) {
		if (!packet->unreadable)
			shca_req_fail(qp, IB_WC_LOC_PROT_ERR, SHCA_BAD_SEND);
		return;
	}
	/* Going back forgot the requests that have not been sent again since. */
	if (psns == left && req->next != req->unacked)
		req->fetches--;
	shca_req_progress(qp, req->unacked + psns);
}

void shca_req_receive(struct shca_qp *qp, struct shca_packet *packet)
{
	const struct shca_hdr *hdr = &packet->hdr;
	struct shca_requester *req = &qp->req;
	u32 psn = shca_psn_near(hdr->psn, req->unacked);

	if (!shca_qp_may_send(qp) || psn - req->unacked >= req->fresh - req->unacked) {
		shca_qp_fault(qp, SHCA_STALE_RESPONSE);
	} else if (!(hdr->op & SHCA_OP_ACK)) {
		if (shca_req_advance(qp, psn))
			shca_req_answered(qp, packet);
	} else if (hdr->syndrome <= SHCA_AETH_ACK) {
		shca_req_advance(qp, psn + 1);
	} else if (shca_req_advance(qp, psn)) {
		shca_req_nak(qp, hdr->syndrome);
	}
}

/* Whether a response has given the requester reason for a turn. */
bool shca_req_is_waiting(const struct shca_qp *qp)
{
	return qp->sq.deaf || qp->sq.next != qp->sq.fetched || qp->draining ||
	       (qp->req.unacked != qp->req.fresh && !qp->alarm);
}

/* The timeout is 4.096 us times two to this. */
static u8 shca_req_timeout(const struct shca_qp *qp)
{
	return max(qp->attr.timeout, SHCA_TIMEOUT_MIN);
}

/* How many timeouts in a row make the QP fail. */
static u32 shca_req_tries(const struct shca_qp *qp)
{
	u32 tries = qp->attr.retry_cnt + 1;

	if (qp->attr.retry_cnt == SHCA_RETRY_MOST && shca_req_timeout(qp) < SHCA_TIMEOUT_LONG)
		return tries << (SHCA_TIMEOUT_LONG - shca_req_timeout(qp));
	return tries;
}

/* When the requester next needs a turn, or 0. */
ktime_t shca_req_alarm(struct shca_qp *qp)
{
	struct shca_requester *req = &qp->req;

	if (req->resume || req->unacked == req->fresh || !qp->attr.timeout)
		return req->resume;
	if (!req->deadline)
		req->deadline = ktime_add_ns(ktime_get(), 4096ULL << shca_req_timeout(qp));
	return req->deadline;
}

void shca_req_expire(struct shca_qp *qp, ktime_t now)
{
	struct shca_requester *req = &qp->req;

	if (req->resume <= now)
		req->resume = 0;
	if (!req->deadline || req->deadline > now)
		return;
	/* The answer may be among the parked packets, and a second one would only join them. */
	if (!skb_queue_empty(&qp->paging.parked)) {
		req->deadline = 0;
		return;
	}
	shca_req_lost(qp, SHCA_ACK_TIMEOUT);
	/* A page fault may have held up the request, or the answer. */
	if (!shca_qp_is_paging(qp) && ++req->timeouts >= shca_req_tries(qp))
		shca_req_fail(qp, IB_WC_RETRY_EXC_ERR, SHCA_RETRIES_EXCEEDED);
}
