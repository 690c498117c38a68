/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Receive rings. */
#ifndef IPOIB_RX_RING_H
#define IPOIB_RX_RING_H

#include <linux/sizes.h>
#include <linux/skbuff.h>
#include <rdma/ib_verbs.h>

#include "wire.h"

struct ipoib_priv;

/* A receive buffer is made of pieces, each of this size or more, and a page at most. */
#define IPOIB_RX_FRAG_MIN	SZ_4K
#define IPOIB_MAX_RX_FRAGS	DIV_ROUND_UP(IPOIB_CM_FRAME_MAX, IPOIB_RX_FRAG_MIN)

struct ipoib_rx_frag {
	struct page *page;
	u64 dma;
	unsigned int offset;
};

struct ipoib_rx_buf {
	struct ipoib_rx_ring *ring;
	struct list_head node;
	struct ipoib_rx_frag frags[];
};

/* Receive buffers: those of the UD QP, of the SRQ, or of one connection. Under ring_lock. */
struct ipoib_rx_ring {
	struct ipoib_priv *priv;
	struct ib_qp *qp;
	struct ib_srq *srq;
	struct list_head buffers;
	u32 buf_len;		/* Of each buffer */
	u32 size;
	u32 min_size;		/* It shrinks no further */
	u32 max_size;
	u32 poll_seq;		/* The poll that @burst counts for */
	u32 burst;
	unsigned long last_burst;	/* When it was last short of buffers */
	bool closed;
};

u32 ipoib_rx_ring_grow(struct ipoib_rx_ring *ring, u32 size);
void ipoib_rx_ring_refill(struct ipoib_rx_ring *ring, struct ipoib_rx_buf *buf);
struct sk_buff *ipoib_rx_buf_to_skb(struct ipoib_rx_buf *buf, u32 grh_len, u32 end);
void ipoib_rx_ring_init(struct ipoib_rx_ring *ring, struct ipoib_priv *priv, u32 buf_len,
			u32 min_size, u32 max_size);
void ipoib_rx_ring_close(struct ipoib_rx_ring *ring);
void ipoib_rx_ring_free(struct ipoib_rx_ring *ring);

#endif
