// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Writes messages to a link's socket and reads them from it. A message counts as acknowledged
 * once the peer's TCP has acknowledged its last byte.
 *
 * The link's work item reads, and so does rds_tcp_close() after that is cancelled. The work item or
 * a process in sendmsg() writes, whichever has claimed the link.
 */
#include <linux/wait_bit.h>

#include "../link.h"
#include "../msg.h"
#include "../stats.h"
#include "../sysctl.h"
#include "../wire.h"
#include "link.h"
#include "stream.h"

#define RDS_HEADER_SIZE	sizeof(struct rds_header)
#define RDS_READ_AHEAD	SZ_64K
/* A process writes at most this many messages, which may be other users'. */
#define RDS_DIRECT_BUDGET	4

static u32 rds_tcp_budget(void)
{
	return max(rds_setting(send_batch_count), 1);
}

static bool rds_cursor_is_complete(const struct rds_tcp_cursor *cursor)
{
	return cursor->msg && cursor->done == RDS_HEADER_SIZE + cursor->msg->hdr.length;
}

/* Points @iter at the rest of the header or, once that is done, at the rest of the payload. */
static void rds_cursor_iter(struct rds_tcp_cursor *cursor, struct iov_iter *iter,
			    struct kvec *header, int direction)
{
	*header = (struct kvec) { &cursor->header, RDS_HEADER_SIZE };
	if (cursor->done < RDS_HEADER_SIZE) {
		iov_iter_kvec(iter, direction, header, 1, RDS_HEADER_SIZE);
		iov_iter_advance(iter, cursor->done);
	} else {
		rds_msg_iter(cursor->msg, iter, direction);
		iov_iter_advance(iter, cursor->done - RDS_HEADER_SIZE);
	}
}

/*
 * Once a header is complete, allocates its message, with pages for about the next 64 KiB. The
 * first header also confirms that the peer's RDS has accepted the socket. Before that, the peer's
 * TCP may acknowledge data that nobody will read.
 */
static enum rds_reason rds_tcp_rx_prepare(struct rds_tcp_link *tl, gfp_t gfp)
{
	struct rds_tcp_cursor *rx = &tl->rx;
	enum rds_reason reason;
	struct rds_hdr_info hdr;

	if (!rx->msg) {
		reason = rds_header_parse(&hdr, &rx->header);
		if (reason)
			return reason;
		if (tl->link.unconfirmed)
			rds_link_confirm(&tl->link);
		rx->msg = rds_msg_alloc_rx(&hdr, gfp);
	}
	if (!rx->msg || rds_msg_add_pages(rx->msg, rx->done + RDS_READ_AHEAD, gfp))
		return RDS_WHY_NO_RESOURCE;
	return RDS_OK;
}

/*
 * Whether the received message must wait for path 0.
 *
 * A peer sends on path 0 until the handshake, and on the other paths once our TCP has
 * acknowledged all of that. Each path has its own work item. So another path's first message
 * waits until path 0 has delivered all that its TCP had received when that message arrived.
 */
static bool rds_tcp_would_reorder(struct rds_tcp_link *tl)
{
	struct rds_link *link;
	bool behind;

	if (!tl->barrier || tl->rx.msg->hdr.src_port <= RDS_PORT_HANDSHAKE)
		return false;
	spin_lock_bh(tl->link.lock);
	behind = rds_link_other_is_closing(&tl->link);
	link = rds_link_of_path_0(&tl->link);
	if (!behind && link && link != &tl->link) {
		struct rds_tcp_link *first = to_tcp_link(link);

		tl->barrier = min(tl->barrier, READ_ONCE(tcp_sk(first->sock->sk)->bytes_received));
		behind = READ_ONCE(first->consumed) < tl->barrier;
	}
	spin_unlock_bh(tl->link.lock);
	if (!behind)
		tl->barrier = 0;
	return behind;
}

/* A closing link cannot retry later, so it waits here for as long as path 0 makes progress. */
static void rds_tcp_wait_for_path_0(struct rds_tcp_link *tl)
{
	struct rds_tcp_link *first;
	u64 consumed;

	while (tl->link.path && rds_tcp_would_reorder(tl)) {
		/* The link stays valid: only the worker closes links, and it is our caller. */
		scoped_guard(spinlock_bh, tl->link.lock)
			first = to_tcp_link(rds_link_of_path_0(&tl->link) ?: &tl->link);
		if (first == tl)
			return;
		consumed = READ_ONCE(first->consumed);
		rds_tcp_schedule(&first->work);
		flush_delayed_work(&first->work);
		/* Wait for its callback too, which may be the reader. */
		lock_sock(first->sock->sk);
		release_sock(first->sock->sk);
		if (READ_ONCE(first->consumed) == consumed)
			tl->barrier = 0;
	}
}

static enum rds_reason rds_tcp_deliver(struct rds_tcp_link *tl, bool closing)
{
	enum rds_reason reason;

	if (closing)
		rds_tcp_wait_for_path_0(tl);
	else if (rds_tcp_would_reorder(tl))
		return RDS_WHY_BUSY;
	reason = rds_link_deliver(&tl->link, tl->rx.msg, closing);
	if (reason && !closing)
		return reason;
	if (reason) {
		rds_count_drop(&tl->link.key, reason);
		rds_msg_put(tl->rx.msg);
	}
	tl->rx.msg = NULL;
	WRITE_ONCE(tl->rx.done, 0);
	return RDS_OK;
}

static bool rds_tcp_read(struct rds_tcp_link *tl)
{
	struct msghdr mh = {};
	struct kvec header;
	int got;

	WRITE_ONCE(tl->consumed, tl->read);
	rds_cursor_iter(&tl->rx, &mh.msg_iter, &header, ITER_DEST);
	got = sock_recvmsg(tl->sock, &mh, MSG_DONTWAIT);
	if (got <= 0)
		return false;
	tl->read += got;
	WRITE_ONCE(tl->rx.done, tl->rx.done + got);
	WRITE_ONCE(tl->link.last_activity, jiffies);
	return true;
}

/*
 * Reads and delivers up to send_batch_count messages. If memory is short, the destination socket
 * is full or path 0 is behind, the data stays in the TCP socket for a retry. With @closing, this
 * reads everything and drops what cannot be delivered.
 */
void rds_tcp_receive(struct rds_tcp_link *tl, bool closing)
{
	gfp_t gfp = GFP_KERNEL | (closing ? __GFP_NOFAIL : __GFP_NOWARN);
	u32 budget = rds_tcp_budget();
	enum rds_reason reason = RDS_OK;

	while (!tl->framing_lost && !reason) {
		if (tl->rx.done >= RDS_HEADER_SIZE)
			reason = rds_tcp_rx_prepare(tl, gfp);
		if (reason)
			break;
		if (!rds_cursor_is_complete(&tl->rx)) {
			if (!rds_tcp_read(tl))
				return;
			continue;
		}
		reason = rds_tcp_deliver(tl, closing);
		if (!closing && !reason && !--budget) {
			rds_tcp_schedule(&tl->work);
			return;
		}
		cond_resched();
	}
	if (reason == RDS_WHY_NO_RESOURCE || reason == RDS_WHY_OVERRUN || reason == RDS_WHY_BUSY) {
		rds_count(recv_delayed_retry);
		if (!closing)
			rds_tcp_schedule_retry(&tl->work);
	} else if (reason) {
		tl->framing_lost = true;
		rds_link_fail(&tl->link, reason);
	}
}

/*
 * Reports the bytes that the peer's TCP has acknowledged. We never send a FIN, so all of them are
 * our data. Process or softirq context; takes the link's lock.
 */
void rds_tcp_process_acks(struct rds_tcp_link *tl)
{
	const struct tcp_sock *tp = tcp_sk(tl->sock->sk);
	u32 snd_una;

	/* Pairs with rds_tcp_start(). */
	if (!smp_load_acquire(&tl->started) || READ_ONCE(tl->link.unconfirmed) ||
	    READ_ONCE(tp->snd_una) == READ_ONCE(tl->snd_una))
		return;
	spin_lock_bh(tl->link.lock);
	snd_una = READ_ONCE(tp->snd_una);
	tl->acked += snd_una - tl->snd_una;
	WRITE_ONCE(tl->snd_una, snd_una);
	WRITE_ONCE(tl->link.last_activity, jiffies);
	rds_link_acked(&tl->link, tl->acked);
	spin_unlock_bh(tl->link.lock);
}

/* Takes the next message from the queue. It will end the stream. Needs the link's lock. */
static struct rds_msg *rds_tcp_take_msg(struct rds_tcp_link *tl, struct rds_header *header)
{
	struct rds_msg *msg = rds_link_next_msg(&tl->link);

	if (msg) {
		tl->taken += RDS_HEADER_SIZE + msg->hdr.length;
		msg->ack_mark = tl->taken;
		rds_header_build(header, &msg->hdr);
	}
	return msg;
}

/* Starts the next message. With @look_ahead, also takes the one after it. */
static bool rds_tcp_next_msg(struct rds_tcp_link *tl, bool look_ahead)
{
	spin_lock_bh(tl->link.lock);
	tl->tx = tl->tx_next;
	tl->tx_next.msg = NULL;
	if (!tl->tx.msg)
		tl->tx.msg = rds_tcp_take_msg(tl, &tl->tx.header);
	if (tl->tx.msg && look_ahead)
		tl->tx_next.msg = rds_tcp_take_msg(tl, &tl->tx_next.header);
	spin_unlock_bh(tl->link.lock);
	return tl->tx.msg;
}

/* A short message is copied together with its header. Messages in a row share TCP's segments. */
static int rds_tcp_write(struct rds_tcp_link *tl)
{
	struct msghdr mh = { .msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL };
	struct rds_tcp_cursor *tx = &tl->tx;
	u32 length = tx->msg->hdr.length;
	struct kvec parts[2];

	if (tx->msg->storage == RDS_INLINE && length) {
		parts[0] = (struct kvec) { &tx->header, RDS_HEADER_SIZE };
		parts[1] = (struct kvec) { bvec_virt(tx->msg->vecs), length };
		iov_iter_kvec(&mh.msg_iter, ITER_SOURCE, parts, 2, RDS_HEADER_SIZE + length);
		iov_iter_advance(&mh.msg_iter, tx->done);
	} else {
		rds_cursor_iter(tx, &mh.msg_iter, parts, ITER_SOURCE);
		if (length)
			mh.msg_flags |= tx->done < RDS_HEADER_SIZE ? MSG_MORE : MSG_SPLICE_PAGES;
	}
	if (tl->tx_next.msg)
		mh.msg_flags |= MSG_MORE;
	/* sock_sendmsg() would let one sender's security label fail the link that all share. */
	return tl->sock->ops->sendmsg(tl->sock, &mh, msg_data_left(&mh));
}

/* Handles a write that took nothing. Returns whether to repeat it at once. */
static bool rds_tcp_write_failed(struct rds_tcp_link *tl, int err)
{
	const struct tcp_sock *tp = tcp_sk(tl->sock->sk);

	if (err != -EAGAIN && err != -ENOMEM && err != -ENOBUFS) {
		rds_link_fail(&tl->link, err == -ECONNRESET || err == -EPIPE ?
					 RDS_WHY_PEER_CLOSED : RDS_WHY_BROKEN);
		return false;
	}
	/* An ACK may have made room before the flag was set. The socket lock orders later ones. */
	if (!tl->wants_space) {
		WRITE_ONCE(tl->wants_space, true);
		return true;
	}
	rds_count(tcp_sndbuf_full);
	/* If data is in flight, its ACK schedules us. Otherwise retry on a timer. */
	if (READ_ONCE(tp->snd_una) == READ_ONCE(tp->write_seq))
		rds_tcp_schedule_retry(&tl->work);
	return false;
}

/* Writes up to @budget messages, and schedules the work item if it used them all. */
static void rds_tcp_write_msgs(struct rds_tcp_link *tl, u32 budget)
{
	struct rds_tcp_cursor *tx = &tl->tx;
	int sent;

	while (budget && (tx->msg || rds_tcp_next_msg(tl, budget > 1))) {
		sent = rds_tcp_write(tl);
		if (sent <= 0) {
			if (rds_tcp_write_failed(tl, sent))
				continue;
			return;
		}
		WRITE_ONCE(tl->wants_space, false);
		tx->done += sent;
		if (rds_cursor_is_complete(tx)) {
			rds_msg_put(tx->msg);
			tx->msg = NULL;
			budget--;
		}
	}
	if (!budget)
		rds_tcp_schedule(&tl->work);
}

/*
 * Returns whether the caller is now the only writer. If there is another, that one schedules the
 * work item when it is done. Needs the link's lock.
 */
bool rds_tcp_claim_tx(struct rds_link *link)
{
	struct rds_tcp_link *tl = to_tcp_link(link);

	lockdep_assert_held(link->lock);
	tl->tx_contended = tl->tx_claimed;
	tl->tx_claimed = true;
	return !tl->tx_contended;
}

/* Writes, and ends the caller's claim. The link may be freed as soon as its lock is released. */
static void rds_tcp_send_claimed(struct rds_tcp_link *tl, u32 budget)
{
	spinlock_t *lock = tl->link.lock;

	rds_tcp_write_msgs(tl, budget);
	spin_lock_bh(lock);
	if (tl->tx_contended)
		rds_tcp_schedule(&tl->work);
	tl->tx_claimed = false;
	wake_up_var(&tl->tx_claimed);
	spin_unlock_bh(lock);
}

/* The work item's turn to write: up to send_batch_count messages. */
void rds_tcp_send(struct rds_tcp_link *tl)
{
	scoped_guard(spinlock_bh, tl->link.lock)
		if (!rds_tcp_claim_tx(&tl->link))
			return;
	rds_tcp_send_claimed(tl, rds_tcp_budget());
}

/* The turn of a process, after rds_tcp_claim_tx(). */
void rds_tcp_send_directly(struct rds_link *link)
{
	rds_count(tcp_sent_directly);
	rds_tcp_send_claimed(to_tcp_link(link), min_t(u32, rds_tcp_budget(), RDS_DIRECT_BUDGET));
}

static bool rds_tcp_tx_is_claimed(struct rds_tcp_link *tl)
{
	bool claimed;

	spin_lock_bh(tl->link.lock);
	claimed = tl->tx_claimed;
	spin_unlock_bh(tl->link.lock);
	return claimed;
}

/* Waits for a process that is writing. The link has left its path, so no other can start. */
void rds_tcp_wait_for_writer(struct rds_tcp_link *tl)
{
	wait_var_event(&tl->tx_claimed, !rds_tcp_tx_is_claimed(tl));
}
