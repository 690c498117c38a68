// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The connection worker: one work item for each connection, which runs the state machines of all
 * its paths. It is the only context that starts, accepts and closes links, and that frees the
 * connection.
 *
 * Other contexts only record what happened, in a link's fields or in conn->pending, and schedule
 * the worker. Each run examines all of that state again, so no event is lost when wake-ups merge.
 */
#include "conn.h"
#include "fsm.h"
#include "link.h"
#include "loop.h"
#include "multipath.h"
#include "path.h"
#include "queue.h"
#include "stats.h"
#include "sysctl.h"
#include "transport.h"
#include "worker.h"

/* The messages of closed sockets are discarded once the connection has been down for 10 s. */
#define RDS_LINGER		(10 * HZ)

/*
 * A request waits for a free path for heartbeat_timeout plus 1 s. By then, every path that the
 * peer has lost has failed its probe.
 */
static unsigned long rds_request_deadline(const struct rds_link *req)
{
	return req->last_activity + rds_setting(heartbeat_timeout) + HZ;
}

/* Only the worker removes requests, so the result stays valid after the lock is dropped. */
static struct rds_link *rds_worker_first_request(struct rds_conn *conn)
{
	struct rds_link *req;

	spin_lock_bh(&conn->lock);
	req = list_first_entry_or_null(&conn->requests, struct rds_link, req_node);
	spin_unlock_bh(&conn->lock);
	return req;
}

/*
 * Gives the first waiting request to a path, or rejects it if it has expired with no path free.
 * Returns false if there is no request, or if it must keep waiting.
 */
static bool rds_worker_assign_request(struct rds_conn *conn)
{
	struct rds_link *req = rds_worker_first_request(conn);
	struct rds_conn_path *path;
	bool expired;

	if (!req)
		return false;
	expired = rds_conn_state(conn) == RDS_DEAD ||
		  time_after_eq(jiffies, rds_request_deadline(req));
	path = rds_multipath_select_path(conn, req, expired);
	if (!path && !expired) {
		/* The peer may have lost a path that is up at this end. Probe them all, once. */
		if (!req->waiting)
			rds_for_each_path(path, conn)
				if (path->link)
					rds_path_apply(path, RDS_ON_RETRY_NOW, NULL);
		req->waiting = true;
		return false;
	}

	scoped_guard(spinlock_bh, &conn->lock) {
		list_del(&req->req_node);
		conn->nr_requests--;
	}
	if (path) {
		rds_path_handle_request(path, req);
	} else {
		rds_count_drop(&conn->key, RDS_WHY_BUSY);
		conn->transport->close(req);
	}
	return true;
}

static void rds_worker_reset_path(struct rds_conn_path *path)
{
	if (path->link || path->next_link)
		rds_path_apply(path, RDS_ON_RESET, NULL);
}

/*
 * A reset closes path 0 first, and the other paths only once it is up again, so that path 0
 * cannot be swapped with another. This does the second step, and returns whether it reset a path.
 */
static bool rds_worker_finish_reset(struct rds_conn *conn)
{
	struct rds_conn_path *path;
	bool any = false;

	rds_for_each_path(path, conn) {
		if (path->reset_pending && rds_multipath_is_ready(conn)) {
			rds_worker_reset_path(path);
			any = true;
		}
	}
	return any;
}

/* Adjusts the paths in use to the peer's latest handshake. Returns whether anything changed. */
static bool rds_worker_apply_handshake(struct rds_conn *conn)
{
	struct rds_handshake peer;
	struct rds_conn_path *path;
	u8 nr_tx_paths;

	if (conn->max_paths == 1)
		return false;
	scoped_guard(spinlock_bh, &conn->lock)
		peer = conn->peer;
	if (peer.paths == conn->nr_paths && peer.indexed == conn->indexed)
		return rds_worker_finish_reset(conn);

	WRITE_ONCE(conn->nr_paths, peer.paths);
	WRITE_ONCE(conn->indexed, peer.indexed);
	nr_tx_paths = peer.indexed ? peer.paths : 1;
	rds_for_each_path(path, conn)
		if (path->index >= peer.paths ||
		    (path->index >= nr_tx_paths && path->index < conn->nr_tx_paths))
			rds_worker_reset_path(path);
	/* A peer that restarted with fewer paths may have sent its handshake on any of ours. */
	if (nr_tx_paths < conn->nr_tx_paths && conn->paths->generation != peer.generation)
		rds_worker_reset_path(conn->paths);
	rds_queue_set_tx_paths(conn, nr_tx_paths);
	return true;
}

/* Applies the first event that @find returns for any path. Returns whether there was one. */
static bool rds_worker_step(struct rds_conn *conn,
			    enum rds_event (*find)(struct rds_conn_path *path))
{
	struct rds_conn_path *path;
	enum rds_event event;

	rds_for_each_path(path, conn) {
		event = find(path);
		if (event) {
			rds_path_apply(path, event, NULL);
			return true;
		}
	}
	return false;
}

/* Applies events until none is left. Link events come first, and new attempts last. */
static void rds_worker_run_paths(struct rds_conn *conn)
{
	while (rds_worker_step(conn, rds_path_link_event) || rds_worker_apply_handshake(conn) ||
	       rds_worker_assign_request(conn) || rds_worker_step(conn, rds_path_connect_event))
		cond_resched();
}

/* Handles the keepalives and the orphans' timeout, and arms the timer for the next deadline. */
static void rds_worker_set_timer(struct rds_conn *conn)
{
	struct rds_link *req = rds_worker_first_request(conn);
	struct rds_conn_path *path = conn->paths;

	timer_delete(&conn->timer);
	if (req)
		timer_reduce(&conn->timer, rds_request_deadline(req));
	if (path->was_up && !path->link && time_before(jiffies, path->closed_at + RDS_LINGER))
		timer_reduce(&conn->timer, path->closed_at + RDS_LINGER);
	else if (!path->link)
		rds_queue_drop_orphans(conn);
	rds_for_each_path(path, conn)
		rds_path_set_timer(path);
	rds_multipath_refresh_map(conn);
}

/* Handles @pending, a mask of enum rds_pending bits. */
static void rds_worker_handle_pending(struct rds_conn *conn, unsigned long pending)
{
	struct rds_conn_path *path;

	if (pending & BIT(RDS_PENDING_DESTROY))
		rds_for_each_path(path, conn)
			rds_path_apply(path, RDS_ON_DESTROY, NULL);
	if (pending & BIT(RDS_PENDING_RESET)) {
		rds_for_each_path(path, conn)
			path->reset_pending = path->index && path->link;
		rds_path_apply(conn->paths, RDS_ON_RESET, NULL);
	}
	if (pending & BIT(RDS_PENDING_PEER_CONNECT))
		rds_path_peer_wants_connect(conn->paths);
	if (pending & (BIT(RDS_PENDING_RETRY_NOW) | BIT(RDS_PENDING_PEER_CONNECT)))
		rds_for_each_path(path, conn)
			if (!path->index || path->link || rds_multipath_should_connect(path))
				rds_path_apply(path, RDS_ON_RETRY_NOW, NULL);

	spin_lock_bh(&conn->lock);
	conn->map_pending |= !!(pending & BIT(RDS_PENDING_CONG_MAP));
	if (conn->map_pending)
		rds_queue_push(conn->paths);
	spin_unlock_bh(&conn->lock);
}

/* The work function. It runs on rds_wq with no lock held, may sleep, and may free @conn. */
static void rds_worker_run(struct work_struct *work)
{
	struct rds_conn *conn = container_of(work, struct rds_conn, work);

	if (conn->transport != &rds_loop) {
		rds_worker_run_paths(conn);
		rds_worker_handle_pending(conn, xchg(&conn->pending, 0));
		rds_worker_run_paths(conn);
		rds_worker_set_timer(conn);
	} else if (test_bit(RDS_PENDING_DESTROY, &conn->pending)) {
		scoped_guard(spinlock_bh, &conn->lock)
			WRITE_ONCE(conn->paths->state, RDS_DEAD);
	}
	rds_conn_free_if_unused(conn);
}

static void rds_worker_timer(struct timer_list *timer)
{
	struct rds_conn *conn = timer_container_of(conn, timer, timer);

	rds_conn_schedule(conn);
}

void rds_worker_init(struct rds_conn *conn)
{
	INIT_WORK(&conn->work, rds_worker_run);
	timer_setup(&conn->timer, rds_worker_timer, 0);
}
