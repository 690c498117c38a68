// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Pacing and retransmission for one peer. Pure: the caller brings the lock and
 * the time, and does the sending.
 *
 * Everything rests on the peer's receive ring being a queue. An answer to one
 * message proves that all sent before it have left the ring, which opens the
 * window; and if one of those stays unanswered, it was probably lost. While
 * nothing at all is answered the peer may merely be slow, so a single probe at
 * a time is resent. An answer to a resent message may be for any copy, and is
 * always credited to the first.
 */
#include <linux/math64.h>
#include <linux/minmax.h>

#include "pace.h"

/* Past this many doublings an early resend is later than any scheduled one. */
#define CM_BACKOFF_MAX	20

static ktime_t cm_backoff(const struct cm_pace *p, unsigned int doublings)
{
	ktime_t rto = min_t(ktime_t, cm_rtt_timeout(&p->rtt, p->margin), 3600LL * NSEC_PER_SEC);

	return rto << min_t(unsigned int, p->doubt + doublings, CM_BACKOFF_MAX);
}

/* Hosts that have all overrun one listener must not all come back at the same moment. */
static ktime_t cm_hastened(const struct cm_pace *p, ktime_t wait)
{
	return wait - (wait >> 9) * p->haste;
}

static struct cm_flight *cm_first_queued(struct list_head *list)
{
	return list_first_entry_or_null(list, struct cm_flight, queue);
}

static struct cm_flight *cm_first_watched(struct list_head *list)
{
	return list_first_entry_or_null(list, struct cm_flight, watch);
}

static void cm_flight_disarm(struct cm_pace *p, struct cm_flight *f)
{
	if (timerqueue_node_queued(&f->timer))
		timerqueue_del(&p->timers, &f->timer);
}

static void cm_flight_arm(struct cm_pace *p, struct cm_flight *f)
{
	ktime_t at = f->deadline;

	cm_flight_disarm(p, f);
	if (cm_flight_sent(f) && f->retries)
		at = min(at, f->scheduled_at);
	if (f->overdue_at)
		at = min(at, f->overdue_at);
	f->timer.expires = at;
	timerqueue_add(&p->timers, &f->timer);
}

/* Cancel every send of @f that is due or suspected to become so. */
static void cm_flight_dequeue(struct cm_flight *f)
{
	list_del_init(&f->queue);
	list_del_init(&f->watch);
	f->overdue_at = 0;
}

/* Waiting does not count for as long as those ahead were being answered. */
static void cm_flight_excuse(struct cm_pace *p, struct cm_flight *f)
{
	ktime_t heard_at = f->barred ? f->lane->heard_at : p->heard_at;

	f->deadline = max(f->deadline, heard_at + f->patience);
}

static void cm_lane_leave(struct cm_pace *p, struct cm_flight *f)
{
	struct cm_lane *lane = f->lane;
	struct cm_flight *next;

	f->lane = NULL;
	if (!lane || f->barred)
		return;

	next = cm_first_queued(&lane->waiting);
	if (!next) {
		lane->open--;
		return;
	}
	cm_flight_excuse(p, next);
	next->barred = false;
	list_move_tail(&next->queue, &p->fresh);
}

void cm_lane_init(struct cm_lane *lane)
{
	*lane = (struct cm_lane) {};
	INIT_LIST_HEAD(&lane->waiting);
}

void cm_pace_init(struct cm_pace *p)
{
	*p = (struct cm_pace) {
		.window = CM_WINDOW_START,
		.threshold = CM_WINDOW_MAX,
		.tokens = CM_TOKENS_MAX,
	};
	INIT_LIST_HEAD(&p->answers);
	INIT_LIST_HEAD(&p->replies);
	INIT_LIST_HEAD(&p->fresh);
	INIT_LIST_HEAD(&p->scheduled);
	INIT_LIST_HEAD(&p->watched);
	INIT_LIST_HEAD(&p->lost);
	timerqueue_init_head(&p->timers);
}

void cm_pace_add(struct cm_pace *p, struct cm_flight *f, ktime_t now)
{
	struct list_head *list = f->kind == CM_FLIGHT_ANSWER ? &p->answers : &p->fresh;

	INIT_LIST_HEAD(&f->watch);
	timerqueue_init(&f->timer);

	if (f->reply)
		list = &p->replies;
	if (f->lane) {
		f->barred = f->lane->open == CM_LANE_MAX;
		if (f->barred)
			list = &f->lane->waiting;
		else
			f->lane->open++;
	}
	list_add_tail(&f->queue, list);

	if (f->kind == CM_FLIGHT_REQUEST) {
		f->deadline = now + f->patience;
		cm_flight_arm(p, f);
	}
}

/* Forget @f. Harmless if the pacer has already let go of it. */
void cm_pace_remove(struct cm_pace *p, struct cm_flight *f)
{
	cm_flight_dequeue(f);
	cm_flight_disarm(p, f);
	cm_lane_leave(p, f);
}

/* Send no more of @f, and hand it to the next cm_pace_expired(). */
void cm_pace_abort(struct cm_pace *p, struct cm_flight *f)
{
	cm_pace_remove(p, f);
	f->aborted = true;
	f->deadline = 0;
	cm_flight_arm(p, f);
}

void cm_pace_abort_all(struct cm_pace *p)
{
	struct timerqueue_node *node, *next;
	struct cm_flight *f;

	/* An aborted flight moves to the front, behind the walk. */
	for (node = timerqueue_getnext(&p->timers); node; node = next) {
		next = timerqueue_iterate_next(node);
		f = container_of(node, struct cm_flight, timer);
		if (!f->aborted)
			cm_pace_abort(p, f);
	}
	while ((f = cm_first_queued(&p->answers) ?: cm_first_queued(&p->fresh)))
		cm_pace_abort(p, f);
}

/* Turn a request into a goodbye, which keeps its resends only if @resend. */
void cm_pace_detach(struct cm_pace *p, struct cm_flight *f, bool resend)
{
	if (f->aborted)
		return;

	f->kind = CM_FLIGHT_GOODBYE;
	if (!resend) {
		f->eager = false;
		f->retries = 0;
		f->patience = f->interval;
	}
	if (!cm_flight_sent(f)) {
		cm_flight_disarm(p, f);
	} else if (!resend) {
		cm_flight_dequeue(f);
		f->deadline = f->sent_at + f->patience;
		cm_flight_arm(p, f);
	}
}

static void cm_pace_leak(struct cm_pace *p, ktime_t now)
{
	u64 periods;

	if (now - p->leak_since >= CM_LEAK_PERIOD) {
		periods = div64_u64(now - p->leak_since, CM_LEAK_PERIOD);
		p->drained = min(p->sent, p->drained + periods * CM_LEAK_STEP);
		p->leak_since += periods * CM_LEAK_PERIOD;
	}
	if (p->drained == p->sent)
		p->leak_since = now;
}

static struct cm_flight *cm_pace_affordable_loss(struct cm_pace *p)
{
	return p->tokens >= CM_RESEND_COST ? cm_first_watched(&p->lost) : NULL;
}

/* No wait is cut to less than a timeout that was measured. */
static ktime_t cm_probe_wait(const struct cm_pace *p, unsigned int doublings)
{
	ktime_t wait = cm_backoff(p, doublings);

	return doublings || !p->rtt.mean ? cm_hastened(p, wait) : wait;
}

/*
 * Choose the probe. The newest flight is the best, since its answer exposes
 * every loss before it; but it may be one that its consumer sits on, so the
 * oldest takes every other turn.
 */
static struct cm_flight *cm_pace_probe(struct cm_pace *p, ktime_t *due)
{
	struct cm_flight *choices[3] = { cm_first_watched(&p->lost) };
	struct cm_flight *best = NULL;
	unsigned int i;

	if (!list_empty(&p->watched)) {
		choices[1 + p->probes % 2] = list_last_entry(&p->watched, struct cm_flight, watch);
		choices[2 - p->probes % 2] = cm_first_watched(&p->watched);
	}

	*due = KTIME_MAX;
	for (i = 0; i < ARRAY_SIZE(choices); i++) {
		struct cm_flight *f = choices[i];
		ktime_t at;

		if (!f)
			continue;
		at = max(p->quiet_since, f->sent_at) +
		     cm_probe_wait(p, max_t(unsigned int, p->probes, f->resends));
		if (at < *due) {
			*due = at;
			best = f;
		}
	}
	return best;
}

/**
 * cm_pace_next() - find what to send now
 * @p: the pacer
 * @now: the time
 * @turn: why, to be passed on to cm_pace_sent()
 *
 * Return: a flight, which stays next until cm_pace_sent(), or NULL.
 */
struct cm_flight *cm_pace_next(struct cm_pace *p, ktime_t now, enum cm_turn *turn)
{
	struct cm_flight *f;
	ktime_t due;

	cm_pace_leak(p, now);

	*turn = CM_TURN_FIRST;
	f = cm_first_queued(&p->answers);
	if (f && (p->credit || p->sent - p->drained < CM_WINDOW_MAX))
		return f;

	f = cm_first_queued(&p->replies);
	if (f && p->sent - p->drained < p->window + CM_REPLY_ROOM)
		return f;

	if (p->sent - p->drained < p->window) {
		f = cm_pace_affordable_loss(p);
		if (f) {
			*turn = CM_TURN_LOST;
			return f;
		}
		f = cm_first_queued(&p->scheduled);
		if (f) {
			*turn = CM_TURN_SCHEDULED;
			return f;
		}
		f = cm_first_queued(&p->fresh);
		if (f)
			return f;
	}

	*turn = CM_TURN_PROBE;
	f = cm_pace_probe(p, &due);
	return due <= now ? f : NULL;
}

static void cm_pace_first_send(struct cm_pace *p, struct cm_flight *f, ktime_t now)
{
	f->first_seq = p->sent;
	f->scheduled_at = now + (f->eager ? cm_hastened(p, f->interval) : f->interval);
	if (f->kind == CM_FLIGHT_GOODBYE)
		f->deadline = now + f->patience;
	else
		cm_flight_excuse(p, f);

	if (!list_empty(&p->watched) || !list_empty(&p->lost))
		return;
	p->probes = 0;
	if (now - p->heard_at > CM_SLOW_RTT_LIFE && cm_backoff(p, 0) > CM_UNKNOWN_RTO) {
		p->rtt = (struct cm_rtt) {};
		p->doubt = 0;
	}
}

/* Halve the window, once for all that was out when the loss was seen. */
static void cm_pace_back_off(struct cm_pace *p, const struct cm_flight *f)
{
	if (f->last_seq <= p->recovery)
		return;
	p->recovery = p->sent;
	p->window = max_t(unsigned int, p->window / 2, CM_WINDOW_MIN);
	p->threshold = p->window;
}

/* Account for a copy of @f that went out of turn, because the peer asked again. */
void cm_pace_repeated(struct cm_pace *p, struct cm_flight *f)
{
	p->resends++;
	if (f->resends < CM_BACKOFF_MAX)
		f->resends++;
}

/* Record that @f has been posted. An answer then belongs to the caller again. */
void cm_pace_sent(struct cm_pace *p, struct cm_flight *f, enum cm_turn turn, ktime_t now)
{
	cm_flight_dequeue(f);
	if (f->kind == CM_FLIGHT_ANSWER && p->credit) {
		p->credit--;
		return;
	}

	/* What a leak lets out must not put off the ping that could open the window. */
	if (p->sent++ == p->drained && !p->pings)
		p->ping_since = now;
	if (f->kind == CM_FLIGHT_ANSWER)
		return;

	if (turn == CM_TURN_FIRST)
		cm_pace_first_send(p, f, now);
	else
		cm_pace_repeated(p, f);

	if (turn == CM_TURN_LOST) {
		p->tokens -= CM_RESEND_COST;
		cm_pace_back_off(p, f);
	} else if (turn == CM_TURN_PROBE) {
		p->probes++;
		p->quiet_since = now;
	}

	p->awaited = p->sent;
	f->last_seq = p->sent;
	f->sent_at = now;
	if (f->eager && cm_backoff(p, f->resends) < f->interval)
		list_add_tail(&f->watch, &p->watched);
	cm_flight_arm(p, f);
}

/* The first flight that only the window holds back, once cm_pace_next() has none. */
static struct cm_flight *cm_pace_blocked(struct cm_pace *p)
{
	return cm_first_queued(&p->answers) ?: cm_first_queued(&p->replies) ?:
	       cm_first_queued(&p->fresh) ?: cm_first_queued(&p->scheduled) ?:
	       cm_pace_affordable_loss(p);
}

static ktime_t cm_pace_ping_due(const struct cm_pace *p)
{
	/* If the window is full of answers, nothing else will ever open it. */
	if (!p->pings && p->awaited <= p->drained)
		return p->ping_since;
	return p->ping_since + min_t(ktime_t, cm_backoff(p, p->pings), CM_PING_WAIT_MAX);
}

/**
 * cm_pace_ping() - decide whether to ask a blocking peer how far it has got
 * @p: the pacer, for which cm_pace_next() has nothing
 * @now: the time
 * @cookie: what the pong must echo
 *
 * Return: the flight along whose path to send a ping, which now counts as sent; or NULL.
 */
struct cm_flight *cm_pace_ping(struct cm_pace *p, ktime_t now, u32 *cookie)
{
	struct cm_flight *f = cm_pace_blocked(p);

	if (!f || now < cm_pace_ping_due(p))
		return NULL;

	/* Paths to one peer can differ, as after a failover: try the newest every other time. */
	if (p->pings % 2 == 0 && !list_empty(&p->fresh))
		f = list_last_entry(&p->fresh, struct cm_flight, queue);

	p->pings++;
	p->ping_since = now;
	p->ping_seq = ++p->sent;
	*cookie = p->ping_seq;
	return f;
}

/* Run the flights' timers, and return the next flight to have expired, removed. */
struct cm_flight *cm_pace_expired(struct cm_pace *p, ktime_t now)
{
	struct timerqueue_node *node;

	while ((node = timerqueue_getnext(&p->timers)) && node->expires <= now) {
		struct cm_flight *f = container_of(node, struct cm_flight, timer);

		if (!cm_flight_sent(f) && !f->aborted)
			cm_flight_excuse(p, f);
		if (f->deadline <= now) {
			cm_pace_remove(p, f);
			return f;
		}

		if (f->overdue_at && f->overdue_at <= now) {
			f->overdue_at = 0;
			list_add_tail(&f->watch, &p->lost);
		}
		if (cm_flight_sent(f) && f->retries && f->scheduled_at <= now) {
			f->retries--;
			f->scheduled_at += f->interval;
			f->matured = true;
			if (list_empty(&f->queue))
				list_add_tail(&f->queue, &p->scheduled);
		}
		cm_flight_arm(p, f);
	}
	return NULL;
}

/* When there is next something to do, if no message comes or goes; or KTIME_MAX. */
ktime_t cm_pace_wake(struct cm_pace *p)
{
	struct timerqueue_node *node = timerqueue_getnext(&p->timers);
	ktime_t at;

	cm_pace_probe(p, &at);
	if (node)
		at = min(at, node->expires);
	if (cm_pace_blocked(p)) {
		at = min(at, cm_pace_ping_due(p));
		at = min_t(ktime_t, at, p->leak_since + CM_LEAK_PERIOD);
	}
	return at;
}

/* The peer sent something that calls for an answer, and so has room for one. */
void cm_pace_asked(struct cm_pace *p)
{
	if (p->credit < CM_CREDIT_MAX)
		p->credit++;
}

/* The peer has taken send number @seq off its ring. */
static void cm_pace_heard(struct cm_pace *p, u64 seq, ktime_t now)
{
	p->heard_at = now;
	if (seq <= p->drained && !p->pings)
		return;

	p->drained = max(p->drained, seq);
	p->leak_since = now;
	p->ping_since = now;
	p->pings = 0;
}

static void cm_pace_grow(struct cm_pace *p)
{
	if (p->window == CM_WINDOW_MAX)
		return;
	if (p->window < p->threshold || ++p->growth >= p->window) {
		p->growth = 0;
		p->window++;
	}
}

/*
 * An answer to a resent message gives no sample. The peer may have become slower
 * than the timeout, though, which therefore doubles until there is one.
 */
static void cm_pace_learn(struct cm_pace *p, const struct cm_flight *f, ktime_t now)
{
	ktime_t sample = now - f->sent_at;

	if (f->resends) {
		p->losses++;
		if (f->first_seq > p->doubted && p->doubt < CM_BACKOFF_MAX) {
			p->doubted = p->sent;
			p->doubt++;
		}
		return;
	}
	/* One consumer's delay must not become every other's timeout. */
	if (p->rtt.mean)
		sample = min(sample, cm_backoff(p, 1));
	cm_rtt_sample(&p->rtt, sample);
	p->doubt = 0;
}

/* @f has had its final answer; remove it. */
void cm_pace_answered(struct cm_pace *p, struct cm_flight *f, ktime_t now)
{
	struct cm_flight *older;

	if (cm_flight_sent(f) && f->lane)
		f->lane->heard_at = now;
	cm_pace_remove(p, f);
	if (!cm_flight_sent(f))
		return;

	/* What follows an MRA, or waits on a consumer that was not asked, is no round trip. */
	if (!f->slow && f->kind != CM_FLIGHT_GOODBYE)
		cm_pace_learn(p, f, now);

	cm_pace_heard(p, f->first_seq, now);
	cm_pace_grow(p);
	p->tokens = min_t(unsigned int, p->tokens + 1, CM_TOKENS_MAX);
	p->probes = 0;
	p->quiet_since = now;

	/* Consumers may answer out of order, so the overtaken get their full time. */
	while ((older = cm_first_watched(&p->watched)) && older->last_seq < f->first_seq) {
		list_del_init(&older->watch);
		older->overdue_at = older->sent_at + cm_backoff(p, older->resends);
		cm_flight_arm(p, older);
	}
}

/**
 * cm_pace_held() - take an MRA for a flight
 * @p: the pacer
 * @f: the flight, which has arrived but whose consumer is slow
 * @wait: how long the peer asks for
 * @now: the time
 *
 * The specification stretches every remaining try to @wait. An MRA that only
 * an early resend drew leaves the schedule alone, though: otherwise a peer
 * that died a moment later would be waited for many times longer than on
 * stock. The first scheduled resend draws another, which counts in full.
 */
void cm_pace_held(struct cm_pace *p, struct cm_flight *f, ktime_t wait, ktime_t now)
{
	if (!cm_flight_sent(f) || f->aborted)
		return;

	if (f->lane)
		f->lane->heard_at = now;
	cm_lane_leave(p, f);
	cm_pace_heard(p, f->first_seq, now);
	cm_flight_dequeue(f);
	f->eager = false;

	if (!f->firm && !f->held) {
		f->held = !f->resends || f->matured;
		if (f->held) {
			/* The resend that an earlier MRA could not hold back was not a try. */
			f->retries += f->slow;
			f->interval = wait;
			f->scheduled_at = now + wait;
			f->deadline = now + wait * (f->retries + 1);
		} else if (!f->slow) {
			f->deadline = max(f->deadline, now + wait);
		}
	}
	f->slow = true;
	cm_flight_arm(p, f);
}

/* Take the answer to a ping. Returns false if @cookie is not a recent one. */
bool cm_pace_pong(struct cm_pace *p, u32 cookie, ktime_t now)
{
	u32 age = (u32)p->ping_seq - cookie;

	if (age >= p->ping_seq || age > U16_MAX)
		return false;

	/* No consumer is involved in a pong, so any other sample is better. */
	if (!age && p->pings && !p->rtt.mean)
		cm_rtt_sample(&p->rtt, now - p->ping_since);
	cm_pace_heard(p, p->ping_seq - age, now);
	cm_pace_grow(p);
	return true;
}
