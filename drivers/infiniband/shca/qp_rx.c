// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A packet's arrival at its QP. This file checks the QP's state, the transport, the source and
 * the P_Key, and passes the packet to the requester, the responder or UD. Packets that arrive
 * behind a page fault wait in a backlog, which keeps their order.
 *
 * The QP's lock is held throughout. Nothing is sent from here: a later tx pass does that.
 */
#include "device.h"
#include "packet.h"
#include "pfault.h"
#include "qp.h"
#include "req.h"
#include "resp.h"
#include "rx.h"
#include "tx.h"
#include "wire.h"

#define SHCA_MAX_PFAULT_BACKLOG	1024

/*
 * Returns the index of the P_Key that admits a packet, or -1. QP0 accepts any P_Key, QP1 any in
 * the port's table, and every other QP only its own.
 */
static int shca_pkey_lookup(const struct shca_qp *qp, u16 pkey)
{
	const u16 *pkeys = qp->port->pkeys;
	int index = qp->attr.pkey_index, found = -1;

	if (qp->entry.number == 0)
		return 0;
	if (qp->entry.number != 1)
		return shca_pkey_match(pkey, READ_ONCE(pkeys[index])) ? index : -1;
	for (index = 0; index < shca_pkey_tbl_len(qp->dev); index++) {
		u16 ours = READ_ONCE(pkeys[index]);

		if (!shca_pkey_match(pkey, ours))
			continue;
		/* The answer goes out with this key, so full membership is the better match. */
		if (ours & SHCA_PKEY_FULL)
			return index;
		found = index;
	}
	return found;
}

static bool shca_is_from_peer(const struct shca_qp *qp, const struct shca_path *path)
{
	const struct shca_path *ours = &qp->attr.path;

	if (qp->dev->is_ib)
		return path->slid == ours->dlid;
	return path->roce_v1 == ours->roce_v1 &&
	       ipv6_addr_equal((const void *)path->sgid, (const void *)ours->dgid) &&
	       ipv6_addr_equal((const void *)path->dgid, (const void *)ours->sgid);
}

static enum shca_counter shca_qp_check_packet(const struct shca_qp *qp,
					      const struct shca_packet *packet)
{
	if (!shca_qp_may_receive(qp) || shca_qp_is_frozen(qp))
		return SHCA_WRONG_STATE;
	if (packet->hdr.transport != qp->transport)
		return SHCA_WRONG_TRANSPORT;
	if (qp->transport == SHCA_XRC && !qp->xrcd == !(packet->hdr.op & SHCA_OP_RESPONSE))
		return SHCA_WRONG_TRANSPORT;
	if (qp->transport == SHCA_UD)
		return SHCA_OK;
	if (!shca_is_from_peer(qp, &packet->path))
		return SHCA_WRONG_SOURCE;
	if (!packet->direct && packet->hdr.length > 1U << qp->attr.mtu_shift)
		return SHCA_BAD_LENGTH;
	return SHCA_OK;
}

static void shca_qp_dispatch(struct shca_qp *qp, struct shca_packet *packet)
{
	enum shca_counter reason = shca_qp_check_packet(qp, packet);
	int pkey_index = shca_pkey_lookup(qp, packet->hdr.pkey);

	if (reason || pkey_index < 0)
		shca_qp_count_reason(qp, reason ?: SHCA_BAD_PKEY);
	else if (qp->transport == SHCA_UD)
		shca_ud_rx(qp, packet, pkey_index);
	else if (packet->hdr.op & SHCA_OP_RESPONSE)
		shca_req_rx(qp, packet);
	else
		shca_resp_rx(qp, packet);
}

static void shca_pfault_backlog_add(struct shca_qp *qp, struct shca_packet *packet)
{
	struct sk_buff_head *backlog = &qp->pfault.backlog;

	if (skb_queue_len(backlog) < SHCA_MAX_PFAULT_BACKLOG &&
	    shca_backlog_add(qp, backlog, packet))
		return;
	if (shca_qp_is_reliable(qp) && !(packet->hdr.op & SHCA_OP_RESPONSE))
		shca_resp_backlog_overflow(qp, packet);
	else
		shca_qp_count_reason(qp, SHCA_NO_HOLD);
}

/* Retry the packets that wait behind a page fault. Called at the start of a tx pass. */
void shca_pfault_backlog_run(struct shca_tx *tx)
{
	struct shca_qp *qp = tx->qp;

	tx->pfault_failed |= shca_pfault_state(qp) == SHCA_PFAULT_FAILED;
	while (tx->budget > 0 && shca_backlog_run_one(qp, &qp->pfault.backlog, shca_qp_dispatch))
		tx->budget--;
}

/*
 * Process a packet for @qp, or queue a copy of it behind a page fault.
 *
 * Context: RCU and qp->lock are held, and bottom halves are off.
 */
void shca_qp_rx(struct shca_qp *qp, struct shca_packet *packet)
{
	/* A direct packet is never queued. After a page fault, its sender sends it again. */
	if (packet->direct) {
		shca_qp_dispatch(qp, packet);
		return;
	}
	packet->copy_aborted = false;
	packet->page_fault = !skb_queue_empty(&qp->pfault.backlog) &&
			     !shca_qp_check_packet(qp, packet);
	if (!packet->page_fault)
		shca_qp_dispatch(qp, packet);
	if (packet->page_fault)
		shca_pfault_backlog_add(qp, packet);
}
