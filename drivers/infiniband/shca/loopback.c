// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Packets from an adapter to itself that cannot be handed from QP to QP: datagrams,
 * and those of QPs that are not yet each other's peer or wait for a page. They are never
 * put into wire format. Each waits in its sender's own queue until the sender's lock is dropped.
 */
#include "shca.h"

#define SHCA_LOOPBACK_MAX	(2 * SHCA_TX_BUDGET)

/* Whether a packet that is handed straight to the peer would overtake none. */
bool shca_loopback_is_idle(const struct shca_qp *qp)
{
	/* Pairs with shca_loopback_deliver(). */
	return skb_queue_empty(&qp->loopback) && !smp_load_acquire(&qp->delivering);
}

bool shca_loopback_is_full(const struct shca_qp *qp)
{
	return skb_queue_len(&qp->loopback) >= SHCA_LOOPBACK_MAX;
}

/* Takes what shca_packet_dup() made. */
void shca_loopback_send(struct shca_qp *qp, struct sk_buff *copy)
{
	shca_count(qp->dev, SHCA_LOCAL_PACKETS, 1);
	__skb_queue_tail(&qp->loopback, copy);
	shca_qp_schedule(qp);
}

/*
 * Returns how many packets there were. Bottom halves are off. To keep their order, only the QP's
 * scheduled turn calls this, and at last its destruction.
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
		shca_rx_deliver(qp->dev, (struct shca_packet *)skb->data);
		consume_skb(skb);
	}
	/* Pairs with shca_loopback_is_idle(). */
	smp_store_release(&qp->delivering, false);
	return count;
}
