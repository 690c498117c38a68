// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Congestion control and retransmit timing for one peer. This file is pure: the caller holds
 * the peer's lock, passes in the time and posts the MADs.
 *
 * The CM protocol has no acknowledgments, so the pacer infers them. The peer's QP1 receive
 * queue is first in, first out: a response to one message shows that all messages sent before
 * it have left that queue. As in TCP, that opens the congestion window, and an earlier message
 * that is still without a response after its RTO is retransmitted as lost. While no response
 * comes at all the peer may only be slow, so one message at a time is retransmitted, as a
 * probe. A response to a retransmitted message could be for any of its copies; it acknowledges
 * only the first, and gives no RTT sample (Karn's algorithm).
 *
 * When the window is full and no response opens it, the pacer sends a ping, which any CM
 * responds to without its consumer. Pings, pongs and probes bypass the window, and time alone
 * opens the window of a peer that responds to none of them. Progress therefore never depends on
 * a queued message.
 *
 * The specification's retry schedule, a fixed interval and a retry count, runs beside all this
 * and decides when a message has failed.
 */
#include <linux/math64.h>
#include <linux/minmax.h>

#include <common/backoff.h>

#include "pace.h"

/* Limit on the doublings of an RTO. It keeps sums of times from overflowing. */
#define CM_BACKOFF_MAX	20

/* The peer's RTO with its current backoff, doubled @doublings more times. */
static ktime_t cm_pace_rto(const struct cm_pace *p, unsigned int doublings)
{
	ktime_t rto = min_t(ktime_t, cm_rtt_rto(&p->rtt, p->margin), 3600LL * NSEC_PER_SEC);

	doublings = min_t(unsigned int, p->backoff + doublings, CM_BACKOFF_MAX);
	return backoff_delay(rto, doublings, 0, KTIME_MAX);
}

/*
 * How long to wait for a pong: twice the smallest RTT plus the margin, doubled @doublings
 * times, and CM_SILENCE_TIME at most. A pong involves no consumer, so SRTT would overestimate
 * it.
 */
static ktime_t cm_ping_timeout(const struct cm_pace *p, unsigned int doublings)
{
	ktime_t timeout = p->rtt.min_rtt ? 2 * p->rtt.min_rtt + p->margin : CM_SILENCE_TIME;

	return backoff_delay(timeout, doublings, 0, CM_SILENCE_TIME);
}

/* Take 0 to 50% off @wait, so that hosts that overran one listener do not retransmit together. */
static ktime_t cm_jittered(const struct cm_pace *p, ktime_t wait)
{
	return wait - (wait >> 9) * p->jitter;
}

/* Whether a loss has halved the window within the last CM_LOSS_MEMORY sends. */
static bool cm_pace_is_lossy(const struct cm_pace *p)
{
	return p->recover && p->sent - p->recover < CM_LOSS_MEMORY;
}

/*
 * The lower bound on the RTO of @e: twice the peak for a REQ or SIDR REQ, doubled for each
 * retransmit. A stock listener forgets a request once it has sent a REJ or a SIDR REP, so it
 * reports a duplicate that crosses that response as a new request. A Hawser listener does not, and
 * there the bound only saves spurious retransmits, which matter less than losses on a lossy path.
 */
static ktime_t cm_entry_min_rto(const struct cm_pace *p, const struct cm_pace_entry *e)
{
	if (!e->is_connect || (e->to_hawser && cm_pace_is_lossy(p)))
		return 0;
	return backoff_delay(2 * p->max_response_time, e->retransmits, 0, KTIME_MAX);
}

static ktime_t cm_entry_rto(const struct cm_pace *p, const struct cm_pace_entry *e)
{
	return max(cm_pace_rto(p, e->retransmits), cm_entry_min_rto(p, e));
}

/* The RTO that a new REQ would have, for debugfs. */
ktime_t cm_pace_connect_rto(const struct cm_pace *p)
{
	return cm_entry_rto(p, &(struct cm_pace_entry) { .is_connect = true });
}

static struct cm_pace_entry *cm_first_queued(struct list_head *list)
{
	return list_first_entry_or_null(list, struct cm_pace_entry, node);
}

static struct cm_pace_entry *cm_first_rtx(struct list_head *list)
{
	return list_first_entry_or_null(list, struct cm_pace_entry, rtx_node);
}

static void cm_entry_disarm(struct cm_pace *p, struct cm_pace_entry *e)
{
	if (timerqueue_node_queued(&e->timer))
		timerqueue_del(&p->timers, &e->timer);
}

static void cm_entry_arm(struct cm_pace *p, struct cm_pace_entry *e)
{
	ktime_t at = e->deadline;

	cm_entry_disarm(p, e);
	if (cm_entry_sent(e) && e->retries)
		at = min(at, e->scheduled_at);
	if (e->rto_at)
		at = min(at, e->rto_at);
	e->timer.expires = at;
	timerqueue_add(&p->timers, &e->timer);
}

/* Take @e off the send queues and the retransmit queue, and cancel its RTO. */
static void cm_entry_dequeue(struct cm_pace_entry *e)
{
	list_del_init(&e->node);
	list_del_init(&e->rtx_node);
	e->rto_at = 0;
}

/*
 * Extend a queued request's deadline while the peer keeps responding. If the request waits for
 * its service's limit, only that service's responses count.
 */
static void cm_entry_extend_deadline(struct cm_pace *p, struct cm_pace_entry *e)
{
	bool at_limit = e->queue && e->queue->outstanding >= e->queue->limit;

	e->deadline = max(e->deadline,
			  (at_limit ? e->queue->last_response : p->last_response) + e->timeout);
}

/* Keep @queue in the round robin exactly while it has an entry that may be sent. */
static void cm_queue_update(struct cm_pace *p, struct cm_service_queue *queue)
{
	if (list_empty(&queue->waiting) || queue->outstanding >= queue->limit)
		list_del_init(&queue->node);
	else if (list_empty(&queue->node))
		list_add_tail(&queue->node, &p->queues);
}

static struct cm_service_queue *cm_queue_of(struct cm_pace *p, struct cm_pace_entry *e)
{
	return e->queue ?: &p->teardown[e->lane];
}

/* Stop counting @e against its service's limit. The caller has dequeued it. */
static void cm_queue_remove(struct cm_pace *p, struct cm_pace_entry *e)
{
	if (e->queue && cm_entry_sent(e))
		e->queue->outstanding--;
	cm_queue_update(p, cm_queue_of(p, e));
	e->queue = NULL;
}

void cm_queue_init(struct cm_service_queue *queue, unsigned int limit)
{
	*queue = (struct cm_service_queue) { .limit = limit };
	INIT_LIST_HEAD(&queue->waiting);
	INIT_LIST_HEAD(&queue->node);
}

void cm_pace_init(struct cm_pace *p)
{
	unsigned int lane;

	*p = (struct cm_pace) {
		.max_response_time = CM_PEAK_INIT,
		.cwnd = CM_CWND_INIT,
		.ssthresh = CM_CWND_MAX,
		.tokens = CM_TOKENS_MAX,
	};
	INIT_LIST_HEAD(&p->urgent);
	INIT_LIST_HEAD(&p->responses);
	INIT_LIST_HEAD(&p->queues);
	for (lane = 0; lane < CM_TEARDOWN_LANES; lane++)
		cm_queue_init(&p->teardown[lane], UINT_MAX);
	INIT_LIST_HEAD(&p->scheduled);
	INIT_LIST_HEAD(&p->rtx_queue);
	INIT_LIST_HEAD(&p->lost);
	timerqueue_init_head(&p->timers);
}

static bool cm_cwnd_is_open(const struct cm_pace *p)
{
	return p->sent - p->acked < p->cwnd;
}

/*
 * Whether a new entry of @queue may be sent ahead of everything that is queued. It may if its
 * service has nothing queued or outstanding. If the service is silent, one entry in each ping
 * timeout may.
 */
static bool cm_queue_may_bypass(struct cm_pace *p, struct cm_service_queue *queue, ktime_t now)
{
	if (!queue->outstanding && list_empty(&queue->waiting)) {
		queue->last_response = now;
		return true;
	}
	if (now - queue->last_response < CM_SILENCE_TIME ||
	    now - queue->last_bypass < cm_ping_timeout(p, 0))
		return false;
	queue->last_bypass = now;
	return true;
}

/*
 * Whether the new entry @e bypasses the window and all queues. If it does, it has used a credit
 * or, when the window is full, one slot of the reserve.
 */
static bool cm_entry_try_bypass(struct cm_pace *p, struct cm_pace_entry *e, ktime_t now)
{
	if (!list_empty(&p->urgent))
		return false;
	if (e->kind == CM_ENTRY_RESPONSE && cm_pace_has_credit(p)) {
		cm_pace_use_credit(p);
		e->credited = true;
		return true;
	}
	if (!e->queue || !cm_queue_may_bypass(p, e->queue, now) || p->reserved == CM_CWND_RESERVE)
		return false;
	p->reserved += !cm_cwnd_is_open(p);
	/* The new connect must not inherit the probe backoff of older messages. */
	p->probes = 0;
	return true;
}

static void cm_entry_enqueue(struct cm_pace *p, struct cm_pace_entry *e, bool may_bypass,
			     ktime_t now)
{
	if (may_bypass && cm_entry_try_bypass(p, e, now)) {
		list_add_tail(&e->node, &p->urgent);
	} else if (e->kind == CM_ENTRY_RESPONSE && !e->is_teardown) {
		list_add_tail(&e->node, &p->responses);
	} else {
		list_add_tail(&e->node, &cm_queue_of(p, e)->waiting);
		cm_queue_update(p, cm_queue_of(p, e));
	}
}

/* The teardown queue for a service's DREQ. Services share one only while none is empty. */
u8 cm_pace_choose_lane(struct cm_pace *p, u32 service_hash)
{
	int lane, empty = -1;

	for (lane = 0; lane < CM_TEARDOWN_LANES; lane++) {
		if (p->lane_service[lane] == service_hash)
			return lane;
		if (list_empty(&p->teardown[lane].waiting))
			empty = lane;
	}
	if (empty < 0)
		return service_hash % CM_TEARDOWN_LANES;
	p->lane_service[empty] = service_hash;
	return empty;
}

/**
 * cm_pace_add() - queue a new entry
 * @p: the pacer
 * @e: the entry
 * @delay: wait for a doubled ping timeout before queueing @e, so that the peer can first act on
 *	a teardown message that cm_pace_expedite() has moved
 * @now: the current time
 */
void cm_pace_add(struct cm_pace *p, struct cm_pace_entry *e, bool delay, ktime_t now)
{
	INIT_LIST_HEAD(&e->node);
	INIT_LIST_HEAD(&e->rtx_node);
	timerqueue_init(&e->timer);

	if (delay)
		e->rto_at = now + cm_ping_timeout(p, 1);
	else
		cm_entry_enqueue(p, e, true, now);

	if (e->kind == CM_ENTRY_DETACHED)
		e->timeout = min_t(ktime_t, e->timeout, CM_DETACHED_TIMEOUT);
	if (e->kind == CM_ENTRY_REQUEST) {
		e->deadline = now + e->timeout;
		cm_entry_arm(p, e);
	}
}

/* Move @e, an unsent teardown message, ahead of all service queues. */
void cm_pace_expedite(struct cm_pace *p, struct cm_pace_entry *e)
{
	if (list_empty(&e->node) || e->credited)
		return;
	list_move_tail(&e->node, &p->responses);
	cm_queue_update(p, cm_queue_of(p, e));
}

/* Remove @e from the pacer. Does nothing if it has been removed already. */
void cm_pace_remove(struct cm_pace *p, struct cm_pace_entry *e)
{
	cm_entry_dequeue(e);
	cm_entry_disarm(p, e);
	cm_queue_remove(p, e);
}

/* Stop sending @e, and make the next cm_pace_expired() return it. */
void cm_pace_abort(struct cm_pace *p, struct cm_pace_entry *e)
{
	cm_pace_remove(p, e);
	e->aborted = true;
	e->deadline = 0;
	cm_entry_arm(p, e);
}

/* The next first transmission among those that wait for the window. */
static struct cm_pace_entry *cm_pace_next_unsent(struct cm_pace *p)
{
	struct cm_service_queue *queue = list_first_entry_or_null(&p->queues,
								  struct cm_service_queue, node);

	return cm_first_queued(&p->responses) ?: queue ? cm_first_queued(&queue->waiting) : NULL;
}

void cm_pace_abort_all(struct cm_pace *p)
{
	struct timerqueue_node *node, *next;
	struct cm_pace_entry *e;

	/* An aborted entry's timer moves to the front, where the loop has already been. */
	for (node = timerqueue_getnext(&p->timers); node; node = next) {
		next = timerqueue_iterate_next(node);
		e = container_of(node, struct cm_pace_entry, timer);
		if (!e->aborted)
			cm_pace_abort(p, e);
	}
	while ((e = cm_first_queued(&p->urgent) ?: cm_pace_next_unsent(p)))
		cm_pace_abort(p, e);
}

/* The id of the DREQ @e is destroyed. Unless @retransmit is set, @e gets no more retries. */
void cm_pace_detach(struct cm_pace *p, struct cm_pace_entry *e, bool retransmit, ktime_t now)
{
	if (e->aborted)
		return;

	e->kind = CM_ENTRY_DETACHED;
	e->timeout = min_t(ktime_t, retransmit ? e->timeout : e->interval, CM_DETACHED_TIMEOUT);
	if (!retransmit) {
		e->fast_retransmit = false;
		e->retries = 0;
	}
	if (!cm_entry_sent(e)) {
		cm_entry_disarm(p, e);
		return;
	}
	if (!retransmit)
		cm_entry_dequeue(e);
	e->deadline = min(e->deadline, (retransmit ? now : e->sent_at) + e->timeout);
	cm_entry_arm(p, e);
}

/*
 * Open the window of a silent peer: each CM_SILENCE_TIME without an acknowledgment counts
 * CM_AGING_STEP sends as acknowledged, and frees one slot of the reserve.
 */
static void cm_pace_age_window(struct cm_pace *p, ktime_t now)
{
	u64 periods;

	if (now - p->aging_since >= CM_SILENCE_TIME) {
		periods = div64_u64(now - p->aging_since, CM_SILENCE_TIME);
		p->acked = min(p->sent, p->acked + periods * CM_AGING_STEP);
		p->reserved -= min_t(u64, p->reserved, periods);
		p->aging_since += periods * CM_SILENCE_TIME;
	}
	if (p->acked == p->sent)
		p->aging_since = now;
	if (cm_cwnd_is_open(p))
		p->reserved = 0;
}

/* The first lost entry, if there are enough tokens to retransmit it. */
static struct cm_pace_entry *cm_pace_next_lost(struct cm_pace *p)
{
	return p->tokens >= CM_RETRANSMIT_COST ? cm_first_rtx(&p->lost) : NULL;
}

/* The next retransmit among those that wait for the window; lost entries come first. */
static struct cm_pace_entry *cm_pace_next_retransmit(struct cm_pace *p, enum cm_send_reason *reason)
{
	struct cm_pace_entry *lost = cm_pace_next_lost(p);

	*reason = lost ? CM_SEND_LOST : CM_SEND_SCHEDULED;
	return lost ?: cm_first_queued(&p->scheduled);
}

/* Only a doubled RTO or the initial RTO gets jitter, so no probe comes before a measured RTO. */
static ktime_t cm_probe_timeout(const struct cm_pace *p, unsigned int doublings)
{
	ktime_t wait = cm_pace_rto(p, doublings);

	return doublings || !p->rtt.srtt ? cm_jittered(p, wait) : wait;
}

/* Make @e the @best probe if its time comes before @expires. */
static void cm_probe_consider(const struct cm_pace *p, struct cm_pace_entry *e,
			      struct cm_pace_entry **best, ktime_t *expires)
{
	ktime_t at = max(p->probe_since, e->sent_at) +
		     cm_probe_timeout(p, max_t(unsigned int, p->probes, e->retransmits));

	at = max(at, e->sent_at + cm_entry_min_rto(p, e));
	if (at < *expires) {
		*expires = at;
		*best = e;
	}
}

/*
 * Choose the entry to retransmit as the next probe, and set @expires to the time for that. The
 * newest entry is the best probe, because its response exposes every earlier loss. But its
 * consumer may be slow, so ties go to the newest and the oldest in turn. A lost entry wins a
 * tie with both.
 */
static struct cm_pace_entry *cm_pace_next_probe(struct cm_pace *p, ktime_t *expires)
{
	struct cm_pace_entry *best = NULL, *newest, *oldest = cm_first_rtx(&p->rtx_queue);

	*expires = KTIME_MAX;
	if (!list_empty(&p->lost))
		cm_probe_consider(p, cm_first_rtx(&p->lost), &best, expires);
	if (!oldest)
		return best;

	newest = list_last_entry(&p->rtx_queue, struct cm_pace_entry, rtx_node);
	cm_probe_consider(p, p->probes % 2 ? oldest : newest, &best, expires);
	if (newest != oldest)
		cm_probe_consider(p, p->probes % 2 ? newest : oldest, &best, expires);
	return best;
}

/**
 * cm_pace_next() - choose what to send now
 * @p: the pacer
 * @now: the current time
 * @reason: set to why the entry is sent; pass it to cm_pace_sent()
 *
 * Return: an entry, which stays queued until cm_pace_sent(); or NULL.
 */
struct cm_pace_entry *cm_pace_next(struct cm_pace *p, ktime_t now, enum cm_send_reason *reason)
{
	struct cm_pace_entry *e, *unsent = cm_pace_next_unsent(p);
	ktime_t expires;

	cm_pace_age_window(p, now);

	*reason = CM_SEND_FIRST;
	e = cm_first_queued(&p->urgent);
	if (e)
		return e;

	/* Alternate between retransmits and first transmissions. */
	if (cm_cwnd_is_open(p) && !(unsent && p->last_was_retransmit)) {
		e = cm_pace_next_retransmit(p, reason);
		if (e)
			return e;
	}
	*reason = CM_SEND_FIRST;
	if (unsent && (cm_cwnd_is_open(p) || p->unpaced))
		return unsent;

	*reason = CM_SEND_PROBE;
	e = cm_pace_next_probe(p, &expires);
	return expires <= now ? e : NULL;
}

/*
 * Start the retry schedule of @e. If no other entry can be fast retransmitted, also reset the
 * probe backoff, and discard a large RTO that is out of date.
 */
static void cm_pace_first_send(struct cm_pace *p, struct cm_pace_entry *e, ktime_t now)
{
	e->first_seq = p->sent;
	e->first_sent_at = now;
	e->scheduled_at = now + (e->fast_retransmit ? cm_jittered(p, e->interval) : e->interval);
	if (e->kind == CM_ENTRY_DETACHED)
		e->deadline = now + e->timeout;
	else
		cm_entry_extend_deadline(p, e);
	if (e->queue)
		e->queue->outstanding++;

	if (!list_empty(&p->rtx_queue) || !list_empty(&p->lost))
		return;
	p->probes = 0;
	if (cm_pace_is_unresponsive(p, now) && cm_pace_rto(p, 0) > CM_INITIAL_RTO) {
		p->rtt = (struct cm_rtt) {};
		p->backoff = 0;
	}
}

/* @e was lost. Halve the window, but only once for each window of sends. */
static void cm_pace_halve_cwnd(struct cm_pace *p, const struct cm_pace_entry *e)
{
	if (e->last_seq <= p->recover)
		return;
	p->recover = p->sent;
	p->cwnd = max_t(unsigned int, p->cwnd / 2, CM_CWND_MIN);
	p->ssthresh = p->cwnd;
}

/* Turn off fast retransmit for the entries in the retransmit queue and the lost list. */
void cm_pace_stop_probing(struct cm_pace *p)
{
	struct cm_pace_entry *e;

	while ((e = cm_first_rtx(&p->rtx_queue) ?: cm_first_rtx(&p->lost))) {
		list_del_init(&e->rtx_node);
		e->fast_retransmit = false;
	}
}

/* Count a retransmit of @e. tx.c calls this for one that a duplicate from the peer caused. */
void cm_pace_count_retransmit(struct cm_pace *p, struct cm_pace_entry *e)
{
	p->retransmits++;
	if (e->retransmits < CM_BACKOFF_MAX)
		e->retransmits++;
}

/* Record that @e has been posted. The pacer is then done with a CM_ENTRY_RESPONSE. */
void cm_pace_sent(struct cm_pace *p, struct cm_pace_entry *e, enum cm_send_reason reason,
		  ktime_t now)
{
	struct cm_service_queue *queue = cm_queue_of(p, e);
	bool was_head = e == cm_first_queued(&queue->waiting);

	cm_entry_dequeue(e);
	if (e->credited)
		return;

	p->last_was_retransmit = reason != CM_SEND_FIRST;
	if (reason == CM_SEND_FIRST && p->unpaced && !cm_cwnd_is_open(p)) {
		p->unpaced--;
		p->acked++;
	}
	/* While the peer is silent, a few more sends are let out. They must not delay the ping. */
	if (p->sent++ == p->acked && !p->pings)
		p->ping_since = now;

	if (reason != CM_SEND_FIRST)
		cm_pace_count_retransmit(p, e);
	else if (e->kind != CM_ENTRY_RESPONSE)
		cm_pace_first_send(p, e, now);
	if (was_head)
		list_del_init(&queue->node);
	cm_queue_update(p, queue);
	if (e->kind == CM_ENTRY_RESPONSE)
		return;

	if (reason == CM_SEND_LOST) {
		p->tokens -= CM_RETRANSMIT_COST;
		cm_pace_halve_cwnd(p, e);
	} else if (reason == CM_SEND_PROBE) {
		p->probes++;
		p->probe_since = now;
	}

	p->last_request_seq = p->sent;
	e->last_seq = p->sent;
	e->sent_at = now;
	if (e->fast_retransmit && cm_entry_rto(p, e) < e->interval)
		list_add_tail(&e->rtx_node, &p->rtx_queue);
	cm_entry_arm(p, e);
}

/* The first entry that waits only for the window. Valid after cm_pace_next() returned NULL. */
static struct cm_pace_entry *cm_pace_blocked(struct cm_pace *p)
{
	enum cm_send_reason reason;

	return cm_pace_next_unsent(p) ?: cm_pace_next_retransmit(p, &reason);
}

/* When to send the next ping, given that an entry waits for the window. */
static ktime_t cm_pace_ping_time(struct cm_pace *p)
{
	if (p->pings)
		return p->ping_since +
		       cm_ping_timeout(p, !p->responds_to_pings && cm_pace_next_unsent(p) ?
					  0 : p->pings);
	/* No request is in flight whose response would open the window, so ping now. */
	if (p->last_request_seq <= p->acked)
		return p->ping_since;
	/* Each response postpones the ping, but not beyond one RTO after ping_since. */
	return min(max(p->ping_since, p->last_response) + cm_ping_timeout(p, 0),
		   p->ping_since + min_t(ktime_t, cm_pace_rto(p, 0), CM_SILENCE_TIME));
}

/**
 * cm_pace_ping() - decide whether to ping a peer whose window is full
 * @p: the pacer, for which cm_pace_next() has just returned NULL
 * @now: the current time
 * @cookie: set to the value that the pong must echo
 *
 * A peer that is not known to respond to pings may be ignoring them. Each ping that it misses
 * therefore lets CM_CWND_MAX first transmissions bypass the window; stock would have sent them
 * all at once. The caller must call cm_pace_next() again after a ping.
 *
 * Return: the entry on whose path the caller must send the ping, or NULL for no ping.
 */
struct cm_pace_entry *cm_pace_ping(struct cm_pace *p, ktime_t now, u32 *cookie)
{
	struct cm_pace_entry *e = cm_pace_blocked(p);

	if (!e || now < cm_pace_ping_time(p))
		return NULL;

	/* Paths to one peer can differ, as after a failover: every other ping takes the newest. */
	if (p->pings % 2 == 0 && !list_empty(&p->queues))
		e = list_last_entry(&list_last_entry(&p->queues, struct cm_service_queue,
						     node)->waiting,
				    struct cm_pace_entry, node);

	if (p->pings && !p->responds_to_pings && cm_pace_next_unsent(p))
		p->unpaced = CM_CWND_MAX;
	p->pings++;
	p->ping_since = now;
	p->ping_seq = p->sent;
	*cookie = p->ping_seq;
	return e;
}

/*
 * If the timer of @e is a whole interval late, this host was paused. Shift the schedule by the
 * pause, so that no retry is lost: stock counts retries and not time.
 */
static void cm_entry_skip_pause(struct cm_pace_entry *e, ktime_t now)
{
	ktime_t late = now - e->scheduled_at;

	if (!e->retries || e->fixed_deadline || e->kind != CM_ENTRY_REQUEST || late < e->interval)
		return;
	e->scheduled_at = now;
	e->deadline += late;
}

/* Run the entries' timers. Returns the next entry that is past its deadline, removed; or NULL. */
struct cm_pace_entry *cm_pace_expired(struct cm_pace *p, ktime_t now)
{
	struct timerqueue_node *node;

	while ((node = timerqueue_getnext(&p->timers)) && node->expires <= now) {
		struct cm_pace_entry *e = container_of(node, struct cm_pace_entry, timer);

		if (!cm_entry_sent(e) && !e->aborted)
			cm_entry_extend_deadline(p, e);
		else if (!e->aborted)
			cm_entry_skip_pause(e, now);
		if (e->deadline <= now) {
			cm_pace_remove(p, e);
			return e;
		}

		if (e->rto_at && e->rto_at <= now) {
			e->rto_at = 0;
			if (cm_entry_sent(e))
				list_add_tail(&e->rtx_node, &p->lost);
			else
				cm_entry_enqueue(p, e, list_empty(&p->responses), now);
		}
		if (cm_entry_sent(e) && e->retries && e->scheduled_at <= now) {
			e->retries--;
			e->scheduled_at += e->interval;
			e->interval_expired = true;
			if (list_empty(&e->node))
				list_add_tail(&e->node, &p->scheduled);
		}
		cm_entry_arm(p, e);
	}
	return NULL;
}

/* When the caller must next run cm_pace_expired() and cm_pace_next(), or KTIME_MAX. */
ktime_t cm_pace_next_timeout(struct cm_pace *p)
{
	struct timerqueue_node *node = timerqueue_getnext(&p->timers);
	ktime_t at;

	cm_pace_next_probe(p, &at);
	if (node)
		at = min(at, node->expires);
	if (cm_pace_blocked(p)) {
		at = min(at, cm_pace_ping_time(p));
		at = min_t(ktime_t, at, p->aging_since + CM_SILENCE_TIME);
	}
	return at;
}

/* The peer has sent a request, so it should have room for one response. */
void cm_pace_add_credit(struct cm_pace *p)
{
	if (p->credit < CM_CREDIT_MAX)
		p->credit++;
}

/* The sends up to number @seq have left the peer's receive queue. */
static void cm_pace_ack(struct cm_pace *p, u64 seq, ktime_t now)
{
	p->acked = max(p->acked, seq);
	p->aging_since = now;
	p->ping_since = now;
	p->pings = 0;
}

/*
 * The peer has responded to @e, which acknowledges its first transmission. If that was sent
 * after a ping that has had no pong, the peer may be ignoring pings.
 */
static void cm_pace_ack_entry(struct cm_pace *p, const struct cm_pace_entry *e, ktime_t now)
{
	p->last_response = now;
	if (p->pings && e->first_seq > p->ping_seq)
		p->responds_to_pings = false;
	if (e->first_seq > p->acked)
		cm_pace_ack(p, e->first_seq, now);
}

/* Slow start below ssthresh, and congestion avoidance from there on (RFC 5681). */
static void cm_pace_grow_cwnd(struct cm_pace *p)
{
	if (p->cwnd == CM_CWND_MAX)
		return;
	if (p->cwnd < p->ssthresh || ++p->cwnd_cnt >= p->cwnd) {
		p->cwnd_cnt = 0;
		p->cwnd++;
	}
}

/*
 * Take an RTT sample from the response to @e. A retransmitted message gives none; the peer may
 * have become slower than the RTO, so the RTO backs off until there is a new sample.
 */
static void cm_pace_update_rtt(struct cm_pace *p, const struct cm_pace_entry *e, ktime_t now)
{
	ktime_t sample = now - e->sent_at;

	if (e->retransmits) {
		p->losses++;
		if (e->first_seq > p->backoff_seq && p->backoff < CM_BACKOFF_MAX) {
			p->backoff_seq = p->sent;
			p->backoff++;
		}
		return;
	}
	/* Cap the sample at twice the RTO, so that one slow consumer does not slow the rest. */
	if (p->rtt.srtt)
		sample = min(sample, cm_pace_rto(p, 1));
	cm_rtt_sample(&p->rtt, sample);
	p->backoff = 0;
}

/*
 * Update the peak with the listener's response time. A retransmit was spurious if an MRA came,
 * or if the response came less than the smallest RTT after it. The time then counts from the
 * first transmission (RFC 4015).
 */
static void cm_pace_update_peak(struct cm_pace *p, const struct cm_pace_entry *e, ktime_t now)
{
	bool spurious = e->got_mra || now - e->sent_at < p->rtt.min_rtt;

	p->max_response_time = cm_peak_sample(p->max_response_time,
					      now - (spurious ? e->first_sent_at : e->sent_at));
}

/* @e has had its response. Remove it, update the RTT and the window, and look for losses. */
void cm_pace_complete(struct cm_pace *p, struct cm_pace_entry *e, ktime_t now)
{
	struct cm_pace_entry *older;

	if (cm_entry_sent(e) && e->queue)
		e->queue->last_response = now;
	cm_pace_remove(p, e);
	if (!cm_entry_sent(e))
		return;

	if (e->is_connect)
		cm_pace_update_peak(p, e, now);
	/* After an MRA, or for a detached DREQ, the delay is the consumer's, not an RTT sample. */
	if (!e->got_mra && e->kind != CM_ENTRY_DETACHED)
		cm_pace_update_rtt(p, e, now);

	cm_pace_ack_entry(p, e, now);
	cm_pace_grow_cwnd(p);
	p->tokens = min_t(unsigned int, p->tokens + 1, CM_TOKENS_MAX);
	p->probes = 0;
	p->probe_since = now;

	/* Consumers can respond out of order, so an earlier entry is lost only after its RTO. */
	while ((older = cm_first_rtx(&p->rtx_queue)) && older->last_seq < e->first_seq) {
		list_del_init(&older->rtx_node);
		older->rto_at = older->sent_at + cm_entry_rto(p, older);
		cm_entry_arm(p, older);
	}
}

/**
 * cm_pace_mra() - handle an MRA for an entry
 * @p: the pacer
 * @e: the entry; the peer has received it, but its consumer is slow
 * @wait: the time that the MRA asks for
 * @now: the current time
 *
 * The specification stretches every remaining retry to @wait. An MRA that only a fast
 * retransmit caused does not do that: otherwise we would wait many times longer than stock for
 * a peer that died just after it. It only puts the deadline at least @wait away. The first
 * scheduled retransmit causes another MRA, which counts in full.
 */
void cm_pace_mra(struct cm_pace *p, struct cm_pace_entry *e, ktime_t wait, ktime_t now)
{
	if (!cm_entry_sent(e) || e->aborted)
		return;

	if (e->queue)
		e->queue->last_response = now;
	cm_entry_dequeue(e);
	cm_queue_remove(p, e);
	cm_pace_ack_entry(p, e, now);
	e->fast_retransmit = false;

	if (!e->fixed_deadline && !e->mra_extended) {
		e->mra_extended = !e->retransmits || e->interval_expired;
		if (e->mra_extended) {
			/* Give back the retry that the first MRA would have saved on stock. */
			e->retries += e->got_mra;
			e->interval = wait;
			e->scheduled_at = now + wait;
			e->deadline = now + wait * (e->retries + 1);
		} else if (!e->got_mra) {
			e->deadline = max(e->deadline, now + wait);
		}
	}
	e->got_mra = true;
	cm_entry_arm(p, e);
}

/* A pong acknowledges all sends before its ping. Returns false if @cookie is not recent. */
bool cm_pace_pong(struct cm_pace *p, u32 cookie, ktime_t now)
{
	u32 age = (u32)p->ping_seq - cookie;
	u64 seq = p->ping_seq - age, acked;

	if (age >= p->ping_seq || age > U16_MAX)
		return false;

	/* A pong leaves out the consumer's time, so it only serves as the first RTT sample. */
	if (!age && p->pings == 1 && !p->rtt.srtt)
		cm_rtt_sample(&p->rtt, now - p->ping_since);
	for (acked = p->acked; acked < seq && p->cwnd < CM_CWND_MAX; acked++)
		cm_pace_grow_cwnd(p);
	if (!age || seq > p->acked)
		cm_pace_ack(p, seq, now);
	p->last_response = now;
	p->responds_to_pings = true;
	p->unpaced = 0;
	return true;
}
