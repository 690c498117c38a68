// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The calls that set an id's options for its route, QP and handshake. They only store a value. */
#include <common/cma_ext.h>

#include "id.h"

#define CMA_RNR_TIMER_MAX	31

/**
 * rdma_set_service_type() - set the type of service (ToS) for a later route resolution
 * @id: the id
 * @tos: the ToS; only the low 8 bits are used
 */
void rdma_set_service_type(struct rdma_cm_id *id, int tos)
{
	WRITE_ONCE(to_cma_id(id)->tos, (u8)tos);
}

/**
 * rdma_set_ack_timeout() - set the QP's local ACK timeout and, on RoCE, the packet lifetime
 * @id: an RC or XRC initiator id
 * @timeout: the timeout is 4.096 us * 2^@timeout
 *
 * Return: 0, or -EINVAL for another QP type.
 */
int rdma_set_ack_timeout(struct rdma_cm_id *id, u8 timeout)
{
	if (id->qp_type != IB_QPT_RC && id->qp_type != IB_QPT_XRC_INI)
		return -EINVAL;
	WRITE_ONCE(to_cma_id(id)->ack_timeout, timeout);
	return 0;
}

/**
 * rdma_set_min_rnr_timer() - set how long the QP's RNR NAKs ask the peer to wait
 * @id: an RC or XRC target id
 * @min_rnr_timer: the RNR NAK timer code, 0 to 31
 *
 * Return: 0, or -EINVAL for another QP type or a larger code.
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
 * rdma_restrict_node_type() - restrict an id to iWARP, or to InfiniBand and RoCE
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
 * hawser_cma_set_interval() - limit the time between retransmissions of the id's REQ
 * @id: an id that has not started to connect
 * @ms: the longest interval. The number of retries is unchanged, so the connect also times out
 *	sooner.
 */
void hawser_cma_set_interval(struct rdma_cm_id *id, u16 ms)
{
	to_cma_id(id)->interval_ms = ms;
}
EXPORT_SYMBOL_NS_GPL(hawser_cma_set_interval, HAWSER_NS);

/**
 * hawser_cma_set_direct() - let ib_cm's receive path call the id's event handler
 * @id: an idle id, which will never have a QP from rdma_create_qp(). A listener's requests
 *	inherit this.
 *
 * Every MAD of a port waits for such a call. So the handler may take spinlocks and allocate
 * memory, but must never wait for anything else.
 */
void hawser_cma_set_direct(struct rdma_cm_id *id)
{
	to_cma_id(id)->direct = true;
}
EXPORT_SYMBOL_NS_GPL(hawser_cma_set_direct, HAWSER_NS);
