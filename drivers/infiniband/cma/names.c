// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Helpers that describe events and rejects to consumers.
 *
 * The strings are the same as stock's, because people search logs for them.
 */
#include "device.h"
#include "ibcm.h"
#include "transport.h"

/**
 * rdma_event_msg() - return the name of an event type
 * @event: the type; an unknown value is allowed
 *
 * Return: a constant string.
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
 * rdma_reject_msg() - return the text for the status of a REJECTED event
 * @id: the id that was rejected
 * @reason: the event's status
 *
 * Return: a constant string.
 */
const char *__attribute_const__ rdma_reject_msg(struct rdma_cm_id *id, int reason)
{
	return cma_cm_or_default(id)->reject_msg(reason);
}

/**
 * rdma_consumer_reject_data() - return the private data that the peer's consumer sent in a
 * reject
 * @id: the id that was rejected
 * @ev: the REJECTED event
 * @data_len: receives the data's length
 *
 * Return: the data; or NULL, with a length of 0, if the reject did not come from the consumer.
 */
const void *rdma_consumer_reject_data(struct rdma_cm_id *id, struct rdma_cm_event *ev, u8 *data_len)
{
	bool by_consumer = ev->status == cma_cm_or_default(id)->consumer_reject_status;

	*data_len = by_consumer ? ev->param.conn.private_data_len : 0;
	return by_consumer ? ev->param.conn.private_data : NULL;
}
