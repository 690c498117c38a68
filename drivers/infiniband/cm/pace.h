/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* When to send what to one peer. Documentation/design/cm-design.md explains the rules. */
#ifndef CM_PACE_H
#define CM_PACE_H

#include <linux/list.h>
#include <linux/timerqueue.h>

#include "timing.h"

/* Messages that may be in the peer's receive ring, which holds 512 by default. */
#define CM_CWND_MIN		8
#define CM_CWND_INIT		32
#define CM_CWND_MAX		128

/* REQs and REPs of new connects that may pass a full window. */
#define CM_CWND_RESERVE		16

/* Answers that may pass the window because the peer has just asked for them. */
#define CM_CREDIT_MAX		256

/* Unanswered requests to one service: less than rdma_ucm's largest backlog. */
#define CM_SERVICE_LIMIT	1000

/* A peer or a service that answers nothing for this long counts as silent. */
#define CM_SILENCE_TIME		(250 * NSEC_PER_MSEC)

/*
 * A silent peer is sent this many messages and one ping for each CM_SILENCE_TIME.
 * More would block a whole rxe port, which stops at 64 packets waiting for ARP.
 */
#define CM_AGING_STEP		3

/* Each answer earns one token, and a resend for loss costs two. */
#define CM_RETRANSMIT_COST	2
#define CM_TOKENS_MAX		(CM_CWND_MAX * CM_RETRANSMIT_COST)

/* After this long without an answer, a slow round trip is no longer believed. */
#define CM_RTT_LIFETIME		(10LL * NSEC_PER_SEC)

/* The longest that a destroyed id's DREQ is resent. The peer chooses an accepted id's timeouts. */
#define CM_DETACHED_TIMEOUT	(120LL * NSEC_PER_SEC)

enum cm_entry_kind {
	CM_ENTRY_RESPONSE,	/* sent once, and done */
	CM_ENTRY_REQUEST,	/* resent until it is answered or expires */
	CM_ENTRY_DETACHED,	/* a request that cannot expire before it is sent */
};

/* Why it is a flight's turn. */
enum cm_send_reason {
	CM_SEND_FIRST,
	CM_SEND_SCHEDULED,	/* the specification's interval is over */
	CM_SEND_LOST,		/* overdue, and a later one was answered */
	CM_SEND_PROBE,		/* overdue, and nothing is being answered */
};

/**
 * struct cm_service_queue - a queue of unsent flights; a peer's lanes are served round robin
 * @waiting: the flights, in their owners' order
 * @node: in the pacer's @queues, while the first of @waiting may be sent
 * @limit: for @outstanding
 * @outstanding: flights sent and not yet answered
 * @last_response: when one was last answered, or the lane last stopped being idle
 * @last_bypass: when a new flight last went ahead of @waiting
 */
struct cm_service_queue {
	struct list_head waiting;
	struct list_head node;
	unsigned int limit;
	unsigned int outstanding;
	ktime_t last_response;
	ktime_t last_bypass;
};

/**
 * struct cm_pace_entry - one message's passage through the pacer
 *
 * @kind: what becomes of it once sent
 * @fast_retransmit: whether it may be resent early
 * @is_connect: whether it is a REQ or SIDR REQ, of which a stock listener may take
 *	a copy for a new request
 * @is_teardown: whether it ends a connection or a handshake
 * @fixed_deadline: whether an MRA leaves its deadline alone
 * @retries: scheduled resends left
 * @interval: time between scheduled resends
 * @timeout: how long the peer may stay silent
 * @queue: its service's lane, until it needs none; NULL for an answer or a DREQ
 *
 * The owner zeroes the flight and sets the above; the rest is the pacer's.
 *
 * @node: on the list where it waits for its turn
 * @rtx_node: on the pacer's @rtx_queue or @lost
 * @timer: the nearest of the next three times
 * @deadline: when it expires
 * @scheduled_at: its next scheduled resend
 * @rto_at: when it counts as lost, once a later flight was answered; while
 *	it is unsent, when it may join its lane
 * @first_sent_at: its first send
 * @sent_at: its latest send
 * @first_seq: its first send's place among all sends; 0 while unsent
 * @last_seq: its latest send's place
 * @retransmits: copies sent after the first, saturating
 * @credited: it is an answer that takes no place in the window
 * @interval_expired: a scheduled resend has come due
 * @got_mra: an MRA has come
 * @mra_extended: an MRA has replaced its schedule
 * @aborted: it expires at once, whatever the peer does
 */
struct cm_pace_entry {
	enum cm_entry_kind kind;
	bool fast_retransmit;
	bool is_connect;
	bool is_teardown;
	bool fixed_deadline;
	u32 retries;
	ktime_t interval;
	ktime_t timeout;
	struct cm_service_queue *queue;

	struct list_head node;
	struct list_head rtx_node;
	struct timerqueue_node timer;
	ktime_t deadline;
	ktime_t scheduled_at;
	ktime_t rto_at;
	ktime_t first_sent_at;
	ktime_t sent_at;
	u64 first_seq;
	u64 last_seq;
	u8 retransmits;
	bool credited;
	bool interval_expired;
	bool got_mra;
	bool mra_extended;
	bool aborted;
};

/**
 * struct cm_pace - everything on its way to one peer
 * @urgent: a new flight that goes next, whatever the window says
 * @responses: unsent answers that are not closing; they go before @queues, so
 *	that no DREQ overtakes its connection's RTU
 * @queues: the lanes that have a flight to send, next first
 * @teardown: the lane of all DREQs, DREPs and REJs
 * @scheduled: requests whose scheduled resend is due
 * @rtx_queue: requests that may be resent early, oldest send first
 * @lost: those of them that are overdue and have been overtaken
 * @timers: all flights that have a time to keep
 * @rtt: the round trip, the remote consumer's share included
 * @peak: the slowest recent answer to a REQ or SIDR REQ
 * @margin: least time past the mean round trip before an early resend
 * @jitter: in 256ths of a half, by how much sooner than others this host resends blindly
 * @last_was_retransmit: the latest send was a resend, so a first send has the next turn
 * @responds_to_pings: it has sent a pong, and has passed over no ping since
 * @sent: number of the latest send that took a place in the window
 * @acked: sends up to this one have left the peer's ring
 * @last_request_seq: the latest send that should draw an answer
 * @recover: losses of sends up to this one have already shrunk the window
 * @backoff_seq: sends up to this one have already added to @backoff
 * @ping_seq: @sent at the latest ping
 * @last_response: when the peer last answered anything
 * @probe_since: when it last gave a final answer, or was probed
 * @ping_since: when the wait for the next ping began
 * @aging_since: when @acked last advanced
 * @cwnd: most that @sent may lead @acked by
 * @ssthresh: @cwnd above which it grows slowly
 * @cwnd_cnt: answers towards the next slow step
 * @reserved: how much of CM_CWND_RESERVE is in use
 * @unpaced: first sends that may still pass the window of a peer that ignores pings
 * @credit: answers that the peer has asked for
 * @tokens: budget for resending @lost
 * @backoff: doublings of the timeout, for as long as only resent messages are answered
 * @probes: probes since the last final answer or new connect
 * @pings: pings since the window last opened
 * @retransmits: all resends, for the operator
 * @losses: requests that were answered only after a resend, likewise
 */
struct cm_pace {
	struct list_head urgent;
	struct list_head responses;
	struct list_head queues;
	struct cm_service_queue teardown;
	struct list_head scheduled;
	struct list_head rtx_queue;
	struct list_head lost;
	struct timerqueue_head timers;
	struct cm_rtt rtt;
	ktime_t peak;
	ktime_t margin;
	u8 jitter;
	bool last_was_retransmit;
	bool responds_to_pings;
	u64 sent;
	u64 acked;
	u64 last_request_seq;
	u64 recover;
	u64 backoff_seq;
	u64 ping_seq;
	ktime_t last_response;
	ktime_t probe_since;
	ktime_t ping_since;
	ktime_t aging_since;
	unsigned int cwnd;
	unsigned int ssthresh;
	unsigned int cwnd_cnt;
	unsigned int reserved;
	unsigned int unpaced;
	unsigned int credit;
	unsigned int tokens;
	unsigned int backoff;
	unsigned int probes;
	unsigned int pings;
	u64 retransmits;
	u64 losses;
};

static inline bool cm_entry_sent(const struct cm_pace_entry *e)
{
	return e->first_seq;
}

/* Whether the peer has answered nothing lately, or ever. */
static inline bool cm_pace_is_unresponsive(const struct cm_pace *p, ktime_t now)
{
	return !p->last_response || now - p->last_response > CM_RTT_LIFETIME;
}

void cm_queue_init(struct cm_service_queue *queue, unsigned int limit);
void cm_pace_init(struct cm_pace *p);
ktime_t cm_pace_connect_rto(const struct cm_pace *p);

void cm_pace_add(struct cm_pace *p, struct cm_pace_entry *e, bool delay, ktime_t now);
void cm_pace_expedite(struct cm_pace *p, struct cm_pace_entry *e);
void cm_pace_remove(struct cm_pace *p, struct cm_pace_entry *e);
void cm_pace_abort(struct cm_pace *p, struct cm_pace_entry *e);
void cm_pace_abort_all(struct cm_pace *p);
void cm_pace_detach(struct cm_pace *p, struct cm_pace_entry *e, bool retransmit, ktime_t now);

struct cm_pace_entry *cm_pace_next(struct cm_pace *p, ktime_t now, enum cm_send_reason *reason);
void cm_pace_sent(struct cm_pace *p, struct cm_pace_entry *e, enum cm_send_reason reason,
		  ktime_t now);
void cm_pace_stop_probing(struct cm_pace *p);
void cm_pace_count_retransmit(struct cm_pace *p, struct cm_pace_entry *e);
struct cm_pace_entry *cm_pace_ping(struct cm_pace *p, ktime_t now, u32 *cookie);
struct cm_pace_entry *cm_pace_expired(struct cm_pace *p, ktime_t now);
ktime_t cm_pace_next_timeout(struct cm_pace *p);

void cm_pace_add_credit(struct cm_pace *p);
void cm_pace_complete(struct cm_pace *p, struct cm_pace_entry *e, ktime_t now);
void cm_pace_mra(struct cm_pace *p, struct cm_pace_entry *e, ktime_t wait, ktime_t now);
bool cm_pace_pong(struct cm_pace *p, u32 cookie, ktime_t now);

#endif
