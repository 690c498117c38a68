// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The tx pass, which is the only place where a QP sends. Everything else only records what is
 * pending. In a pass, the responder and then the requester each send up to 64 packets, and a QP
 * in an error state flushes its queues. A process's doorbell, modify_qp and an urgent ACK or
 * NAK run a pass at once. All else schedules the QP, and poll.c runs the pass in a softirq.
 *
 * Each QP has one hrtimer, which is set for the earliest of four deadlines:
 *
 *	req.ack_deadline                 the retransmission timeout (RTO)
 *	req.rnr_deadline                 the end of the wait after an RNR NAK
 *	paused_until                     the end of a backoff after a refused packet
 *	backpressure.throttle_deadline   the longest that a UD QP stays throttled
 *
 * The timer only schedules the QP. The pass finds out which deadline has passed.
 */
#include "backpressure.h"
#include "device.h"
#include "path.h"
#include "pfault.h"
#include "qp.h"
#include "req.h"
#include "resp.h"
#include "rq.h"
#include "rx.h"
#include "sched.h"
#include "sq.h"
#include "table.h"
#include "tx.h"
#include "wire.h"

/* Runs in a hard interrupt, so it takes no QP lock. */
static enum hrtimer_restart shca_qp_timer(struct hrtimer *timer)
{
	struct shca_qp *qp = container_of(timer, struct shca_qp, timer);

	WRITE_ONCE(qp->timer_fired, true);
	shca_qp_schedule(qp);
	return HRTIMER_NORESTART;
}

static void shca_qp_check_timer(struct shca_qp *qp)
{
	ktime_t now;

	if (!READ_ONCE(qp->timer_fired))
		return;
	WRITE_ONCE(qp->timer_fired, false);
	qp->timer_expires = 0;
	now = ktime_get();
	if (qp->paused_until <= now)
		qp->paused_until = 0;
	if (shca_qp_may_send(qp))
		shca_req_check_timeout(qp, now);
}

/*
 * Set the timer for the earliest deadline. It is never moved later or cancelled: an occasional
 * needless tx pass costs less than reprogramming it for every ACK.
 */
static void shca_qp_arm_timer(struct shca_qp *qp)
{
	ktime_t next = min_not_zero(qp->paused_until, qp->backpressure.throttle_deadline);

	if (shca_qp_may_send(qp))
		next = min_not_zero(next, shca_req_next_deadline(qp));
	if (!next || (qp->timer_expires && qp->timer_expires <= next))
		return;
	qp->timer_expires = next;
	hrtimer_start(&qp->timer, next, HRTIMER_MODE_ABS);
}

/*
 * The responder and the requester each get their own budget of packets, and @room bytes of send
 * buffer, so that neither starves the other.
 */
static void shca_tx_reset_budget(struct shca_tx *tx, int room)
{
	tx->budget = SHCA_TX_BUDGET;
	tx->page_fault = false;
	tx->wmem_limit = room > 0 ? shca_qp_wmem(tx->qp) + room : 0;
}

/* Run the responder and then the requester once. Returns the budget that they spent. */
static int shca_tx_round(struct shca_tx *tx)
{
	struct shca_qp *qp = tx->qp;
	int left, room;

	if (shca_qp_is_frozen(qp))
		return 0;
	shca_qp_check_timer(qp);
	if (qp->state == IB_QPS_RESET)
		return 0;
	room = shca_backpressure_room(qp);
	shca_tx_reset_budget(tx, room);
	shca_pfault_backlog_run(tx);
	if (qp->state == IB_QPS_ERR)
		shca_rq_flush(qp, &tx->budget);
	else if (shca_qp_may_receive(qp))
		shca_resp_tx(tx);

	left = tx->budget;
	shca_tx_reset_budget(tx, room);
	if (shca_qp_may_send(qp))
		shca_req_tx(tx);
	if (qp->state == IB_QPS_ERR || qp->state == IB_QPS_SQE)
		shca_sq_flush(qp, &tx->budget);
	return 2 * SHCA_TX_BUDGET - left - tx->budget;
}

static void shca_tx_pass_end(const struct shca_tx *tx)
{
	shca_pfault_end_pass(tx);
	if (tx->out_of_wmem)
		shca_backpressure_throttle(tx->qp);
	shca_qp_arm_timer(tx->qp);
}

static int shca_tx_pass_single(struct shca_qp *qp)
{
	struct shca_tx tx = { .qp = qp };
	int spent = shca_tx_round(&tx);

	if (qp->dev->link->end_pass)
		qp->dev->link->end_pass(&tx);
	shca_tx_pass_end(&tx);
	return spent;
}

/* Run two connected QPs of one adapter alternately, until both are idle or the budget is spent. */
static int shca_tx_pass_paired(struct shca_qp *qp, struct shca_qp *peer)
{
	struct shca_tx ours = { .qp = qp, .peer = peer }, theirs = { .qp = peer, .peer = qp };
	int round, spent = 0;

	do {
		round = shca_tx_round(&ours);
		round += shca_tx_round(&theirs);
		spent += round;
	} while (round && spent < SHCA_TX_BUDGET);
	shca_tx_pass_end(&ours);
	shca_tx_pass_end(&theirs);
	return spent;
}

static bool shca_qp_is_connected_to(const struct shca_qp *qp, const struct shca_qp *peer)
{
	return qp->state >= IB_QPS_RTR && qp->attr.dest_qpn == peer->entry.number &&
	       shca_path_is_local(qp->port, &qp->attr.path);
}

/*
 * A QP in a page fault gets its packets through the loopback queue, as if from the wire, so that
 * its peer's RTO applies.
 */
static bool shca_qp_can_pair(const struct shca_qp *qp)
{
	return !shca_qp_in_pfault(qp) && shca_loopback_is_idle(qp);
}

static bool shca_qps_are_paired(const struct shca_qp *a, const struct shca_qp *b)
{
	return a->port == b->port && shca_qp_is_connected_to(a, b) &&
	       shca_qp_is_connected_to(b, a) && a->transport == b->transport &&
	       a->attr.mtu_shift == b->attr.mtu_shift && shca_port_can_send(a->port, false) &&
	       shca_qp_can_pair(a) && shca_qp_can_pair(b);
}

/* The QP on this adapter that @qp seems to be connected to, or NULL. */
static struct shca_qp *shca_qp_local_peer(struct shca_qp *qp)
{
	struct shca_qp *peer;

	/* No lock is held yet. shca_qps_are_paired() checks again under both locks. */
	if (qp->transport == SHCA_UD || !data_race(shca_path_is_local(qp->port, &qp->attr.path)))
		return NULL;
	peer = shca_qp_lookup(qp->port, READ_ONCE(qp->attr.dest_qpn));
	return peer == qp ? NULL : peer;
}

/*
 * Send what the QP has pending. Returns the budget spent. If that is SHCA_TX_BUDGET or more, the
 * caller must arrange another pass.
 *
 * Context: Bottom halves are off, and no lock is held. Takes qp->lock, and a local peer's too.
 */
int shca_tx_pass(struct shca_qp *qp)
{
	struct shca_qp *peer;
	int spent;

	guard(rcu)();
	peer = shca_qp_local_peer(qp);
	if (!peer) {
		spin_lock(&qp->lock);
		spent = shca_tx_pass_single(qp);
		spin_unlock(&qp->lock);
		return spent;
	}
	spin_lock(&min(qp, peer)->lock);
	spin_lock_nested(&max(qp, peer)->lock, SINGLE_DEPTH_NESTING);
	spent = shca_qps_are_paired(qp, peer) ? shca_tx_pass_paired(qp, peer) :
						shca_tx_pass_single(qp);
	spin_unlock(&max(qp, peer)->lock);
	spin_unlock(&min(qp, peer)->lock);
	return spent;
}

/*
 * Run a tx pass now, and schedule the QP if work is left. Interrupts must be on, and no lock
 * held.
 */
void shca_qp_tx_now(struct shca_qp *qp)
{
	local_bh_disable();
	if (shca_tx_pass(qp) >= SHCA_TX_BUDGET)
		shca_qp_schedule(qp);
	local_bh_enable();
}

/* Initialise a new QP's lock, loopback queue and timer. */
void shca_tx_pass_init(struct shca_qp *qp)
{
	spin_lock_init(&qp->lock);
	__skb_queue_head_init(&qp->loopback);
	hrtimer_setup(&qp->timer, shca_qp_timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
}
