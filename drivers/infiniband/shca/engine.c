// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * When a QP works. Whatever gives it something to do only notes that; the doing is
 * a turn, in which the QP sends what it can, up to a budget. A process's doorbell
 * takes the turn at once. All else kicks the QP, whose turn then comes in a
 * softirq, in the order that sched.c decides.
 */
#include "shca.h"

void shca_qp_raise(struct shca_qp *qp, enum ib_event_type type)
{
	set_bit(type, &qp->events);
	shca_qp_kick(qp);
}

/* The next turn flushes the queues. */
void shca_qp_fail(struct shca_qp *qp)
{
	if (qp->state == IB_QPS_ERR)
		return;
	WRITE_ONCE(qp->state, IB_QPS_ERR);
	qp->draining = false;
	qp->tell_last_wqe = true;
	shca_qp_drop_kept(qp);
	shca_qp_kick(qp);
}

static enum hrtimer_restart shca_alarm_ring(struct hrtimer *timer)
{
	struct shca_qp *qp = container_of(timer, struct shca_qp, timer);

	WRITE_ONCE(qp->rang, true);
	shca_qp_kick(qp);
	return HRTIMER_NORESTART;
}

static void shca_alarm_check(struct shca_qp *qp)
{
	ktime_t now;

	if (!READ_ONCE(qp->rang))
		return;
	WRITE_ONCE(qp->rang, false);
	qp->alarm = 0;
	now = ktime_get();
	if (qp->pause <= now)
		qp->pause = 0;
	if (shca_qp_may_send(qp))
		shca_req_expire(qp, now);
}

/* The timer is never moved later or cancelled: ringing for nothing now and then is cheaper. */
static void shca_alarm_set(struct shca_qp *qp)
{
	ktime_t next = min_not_zero(qp->pause, qp->pressure.throttle_deadline);

	if (shca_qp_may_send(qp))
		next = min_not_zero(next, shca_req_alarm(qp));
	if (!next || (qp->alarm && qp->alarm <= next))
		return;
	qp->alarm = next;
	hrtimer_start(&qp->timer, next, HRTIMER_MODE_ABS);
}

/* Each half of the QP has a budget and room of its own, so that neither starves the other. */
static void shca_half_begin(struct shca_tx *tx, int room)
{
	tx->budget = SHCA_BUDGET;
	tx->absent = false;
	tx->ceiling = room > 0 ? shca_pressure_queued(tx->qp) + room : 0;
}

static int shca_step(struct shca_tx *tx)
{
	struct shca_qp *qp = tx->qp;
	int left, room;

	shca_alarm_check(qp);
	if (qp->state == IB_QPS_RESET)
		return 0;
	room = shca_pressure_room(qp);
	shca_half_begin(tx, room);
	shca_paging_resume(tx);
	if (qp->state == IB_QPS_ERR)
		shca_rq_flush(qp, &tx->budget);
	else if (shca_qp_may_receive(qp))
		shca_resp_send(tx);

	left = tx->budget;
	shca_half_begin(tx, room);
	if (shca_qp_may_send(qp))
		shca_req_send(tx);
	if (qp->state == IB_QPS_ERR || qp->state == IB_QPS_SQE)
		shca_sq_flush(qp, &tx->budget);
	return 2 * SHCA_BUDGET - left - tx->budget;
}

static void shca_turn_end(const struct shca_tx *tx)
{
	shca_paging_turn_end(tx);
	if (tx->full)
		shca_pressure_throttle(tx->qp);
	shca_alarm_set(tx->qp);
}

static int shca_turn_alone(struct shca_qp *qp)
{
	struct shca_tx tx = { .qp = qp };
	int spent = shca_step(&tx);

	if (qp->dev->link->finish)
		qp->dev->link->finish(&tx);
	shca_turn_end(&tx);
	return spent;
}

/* Two QPs of one adapter take turns until neither has anything to say. */
static int shca_turn_together(struct shca_qp *qp, struct shca_qp *peer)
{
	struct shca_tx ours = { .qp = qp, .peer = peer }, theirs = { .qp = peer, .peer = qp };
	int round, spent = 0;

	do {
		round = shca_step(&ours);
		round += shca_step(&theirs);
		spent += round;
	} while (round && spent < SHCA_BUDGET);
	shca_turn_end(&ours);
	shca_turn_end(&theirs);
	return spent;
}

static bool shca_talks_to(const struct shca_qp *qp, const struct shca_qp *peer)
{
	return qp->state >= IB_QPS_RTR && qp->attr.dest_qpn == peer->entry.number &&
	       shca_path_is_local(qp->dev, &qp->attr.path);
}

/* A QP that waits for a page gets packets as from the wire, so that its peer's timer runs. */
static bool shca_is_free_to_pair(const struct shca_qp *qp)
{
	return !shca_qp_is_paging(qp) && shca_loopback_is_idle(qp);
}

static bool shca_are_paired(const struct shca_qp *a, const struct shca_qp *b)
{
	return shca_talks_to(a, b) && shca_talks_to(b, a) && a->transport == b->transport &&
	       a->attr.mtu_shift == b->attr.mtu_shift && shca_port_passes(a->dev, false) &&
	       shca_is_free_to_pair(a) && shca_is_free_to_pair(b);
}

static struct shca_qp *shca_likely_peer(struct shca_qp *qp)
{
	struct shca_qp *peer;

	/* Only a guess, since it is made without the lock. */
	if (qp->transport == SHCA_UD || !data_race(shca_path_is_local(qp->dev, &qp->attr.path)))
		return NULL;
	peer = shca_qp_find(qp->dev, READ_ONCE(qp->attr.dest_qpn));
	return peer == qp ? NULL : peer;
}

/* Returns the budget spent. From SHCA_BUDGET on, there may be more to do. */
static int shca_turn(struct shca_qp *qp)
{
	struct shca_qp *peer;
	int spent;

	guard(rcu)();
	peer = shca_likely_peer(qp);
	if (!peer) {
		spin_lock(&qp->lock);
		spent = shca_turn_alone(qp);
		spin_unlock(&qp->lock);
		return spent;
	}
	spin_lock(&min(qp, peer)->lock);
	spin_lock_nested(&max(qp, peer)->lock, SINGLE_DEPTH_NESTING);
	spent = shca_are_paired(qp, peer) ? shca_turn_together(qp, peer) : shca_turn_alone(qp);
	spin_unlock(&max(qp, peer)->lock);
	spin_unlock(&min(qp, peer)->lock);
	return spent;
}

/* Take a turn now. Interrupts must be on. */
void shca_qp_run(struct shca_qp *qp)
{
	local_bh_disable();
	if (shca_turn(qp) >= SHCA_BUDGET)
		shca_qp_kick(qp);
	local_bh_enable();
}

static void shca_qp_tell(struct shca_qp *qp)
{
	unsigned long events = xchg(&qp->events, 0), type;
	struct ib_event event = { .device = &qp->dev->ib, .element.qp = qp->ib };

	for_each_set_bit(type, &events, BITS_PER_LONG) {
		event.event = type;
		if (qp->ib->event_handler)
			qp->ib->event_handler(&event, qp->ib->qp_context);
	}
}

/* A kicked QP's turn. Returns as shca_turn() does, with the local packets that it delivered. */
int shca_qp_serve(struct shca_qp *qp)
{
	int spent = shca_turn(qp);

	spent += shca_loopback_deliver(qp);
	if (READ_ONCE(qp->events))
		shca_qp_tell(qp);
	return spent;
}

void shca_engine_init(struct shca_qp *qp)
{
	spin_lock_init(&qp->lock);
	__skb_queue_head_init(&qp->loopback);
	hrtimer_setup(&qp->timer, shca_alarm_ring, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
}

/* The QP is in the RESET state, in which no turn sets the timer. */
void shca_engine_stop(struct shca_qp *qp)
{
	hrtimer_cancel(&qp->timer);
	shca_sched_stop(qp);
	/* These sends have completed. */
	local_bh_disable();
	shca_loopback_deliver(qp);
	local_bh_enable();
}
