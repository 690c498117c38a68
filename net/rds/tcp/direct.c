// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Delivers short messages from the socket's data_ready callback, which saves a task switch.
 *
 * The reader is either that callback or the link's work item, as tl->rx_direct says. The callback
 * takes only whole messages and keeps no state of its own. At anything else it leaves the bytes in
 * the socket and hands over to the work item, which hands back once it has emptied the socket.
 */
#include "../link.h"
#include "../msg.h"
#include "../stats.h"
#include "../wire.h"
#include "direct.h"
#include "link.h"

/* One callback delivers at most this many messages. */
#define RDS_DIRECT_RX_BUDGET	64

static bool rds_tcp_has_unread(const struct sock *sk)
{
	return tcp_sk(sk)->copied_seq != tcp_sk(sk)->rcv_nxt;
}

/* Whether @hdr starts a short message for a socket, all of which is among @available bytes. */
static bool rds_tcp_may_deliver_directly(const struct rds_hdr_info *hdr, size_t available)
{
	return hdr->length <= min_t(size_t, available, RDS_INLINE_MAX) &&
	       !(hdr->flags & RDS_FLAG_CONG_BITMAP) && hdr->dst_port > RDS_PORT_HANDSHAKE;
}

/* The actor of tcp_read_sock(). Returns the bytes of the message that it delivered, or 0. */
static int rds_tcp_deliver_one(read_descriptor_t *desc, struct sk_buff *skb, unsigned int offset,
			       size_t length)
{
	struct rds_tcp_link *tl = desc->arg.data;
	struct rds_header header;
	struct rds_hdr_info hdr;
	struct rds_msg *msg;

	if (!desc->count || length < sizeof(header) ||
	    skb_copy_bits(skb, offset, &header, sizeof(header)) ||
	    rds_header_parse(&hdr, &header) ||
	    !rds_tcp_may_deliver_directly(&hdr, length - sizeof(header)))
		return 0;
	msg = rds_msg_alloc_rx(&hdr, GFP_ATOMIC | __GFP_NOWARN);
	if (!msg)
		return 0;
	if ((hdr.length &&
	     skb_copy_bits(skb, offset + sizeof(header), bvec_virt(msg->vecs), hdr.length)) ||
	    rds_link_deliver(&tl->link, msg, false)) {
		rds_msg_put(msg);
		return 0;
	}
	rds_count(tcp_received_directly);
	desc->count--;
	tl->read += sizeof(header) + hdr.length;
	return sizeof(header) + hdr.length;
}

/*
 * Returns false if the work item must read the socket.
 *
 * Context: the data_ready callback, so the socket is locked.
 */
bool rds_tcp_receive_directly(struct rds_tcp_link *tl)
{
	read_descriptor_t desc = { .arg.data = tl, .count = RDS_DIRECT_RX_BUDGET };
	struct sock *sk = tl->sock->sk;

	if (!tl->rx_direct)
		return false;
	tcp_read_sock(sk, &desc, rds_tcp_deliver_one);
	WRITE_ONCE(tl->consumed, tl->read);
	WRITE_ONCE(tl->link.last_activity, jiffies);
	if (!rds_tcp_has_unread(sk))
		return true;
	/* Pairs with rds_tcp_reads_directly(). */
	smp_store_release(&tl->rx_direct, false);
	return false;
}

/* Whether the work item must leave the reading to the callback. */
bool rds_tcp_reads_directly(const struct rds_tcp_link *tl)
{
	/* Pairs with rds_tcp_receive_directly(). */
	return smp_load_acquire(&tl->rx_direct);
}

/*
 * Called by the work item after it has read. Makes the callback the reader if the link is between
 * messages, has nothing unread, and no longer waits for path 0. Takes the socket lock.
 */
void rds_tcp_hand_back(struct rds_tcp_link *tl)
{
	struct sock *sk = tl->sock->sk;

	if (tl->rx.done || tl->barrier)
		return;
	WRITE_ONCE(tl->consumed, tl->read);
	lock_sock(sk);
	tl->rx_direct = !rds_tcp_has_unread(sk);
	release_sock(sk);
}
