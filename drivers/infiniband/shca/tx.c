// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sending one packet of a QP, by one of three ways:
 *
 *	direct     to a peer QP on this adapter that the tx pass has locked too
 *	loopback   to any other QP on this adapter, through qp->loopback
 *	link       to the link layer
 *
 * Only the last builds wire format. The loopback queue carries datagrams, and the packets of
 * QPs that are not each other's peer yet or are in a page fault. rx.c delivers them after the
 * sender's lock is dropped.
 *
 * The sender's lock and RCU are held, and bottom halves are off. trap.c also uses
 * shca_tx_build_skb(), which needs no QP.
 */
#include "backpressure.h"
#include "cm_proxy.h"
#include "device.h"
#include "mcast.h"
#include "mem.h"
#include "opa_sa.h"
#include "packet.h"
#include "path.h"
#include "port.h"
#include "qp.h"
#include "rx.h"
#include "sched.h"
#include "stats.h"
#include "tx.h"
#include "wire.h"

#define SHCA_LOOPBACK_MAX	(2 * SHCA_TX_BUDGET)

/* Whether the QP has no loopback packet on its way, which a direct packet would overtake. */
bool shca_loopback_is_idle(const struct shca_qp *qp)
{
	/* Pairs with shca_loopback_deliver(). */
	return skb_queue_empty(&qp->loopback) && !smp_load_acquire(&qp->delivering);
}

static bool shca_loopback_is_full(const struct shca_qp *qp)
{
	return skb_queue_len(&qp->loopback) >= SHCA_LOOPBACK_MAX;
}

/* Queue @copy, which comes from shca_packet_dup(), for the QP's next poll. */
static void shca_loopback_send(struct shca_qp *qp, struct sk_buff *copy)
{
	shca_count(qp->port, SHCA_LOCAL_PACKETS, 1);
	__skb_queue_tail(&qp->loopback, copy);
	shca_qp_schedule(qp);
}

/*
 * An ACK is never throttled. The peer's window limits the number of ACKs, and a late one would
 * make the peer retransmit.
 */
bool shca_tx_may_ack(const struct shca_tx *tx)
{
	return tx->budget > 0 && !tx->qp->paused_until;
}

/* Whether the QP may send another packet that is not an ACK. */
bool shca_tx_ready(struct shca_tx *tx)
{
	if (!shca_tx_may_ack(tx) || tx->page_fault)
		return false;
	if (shca_qp_wmem(tx->qp) < tx->wmem_limit)
		return true;
	tx->out_of_wmem = true;
	return false;
}

/* The most payload in one packet. A datagram is never split; shca_tx_check() drops a long one. */
u32 shca_tx_max_payload(const struct shca_tx *tx)
{
	if (tx->qp->transport == SHCA_UD)
		return SHCA_MAX_MESSAGE;
	return tx->peer ? SHCA_DIRECT_MAX : 1U << tx->qp->attr.mtu_shift;
}

/* Start a packet with the fields that come from the QP's attributes. */
void shca_tx_prepare(const struct shca_tx *tx, struct shca_packet *packet, u32 psn)
{
	const struct shca_qp *qp = tx->qp;

	packet->hdr = (struct shca_hdr) {
		.transport = qp->transport,
		.pkey = READ_ONCE(qp->port->pkeys[qp->attr.pkey_index]),
		.qpn = qp->attr.dest_qpn,
		.psn = psn & SHCA_24_BITS,
	};
	packet->path = qp->attr.path;
	packet->direct = tx->peer;
	packet->copy_aborted = false;
	packet->page_fault = false;
}

/* Put the transport's headers, the payload and its padding at the tail of @skb. */
static bool shca_tx_fill(struct sk_buff *skb, struct shca_packet *packet)
{
	const struct shca_hdr *hdr = &packet->hdr;
	struct shca_mem to = {};

	shca_hdr_build(hdr, __skb_put(skb, shca_hdr_len(hdr)));
	to.bytes = __skb_put(skb, hdr->length);
	__skb_put_zero(skb, shca_pad(hdr->length));
	return shca_packet_copy_payload(packet, &to);
}

/*
 * Build a packet from its BTH to its padding, with @before bytes of headroom and @after of
 * tailroom. Fails with -ENOBUFS, or with -EFAULT if the payload cannot be read.
 */
struct sk_buff *shca_tx_build_skb(struct shca_packet *packet, u32 before, u32 after)
{
	struct sk_buff *skb;

	/* This allocates a page fragment, which wastes less than kmalloc's next power of 2. */
	skb = __dev_alloc_skb(before + shca_transport_len(&packet->hdr) + after,
			      GFP_ATOMIC | __GFP_NOWARN);
	if (!skb)
		return ERR_PTR(-ENOBUFS);
	skb_reserve(skb, before);
	if (shca_tx_fill(skb, packet))
		return skb;
	kfree_skb(skb);
	return ERR_PTR(-EFAULT);
}

/*
 * Count packets by @result, the network stack's return value. Returns -EAGAIN if the transmit
 * queue refused them.
 */
int shca_tx_account(struct shca_tx *tx, u32 packets, u32 bytes, int result)
{
	struct shca_port *port = tx->qp->port;

	if (result == NET_XMIT_DROP)
		return -EAGAIN;
	if (net_xmit_eval(result)) {
		shca_qp_count_reason(tx->qp, SHCA_TX_DROPPED);
		return 0;
	}
	shca_count(port, SHCA_TX_PACKETS, packets);
	shca_count(port, SHCA_TX_BYTES, bytes);
	if (tx->multicast)
		shca_count(port, SHCA_TX_MULTICAST, packets);
	return 0;
}

static enum shca_counter shca_tx_check(const struct shca_qp *qp, struct shca_packet *packet)
{
	bool vl15 = qp->entry.number == 0;

	if (!shca_port_can_send(qp->port, vl15))
		return SHCA_PORT_INACTIVE;
	/* Only QP0 talks to QP0, and to nothing else. */
	if (vl15 != !packet->hdr.qpn)
		return SHCA_WRONG_DESTINATION;
	if (qp->transport == SHCA_UD && packet->hdr.length > shca_port_mtu_bytes(qp->port))
		return SHCA_TOO_BIG;
	if (unlikely(qp->sa_mad))
		shca_opa_sa_translate(qp, packet, true);
	if (unlikely(qp->cm_proxy) && !shca_cm_proxy_tx(qp->cm_proxy, packet))
		return SHCA_PROXY_DROPPED;
	return SHCA_OK;
}

static int shca_tx_to_link(struct shca_tx *tx, struct shca_packet *packet)
{
	struct shca_qp *qp = tx->qp;
	int err = qp->dev->link->send(tx, packet);

	/* ACKs do not end a backoff, since a link may accept them and refuse larger packets. */
	if (!err && !(packet->hdr.op & SHCA_OP_ACK))
		shca_backpressure_accepted(qp);
	if (err != -EAGAIN)
		return err;
	if (shca_backpressure_refused(qp))
		return -EAGAIN;
	shca_qp_count_reason(qp, SHCA_TX_DROPPED);
	return 0;
}

/*
 * Send to the link, to the loopback queue, or to both. A link never returns a multicast to the
 * adapter that sent it, so local members get a copy here.
 */
static int shca_tx_route(struct shca_tx *tx, struct shca_packet *packet)
{
	struct shca_qp *qp = tx->qp;
	bool local = shca_path_is_local(qp->port, &packet->path);
	struct sk_buff *copy;
	int err;

	if (!local && !(tx->multicast && shca_mcast_has_members(qp->dev, &packet->path)))
		return shca_tx_to_link(tx, packet);
	if (shca_loopback_is_full(qp)) {
		tx->budget = 0;
		return -EAGAIN;
	}
	copy = shca_packet_dup(packet);
	if (IS_ERR(copy))
		return PTR_ERR(copy);
	err = local ? 0 : shca_tx_to_link(tx, packet);
	if (err)
		consume_skb(copy);
	else
		shca_loopback_send(qp, copy);
	return err;
}

static int shca_tx_try(struct shca_tx *tx, struct shca_packet *packet)
{
	struct shca_port *port = tx->qp->port;
	enum shca_counter reason;
	int err;

	tx->budget--;
	if (port->dev->is_ib)
		shca_path_set_slid(port, &packet->path);
	if (tx->peer) {
		tx->budget -= packet->hdr.length / SHCA_MAX_MTU;
		shca_qp_rx(tx->peer, packet);
		shca_count(port, SHCA_LOCAL_PACKETS, !packet->page_fault);
		return packet->copy_aborted ? -EFAULT : 0;
	}

	tx->multicast = packet->hdr.qpn == SHCA_QPN_MULTICAST;
	reason = shca_tx_check(tx->qp, packet);
	if (reason) {
		shca_qp_count_reason(tx->qp, reason);
		return 0;
	}
	err = shca_tx_route(tx, packet);
	if (err == -ENOBUFS) {
		shca_qp_count_reason(tx->qp, SHCA_NO_BUFFER);
		shca_backpressure_pause(tx->qp);
	}
	return err;
}

/*
 * Send one packet, and charge it to the budget of the tx pass. Returns 0 if the packet was sent
 * or dropped, -EFAULT if a key of its payload failed, and -EAGAIN or -ENOBUFS if a later pass
 * must send it again.
 */
int shca_tx_send(struct shca_tx *tx, struct shca_packet *packet)
{
	int budget = tx->budget, err = shca_tx_try(tx, packet);

	if (!err || !packet->page_fault)
		return err;
	/* Refund the budget: a pass that spends all of it is run again at once. */
	tx->budget = budget;
	tx->page_fault = true;
	/*
	 * The fault may be the peer's, whose end schedules only the peer. The next pass uses the
	 * loopback queue.
	 */
	if (tx->peer)
		shca_qp_schedule(tx->qp);
	return -EAGAIN;
}
