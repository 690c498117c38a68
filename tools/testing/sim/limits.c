// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* In each case one listener or peer drives ib_cm to a limit, and the others must not suffer. */
#include "../unit/check.h"
#include "fabric.h"

#define MS		NSEC_PER_MSEC
#define MOST_IDS	20000
#define STOPPED		cpu_to_be64(0x1060001)

static struct ib_cm_id *ids[MOST_IDS];
static unsigned int nr_ids, established, rejected, shown;

static struct ib_cm_id *keep(struct ib_cm_id *id)
{
	REQUIRE(nr_ids < MOST_IDS);
	id->context = &ids[nr_ids];
	ids[nr_ids++] = id;
	return id;
}

static int on_event(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	switch (event->event) {
	case IB_CM_REQ_RECEIVED:
		keep(id);
		shown++;
		if (id->service_id != STOPPED)
			ib_send_cm_rep(id, &(struct ib_cm_rep_param) {
				.qp_num = 0x80000 + nr_ids });
		break;
	case IB_CM_REP_RECEIVED:
		ib_send_cm_rtu(id, NULL, 0);
		break;
	case IB_CM_RTU_RECEIVED:
		established++;
		break;
	case IB_CM_REJ_RECEIVED:
		rejected++;
		break;
	case IB_CM_DREQ_RECEIVED:
		ib_send_cm_drep(id, NULL, 0);
		break;
	default:
		break;
	}
	return 0;
}

static struct ib_cm_id *new_id(u16 lid)
{
	return keep(ib_create_cm_id(&fabric.hosts[lid].ib, on_event, NULL));
}

static int call(u16 from, u16 to, __be64 service)
{
	struct ib_cm_id *id = new_id(from);

	return connect_with(id, to, service, 0x100 + nr_ids, 0);
}

static void pass(ktime_t time)
{
	sim_run(sim.now + time);
}

/* Hosts 1 and 2 listen. */
static void begin(unsigned int hosts)
{
	fabric_begin(1, hosts);
	nr_ids = 0;
	established = 0;
	rejected = 0;
	shown = 0;
	for (u16 lid = 1; lid <= 2; lid++) {
		fabric.hosts[lid].cost = 10 * MICROSECOND;
		REQUIRE(!ib_cm_listen(new_id(lid), SERVICE) && !ib_cm_listen(new_id(lid), STOPPED));
	}
}

static void destroy_ids_of(u16 lid)
{
	for (unsigned int i = 0; i < nr_ids; i++) {
		if (ids[i] && (!lid || ids[i]->device == &fabric.hosts[lid].ib)) {
			ib_destroy_cm_id(ids[i]);
			ids[i] = NULL;
		}
	}
}

static void end(void)
{
	destroy_ids_of(0);
	fabric_end();
}

static void a_stopped_listener_gets_only_its_own_requests_rejected(void)
{
	begin(2);
	cm_params.max_pending = 500;
	for (int i = 0; i < 600; i++)
		call(1, 2, STOPPED);
	pass(3000 * MS);
	EQUAL(rejected, 100);
	for (int i = 0; i < 500; i++)
		call(1, 2, SERVICE);
	pass(1000 * MS);
	EQUAL(established, 500);
	end();
}

static long peak_pending, peak_backlog, peak_cached;

/* Read the counts of host 2 as the debugfs file "usage" does. */
static void observe_usage(void)
{
	const struct cm_dev *dev = fabric.hosts[2].ib.client_data;

	peak_pending = max(peak_pending, dev->pending);
	peak_backlog = max(peak_backlog, dev->backlog);
	peak_cached = max_t(long, peak_cached, dev->nr_cached);
}

static void flood_a_stopped_listener(unsigned int max_pending, unsigned int max_remembered)
{
	begin(2);
	cm_params.max_pending = max_pending;
	cm_params.max_remembered = max_remembered;
	peak_pending = 0;
	peak_backlog = 0;
	peak_cached = 0;
	sim.latency = 10 * MS;
	sim.observer = observe_usage;
	for (int i = 0; i < 100; i++)
		call(1, 2, STOPPED);
	pass(3000 * MS);
	sim.observer = NULL;
	end();
}

static void usage_reaches_each_limit_and_never_passes_it(void)
{
	flood_a_stopped_listener(10, 20);
	EQUAL(peak_pending, 10);
	EQUAL(peak_backlog, 10);
	EQUAL(peak_cached, 20);
	flood_a_stopped_listener(1, 0);
	EQUAL(peak_pending, 1);
	EQUAL(peak_backlog, 1);
	EQUAL(peak_cached, 0);
}

static void connects_to_dead_hosts_leave_room_for_other_peers(void)
{
	begin(3);
	cm_params.max_peers = 100;
	for (u16 lid = 10; lid < 110; lid++)
		call(1, lid, SERVICE);
	EQUAL(call(1, 2, SERVICE), 0);
	EQUAL(call(3, 1, SERVICE), 0);
	pass(10 * MS);
	EQUAL(established, 2);
	end();
}

static void dead_hosts_cost_few_more_sends_than_on_stock(void)
{
	begin(2);
	for (u16 lid = 10; lid < 6010; lid++)
		call(1, lid, SERVICE);
	/* Stock sends each REQ once in this time. No scheduled retransmit comes before 2.3 s. */
	pass(2000 * MS);
	CHECK(host_counter(&fabric.hosts[1], CM_TX_MSGS, CM_REQ) < 6600);
	end();
}

static void senders_that_wait_for_a_route_leave_room_for_another(void)
{
	union cm_mad dreq;

	begin(3);
	cm_wire_start(&dreq, CM_DREQ, NULL, 0);
	for (u16 lid = 10; lid < 20; lid++) {
		for (int i = 0; i < 2200; i++)
			host_receive(&fabric.hosts[1], lid, &dreq, sizeof(dreq));
	}
	CHECK(fabric.reasons[CM_WHY_INBOX_LIMIT]);
	fabric.reasons[CM_WHY_INBOX_LIMIT] = 0;
	for (int i = 0; i < 64; i++)
		host_receive(&fabric.hosts[1], 3, &dreq, sizeof(dreq));
	EQUAL(fabric.reasons[CM_WHY_INBOX_LIMIT], 0);
	end();
}

/* Returns how many of 500 DREQs are dropped if the inbox work starts up to @latency late. */
static unsigned long inbox_drops_with(ktime_t latency)
{
	unsigned long drops;
	union cm_mad dreq;

	begin(2);
	sim.latency = latency;
	cm_wire_start(&dreq, CM_DREQ, NULL, 0);
	for (u16 lid = 10; lid < 20; lid++) {
		for (int i = 0; i < 50; i++)
			host_receive(&fabric.hosts[1], lid, &dreq, sizeof(dreq));
	}
	pass(latency);
	drops = fabric.reasons[CM_WHY_INBOX_LIMIT];
	EQUAL(host_port(&fabric.hosts[1])->deferred, 0);
	EQUAL(fabric.reasons[CM_WHY_DUPLICATE] + drops, 500);
	end();
	return drops;
}

static void no_route_lookup_starts_for_a_message_older_than_4_s(void)
{
	EQUAL(inbox_drops_with(4000 * MS), 0);
	CHECK(inbox_drops_with(60000 * MS) > 0);
}

/* Some adapters give the lowest free number to a new QP. */
static void a_req_waits_for_the_dreq_of_its_qp(void)
{
	unsigned int last_qpn;

	begin(2);
	for (int i = 0; i < 3000; i++)
		call(1, 2, SERVICE);
	last_qpn = 0x100 + nr_ids;
	pass(1000 * MS);
	destroy_ids_of(1);
	EQUAL(connect_with(new_id(1), 2, SERVICE, last_qpn, 0), 0);
	pass(100 * MS);
	EQUAL(rejected, 0);
	EQUAL(established, 3001);
	end();
}

/* Stock would have sent them all at once. */
static void a_peer_that_ignores_pings_gets_what_it_does_not_answer(void)
{
	begin(2);
	fabric.ignores_pings = true;
	call(1, 2, SERVICE);
	pass(10 * MS);
	for (int i = 0; i < 1000; i++)
		call(1, 2, STOPPED);
	pass(200 * MS);
	EQUAL(shown, 1001);
	end();
}

static void a_destroyed_ids_dreq_is_given_up_in_bounded_time(void)
{
	long sent;

	begin(2);
	call(1, 2, SERVICE);
	pass(10 * MS);
	/* As if the peer had asked for the longest timeout. */
	to_cm_id(ids[nr_ids - 1])->interval_ms = cm_exponent_ms(31);
	fabric.loss = 100;
	destroy_ids_of(2);
	pass(121 * NSEC_PER_SEC);
	sent = host_counter(&fabric.hosts[2], CM_TX_MSGS, CM_DREQ);
	CHECK(sent > 1);
	EQUAL(fabric.reasons[CM_WHY_DREQ_TIMEOUT], 1);
	pass(3600 * NSEC_PER_SEC);
	EQUAL(host_counter(&fabric.hosts[2], CM_TX_MSGS, CM_DREQ), sent);
	end();
}

/* Returns the result of a REJ that an interrupt handler sends while the port has @unsent others. */
static int reject_from_an_interrupt(int unsent)
{
	struct cm_port *port;
	int err;

	begin(2);
	port = host_port(&fabric.hosts[2]);
	call(1, 2, STOPPED);
	pass(10 * MS);
	port->unsent += unsent;
	sim.in_interrupt = true;
	err = ib_send_cm_rej(ids[nr_ids - 1], IB_CM_REJ_CONSUMER_DEFINED, NULL, 0, NULL, 0);
	sim.in_interrupt = false;
	port->unsent -= unsent;
	/* A REJ that could not be sent is saved, and answers the REQ's next duplicate. */
	pass(10000 * MS);
	EQUAL(rejected, 1);
	end();
	return err;
}

static void an_interrupt_never_posts_even_at_the_limit(void)
{
	EQUAL(reject_from_an_interrupt(0), 0);
	EQUAL(reject_from_an_interrupt(131072), -ENOMEM);
}

int main(void)
{
	static const struct test_case cases[] = {
		CASE(a_stopped_listener_gets_only_its_own_requests_rejected),
		CASE(usage_reaches_each_limit_and_never_passes_it),
		CASE(connects_to_dead_hosts_leave_room_for_other_peers),
		CASE(dead_hosts_cost_few_more_sends_than_on_stock),
		CASE(senders_that_wait_for_a_route_leave_room_for_another),
		CASE(no_route_lookup_starts_for_a_message_older_than_4_s),
		CASE(a_req_waits_for_the_dreq_of_its_qp),
		CASE(a_peer_that_ignores_pings_gets_what_it_does_not_answer),
		CASE(a_destroyed_ids_dreq_is_given_up_in_bounded_time),
		CASE(an_interrupt_never_posts_even_at_the_limit),
	};

	return run_cases(cases, ARRAY_SIZE(cases));
}
