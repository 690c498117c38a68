/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Send queues. */
#ifndef IPOIB_SQ_H
#define IPOIB_SQ_H

#include <linux/skbuff.h>
#include <rdma/ib_verbs.h>

#include "reasons.h"

struct ipoib_ah;
struct ipoib_priv;

#define IPOIB_MAX_SEND_SGE	(MAX_SKB_FRAGS + 1)

struct ipoib_cb {
	struct ipoib_ah *ah;
	u32 qpn;
	u32 mtu;		/* For a packet that is too long */
	bool needs_irq;
};

struct ipoib_tx_buf {
	struct sk_buff *skb;
	u64 dma[IPOIB_MAX_SEND_SGE];
};

/* The sending half of a QP. Under the link's lock. */
struct ipoib_sq {
	struct ipoib_priv *priv;
	struct ib_qp *qp;
	struct ipoib_tx_buf *tx_bufs;
	u32 head;
	u32 tail;
	unsigned long last_progress;	/* When a send last completed, or the first was posted */
	struct sk_buff_head backlog;
	bool closed;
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
