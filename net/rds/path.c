// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Runs the state machine of one path: derives events from the path's links, queues and deadlines,
 * and carries out the actions of fsm.c's table.
 *
 * Except for rds_path_init(), everything here runs in the connection worker, may sleep, and is
 * called without conn->lock.
 */
#include <linux/random.h>

#include <common/backoff.h>

#include "addr.h"
#include "attempt.h"
#include "conn.h"
#include "fsm.h"
#include "link.h"
#include "loop.h"
#include "multipath.h"
#include "path.h"
#include "queue.h"
#include "stats.h"
#include "sysctl.h"
#include "trace.h"
#include "transport.h"

/* A heartbeat or congestion map that could not be allocated is retried after 100 ms. */
#define RDS_ALLOC_RETRY_DELAY	(HZ / 10)

/* Closes and frees @link. Counts and returns its own failure if it has one, or else @reason. */
static enum rds_reason rds_path_destroy_link(struct rds_conn_path *path, struct rds_link *link,
					     enum rds_reason reason)
{
	reason = READ_ONCE(link->failure) ?: reason;
	rds_count_drop(&path->conn->key, reason);
	path->conn->transport->close(link);
	return reason;
}

static unsigned long rds_max_backoff(void)
{
	return min(rds_setting(reconnect_max_delay), RDS_DAY);
}

/* Whether the latest link came up more than reconnect_max_delay ago (1 s by default). */
static bool rds_path_link_is_old(const struct rds_conn_path *path)
{
	return time_after(jiffies, path->up_since + rds_max_backoff());
}

static void rds_path_close(struct rds_conn_path *path, enum rds_reason reason)
{
	struct rds_link *link = path->link;

	scoped_guard(spinlock_bh, &path->conn->lock) {
		path->link = NULL;
		path->conn->closing = path;
	}
	path->down_since = READ_ONCE(link->last_activity);
	path->closed_at = jiffies;
	/* Keep the backoff after a short-lived link, so that reconnects cannot spin. */
	if (rds_path_link_is_old(path))
		path->backoff = 0;
	rds_count(conn_reset);
	WRITE_ONCE(path->drop_reason, rds_path_destroy_link(path, link, reason));
	scoped_guard(spinlock_bh, &path->conn->lock)
		path->conn->closing = NULL;
	rds_queue_requeue_unacked(path);
	rds_multipath_path_down(path);
}

static void rds_path_abort_next(struct rds_conn_path *path, enum rds_reason reason)
{
	if (!path->next_link)
		return;
	if (!path->next_is_ours)
		rds_attempts_reject(&path->peer_attempts, path->next_link->attempt, ktime_get());
	WRITE_ONCE(path->fail_reason, rds_path_destroy_link(path, path->next_link, reason));
	path->next_link = NULL;
}

static void rds_path_reject(struct rds_conn_path *path, struct rds_link *req,
			    enum rds_reason reason)
{
	rds_attempts_reject(&path->peer_attempts, req->attempt, ktime_get());
	rds_path_destroy_link(path, req, reason);
}

static void rds_path_set_next(struct rds_conn_path *path, struct rds_link *link, bool ours)
{
	path->next_link = link;
	path->next_is_ours = ours;
	path->setup_start = jiffies;
}

/* Starts an attempt. If the allocation fails, next_link is NULL, which yields RDS_ON_FAILED. */
static void rds_path_connect(struct rds_conn_path *path)
{
	struct rds_link *link = path->conn->transport->alloc();

	rds_path_set_next(path, link, true);
	if (!link) {
		rds_count_drop(&path->conn->key, RDS_WHY_NO_RESOURCE);
		WRITE_ONCE(path->fail_reason, RDS_WHY_NO_RESOURCE);
		return;
	}
	rds_attempt_advance(&path->local_attempt);
	link->key = path->conn->key;
	link->attempt = path->local_attempt;
	link->path = path;
	link->port = path->port ?: path->index;
	rds_link_attach(link, path->conn);
	path->conn->transport->connect(link);
	path->port = link->port;
}

/*
 * Queues a heartbeat. The @first probe of a TCP link is the handshake ping instead. A link whose
 * first probe cannot be queued fails.
 */
static void rds_path_probe(struct rds_conn_path *path, bool first)
{
	if (rds_queue_probe(path, first && path->conn->transport->mp_capable))
		path->probed_at = jiffies;
	else if (first)
		rds_link_fail(path->link, RDS_WHY_NO_RESOURCE);
}

static void rds_path_start(struct rds_conn_path *path)
{
	struct rds_link *link = path->next_link;

	if (path->was_up) {
		WRITE_ONCE(path->reconnects, path->reconnects + 1);
		WRITE_ONCE(path->brownout, jiffies - path->down_since);
	}
	path->was_up = true;
	path->up_since = jiffies;
	path->next_link = NULL;
	WRITE_ONCE(link->last_activity, jiffies);
	rds_multipath_path_up(path, link);
	path->conn->transport->start(link);
	scoped_guard(spinlock_bh, &path->conn->lock) {
		path->link = link;
		if (!path->index) {
			path->conn->map_pending = true;
			path->conn->sent_clear_map = false;
		}
	}
	rds_path_probe(path, true);
}

/*
 * Sets the time of the next attempt, and doubles the backoff up to reconnect_max_delay. Jitter
 * takes 0 to 50% off the delay. The delay counts from the start of the last attempt, so an
 * attempt that ran longer than the delay is retried at once.
 */
static void rds_path_backoff(struct rds_conn_path *path)
{
	unsigned long min_backoff = rds_setting(reconnect_min_delay);

	path->retry_at = path->setup_start + path->backoff -
			 get_random_u32_below(path->backoff / 2 + 1);
	path->backoff = backoff_delay(path->backoff, 1, min_backoff, rds_max_backoff());
}

/**
 * rds_path_apply() - apply an event to a path
 * @path: the path
 * @event: the event
 * @req: the peer's request if @event is about one, otherwise NULL
 *
 * This is the only function that changes a path's state, except that a loopback connection is
 * marked dead directly. Links are closed before the state changes, and the other actions run
 * after it.
 *
 * Context: the connection worker. Takes conn->lock, and may sleep.
 */
void rds_path_apply(struct rds_conn_path *path, enum rds_event event, struct rds_link *req)
{
	const struct rds_edge *edge = rds_fsm_edge(path->state, event);

	if (edge->next == RDS_IGNORED)
		return;
	trace_rds_transition(path, event, edge->next);
	if (edge->actions & RDS_DO_CLOSE)
		rds_path_close(path, edge->reason);
	if (edge->actions & RDS_DO_ABORT_NEXT)
		rds_path_abort_next(path, edge->reason);
	scoped_guard(spinlock_bh, &path->conn->lock)
		WRITE_ONCE(path->state, edge->next);

	if (edge->actions & RDS_DO_REJECT)
		rds_path_reject(path, req, edge->reason);
	if (edge->actions & RDS_DO_ACCEPT) {
		rds_path_set_next(path, req, false);
		path->conn->transport->accept(req);
	}
	if (edge->actions & RDS_DO_CONNECT)
		rds_path_connect(path);
	if (edge->actions & RDS_DO_START)
		rds_path_start(path);
	if (edge->actions & RDS_DO_PROBE)
		rds_path_probe(path, false);
	if (edge->actions & RDS_DO_BACKOFF)
		rds_path_backoff(path);
}

/* Returns the event for a request. When two numbered requests cross, the lower address wins. */
static enum rds_event rds_path_request_event(struct rds_conn_path *path, const struct rds_link *req)
{
	bool crossed = path->state == RDS_CONNECTING && READ_ONCE(path->next_link->req_sent);

	if (crossed)
		rds_count(ib_connect_raced);
	if (!rds_attempt_is_numbered(req->attempt))
		return RDS_ON_UNNUMBERED;
	return crossed && rds_key_is_lower(&path->conn->key) ? RDS_ON_OUTRANKED : RDS_ON_REQUEST;
}

/* Accepts or rejects a request for which the worker has chosen @path. */
void rds_path_handle_request(struct rds_conn_path *path, struct rds_link *req)
{
	enum rds_reason reason = rds_attempts_check(&path->peer_attempts, req->attempt,
						    ktime_get());

	req->path = path;
	if (reason)
		rds_path_destroy_link(path, req, reason);
	else if (READ_ONCE(req->failure))
		rds_path_reject(path, req, RDS_OK);
	else
		rds_path_apply(path, rds_path_request_event(path, req), req);
}

/* Messages on any path are a reason to connect path 0, because the others open only after it. */
static bool rds_path_has_msgs(struct rds_conn_path *path)
{
	struct rds_conn *conn = path->conn;
	unsigned long nr_msgs = 0;
	struct rds_conn_path *any;

	spin_lock_bh(&conn->lock);
	rds_for_each_path(any, conn)
		nr_msgs += any->nr_msgs;
	spin_unlock_bh(&conn->lock);
	return nr_msgs && !conn->key.passive;
}

static bool rds_path_is_setting_up(const struct rds_conn_path *path)
{
	return path->state == RDS_CONNECTING || path->state == RDS_ACCEPTING ||
	       path->state == RDS_REPLACING;
}

static unsigned long rds_path_setup_deadline(const struct rds_conn_path *path)
{
	return path->setup_start + rds_setting(connect_timeout);
}

/*
 * Returns the event that the path's links call for, if any. A link that was established and has
 * since failed is still started, because it may hold received messages.
 */
enum rds_event rds_path_link_event(struct rds_conn_path *path)
{
	struct rds_link *next = path->next_link;

	if (path->link && READ_ONCE(path->link->failure))
		return RDS_ON_LOST;
	if (!rds_path_is_setting_up(path))
		return RDS_ON_NOTHING;
	/* Pairs with rds_link_established(). */
	if (next && smp_load_acquire(&next->established))
		return RDS_ON_ESTABLISHED;
	if (!next || READ_ONCE(next->failure) ||
	    time_after_eq(jiffies, rds_path_setup_deadline(path)))
		return RDS_ON_FAILED;
	if (path->index && path->next_is_ours && !rds_multipath_should_connect(path))
		return RDS_ON_FAILED;
	return RDS_ON_NOTHING;
}

/*
 * Whether this end should connect @path. Once path 0 has been up it always reconnects, even with
 * nothing to send: the peer may be waiting for us to connect, or may be congested. The same holds
 * once the peer has asked, because stock asks again only when a program sends another message.
 */
static bool rds_path_is_wanted(struct rds_conn_path *path)
{
	if (path->index)
		return rds_multipath_should_connect(path);
	return rds_path_has_msgs(path) || path->peer_asked ||
	       (path->state == RDS_WAITING && path->was_up && !path->conn->key.passive);
}

/* Returns the event that starts an attempt or ends a backoff, if any. */
enum rds_event rds_path_connect_event(struct rds_conn_path *path)
{
	if (path->state == RDS_IDLE)
		return rds_path_is_wanted(path) ? RDS_ON_DEMAND : RDS_ON_NOTHING;
	if (path->state != RDS_WAITING)
		return RDS_ON_NOTHING;
	if (!rds_path_is_wanted(path))
		return RDS_ON_UNWANTED;
	return time_after_eq(jiffies, path->retry_at) ? RDS_ON_BACKOFF_END : RDS_ON_NOTHING;
}

/*
 * The keepalive of the current link. Sends a heartbeat after heartbeat_ms of silence, and fails
 * the link if the heartbeat is unacknowledged after heartbeat_timeout_ms more. Returns the
 * jiffies at which to run again.
 */
static unsigned long rds_path_keepalive(struct rds_conn_path *path)
{
	unsigned long active_at = READ_ONCE(path->link->last_activity);
	unsigned long deadline = active_at + rds_setting(heartbeat);

	/*
	 * If the peer opens the paths and does not say which is which, it could reconnect them
	 * swapped. So send it no heartbeat, and leave a dead link to TCP.
	 */
	if (rds_paths_are_anonymous(path->conn) && !rds_key_is_lower(&path->conn->key))
		deadline = jiffies + rds_setting(heartbeat);
	else if (!READ_ONCE(path->probe) && time_after_eq(jiffies, deadline))
		rds_path_probe(path, false);
	if (READ_ONCE(path->probe)) {
		deadline = (time_after(active_at, path->probed_at) ? active_at : path->probed_at) +
			   rds_setting(heartbeat_timeout);
		if (time_after_eq(jiffies, deadline))
			rds_link_fail(path->link, RDS_WHY_HEARTBEAT);
		deadline = jiffies + min(deadline - jiffies, rds_setting(heartbeat));
	}
	if ((!path->index && READ_ONCE(path->conn->map_pending)) || !time_after(deadline, jiffies))
		return jiffies + RDS_ALLOC_RETRY_DELAY;
	return deadline;
}

/* Runs the keepalive, and brings the connection's timer forward to the path's next deadline. */
void rds_path_set_timer(struct rds_conn_path *path)
{
	ktime_t remaining = path->peer_attempts.expires - ktime_get();

	if (path->link)
		timer_reduce(&path->conn->timer, rds_path_keepalive(path));
	if (rds_path_is_setting_up(path))
		timer_reduce(&path->conn->timer, rds_path_setup_deadline(path));
	else if (path->state == RDS_WAITING)
		timer_reduce(&path->conn->timer, path->retry_at);
	else if (path->state == RDS_IDLE && remaining > -NSEC_PER_SEC)
		timer_reduce(&path->conn->timer,
			     jiffies + nsecs_to_jiffies(remaining + NSEC_PER_SEC));
}

/*
 * The peer asks us to connect, so it has lost any link that we still have. A link that has only
 * just come up is kept, because it may have crossed with the peer's asking.
 */
void rds_path_peer_wants_connect(struct rds_conn_path *path)
{
	path->peer_asked = true;
	if (path->link && rds_path_link_is_old(path))
		rds_link_fail(path->link, RDS_WHY_PRODDED);
	rds_path_apply(path, RDS_ON_DEMAND, NULL);
}

void rds_path_init(struct rds_conn *conn, u8 index)
{
	struct rds_conn_path *path = &conn->paths[index];

	path->conn = conn;
	path->index = index;
	path->state = conn->transport == &rds_loop ? RDS_UP : RDS_IDLE;
	path->local_attempt.epoch = get_random_u32_inclusive(1, U16_MAX);
	path->down_since = jiffies;
	path->next_tx_seq = 1;
	INIT_LIST_HEAD(&path->prio_queue);
	INIT_LIST_HEAD(&path->rr_list);
	INIT_LIST_HEAD(&path->unacked);
}
