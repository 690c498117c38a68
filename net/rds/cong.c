// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Per-port congestion control.
 *
 * A port is congested while its socket holds too much unread data. Every peer of that local
 * address is sent a congestion map, with one bit for each port. A blocking send to a congested
 * port waits. A non-blocking send fails with ENOBUFS, and its socket becomes a waiter, which is
 * notified when any port of the same group clears. A port's group is its number modulo 64.
 *
 * Congestion stops only new sends. The peer still transmits what it has queued, which can be any
 * amount. So once a socket has used half of rds_sock_capacity(), the map also asks the peer to
 * hold back its queued messages for that port. Stock ignores that request.
 */
#include <linux/bitmap.h>
#include <linux/rds.h>

#include "cong.h"
#include "conn.h"
#include "laddr.h"
#include "loop.h"
#include "msg.h"
#include "socket.h"
#include "stats.h"
#include "wire.h"

#define RDS_PORTS_PER_PAGE	(PAGE_SIZE * BITS_PER_BYTE)

static DEFINE_SPINLOCK(rds_cong_waiters_lock);
static LIST_HEAD(rds_cong_waiters);
static DECLARE_WAIT_QUEUE_HEAD(rds_cong_waitq);

/* A port in one of @groups has cleared. Wakes all blocked senders, and notifies the waiters. */
void rds_cong_wake_waiters(struct net *net, u64 groups)
{
	struct rds_sock *rs, *next;

	wake_up_interruptible_all(&rds_cong_waitq);
	spin_lock_bh(&rds_cong_waiters_lock);
	list_for_each_entry_safe(rs, next, &rds_cong_waiters, cong_node) {
		if (sock_net(&rs->sk) != net || !(rs->cong_mask & groups))
			continue;
		WRITE_ONCE(rs->cong_notify, rs->cong_notify | (rs->cong_mask & groups));
		rs->cong_mask &= ~groups;
		if (!rs->cong_mask)
			list_del_init(&rs->cong_node);
		wake_up_interruptible_all(sk_sleep(&rs->sk));
	}
	spin_unlock_bh(&rds_cong_waiters_lock);
}

static void rds_cong_add_waiter(struct rds_sock *rs, u16 port)
{
	spin_lock_bh(&rds_cong_waiters_lock);
	rs->cong_mask |= RDS_CONG_MONITOR_MASK(port);
	list_move_tail(&rs->cong_node, &rds_cong_waiters);
	spin_unlock_bh(&rds_cong_waiters_lock);
}

/* Returns the port groups that have cleared since the last call, and resets them. */
u64 rds_cong_take_notify(struct rds_sock *rs)
{
	u64 cleared;

	if (!READ_ONCE(rs->cong_notify))
		return 0;
	spin_lock_bh(&rds_cong_waiters_lock);
	cleared = xchg(&rs->cong_notify, 0);
	spin_unlock_bh(&rds_cong_waiters_lock);
	return cleared;
}

void rds_cong_remove_waiter(struct rds_sock *rs)
{
	spin_lock_bh(&rds_cong_waiters_lock);
	list_del_init(&rs->cong_node);
	rs->cong_mask = 0;
	WRITE_ONCE(rs->cong_notify, 0);
	spin_unlock_bh(&rds_cong_waiters_lock);
}

/*
 * This test counts memory, not payload. So it also bounds empty messages and loopback sockets,
 * which SO_RCVBUF does not.
 */
static bool rds_sock_needs_hold(const struct rds_sock *rs)
{
	return !rs->dead && rs->rcv_truesize > rds_sock_capacity(rs) / 2 >> rs->hold;
}

static bool rds_sock_is_over_limit(const struct rds_sock *rs)
{
	return !rs->dead && rs->transport != &rds_loop &&
	       rs->rcv_bytes > rds_recv_limit(rs) >> rs->congested;
}

static void rds_port_mark(struct rds_sock *rs, xa_mark_t mark, bool set)
{
	if (set)
		__xa_set_mark(&rs->laddr->ports, rs->bound.port, mark);
	else
		__xa_clear_mark(&rs->laddr->ports, rs->bound.port, mark);
}

/*
 * Updates the port's marks after the socket's receive queue has changed, and schedules a new map
 * to each peer if a mark changed. A mark clears at half of the level that sets it. The caller
 * holds rs->lock.
 */
void rds_cong_update_port(struct rds_sock *rs)
{
	bool hold = rds_sock_needs_hold(rs), congested = hold || rds_sock_is_over_limit(rs);
	struct rds_laddr *laddr = rs->laddr;
	struct rds_conn *conn;

	lockdep_assert_held(&rs->lock);
	if (congested == rs->congested && hold == rs->hold)
		return;
	rs->congested = congested;
	rs->hold = hold;

	xa_lock(&laddr->ports);
	rds_port_mark(rs, RDS_MARK_CONGESTED, congested);
	rds_port_mark(rs, RDS_MARK_HOLD, hold);
	list_for_each_entry(conn, &laddr->conns, laddr_node)
		rds_conn_set_pending(conn, RDS_PENDING_CONG_MAP);
	xa_unlock(&laddr->ports);
	if (!congested)
		rds_cong_wake_waiters(sock_net(&rs->sk), RDS_CONG_MONITOR_MASK(rs->bound.port));
}

/* Whether a port of a local address is congested. */
bool rds_port_is_congested(struct net *net, const struct in6_addr *ip, u32 scope, u16 port)
{
	struct rds_laddr *laddr;

	guard(rcu)();
	laddr = rds_laddr_lookup(net, ip, scope);
	return laddr && xa_get_mark(&laddr->ports, port, RDS_MARK_CONGESTED);
}

static void *rds_map_page(const struct rds_msg *map, u16 port)
{
	return page_address(map->vecs[port / RDS_PORTS_PER_PAGE].bv_page);
}

/* Whether @port is set in the peer's latest map. The caller holds conn->lock. */
bool rds_peer_port_is_congested(struct rds_conn *conn, u16 port)
{
	lockdep_assert_held(&conn->lock);
	return conn->peer_map &&
	       test_bit_le(port % RDS_PORTS_PER_PAGE, rds_map_page(conn->peer_map, port));
}

/* Whether the peer asks us to hold back queued messages for @port. The caller holds conn->lock. */
bool rds_peer_port_is_held(struct rds_conn *conn, u16 port)
{
	return rds_peer_port_is_congested(conn, port) &&
	       conn->peer_map->hdr.hold & RDS_CONG_MONITOR_MASK(port);
}

static bool rds_cong_blocks(struct rds_conn *conn, u16 port)
{
	bool blocks;

	if (conn->transport == &rds_loop)
		return rds_port_is_congested(conn->key.net, &conn->key.peer, conn->key.scope, port);
	if (!READ_ONCE(conn->peer_map))
		return false;
	spin_lock_bh(&conn->lock);
	blocks = rds_peer_port_is_congested(conn, port);
	spin_unlock_bh(&conn->lock);
	return blocks;
}

/*
 * Waits until the destination @port is not congested. As on stock, the wait has no timeout. With
 * @nonblock, makes @rs a waiter and returns -ENOBUFS instead.
 */
int rds_cong_wait(struct rds_sock *rs, struct rds_conn *conn, u16 port, bool nonblock)
{
	if (!rds_cong_blocks(conn, port))
		return 0;
	if (!nonblock) {
		rds_count(cong_send_blocked);
		return wait_event_interruptible(rds_cong_waitq, !rds_cong_blocks(conn, port));
	}
	rds_cong_add_waiter(rs, port);
	if (!rds_cong_blocks(conn, port))
		return 0;
	rds_count(cong_send_error);
	return -ENOBUFS;
}

/*
 * Builds the congestion map to send on @conn. Returns NULL if the peer already knows that no port
 * is congested. Also returns NULL if an allocation fails; map_pending then stays set, and the
 * worker retries. The caller holds conn->lock.
 */
struct rds_msg *rds_cong_build_map(struct rds_conn *conn)
{
	gfp_t gfp = GFP_ATOMIC | __GFP_NOWARN;
	struct xarray *ports = &conn->laddr->ports;
	struct rds_msg *map;
	unsigned long port;
	void *rs;

	lockdep_assert_held(&conn->lock);
	if (conn->sent_clear_map && !xa_marked(ports, RDS_MARK_CONGESTED)) {
		WRITE_ONCE(conn->map_pending, false);
		return NULL;
	}
	map = rds_msg_alloc(RDS_CONG_MAP_BYTES, gfp);
	if (!map || rds_msg_add_pages(map, RDS_CONG_MAP_BYTES, gfp | __GFP_ZERO)) {
		rds_msg_put(map);
		return NULL;
	}

	map->hdr.flags = RDS_FLAG_CONG_BITMAP;
	WRITE_ONCE(conn->map_pending, false);
	conn->sent_clear_map = true;
	xa_for_each_marked(ports, port, rs, RDS_MARK_CONGESTED) {
		__set_bit_le(port % RDS_PORTS_PER_PAGE, rds_map_page(map, port));
		if (xa_get_mark(ports, port, RDS_MARK_HOLD))
			map->hdr.hold |= RDS_CONG_MONITOR_MASK(port);
		conn->sent_clear_map = false;
	}
	rds_count(cong_update_queued);
	return map;
}
