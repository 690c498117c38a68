// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Multipath on TCP: the handshake, and which path a socket is for.
 *
 * Each path has its own sequence numbers, so both ends must give a new socket to the path that
 * had its predecessor. The lower address opens all paths, path 0 first. Peers are of two kinds:
 *
 * Indexed (Linux 7.3, Hawser): the source port modulo 8 names the path. We send on all paths.
 *
 * Anonymous (Linux 6.12): the acceptor uses its first path that is down, so paths that fail
 * together can come back swapped. Three rules keep a swap from losing messages:
 *  - We send users' messages on path 0 only, and number all else on the other paths 1. The peer
 *    then never expects a higher number than that of a message that it has not had.
 *  - We recognise its duplicates by source port, since each of its sockets keeps to one path.
 *    See dedup.c.
 *  - A path reconnects from its old port. The SYN resets the peer's half-open socket, so that the
 *    peer's path is down by the time that it accepts the new one.
 */
#include <linux/log2.h>

#include "addr.h"
#include "conn.h"
#include "link.h"
#include "multipath.h"
#include "path.h"
#include "wire.h"

/* How far one path's delivery may lag behind another's, and when maps count as having stopped. */
#define RDS_PATH_SKEW		HZ
#define RDS_MAP_QUIET		(HZ / 4)

/* For the link that delivers on @path. */
void rds_multipath_rx_handshake(struct rds_conn_path *path, const struct rds_hdr_info *hdr)
{
	struct rds_conn *conn = path->conn;
	u8 paths = clamp_t(u16, hdr->npaths, 1, conn->max_paths);
	bool indexed = hdr->indexed;

	path->generation = hdr->generation;
	spin_lock_bh(&conn->lock);
	if (!conn->peer.paths || conn->peer.generation != hdr->generation)
		conn->handshake_path = path;
	/* A pong is indexed only if its ping was, so it cannot take that back. */
	else if (hdr->generation)
		indexed |= conn->peer.indexed;
	/* The peer has restarted, so probe the other paths: their links may be from before. */
	if (conn->peer.paths && conn->peer.generation != hdr->generation)
		set_bit(RDS_PENDING_RETRY_NOW, &conn->pending);
	conn->peer = (struct rds_handshake) { hdr->generation, paths,
					      indexed && is_power_of_2(paths) };
	rds_conn_schedule(conn);
	spin_unlock_bh(&conn->lock);
}

/*
 * Stock sends a congestion map on whichever path runs first, and a map has no number. So of two
 * that come close together on different paths, the one delivered last may be the older.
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
 * For the owner. A stale map would block senders, or let them flood a port, until the next one. So
 * if none follows a map that is in doubt, we reopen a path: stock then sends its map afresh.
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

bool rds_multipath_is_ready(const struct rds_conn *conn)
{
	const struct rds_link *link = conn->paths->link;

	return link && !READ_ONCE(link->unconfirmed);
}

/* Whether we should open @path, which is not path 0. */
bool rds_multipath_should_connect(struct rds_conn_path *path)
{
	struct rds_conn *conn = path->conn;

	return path->index < conn->nr_paths && rds_key_is_lower(&conn->key) &&
	       rds_multipath_is_ready(conn);
}

/*
 * The path of an indexed peer's @port, or else one that was never used. It is not always the one
 * of that index here: a socket that comes before the handshake goes to path 0, whatever its port.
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
 * rds_multipath_select_path() - choose the path for a peer's request
 * @conn: its connection
 * @req: the request
 * @expired: it has waited long enough for the handshake, and for probes of the paths that are up
 *
 * Return: the path; or NULL if none is free. The request should then wait, and not be refused:
 * its TCP may have acknowledged messages.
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

/* The link of the path that the peer calls 0, or NULL. */
struct rds_link *rds_link_of_path_0(struct rds_link *link)
{
	struct rds_conn *conn = link->conn;
	struct rds_conn_path *path;

	lockdep_assert_held(&conn->lock);
	if (!conn->peer.indexed)
		return conn->paths->link;
	/* The higher end takes the first socket that it gets for its path 0. */
	if (rds_key_is_lower(&conn->key))
		return conn->handshake_path->link;
	rds_for_each_path(path, conn)
		if (path->link && !(path->link->port % RDS_MAX_PATHS))
			return path->link;
	return NULL;
}
EXPORT_SYMBOL_NS_GPL(rds_link_of_path_0, HAWSER_NS);

/* Whether another path's link, which may be path 0's, is being read dry. */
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

/* @link is about to deliver on @path. */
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

void rds_multipath_path_down(struct rds_conn_path *path)
{
	path->reset_pending = false;
	if (!rds_multipath_others_are_up(path))
		path->conn->may_be_swapped = true;
}
