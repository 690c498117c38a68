// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Running the state machine, and telling the consumer and the operator. */
#include <common/cm_ext.h>
#include <stock/ib_core.h>

#include "event.h"
#include "id.h"
#include "owner.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

#define CMA_STOCK_STATE(name, stock) [CMA_##name] = STOCK_##stock,
#define CMA_SAME_NUMBER(name) (int)CMA_IN_##name == (int)RDMA_CM_EVENT_##name &&

static_assert(CMA_EVENTS(CMA_SAME_NUMBER) true);

/* The only place where an id changes state. Returns 0, or -EINVAL if the table refuses. */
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
 * cma_report_event() - give the consumer an event, if the id's state allows it
 * @id: with its handler lock; the caller keeps its memory until it has unlocked that
 * @event: the event
 *
 * Return: the consumer's verdict. Any but 0 has destroyed the id, which the work
 * item then dismantles: the caller may be the callback that this waits for.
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
		/* The entry points at the name of a module that is now free to go. */
		rdma_restrack_del(&id->res);
		cma_queue_work(id, CMA_WORK_CLEANUP);
	}
	return ret;
}

void cma_report_status(struct cma_id *id, enum rdma_cm_event_type type, int status)
{
	struct rdma_cm_event event = { .event = type, .status = status };

	cma_report_event(id, &event);
}

/* Any context, provided that @id cannot be dismantled meanwhile. */
void cma_queue_work(struct cma_id *id, enum cma_work_type type)
{
	set_bit(type, &id->pending);
	cma_id_get(id);
	if (!queue_work(id->owner->wq, &id->pub.net_work))
		cma_id_put(id);
}

/* Record a failure that ib_cm does not see. Returns @err. */
int cma_fail(struct cma_id *id, enum cm_reason reason, int err)
{
	struct hawser_failure failure = {
		.device = id->pub.device,
		.port = id->pub.port_num,
		.state = cma_state_name(cma_state(id)),
		.reason = err == -ENOMEM ? CM_WHY_NO_MEMORY : reason,
		.code = -err,
	};
	union cma_addr *dst = cma_dst(id);

	cma_header_build(&failure.ends, cma_src(id), dst);
	failure.service_id = be64_to_cpu(rdma_get_service_id(&id->pub, &dst->sa));
	hawser_cm_report(&failure);
	return err;
}

/**
 * rdma_lock_handler() - keep the id's callback from running
 * @id: the id
 *
 * Context: sleeps; not from that callback.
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
