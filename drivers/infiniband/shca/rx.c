// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* From a link layer's packet to the half of a QP that it is for. */
#include "shca.h"

/* An ACK waits for the end of a burst of packets, but no longer than for this many. */
#define SHCA_DELAYED_ACK_MAX	32
#define SHCA_MAX_USER_BACKLOG	4096

/* Parse the @length bytes that start with a BTH at @offset. */
bool shca_packet_parse(struct shca_dev *dev, struct shca_packet *packet,
		       const struct sk_buff *skb, u32 offset, u32 length)
{
	enum shca_counter reason = SHCA_BAD_LENGTH;
	u8 copy[SHCA_MAX_HEADERS];
	const u8 *bytes;

	bytes = skb_header_pointer(skb, offset, min(length, SHCA_MAX_HEADERS), copy);
	if (bytes)
		reason = shca_hdr_parse(&packet->hdr, bytes, length);
	if (!reason && packet->hdr.length > SHCA_MAX_MTU)
		reason = SHCA_BAD_LENGTH;
	if (reason) {
		shca_count_reason(dev, 0, reason);
		return false;
	}
	packet->payload = (struct shca_mem) {
		.skb = skb,
		.offset = offset + shca_hdr_len(&packet->hdr),
	};
	packet->direct = false;
	shca_count(dev, SHCA_RX_PACKETS, 1);
	shca_count(dev, SHCA_RX_BYTES, length);
	if (packet->hdr.qpn == SHCA_QPN_MULTICAST)
		shca_count(dev, SHCA_RX_MULTICAST, 1);
	return true;
}

bool shca_packet_copy_payload(struct shca_packet *packet, const struct shca_mem *to)
{
	enum shca_copy_result result = shca_mem_copy(to, &packet->payload, packet->hdr.length);

	packet->page_fault = result == SHCA_COPY_PAGE_FAULT;
	packet->copy_aborted = result == SHCA_COPY_BAD_SRC || packet->page_fault;
	return result == SHCA_COPY_OK;
}

/* The copy holds a struct shca_packet, and the payload to which that points. */
struct sk_buff *shca_packet_dup(struct shca_packet *packet)
{
	struct shca_packet *copy;
	struct sk_buff *skb;

	skb = alloc_skb(sizeof(*packet) + packet->hdr.length, GFP_ATOMIC | __GFP_NOWARN);
	if (!skb)
		return ERR_PTR(-ENOBUFS);
	copy = skb_put_data(skb, packet, sizeof(*packet));
	copy->payload = (struct shca_mem) { .bytes = skb_put(skb, packet->hdr.length) };
	if (shca_packet_copy_payload(packet, &copy->payload))
		return skb;
	kfree_skb(skb);
	return ERR_PTR(-EFAULT);
}

/* Queue a copy, if the QP's user may keep one more. */
bool shca_backlog_add(struct shca_qp *qp, struct sk_buff_head *queue, struct shca_packet *packet)
{
	atomic_t *count = &qp->charge.user->backlog_packets;
	struct sk_buff *skb = ERR_PTR(-ENOBUFS);

	if (atomic_inc_return(count) <= SHCA_MAX_USER_BACKLOG)
		skb = shca_packet_dup(packet);
	if (IS_ERR(skb)) {
		atomic_dec(count);
		return false;
	}
	__skb_queue_tail(queue, skb);
	return true;
}

/* Give the oldest packet to @handler. Returns false if there is none, or it has to stay. */
bool shca_backlog_run_one(struct shca_qp *qp, struct sk_buff_head *queue,
			  void (*handler)(struct shca_qp *qp, struct shca_packet *packet))
{
	/* A QP that fails empties the queue. */
	struct sk_buff *skb = __skb_dequeue(queue);
	struct shca_packet *packet;

	if (!skb)
		return false;
	packet = (struct shca_packet *)skb->data;
	packet->copy_aborted = false;
	packet->page_fault = false;
	handler(qp, packet);
	if (packet->page_fault) {
		__skb_queue_head(queue, skb);
		return false;
	}
	atomic_dec(&qp->charge.user->backlog_packets);
	consume_skb(skb);
	return true;
}

void shca_backlog_purge(struct shca_qp *qp)
{
	atomic_sub(skb_queue_len(&qp->read_backlog) + skb_queue_len(&qp->pfault.backlog),
		   &qp->charge.user->backlog_packets);
	__skb_queue_purge(&qp->read_backlog);
	__skb_queue_purge(&qp->pfault.backlog);
}

/* QP0 takes any P_Key, and QP1 any of the port's. Returns its index, or a negative number. */
static int shca_pkey_lookup(const struct shca_qp *qp, u16 pkey)
{
	const u16 *pkeys = qp->dev->port.pkeys;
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
	return !memcmp(path->sgid, ours->dgid, sizeof(path->sgid)) &&
	       !memcmp(path->dgid, ours->sgid, sizeof(path->dgid));
}

static enum shca_counter shca_qp_check_packet(const struct shca_qp *qp,
					      const struct shca_packet *packet)
{
	if (!shca_qp_may_receive(qp))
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

void shca_qp_dispatch(struct shca_qp *qp, struct shca_packet *packet)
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

/* The QP is locked. This sends nothing: that is left to a turn. */
void shca_qp_rx(struct shca_qp *qp, struct shca_packet *packet)
{
	/* Its sender will try again. */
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

/* A kicked turn comes after the network's softirq, so one ACK serves a whole burst. */
void shca_rx_deliver_to_qp(struct shca_qp *qp, struct shca_packet *packet)
{
	const struct shca_responder *resp = &qp->resp;
	bool tx_now, schedule_tx;

	spin_lock(&qp->lock);
	shca_qp_rx(qp, packet);
	tx_now = resp->pending_ack > SHCA_AETH_ACK ||
		 (resp->pending_ack && resp->unacked_packets >= SHCA_DELAYED_ACK_MAX);
	if (packet->hdr.op & SHCA_OP_RESPONSE)
		schedule_tx = shca_req_needs_tx(qp);
	else
		schedule_tx = resp->pending_ack || resp->res_next != resp->res_head;
	spin_unlock(&qp->lock);
	if (tx_now)
		shca_qp_tx_now(qp);
	else if (schedule_tx)
		shca_qp_schedule(qp);
}

/* Called under RCU, with bottom halves off. */
void shca_rx_deliver(struct shca_dev *dev, struct shca_packet *packet)
{
	u32 qpn = packet->hdr.qpn;
	bool to_group = qpn == SHCA_QPN_MULTICAST;
	struct shca_qp *qp;

	if (shca_path_is_multicast(dev, &packet->path) != to_group) {
		shca_count_reason(dev, qpn, SHCA_WRONG_DESTINATION);
		return;
	}
	if (to_group) {
		shca_mcast_deliver(dev, packet);
		return;
	}
	qp = shca_qp_lookup(dev, qpn);
	if (qp)
		shca_rx_deliver_to_qp(qp, packet);
	else
		shca_count_reason(dev, qpn, SHCA_UNKNOWN_QP);
}
