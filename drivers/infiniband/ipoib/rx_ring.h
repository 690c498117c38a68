/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Receive rings: the buffers that are posted to a QP or to the SRQ. */
#ifndef IPOIB_RX_RING_H
#define IPOIB_RX_RING_H

#include <linux/sizes.h>
#include <linux/skbuff.h>
#include <rdma/ib_verbs.h>

#include "wire.h"

struct ipoib_priv;

/* A receive buffer consists of fragments of one size, from 4 KiB to a page. */
#define IPOIB_RX_FRAG_MIN	SZ_4K
#define IPOIB_MAX_RX_FRAGS	DIV_ROUND_UP(IPOIB_CM_FRAME_MAX, IPOIB_RX_FRAG_MIN)

/**
 * struct ipoib_rx_frag - One SGE of a receive buffer
 * @page: from &ipoib_priv.pool, or NULL if allocation failed
 * @dma: the fragment's DMA address
 * @offset: where the fragment starts in @page
 */
struct ipoib_rx_frag {
	struct page *page;
	u64 dma;
	unsigned int offset;
};

/**
 * struct ipoib_rx_buf - One receive work request, whose wr_id points here
 * @ring: the ring that owns it
 * @node: entry in &ipoib_rx_ring.buffers
 * @frags: enough fragments for &ipoib_rx_ring.buf_len bytes
 */
struct ipoib_rx_buf {
	struct ipoib_rx_ring *ring;
	struct list_head node;
	struct ipoib_rx_frag frags[];
};

/**
 * struct ipoib_rx_ring - The receive buffers of the UD QP, of the SRQ or of one connection
 * @priv: the interface
 * @qp: where buffers are posted if @srq is NULL
 * @srq: the SRQ, for &ipoib_priv.srq_ring
 * @buf_len: the bytes in each buffer
 * @min_size: the ring does not shrink below this many buffers unless it is closed
 * @max_size: the ring does not grow beyond this many
 *
 * Under priv->ring_lock.
 *
 * @buffers: every buffer, in no order
 * @size: the length of @buffers
 * @poll_seq: the NAPI poll that @burst refers to
 * @burst: this ring's completions in that poll
 * @last_burst: when a poll last consumed more than half the ring, in jiffies
 * @closed: the QP is in error or is about to be, so completed buffers are freed and not reposted
 */
struct ipoib_rx_ring {
	struct ipoib_priv *priv;
	struct ib_qp *qp;
	struct ib_srq *srq;
	struct list_head buffers;
	u32 buf_len;
	u32 size;
	u32 min_size;
	u32 max_size;
	u32 poll_seq;
	u32 burst;
	unsigned long last_burst;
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
