// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Running the state machine. cm_apply() looks up the transition in the table of fsm.c and
 * carries out its actions. It is the only code that changes an id's state, and cm_lap_apply()
 * is the only code that changes its LAP state.
 *
 * Every function here but cm_lock_and_apply() runs under the id's lock, and none sleeps.
 */
#include "apply.h"
#include "device.h"
#include "diagnose.h"
#include "event.h"
#include "failure.h"
#include "fsm.h"
#include "id.h"
#include "keepalive.h"
#include "main.h"
#include "metrics.h"
#include "pace.h"
#include "peer.h"
#include "post.h"
#include "qp_attr.h"
#include "remote_qp.h"
#include "request.h"
#include "rx.h"
#include "saved_resp.h"
#include "timewait.h"
#include "timing.h"
#include "trace.h"
#include "tx.h"
#include "wire.h"

/* The transition that @input would cause now, or NULL if it is not allowed or @id is closed. */
const struct cm_edge *cm_edge_of(const struct cm_id *id, enum cm_input input)
{
	const struct cm_edge *edge = cm_fsm_edge(id->pub.state, input);

	lockdep_assert_held(&id->lock);
	if (!edge || id->closed)
		return NULL;
	if (edge->lap_input && !cm_fsm_lap_edge(id->pub.lap_state, edge->lap_input))
		return NULL;
	return edge;
}

/* Apply @input to the LAP state of @id. Returns 0, or -EINVAL if it is not allowed now. */
int cm_lap_apply(struct cm_id *id, enum cm_lap_input input)
{
	const struct cm_lap_edge *edge = cm_fsm_lap_edge(id->pub.lap_state, input);

	lockdep_assert_held(&id->lock);
	if (!edge)
		return -EINVAL;
	id->pub.lap_state = edge->next;
	return 0;
}

static struct cm_msg *cm_take_outstanding(struct cm_id *id)
{
	struct cm_msg *msg = id->outstanding;

	id->outstanding = NULL;
	return msg;
}

/* Set the TID and the communication IDs in @mad. A REQ, SIDR REQ or DREQ gets a new TID. */
static void cm_set_ids(struct cm_id *id, union cm_mad *mad, enum cm_subject about)
{
	struct cm_wire_ids ids = { .local_id = id->pub.local_id, .remote_id = id->pub.remote_id };

	switch (cm_wire_type(mad)) {
	case CM_REQ:
	case CM_SIDR_REQ:
		id->old_tid = id->tid;
		fallthrough;
	case CM_DREQ:
		id->transactions++;
		/* The top byte stays 0: mlx4 puts a virtual function's number there. */
		id->tid = cpu_to_be64((u64)id->transactions << 32 | be32_to_cpu(ids.local_id));
		if (cm_wire_type(mad) != CM_SIDR_REQ)
			id->tid |= cpu_to_be64(CM_HAWSER_TID);
		break;
	case CM_REJ:
		cm_wire_put_rej_subject(mad, about);
		/* The peer does not know our communication ID yet, so send 0 (section 12.6.7). */
		if (id->pub.state == IB_CM_REQ_RCVD)
			ids.local_id = 0;
		break;
	default:
		break;
	}
	ids.tid = id->tid;
	cm_wire_set_ids(mad, &ids);
}

/* Round up to whole jiffies as stock does, so that we never time out sooner than stock. */
static ktime_t cm_round_to_jiffies(u32 ms)
{
	return jiffies_to_nsecs(1) * msecs_to_jiffies(ms);
}

/*
 * Give @entry the specification's schedule: one interval for the first send and one for each
 * retry. For a REQ, connect_timeout_ms replaces the total if it is set.
 */
static void cm_set_retry_schedule(const struct cm_id *id, struct cm_pace_entry *entry,
				  enum cm_type type)
{
	unsigned int limit_ms = type == CM_REQ ? cm_param(connect_timeout_ms) : 0;
	bool once = entry->kind == CM_ENTRY_DETACHED &&
		    !cm_detached_may_retransmit(id->av.peer->port);
	u32 interval_ms = min_not_zero(id->interval_ms, type == CM_REQ ? id->req_interval_ms : 0U);

	entry->interval = cm_round_to_jiffies(interval_ms);
	entry->retries = once ? 0 : id->retries;
	entry->fast_retransmit = !once && cm_param(early_resend);
	entry->timeout = entry->interval * (entry->retries + 1);
	if (limit_ms) {
		entry->fixed_deadline = true;
		entry->retries = (limit_ms - 1) / interval_ms;
		entry->timeout = ms_to_ktime(limit_ms);
	}
}

/*
 * No REP has made an offer for a REQ yet, so bundle.c decides by the peer's other REPs. mlx4's
 * SR-IOV proxy would drop a bundle, since it routes a MAD by its IDs.
 */
static bool cm_may_bundle(const struct cm_id *id, enum cm_type type)
{
	return cm_type_can_be_bundled(type) && (type == CM_REQ || id->qp_params.takes_bundles) &&
	       cm_param(bundles) && id->pub.device->ops.driver_id != RDMA_DRIVER_MLX4;
}

/* Submit the message in @args. With CM_DO_SEND_WAIT it becomes the id's outstanding one. */
static int cm_send(struct cm_id *id, const struct cm_edge *edge, struct cm_input_args *args)
{
	bool wait = edge->actions & CM_DO_SEND_WAIT;
	u32 qpn = READ_ONCE(id->pub.remote_cm_qpn);
	struct cm_msg *msg;
	int err;

	if (edge->actions & CM_DO_SEND && cm_post_credited(&id->av, qpn, args->mad))
		return 0;

	msg = args->prealloc ?: cm_msg_alloc(GFP_ATOMIC);
	args->prealloc = NULL;
	if (msg) {
		msg->kind = CM_FIRST;
		msg->may_bundle = cm_may_bundle(id, edge->type);
		msg->service_id = id->pub.service_id;
		msg->local_qpn = args->local_qpn ?: id->qp_params.local_qpn;
		msg->id = wait ? cm_id_get(id) : NULL;
		if (edge->actions & CM_DO_SEND) {
			msg->entry.kind = CM_ENTRY_RESPONSE;
		} else {
			msg->entry.kind = wait ? CM_ENTRY_REQUEST : CM_ENTRY_DETACHED;
			cm_set_retry_schedule(id, &msg->entry, edge->type);
		}
	}

	err = cm_msg_submit(msg, &id->av, qpn, args->mad);
	if (!err && wait) {
		id->outstanding = msg;
		cm_saved_resp_clear(&id->saved_resp);
	}
	return err;
}

/* Respond to the duplicate @rx with the outstanding REP, or the saved response of @type. */
static void cm_retransmit_response(struct cm_id *id, enum cm_type type, const struct cm_rx *rx)
{
	union cm_mad mad;

	if (type == CM_REP) {
		cm_msg_retransmit(id->outstanding);
		return;
	}
	cm_saved_resp_read(&id->saved_resp, &mad);
	if (cm_wire_type(&mad) != type) {
		/* A DREQ always gets a DREP, however the connection ended. */
		if (type != CM_DREP)
			return;
		cm_wire_start(&mad, CM_DREP, NULL, 0);
	}
	if (type == CM_DREP)
		cm_wire_set_response_ids(&mad, &rx->mad);
	cm_send_response(&id->av, READ_ONCE(id->pub.remote_cm_qpn), &mad, CM_RETRY);
}

/*
 * An idle id has received a REP. Retransmit the REJ if the id has rejected this REP before, and
 * otherwise send a REJ for an invalid communication ID.
 */
static void cm_reject_rep(struct cm_id *id, const struct cm_rx *rx)
{
	union cm_mad mad;

	if (id->has_remote_id && cm_saved_resp_is(&id->saved_resp, CM_REJ_ATTR_ID)) {
		cm_count_duplicate(rx);
		cm_retransmit_response(id, CM_REJ, rx);
		return;
	}
	cm_fail_id(id, &rx->mad, CM_WHY_ORPHAN_REP);
	cm_wire_reject_rep(&mad, &rx->mad, IB_CM_REJ_INVALID_COMM_ID);
	cm_send_response(&id->av, READ_ONCE(id->pub.remote_cm_qpn), &mad, CM_FIRST);
}

/* Wait for the service timeout of the MRA @rx plus the path's ACK timeout. */
static void cm_extend_timeout(struct cm_id *id, const struct cm_rx *rx)
{
	u8 service_timeout = IBA_GET(CM_MRA_SERVICE_TIMEOUT, &rx->mad.mra);

	cm_msg_extend(id->outstanding, cm_round_to_jiffies(cm_exponent_ms(service_timeout) +
							   cm_exponent_ms(id->av.ack_timeout)));
}

/* Send the message in @args, save it for duplicates, or both, as @actions say. */
static int cm_send_and_save(struct cm_id *id, const struct cm_edge *edge, unsigned int actions,
			    struct cm_input_args *args)
{
	struct cm_saved_resp saved = {};
	int err = 0;

	if (actions & CM_DO_SAVE && cm_saved_resp_init(&saved, args->mad)) {
		if (!(actions & CM_DO_FORCE))
			return -ENOMEM;
		/* Reporting a duplicate as new is better than never responding to it. */
		cm_request_remove(id);
	}
	if (actions & (CM_DO_SEND_WAIT | CM_DO_SEND_DETACHED | CM_DO_SEND))
		err = cm_send(id, edge, args);
	if (actions & CM_DO_SAVE && (!err || actions & CM_DO_FORCE))
		swap(id->saved_resp, saved);
	cm_saved_resp_clear(&saved);
	return err;
}

/*
 * Whether the input is a REJ that the peer sent before it saw our REP. Such a REJ does not show
 * that the REP has left the peer's receive queue, so the pacer must not count it as a response.
 */
static bool cm_rej_crossed_rep(const struct cm_input_args *args)
{
	return args->rx && cm_wire_type(&args->rx->mad) == CM_REJ && !args->rx->mad.ids.receiver;
}

static bool cm_is_hawser_rep(const struct cm_input_args *args)
{
	return args->rx && cm_wire_type(&args->rx->mad) == CM_REP &&
	       cm_wire_takes_bundles(&args->rx->mad);
}

/* Carry out the actions of @edge that concern messages. Returns the error of a send. */
static int cm_run_actions(struct cm_id *id, const struct cm_edge *edge, struct cm_input_args *args)
{
	enum cm_subject about = cm_fsm_subject(id->pub.state);
	unsigned int actions = edge->actions;
	int err = 0;

	if (actions & CM_DO_COMPLETE && args->rx)
		cm_metrics_response(id, args->rx);
	if (actions & CM_DO_COMPLETE && cm_rej_crossed_rep(args))
		cm_msg_cancel(cm_take_outstanding(id));
	else if (actions & CM_DO_COMPLETE)
		cm_msg_complete(cm_take_outstanding(id), cm_is_hawser_rep(args));
	if (actions & CM_DO_CANCEL && !cm_msg_cancel(cm_take_outstanding(id))) {
		/* If our REQ was never sent, send no REJ. If our REP was not, reject the REQ. */
		if (!id->request)
			actions &= ~CM_DO_SEND;
		about = CM_ABOUT_REQ;
	}
	if (actions & CM_DO_DETACH)
		cm_msg_detach(cm_take_outstanding(id));
	if (actions & CM_DO_EXTEND)
		cm_extend_timeout(id, args->rx);

	if (args->mad) {
		cm_set_ids(id, args->mad, about);
		err = cm_send_and_save(id, edge, actions, args);
	}

	if (actions & CM_DO_DUPLICATE)
		cm_count_duplicate(args->rx);
	if (actions & CM_DO_RETRANSMIT)
		cm_retransmit_response(id, edge->type, args->rx);
	if (actions & CM_DO_REJECT_REP)
		cm_reject_rep(id, args->rx);
	return err;
}

/* The handshake of @id has finished: stop counting it against its listener's max_pending. */
static void cm_put_listener(struct cm_id *id)
{
	atomic_dec(&id->dev->pending);
	/* Pairs with cm_passive_admit(), so that the device never counts this slot twice. */
	smp_mb__before_atomic();
	atomic_dec(&id->listener->nr_pending);
	cm_id_put(id->listener);
	id->listener = NULL;
}

static bool cm_state_owes_response(enum ib_cm_state state)
{
	return state == IB_CM_REP_RCVD || state == IB_CM_MRA_REP_SENT || state == IB_CM_DREQ_RCVD;
}

/* Set the state, and add the id to or remove it from the tables that depend on the state. */
static void cm_enter_state(struct cm_id *id, enum ib_cm_state state, enum cm_input input)
{
	if (cm_state_owes_response(id->pub.state))
		atomic_dec(&id->av.peer->bundler.owed);
	if (cm_state_owes_response(state))
		atomic_inc(&id->av.peer->bundler.owed);
	WRITE_ONCE(id->pub.state, state);

	if (id->listener && !cm_fsm_connecting(state) && state != IB_CM_SIDR_REQ_RCVD)
		cm_put_listener(id);
	if (state == IB_CM_ESTABLISHED)
		cm_keepalive_add(id);
	else if (state != IB_CM_DREQ_SENT)
		cm_keepalive_remove(id);
	if (state == IB_CM_IDLE || state == IB_CM_TIMEWAIT) {
		cm_remote_qp_remove(id);
		cm_request_cache(id);
	}
	if (state == IB_CM_TIMEWAIT && input != CM_IN_DESTROY)
		cm_timewait_enter(id);
}

/**
 * cm_apply() - apply one input to an id's state machine
 * @id: the id
 * @input: a consumer's call, a received message or a timeout
 * @args: the arguments of the input
 *
 * Context: Any. The caller holds the id's lock.
 * Return: 0; -EINVAL if @input is not allowed in the current state, which then stays; or the
 * error of a send, after which the state stays too unless the transition has CM_DO_FORCE.
 */
int cm_apply(struct cm_id *id, enum cm_input input, struct cm_input_args *args)
{
	const struct cm_edge *edge = cm_edge_of(id, input);
	enum ib_cm_state from = id->pub.state;
	enum cm_reason reason;
	int err;

	if (!edge) {
		if (args->rx)
			cm_drop(args->rx, id, CM_WHY_BAD_STATE);
		return -EINVAL;
	}

	trace_ib_cm_transition(id, input, edge->next);
	err = cm_run_actions(id, edge, args);
	if (err && !(edge->actions & CM_DO_FORCE))
		return err;

	reason = args->reason ?: edge->reason;
	if (id->fail_reason &&
	    (reason == CM_WHY_CONSUMER_REJECT || reason == CM_WHY_CONSUMER_BUSY ||
	     reason == CM_WHY_ABANDONED))
		reason = id->fail_reason;
	reason = cm_diagnose_input(id, input, reason);
	if (reason && !args->recorded)
		cm_fail_id(id, args->rx ? &args->rx->mad : args->mad, reason);
	if (edge->actions & CM_DO_UNCACHE)
		cm_request_remove(id);
	if (edge->lap_input)
		cm_lap_apply(id, edge->lap_input);
	if (edge->next != from) {
		cm_enter_state(id, edge->next, input);
		cm_metrics_transition(id, from, args->rx);
	}
	if (edge->actions & CM_DO_REPORT)
		cm_event_report(id, edge->event, args);
	return err;
}

/* Like cm_apply(), but takes the id's lock. Any context. */
int cm_lock_and_apply(struct cm_id *id, enum cm_input input, struct cm_input_args *args)
{
	unsigned long flags;
	int err;

	spin_lock_irqsave(&id->lock, flags);
	err = cm_apply(id, input, args);
	spin_unlock_irqrestore(&id->lock, flags);
	return err;
}
