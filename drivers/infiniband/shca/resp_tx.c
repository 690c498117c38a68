// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What a reliable responder sends: the responses to reads and atomics, oldest first,
 * and after them one ACK or NAK for all that has come meanwhile. The latest reads and
 * atomics are remembered, in case they are asked for again.
 */
#include "shca.h"

static struct shca_resp_res *shca_res_at(const struct shca_responder *resp, u32 index)
{
	return &resp->resources[index & (resp->res_slots - 1)];
}

static bool shca_rd_atomic_is_valid(const struct shca_qp *qp, const struct shca_hdr *request)
{
	if (request->op & SHCA_OP_READ)
		return qp->attr.access & IB_ACCESS_REMOTE_READ &&
		       request->dma_length <= SHCA_MAX_MESSAGE;
	if (request->op & SHCA_OP_FLUSH)
		return qp->attr.access & IB_ACCESS_FLUSH_GLOBAL &&
		       request->feth & SHCA_FETH_PLACEMENT &&
		       (request->feth & SHCA_FETH_LEVEL) <= SHCA_FETH_WHOLE_MR;
	if (request->op & SHCA_OP_ATOMIC_WRITE)
		return qp->attr.access & IB_ACCESS_REMOTE_WRITE &&
		       request->dma_length == sizeof(u64) && IS_ALIGNED(request->addr, sizeof(u64));
	return qp->attr.access & IB_ACCESS_REMOTE_ATOMIC && IS_ALIGNED(request->addr, sizeof(u64));
}

/* Carry an atomic or a flush out, or check that a read can be. */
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
		/* No region is persistent. */
		mem.access = IB_ACCESS_FLUSH_GLOBAL;
		return (request->feth & SHCA_FETH_PLACEMENT) == SHCA_FETH_GLOBAL &&
		       shca_mem_flush(&mem, request->feth & SHCA_FETH_WHOLE_MR);
	}
	mem.access = IB_ACCESS_REMOTE_READ;
	res->remaining = range;
	res->psns = shca_psn_count(range.length, qp->attr.mtu_shift);
	return shca_mem_access_ok(&mem, range.length);
}

void shca_resp_rx_rd_atomic(struct shca_qp *qp, struct shca_packet *packet)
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

	/* A slot that was never sent means that the peer has more open than it agreed to. */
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

/* An atomic gets its old result. A read is done again, and its key checked as it is. */
void shca_resp_replay(struct shca_qp *qp, const struct shca_hdr *request, u32 psn)
{
	struct shca_responder *resp = &qp->resp;
	u32 age;

	if (!shca_rd_atomic_is_valid(qp, request))
		return;
	for (age = 1; age <= resp->res_slots; age++) {
		struct shca_resp_res *res = shca_res_at(resp, resp->res_head - age);

		if (!shca_res_matches(qp, res, request, psn))
			continue;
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

/* A key has gone while its read was under way. An old duplicate's must not end the QP. */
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

/* The keys of an XRC SRQ that has gone count as gone. */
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
		shca_qp_set_error(tx->qp);
	resp->pending_ack = 0;
	resp->unacked_packets = 0;
}

/* Returns whether all have been sent. */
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
