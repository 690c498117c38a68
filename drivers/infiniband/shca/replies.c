// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What a reliable responder sends: the responses to reads and atomics, oldest first,
 * and after them one ACK or NAK for all that has come meanwhile. The latest reads and
 * atomics are remembered, in case they are asked for again.
 */
#include "shca.h"

static struct shca_reply *shca_reply_at(const struct shca_responder *resp, u32 index)
{
	return &resp->replies[index & (resp->reply_slots - 1)];
}

static bool shca_reply_is_valid(const struct shca_qp *qp, const struct shca_hdr *request)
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
static bool shca_reply_prepare(struct shca_qp *qp, struct shca_packet *packet,
			       struct shca_reply *reply)
{
	const struct shca_hdr *request = &packet->hdr;
	struct shca_sge range = { request->addr, sizeof(u64), request->rkey };
	struct shca_mem mem = shca_remote_mem(qp, &range, IB_ACCESS_REMOTE_ATOMIC);

	if (reply->atomic)
		return shca_mem_atomic(&mem, packet, &reply->found);
	if (request->op & SHCA_OP_ATOMIC_WRITE) {
		mem.access = IB_ACCESS_REMOTE_WRITE;
		return shca_mem_atomic(&mem, packet, &reply->found);
	}
	range.length = request->dma_length;
	if (request->op & SHCA_OP_FLUSH) {
		/* No region is persistent. */
		mem.access = IB_ACCESS_FLUSH_GLOBAL;
		return (request->feth & SHCA_FETH_PLACEMENT) == SHCA_FETH_GLOBAL &&
		       shca_mem_flush(&mem, request->feth & SHCA_FETH_WHOLE_MR);
	}
	mem.access = IB_ACCESS_REMOTE_READ;
	reply->rest = range;
	reply->psns = shca_psns(range.length, qp->attr.mtu_shift);
	return shca_mem_allows(&mem, range.length);
}

void shca_reply_take(struct shca_qp *qp, struct shca_packet *packet)
{
	const struct shca_hdr *request = &packet->hdr;
	struct shca_responder *resp = &qp->resp;
	struct shca_reply *slot = shca_reply_at(resp, resp->reply_head);
	struct shca_reply reply = {
		.psn = resp->psn,
		.psns = 1,
		.next_psn = resp->psn,
		.msn = resp->msn + 1,
		.srqn = request->srqn,
		.atomic = request->op & SHCA_OP_ATOMIC,
		.due = true,
		.first = true,
	};

	/* A slot that was never sent means that the peer has more open than it agreed to. */
	if (!shca_reply_is_valid(qp, request) || (slot->due && !slot->repeat)) {
		shca_resp_refuse(qp, SHCA_AETH_INVALID, SHCA_BAD_REQUEST);
		return;
	}
	if (!shca_reply_prepare(qp, packet, &reply)) {
		if (!packet->absent)
			shca_resp_refuse(qp, SHCA_AETH_ACCESS, SHCA_BAD_RKEY);
		return;
	}
	*slot = reply;
	if (request->op & SHCA_OP_READ)
		resp->last_read = resp->reply_head;
	if (++resp->reply_head - resp->reply_next > resp->reply_slots)
		resp->reply_next++;
	resp->psn += reply.psns;
	resp->msn++;
	resp->nak_sent = false;
	/* The response acknowledges all before it. */
	resp->answer = 0;
}

static bool shca_reply_covers(const struct shca_qp *qp, const struct shca_reply *reply,
			      const struct shca_hdr *request, u32 psn)
{
	u32 index = psn - reply->psn;

	if (index >= reply->psns || reply->atomic != !!(request->op & SHCA_OP_ATOMIC) ||
	    reply->srqn != request->srqn)
		return false;
	return !(request->op & SHCA_OP_READ) ||
	       shca_psns(request->dma_length, qp->attr.mtu_shift) <= reply->psns - index;
}

/* An atomic gets its old result. A read is done again, and its key checked as it is. */
void shca_reply_repeat(struct shca_qp *qp, const struct shca_hdr *request, u32 psn)
{
	struct shca_responder *resp = &qp->resp;
	u32 age;

	if (!shca_reply_is_valid(qp, request))
		return;
	for (age = 1; age <= resp->reply_slots; age++) {
		struct shca_reply *reply = shca_reply_at(resp, resp->reply_head - age);

		if (!shca_reply_covers(qp, reply, request, psn))
			continue;
		if (request->op & SHCA_OP_READ)
			reply->rest = (struct shca_sge) { request->addr, request->dma_length,
							  request->rkey };
		reply->next_psn = psn;
		reply->due = true;
		reply->first = true;
		if (age > resp->reply_head - resp->reply_next)
			resp->reply_next = resp->reply_head - age;
		return;
	}
}

/* A key has gone while its read was under way. An old duplicate's must not end the QP. */
static void shca_reply_abandon(struct shca_qp *qp, struct shca_reply *reply)
{
	reply->due = false;
	if (reply->repeat) {
		shca_qp_fault(qp, SHCA_BAD_RKEY);
		return;
	}
	qp->resp.psn = reply->next_psn;
	qp->resp.reply_next = qp->resp.reply_head;
	shca_resp_refuse(qp, SHCA_AETH_ACCESS, SHCA_BAD_RKEY);
}

/* The keys of an XRC SRQ that has gone count as gone. */
static int shca_reply_transmit(struct shca_tx *tx, struct shca_reply *reply,
			       struct shca_packet *packet)
{
	struct shca_qp *qp = tx->qp;
	int err;

	if (packet->hdr.length && !shca_qp_enter_srq(qp, reply->srqn))
		return -EFAULT;
	packet->payload = shca_remote_mem(qp, &reply->rest, IB_ACCESS_REMOTE_READ);
	err = shca_tx_send(tx, packet);
	shca_qp_leave_srq(qp);
	return err;
}

static void shca_reply_send(struct shca_tx *tx, struct shca_reply *reply)
{
	struct shca_qp *qp = tx->qp;
	struct shca_packet packet;
	struct shca_hdr *hdr = &packet.hdr;
	int err;

	shca_tx_prepare(tx, &packet, reply->next_psn);
	hdr->syndrome = SHCA_AETH_ACK;
	hdr->msn = reply->msn;
	if (reply->atomic) {
		hdr->op = SHCA_OP_ATOMIC_REPLY | SHCA_OP_ONLY;
		hdr->operand = reply->found;
	} else {
		hdr->length = min(reply->rest.length, shca_tx_max(tx));
		hdr->op = SHCA_OP_READ_REPLY | (reply->first ? SHCA_OP_FIRST : 0) |
			  (hdr->length == reply->rest.length ? SHCA_OP_LAST : 0);
	}

	err = shca_reply_transmit(tx, reply, &packet);
	if (err == -EFAULT)
		shca_reply_abandon(qp, reply);
	if (err)
		return;
	if (hdr->op & SHCA_OP_LAST) {
		reply->due = false;
		reply->repeat = true;
		return;
	}
	reply->first = false;
	reply->next_psn += hdr->length >> qp->attr.mtu_shift;
	reply->rest.addr += hdr->length;
	reply->rest.length -= hdr->length;
}

static void shca_answer_send(struct shca_tx *tx)
{
	struct shca_responder *resp = &tx->qp->resp;
	struct shca_packet packet;

	shca_tx_prepare(tx, &packet, resp->answer == SHCA_AETH_ACK ? resp->psn - 1 : resp->psn);
	packet.hdr.op = SHCA_OP_ACK | SHCA_OP_ONLY;
	packet.hdr.syndrome = resp->answer;
	packet.hdr.msn = resp->msn;
	if (shca_tx_send(tx, &packet))
		return;
	if (shca_resp_is_dying(resp))
		shca_qp_fail(tx->qp);
	resp->answer = 0;
	resp->unanswered = 0;
}

/* Returns whether all have been sent. */
static bool shca_replies_send(struct shca_tx *tx)
{
	struct shca_responder *resp = &tx->qp->resp;

	while (resp->reply_next != resp->reply_head) {
		struct shca_reply *reply = shca_reply_at(resp, resp->reply_next);

		if (!reply->due)
			resp->reply_next++;
		else if (shca_tx_ready(tx))
			shca_reply_send(tx, reply);
		else
			return false;
	}
	return true;
}

void shca_resp_send(struct shca_tx *tx)
{
	struct shca_qp *qp = tx->qp;
	bool sent = shca_replies_send(tx);

	while (tx->budget > 0 && shca_resp_resume(qp)) {
		tx->budget--;
		if (!shca_qp_may_receive(qp))
			return;
		sent = shca_replies_send(tx);
	}
	if (sent && qp->resp.answer && shca_tx_may_ack(tx))
		shca_answer_send(tx);
}
