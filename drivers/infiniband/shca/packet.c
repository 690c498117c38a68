// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Copying a packet's payload, and the backlogs in which a QP keeps packets that it cannot
 * process yet. A QP has two: qp->read_backlog and qp->pfault.backlog. Both are under the QP's
 * lock, and every packet in them counts in its user's backlog_packets.
 */
#include "mem.h"
#include "packet.h"
#include "qp.h"

#define SHCA_MAX_USER_BACKLOG	4096

/* Copy the payload to @to. On failure, packet->copy_aborted says that @to is not to blame. */
bool shca_packet_copy_payload(struct shca_packet *packet, const struct shca_mem *to)
{
	enum shca_copy_result result = shca_mem_copy(to, &packet->payload, packet->hdr.length);

	packet->page_fault = result == SHCA_COPY_PAGE_FAULT;
	packet->copy_aborted = result == SHCA_COPY_BAD_SRC || packet->page_fault;
	return result == SHCA_COPY_OK;
}

/* Returns an skb that holds a copy of the struct shca_packet, followed by its payload. */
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

/* Queue a copy of @packet. Returns false if its user has 4,096 queued, or the copy fails. */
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

/*
 * Pass the oldest packet to @handler. Returns false if the queue is empty, or if the packet met
 * an absent page and is back at the head.
 */
bool shca_backlog_run_one(struct shca_qp *qp, struct sk_buff_head *queue,
			  void (*handler)(struct shca_qp *qp, struct shca_packet *packet))
{
	/* Dequeue first: if the handler moves the QP to the error state, the queue is purged. */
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
