/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A link's receive ring. */
#ifndef RDS_RDMA_RECV_H
#define RDS_RDMA_RECV_H

#include <rdma/ib_verbs.h>

#include <compat/compat.h>

struct rds_ack_state;
struct rds_msg;
struct rds_rdma_link;

/**
 * struct rds_rx - the receive ring of a link
 * @buffers: all of the ring's buffers
 * @size: the number of buffers
 * @limit: the most buffers that the receive queue can hold
 * @burst: the receive completions since the CQ was last found empty
 * @last_burst: jiffies when @burst last exceeded half of @size
 * @msg: the message that is being reassembled, or NULL
 * @offset: the bytes of @msg that have arrived
 * @stopped: a receive has failed, so later completions are ignored
 *
 * There is no lock. Once the link is started, only the context that processes its CQ changes the
 * ring.
 */
struct rds_rx {
	struct list_head buffers;
	u32 size;
	u32 limit;
	u32 burst;
	unsigned long last_burst;
	struct rds_msg *msg;
	u32 offset;
	bool stopped;
};

int rds_rx_fill(struct rds_rdma_link *rl);
void rds_rx_grow_on_burst(struct rds_rdma_link *rl, bool drained);
void rds_rx_complete(struct rds_rdma_link *rl, const struct ib_wc *wc, struct rds_ack_state *acks);
void rds_rx_cleanup(struct rds_rdma_link *rl);

#endif
