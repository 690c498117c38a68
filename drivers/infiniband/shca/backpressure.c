// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Transmit back-pressure. It reaches a QP in two ways, and each stops that QP alone.
 *
 * Throttling: a QP's packets are charged to its socket until the network stack frees them. At 192
 * KiB the QP stops, and it resumes when half of that has left. The socket is never bound and
 * carries no data. It exists because the whole stack knows how to account to a socket.
 *
 * Refusal: a full transmit queue drops a packet and says so. The QP backs off for 0.25 to 4 ms,
 * and then builds that packet again.
 *
 * A firewall may refuse a packet for ever, and a UD QP has other destinations than the one that
 * is stuck. So refusals, and the throttling of a UD QP, time out after 1 s (100 ms for QP0 and
 * QP1). The QP then ignores that signal for 1 s.
 *
 * The QP's lock is held, except in the init, cleanup and write_space functions.
 */
#include <net/sock.h>

#include <common/backoff.h>

#include "backpressure.h"
#include "qp.h"
#include "sched.h"
#include "stats.h"
#include "wire.h"

/* In truesize: about 120 packets of 1 KiB, or 70 MADs. ARP's queue holds 208 KiB by default. */
#define SHCA_WMEM_MAX			(192 * SZ_1K)
#define SHCA_WMEM_MAX_MAD		SZ_64K
/* A reliable QP with a large MTU may queue as many packets, which is 512 KiB at 4,096 bytes. */
#define SHCA_WMEM_RC_PACKETS		128
#define SHCA_TX_TIMEOUT_MS		1000
#define SHCA_TX_TIMEOUT_MAD_MS		100
#define SHCA_IGNORE_MS			1000
#define SHCA_BACKOFF_MIN_US		250
#define SHCA_BACKOFF_MAX_US		4000

static int shca_wmem_limit(const struct shca_qp *qp)
{
	/* shca_write_space() holds no lock, and the MTU changes only before the QP sends. */
	int bytes = SHCA_WMEM_RC_PACKETS << data_race(qp->attr.mtu_shift);

	if (shca_qp_is_reliable(qp))
		return max(SHCA_WMEM_MAX, bytes);
	return shca_qp_is_special(qp) ? SHCA_WMEM_MAX_MAD : SHCA_WMEM_MAX;
}

static bool shca_has_drained(const struct shca_qp *qp)
{
	return shca_qp_wmem(qp) <= shca_wmem_limit(qp) / 2;
}

static ktime_t shca_tx_deadline(const struct shca_qp *qp, ktime_t start)
{
	return ktime_add_ms(start,
			    shca_qp_is_special(qp) ? SHCA_TX_TIMEOUT_MAD_MS : SHCA_TX_TIMEOUT_MS);
}

/*
 * sk_write_space: schedule a throttled QP once half of its packets have left. The stack calls
 * this from any context as it frees a packet, with 1 byte of that packet still counted.
 */
static void shca_write_space(struct sock *sk)
{
	struct shca_qp *qp;

	guard(rcu)();
	qp = rcu_dereference_sk_user_data(sk);
	/* Pairs with the barrier in shca_backpressure_throttle(). */
	smp_mb();
	if (qp && READ_ONCE(qp->backpressure.throttled) &&
	    sk_wmem_alloc_get(sk) <= shca_wmem_limit(qp) / 2 + 1)
		shca_qp_schedule(qp);
}

int shca_backpressure_init(struct shca_qp *qp)
{
	int err = sock_create_kern(&init_net, AF_INET, SOCK_DGRAM, IPPROTO_UDP, &qp->socket);

	if (err)
		return err;
	qp->sk = qp->socket->sk;
	qp->saved_write_space = qp->sk->sk_write_space;
	qp->sk->sk_write_space = shca_write_space;
	rcu_assign_sk_user_data(qp->sk, qp);
	/* A fair queue cannot parse InfiniBand, so tell it that each QP is a flow. */
	if (qp->dev->is_ib)
		sk_set_txhash(qp->sk);
	return 0;
}

/*
 * Release the QP's socket. The QP is in the RESET state, in which no tx pass uses the socket.
 * Packets that are still queued hold the socket and go out, even after the module is unloaded.
 */
void shca_backpressure_cleanup(struct shca_qp *qp)
{
	WRITE_ONCE(qp->sk->sk_write_space, qp->saved_write_space);
	rcu_assign_sk_user_data(qp->sk, NULL);
	sock_release(qp->socket);
}

/*
 * Returns how many bytes of truesize the responder and the requester may each add to the network
 * stack's queues in this tx pass. The result is 0 or less if the QP must wait.
 */
int shca_backpressure_room(struct shca_qp *qp)
{
	struct shca_backpressure *bp = &qp->backpressure;

	if (bp->throttled && !shca_has_drained(qp)) {
		ktime_t now = ktime_get();

		if (!bp->throttle_deadline || now < bp->throttle_deadline)
			return 0;
		bp->unthrottled_until = ktime_add_ms(now, SHCA_IGNORE_MS);
		/* MADs are retransmitted, so we drop those that a slow queue has no room for. */
		if (shca_qp_is_special(qp))
			bp->dropping_until = bp->unthrottled_until;
	}
	WRITE_ONCE(bp->throttled, false);
	bp->throttle_deadline = 0;
	if (bp->unthrottled_until && ktime_get() < bp->unthrottled_until)
		return INT_MAX / 2;
	bp->unthrottled_until = 0;
	return shca_wmem_limit(qp) - shca_qp_wmem(qp);
}

/* Stop a QP whose tx pass has reached its limit of queued bytes, until half of them have left. */
void shca_backpressure_throttle(struct shca_qp *qp)
{
	struct shca_backpressure *bp = &qp->backpressure;

	if (bp->throttled)
		return;
	shca_count(qp->port, SHCA_TX_THROTTLED, 1);
	if (qp->transport == SHCA_UD)
		bp->throttle_deadline = shca_tx_deadline(qp, ktime_get());
	/* Pairs with the barrier in shca_write_space(), so that one side schedules the QP. */
	smp_store_mb(bp->throttled, true);
	if (shca_has_drained(qp))
		shca_qp_schedule(qp);
}

/* Exponential backoff: each pause is twice the last, and each accepted packet halves it. */
void shca_backpressure_pause(struct shca_qp *qp)
{
	struct shca_backpressure *bp = &qp->backpressure;

	bp->backoff_us = backoff_delay(bp->backoff_us, 1, SHCA_BACKOFF_MIN_US, SHCA_BACKOFF_MAX_US);
	bp->paused_at = ktime_get();
	qp->paused_until = ktime_add_us(bp->paused_at, bp->backoff_us);
}

/* Whether the QP drops refused packets, which it does for 1 s after a wait has timed out. */
bool shca_backpressure_is_dropping(const struct shca_qp *qp)
{
	return qp->backpressure.dropping_until && ktime_get() < qp->backpressure.dropping_until;
}

/* If the last wait timed out, make the next refusal start a new one, and not drop its packet. */
void shca_backpressure_stop_dropping(struct shca_qp *qp)
{
	struct shca_backpressure *bp = &qp->backpressure;

	if (!bp->dropping_until)
		return;
	bp->dropping_until = 0;
	bp->refusal_deadline = 0;
}

/*
 * The link has refused a packet. Returns true if the QP has paused and must send the packet
 * again, or false if the packet is to be dropped.
 */
bool shca_backpressure_refused(struct shca_qp *qp)
{
	struct shca_backpressure *bp = &qp->backpressure;
	ktime_t now = ktime_get();

	/* Forget refusals that are more than 1 s old. */
	if (ktime_ms_delta(now, bp->refused_at) > SHCA_IGNORE_MS) {
		bp->refusal_deadline = 0;
		if (!shca_backpressure_is_dropping(qp))
			bp->dropping_until = 0;
	}
	bp->refused_at = now;

	/* While the QP has packets queued, the queue is only full, so do not time out. */
	if (!shca_qp_is_special(qp) && shca_qp_wmem(qp)) {
		bp->refusal_deadline = 0;
	} else if (bp->dropping_until) {
		return false;
	} else if (!bp->refusal_deadline) {
		bp->refusal_deadline = shca_tx_deadline(qp, now);
	} else if (now >= bp->refusal_deadline) {
		bp->dropping_until = ktime_add_ms(now, SHCA_IGNORE_MS);
		return false;
	}
	shca_count(qp->port, SHCA_TX_REFUSED, 1);
	shca_backpressure_pause(qp);
	return true;
}

/* The link has accepted a packet: stop the refusal timeout, and halve the backoff. */
void shca_backpressure_accepted(struct shca_qp *qp)
{
	struct shca_backpressure *bp = &qp->backpressure;

	bp->refusal_deadline = 0;
	bp->backoff_us /= 2;
	if (!shca_backpressure_is_dropping(qp))
		bp->dropping_until = 0;
}

/* Whether the QP has had to pause within the last second. */
bool shca_backpressure_is_recent(struct shca_qp *qp)
{
	struct shca_backpressure *bp = &qp->backpressure;

	if (bp->paused_at && ktime_ms_delta(ktime_get(), bp->paused_at) > MSEC_PER_SEC)
		bp->paused_at = 0;
	return bp->paused_at;
}
