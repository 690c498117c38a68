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
 * struct rds_rdma_link - a link over one RC QP
 * @link: the core's part
 * @id: the rdma_cm_id, which has the QP
 * @closing: the worker is closing the link, so CM events are ignored
 * @reply_pending: the link is a request that has been neither accepted nor rejected
 * @request: for a request, the private data to put in the REP
 * @peer: for a request, the REQ's parameters, which limit outstanding RDMA reads and atomics
 * @dev: the device; NULL until rds_rdma_setup_qp()
 * @dev_node: in rds_dev.links
 * @cq: the CQ of both the send and the receive queue
 * @frag_segs: the segments in a full fragment: 1 or RDS_LONG_FRAG_SEGS
 * @bundles: both ends have agreed to bundles
 * @started: @poll has been initialised
 * @poll: processes @cq in softirq context
 * @wcs: the buffer for ib_poll_cq()
 * @tx: the send ring
 * @rx: the receive ring
 * @rcu: for freeing it; hns may still be in the CQ's handler when the CQ is destroyed
 *
 * Until the link is established, the handler mutex of @id guards @closing to @bundles.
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
	bool bundles;
	bool started;
	struct irq_poll poll;
	struct ib_wc wcs[16];
	struct rds_tx tx;
	struct rds_rx rx;
	struct rcu_head rcu;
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
