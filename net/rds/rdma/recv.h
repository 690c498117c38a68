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
 * struct rds_rx - a link's receiving side, which its poll owns once it is started
 * @buffers: all of them
 * @size: how many
 * @limit: how many there may be
 * @burst: how many were filled since the CQ was last found empty
 * @last_burst: jiffies when a burst last took half of them
 * @msg: the message that is partly here, or NULL
 * @offset: how much of it is
 * @stopped: nothing more is taken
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
