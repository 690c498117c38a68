// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Adds messages to a socket's receive queue and removes them, and accounts for their memory.
 * Every change to the queue updates the congestion of the socket's port, under rs->lock.
 */
#include <linux/sched/clock.h>

#include "cong.h"
#include "deliver.h"
#include "laddr.h"
#include "mr.h"
#include "msg.h"
#include "quota.h"
#include "socket.h"
#include "stats.h"
#include "sysctl.h"

/* Bytes of unread messages beyond their sockets' capacity, charged to the sockets' users. */
static DEFINE_RDS_QUOTA(rds_overflow);

/*
 * A stock peer sends all that it had queued before it got our congestion map, and stalling the
 * link for one socket would stall every socket. So a full socket still accepts @msg if its user
 * has overflow quota left. Returns whether the charge succeeded.
 */
static bool rds_sock_charge_overflow(struct rds_sock *rs, struct rds_msg *msg,
				     enum rds_recv_policy policy)
{
	unsigned long limit = rds_setting(max_recv_overflow_bytes);

	if (policy == RDS_RECV_RESERVE)
		limit += totalram_pages() / 8 * PAGE_SIZE;
	msg->overflow = !rds_quota_charge(&rds_overflow, rs->user, rds_msg_truesize(msg), limit,
					  GFP_ATOMIC | __GFP_NOWARN);
	return msg->overflow;
}

static bool rds_sock_admits(struct rds_sock *rs, struct rds_msg *msg, enum rds_recv_policy policy)
{
	return policy == RDS_RECV_UNLIMITED || rs->rcv_truesize < rds_sock_capacity(rs) ||
	       rds_sock_charge_overflow(rs, msg, policy);
}

static void rds_sock_enqueue(struct rds_sock *rs, struct rds_msg *msg)
{
	msg->stamp = sock_flag(&rs->sk, SOCK_RCVTSTAMP) ? ktime_get_real() : 0;
	msg->times[2] = msg->times[0] ? local_clock() : 0;
	list_add_tail(&msg->node, &rs->recv_queue);
	rs->rcv_bytes += msg->hdr.length;
	rs->rcv_truesize += rds_msg_truesize(msg);
	rds_count(recv_queued);
	rds_count_by(recv_bytes_added_to_sock, msg->hdr.length);
	if (msg->hdr.used_rkey)
		rds_mr_used(rs, msg->hdr.used_rkey);
	rds_cong_update_port(rs);
}

/* Removes @msg, which has been read or is discarded, from the receive queue and frees it. */
void rds_sock_dequeue(struct rds_sock *rs, struct rds_msg *msg)
{
	scoped_guard(spinlock_bh, &rs->lock) {
		list_del(&msg->node);
		rs->rcv_bytes -= msg->hdr.length;
		rs->rcv_truesize -= rds_msg_truesize(msg);
		rds_cong_update_port(rs);
	}
	if (msg->overflow)
		rds_quota_uncharge(&rds_overflow, rs->user, rds_msg_truesize(msg));
	rds_count_by(recv_bytes_freed_fromsock, msg->hdr.length);
	rds_msg_put(msg);
}

/**
 * rds_sock_deliver() - queue a message on the socket that is bound to its destination port
 * @laddr: the destination address, or NULL if nothing is bound to it
 * @msg: the message
 * @policy: the limit to apply if the socket is full
 *
 * Context: process or softirq context, under the RCU read lock. Takes rs->lock.
 * Return: true if @msg was consumed: queued, or dropped because there is no socket. False if the
 * socket is full, in which case the caller still owns @msg.
 */
bool rds_sock_deliver(struct rds_laddr *laddr, struct rds_msg *msg, enum rds_recv_policy policy)
{
	struct rds_sock *rs = laddr ? xa_load(&laddr->ports, msg->hdr.dst_port) : NULL;
	bool dead;

	if (!rs) {
		rds_count(recv_drop_no_sock);
		rds_msg_put(msg);
		return true;
	}
	msg->times[1] = msg->times[0] ? local_clock() : 0;
	scoped_guard(spinlock_bh, &rs->lock) {
		dead = rs->dead;
		if (!dead && !rds_sock_admits(rs, msg, policy))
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
