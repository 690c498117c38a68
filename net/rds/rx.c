// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Dispatches each complete message that a link receives: congestion maps, duplicates, pings and
 * handshakes are handled here, and the rest go to a socket.
 */
#include "addr.h"
#include "cong.h"
#include "conn.h"
#include "dedup.h"
#include "deliver.h"
#include "link.h"
#include "msg.h"
#include "multipath.h"
#include "queue.h"
#include "sender.h"
#include "stats.h"
#include "sysctl.h"
#include "transport.h"
#include "wire.h"

/* Returns the groups of the ports that are set in @map and not in @but, which may be NULL. */
static u64 rds_map_groups(const struct rds_msg *map, const struct rds_msg *but)
{
	__le64 groups = 0;
	u32 page, word;

	for (page = 0; page < map->nr_vecs; page++) {
		const __le64 *set = page_address(map->vecs[page].bv_page);
		const __le64 *kept = but ? page_address(but->vecs[page].bv_page) : NULL;

		for (word = 0; word < map->vecs[page].bv_len / sizeof(groups); word++)
			groups |= kept ? set[word] & ~kept[word] : set[word];
	}
	return le64_to_cpu(groups);
}

/*
 * Consumes @map and makes it the peer's current map. Requeues the messages that are no longer
 * held back, and wakes the senders that wait for a port that has cleared.
 */
static void rds_link_rx_cong_map(const struct rds_link *link, struct rds_msg *map)
{
	bool is_clear = !rds_map_groups(map, NULL);
	struct rds_conn *conn = link->conn;
	struct rds_msg *old;
	u64 cleared;

	scoped_guard(spinlock_bh, &conn->lock) {
		old = conn->peer_map;
		cleared = old ? rds_map_groups(old, map) : 0;
		rds_multipath_rx_map(link, cleared || rds_map_groups(map, old));
		WRITE_ONCE(conn->peer_map, is_clear ? NULL : map);
		if (old && old->hdr.hold & (cleared | ~map->hdr.hold)) {
			rds_senders_requeue_held(conn);
			rds_queue_push_all(conn);
		}
	}
	rds_count(cong_update_received);
	rds_msg_put(old);
	if (is_clear)
		rds_msg_put(map);
	if (cleared)
		rds_cong_wake_waiters(conn->key.net, cleared);
}

/* Handles a ping, a heartbeat or a handshake. Returns false if the message is for a socket. */
static bool rds_link_handle_ping(struct rds_link *link, const struct rds_hdr_info *hdr)
{
	if (rds_hdr_is_handshake(hdr) && link->conn->transport->mp_capable && link->path)
		rds_multipath_rx_handshake(link->path, hdr);
	if (hdr->dst_port != RDS_PORT_PING)
		return hdr->dst_port == RDS_PORT_HANDSHAKE && hdr->src_port == RDS_PORT_PING;
	if (hdr->src_port == RDS_PORT_PING)
		return true;
	if (hdr->src_port != RDS_PORT_HANDSHAKE && !rds_setting(ping_enable))
		return false;
	rds_count(recv_ping);
	rds_queue_pong(link->path ?: link->conn->paths, hdr);
	return true;
}

/**
 * rds_link_deliver() - deliver a complete received message
 * @link: a link that has been started, or is being closed
 * @msg: the message, from rds_msg_alloc_rx()
 * @acked_to_peer: our TCP has acknowledged @msg and the link is closing, so the peer will not
 *     retransmit it
 *
 * A message that is not flagged as retransmitted is accepted with any sequence number. That is
 * how the path follows a peer that has restarted.
 *
 * Context: process or softirq context, without link->lock. Calls for one link must not overlap.
 * Return: RDS_OK if @msg was consumed and may be acknowledged; or RDS_WHY_OVERRUN if its socket
 * is full, in which case the caller still owns it.
 */
enum rds_reason rds_link_deliver(struct rds_link *link, struct rds_msg *msg, bool acked_to_peer)
{
	struct rds_conn *conn = link->conn;
	struct rds_hdr_info hdr = msg->hdr;
	u32 digest;

	if (msg->hdr.flags & RDS_FLAG_CONG_BITMAP) {
		rds_link_rx_cong_map(link, msg);
		return RDS_OK;
	}
	digest = rds_dedup_digest(link, msg);
	if (rds_dedup_is_duplicate(link, &hdr, digest)) {
		rds_count(recv_drop_old_seq);
		rds_msg_put(msg);
		return RDS_OK;
	}

	msg->from = (struct rds_addr) { conn->key.peer, conn->key.scope, msg->hdr.src_port };
	guard(rcu)();
	if (rds_link_handle_ping(link, &hdr))
		rds_msg_put(msg);
	else if (!rds_sock_deliver(conn->laddr, msg,
				   acked_to_peer ? RDS_RECV_RESERVE : RDS_RECV_OVERFLOW))
		return RDS_WHY_OVERRUN;
	rds_dedup_record(link, &hdr, digest);
	return RDS_OK;
}
EXPORT_SYMBOL_NS_GPL(rds_link_deliver, HAWSER_NS);
