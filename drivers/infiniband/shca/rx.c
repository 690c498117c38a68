// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The start of the receive path: parsing a packet's transport headers, looking up its QP or
 * multicast group, and deciding when that QP needs a tx pass. Packets come from the link layers
 * and from QPs' loopback queues. Bottom halves are off, and no lock is held on entry.
 */
#include "device.h"
#include "mcast.h"
#include "mem.h"
#include "packet.h"
#include "path.h"
#include "qp.h"
#include "req.h"
#include "resp.h"
#include "rx.h"
#include "sched.h"
#include "stats.h"
#include "table.h"
#include "tx.h"
#include "wire.h"

/* An ACK waits for the end of a burst of packets, but no longer than for this many. */
#define SHCA_DELAYED_ACK_MAX	64

/*
 * Parse the @length bytes from the BTH at @offset to the ICRC. Returns false, and counts the
 * reason, if they are malformed. The payload stays in @skb.
 */
bool shca_packet_parse(struct shca_port *port, struct shca_packet *packet,
		       const struct sk_buff *skb, u32 offset, u32 length)
{
	enum shca_counter reason = SHCA_BAD_LENGTH;
	u8 copy[SHCA_MAX_HEADERS];
	const u8 *bytes;

	bytes = skb_header_pointer(skb, offset, min(length, SHCA_MAX_HEADERS), copy);
	if (bytes)
		reason = shca_hdr_parse(&packet->hdr, bytes, length);
	if (!reason && packet->hdr.length > max_t(u32, SHCA_MAX_MTU, shca_port_mtu_bytes(port)))
		reason = SHCA_BAD_LENGTH;
	if (reason) {
		shca_count_reason(port, 0, reason);
		return false;
	}
	packet->payload = (struct shca_mem) { .offset = offset + shca_hdr_len(&packet->hdr) };
	if (offset + length <= skb_headlen(skb))
		packet->payload.bytes = skb->data;
	else
		packet->payload.skb = skb;
	packet->direct = false;
	shca_count(port, SHCA_RX_PACKETS, 1);
	shca_count(port, SHCA_RX_BYTES, length);
	if (packet->hdr.qpn == SHCA_QPN_MULTICAST)
		shca_count(port, SHCA_RX_MULTICAST, 1);
	return true;
}

/*
 * Process a packet under the QP's lock, and arrange for the answer. A NAK, or an ACK that is 64
 * packets late, is sent at once. Otherwise the QP is scheduled. Its poll runs after the network
 * softirq, so one ACK covers a whole burst.
 */
static void shca_rx_deliver_to_qp(struct shca_qp *qp, struct shca_packet *packet)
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

static void shca_mcast_deliver(struct shca_port *port, struct shca_packet *packet)
{
	struct rhlist_head *group, *at;
	struct shca_attachment *member;

	group = packet->path.global ? shca_mcast_lookup(port->dev, packet->path.dgid) : NULL;
	if (!group)
		shca_count_reason(port, SHCA_QPN_MULTICAST, SHCA_NO_GROUP);
	rhl_for_each_entry_rcu(member, at, group, node) {
		if (READ_ONCE(member->qp->port) == port)
			shca_rx_deliver_to_qp(member->qp, packet);
	}
}

/*
 * Deliver a parsed packet to its QP, or to each QP in its multicast group.
 *
 * Context: RCU is held, bottom halves are off, and no lock is held.
 */
void shca_rx_deliver(struct shca_port *port, struct shca_packet *packet)
{
	u32 qpn = packet->hdr.qpn;
	bool to_group = qpn == SHCA_QPN_MULTICAST;
	struct shca_qp *qp;

	if (shca_path_is_multicast(port, &packet->path) != to_group) {
		shca_count_reason(port, qpn, SHCA_WRONG_DESTINATION);
		return;
	}
	if (to_group) {
		shca_mcast_deliver(port, packet);
		return;
	}
	qp = shca_qp_lookup(port, qpn);
	if (qp && READ_ONCE(qp->port) == port)
		shca_rx_deliver_to_qp(qp, packet);
	else
		shca_count_reason(port, qpn, SHCA_UNKNOWN_QP);
}

/*
 * Deliver the packets that @qp has sent to its own adapter, and return their number. To keep them
 * in order, only the QP's poll calls this, and destroy_qp after the last poll.
 *
 * Context: Bottom halves are off, and no lock is held.
 */
int shca_loopback_deliver(struct shca_qp *qp)
{
	struct sk_buff_head packets;
	struct sk_buff *skb;
	int count;

	if (skb_queue_empty_lockless(&qp->loopback))
		return 0;
	__skb_queue_head_init(&packets);
	scoped_guard(spinlock, &qp->lock) {
		skb_queue_splice_init(&qp->loopback, &packets);
		qp->delivering = true;
	}
	guard(rcu)();
	for (count = 0; (skb = __skb_dequeue(&packets)); count++) {
		shca_rx_deliver(qp->port, (struct shca_packet *)skb->data);
		consume_skb(skb);
	}
	/* Pairs with shca_loopback_is_idle(). */
	smp_store_release(&qp->delivering, false);
	return count;
}
