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
 * struct rds_slot - an entry of the send ring, which tracks one work request
 * @msg: the message that it belongs to, with a reference; NULL for an ACK frame
 * @is_op: the work request is part of the message's RDMA or atomic operation, and has no header
 * @ends_op: it is the last part of that operation
 * @nr_sges: the number of entries of @sges in use
 * @sges: the SGEs. Each is DMA-mapped for this work request alone, except for the header's
 */
struct rds_slot {
	struct rds_msg *msg;
	bool is_op;
	bool ends_op;
	u8 nr_sges;
	struct ib_sge sges[RDS_MAX_SGE];
};

/**
 * struct rds_tx - the send ring of a link
 * @slots: the ring
 * @headers: one header for each slot
 * @headers_dma: the DMA address of @headers
 * @size: the number of slots, a power of 2
 * @head: counts the slots that have been allocated
 * @tail: counts the slots that have been freed
 * @last_signaled: the value of @head after the last signaled work request
 * @unsignaled: the work requests posted since the last signaled one
 * @msg: the message that is partly posted, with a reference; or NULL
 * @bundle: the bundle that is being filled, whose messages precede @msg; or NULL
 * @op_pending: part of the operation of @msg is still to be posted
 * @fence: the first fragment of @msg needs IB_SEND_FENCE
 * @op_vec: the number of the operation's vectors that have been posted
 * @op_offset: the bytes in those vectors
 * @seg: the number of payload segments of @msg that have been posted
 * @ack: the last sequence number received on this link, which each header acknowledges
 * @ack_pending: the peer has asked for an ACK, and no header has carried it yet
 * @acked: the highest sequence number that the peer has acknowledged on this link
 * @stopped: nothing more may be posted
 * @failed: a send has completed with an error, so later completions are ignored
 *
 * rds_link.lock guards the ring. The context that processes the CQ is the only writer of @failed,
 * and reads it without the lock.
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
	struct rds_msg *bundle;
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
