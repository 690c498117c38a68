// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Runs the state machine, reports events to the consumer, and records failures for the admin.
 *
 * Every event is an input to the table in fsm.c. The consumer sees an event only if the table
 * accepts it, and always under the id's handler_mutex.
 */
#include <common/cm_ext.h>
#include <stock/ib_core.h>

#include "event.h"
#include "id.h"
#include "owner.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

#define CMA_STOCK_STATE(name, stock) [CMA_##name] = STOCK_##stock,
#define CMA_SAME_NUMBER(name) (int)CMA_IN_##name == (int)RDMA_CM_EVENT_##name &&

/* cma_report_event() casts an event type to an input, so their numbers must be equal. */
static_assert(CMA_EVENTS(CMA_SAME_NUMBER) true);

/**
 * cma_apply() - apply one input to an id's state machine
 * @id: the id
 * @input: a consumer's call, or an event
 *
 * No other function changes an id's state.
 *
 * Context: process context. Takes the id's spinlock.
 * Return: 0, or -EINVAL if the table refuses @input in the current state.
 */
int cma_apply(struct cma_id *id, enum cma_input input)
{
	static const u8 stock_states[] = { CMA_STATES(CMA_STOCK_STATE) };
	enum cma_state next;

	spin_lock(&id->lock);
	next = cma_fsm_next(id->state, input);
	if (next != CMA_REFUSED) {
		trace_rdma_cm_transition(id, input, next);
		WRITE_ONCE(id->state, next);
		WRITE_ONCE(id->stock_state, stock_states[next]);
	}
	spin_unlock(&id->lock);
	return next == CMA_REFUSED ? -EINVAL : 0;
}

/**
 * cma_report_event() - call the consumer's event handler, if the id's state allows the event
 * @id: the id; the caller keeps its memory valid until it has released handler_mutex
 * @event: the event
 *
 * If the handler returns nonzero, the id becomes DESTROYING and its worker cleans it up. The
 * cleanup cannot run here, because it waits for the lower CM's callback, which may be the
 * caller.
 *
 * Context: sleeps. The caller holds the id's handler_mutex.
 * Return: the handler's return value, or 0 if the event was not reported.
 */
int cma_report_event(struct cma_id *id, struct rdma_cm_event *event)
{
	int ret;

	lockdep_assert_held(&id->handler_mutex);
	if (WARN_ON_ONCE((int)event->event >= CMA_IN_BIND) ||
	    cma_apply(id, (enum cma_input)event->event))
		return 0;

	ret = id->pub.event_handler(&id->pub, event);
	if (ret) {
		cma_apply(id, CMA_IN_DESTROY);
		/* The entry points at the name of the consumer's module, which may now unload. */
		if (rdma_is_kernel_res(&id->res))
			rdma_restrack_del(&id->res);
		cma_queue_work(id, CMA_WORK_CLEANUP);
	}
	return ret;
}

/* cma_report_event() for an event that has only a type and a status. */
void cma_report_status(struct cma_id *id, enum rdma_cm_event_type type, int status)
{
	struct rdma_cm_event event = { .event = type, .status = status };

	cma_report_event(id, &event);
}

/*
 * Have the id's worker do the work of @type. Any context. The caller keeps @id from being
 * cleaned up during the call.
 */
void cma_queue_work(struct cma_id *id, enum cma_work_type type)
{
	set_bit(type, &id->pending);
	cma_id_get(id);
	if (!queue_work(id->owner->wq, &id->pub.net_work))
		cma_id_put(id);
}

/*
 * Add a failure that ib_cm cannot see by itself to ib_cm's list and counters. -ENOMEM is
 * recorded as no_memory, whatever @reason is. Does not change the id. Returns @err.
 */
int cma_fail(struct cma_id *id, enum cma_reason reason, int err)
{
	struct hawser_failure failure = {
		.device = id->pub.device,
		.owner = id->creator,
		.port = id->pub.port_num,
		.state = cma_state_name(cma_state(id)),
		.reason = err == -ENOMEM ? CMA_WHY_NO_MEMORY : reason,
		.code = -err,
	};
	union cma_addr *dst = cma_dst(id);

	cma_header_build(&failure.ends, cma_src(id), dst);
	failure.service_id = be64_to_cpu(rdma_get_service_id(&id->pub, &dst->sa));
	hawser_cm_report(&failure);
	return err;
}

/**
 * rdma_lock_handler() - block the id's event handler until rdma_unlock_handler()
 * @id: the id
 *
 * Context: sleeps. Must not be called from that handler.
 */
void rdma_lock_handler(struct rdma_cm_id *id)
{
	mutex_lock(&to_cma_id(id)->handler_mutex);
}

/**
 * rdma_unlock_handler() - undo rdma_lock_handler()
 * @id: the id
 */
void rdma_unlock_handler(struct rdma_cm_id *id)
{
	mutex_unlock(&to_cma_id(id)->handler_mutex);
}
