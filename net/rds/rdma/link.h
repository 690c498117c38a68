/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A link over RDMA: one rdma_cm_id with its RC QP and CQ. */
#ifndef RDS_RDMA_LINK_H
#define RDS_RDMA_LINK_H

#include <rdma/rdma_cm.h>

#include <compat/compat.h>

#include "../link.h"
#include "private_data.h"
#include "recv.h"
#include "send.h"

struct rds_dev;
struct rds_info;

/**
 * struct rds_rdma_link - an RC QP
 * @link: the core's part
 * @id: its id, whose handler lock guards all down to @frag_segs until it is established
 * @closing: its events are ignored
 * @reply_pending: it is a request that has been neither accepted nor rejected
 * @request: the REP that it is to get
 * @peer: the peer's terms for reads
 * @dev: its adapter, once it needs one
 * @dev_node: in that
 * @cq: for both queues
 * @frag_segs: in a fragment
 * @started: @poll is in use
 * @poll: reads @cq
 * @wcs: for that
 * @tx: see there
 * @rx: see there
 */
struct rds_rdma_link {
	struct rds_link link;
	struct rdma_cm_id *id;
	bool closing;
	bool reply_pending;
	struct rds_private_data request;
	struct rdma_conn_param peer;
	struct rds_dev *dev;
	struct list_head dev_node;
	struct ib_cq *cq;
	u32 frag_segs;
	bool started;
	struct irq_poll poll;
	struct ib_wc wcs[16];
	struct rds_tx tx;
	struct rds_rx rx;
};

static inline struct rds_rdma_link *to_rdma_link(struct rds_link *link)
{
	return container_of(link, struct rds_rdma_link, link);
}

struct rds_link *rds_rdma_alloc(void);
int rds_rdma_setup_qp(struct rds_rdma_link *rl);
void rds_rdma_start(struct rds_link *link);
void rds_rdma_cleanup_qp(struct rds_rdma_link *rl);
void rds_rdma_get_info(struct rds_link *link, struct rds_info *info, bool ipv6);

#endif
