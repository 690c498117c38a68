// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The pacer on a simulated clock, driven as tx.c and timeout.c drive it. */
#include <stdlib.h>

#include "check.h"
#include "pace.h"

#define MS		NSEC_PER_MSEC
#define INTERVAL	(4608 * MS)
#define TIMEOUT		(16 * INTERVAL)

struct message {
	struct cm_pace_entry entry;
	unsigned int sends;
	ktime_t sent_at;
	ktime_t expired_at;
};

static struct message messages[3000];
static struct cm_pace pace;
static unsigned int added, sends, pings;
static bool is_connect, to_hawser;
static u8 lane;
static struct message *pinged;
static ktime_t now;
static u32 cookie;

#define message_of(e)	container_of(e, struct message, entry)

static void transmit(void)
{
	struct cm_pace_entry *e;
	enum cm_send_reason reason;

	for (;;) {
		e = cm_pace_next(&pace, now, &reason);
		if (e) {
			cm_pace_sent(&pace, e, reason, now);
			message_of(e)->sends++;
			message_of(e)->sent_at = now;
			sends++;
			continue;
		}
		e = cm_pace_ping(&pace, now, &cookie);
		if (!e)
			return;
		pinged = message_of(e);
		pings++;
	}
}

static void pass(ktime_t time)
{
	ktime_t end = now + time;
	struct cm_pace_entry *e;

	while (cm_pace_next_timeout(&pace) <= end) {
		now = max(now, cm_pace_next_timeout(&pace));
		while ((e = cm_pace_expired(&pace, now)))
			message_of(e)->expired_at = now;
		transmit();
		/* Otherwise the timer would spin. */
		assert(cm_pace_next_timeout(&pace) > now);
	}
	now = end;
}

static struct message *add_to(struct cm_service_queue *queue, enum cm_entry_kind kind)
{
	struct message *m = &messages[added++];
	bool request = kind == CM_ENTRY_REQUEST;

	*m = (struct message) {
		.entry = {
			.kind = kind, .queue = queue, .fast_retransmit = request,
			.interval = INTERVAL, .is_connect = is_connect, .lane = lane,
			.to_hawser = to_hawser,
			.retries = request ? 15 : 0, .timeout = request ? TIMEOUT : INTERVAL,
		},
	};
	cm_pace_add(&pace, &m->entry, false, now);
	transmit();
	return m;
}

/* Returns the first of the new entries. */
static struct message *add(unsigned int count, enum cm_entry_kind kind)
{
	struct message *first = &messages[added];

	while (count--)
		add_to(NULL, kind);
	return first;
}

static void respond(struct message *m)
{
	cm_pace_complete(&pace, &m->entry, now);
	transmit();
}

/* Start with a peer that responds to pings and has an RTT of 1 ms, so that the RTO is 11 ms. */
static void start(void)
{
	cm_pace_init(&pace);
	pace.margin = 10 * MS;
	now = NSEC_PER_SEC;
	added = 0;
	is_connect = false;
	to_hawser = false;
	lane = 0;
	add(1, CM_ENTRY_REQUEST);
	pass(MS);
	respond(messages);
	pace.responds_to_pings = true;
	sends = 0;
	pings = 0;
}

static void a_loss_costs_milliseconds_and_backs_off(void)
{
	struct message *m;

	start();
	m = add(1, CM_ENTRY_REQUEST);
	for (unsigned int copies = 1; copies < 6; copies++) {
		pass((11 * MS << (copies - 1)) - 1);
		EQUAL(m->sends, copies);
		pass(1);
		EQUAL(m->sends, copies + 1);
	}
	respond(m);
	EQUAL(pace.rtt.srtt, MS);
	EQUAL(pace.losses, 1);
	EQUAL(cm_pace_next_timeout(&pace), KTIME_MAX);
}

static void fast_retransmits_leave_the_retry_schedule_alone(void)
{
	for (int fast = 0; fast < 2; fast++) {
		struct message *m;
		ktime_t began;

		start();
		began = now;
		m = &messages[added++];
		*m = (struct message) { .entry = { .kind = CM_ENTRY_REQUEST,
			.fast_retransmit = fast, .interval = INTERVAL, .retries = 15,
			.timeout = TIMEOUT } };
		cm_pace_add(&pace, &m->entry, false, now);
		transmit();
		pass(2 * TIMEOUT);
		EQUAL(m->expired_at - began, TIMEOUT);
		EQUAL(m->sent_at - began, 15 * INTERVAL);
		CHECK(fast ? m->sends > 16 && m->sends <= 16 + 9 : m->sends == 16);
	}
}

static void only_the_overtaken_are_retransmitted(void)
{
	struct message *m;

	start();
	m = add(20, CM_ENTRY_REQUEST);
	pass(MS);
	for (int i = 0; i < 20; i++)
		if (i != 3 && i != 7)
			respond(&m[i]);
	pass(10 * MS);
	EQUAL(sends, 22);
	EQUAL(m[3].sends + m[7].sends, 4);
}

static void a_slow_peer_gets_one_probe_at_a_time(void)
{
	struct message *m;

	start();
	m = add(30, CM_ENTRY_REQUEST);
	pass(2000 * MS);
	EQUAL(sends, 30 + 7);
	for (int i = 0; i < 30; i++)
		respond(&m[i]);
	EQUAL(sends, 30 + 7);
}

static void the_window_grows_to_its_limit(void)
{
	struct message *m;

	start();
	m = add(2000, CM_ENTRY_REQUEST);
	EQUAL(sends, CM_CWND_INIT + 1);
	for (unsigned int i = 0; i < 2000; i++) {
		CHECK(sends - i <= CM_CWND_MAX);
		pass(MS / 10);
		respond(&m[i]);
	}
	EQUAL(pace.cwnd, CM_CWND_MAX);
	EQUAL(sends, 2000);
}

static void waiting_counts_only_behind_a_silent_peer(void)
{
	struct message *m;
	ktime_t began;

	start();
	m = add(2000, CM_ENTRY_REQUEST);
	for (int i = 0; i < 2000; i++) {
		pass(100 * MS);
		EQUAL(m[i].expired_at, 0);
		respond(&m[i]);
	}

	start();
	began = now;
	m = add(2000, CM_ENTRY_REQUEST);
	pass(2 * TIMEOUT);
	for (int i = 0; i < 2000; i++)
		EQUAL(m[i].expired_at - began, TIMEOUT);
}

static void detached_dreqs_are_sent_whatever_the_peer_does(void)
{
	struct message *m;

	start();
	m = add(1000, CM_ENTRY_DETACHED);
	for (int i = 0; i < 50 && sends < 1000; i++) {
		pass(20 * MS);
		CHECK(cm_pace_pong(&pace, cookie, now));
		transmit();
	}
	EQUAL(sends, 1000);

	/* A consumer's DREQ, queued behind a dead peer, and then its id's destroy. */
	start();
	m = add(1000, CM_ENTRY_REQUEST);
	for (int i = 0; i < 1000; i++)
		cm_pace_detach(&pace, &m[i].entry, false, now);
	pass(3 * TIMEOUT);
	for (int i = 0; i < 1000; i++) {
		EQUAL(m[i].sends, 1);
		CHECK(m[i].expired_at);
	}
	EQUAL(cm_pace_next_timeout(&pace), KTIME_MAX);
}

static void responses_bypass_the_window_only_with_credit(void)
{
	start();
	add(1000, CM_ENTRY_RESPONSE);
	EQUAL(sends, pace.cwnd);
	EQUAL(pings, 1);
	cm_pace_add_credit(&pace);
	EQUAL(add(1, CM_ENTRY_RESPONSE)->sends, 1);
	EQUAL(add(1, CM_ENTRY_RESPONSE)->sends, 0);
	CHECK(!cm_pace_pong(&pace, cookie + 1, now));
}

static void a_service_queue_stays_below_the_backlog(void)
{
	struct message *first, *other;
	struct cm_service_queue queue;

	start();
	cm_queue_init(&queue, CM_SERVICE_LIMIT);
	first = &messages[added];
	for (int i = 0; i < CM_SERVICE_LIMIT + 10; i++)
		add_to(&queue, CM_ENTRY_REQUEST);
	other = add(1, CM_ENTRY_REQUEST);
	for (int i = 0; i < 100; i++) {
		pass(20 * MS);
		cm_pace_pong(&pace, cookie, now);
		transmit();
	}
	CHECK(other->sends && first[CM_SERVICE_LIMIT - 1].sends);
	EQUAL(first[CM_SERVICE_LIMIT].sends, 0);
	respond(other);
	respond(first);
	EQUAL(first[CM_SERVICE_LIMIT].sends, 1);
	EQUAL(first[CM_SERVICE_LIMIT + 1].sends, 0);
}

static void an_mra_drawn_early_keeps_the_deadline(void)
{
	ktime_t wait = 66000 * MS;
	struct message *m;

	for (int early = 0; early < 2; early++) {
		ktime_t began;

		start();
		began = now;
		m = add(1, CM_ENTRY_REQUEST);
		pass(early ? 12 * MS : 0);
		cm_pace_mra(&pace, &m->entry, wait, now);
		pass(20 * wait);
		EQUAL(m->expired_at - began, early ? TIMEOUT : 16 * wait);
	}
}

/* Old connections keep a MAC address that has failed over; a new one has the new address. */
static void a_dead_path_starves_no_other(void)
{
	struct message *good;

	start();
	add(2000, CM_ENTRY_REQUEST);
	pass(1000 * MS);
	good = add(1, CM_ENTRY_REQUEST);
	for (int ms = 0; ms < 3000 && !good->sends; ms++) {
		pass(MS);
		if (pinged == good) {
			pinged = NULL;
			cm_pace_pong(&pace, cookie, now);
			transmit();
		}
	}
	CHECK(good->sends);
}

static void a_peer_that_has_become_slow_is_learnt(void)
{
	start();
	for (int i = 0; i < 1000; i++) {
		struct message *m = add(1, CM_ENTRY_REQUEST);

		pass(200 * MS);
		respond(m);
	}
	CHECK(sends < 1030);
	EQUAL(pace.rtt.srtt / (10 * MS), 19);
}

static void lose_one_and_expect_a_retransmit_within(ktime_t time)
{
	struct message *m = add(1, CM_ENTRY_REQUEST);

	pass(time);
	CHECK(m->sends > 1);
}

static void slow_responses_do_not_delay_the_next_connect(void)
{
	struct message *m;

	/* Slow responses from an application that takes its time to disconnect. */
	start();
	m = add(30, CM_ENTRY_DETACHED);
	pass(2000 * MS);
	for (int i = 0; i < 30; i++)
		respond(&m[i]);
	lose_one_and_expect_a_retransmit_within(11 * MS);

	/* One slow response, to a request that no probe has retransmitted. */
	start();
	m = add(3, CM_ENTRY_REQUEST);
	pass(2000 * MS);
	respond(&m[1]);
	cm_pace_remove(&pace, &m[0].entry);
	cm_pace_remove(&pace, &m[2].entry);
	lose_one_and_expect_a_retransmit_within(50 * MS);

	/* Many slow responses, but long ago. */
	start();
	for (int i = 0; i < 50; i++) {
		m = add(1, CM_ENTRY_REQUEST);
		pass(2000 * MS);
		respond(m);
	}
	pass(60000 * MS);
	lose_one_and_expect_a_retransmit_within(245 * MS);
}

/* Every fifth request takes the listener up to 25 ms. */
static void a_listener_that_is_slow_at_times_gets_no_copy(void)
{
	for (unsigned int seed = 1; seed <= 50; seed++) {
		start();
		is_connect = true;
		srandom(seed);
		for (int i = 0; i < 2000; i++) {
			struct message *m = add(1, CM_ENTRY_REQUEST);

			pass(MS + (i % 5 ? 0 : random() % (25 * MS)));
			respond(m);
		}
		EQUAL(sends, 2000);
		lose_one_and_expect_a_retransmit_within(60 * MS);
	}
}

static void respond_to_connects(unsigned int count, ktime_t delay)
{
	for (is_connect = true; count; count--) {
		struct message *m = add(1, CM_ENTRY_REQUEST);

		pass(delay);
		respond(m);
	}
}

static void a_spurious_retransmit_raises_the_peak_and_a_loss_does_not(void)
{
	struct message *m;

	start();
	respond_to_connects(2000, MS);
	m = add(1, CM_ENTRY_REQUEST);
	pass(12 * MS);
	EQUAL(m->sends, 2);
	respond(m);
	respond_to_connects(1, MS);
	EQUAL(cm_pace_connect_rto(&pace), 11 * MS);

	/* This response crosses the retransmit. */
	respond_to_connects(1, 11 * MS + MS / 2);
	respond_to_connects(20, MS);
	sends = 0;
	respond_to_connects(1, 20 * MS);
	EQUAL(sends, 1);
}

/* One connect is lost ahead of another, and is retransmitted. */
static void lose_a_connect(void)
{
	struct message *m;

	is_connect = true;
	m = add(1, CM_ENTRY_REQUEST);
	respond_to_connects(1, MS);
	while (m->sends == 1)
		pass(MS);
	pass(MS);
	respond(m);
	respond_to_connects(1, MS);
}

static void only_a_hawser_peer_on_a_lossy_path_gets_a_req_before_the_peak(void)
{
	start();
	lose_a_connect();
	sends = 0;
	respond_to_connects(1, 20 * MS);
	EQUAL(sends, 1);

	to_hawser = true;
	respond_to_connects(CM_LOSS_MEMORY, MS);
	sends = 0;
	respond_to_connects(1, 20 * MS);
	EQUAL(sends, 1);

	respond_to_connects(50, MS);
	lose_a_connect();
	lose_one_and_expect_a_retransmit_within(12 * MS);
}

static void a_lost_req_costs_under_250_ms_after_any_one_slow_response(void)
{
	start();
	respond_to_connects(1, MS);
	respond_to_connects(1, 3000 * MS);
	lose_one_and_expect_a_retransmit_within(200 * MS);
}

/* Stock would have taken the first MRA in full, with all 16 tries left. */
static void an_mra_that_counts_late_loses_no_try(void)
{
	ktime_t wait = 66000 * MS, first_mra;
	struct message *m;

	start();
	m = add(1, CM_ENTRY_REQUEST);
	pass(12 * MS);
	first_mra = now;
	cm_pace_mra(&pace, &m->entry, wait, now);
	pass(INTERVAL);
	cm_pace_mra(&pace, &m->entry, wait, now);
	pass(20 * wait);
	CHECK(m->expired_at - first_mra >= 16 * wait);
}

static void a_host_that_was_paused_loses_no_try(void)
{
	struct message *m;

	start();
	m = add(1, CM_ENTRY_REQUEST);
	m->entry.fast_retransmit = false;
	list_del_init(&m->entry.rtx_node);
	now += 2 * TIMEOUT;
	pass(2 * TIMEOUT);
	EQUAL(m->sends, 16);
	CHECK(m->expired_at);
}

static void abort_takes_everything(void)
{
	start();
	add(200, CM_ENTRY_REQUEST);
	add(200, CM_ENTRY_DETACHED);
	add(200, CM_ENTRY_RESPONSE);
	cm_pace_abort_all(&pace);
	pass(0);
	for (unsigned int i = 1; i < added; i++)
		CHECK(messages[i].expired_at || messages[i].entry.kind == CM_ENTRY_RESPONSE);
	CHECK(messages[added - 1].expired_at);
	EQUAL(cm_pace_next_timeout(&pace), KTIME_MAX);
}

static void new_connects_pass_a_full_window_within_the_reserve(void)
{
	struct cm_service_queue queues[2 * CM_CWND_RESERVE];
	struct message *m;

	start();
	add(1000, CM_ENTRY_DETACHED);
	sends = 0;
	m = &messages[added];
	for (size_t i = 0; i < ARRAY_SIZE(queues); i++) {
		cm_queue_init(&queues[i], CM_SERVICE_LIMIT);
		add_to(&queues[i], CM_ENTRY_REQUEST);
	}
	EQUAL(m->sends, 1);
	EQUAL(sends, CM_CWND_RESERVE);
	/* The rest take turns with the teardown, and do not wait behind it. */
	respond(m);
	EQUAL(m[ARRAY_SIZE(queues) - 1].sends, 1);
}

static void teardown_lanes_take_turns(void)
{
	struct message *first, *second;

	start();
	add(CM_CWND_MAX, CM_ENTRY_DETACHED);
	first = add(1000, CM_ENTRY_DETACHED);
	lane = CM_TEARDOWN_LANES - 1;
	second = add(1000, CM_ENTRY_DETACHED);
	for (struct message *m = &messages[1]; m < first; m++)
		respond(m);
	CHECK(first[10].sends && second[10].sends);
	EQUAL(second[10].entry.first_seq - second[9].entry.first_seq, 2);

	cm_pace_abort_all(&pace);
	pass(0);
	CHECK(first[999].expired_at && second[999].expired_at);
}

static void services_share_a_lane_only_if_none_is_empty(void)
{
	unsigned int used = 0;

	start();
	add(CM_CWND_MAX, CM_ENTRY_DETACHED);
	for (u32 service = 1; service <= CM_TEARDOWN_LANES; service++) {
		lane = cm_pace_choose_lane(&pace, service * CM_TEARDOWN_LANES);
		add(10, CM_ENTRY_DETACHED);
		EQUAL(cm_pace_choose_lane(&pace, service * CM_TEARDOWN_LANES), lane);
		used |= 1U << lane;
	}
	EQUAL(used, (1U << CM_TEARDOWN_LANES) - 1);
	EQUAL(cm_pace_choose_lane(&pace, 3), 3);
}

static void a_service_that_responds_gets_its_requests_in_order(void)
{
	struct cm_service_queue queue;
	struct message *m;

	start();
	cm_queue_init(&queue, CM_SERVICE_LIMIT);
	m = &messages[added];
	for (unsigned int i = 0; i < 1000; i++) {
		add_to(&queue, CM_ENTRY_REQUEST);
		add_to(&queue, CM_ENTRY_REQUEST);
		pass(5 * MS);
		respond(&m[i]);
	}
	for (unsigned int i = 1; i < 2000; i++)
		CHECK(!m[i].sends || m[i].entry.first_seq == m[i - 1].entry.first_seq + 1);
}

/* Stock would send each once too, but would not retransmit a destroyed id's DREQ. */
static void a_dead_peer_that_was_never_pinged_gets_retransmits_slowly(void)
{
	start();
	pace.responds_to_pings = false;
	add(2000, CM_ENTRY_REQUEST);
	pass(1000 * MS);
	CHECK(messages[added - 1].sends);
	sends = 0;
	pings = 0;
	pass(60000 * MS);
	CHECK(sends + pings <= 17 * 60);
}

static void an_unknown_peer_that_blocks_is_pinged(void)
{
	start();
	cm_pace_init(&pace);
	add(1000, CM_ENTRY_REQUEST);
	pass(CM_SILENCE_TIME);
	EQUAL(pings, 1);
}

static void jitter_moves_retransmits_but_not_the_deadline(void)
{
	struct message *first, *middle;

	start();
	cm_pace_init(&pace);
	pace.jitter = 128;
	first = add(3, CM_ENTRY_REQUEST);
	middle = first + 1;
	pass(CM_INITIAL_RTO * 4 / 5);
	EQUAL(sends, 4);
	pass(INTERVAL * 4 / 5 - CM_INITIAL_RTO);
	EQUAL(middle->sent_at, NSEC_PER_SEC + MS + INTERVAL * 3 / 4);
	pass(TIMEOUT);
	EQUAL(first->expired_at, NSEC_PER_SEC + MS + TIMEOUT);
}

int main(void)
{
	static const struct test_case cases[] = {
		CASE(a_loss_costs_milliseconds_and_backs_off),
		CASE(fast_retransmits_leave_the_retry_schedule_alone),
		CASE(only_the_overtaken_are_retransmitted),
		CASE(a_slow_peer_gets_one_probe_at_a_time),
		CASE(the_window_grows_to_its_limit),
		CASE(waiting_counts_only_behind_a_silent_peer),
		CASE(detached_dreqs_are_sent_whatever_the_peer_does),
		CASE(responses_bypass_the_window_only_with_credit),
		CASE(a_service_queue_stays_below_the_backlog),
		CASE(an_mra_drawn_early_keeps_the_deadline),
		CASE(an_mra_that_counts_late_loses_no_try),
		CASE(a_dead_path_starves_no_other),
		CASE(a_peer_that_has_become_slow_is_learnt),
		CASE(slow_responses_do_not_delay_the_next_connect),
		CASE(a_listener_that_is_slow_at_times_gets_no_copy),
		CASE(a_spurious_retransmit_raises_the_peak_and_a_loss_does_not),
		CASE(only_a_hawser_peer_on_a_lossy_path_gets_a_req_before_the_peak),
		CASE(a_lost_req_costs_under_250_ms_after_any_one_slow_response),
		CASE(a_host_that_was_paused_loses_no_try),
		CASE(abort_takes_everything),
		CASE(new_connects_pass_a_full_window_within_the_reserve),
		CASE(teardown_lanes_take_turns),
		CASE(services_share_a_lane_only_if_none_is_empty),
		CASE(a_service_that_responds_gets_its_requests_in_order),
		CASE(a_dead_peer_that_was_never_pinged_gets_retransmits_slowly),
		CASE(an_unknown_peer_that_blocks_is_pinged),
		CASE(jitter_moves_retransmits_but_not_the_deadline),
	};

	return run_cases(cases, ARRAY_SIZE(cases));
}
