// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Send buffer accounting. A message counts against its socket's SO_SNDBUF from sendmsg() until it
 * is acknowledged, cancelled or orphaned.
 */
#include "msg.h"
#include "sndbuf.h"
#include "socket.h"
#include "stats.h"
#include "wire.h"

/* Empty messages and pings also count against RDS_MAX_QUEUED. */
static bool rds_sndbuf_counts_msg(const struct rds_msg *msg)
{
	return !msg->hdr.length || msg->hdr.dst_port == RDS_PORT_PING;
}

/* Charges @msg if the buffer is not yet full, so the last message may exceed the limit. */
static bool rds_sndbuf_charge(struct rds_sock *rs, struct rds_msg *msg)
{
	bool fits;

	spin_lock_bh(&rs->lock);
	fits = rds_sock_has_room(rs);
	if (fits) {
		WRITE_ONCE(rs->snd_bytes, rs->snd_bytes + msg->hdr.length);
		WRITE_ONCE(rs->snd_count, rs->snd_count + rds_sndbuf_counts_msg(msg));
		msg->sndbuf_half_full = rs->snd_bytes >= rds_send_limit(rs) / 2;
		msg->needs_ack = !rds_sock_has_room(rs);
	}
	spin_unlock_bh(&rs->lock);
	return fits;
}

/* Uncharges @msg, and wakes the writers if the buffer was full. Takes rs->lock. */
void rds_sndbuf_uncharge(struct rds_sock *rs, const struct rds_msg *msg)
{
	bool was_full;

	scoped_guard(spinlock_bh, &rs->lock) {
		was_full = !rds_sock_has_room(rs);
		WRITE_ONCE(rs->snd_bytes, rs->snd_bytes - msg->hdr.length);
		WRITE_ONCE(rs->snd_count, rs->snd_count - rds_sndbuf_counts_msg(msg));
	}
	if (was_full)
		rs->sk.sk_write_space(&rs->sk);
}

/* Charges @msg, waiting up to SO_SNDTIMEO for space unless @nonblock. */
int rds_sndbuf_wait(struct rds_sock *rs, struct rds_msg *msg, bool nonblock)
{
	long left;

	if (rds_sndbuf_charge(rs, msg))
		return 0;
	rds_count(send_queue_full);
	if (nonblock)
		return -EAGAIN;
	left = wait_event_interruptible_timeout(*sk_sleep(&rs->sk), rds_sndbuf_charge(rs, msg),
						sock_sndtimeo(&rs->sk, false));
	return left > 0 ? 0 : left ?: -ETIMEDOUT;
}
