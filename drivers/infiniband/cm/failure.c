// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Recording failures: a counter for each reason, and a ring of the latest 256. The recording
 * functions can be called in any context and under any other lock of the module.
 */
#include <linux/seq_file.h>

#include "device.h"
#include "failure.h"
#include "fsm.h"
#include "id.h"
#include "names.h"
#include "peer.h"
#include "port.h"
#include "route.h"
#include "rx.h"
#include "wire.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

#define CM_FAILURE_RING_SIZE	256

static atomic_long_t cm_reason_counts[CM_MAX_REASONS];

/* Guards the ring and its count. */
static DEFINE_SPINLOCK(cm_failures_lock);
static struct cm_failure cm_failures[CM_FAILURE_RING_SIZE];
static unsigned long cm_nr_failures;

static void cm_failure_start(struct cm_failure *f, const struct ib_device *ib,
			     const union cm_mad *mad, enum cm_reason reason)
{
	*f = (struct cm_failure) { .reason = reason, .type = CM_NO_TYPE, .state = "-" };
	strscpy(f->device, ib ? ib->name : "-", sizeof(f->device));
	if (mad) {
		f->type = cm_wire_type(mad);
		f->code = cm_wire_reject_code(mad);
		f->service_id = be64_to_cpu(cm_wire_service_id(mad));
		cm_wire_get_ends(mad, &f->ends);
	}
}

static void cm_failure_add_peer(struct cm_failure *f, const struct cm_peer *peer)
{
	if (peer) {
		f->port = peer->port->num;
		f->peer = peer->addr;
	}
}

/* Take the local and remote communication IDs from @mad. @ours is true if we sent it. */
static void cm_failure_add_ids(struct cm_failure *f, const union cm_mad *mad, bool ours)
{
	u32 sender = be32_to_cpu(mad->ids.sender), receiver = be32_to_cpu(mad->ids.receiver);

	if (f->type == CM_SIDR_REP)
		ours = !ours;
	if (f->type == CM_REQ || f->type == CM_SIDR_REQ || f->type == CM_SIDR_REP)
		receiver = 0;
	f->local_id = ours ? sender : receiver;
	f->remote_id = ours ? receiver : sender;
}

static void cm_failure_add_id(struct cm_failure *f, const struct cm_id *id)
{
	lockdep_assert_held(&id->lock);
	strscpy(f->state, cm_state_name(id->pub.state), sizeof(f->state));
	if (!ip_header_kind(&f->ends))
		f->ends = id->ends;
	f->service_id = f->service_id ?: be64_to_cpu(id->pub.service_id);
	f->local_id = be32_to_cpu(id->pub.local_id);
	f->remote_id = f->remote_id ?: be32_to_cpu(id->pub.remote_id);
}

static void cm_failure_record(struct cm_failure *f)
{
	unsigned long flags;

	trace_ib_cm_failure(f);
	if (f->reason != CM_WHY_DUPLICATE) {
		f->at = ktime_get_real();
		spin_lock_irqsave(&cm_failures_lock, flags);
		cm_failures[cm_nr_failures++ % CM_FAILURE_RING_SIZE] = *f;
		spin_unlock_irqrestore(&cm_failures_lock, flags);
	}
	atomic_long_inc(&cm_reason_counts[f->reason]);
}

/* Record a failure of @id, which is locked. @mad is the message involved, or NULL. */
void cm_fail_id(const struct cm_id *id, const union cm_mad *mad, enum cm_reason reason)
{
	struct cm_failure f;

	cm_failure_start(&f, id->pub.device, mad, reason);
	cm_failure_add_peer(&f, id->av.peer);
	cm_failure_add_id(&f, id);
	cm_failure_record(&f);
}

/* Record a failure on @port for which the caller has no id. @peer and @mad may be NULL. */
void cm_fail_port(const struct cm_port *port, const struct cm_peer *peer, const union cm_mad *mad,
		  enum cm_reason reason)
{
	struct cm_failure f;

	cm_failure_start(&f, port->dev->ib, mad, reason);
	f.port = port->num;
	cm_failure_add_peer(&f, peer);
	if (peer && mad)
		cm_failure_add_ids(&f, mad, true);
	cm_failure_record(&f);
}

/* Record that @rx is dropped. @id is NULL, or the id that it was for, locked. */
void cm_drop(const struct cm_rx *rx, const struct cm_id *id, enum cm_reason reason)
{
	struct cm_failure f;

	cm_failure_start(&f, rx->port->dev->ib, &rx->mad, reason);
	f.port = rx->port->num;
	cm_route_source_addr(rx, &f.peer);
	cm_failure_add_ids(&f, &rx->mad, false);
	if (id)
		cm_failure_add_id(&f, id);
	cm_failure_record(&f);
}

/**
 * hawser_cm_report() - count, trace and list a failure for another module, such as rdma_cm
 * @failure: what is known about it; copied
 *
 * Context: Any.
 */
void hawser_cm_report(const struct hawser_failure *failure)
{
	struct cm_failure f;

	cm_failure_start(&f, failure->device, NULL, failure->reason);
	strscpy(f.state, failure->state, sizeof(f.state));
	f.port = failure->port;
	f.ends = failure->ends;
	f.service_id = failure->service_id;
	f.code = failure->code;
	cm_failure_record(&f);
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

/* The debugfs file "failures", oldest first. */
int cm_failures_show(struct seq_file *seq, void *unused)
{
	unsigned long end = READ_ONCE(cm_nr_failures);
	unsigned long i = end - min_t(unsigned long, end, CM_FAILURE_RING_SIZE);
	char peer[CM_ADDR_NAME_SIZE], src[CM_END_NAME_SIZE], dst[CM_END_NAME_SIZE];
	struct cm_failure f;
	struct timespec64 at;

	for (; i != end; i++) {
		spin_lock_irq(&cm_failures_lock);
		f = cm_failures[i % CM_FAILURE_RING_SIZE];
		spin_unlock_irq(&cm_failures_lock);

		at = ktime_to_timespec64(f.at);
		seq_printf(seq, "time=%lld.%06ld ", at.tv_sec, at.tv_nsec / NSEC_PER_USEC);
		cm_show_adapter(seq, f.device);
		seq_printf(seq, "port=%u peer=%s service=0x%016llx ", f.port,
			   cm_addr_name(&f.peer, peer), f.service_id);
		seq_printf(seq, "local_id=0x%08x remote_id=0x%08x state=%s msg=%s ",
			   f.local_id, f.remote_id, f.state, cm_type_name(f.type));
		seq_printf(seq, "reason=%s code=%u src=%s dst=%s\n", cm_reason_name(f.reason),
			   f.code, cm_end_name(&f.ends, f.service_id, true, src),
			   cm_end_name(&f.ends, f.service_id, false, dst));
	}
	return 0;
}

int cm_reasons_show(struct seq_file *seq, void *unused)
{
	unsigned int reason, end = cm_reasons_end();

	for (reason = CM_WHY_NONE + 1; reason < end; reason++)
		seq_printf(seq, "%s=%ld\n", cm_reason_name(reason),
			   atomic_long_read(&cm_reason_counts[reason]));
	return 0;
}
