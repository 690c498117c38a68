/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The pacer: congestion control and retransmit timing for the messages to one peer. pace.c
 * opens with an overview, and Documentation/design/cm-design.md gives the rules.
 */
#ifndef CM_PACE_H
#define CM_PACE_H

#include <linux/list.h>
#include <linux/timerqueue.h>

#include "timing.h"

/* The congestion window, in messages. A peer's QP1 receive queue holds 512 by default. */
#define CM_CWND_MIN		8
#define CM_CWND_INIT		32
#define CM_CWND_MAX		128

/* Number of REQs and REPs of new connects that may bypass a full window. */
#define CM_CWND_RESERVE		16

/* Most credits that a peer can have. Each lets one response bypass the window. */
#define CM_CREDIT_MAX		256

/* Most outstanding requests to one service; below rdma_ucm's largest backlog of 1,024. */
#define CM_SERVICE_LIMIT	1000

/*
 * DREQs wait in this many queues, one for each service while they last. One queue would keep only
 * one of the peer's servers busy at a time. DREPs and REJs all wait in the first, so that they keep
 * their order: a response that has no id has no service either.
 */
#define CM_TEARDOWN_LANES	8

/* A peer or a service that has not responded for this long counts as silent. */
#define CM_SILENCE_TIME		(250 * NSEC_PER_MSEC)

/*
 * A silent peer is sent this many messages, and one ping, in each CM_SILENCE_TIME. More would
 * block a whole rxe port, which stops sending when 64 packets wait for ARP.
 */
#define CM_AGING_STEP		3

/* A token bucket limits CM_SEND_LOST retransmits: each costs 2, and each response earns 1. */
#define CM_RETRANSMIT_COST	2
#define CM_TOKENS_MAX		(CM_CWND_MAX * CM_RETRANSMIT_COST)

/* A path counts as lossy for this many sends after a loss. */
#define CM_LOSS_MEMORY		256

/*
 * After this long without a response, a peer counts as unresponsive, and an RTO above
 * CM_INITIAL_RTO is discarded at the next send.
 */
#define CM_RTT_LIFETIME		(10LL * NSEC_PER_SEC)

/*
 * The longest that a destroyed id's DREQ is retransmitted. It needs a bound of its own, because
 * the peer's REQ sets the timeouts of a passive id.
 */
#define CM_DETACHED_TIMEOUT	(120LL * NSEC_PER_SEC)

enum cm_entry_kind {
	CM_ENTRY_RESPONSE,	/* sent once */
	CM_ENTRY_REQUEST,	/* retransmitted until its response or its deadline */
	CM_ENTRY_DETACHED,	/* a destroyed id's DREQ; cannot expire while unsent */
};

/* Why an entry is sent now. The last two are the fast retransmits. */
enum cm_send_reason {
	CM_SEND_FIRST,
	CM_SEND_SCHEDULED,	/* the specification's retry interval has passed */
	CM_SEND_LOST,		/* its RTO has passed, and a later entry had a response */
	CM_SEND_PROBE,		/* its RTO has passed, and no response is coming in */
};

/**
 * struct cm_service_queue - unsent entries for one service; queues are served round robin
 * @waiting: the unsent entries, first in, first out
 * @node: in the pacer's queues, while @waiting is not empty and @outstanding is below @limit
 * @limit: upper bound for @outstanding
 * @outstanding: entries that have been sent, and have had neither a response nor an MRA
 * @last_response: when the service last responded, or when an entry last found the queue idle
 * @last_bypass: when a new entry was last allowed ahead of @waiting because the service was
 *	silent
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
 * struct cm_pace_entry - the pacer's state for one message
 * @kind: whether the message is retransmitted, and whether it can expire while unsent
 * @fast_retransmit: it may be retransmitted after its RTO, ahead of the retry schedule
 * @is_connect: it is a REQ or SIDR REQ, whose duplicate a stock listener may take for a new
 *	request
 * @to_hawser: it is such a request, for a CM that is known to be Hawser's
 * @is_teardown: it is a DREQ, DREP or REJ
 * @fixed_deadline: an MRA does not move @deadline
 * @lane: which teardown queue it waits in, if it has no @queue
 * @retries: scheduled retransmits that are left
 * @interval: time between scheduled retransmits
 * @timeout: how long to wait for the response, over all retries
 * @queue: its service queue; NULL for a response or a DREQ, and after an MRA
 *
 * The caller zeroes the entry and sets the fields above. The pacer sets those below.
 *
 * @node: in the list where it waits to be sent: the pacer's urgent, responses or scheduled, or
 *	a service queue
 * @rtx_node: in the pacer's rtx_queue or lost
 * @timer: expires at the earliest of @deadline, @scheduled_at and @rto_at
 * @deadline: when the entry expires
 * @scheduled_at: time of the next scheduled retransmit
 * @rto_at: once a later entry has had a response, when this one counts as lost. For an entry
 *	that was added with a delay, when it joins its queue. Otherwise 0.
 * @first_sent_at: time of the first transmission
 * @sent_at: time of the latest transmission
 * @first_seq: sequence number of the first transmission; 0 while unsent
 * @last_seq: sequence number of the latest transmission
 * @retransmits: transmissions after the first; saturates at CM_BACKOFF_MAX
 * @credited: it is a response that used a credit, and does not count against the window
 * @interval_expired: the time for a scheduled retransmit has come at least once
 * @got_mra: an MRA has come
 * @mra_extended: an MRA's service timeout has replaced @interval
 * @aborted: it expires at the next cm_pace_expired()
 */
struct cm_pace_entry {
	enum cm_entry_kind kind;
	bool fast_retransmit;
	bool is_connect;
	bool to_hawser;
	bool is_teardown;
	bool fixed_deadline;
	u8 lane;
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
 * struct cm_pace - the pacer of one peer, under that peer's lock
 * @urgent: at most one new entry, which is sent next even if the window is full
 * @responses: unsent RTUs, MRAs and SIDR REPs, and expedited teardown messages. They are sent
 *	before @queues, so that no DREQ overtakes the RTU of its connection.
 * @queues: the service queues that have an entry to send, in round-robin order
 * @teardown: the queues for DREQs, DREPs and REJs
 * @lane_service: for each of those, a hash of the service that last found it empty
 * @scheduled: entries whose scheduled retransmit waits for the window
 * @rtx_queue: sent entries that may be fast retransmitted, in the order of their latest send
 * @lost: entries whose RTO has passed after a later entry had its response
 * @timers: the entries' timers, by expiry time
 * @rtt: the RTT estimate; a sample includes the time that the remote consumer took
 * @max_response_time: the peak, which is the slowest recent response to a REQ or SIDR REQ
 * @margin: least difference between the RTO and SRTT; the parameter resend_margin_ms
 * @jitter: random, 0 to 255. Timeouts that are not based on an RTT sample are shortened by
 *	@jitter / 512.
 * @last_was_retransmit: the latest send was a retransmit, so a first transmission goes next
 * @responds_to_pings: the peer has sent a pong, and has not skipped a ping since
 * @sent: sequence number of the latest send that counts against the window. Sequence numbers
 *	are local, and not on the wire.
 * @acked: sends up to this number are taken to have left the peer's receive queue
 * @last_request_seq: sequence number of the latest send that expects a response
 * @recover: losses of sends up to this number do not halve @cwnd again ("recover" in RFC 6582)
 * @backoff_seq: sends up to this number do not increase @backoff again
 * @ping_seq: @sent at the time of the latest ping
 * @last_response: when the last response, MRA or pong came
 * @probe_since: start of the probe timeout: the last response or probe
 * @ping_since: start of the ping timeout
 * @aging_since: start of the current period of cm_pace_age_window()
 * @cwnd: the congestion window: the limit for @sent - @acked
 * @ssthresh: the slow start threshold
 * @cwnd_cnt: acknowledgments since @cwnd last grew, in congestion avoidance
 * @reserved: how much of CM_CWND_RESERVE is in use
 * @unpaced: first transmissions that may still bypass the window, for a peer that ignores pings
 * @credit: responses that may bypass the window, one for each request that the peer has sent
 * @tokens: the token bucket for retransmits from @lost
 * @backoff: doublings of the RTO since the last RTT sample
 * @probes: probes since the last response or new connect
 * @pings: pings since a response or pong last acknowledged sends
 * @retransmits: total retransmits, for debugfs
 * @losses: requests that had their response only after a retransmit, for debugfs
 */
struct cm_pace {
	struct list_head urgent;
	struct list_head responses;
	struct list_head queues;
	struct cm_service_queue teardown[CM_TEARDOWN_LANES];
	u32 lane_service[CM_TEARDOWN_LANES];
	struct list_head scheduled;
	struct list_head rtx_queue;
	struct list_head lost;
	struct timerqueue_head timers;
	struct cm_rtt rtt;
	ktime_t max_response_time;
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

/* Whether the peer has never responded, or not in the last CM_RTT_LIFETIME. */
static inline bool cm_pace_is_unresponsive(const struct cm_pace *p, ktime_t now)
{
	return !p->last_response || now - p->last_response > CM_RTT_LIFETIME;
}

/* Whether a new response would be sent next, past the window and all queues. */
static inline bool cm_pace_has_credit(const struct cm_pace *p)
{
	return p->credit && list_empty(&p->urgent);
}

static inline void cm_pace_use_credit(struct cm_pace *p)
{
	p->credit--;
}

void cm_queue_init(struct cm_service_queue *queue, unsigned int limit);
void cm_pace_init(struct cm_pace *p);
ktime_t cm_pace_connect_rto(const struct cm_pace *p);

u8 cm_pace_choose_lane(struct cm_pace *p, u32 service_hash);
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
