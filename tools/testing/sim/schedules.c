// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * schedules [COUNT [FIRST_SEED]]: two hosts make a few connections while the network loses,
 * duplicates and reorders packets, and their consumers respond late, reject, disconnect and destroy
 * at random times. Then the losses stop. Both ends must agree on each connection, the counters
 * must match the traffic, and nothing may leak. A failure prints its seed.
 */
#include "fabric.h"

#define CONNECTIONS	3
#define MOST_SENDS	4096
/* Longer than all retries of a message whose timeout an MRA has extended. */
#define SETTLING	(2000 * NSEC_PER_SEC)
#define REMEMBERED	(119 * NSEC_PER_SEC)

/**
 * struct end - a consumer's view of one id
 * @id: NULL before it is created and after it is destroyed
 * @local_id: its communication ID, which stays set after that
 * @respond: when the consumer responds to its last event
 * @closes: when it disconnects, and when it destroys the id
 * @is_target: it is an XRC target
 * @must_send_dreq: it disconnected, or was destroyed while it was established and no XRC target
 * @only_once: that DREQ must not be retransmitted
 * @gave_up: it timed out, or was an XRC target when it was destroyed
 * @dreqs: DREQs that it sent
 * @teardowns: DREQs and REJs that it sent
 * @got_teardown: a DREQ or REJ has reached it
 */
struct end {
	struct ib_cm_id *id;
	__be32 local_id;
	struct sim_event respond, closes[2];
	bool is_target, must_send_dreq, only_once, gave_up;
	unsigned int dreqs, teardowns;
	bool got_teardown;
};

static struct connection {
	struct end ends[2];
	struct sim_event start;
	ktime_t started, seen;
	enum ib_qp_type type;
	u16 client;
} connections[CONNECTIONS];

/* The messages that each host sent and received, as counted by the network. */
static struct tally {
	long sent[CM_NR_TYPES], repeated[CM_NR_TYPES], arrived[CM_NR_TYPES];
	u32 digests[MOST_SENDS];
	unsigned int nr_digests;
} tallies[3];

static ktime_t span;
/* Memory or the adapter fails at times, so any message may be missing. */
static bool faulty;
static unsigned long agreed, alone, timeouts, direct_calls;

#define for_each_end(one) \
	for (struct connection *c = connections; c < connections + CONNECTIONS; c++) \
		for (struct end *(one) = c->ends; (one) < c->ends + 2; (one)++)

static struct connection *connection_of(const void *part)
{
	return &connections[(part - (void *)connections) / sizeof(*connections)];
}

static struct end *end_of(const void *part)
{
	struct end *ends = connection_of(part)->ends;

	return ends + (part >= (void *)(ends + 1));
}

static ktime_t some_time(ktime_t most)
{
	return sim.now + (sim_random(most) >> sim_random(12));
}

static void on_send(struct host *from, const union cm_mad *mad)
{
	struct tally *tally = &tallies[from->lid];
	enum cm_type type = cm_wire_type(mad);
	u32 digest = jhash(mad, sizeof(*mad), 0), i = 0;

	tally->sent[type]++;
	if (cm_wire_is_keepalive(mad))
		return;
	while (i < tally->nr_digests && tally->digests[i] != digest)
		i++;
	tally->repeated[type] += i < tally->nr_digests;
	REQUIRE(i < MOST_SENDS);
	tally->digests[i] = digest;
	tally->nr_digests += i == tally->nr_digests;
	for_each_end(end) {
		if (end->local_id && end->local_id == mad->ids.sender) {
			end->dreqs += type == CM_DREQ;
			end->teardowns += type == CM_DREQ || type == CM_REJ;
		}
	}
}

static void on_arrival(struct host *to, const union cm_mad *mad)
{
	enum cm_type type = cm_wire_type(mad);

	tallies[to->lid].arrived[type]++;
	for_each_end(end) {
		if (end->local_id && end->local_id == mad->ids.receiver &&
		    !cm_wire_is_keepalive(mad))
			end->got_teardown |= type == CM_DREQ || type == CM_REJ;
	}
}

/* The id is about to be destroyed. */
static struct ib_cm_id *release_id(struct end *end)
{
	struct ib_cm_id *id = end->id;

	if (id->state == IB_CM_ESTABLISHED) {
		end->gave_up |= end->is_target;
		end->must_send_dreq = !end->is_target;
		end->only_once = !cm_params.resend_destroy_dreq;
	}
	end->id = NULL;
	return id;
}

static void destroy(struct sim_event *event)
{
	if (end_of(event)->id)
		ib_destroy_cm_id(release_id(end_of(event)));
}

static void disconnect(struct sim_event *event)
{
	struct end *end = end_of(event);

	if (end->id && !ib_send_cm_dreq(end->id, NULL, 0))
		end->must_send_dreq = true;
}

/* The state may have moved on, and the call is then refused. */
static void respond(struct sim_event *event)
{
	struct end *end = end_of(event);
	struct ib_cm_id *id = end->id;
	u32 qpn = 2 * (connection_of(end) - connections) + 3;
	struct ib_cm_rep_param rep = { .qp_num = qpn };

	if (!id)
		return;
	if (chance(10))
		ib_send_cm_rej(id, IB_CM_REJ_CONSUMER_DEFINED, NULL, 0, "no", 2);
	if (ib_send_cm_rep(id, &rep) == -ENOMEM ||
	    ib_send_cm_rtu(id, "yes", chance(50) ? 3 : 0) == -ENOMEM)
		sim_schedule(event, some_time(span));
	ib_send_cm_drep(id, NULL, 0);
	ib_send_cm_sidr_rep(id, &(struct ib_cm_sidr_rep_param) { .qp_num = qpn });

	/* Data may come before the RTU. */
	end = &connection_of(end)->ends[1];
	if (id->state == IB_CM_ESTABLISHED && end->id && chance(20))
		ib_cm_notify(end->id, IB_EVENT_COMM_EST);
}

static void adopt(struct end *end, struct ib_cm_id *id)
{
	end->id = id;
	end->local_id = id->local_id;
	id->context = end;
	end->respond.fire = respond;
	end->closes[0].fire = disconnect;
	end->closes[1].fire = destroy;
	if (chance(50))
		hawser_cm_set_direct(id);
	for (int i = 0; i < 2; i++) {
		if (chance(30))
			sim_schedule(&end->closes[i], some_time(span));
	}
}

/* Only an older kernel's consumer can have an MRA sent at once. */
static void send_mra(struct ib_cm_id *id)
{
	if (chance(50)) {
		ib_prepare_cm_mra(id);
		return;
	}
#ifndef HAVE_IB_PREPARE_CM_MRA
	ib_send_cm_mra(id, HAWSER_MRA_TIMEOUT, NULL, 0);
#endif
}

static int on_event(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct end *end = id->context;

	direct_calls += hawser_cm_is_direct_call(id);
	if (hawser_cm_is_direct_call(id) && chance(30))
		return -EAGAIN;
	if (event->event == IB_CM_REQ_RECEIVED || event->event == IB_CM_SIDR_REQ_RECEIVED) {
		struct connection *c = &connections[*(u32 *)event->private_data];

		REQUIRE(!c->seen || sim.now - c->seen >= REMEMBERED || faulty);
		if (c->seen || (c->type != IB_QPT_UD && chance(10)))
			return -ENOMEM;
		c->seen = sim.now;
		end = &c->ends[1];
		end->is_target = c->type == IB_QPT_XRC_INI;
		adopt(end, id);
	}
	REQUIRE(end->id == id);

	switch (event->event) {
	case IB_CM_REQ_ERROR:
	case IB_CM_SIDR_REQ_ERROR:
		REQUIRE(sim.now - connection_of(end)->started >= CONNECT_TIMEOUT || faulty);
		timeouts++;
		fallthrough;
	case IB_CM_REP_ERROR:
	case IB_CM_DREQ_ERROR:
		end->gave_up = true;
		break;
	case IB_CM_REQ_RECEIVED:
	case IB_CM_REP_RECEIVED:
		if (chance(50))
			send_mra(id);
		fallthrough;
	case IB_CM_SIDR_REQ_RECEIVED:
	case IB_CM_DREQ_RECEIVED:
		if (chance(50))
			respond(&end->respond);
		else
			sim_schedule(&end->respond, some_time(span));
		break;
	default:
		break;
	}
	return chance(3) ? !!release_id(end) : 0;
}

static void start(struct sim_event *event)
{
	struct connection *c = connection_of(event);
	struct ib_cm_id *id = ib_create_cm_id(&fabric.hosts[c->client].ib, on_event, NULL);

	if (IS_ERR(id))
		return;
	adopt(&c->ends[0], id);
	c->started = sim.now;
	REQUIRE(!connect_to(id, 3 - c->client, c->type, c - connections) || faulty);
}

static enum ib_cm_state state_of(const struct end *end)
{
	return end->id ? end->id->state : IB_CM_IDLE;
}

/* One end stays established only if the other's DREQ or REJ was lost, or it gave up. */
static void check_agreement(const struct end *end, const struct end *other)
{
	if (state_of(end) == IB_CM_IDLE)
		return;
	REQUIRE(state_of(end) == IB_CM_ESTABLISHED);
	if (state_of(other) == IB_CM_ESTABLISHED) {
		REQUIRE(end->id->remote_id == other->local_id);
		REQUIRE(to_cm_id(end->id)->qp_params.remote_qpn ==
			to_cm_id(other->id)->qp_params.local_qpn);
		agreed++;
	} else if (!faulty) {
		REQUIRE(!end->got_teardown && (other->teardowns || other->gave_up));
		alone++;
	}
}

static void check_dreqs(const struct end *end)
{
	REQUIRE(end->must_send_dreq || !end->dreqs);
	REQUIRE(!end->must_send_dreq || end->dreqs || faulty);
	REQUIRE(!end->only_once || end->dreqs <= 1);
}

/* For these five types, exactly the copies count as retries. The first DREP or MRA can too. */
static void check_counters(const struct host *host)
{
	const struct tally *tally = &tallies[host->lid];
	const struct cm_dev *dev = host->ib.client_data;

	for (enum cm_type type = 0; type < CM_NR_TYPES; type++) {
		long retries = host_counter(host, CM_TX_RETRIES, type);

		REQUIRE(host_counter(host, CM_TX_MSGS, type) == tally->sent[type]);
		REQUIRE(host_counter(host, CM_RX_MSGS, type) == tally->arrived[type]);
		REQUIRE(host_counter(host, CM_RX_DUPLICATES, type) <= tally->arrived[type]);
		if (type == CM_REQ || type == CM_REP || type == CM_RTU || type == CM_DREQ ||
		    type == CM_SIDR_REQ)
			REQUIRE(retries == tally->repeated[type] || faulty);
		else if (type == CM_DREP || type == CM_MRA)
			REQUIRE(retries >= tally->repeated[type]);
	}
	REQUIRE(!dev->pending && !dev->backlog && !dev->nr_cached && !dev->remote_qps.top);
	REQUIRE(!dev->ports[0].unsent && !dev->ports[0].posted && !dev->ports[0].deferred);
}

static void choose_conditions(void)
{
	span = ONE_OF(1, 30, 1000, 20000, 100000) * NSEC_PER_MSEC;
	faulty = chance(10);
	sim.latency = ONE_OF(0, 100, 20000) * MICROSECOND;
	sim.failing = faulty ? ONE_OF(10, 100) : 0;
	fabric.refusals = faulty ? ONE_OF(0, 10) : 0;
	fabric.loss = ONE_OF(0, 5, 30, 60, 95);
	fabric.copies = ONE_OF(0, 10, 50);
	fabric.delay = ONE_OF(1, 100, 50000) * MICROSECOND;
	fabric.jitter = ONE_OF(0, 1, 100, 10000) * NSEC_PER_MSEC;
	fabric.on_send = on_send;
	fabric.on_arrival = on_arrival;
	cm_params.early_resend = chance(80);
	cm_params.resend_destroy_dreq = chance(30);
	cm_params.dead_peer_ms = chance(3) ? 60000 : 0;
}

static void run(u64 seed)
{
	struct ib_cm_id *listeners[3];

	fabric_begin(seed, 2);
	memset(connections, 0, sizeof(connections));
	for (int lid = 1; lid <= 2; lid++) {
		memset(&tallies[lid], 0, offsetof(struct tally, digests));
		tallies[lid].nr_digests = 0;
		listeners[lid] = ib_cm_insert_listen(&fabric.hosts[lid].ib, on_event, SERVICE);
		if (chance(50))
			hawser_cm_set_direct(listeners[lid]);
	}
	choose_conditions();
	for (struct connection *c = connections + sim_random(CONNECTIONS); c >= connections; c--) {
		c->type = ONE_OF(IB_QPT_RC, IB_QPT_RC, IB_QPT_UC, IB_QPT_XRC_INI, IB_QPT_UD);
		c->client = ONE_OF(1, 2);
		c->start.fire = start;
		sim_schedule(&c->start, some_time(span));
	}
	sim_run(sim.now + sim_random(span));
	if (chance(10)) {
		ib_destroy_cm_id(listeners[1]);
		listeners[1] = NULL;
	}
	sim_run(sim.now + span);

	fabric.loss = 0;
	fabric.refusals = 0;
	sim.failing = 0;
	sim_run(sim.now + SETTLING);
	for_each_end(end)
		check_agreement(end, &c->ends[end == c->ends]);
	for_each_end(end)
		destroy(end->closes);
	for (int lid = 1; lid <= 2; lid++) {
		if (listeners[lid])
			ib_destroy_cm_id(listeners[lid]);
	}
	sim_run(sim.now + SETTLING);
	for_each_end(end)
		check_dreqs(end);
	check_counters(&fabric.hosts[1]);
	check_counters(&fabric.hosts[2]);
	fabric_end();
}

int main(int argc, char **argv)
{
	u64 count = argc > 1 ? atoll(argv[1]) : 20000, first = argc > 2 ? atoll(argv[2]) : 0;

	puts("TAP version 13\n1..1");
	for (u64 seed = first; seed < first + count; seed++)
		run(seed);
	printf("# ends that agreed: %lu; left alone by a loss: %lu; requests that timed out: %lu\n",
	       agreed, alone, timeouts);
	REQUIRE(count < 10000 || (agreed && alone && timeouts && direct_calls));
	printf("ok 1 %llu schedules\n", count);
	return 0;
}
