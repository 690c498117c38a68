// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A QP's state transitions, and its asynchronous events. shca_qp_apply() is the only writer of
 * qp->state, and fsm.c has its table.
 *
 * The transport only marks an event as pending. The QP's next poll reports it, when no lock is
 * held, or else raises the hard interrupt that does.
 */
#include "fsm.h"
#include "packet.h"
#include "qp.h"
#include "sched.h"

/* Mark an asynchronous event as pending. Any context may call this. */
void shca_qp_queue_event(struct shca_qp *qp, enum ib_event_type type)
{
	set_bit(type, &qp->pending_events);
	shca_qp_schedule(qp);
}

/* Call the consumer's event handler, with no lock held. */
void shca_qp_report_events(struct shca_irq *irq)
{
	struct shca_qp *qp = container_of(irq, struct shca_qp, irq);
	unsigned long events = xchg(&qp->pending_events, 0), type;
	struct ib_event event = { .device = &qp->dev->ib, .element.qp = qp->ib };

	for_each_set_bit(type, &events, BITS_PER_LONG) {
		event.event = type;
		if (qp->ib->event_handler)
			qp->ib->event_handler(&event, qp->ib->qp_context);
	}
}

/**
 * shca_qp_apply() - Make the state transition for an input
 * @qp: the QP
 * @input: what has happened. It does nothing if the QP's state does not accept it.
 *
 * For SHCA_IN_TO_RESET, call shca_qp_reset(), which also clears the queues and the attributes.
 *
 * Context: The caller holds qp->lock.
 */
void shca_qp_apply(struct shca_qp *qp, enum shca_input input)
{
	const struct shca_edge *edge = shca_fsm_edge(qp->state, input);

	lockdep_assert_held(&qp->lock);
	if (!edge)
		return;
	WRITE_ONCE(qp->state, edge->next);
	if (edge->actions & SHCA_DO_START_DRAIN)
		qp->draining = true;
	if (edge->actions & SHCA_DO_STOP_DRAIN)
		qp->draining = false;
	if (edge->actions & SHCA_DO_PURGE)
		shca_backlog_purge(qp);
	if (edge->actions & SHCA_DO_FLUSH) {
		qp->report_last_wqe = true;
		shca_qp_schedule(qp);
	}
}
