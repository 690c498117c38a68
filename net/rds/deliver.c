// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* From a link to a socket's queue. */
#include <linux/sched/clock.h>

#include "rds.h"

static bool rds_sock_is_full(const struct rds_sock *rs, enum rds_insist insist)
{
	return insist != RDS_REGARDLESS && rs->received_size >= insist * rds_sock_capacity(rs);
}

static void rds_sock_enqueue(struct rds_sock *rs, struct rds_msg *msg)
{
	msg->stamp = sock_flag(&rs->sk, SOCK_RCVTSTAMP) ? ktime_get_real() : 0;
	msg->times[2] = msg->times[0] ? local_clock() : 0;
	list_add_tail(&msg->node, &rs->received);
	rs->received_bytes += msg->head.length;
	rs->received_size += rds_msg_size(msg);
	rds_count(recv_queued);
	rds_count_by(recv_bytes_added_to_sock, msg->head.length);
	if (msg->head.used_key)
		rds_mr_used(rs, msg->head.used_key);
	rds_cong_review(rs);
}

/* Under RCU; @host may be NULL. Returns whether it has taken over @msg, perhaps to drop it. */
bool rds_sock_deliver(struct rds_host *host, struct rds_msg *msg, enum rds_insist insist)
{
	struct rds_sock *rs = host ? xa_load(&host->ports, msg->head.dst_port) : NULL;
	bool dead;

	if (!rs) {
		rds_count(recv_drop_no_sock);
		rds_msg_put(msg);
		return true;
	}
	msg->times[1] = msg->times[0] ? local_clock() : 0;
	scoped_guard(spinlock_bh, &rs->lock) {
		dead = rs->dead;
		if (rds_sock_is_full(rs, insist))
			return false;
		if (!dead)
			rds_sock_enqueue(rs, msg);
	}
	if (dead) {
		rds_count(recv_drop_dead_sock);
		rds_msg_put(msg);
	} else {
		rs->sk.sk_data_ready(&rs->sk);
	}
	return true;
}

/* Deal with a ping, a heartbeat or a greeting; returns whether it is one. */
static bool rds_conn_answers(struct rds_conn *conn, const struct rds_head *head)
{
	if (head->dst_port != RDS_PORT_PING)
		return head->dst_port == RDS_PORT_GREETING && head->src_port == RDS_PORT_PING;
	if (head->src_port == RDS_PORT_PING)
		return true;
	if (head->src_port != RDS_PORT_GREETING && !rds_setting(ping_enable))
		return false;
	rds_count(recv_ping);
	rds_queue_pong(conn, head);
	return true;
}

/**
 * rds_link_deliver() - pass on a message that is whole
 * @link: one that has been started, or is being closed
 * @msg: from rds_msg_arriving()
 * @last_chance: the peer will not send it again
 *
 * Any number but a resent one's is believed, which is how a restarted peer is accepted.
 *
 * Context: one call at a time for each link, without its lock; not from an interrupt.
 * Return: RDS_OK, having taken over @msg, which may be acknowledged; or RDS_WHY_OVERRUN.
 */
enum rds_reason rds_link_deliver(struct rds_link *link, struct rds_msg *msg, bool last_chance)
{
	struct rds_conn *conn = link->conn;
	u64 sequence = msg->head.sequence;

	if (msg->head.flags & RDS_FLAG_MAP) {
		rds_cong_heard(conn, msg);
		return RDS_OK;
	}
	if (msg->head.flags & RDS_FLAG_RETRANSMITTED && sequence < conn->rx_next) {
		rds_count(recv_drop_old_seq);
		rds_msg_put(msg);
		return RDS_OK;
	}

	msg->from = (struct rds_addr) { conn->key.peer, conn->key.scope, msg->head.src_port };
	guard(rcu)();
	if (rds_conn_answers(conn, &msg->head))
		rds_msg_put(msg);
	else if (!rds_sock_deliver(conn->host, msg,
				   last_chance ? RDS_UP_TO_DOUBLE : RDS_UP_TO_CAPACITY))
		return RDS_WHY_OVERRUN;
	WRITE_ONCE(conn->rx_next, sequence + 1);
	return RDS_OK;
}
EXPORT_SYMBOL_NS_GPL(rds_link_deliver, HAWSER);
