// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What consumers print about events. The words are stock's, since people search logs for them. */
#include "device.h"
#include "ibcm.h"
#include "transport.h"

/**
 * rdma_event_msg() - name an event
 * @event: any number
 *
 * Return: a fixed string.
 */
const char *__attribute_const__ rdma_event_msg(enum rdma_cm_event_type event)
{
	static const char *const names[] = {
		"address resolved", "address error", "route resolved ", "route error",
		"connect request", "connect response", "connect error", "unreachable",
		"rejected", "established", "disconnected", "device removal",
		"multicast join", "multicast error", "address change", "timewait exit",
	};

	static_assert(ARRAY_SIZE(names) == RDMA_CM_EVENT_TIMEWAIT_EXIT + 1);
	return (unsigned int)event < ARRAY_SIZE(names) ? names[event] : "unrecognized event";
}

static const struct cma_cm_ops *cma_cm_or_default(struct rdma_cm_id *pub)
{
	return to_cma_id(pub)->port ? cma_cm_ops(to_cma_id(pub)) : &cma_ibcm_ops;
}

/**
 * rdma_reject_msg() - name the status of a rejection
 * @id: the id that was rejected
 * @reason: the status
 *
 * Return: a fixed string.
 */
const char *__attribute_const__ rdma_reject_msg(struct rdma_cm_id *id, int reason)
{
	return cma_cm_or_default(id)->reject_msg(reason);
}

/**
 * rdma_consumer_reject_data() - find what the peer's consumer said in a rejection
 * @id: the id that was rejected
 * @ev: the event
 * @data_len: set to the length
 *
 * Return: the data; or NULL and a length of 0, if it was not the consumer that refused.
 */
const void *rdma_consumer_reject_data(struct rdma_cm_id *id, struct rdma_cm_event *ev, u8 *data_len)
{
	bool by_consumer = ev->status == cma_cm_or_default(id)->consumer_reject_status;

	*data_len = by_consumer ? ev->param.conn.private_data_len : 0;
	return by_consumer ? ev->param.conn.private_data : NULL;
}
