// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a consumer may choose for an id's route, QP and handshake. */
#include <common/cma_ext.h>

#include "id.h"

#define CMA_RNR_TIMER_MAX	31

/**
 * rdma_set_service_type() - choose the ToS of the route that will be resolved
 * @id: the id
 * @tos: its low 8 bits count
 */
void rdma_set_service_type(struct rdma_cm_id *id, int tos)
{
	WRITE_ONCE(to_cma_id(id)->tos, (u8)tos);
}

/**
 * rdma_set_ack_timeout() - choose the QP's timeout and, on RoCE, the path's packet lifetime
 * @id: an id for RC or an XRC initiator
 * @timeout: as a timeout field
 *
 * Return: 0 or -EINVAL.
 */
int rdma_set_ack_timeout(struct rdma_cm_id *id, u8 timeout)
{
	if (id->qp_type != IB_QPT_RC && id->qp_type != IB_QPT_XRC_INI)
		return -EINVAL;
	WRITE_ONCE(to_cma_id(id)->ack_timeout, timeout);
	return 0;
}

/**
 * rdma_set_min_rnr_timer() - choose how long the QP's RNR NAKs ask the peer to wait
 * @id: an id for RC or an XRC target
 * @min_rnr_timer: as an RNR timer field
 *
 * Return: 0 or -EINVAL.
 */
int rdma_set_min_rnr_timer(struct rdma_cm_id *id, u8 min_rnr_timer)
{
	if (min_rnr_timer > CMA_RNR_TIMER_MAX ||
	    (id->qp_type != IB_QPT_RC && id->qp_type != IB_QPT_XRC_TGT))
		return -EINVAL;
	WRITE_ONCE(to_cma_id(id)->min_rnr_timer, min_rnr_timer);
	return 0;
}

#ifdef HAVE_RDMA_RESTRICT_NODE_TYPE
/**
 * rdma_restrict_node_type() - keep an id to iWARP, or to InfiniBand and RoCE
 * @id: an idle id
 * @node_type: RDMA_NODE_RNIC or RDMA_NODE_IB_CA; or RDMA_NODE_UNSPECIFIED for any device
 *
 * Return: 0; -EINVAL for another type; or -EALREADY if the id is not idle.
 */
int rdma_restrict_node_type(struct rdma_cm_id *id, u8 node_type)
{
	if (node_type != RDMA_NODE_RNIC && node_type != RDMA_NODE_IB_CA &&
	    node_type != RDMA_NODE_UNSPECIFIED)
		return -EINVAL;
	if (cma_state(to_cma_id(id)) != CMA_IDLE)
		return -EALREADY;
	to_cma_id(id)->node_type = node_type;
	return 0;
}
#endif

/**
 * hawser_cma_set_interval() - repeat the id's REQ sooner, and so give up sooner too
 * @id: an id that has not begun to connect
 * @ms: the longest between two copies
 */
void hawser_cma_set_interval(struct rdma_cm_id *id, u16 ms)
{
	to_cma_id(id)->interval_ms = ms;
}
EXPORT_SYMBOL_NS_GPL(hawser_cma_set_interval, HAWSER_NS);
