// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A QP's asynchronous events, and its move to the error state. The transport only marks an
 * event as pending. The QP's next poll reports it, when no lock is held.
 */
#include "packet.h"
#include "qp.h"
#include "sched.h"

/* Mark an asynchronous event as pending. Any context may call this. */
void shca_qp_queue_event(struct shca_qp *qp, enum ib_event_type type)
{
	set_bit(type, &qp->pending_events);
	shca_qp_schedule(qp);
}

/* Call the consumer's event handler. Called from the QP's poll, with no lock held. */
void shca_qp_report_events(struct shca_qp *qp)
{
	unsigned long events = xchg(&qp->pending_events, 0), type;
	struct ib_event event = { .device = &qp->dev->ib, .element.qp = qp->ib };

	for_each_set_bit(type, &events, BITS_PER_LONG) {
		event.event = type;
		if (qp->ib->event_handler)
			qp->ib->event_handler(&event, qp->ib->qp_context);
	}
}

/* Move the QP to ERR. Its next tx pass flushes the queues. The caller holds qp->lock. */
void shca_qp_set_error(struct shca_qp *qp)
{
	if (qp->state == IB_QPS_ERR)
		return;
	WRITE_ONCE(qp->state, IB_QPS_ERR);
	qp->draining = false;
	qp->report_last_wqe = true;
	shca_backlog_purge(qp);
	shca_qp_schedule(qp);
}
