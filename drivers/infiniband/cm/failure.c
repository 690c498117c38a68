// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Recording failures: each is counted, traced, added to the history and sent to the monitors. The
 * recording functions can be called in any context and under any other lock of the module.
 */
#include <linux/seq_file.h>

#include "device.h"
#include "failure.h"
#include "history.h"
#include "id.h"
#include "monitor.h"
#include "names.h"
#include "peer.h"
#include "port.h"
#include "record.h"
#include "route.h"
#include "rx.h"
#include "wire.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

static atomic_long_t cm_reason_counts[CM_MAX_REASONS];

static void cm_failure_start(struct cm_record *f, const struct ib_device *ib,
			     const union cm_mad *mad, enum cm_reason reason)
{
	cm_record_init(f, ib);
	f->reason = reason;
	f->count = 1;
	if (mad) {
		f->type = cm_wire_type(mad);
		f->code = cm_wire_reject_code(mad);
		f->service_id = be64_to_cpu(cm_wire_service_id(mad));
		cm_wire_get_ends(mad, &f->ends);
	}
}

/* Take the local and remote communication IDs from @mad. @ours is true if we sent it. */
static void cm_failure_add_ids(struct cm_record *f, const union cm_mad *mad, bool ours)
{
	u32 sender = be32_to_cpu(mad->ids.sender), receiver = be32_to_cpu(mad->ids.receiver);

	if (f->type == CM_SIDR_REP)
		ours = !ours;
	if (f->type == CM_REQ || f->type == CM_SIDR_REQ || f->type == CM_SIDR_REP)
		receiver = 0;
	f->local_id = ours ? sender : receiver;
	f->remote_id = ours ? receiver : sender;
}

/* @dev finds the namespace of a failure that has no owner. It and @peer may be NULL. */
static void cm_failure_record(struct cm_record *f, struct cm_dev *dev, struct cm_peer *peer)
{
	trace_ib_cm_failure(f);
	if (f->reason != CM_WHY_DUPLICATE) {
		f->at = ktime_get_real();
		if (dev && !f->owner.netns)
			f->owner.netns = cm_netns_of(dev, f->port, &f->peer);
		if (peer)
			atomic_long_inc(&peer->failures);
		cm_history_add(f);
		cm_monitor_failure(f);
	}
	atomic_long_inc(&cm_reason_counts[f->reason]);
}

/* Record a failure of @id, which is locked. @mad is the message involved, or NULL. */
void cm_fail_id(const struct cm_id *id, const union cm_mad *mad, enum cm_reason reason)
{
	struct cm_record f;

	cm_failure_start(&f, id->pub.device, mad, reason);
	cm_record_add_peer(&f, id->av.peer);
	cm_record_add_id(&f, id);
	cm_failure_record(&f, id->dev, id->av.peer);
}

/* Record a failure on @port for which the caller has no id. @peer and @mad may be NULL. */
void cm_fail_port(const struct cm_port *port, struct cm_peer *peer, const union cm_mad *mad,
		  enum cm_reason reason)
{
	struct cm_record f;

	cm_failure_start(&f, port->dev->ib, mad, reason);
	f.port = port->num;
	cm_record_add_peer(&f, peer);
	if (peer && mad)
		cm_failure_add_ids(&f, mad, true);
	cm_failure_record(&f, port->dev, peer);
}

/* Record that @rx is dropped. @id is NULL, or the id that it was for, locked. */
void cm_drop(const struct cm_rx *rx, const struct cm_id *id, enum cm_reason reason)
{
	struct cm_record f;

	cm_failure_start(&f, rx->port->dev->ib, &rx->mad, reason);
	f.port = rx->port->num;
	cm_route_source_addr(rx, &f.peer);
	cm_failure_add_ids(&f, &rx->mad, false);
	if (id)
		cm_record_add_id(&f, id);
	cm_failure_record(&f, rx->port->dev, rx->av.peer);
}

/**
 * hawser_cm_report() - count, trace and list a failure for another module, such as rdma_cm
 * @failure: what is known about it; copied
 *
 * Context: Any.
 */
void hawser_cm_report(const struct hawser_failure *failure)
{
	struct cm_record f;

	cm_failure_start(&f, failure->device, NULL, failure->reason);
	strscpy(f.state, failure->state, sizeof(f.state));
	f.owner = failure->owner;
	f.port = failure->port;
	f.ends = failure->ends;
	f.service_id = failure->service_id;
	f.code = failure->code;
	cm_failure_record(&f, NULL, NULL);
}
EXPORT_SYMBOL_NS(hawser_cm_report, HAWSER_NS);

/**
 * hawser_cm_set_reason() - give the reason for which the caller is about to end a handshake
 * @cm_id: the id
 * @reason: an enum cm_reason or a registered reason; recorded in place of consumer_reject,
 *	consumer_busy or abandoned
 *
 * Context: Any. Takes the id's lock.
 */
void hawser_cm_set_reason(struct ib_cm_id *cm_id, unsigned int reason)
{
	struct cm_id *id = to_cm_id(cm_id);
	unsigned long flags;

	spin_lock_irqsave(&id->lock, flags);
	id->fail_reason = reason;
	spin_unlock_irqrestore(&id->lock, flags);
}
EXPORT_SYMBOL_NS(hawser_cm_set_reason, HAWSER_NS);

unsigned long cm_reason_count(unsigned int reason)
{
	return atomic_long_read(&cm_reason_counts[reason]);
}

int cm_reasons_show(struct seq_file *seq, void *unused)
{
	unsigned int reason, end = cm_reasons_end();

	for (reason = CM_WHY_NONE + 1; reason < end; reason++)
		seq_printf(seq, "%s=%lu\n", cm_reason_name(reason), cm_reason_count(reason));
	return 0;
}
