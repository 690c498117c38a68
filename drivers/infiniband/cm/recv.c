// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The receive path: checks each MAD, finds its id and turns it into an input for the state
 * machine, or responds on behalf of an id that no longer exists. REQs and SIDR REQs go to
 * passive.c. cm_rx_handler(), at the end, is the entry point.
 *
 * Like stock, this file matches messages by communication IDs and not by the sender's address,
 * which a redirect or a path migration changes. cm_receive_for_id() and the functions that it
 * calls run under the id's lock.
 */
#include <linux/slab.h>
#include <linux/unaligned.h>

#include "apply.h"
#include "av.h"
#include "device.h"
#include "dispatch.h"
#include "failure.h"
#include "fsm.h"
#include "id.h"
#include "keepalive.h"
#include "passive.h"
#include "path.h"
#include "peer.h"
#include "port.h"
#include "post.h"
#include "qp_attr.h"
#include "recv.h"
#include "remote_qp.h"
#include "request.h"
#include "route.h"
#include "rx.h"
#include "saved_resp.h"
#include "timing.h"
#include "trace.h"
#include "tx.h"
#include "wire.h"

/* Whether @mad belongs to the current connection attempt of @id, which is locked. */
static bool cm_id_matches(const struct cm_id *id, const union cm_mad *mad)
{
	enum cm_type type = cm_wire_type(mad);

	if (id->closed || !id->av.peer)
		return false;
	/* If the consumer has reused the id, ignore responses to its previous request. */
	if (id->old_tid && mad->hdr.tid == id->old_tid)
		return false;
	if (type == CM_SIDR_REP)
		return true;
	if (!id->has_remote_id)
		return type == CM_REP || type == CM_REJ || type == CM_MRA;
	return mad->ids.sender == id->pub.remote_id;
}

/* Returns the id that @rx is addressed to with a reference, or NULL. */
static struct cm_id *cm_lookup_receiver(struct cm_rx *rx)
{
	struct cm_dev *dev = rx->port->dev;
	struct ib_cm_rej_event_param rej;
	union cm_mad *mad = &rx->mad;

	if (cm_wire_type(mad) == CM_SIDR_REP)
		return cm_id_lookup(dev, mad->ids.sender);
	if (cm_wire_type(mad) != CM_REJ || mad->ids.receiver)
		return cm_id_lookup(dev, mad->ids.receiver);

	/* A peer that gives up before our REP lacks our ID, so it puts its GUID in the ARI. */
	cm_wire_get_rej(mad, &rej);
	if (rej.reason != IB_CM_REJ_TIMEOUT)
		return NULL;
	return cm_request_lookup_id(dev, get_unaligned((__be64 *)rej.ari), mad->ids.sender);
}

static void cm_set_qp_params_from_rep(struct cm_id *id, const struct ib_cm_rep_event_param *rep)
{
	struct cm_av *avs[] = { &id->av, id->alt_av };
	unsigned int i;

	id->qp_params.sq_psn = rep->starting_psn;
	id->qp_params.initiator_depth = rep->initiator_depth;
	id->qp_params.responder_resources = rep->responder_resources;
	id->qp_params.rnr_retry_count = rep->rnr_retry_count;
	for (i = 0; i < ARRAY_SIZE(avs); i++)
		if (avs[i])
			avs[i]->ack_timeout = cm_ack_timeout_field(rep->target_ack_delay,
								   avs[i]->ack_timeout - 1);
}

/* Returns NULL, or with a reference the stale id that is connected to the REP's QP. */
static struct cm_id *cm_receive_rep(struct cm_id *id, struct cm_input_args *args)
{
	const struct cm_edge *edge = cm_edge_of(id, CM_IN_RX_REP);
	const union cm_mad *mad = &args->rx->mad;
	struct ib_cm_rep_event_param rep;
	struct cm_id *stale;
	union cm_mad rej;

	if (edge && edge->actions & CM_DO_COMPLETE) {
		cm_wire_get_rep(mad, id->qp_params.qp_type, &rep);
		stale = cm_remote_qp_add(id, rep.remote_ca_guid, rep.remote_qpn);
		if (stale) {
			cm_drop(args->rx, id, CM_WHY_STALE);
			cm_wire_reject_rep(&rej, mad, IB_CM_REJ_STALE_CONN);
			cm_send_response(&id->av, READ_ONCE(id->pub.remote_cm_qpn), &rej, CM_FIRST);
			return stale;
		}
		id->pub.remote_id = mad->ids.sender;
		id->has_remote_id = true;
		cm_set_qp_params_from_rep(id, &rep);
		id->qp_params.mtu = min_not_zero((u8)id->qp_params.mtu, cm_wire_lower_mtu(mad));
		id->qp_params.takes_bundles = cm_wire_takes_bundles(mad);
	}
	cm_apply(id, CM_IN_RX_REP, args);
	return NULL;
}

static void cm_receive_rej(struct cm_id *id, struct cm_input_args *args)
{
	const union cm_mad *mad = &args->rx->mad;
	bool stale = cm_wire_reject_code(mad) == IB_CM_REJ_STALE_CONN;

	args->reason = cm_wire_reject_reason(mad);
	cm_apply(id, stale ? CM_IN_RX_REJ_STALE : CM_IN_RX_REJ, args);
}

static void cm_receive_mra(struct cm_id *id, struct cm_input_args *args)
{
	enum cm_subject about = IBA_GET(CM_MRA_MESSAGE_MRAED, &args->rx->mad.mra);

	/* This MRA would be for a LAP, which we never send. */
	if (about == CM_ABOUT_OTHER)
		cm_drop(args->rx, id, CM_WHY_BAD_STATE);
	else
		cm_apply(id, about == CM_ABOUT_REQ ? CM_IN_RX_MRA_REQ : CM_IN_RX_MRA_REP, args);
}

static void cm_receive_dreq(struct cm_id *id, struct cm_input_args *args)
{
	const union cm_mad *mad = &args->rx->mad;

	if (cm_wire_is_keepalive(mad)) {
		/* A keepalive connection check gets a DREP only if the connection is over. */
		if (id->pub.state == IB_CM_TIMEWAIT || id->pub.state == IB_CM_IDLE)
			cm_apply(id, CM_IN_RX_DREQ, args);
	} else if (IBA_GET(CM_DREQ_REMOTE_QPN_EECN, &mad->dreq) != id->qp_params.local_qpn) {
		cm_drop(args->rx, id, CM_WHY_WRONG_QPN);
	} else if (!cm_apply(id, CM_IN_RX_DREQ, args)) {
		id->tid = mad->hdr.tid;
	}
}

/* @alt is the path in the LAP. If the LAP is accepted, @alt returns the id's previous one. */
static void cm_receive_lap(struct cm_id *id, struct cm_input_args *args, struct cm_av **alt)
{
	const union cm_mad *mad = &args->rx->mad;

	if (IBA_GET(CM_LAP_REMOTE_QPN_EECN, &mad->lap) != id->qp_params.local_qpn) {
		cm_drop(args->rx, id, CM_WHY_WRONG_QPN);
	} else if (cm_fsm_lap_edge(id->pub.lap_state, CM_LAP_IN_RX_COPY)) {
		cm_apply(id, CM_IN_RX_LAP_COPY, args);
	} else if (!*alt) {
		cm_drop(args->rx, id, CM_WHY_BAD_ALT_PATH);
	} else if (!cm_apply(id, CM_IN_RX_LAP, args)) {
		swap(id->alt_av, *alt);
		id->tid = mad->hdr.tid;
		cm_saved_resp_clear(&id->saved_resp);
	}
}

/* Build the path of a LAP. That sleeps, so it precedes handling the LAP under the id's lock. */
static void cm_prepare_lap(struct cm_rx *rx, struct cm_av **alt)
{
	struct cm_id *id = cm_id_lookup(rx->port->dev, rx->mad.ids.receiver);
	struct sa_path_rec path;

	if (!id)
		return;
	spin_lock_irq(&id->lock);
	cm_path_from_lap(&path, rx, &id->qp_params);
	spin_unlock_irq(&id->lock);
	cm_id_put(id);
	cm_alt_from_path(alt, rx->port->dev, &path);
}

/* Handle a message that matches no id: a late one, or a response to a ping or detached DREQ. */
static void cm_receive_without_id(struct cm_rx *rx)
{
	struct cm_peer *peer = rx->av.peer;
	union cm_mad *mad = &rx->mad;
	union cm_mad response;
	u32 cookie;

	switch (cm_wire_type(mad)) {
	case CM_REP:
		/* The connection was established here, so the peer gets the DREQ and no REJ. */
		if (cm_detached_is_unsent(peer, mad)) {
			cm_count_duplicate(rx);
		} else if (cm_rx_resolve(rx)) {
			/* The peer checks a connection, or took our check for a request. */
			if (cm_wire_is_keepalive(mad))
				cm_keepalive_response(peer, mad->ids.receiver, false);
			else
				cm_drop(rx, NULL, CM_WHY_ORPHAN_REP);
			cm_wire_reject_rep(&response, mad, IB_CM_REJ_INVALID_COMM_ID);
			cm_send_response(&rx->av, CM_GSI_QPN, &response, CM_FIRST);
		}
		return;
	case CM_DREQ:
		if (cm_rx_resolve(rx)) {
			cm_count_duplicate(rx);
			cm_wire_start(&response, CM_DREP, NULL, 0);
			cm_wire_set_response_ids(&response, mad);
			if (cm_wire_is_from_hawser(mad) && cm_id_never_existed(mad->ids.receiver))
				cm_wire_put_restarted(&response);
			cm_send_response(&rx->av, CM_GSI_QPN, &response, CM_RETRY);
		}
		return;
	case CM_DREP:
		if (cm_wire_is_keepalive(mad))
			return;
		if (!cm_detached_complete(peer, mad))
			break;
		if (cm_wire_says_restarted(mad))
			cm_drop(rx, NULL, CM_WHY_PEER_RESTARTED);
		return;
	default:
		if (cm_wire_is_pong(mad, &cookie) &&
		    (cm_wire_is_keepalive(mad) || cm_peer_pong(peer, cookie))) {
			cm_keepalive_pong(peer);
			return;
		}
	}
	cm_drop(rx, NULL, CM_WHY_UNKNOWN_ID);
}

/* Returns NULL, or a stale id for the caller to pass to cm_id_disconnect_stale(). */
static struct cm_id *cm_receive_for_id(struct cm_id *id, struct cm_rx *rx, struct cm_av **alt)
{
	struct cm_input_args args = { .rx = rx, .direct = id->direct };

	switch (cm_wire_type(&rx->mad)) {
	case CM_REP:
		return cm_receive_rep(id, &args);
	case CM_REJ:
		cm_receive_rej(id, &args);
		break;
	case CM_MRA:
		cm_receive_mra(id, &args);
		break;
	case CM_RTU:
		if (id->pub.state == IB_CM_ESTABLISHED)
			cm_keepalive_response(id->av.peer, id->pub.local_id, true);
		cm_apply(id, CM_IN_RX_RTU, &args);
		break;
	case CM_DREQ:
		cm_receive_dreq(id, &args);
		break;
	case CM_DREP:
		if (cm_wire_says_restarted(&rx->mad) && id->pub.state == IB_CM_DREQ_SENT)
			args.reason = CM_WHY_PEER_RESTARTED;
		if (cm_wire_is_keepalive(&rx->mad))
			cm_keepalive_conn_lost(id);
		else
			cm_apply(id, CM_IN_RX_DREP, &args);
		break;
	case CM_SIDR_REP:
		args.reason = cm_wire_reject_reason(&rx->mad);
		cm_apply(id, CM_IN_RX_SIDR_REP, &args);
		break;
	case CM_LAP:
		cm_receive_lap(id, &args, alt);
		break;
	default:
		/* An APR would respond to a LAP, which we never send. */
		cm_drop(rx, id, CM_WHY_BAD_STATE);
	}
	return NULL;
}

/*
 * Handle a message that has passed cm_wire_check(). May sleep to allocate memory, but blocks on
 * a route lookup only if @rx is deferred.
 */
static void cm_receive(struct cm_rx *rx)
{
	enum cm_type type = cm_wire_type(&rx->mad);
	struct cm_id *id, *stale = NULL;
	struct cm_av *alt = NULL;
	bool found = false, direct;

	if (type == CM_REQ || type == CM_SIDR_REQ) {
		cm_passive_receive(rx);
		return;
	}
	/* A response to a connection check must never act on the connection itself. */
	if ((type == CM_REJ || type == CM_MRA) && cm_wire_is_keepalive(&rx->mad)) {
		if (type == CM_REJ)
			cm_keepalive_response(rx->av.peer, rx->mad.ids.receiver,
					      cm_wire_reject_code(&rx->mad) ==
					      IB_CM_REJ_DUPLICATE_LOCAL_COMM_ID);
		return;
	}
	if ((type == CM_LAP || type == CM_APR) && cm_port_is_roce(rx->port)) {
		cm_drop(rx, NULL, CM_WHY_LAP_ON_ROCE);
		return;
	}
	if (type == CM_LAP)
		cm_prepare_lap(rx, &alt);

	id = cm_lookup_receiver(rx);
	if (id) {
		spin_lock_irq(&id->lock);
		found = cm_id_matches(id, &rx->mad);
		if (found)
			stale = cm_receive_for_id(id, rx, &alt);
		direct = found && id->direct;
		spin_unlock_irq(&id->lock);
		if (direct)
			cm_event_deliver(id, rx);
		cm_id_put(id);
	}
	if (!found)
		cm_receive_without_id(rx);
	if (stale)
		cm_id_disconnect_stale(stale);
	cm_alt_free(alt);
}

/* Handle the peer's deferred messages in order until its inbox is empty. Runs on cm_slow_wq. */
void cm_rx_inbox_work(struct work_struct *work)
{
	struct cm_peer *peer = container_of(work, struct cm_peer, inbox_work);
	struct cm_rx *rx;

	spin_lock_irq(&peer->lock);
	do {
		rx = list_first_entry(&peer->inbox, struct cm_rx, event.node);
		list_del_init(&rx->event.node);
		spin_unlock_irq(&peer->lock);

		if (READ_ONCE(peer->port->closed))
			cm_drop(rx, NULL, CM_WHY_DEVICE_GONE);
		else
			cm_receive(rx);
		cm_rx_put(rx);
		atomic_dec(&peer->port->deferred);
		cond_resched();

		spin_lock_irq(&peer->lock);
	} while (--peer->inbox_len);
	spin_unlock_irq(&peer->lock);
	cm_peer_put(peer);
}

static bool cm_needs_response(enum cm_type type)
{
	return type == CM_REQ || type == CM_REP || type == CM_DREQ || type == CM_SIDR_REQ ||
	       type == CM_LAP;
}

/*
 * The length of the received MAD. byte_len includes the 40 bytes for a GRH, whether or not the
 * packet had one. The exception is qedr_gsi_poll_cq(), which counts only the MAD.
 */
static size_t cm_rx_mad_len(const struct cm_port *port, const struct ib_wc *wc)
{
	if (cm_port_is_roce(port) && wc->byte_len == IB_MGMT_MAD_SIZE)
		return IB_MGMT_MAD_SIZE;
	return wc->byte_len - min_t(size_t, wc->byte_len, sizeof(struct ib_grh));
}

/* Find the sender's peer and check the message. Returns why to drop it, or CM_WHY_NONE. */
static enum cm_reason cm_rx_admit(struct cm_rx *rx)
{
	struct cm_addr sender;
	struct cm_peer *peer;

	if (cm_route_source_addr(rx, &sender))
		return CM_WHY_NO_RETURN_PATH;
	peer = cm_peer_lookup_or_add(rx->port, &sender, true);
	if (IS_ERR(peer))
		return cm_errno_reason(PTR_ERR(peer), CM_WHY_NO_MEMORY);
	rx->av.peer = peer;
	WRITE_ONCE(peer->keepalive.last_rx, jiffies);
	WRITE_ONCE(peer->clues.silent_since, 0);

	trace_ib_cm_receive(peer, &rx->mad);
	return cm_wire_check(&rx->mad, cm_rx_mad_len(rx->port, &rx->wc));
}

/* Whether @rx is addressed to an id whose peer has sent it. */
static bool cm_rx_names_own_id(const struct cm_rx *rx)
{
	struct cm_id *id;
	bool own;

	rcu_read_lock();
	id = xa_load(&cm_ids, be32_to_cpu(rx->mad.ids.receiver));
	own = id && READ_ONCE(id->av.peer) == rx->av.peer;
	rcu_read_unlock();
	return own && cm_wire_type(&rx->mad) != CM_REQ;
}

/*
 * Whether the response to @rx may bypass the window. A bundle must name its sender's connections
 * for that, or a forged one would be reflected as 16 MADs at once.
 */
static bool cm_rx_earns_credit(const struct cm_rx *rx)
{
	if (!cm_needs_response(cm_wire_type(&rx->mad)) || cm_wire_is_ping(&rx->mad))
		return false;
	return !rx->bundled || cm_rx_names_own_id(rx);
}

/* Handle @mad, which has come in @recv by itself or in a bundle. */
static void cm_rx_message(struct cm_port *port, const struct ib_mad_recv_wc *recv,
			  const union cm_mad *mad, bool bundled)
{
	enum cm_type type = cm_wire_type(mad);
	enum cm_reason reason;
	struct cm_rx *rx;

	if (type != CM_NO_TYPE)
		cm_count(port, CM_RX_MSGS, type);

	rx = kzalloc(sizeof(*rx), GFP_KERNEL);
	if (!rx) {
		cm_fail_port(port, NULL, mad, CM_WHY_NO_MEMORY);
		return;
	}
	refcount_set(&rx->ref, 1);
	INIT_LIST_HEAD(&rx->event.node);
	rx->port = port;
	rx->rx_time = ktime_get();
	rx->wc = *recv->wc;
	rx->grh = *recv->recv_buf.grh;
	rx->mad = *mad;
	rx->bundled = bundled;

	reason = cm_rx_admit(rx);
	/* We bundle no keepalive message, and the response to one is not paced. */
	if (!reason && bundled && cm_wire_is_keepalive(mad))
		reason = CM_WHY_MALFORMED;
	if (reason) {
		cm_drop(rx, NULL, reason);
	} else {
		if (cm_rx_earns_credit(rx))
			cm_peer_add_credit(rx->av.peer);
		if (!cm_rx_defer(rx, true))
			cm_receive(rx);
	}
	cm_rx_put(rx);
}

/**
 * cm_rx_handler() - the MAD agent's receive handler
 * @agent: the port's agent
 * @request: unused, because the MAD layer matches no responses for us
 * @recv: the received MAD; freed here
 *
 * Context: The MAD layer's work item, with no lock held. Every MAD of the port waits for it.
 */
void cm_rx_handler(struct ib_mad_agent *agent, struct ib_mad_send_buf *request,
		   struct ib_mad_recv_wc *recv)
{
	const union cm_mad *mad = (const union cm_mad *)recv->recv_buf.mad;
	struct cm_port *port = agent->context;
	unsigned int count = 0, i;
	union cm_mad part;

	/* cm_wire_check() drops a bundle that is short or malformed, as it does any such MAD. */
	if (cm_rx_mad_len(port, recv->wc) >= sizeof(*mad))
		count = cm_wire_bundle_count(mad);
	if (!count)
		cm_rx_message(port, recv, mad, false);
	for (i = 0; i < count; i++) {
		cm_wire_bundle_get(mad, i, &part);
		cm_rx_message(port, recv, &part, true);
	}
	ib_free_recv_mad(recv);
}
