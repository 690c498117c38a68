/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Send queues: the sending half of the UD QP and of each connection that we open. */
#ifndef IPOIB_SQ_H
#define IPOIB_SQ_H

#include <linux/skbuff.h>
#include <rdma/ib_verbs.h>

#include "uapi/ipoib_reasons.h"

struct ipoib_ah;
struct ipoib_priv;

/* One SGE for an skb's linear part, and one for each fragment. */
#define IPOIB_MAX_SEND_SGE	(MAX_SKB_FRAGS + 1)

/**
 * struct ipoib_cb - What skb->cb holds for an outgoing packet
 * @ah: a datagram's address handle, with a reference; NULL on a connection
 * @qpn: a datagram's destination QPN
 * @mtu: for a packet on &ipoib_priv.too_long, the MTU to report to its sender
 * @needs_irq: the skb was posted without being orphaned, so its completion must be polled promptly
 */
struct ipoib_cb {
	struct ipoib_ah *ah;
	u32 qpn;
	u32 mtu;
	bool needs_irq;
};

/**
 * struct ipoib_tx_buf - One posted send
 * @skb: the packet
 * @dma: the DMA addresses of its linear part and of its fragments
 */
struct ipoib_tx_buf {
	struct sk_buff *skb;
	u64 dma[IPOIB_MAX_SEND_SGE];
};

/**
 * struct ipoib_sq - The send queue of one QP
 * @priv: the interface
 * @qp: the QP
 * @tx_bufs: a ring of send_queue_size entries, indexed by @head and @tail modulo that size
 *
 * Under priv->lock.
 *
 * @head: counts the sends posted
 * @tail: counts the sends completed
 * @last_progress: in jiffies, the last completion, or the last post to an empty queue, or the start
 *   of a flush
 * @backlog: up to 2 x send_queue_size packets that wait for room in the QP or in the send CQ
 */
struct ipoib_sq {
	struct ipoib_priv *priv;
	struct ib_qp *qp;
	struct ipoib_tx_buf *tx_bufs;
	u32 head;
	u32 tail;
	unsigned long last_progress;
	struct sk_buff_head backlog;
};

static inline struct ipoib_cb *ipoib_cb(struct sk_buff *skb)
{
	return (struct ipoib_cb *)skb->cb;
}

bool ipoib_sq_has_room(const struct ipoib_sq *sq);
void ipoib_sq_post(struct ipoib_sq *sq, struct sk_buff *skb);
void ipoib_sq_send(struct ipoib_sq *sq, struct sk_buff *skb, struct ipoib_ah *ah, u32 qpn);
void ipoib_sq_complete(struct ipoib_sq *sq, enum ipoib_reason reason);
int ipoib_sq_init(struct ipoib_sq *sq, struct ipoib_priv *priv);
void ipoib_sq_purge(struct ipoib_sq *sq);

#endif
