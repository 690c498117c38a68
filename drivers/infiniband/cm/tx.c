// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The transmit path: allocates messages, queues them in the peer's pacer, and posts those that
 * the pacer allows. pace.c makes the decisions; this file adds the locking and the memory.
 *
 * A REQ, REP, DREQ or SIDR REQ that an id waits on belongs to that id. The id ends that with
 * cm_msg_complete(), cm_msg_cancel() or cm_msg_detach(), under its own lock. Every other
 * message belongs to its peer, and this file frees it.
 *
 * Static functions that take a peer need its lock held.
 */
#include <linux/jhash.h>
#include <linux/slab.h>

#include "av.h"
#include "bundle.h"
#include "diagnose.h"
#include "failure.h"
#include "id.h"
#include "limit.h"
#include "main.h"
#include "pace.h"
#include "peer.h"
#include "port.h"
#include "post.h"
#include "route.h"
#include "tx.h"
#include "tx_index.h"
#include "wire.h"

/* Responses and detached DREQs that may be queued on one port; more are sent unpaced. */
#define CM_UNSENT_MAX		131072

/* Detached DREQs that one port retransmits; more are sent only once. */
#define CM_DETACHED_MAX		131072

/* When to post again after a transient error; longer while the port is stalled. */
#define CM_POST_RETRY		(10 * NSEC_PER_MSEC)
#define CM_POST_RETRY_STALLED	(250 * NSEC_PER_MSEC)

/* Most messages that one cm_peer_transmit() posts, with interrupts disabled. */
#define CM_POST_BUDGET		32

/* It also stops once it has created this many address handles, each of which can take 1 ms. */
#define CM_AH_BUDGET		2

/* A CM that has responded as Hawser's is taken to be that for this long. */
#define CM_HAWSER_LIFETIME	NSEC_PER_SEC

static struct kmem_cache *cm_msg_cache;

/* Whether the DREQ of an id that is destroyed now may be retransmitted. */
bool cm_detached_may_retransmit(const struct cm_port *port)
{
	return cm_param(resend_destroy_dreq) && atomic_read(&port->detached) < CM_DETACHED_MAX;
}

/* Make the peer the owner of @msg, which has no id. On RoCE, release its source GID. */
static void cm_msg_give_to_peer(struct cm_peer *peer, struct cm_msg *msg)
{
	if (msg->entry.kind == CM_ENTRY_DETACHED)
		cm_detached_add(peer, msg);
	cm_route_put_sgid(&msg->to);
}

static void cm_msg_clear_unsent(struct cm_port *port, struct cm_msg *msg)
{
	if (!msg->unsent)
		return;
	msg->unsent = false;
	if (atomic_dec_and_test(&port->unsent) && wq_has_sleeper(&port->drain_wait))
		wake_up(&port->drain_wait);
}

struct cm_msg *cm_msg_alloc(gfp_t gfp)
{
	struct cm_msg *msg = kmem_cache_zalloc(cm_msg_cache, gfp);

	if (msg) {
		RB_CLEAR_NODE(&msg->detached_node);
		RB_CLEAR_NODE(&msg->teardown_node);
		msg->status = IB_WC_RESP_TIMEOUT_ERR;
	}
	return msg;
}

/* Free a message that is not in a pacer. */
void cm_msg_free(struct cm_msg *msg)
{
	if (msg->id)
		cm_id_put(msg->id);
	cm_av_clear(&msg->to);
	kmem_cache_free(cm_msg_cache, msg);
}

/* Remove @msg from the pacer and the indexes, and free it. */
static void cm_msg_finish(struct cm_peer *peer, struct cm_msg *msg)
{
	lockdep_assert_held(&peer->lock);
	cm_pace_remove(&peer->pace, &msg->entry);
	cm_msg_clear_unsent(peer->port, msg);
	cm_msg_unindex(peer, msg);
	cm_msg_free(msg);
}

/* Post @mad on the path of @msg, behind the open bundle. */
static int cm_msg_post(struct cm_msg *msg, const union cm_mad *mad, enum cm_send_kind kind)
{
	if (cm_bundle_flush(msg->to.peer))
		return -ENOMEM;
	return cm_port_post(&msg->to, msg->qpn, mad, kind);
}

/* Post @msg once, whatever the window says. The caller frees it next. */
static void cm_msg_post_unpaced(struct cm_peer *peer, struct cm_msg *msg)
{
	if (cm_msg_post(msg, &msg->mad, msg->kind))
		cm_fail_port(peer->port, peer, &msg->mad, CM_WHY_SEND_FAILED);
}

/* Send a ping if the pacer wants one, and return whether it did. */
static bool cm_peer_ping(struct cm_peer *peer, ktime_t now)
{
	struct cm_pace_entry *blocked;
	union cm_mad ping;
	u32 cookie;

	blocked = cm_pace_ping(&peer->pace, now, &cookie);
	if (!blocked)
		return false;
	/* Ignore a post error: as for a lost ping, the ping timeout sends another. */
	cm_wire_make_ping(&ping, cookie, cm_msg_of(blocked)->to.guid);
	cm_msg_post(cm_msg_of(blocked), &ping, CM_FIRST);
	return true;
}

/* Take the port's lock, because __ratelimit() fails whenever its own lock is contended. */
static bool cm_port_may_probe(struct cm_port *port)
{
	bool may;

	spin_lock(&port->lock);
	may = __ratelimit(&port->probe_limit);
	spin_unlock(&port->lock);
	return may;
}

/* Post @msg, which the pacer has chosen. Returns false if the caller must try again later. */
static bool cm_peer_post(struct cm_peer *peer, struct cm_msg *msg, enum cm_send_reason reason,
			 ktime_t now)
{
	bool first = reason == CM_SEND_FIRST;
	int err;

	if (reason == CM_SEND_PROBE && cm_pace_is_unresponsive(&peer->pace, now) &&
	    !cm_port_may_probe(peer->port)) {
		cm_pace_stop_probing(&peer->pace);
		return true;
	}

	err = first ? cm_bundle_post(peer, msg, now) : cm_msg_post(msg, &msg->mad, CM_RETRY);
	if (cm_post_may_retry(peer, err, now) && (first || err == -ENOMEM))
		return false;
	if (err)
		cm_fail_port(peer->port, peer, &msg->mad, CM_WHY_SEND_FAILED);

	/* Only a failed first transmission is fatal; a failed retransmit counts as a loss. */
	if (err && first) {
		msg->status = IB_WC_GENERAL_ERR;
		cm_pace_abort(&peer->pace, &msg->entry);
		return true;
	}
	/* Read the clock again, or the time of a slow post would count against the RTO. */
	cm_pace_sent(&peer->pace, &msg->entry, reason, ktime_get());
	cm_msg_clear_unsent(peer->port, msg);
	cm_teardown_remove(peer, msg);
	if (!first)
		cm_diagnose_retransmit(peer, msg, now);
	if (msg->entry.kind == CM_ENTRY_RESPONSE)
		cm_msg_finish(peer, msg);
	return true;
}

static void cm_peer_retry_later(struct cm_peer *peer, ktime_t now)
{
	ktime_t pause = READ_ONCE(peer->port->stalled) ? CM_POST_RETRY_STALLED : CM_POST_RETRY;

	cm_peer_arm_timer(peer, now + pause, now);
}

/* Nothing may be sent now. Arm the timer for the pacer, or stop it if nothing needs it. */
static void cm_peer_wait(struct cm_peer *peer, ktime_t now)
{
	ktime_t at = cm_pace_next_timeout(&peer->pace);

	if (at == KTIME_MAX && !peer->ah_cache.ah && !peer->bundler.open)
		timer_delete(&peer->timer);
	else
		cm_peer_arm_timer(peer, at, now);
}

/**
 * cm_peer_transmit() - post all that the pacer allows, and arm the peer's timer for the rest
 * @peer: the peer
 * @now: the current time
 *
 * What exceeds CM_POST_BUDGET or CM_AH_BUDGET is left to the peer's work item.
 *
 * Context: Any. The caller holds the peer's lock.
 */
void cm_peer_transmit(struct cm_peer *peer, ktime_t now)
{
	/* Not every driver can post from an interrupt, so there the work item does it all. */
	unsigned int budget = in_task() ? CM_POST_BUDGET : 0;
	unsigned int misses = peer->ah_cache.misses;
	struct cm_pace *pace = &peer->pace;
	struct cm_pace_entry *entry;
	enum cm_send_reason reason;

	lockdep_assert_held(&peer->lock);
	if (peer->closed)
		return;

	pace->margin = ms_to_ktime(cm_param(resend_margin_ms));
	for (; budget && peer->ah_cache.misses - misses < CM_AH_BUDGET; budget--) {
		if (cm_bundle_flush_if_due(peer, now)) {
			cm_peer_retry_later(peer, now);
			return;
		}
		entry = cm_pace_next(pace, now, &reason);
		if (!entry && !cm_peer_ping(peer, now)) {
			cm_peer_wait(peer, now);
			return;
		}
		if (entry && !cm_peer_post(peer, cm_msg_of(entry), reason, now)) {
			cm_peer_retry_later(peer, now);
			return;
		}
	}
	queue_work(cm_timer_wq, &peer->work);
}

/*
 * A REQ or REP may overtake queued teardown messages, but not one for its own QPN: the peer
 * would reject it as a stale connection. Move any such message to the front, and return whether
 * there was one.
 */
static bool cm_msg_expedite_teardown(struct cm_peer *peer, const struct cm_msg *msg)
{
	struct cm_msg *old;
	bool found = false;

	while (msg->service && (old = cm_teardown_lookup(peer, msg->local_qpn))) {
		cm_teardown_remove(peer, old);
		cm_pace_expedite(&peer->pace, &old->entry);
		found = true;
	}
	return found;
}

static int cm_msg_queue(struct cm_peer *peer, struct cm_msg *msg)
{
	enum cm_type type = cm_wire_type(&msg->mad);
	ktime_t now = ktime_get();

	/* Stock also returns -EINVAL once the adapter is removed. */
	if (peer->closed)
		return -EINVAL;
	if (msg->id && type != CM_DREQ && cm_service_add_msg(peer, msg))
		return -ENOMEM;

	if (!msg->id && !cm_inc_below(&peer->port->unsent, CM_UNSENT_MAX)) {
		/* An interrupt may not post, and the queue has no room. */
		if (!in_task())
			return -ENOMEM;
		cm_msg_post_unpaced(peer, msg);
		cm_msg_free(msg);
		return 0;
	}
	msg->unsent = !msg->id;
	msg->entry.is_connect = type == CM_REQ || type == CM_SIDR_REQ;
	msg->entry.to_hawser = msg->entry.is_connect &&
			       cm_has_offered_since(peer, msg, now - CM_HAWSER_LIFETIME);
	msg->entry.is_teardown = type == CM_DREQ || type == CM_DREP || type == CM_REJ;
	if (type == CM_DREQ)
		msg->entry.lane = cm_pace_choose_lane(&peer->pace,
						      jhash(&msg->service_id, sizeof(__be64), 0));
	if (msg->entry.is_teardown && msg->local_qpn)
		cm_teardown_add(peer, msg);
	cm_pace_add(&peer->pace, &msg->entry, cm_msg_expedite_teardown(peer, msg), now);
	if (!msg->id)
		cm_msg_give_to_peer(peer, msg);
	cm_peer_transmit(peer, now);
	return 0;
}

/**
 * cm_msg_submit() - queue a message, and send it as soon as the pacer allows
 * @msg: the message, with its kind, its id and the caller's fields of its entry set; or NULL if
 *	its allocation failed
 * @to: the destination; copied
 * @qpn: QPN of the CM at the destination
 * @mad: the contents; copied
 *
 * A message that has no id may be sent and freed before this returns.
 *
 * Context: Any. Takes the peer's lock.
 * Return: 0; or -ENOMEM or -EINVAL, after recording the failure and freeing @msg.
 */
int cm_msg_submit(struct cm_msg *msg, const struct cm_av *to, u32 qpn, const union cm_mad *mad)
{
	struct cm_peer *peer = to->peer;
	unsigned long flags;
	int err = -ENOMEM;

	if (msg) {
		cm_av_copy(&msg->to, to);
		msg->qpn = qpn;
		msg->mad = *mad;

		spin_lock_irqsave(&peer->lock, flags);
		err = cm_msg_queue(peer, msg);
		spin_unlock_irqrestore(&peer->lock, flags);
		if (err)
			cm_msg_free(msg);
	}
	if (err)
		cm_fail_port(peer->port, peer, mad,
			     err == -ENOMEM ? CM_WHY_NO_MEMORY : CM_WHY_DEVICE_GONE);
	return err;
}

/*
 * Post a response at once if the pacer would, and return whether it did. That saves its struct
 * cm_msg and its way through the queues. The caller holds an id's lock.
 */
bool cm_post_credited(struct cm_av *to, u32 qpn, const union cm_mad *mad)
{
	struct cm_peer *peer = to->peer;
	bool posted;

	spin_lock(&peer->lock);
	posted = in_task() && !peer->closed && cm_pace_has_credit(&peer->pace) &&
		 cm_bundler_is_idle(peer) && !peer->post_failed_since &&
		 !cm_port_post(to, qpn, mad, CM_FIRST);
	if (posted)
		cm_pace_use_credit(&peer->pace);
	spin_unlock(&peer->lock);
	return posted;
}

/* Send a response once. If it is lost, the peer retransmits its request. Any context. */
void cm_send_response(const struct cm_av *to, u32 qpn, const union cm_mad *mad,
		      enum cm_send_kind kind)
{
	struct cm_msg *msg = cm_msg_alloc(GFP_ATOMIC);

	if (msg) {
		msg->entry.kind = CM_ENTRY_RESPONSE;
		msg->kind = kind;
	}
	cm_msg_submit(msg, to, qpn, mad);
}

/*
 * Post a pong at once: it opens the peer's window, so it must not wait for ours. An error is
 * ignored, because the peer pings again.
 */
void cm_send_pong(struct cm_av *to, const union cm_mad *pong)
{
	spin_lock_irq(&to->peer->lock);
	if (!to->peer->closed)
		cm_port_post(to, CM_GSI_QPN, pong, CM_FIRST);
	spin_unlock_irq(&to->peer->lock);
}

/*
 * The next five functions act on an id's outstanding message. The caller holds the id's lock,
 * so interrupts are disabled, and the id's path keeps the peer alive.
 */

/* The response to @msg has come. Frees @msg. */
void cm_msg_complete(struct cm_msg *msg, bool by_hawser_rep)
{
	struct cm_peer *peer = msg->to.peer;
	ktime_t now = ktime_get();

	spin_lock(&peer->lock);
	if (msg->entry.is_connect)
		cm_bundler_note_response(peer, msg, by_hawser_rep, now);
	cm_pace_complete(&peer->pace, &msg->entry, now);
	cm_msg_finish(peer, msg);
	cm_peer_transmit(peer, now);
	spin_unlock(&peer->lock);
}

/* Stop sending @msg, and free it. Returns whether it was ever sent. */
bool cm_msg_cancel(struct cm_msg *msg)
{
	struct cm_peer *peer = msg->to.peer;
	bool sent;

	spin_lock(&peer->lock);
	sent = cm_entry_sent(&msg->entry);
	cm_msg_finish(peer, msg);
	cm_peer_transmit(peer, ktime_get());
	spin_unlock(&peer->lock);
	return sent;
}

/* Hand a DREQ from its id to the peer, so that it is sent although the id is destroyed. */
void cm_msg_detach(struct cm_msg *msg)
{
	struct cm_peer *peer = msg->to.peer;
	ktime_t now = ktime_get();

	spin_lock(&peer->lock);
	if (msg->expired || msg->entry.aborted) {
		cm_msg_finish(peer, msg);
	} else {
		cm_id_put(msg->id);
		msg->id = NULL;
		cm_pace_detach(&peer->pace, &msg->entry, cm_detached_may_retransmit(peer->port),
			       now);
		/* A DREQ that is already queued takes no new memory, so it may pass the limit. */
		msg->unsent = !cm_entry_sent(&msg->entry);
		if (msg->unsent)
			atomic_inc(&peer->port->unsent);
		cm_msg_give_to_peer(peer, msg);
		cm_peer_transmit(peer, now);
	}
	spin_unlock(&peer->lock);
}

/* An MRA asks us to wait @wait for the response to @msg. */
void cm_msg_extend(struct cm_msg *msg, ktime_t wait)
{
	struct cm_peer *peer = msg->to.peer;
	ktime_t now = ktime_get();

	spin_lock(&peer->lock);
	if (!msg->expired)
		cm_pace_mra(&peer->pace, &msg->entry, wait, now);
	cm_peer_transmit(peer, now);
	spin_unlock(&peer->lock);
}

/* A duplicate REQ has come: send the REP @msg again, unless it is still queued. */
void cm_msg_retransmit(struct cm_msg *msg)
{
	struct cm_peer *peer = msg->to.peer;
	bool sent;

	spin_lock(&peer->lock);
	sent = cm_entry_sent(&msg->entry);
	if (sent)
		cm_pace_count_retransmit(&peer->pace, &msg->entry);
	spin_unlock(&peer->lock);

	if (sent)
		cm_send_response(&msg->to, msg->qpn, &msg->mad, CM_RETRY);
}

/* Complete the detached DREQ that @drep responds to. Returns false if there is none. */
bool cm_detached_complete(struct cm_peer *peer, const union cm_mad *drep)
{
	ktime_t now = ktime_get();
	struct cm_msg *msg;

	spin_lock_irq(&peer->lock);
	msg = cm_detached_lookup(peer, drep);
	if (msg && !msg->unsent) {
		cm_pace_complete(&peer->pace, &msg->entry, now);
		cm_msg_finish(peer, msg);
		cm_peer_transmit(peer, now);
	}
	spin_unlock_irq(&peer->lock);
	return msg;
}

/* Whether a detached DREQ is still queued for the connection that @rep is about. */
bool cm_detached_is_unsent(struct cm_peer *peer, const union cm_mad *rep)
{
	struct cm_msg *msg;
	bool waiting;

	spin_lock_irq(&peer->lock);
	msg = cm_detached_lookup(peer, rep);
	waiting = msg && msg->unsent;
	spin_unlock_irq(&peer->lock);
	return waiting;
}

void cm_peer_add_credit(struct cm_peer *peer)
{
	spin_lock_irq(&peer->lock);
	cm_pace_add_credit(&peer->pace);
	spin_unlock_irq(&peer->lock);
}

/* Pass a pong to the pacer. Returns false if @cookie is not that of a recent ping. */
bool cm_peer_pong(struct cm_peer *peer, u32 cookie)
{
	ktime_t now = ktime_get();
	bool expected;

	spin_lock_irq(&peer->lock);
	expected = cm_pace_pong(&peer->pace, cookie, now);
	cm_peer_transmit(peer, now);
	spin_unlock_irq(&peer->lock);
	return expected;
}

/*
 * @msg has passed its deadline or was aborted. If an id owns it, returns that id with a
 * reference, and the caller must pass it to cm_id_expired(). Otherwise frees @msg and returns
 * NULL. The caller holds the peer's lock.
 */
struct cm_id *cm_msg_expire(struct cm_peer *peer, struct cm_msg *msg)
{
	bool timed_out = msg->status == IB_WC_RESP_TIMEOUT_ERR;

	if (msg->id) {
		if (peer->closed && timed_out)
			msg->status = IB_WC_WR_FLUSH_ERR;
		/* Pairs with cm_id_expired(), which reads the status without the peer's lock. */
		smp_store_release(&msg->expired, true);
		return cm_id_get(msg->id);
	}

	if (timed_out && msg->unsent)
		cm_msg_post_unpaced(peer, msg);
	else if (timed_out && msg->entry.retransmits && !peer->closed)
		cm_fail_port(peer->port, peer, &msg->mad, CM_WHY_DREQ_TIMEOUT);
	cm_msg_finish(peer, msg);
	return NULL;
}

int __init cm_msgs_init(void)
{
	cm_msg_cache = KMEM_CACHE(cm_msg, 0);
	return cm_msg_cache ? 0 : -ENOMEM;
}

void cm_msgs_exit(void)
{
	kmem_cache_destroy(cm_msg_cache);
}
