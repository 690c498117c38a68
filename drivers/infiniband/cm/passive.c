// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The passive side: a REQ or SIDR REQ, from its arrival to the listener's callback.
 *
 * cm_passive_receive() gives each new request an id at once, so that a duplicate, a REJ from
 * the peer and our own REJ all go through the state machine. It then queues the request as an
 * event of the listener, and cm_passive_deliver() reports it. Until that callback returns the
 * id is marked busy, which holds back its own events.
 */
#include <rdma/ib_cache.h>

#include "apply.h"
#include "av.h"
#include "binding.h"
#include "device.h"
#include "dispatch.h"
#include "event.h"
#include "failure.h"
#include "fsm.h"
#include "id.h"
#include "limit.h"
#include "listen.h"
#include "main.h"
#include "passive.h"
#include "path.h"
#include "peer.h"
#include "port.h"
#include "post.h"
#include "qp_attr.h"
#include "remote_qp.h"
#include "request.h"
#include "rx.h"
#include "timing.h"
#include "tx.h"
#include "wire.h"

/* A handler return value that destroys the id. Any value but 0 and -ENOMEM would do. */
#define CM_RET_DESTROY	(-ECONNREFUSED)

/* Reject the request of @id, which no consumer has seen, and destroy @id. */
static void cm_passive_reject(struct cm_id *id, struct cm_rx *rx, enum ib_cm_rej_reason code,
			      enum cm_reason reason)
{
	bool sidr = cm_wire_type(&rx->mad) == CM_SIDR_REQ;
	union cm_mad mad;
	struct cm_input_args args = { .mad = &mad, .reason = reason };
	union ib_gid gid;

	cm_wire_reject_request(&mad, &rx->mad, code);
	/* Section 12.6.7.2: the ARI gives a GID that would have been accepted. */
	if ((code == IB_CM_REJ_INVALID_GID || code == IB_CM_REJ_INVALID_ALT_GID) &&
	    !rdma_query_gid(id->pub.device, rx->port->num, 0, &gid))
		cm_wire_put_rej(&mad, code, &gid, sizeof(gid));

	cm_lock_and_apply(id, sidr ? CM_IN_SEND_SIDR_REP : CM_IN_SEND_REJ, &args);
	cm_event_done(id, CM_RET_DESTROY);
}

static void cm_passive_dequeue(struct cm_id *listener)
{
	atomic_dec(&listener->dev->backlog);
	/* Pairs with cm_passive_queue(), so that the device never counts this slot twice. */
	smp_mb__before_atomic();
	atomic_dec(&listener->nr_backlog);
}

/* Reject the request @rx, which was still queued when @listener was destroyed. */
void cm_passive_reject_queued(struct cm_id *listener, struct cm_rx *rx)
{
	cm_passive_dequeue(listener);
	cm_passive_reject(rx->child, rx, IB_CM_REJ_INVALID_SERVICE_ID, CM_WHY_NO_LISTENER);
}

/* Copy the REQ's parameters into @id. Returns what cm_remote_qp_add() does. */
static struct cm_id *cm_passive_read_req(struct cm_id *id, struct cm_rx *rx)
{
	const struct cm_req_msg *msg = &rx->mad.req;
	struct ib_cm_req_event_param req;

	cm_wire_get_req(&rx->mad, &req);
	id->qp_params = (struct cm_qp_params) {
		.qp_type = req.qp_type,
		.mtu = IBA_GET(CM_REQ_PATH_PACKET_PAYLOAD_MTU, msg),
		.pkey = IBA_GET(CM_REQ_PARTITION_KEY, msg),
		.takes_bundles = cm_wire_is_from_hawser(&rx->mad),
		.may_lower_mtu = cm_wire_is_from_hawser(&rx->mad),
		.sq_psn = req.starting_psn,
		.initiator_depth = req.initiator_depth,
		.responder_resources = req.responder_resources,
		.retry_count = req.retry_count,
		.rnr_retry_count = req.rnr_retry_count,
	};
	id->interval_ms = cm_exponent_ms(req.remote_cm_response_timeout);
	id->retries = IBA_GET(CM_REQ_MAX_CM_RETRIES, msg);
	return cm_remote_qp_add(id, req.remote_ca_guid, req.remote_qpn);
}

/* Queue the request as an event of @listener; or reject it, if that is destroyed or full. */
static void cm_passive_queue(struct cm_id *listener, struct cm_id *id, struct cm_rx *rx)
{
	bool sidr = cm_wire_type(&rx->mad) == CM_SIDR_REQ;
	struct cm_input_args args = { .rx = rx };
	bool closed, queued;

	spin_lock_irq(&listener->lock);
	closed = listener->closed;
	queued = !closed && cm_inc_below(&listener->nr_backlog, cm_param(max_pending));
	if (queued) {
		rx->child = id;
		args.direct = listener->direct;
		atomic_inc(&id->dev->backlog);
		cm_event_report(listener, sidr ? IB_CM_SIDR_REQ_RECEIVED : IB_CM_REQ_RECEIVED,
				&args);
	}
	spin_unlock_irq(&listener->lock);

	if (closed)
		cm_passive_reject(id, rx, IB_CM_REJ_INVALID_SERVICE_ID, CM_WHY_NO_LISTENER);
	else if (!queued)
		cm_passive_reject(id, rx, IB_CM_REJ_NO_RESOURCES, CM_WHY_PENDING_LIMIT);
	else if (args.direct)
		cm_event_deliver(listener, rx);
}

/*
 * Count @id, which is locked, as a pending request of @listener. Returns false if that is full.
 * max_pending applies to each listener, so that a stalled one does not affect the others.
 */
static bool cm_passive_admit(struct cm_id *listener, struct cm_id *id)
{
	int limit = cm_param(max_pending);

	if (atomic_read(&listener->nr_backlog) >= limit ||
	    !cm_inc_below(&listener->nr_pending, limit))
		return false;
	atomic_inc(&id->dev->pending);
	id->listener = cm_id_get(listener);
	return true;
}

/* Set up the new @id from its request, and then queue it for its listener or reject it. */
static void cm_passive_start(struct cm_id *id, struct cm_rx *rx)
{
	struct cm_id *listener = cm_listen_lookup(id->dev, cm_wire_service_id(&rx->mad));
	bool sidr = cm_wire_type(&rx->mad) == CM_SIDR_REQ;
	struct cm_input_args args = { .rx = rx };
	struct cm_id *stale = NULL;
	bool full = false;

	spin_lock_irq(&id->lock);
	id->busy = true;
	if (listener) {
		id->uid = listener->uid;
		full = !cm_passive_admit(listener, id);
	}
	id->pub.remote_id = rx->mad.ids.sender;
	id->has_remote_id = true;
	id->pub.service_id = cm_wire_service_id(&rx->mad);
	cm_wire_get_ends(&rx->mad, &id->ends);
	id->started = rx->rx_time;
	id->tid = rx->mad.hdr.tid;
	cm_av_copy(&id->av, &rx->av);
	if (!sidr)
		stale = cm_passive_read_req(id, rx);
	cm_apply(id, sidr ? CM_IN_RX_SIDR_REQ : CM_IN_RX_REQ, &args);
	spin_unlock_irq(&id->lock);

	if (stale) {
		cm_passive_reject(id, rx, IB_CM_REJ_STALE_CONN, CM_WHY_STALE);
		cm_id_disconnect_stale(stale);
	} else if (full) {
		cm_passive_reject(id, rx, IB_CM_REJ_NO_RESOURCES, CM_WHY_PENDING_LIMIT);
	} else if (!sidr && id->qp_params.qp_type == IB_QPT_MAX) {
		cm_passive_reject(id, rx, IB_CM_REJ_INVALID_TRANSPORT_TYPE, CM_WHY_BAD_TRANSPORT);
	} else if (!sidr &&
		   rdma_mtu_enum_to_int(rx->port->dev->ib, rx->port->num, id->qp_params.mtu) < 0) {
		cm_passive_reject(id, rx, IB_CM_REJ_INVALID_MTU, CM_WHY_BAD_MTU);
	} else if (!listener) {
		cm_passive_reject(id, rx, IB_CM_REJ_INVALID_SERVICE_ID,
				  cm_has_listener_anywhere(rx) ? CM_WHY_LISTENER_ELSEWHERE :
								 CM_WHY_NO_LISTENER);
	} else {
		cm_passive_queue(listener, id, rx);
	}
	if (listener)
		cm_id_put(listener);
}

/* If @rx is a duplicate request, handle it and return true. */
static bool cm_passive_duplicate(struct cm_rx *rx)
{
	struct cm_input_args args = { .rx = rx };
	union cm_mad response;
	struct cm_id *id;

	if (!cm_request_is_duplicate(rx, &id, &response))
		return false;

	/* A retransmit is never bundled, so a copy in a bundle needs no response. */
	if (id) {
		spin_lock_irq(&id->lock);
		if (!rx->bundled && cm_edge_of(id, CM_IN_RX_COPY))
			cm_apply(id, CM_IN_RX_COPY, &args);
		else
			cm_count_duplicate(rx);
		spin_unlock_irq(&id->lock);
		cm_id_put(id);
	} else if (rx->bundled || cm_wire_type(&response) == CM_NO_TYPE) {
		cm_count_duplicate(rx);
	} else if (cm_rx_resolve(rx)) {
		cm_count_duplicate(rx);
		cm_send_response(&rx->av, CM_GSI_QPN, &response, CM_RETRY);
	}
	return true;
}

/*
 * Reject a ping, or the check of a connection that we do not have, as stock would. Create no id,
 * record no failure and cache nothing.
 */
static void cm_passive_pong(struct cm_rx *rx)
{
	union cm_mad response;

	if (!cm_rx_resolve(rx))
		return;
	cm_wire_reject_request(&response, &rx->mad, IB_CM_REJ_INVALID_SERVICE_ID);
	cm_send_pong(&rx->av, &response);
}

/* Handle a REQ or SIDR REQ. Called by cm_receive() with no lock held; may sleep. */
void cm_passive_receive(struct cm_rx *rx)
{
	struct cm_id *id;
	int err;

	if (cm_wire_is_ping(&rx->mad)) {
		cm_passive_pong(rx);
		return;
	}
	if (cm_passive_duplicate(rx))
		return;
	if (cm_wire_is_keepalive(&rx->mad)) {
		cm_passive_pong(rx);
		return;
	}
	if (!cm_rx_resolve(rx))
		return;

	id = cm_id_alloc(rx->port->dev, NULL, NULL);
	err = id ? cm_request_add(id, rx) : -ENOMEM;
	if (!err) {
		cm_passive_start(id, rx);
		return;
	}
	if (id)
		ib_destroy_cm_id(&id->pub);
	if (err == -EEXIST)
		cm_count_duplicate(rx);
	else
		cm_drop(rx, NULL, CM_WHY_NO_MEMORY);
}

/* Give @id the paths in its REQ. Returns false if it was rejected and destroyed instead. */
static bool cm_passive_set_paths(struct cm_id *id, struct cm_rx *rx, struct sa_path_rec paths[2],
				 struct ib_cm_req_event_param *req)
{
	struct cm_av av = {}, *alt_av = NULL;
	bool alternate;
	int err;

	spin_lock_irq(&id->lock);
	alternate = cm_paths_from_req(paths, rx, &id->qp_params);
	spin_unlock_irq(&id->lock);

	/* A REQ can name any GID, so pace the REP by the peer that really sent it. */
	err = cm_av_from_path(&av, id->dev, &paths[0], rx->av.ah.grh.sgid_attr, rx->av.peer);
	if (!err && alternate)
		err = cm_alt_from_path(&alt_av, id->dev, &paths[1]);

	if (!err) {
		spin_lock_irq(&id->lock);
		swap(id->av, av);
		swap(id->alt_av, alt_av);
		req->ppath_sgid_attr = id->av.ah.grh.sgid_attr;
		spin_unlock_irq(&id->lock);
		req->primary_path = &paths[0];
		req->alternate_path = alternate ? &paths[1] : NULL;
	} else if (cm_errno_reason(err, CM_WHY_NONE)) {
		cm_passive_reject(id, rx, IB_CM_REJ_NO_RESOURCES,
				  cm_errno_reason(err, CM_WHY_NONE));
	} else if (av.peer) {
		cm_passive_reject(id, rx, IB_CM_REJ_INVALID_ALT_GID, CM_WHY_BAD_ALT_PATH);
	} else {
		cm_passive_reject(id, rx, IB_CM_REJ_INVALID_GID, CM_WHY_BAD_PATH);
	}
	cm_av_clear(&av);
	cm_alt_free(alt_av);
	return !err;
}

/* Returns false if the handler wants the request again from a work item. */
static bool cm_passive_report(struct cm_id *listener, struct cm_rx *rx)
{
	struct ib_cm_event event = {
		.event = rx->event.type,
		.private_data = cm_wire_private(&rx->mad),
	};
	struct ib_cm_req_event_param *req = &event.param.req_rcvd;
	enum ib_cm_state state = READ_ONCE(rx->child->pub.state);
	struct cm_id *id = rx->child;
	struct sa_path_rec paths[2];
	u16 bth_pkey = 0;
	int ret;

	/* The peer sent a REJ while the request was queued. */
	if (state != IB_CM_REQ_RCVD && state != IB_CM_SIDR_REQ_RCVD) {
		cm_event_done(id, CM_RET_DESTROY);
		return true;
	}

	ib_get_cached_pkey(id->pub.device, rx->port->num, rx->wc.pkey_index, &bth_pkey);
	if (event.event == IB_CM_SIDR_REQ_RECEIVED) {
		event.param.sidr_req_rcvd = (struct ib_cm_sidr_req_event_param) {
			.listen_id = &listener->pub,
			.service_id = id->pub.service_id,
			.sgid_attr = rx->av.ah.grh.sgid_attr,
			.port = rx->port->num,
			.bth_pkey = bth_pkey,
			.pkey = IBA_GET(CM_SIDR_REQ_PARTITION_KEY, &rx->mad.sidr_req),
		};
	} else {
		cm_wire_get_req(&rx->mad, req);
		req->listen_id = &listener->pub;
		req->port = rx->port->num;
		req->bth_pkey = bth_pkey;
		if (!cm_passive_set_paths(id, rx, paths, req))
			return true;
	}

	id->pub.cm_handler = READ_ONCE(listener->pub.cm_handler);
	id->pub.context = READ_ONCE(listener->pub.context);
	id->in_direct_call = listener->in_direct_call;
	ret = id->pub.cm_handler(&id->pub, &event);
	if (listener->in_direct_call && ret == -EAGAIN)
		return false;
	cm_event_done(id, ret);
	return true;
}

/**
 * cm_passive_deliver() - report a request to its listener's consumer
 * @listener: the listener, which the caller has marked busy
 * @rx: the request; the handler is called with its child id
 *
 * Context: The listener's work item or the receive path, with no lock held. Sleeps.
 * Return: 0; or, only in a direct call, -EAGAIN if the request must go back into the queue.
 */
int cm_passive_deliver(struct cm_id *listener, struct cm_rx *rx)
{
	if (!listener->in_direct_call) {
		cm_passive_dequeue(listener);
		cm_passive_report(listener, rx);
		return 0;
	}
	if (!cm_passive_report(listener, rx))
		return -EAGAIN;
	cm_passive_dequeue(listener);
	return 0;
}
