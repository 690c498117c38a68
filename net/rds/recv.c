// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * recvmsg(), and the draining of a closing socket's queues.
 *
 * Other contexts only append to a socket's queues. So the reader that holds rs->recv_mutex can
 * use the first entry of each queue without holding rs->lock.
 */
#include <linux/rds.h>
#include <linux/sched/clock.h>

#include "addr.h"
#include "cong.h"
#include "deliver.h"
#include "msg.h"
#include "notifier.h"
#include "recv.h"
#include "socket.h"
#include "stats.h"

static struct list_head *rds_first_entry(struct rds_sock *rs, struct list_head *queue)
{
	struct list_head *first;

	if (list_empty(queue))
		return NULL;
	spin_lock_bh(&rs->lock);
	first = queue->next;
	spin_unlock_bh(&rs->lock);
	return first;
}

static struct rds_notifier *rds_first_notifier(struct rds_sock *rs, struct list_head *queue)
{
	struct list_head *first = rds_first_entry(rs, queue);

	return first ? list_entry(first, struct rds_notifier, node) : NULL;
}

static void rds_notifier_dequeue(struct rds_notifier *notifier)
{
	scoped_guard(spinlock_bh, &notifier->rs->lock)
		list_del(&notifier->node);
	rds_notifier_free(notifier);
}

static bool rds_has_room_for(const struct msghdr *mh, size_t size)
{
	return mh->msg_control && mh->msg_controllen >= CMSG_SPACE(size);
}

/* Reports as many notifiers as fit in the control buffer. Returns -EINVAL if none fits. */
static int rds_recv_notifiers(struct rds_sock *rs, struct msghdr *mh)
{
	struct rds_rdma_notify notify;
	struct rds_notifier *notifier;
	int err = -EINVAL;

	memset(&notify, 0, sizeof(notify));
	while (rds_has_room_for(mh, sizeof(notify)) &&
	       (notifier = rds_first_notifier(rs, &rs->notify_queue))) {
		notify.user_token = notifier->token;
		notify.status = notifier->status;
		err = put_cmsg(mh, SOL_RDS, RDS_CMSG_RDMA_STATUS, sizeof(notify), &notify);
		if (err)
			break;
		rds_notifier_dequeue(notifier);
	}
	return err;
}

/* Reports up to RDS_MAX_ZCOOKIES completed zero-copy sends. Returns whether it reported any. */
static bool rds_recv_zcookies(struct rds_sock *rs, struct msghdr *mh)
{
	struct rds_zcopy_cookies freed = {};
	struct rds_notifier *notifier;

	if (list_empty(&rs->zcookie_queue) || !rds_has_room_for(mh, sizeof(freed)))
		return false;
	scoped_guard(spinlock_bh, &rs->lock)
		list_for_each_entry(notifier, &rs->zcookie_queue, node) {
			freed.cookies[freed.num++] = notifier->token;
			if (freed.num == RDS_MAX_ZCOOKIES)
				break;
		}
	if (put_cmsg(mh, SOL_RDS, RDS_CMSG_ZCOPY_COMPLETION, sizeof(freed), &freed))
		return false;
	while (freed.num--)
		rds_notifier_dequeue(rds_first_notifier(rs, &rs->zcookie_queue));
	return true;
}

static int rds_recv_timestamp(struct rds_sock *rs, struct msghdr *mh, ktime_t stamp)
{
	struct __kernel_old_timeval old = ns_to_kernel_old_timeval(stamp);
	struct __kernel_sock_timeval new = { old.tv_sec, old.tv_usec };

	if (sock_flag(&rs->sk, SOCK_TSTAMP_NEW))
		return put_cmsg(mh, SOL_SOCKET, SO_TIMESTAMP_NEW, sizeof(new), &new);
	return put_cmsg(mh, SOL_SOCKET, SO_TIMESTAMP_OLD, sizeof(old), &old);
}

/* Reports the latencies of @msg. They are 0 if it arrived before any socket asked for them. */
static int rds_recv_rx_trace(struct rds_sock *rs, struct msghdr *mh, const struct rds_msg *msg)
{
	u64 times[] = { msg->times[0], msg->times[1], msg->times[2], local_clock() };
	struct rds_cmsg_rx_trace trace;
	u8 i;

	memset(&trace, 0, sizeof(trace));
	trace.rx_traces = READ_ONCE(rs->traces.rx_traces);
	for (i = 0; i < trace.rx_traces; i++) {
		u8 point = READ_ONCE(rs->traces.rx_trace_pos[i]);

		trace.rx_trace_pos[i] = point;
		trace.rx_trace[i] = times[0] ? times[point + 1] - times[point] : 0;
	}
	return put_cmsg(mh, SOL_RDS, RDS_CMSG_RXPATH_LATENCY, sizeof(trace), &trace);
}

static int rds_recv_cmsgs(struct rds_sock *rs, struct msghdr *mh, struct rds_msg *msg)
{
	int err = 0;

	if (msg->hdr.rdma_cookie)
		err = put_cmsg(mh, SOL_RDS, RDS_CMSG_RDMA_DEST, sizeof(u64), &msg->hdr.rdma_cookie);
	if (!err && msg->stamp && sock_flag(&rs->sk, SOCK_RCVTSTAMP))
		err = rds_recv_timestamp(rs, mh, msg->stamp);
	if (!err && READ_ONCE(rs->traces.rx_traces))
		err = rds_recv_rx_trace(rs, mh, msg);
	if (!err)
		rds_recv_zcookies(rs, mh);
	return err;
}

/* Copies @msg to the user. After -EFAULT or with MSG_PEEK, it stays on the queue. */
static int rds_recv_message(struct rds_sock *rs, struct msghdr *mh, struct rds_msg *msg, int flags)
{
	u32 length = msg->hdr.length, wanted = min_t(size_t, length, msg_data_left(mh));
	u32 copied = 0, chunk;
	struct bio_vec *vec;

	for (vec = msg->vecs; copied < wanted; vec++, copied += chunk) {
		chunk = min(vec->bv_len, wanted - copied);
		if (copy_to_iter(bvec_virt(vec), chunk, &mh->msg_iter) != chunk)
			return -EFAULT;
	}
	if (rds_recv_cmsgs(rs, mh, msg))
		return -EFAULT;
	if (copied < length)
		mh->msg_flags |= MSG_TRUNC;
	if (mh->msg_name)
		mh->msg_namelen = rds_sockaddr_build(mh->msg_name, &msg->from.ip, msg->from.scope,
						     msg->from.port);
	rds_count_by(copy_to_user, copied);
	rds_count(recv_delivered);
	WRITE_ONCE(rs->has_read, true);
	if (!(flags & MSG_PEEK))
		rds_sock_dequeue(rs, msg);
	return flags & MSG_TRUNC ? length : copied;
}

/* Returns notifiers first, then a congestion update, then a message; -EAGAIN if there is none. */
static int rds_recv_once(struct rds_sock *rs, struct msghdr *mh, int flags)
{
	struct list_head *first;
	u64 cleared;

	if (!list_empty(&rs->notify_queue))
		return rds_recv_notifiers(rs, mh);
	cleared = READ_ONCE(rs->cong_monitor) ? rds_cong_take_notify(rs) : 0;
	if (cleared)
		return put_cmsg(mh, SOL_RDS, RDS_CMSG_CONG_UPDATE, sizeof(cleared), &cleared);
	first = rds_first_entry(rs, &rs->recv_queue);
	if (first)
		return rds_recv_message(rs, mh, list_entry(first, struct rds_msg, node), flags);
	return flags & MSG_DONTWAIT && rds_recv_zcookies(rs, mh) ? 0 : -EAGAIN;
}

/* Whether a blocking read has something to return. Zero-copy cookies alone do not count. */
bool rds_sock_is_readable(struct rds_sock *rs)
{
	return !list_empty(&rs->recv_queue) || !list_empty(&rs->notify_queue) ||
	       (READ_ONCE(rs->cong_monitor) && READ_ONCE(rs->cong_notify));
}

/* Process context. Waits with no lock held, and then reads under rs->recv_mutex. */
int rds_recvmsg(struct socket *sock, struct msghdr *mh, size_t size, int flags)
{
	struct rds_sock *rs = to_rds_sock(sock->sk);
	long left = sock_rcvtimeo(&rs->sk, false);
	int result;

	if (flags & MSG_OOB)
		return 0;
	if (flags & MSG_ERRQUEUE)
		return -EAGAIN;
	for (;;) {
		if (!(flags & MSG_DONTWAIT))
			left = wait_event_interruptible_timeout(*sk_sleep(&rs->sk),
								rds_sock_is_readable(rs), left);
		if (left <= 0 && !(flags & MSG_DONTWAIT))
			return left ?: -ETIMEDOUT;
		if (mutex_lock_interruptible(&rs->recv_mutex))
			return -ERESTARTSYS;
		result = rds_recv_once(rs, mh, flags);
		mutex_unlock(&rs->recv_mutex);
		if (result != -EAGAIN || flags & MSG_DONTWAIT)
			return result;
	}
}

/* Stops delivery to a closing socket, clears its congestion and frees all that is unread. */
void rds_recv_close(struct rds_sock *rs)
{
	struct rds_notifier *notifier;

	scoped_guard(spinlock_bh, &rs->lock) {
		rs->dead = true;
		rds_cong_update_port(rs);
	}
	while (!list_empty(&rs->recv_queue)) {
		rds_sock_dequeue(rs, list_first_entry(&rs->recv_queue, struct rds_msg, node));
		cond_resched();
	}
	while ((notifier = rds_first_notifier(rs, &rs->notify_queue) ?:
			   rds_first_notifier(rs, &rs->zcookie_queue)))
		rds_notifier_dequeue(notifier);
}
