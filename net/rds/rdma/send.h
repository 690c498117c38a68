/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A link's send ring. */
#ifndef RDS_RDMA_SEND_H
#define RDS_RDMA_SEND_H

#include <rdma/ib_verbs.h>

#include <compat/compat.h>

#include "frag.h"

struct rds_ack_state;
struct rds_header;
struct rds_link;
struct rds_msg;
struct rds_rdma_link;

/**
 * struct rds_slot - a work request that is under way
 * @msg: whose it is, held; NULL for an ACK frame
 * @is_op: it is part of the message's operation, and so has no header
 * @ends_op: the last part
 * @nr_sges: how many of @sges there are
 * @sges: all mapped for this request alone, but for a header
 */
struct rds_slot {
	struct rds_msg *msg;
	bool is_op;
	bool ends_op;
	u8 nr_sges;
	struct ib_sge sges[RDS_MAX_SGE];
};

/**
 * struct rds_tx - a link's sending side, under its lock
 * @slots: a ring
 * @headers: one for each slot
 * @headers_dma: where the adapter sees them
 * @size: of the ring, a power of two
 * @head: counts posts
 * @tail: counts slots that are free again
 * @last_signaled: @head after the last post that asked for a completion
 * @unsignaled: posts since then
 * @msg: the message that is partly posted, held; or NULL
 * @op_pending: its operation is not wholly posted
 * @fence: its first fragment is to wait for that
 * @op_vec: how much of its operation is posted, in pieces
 * @op_offset: and in bytes
 * @seg: how much of its payload is
 * @ack: the last sequence number received on this link
 * @ack_pending: the peer has asked for it
 * @acked: the highest that the peer has acknowledged on it
 * @stopped: nothing more is posted
 * @failed: a send has, so no more completions are believed; the poll's own
 */
struct rds_tx {
	struct rds_slot *slots;
	struct rds_header *headers;
	u64 headers_dma;
	u32 size;
	u32 head;
	u32 tail;
	u32 last_signaled;
	u32 unsignaled;
	struct rds_msg *msg;
	bool op_pending;
	bool fence;
	u32 op_vec;
	u32 op_offset;
	u32 seg;
	u64 ack;
	bool ack_pending;
	u64 acked;
	bool stopped;
	bool failed;
};

void rds_tx_push(struct rds_link *link);
void rds_tx_complete(struct rds_rdma_link *rl, const struct ib_wc *wc);
bool rds_tx_op_outstanding(struct rds_tx *tx);
void rds_tx_process_acks(struct rds_rdma_link *rl, const struct rds_ack_state *acks);
int rds_tx_init(struct rds_rdma_link *rl, u32 size);
void rds_tx_cleanup(struct rds_rdma_link *rl);

#endif
