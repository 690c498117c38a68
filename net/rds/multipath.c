// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Multipath RDS over TCP: the handshake, and the choice of a path for each TCP socket.
 *
 * Each path has its own sequence numbers, so after a reconnect both ends must give the new socket
 * to the path that had the old one. The lower address opens all paths, starting with path 0.
 * There are two kinds of peer.
 *
 * An indexed peer (Linux 7.3, Hawser) takes the path from the source port, modulo 8. We send to
 * it on all paths.
 *
 * A peer is called anonymous if it does not say which path a socket is for, as Linux 6.12 does not.
 * It gives a socket that it accepts to its first path that is down, so paths that fail together
 * can come back swapped. Three rules keep a swap from losing messages:
 *  - We send sockets' messages on path 0 only, and give sequence number 1 to everything on the
 *    other paths. So the number that the peer expects is never above that of a message which it
 *    has not received.
 *  - We detect its duplicates by source port, because each of its RDS sockets stays on one path.
 *    See dedup.c.
 *  - A path reconnects from its old TCP port. The SYN resets the peer's half-open socket, so the
 *    peer's path is down by the time that it accepts the new one.
 */
#include <linux/log2.h>

#include "addr.h"
#include "conn.h"
#include "link.h"
#include "multipath.h"
#include "path.h"
#include "wire.h"

/*
 * One path's delivery may lag another's by up to 1 s. After 250 ms with no congestion map, we
 * assume that no other is coming.
 */
#define RDS_PATH_SKEW		HZ
#define RDS_MAP_QUIET		(HZ / 4)

/*
 * Records a handshake that arrived on @path, and schedules the worker to apply it. The link that
 * delivers on @path calls this, without conn->lock.
 */
void rds_multipath_rx_handshake(struct rds_conn_path *path, const struct rds_hdr_info *hdr)
{
	struct rds_conn *conn = path->conn;
	u8 paths = clamp_t(u16, hdr->npaths, 1, conn->max_paths);
	bool indexed = hdr->indexed;

	path->generation = hdr->generation;
	spin_lock_bh(&conn->lock);
	if (!conn->peer.paths || conn->peer.generation != hdr->generation)
		conn->handshake_path = path;
	/* A pong is indexed only if its ping was, so one without the flag must not clear it. */
	else if (hdr->generation)
		indexed |= conn->peer.indexed;
	/* The peer has restarted. Probe the other paths, whose links may predate the restart. */
	if (conn->peer.paths && conn->peer.generation != hdr->generation)
		set_bit(RDS_PENDING_RETRY_NOW, &conn->pending);
	conn->peer = (struct rds_handshake) { hdr->generation, paths,
					      indexed && is_power_of_2(paths) };
	rds_conn_schedule(conn);
	spin_unlock_bh(&conn->lock);
}

/*
 * Records the arrival of a congestion map. Stock sends a map on whichever path runs first, and
 * maps have no sequence number. So if two different maps arrive within 1 s on different paths,
 * the second may be the older one. The caller holds conn->lock.
 */
void rds_multipath_rx_map(const struct rds_link *link, bool changed)
{
	struct rds_conn *conn = link->conn;

	lockdep_assert_held(&conn->lock);
	if (changed && conn->map_path && conn->map_path != link->path &&
	    time_before(jiffies, conn->map_at + RDS_PATH_SKEW)) {
		conn->map_maybe_stale = true;
		rds_conn_schedule(conn);
	}
	conn->map_path = link->path;
	conn->map_at = jiffies;
}

/*
 * A stale map would block senders, or let them flood a port, until the next map. So if the latest
 * map may be stale and no other follows in 250 ms, this fails the last path's link: stock sends
 * its current map when the path reconnects. Called by the worker.
 */
void rds_multipath_refresh_map(struct rds_conn *conn)
{
	struct rds_link *link;

	spin_lock_bh(&conn->lock);
	if (conn->map_maybe_stale && time_before(jiffies, conn->map_at + RDS_MAP_QUIET)) {
		timer_reduce(&conn->timer, conn->map_at + RDS_MAP_QUIET);
	} else if (conn->map_maybe_stale) {
		conn->map_maybe_stale = false;
		link = conn->paths[(conn->nr_paths ?: conn->max_paths) - 1].link;
		if (link)
			rds_link_fail(link, RDS_WHY_MAP_REFRESH);
	}
	spin_unlock_bh(&conn->lock);
}

/* Whether path 0 is up, and the peer's RDS is known to be reading it. */
bool rds_multipath_is_ready(const struct rds_conn *conn)
{
	const struct rds_link *link = conn->paths->link;

	return link && !READ_ONCE(link->unconfirmed);
}

/* Whether this end should open @path, which is not path 0. */
bool rds_multipath_should_connect(struct rds_conn_path *path)
{
	struct rds_conn *conn = path->conn;

	return path->index < conn->nr_paths && rds_key_is_lower(&conn->key) &&
	       rds_multipath_is_ready(conn);
}

/*
 * Returns the first path that either has never been up or last had a port equal to @port modulo
 * 8. Its index need not be @port modulo 8, because a socket that arrives before the handshake
 * goes to path 0 whatever its port.
 */
static struct rds_conn_path *rds_multipath_lookup(struct rds_conn *conn, u16 port)
{
	struct rds_conn_path *path;

	for (path = conn->paths; path < conn->paths + conn->nr_paths; path++)
		if (!path->was_up || path->port % RDS_MAX_PATHS == port % RDS_MAX_PATHS)
			return path;
	return NULL;
}

/**
 * rds_multipath_select_path() - choose the path for a peer's connection request
 * @conn: the connection
 * @req: the request
 * @expired: the request has waited long enough for the handshake, and for the probes of the paths
 *     that are up
 *
 * Context: the connection worker.
 * Return: the path, or NULL if none is free. The caller should then keep the request waiting
 * rather than reject it, because its TCP may already have acknowledged messages.
 */
struct rds_conn_path *rds_multipath_select_path(struct rds_conn *conn, const struct rds_link *req,
						bool expired)
{
	u8 count = conn->nr_paths ?: (expired ? conn->max_paths : 1);
	struct rds_conn_path *path;

	if (conn->nr_paths == 1)
		return conn->paths;
	path = conn->indexed ? rds_multipath_lookup(conn, req->port) : NULL;
	if (path)
		return path;
	for (path = conn->paths; path < conn->paths + count; path++)
		if (!path->link)
			return path;
	return NULL;
}

/* Returns the link of the path that the peer numbers 0, or NULL. The caller holds conn->lock. */
struct rds_link *rds_link_of_path_0(struct rds_link *link)
{
	struct rds_conn *conn = link->conn;
	struct rds_conn_path *path;

	lockdep_assert_held(&conn->lock);
	if (!conn->peer.indexed)
		return conn->paths->link;
	/* The higher address uses the first socket that it accepts as its path 0. */
	if (rds_key_is_lower(&conn->key))
		return conn->handshake_path->link;
	rds_for_each_path(path, conn)
		if (path->link && !(path->link->port % RDS_MAX_PATHS))
			return path->link;
	return NULL;
}
EXPORT_SYMBOL_NS_GPL(rds_link_of_path_0, HAWSER_NS);

/* Whether the worker is draining and closing the link of another path, which may be path 0. */
bool rds_link_other_is_closing(const struct rds_link *link)
{
	lockdep_assert_held(link->lock);
	return link->conn->closing && link->conn->closing != link->path;
}
EXPORT_SYMBOL_NS_GPL(rds_link_other_is_closing, HAWSER_NS);

static bool rds_multipath_others_are_up(const struct rds_conn_path *but)
{
	const struct rds_conn *conn = but->conn;
	u8 i;

	for (i = 0; i < conn->nr_paths; i++)
		if (i != but->index && !conn->paths[i].link)
			return false;
	return conn->nr_paths;
}

/*
 * The worker calls this before @link starts to deliver on @path. If the peer's generation has
 * changed, the path forgets the sequence number that it expected.
 */
void rds_multipath_path_up(struct rds_conn_path *path, struct rds_link *link)
{
	struct rds_conn *conn = path->conn;

	path->port = link->port;
	link->may_be_swapped = conn->may_be_swapped;
	if (rds_multipath_others_are_up(path))
		conn->may_be_swapped = false;

	spin_lock_bh(&conn->lock);
	if (path->generation != conn->peer.generation)
		WRITE_ONCE(path->next_rx_seq, 0);
	path->generation = conn->peer.generation;
	spin_unlock_bh(&conn->lock);
}

/* The worker calls this after it has closed the current link of @path. */
void rds_multipath_path_down(struct rds_conn_path *path)
{
	path->reset_pending = false;
	if (!rds_multipath_others_are_up(path))
		path->conn->may_be_swapped = true;
}
