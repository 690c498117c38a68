// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The transmit side of a reliable QP's responder. It sends the responses to reads and atomics,
 * oldest first, and then one ACK or NAK for all the requests since. An ACK never overtakes a
 * response, because the requester would take that response for lost.
 *
 * All of it runs in a tx pass, under the QP's lock.
 */
#include "mem.h"
#include "packet.h"
#include "qp.h"
#include "resp.h"
#include "tx.h"
#include "wire.h"
#include "xrc.h"

/*
 * A read's rkey has failed while its response was being sent. That is fatal for the QP, unless
 * the read is a duplicate, whose key may rightly have been invalidated since.
 */
static void shca_res_abort(struct shca_qp *qp, struct shca_resp_res *res)
{
	res->pending = false;
	if (res->was_sent) {
		shca_qp_count_reason(qp, SHCA_BAD_RKEY);
		return;
	}
	qp->resp.epsn = res->next_psn;
	qp->resp.res_next = qp->resp.res_head;
	shca_resp_nak_fatal(qp, SHCA_NAK_REM_ACCESS, SHCA_BAD_RKEY);
}

/* Send a response packet. If its XRC SRQ has been destroyed, fail as for a bad rkey. */
static int shca_res_tx_payload(struct shca_tx *tx, struct shca_resp_res *res,
			       struct shca_packet *packet)
{
	struct shca_qp *qp = tx->qp;
	int err;

	if (packet->hdr.length && !shca_qp_get_srq(qp, res->srqn))
		return -EFAULT;
	packet->payload = shca_remote_mem(qp, &res->remaining, IB_ACCESS_REMOTE_READ);
	err = shca_tx_send(tx, packet);
	shca_qp_put_srq(qp);
	return err;
}

static void shca_res_tx_packet(struct shca_tx *tx, struct shca_resp_res *res)
{
	struct shca_qp *qp = tx->qp;
	struct shca_packet packet;
	struct shca_hdr *hdr = &packet.hdr;
	int err;

	if (res->first)
		res->queued_at = qp->backpressure.charged;
	shca_tx_prepare(tx, &packet, res->next_psn);
	hdr->syndrome = SHCA_AETH_ACK;
	hdr->msn = res->msn;
	if (res->atomic) {
		hdr->op = SHCA_OP_ATOMIC_ACK | SHCA_OP_ONLY;
		hdr->operand = res->orig;
	} else {
		hdr->length = min(res->remaining.length, shca_tx_max_payload(tx));
		hdr->op = SHCA_OP_READ_RESPONSE | (res->first ? SHCA_OP_FIRST : 0) |
			  (hdr->length == res->remaining.length ? SHCA_OP_LAST : 0);
	}

	err = shca_res_tx_payload(tx, res, &packet);
	if (err == -EFAULT)
		shca_res_abort(qp, res);
	if (err)
		return;
	if (hdr->op & SHCA_OP_LAST) {
		res->pending = false;
		res->was_sent = true;
		return;
	}
	res->first = false;
	res->next_psn += hdr->length >> qp->attr.mtu_shift;
	res->remaining.addr += hdr->length;
	res->remaining.length -= hdr->length;
}

/* Send the pending ACK or NAK. After a fatal NAK, the QP moves to ERR. */
static void shca_resp_tx_ack(struct shca_tx *tx)
{
	struct shca_responder *resp = &tx->qp->resp;
	struct shca_packet packet;

	shca_tx_prepare(tx, &packet,
			resp->pending_ack == SHCA_AETH_ACK ? resp->epsn - 1 : resp->epsn);
	packet.hdr.op = SHCA_OP_ACK | SHCA_OP_ONLY;
	packet.hdr.syndrome = resp->pending_ack;
	packet.hdr.msn = resp->msn;
	if (shca_tx_send(tx, &packet))
		return;
	if (shca_resp_has_fatal_nak(resp))
		shca_qp_apply(tx->qp, SHCA_IN_FATAL_ERROR);
	resp->pending_ack = 0;
	resp->unacked_packets = 0;
}

/* Send the pending read and atomic responses. Returns whether all have been sent. */
static bool shca_resp_tx_responses(struct shca_tx *tx)
{
	struct shca_responder *resp = &tx->qp->resp;

	while (resp->res_next != resp->res_head) {
		struct shca_resp_res *res = shca_res_at(resp, resp->res_next);

		if (!res->pending)
			resp->res_next++;
		else if (shca_tx_ready(tx))
			shca_res_tx_packet(tx, res);
		else
			return false;
	}
	return true;
}

/*
 * The responder's half of a tx pass: the responses, then the requests that waited behind them,
 * then one ACK or NAK.
 *
 * Context: RCU and the QP's lock are held, and bottom halves are off.
 */
void shca_resp_tx(struct shca_tx *tx)
{
	struct shca_qp *qp = tx->qp;
	bool sent = shca_resp_tx_responses(tx);

	while (tx->budget > 0 && shca_resp_backlog_run(qp)) {
		tx->budget--;
		if (!shca_qp_may_receive(qp))
			return;
		sent = shca_resp_tx_responses(tx);
	}
	if (sent && qp->resp.pending_ack && shca_tx_may_ack(tx))
		shca_resp_tx_ack(tx);
}
