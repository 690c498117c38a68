// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * bundles [COUNT [FIRST_SEED]]: one host makes a burst of connections to another and ends them.
 * Bundles must save MADs, change nothing that a consumer or a counter sees, delay no message for
 * long, and reach only a peer that has asked for them.
 */
#include "fabric.h"

#define CONNECTIONS	300
#define SETTLING	(200 * NSEC_PER_SEC)

static struct end {
	struct ib_cm_id *id;
	struct sim_event respond;
	ktime_t sent_rtu;
	bool established, disconnected;
	u32 data;
} ends[2][CONNECTIONS];

static long mads, bundles, sent[3][CM_NR_TYPES];
static bool lossless, with_data;

static void on_send(struct host *from, const union cm_mad *mad)
{
	sent[from->lid][cm_wire_type(mad)]++;
}

static void count_mad(union cm_mad *mad)
{
	mads++;
	bundles += !!cm_wire_bundle_count(mad);
}

/* To each end the other then looks like stock, or like Hawser behind an SR-IOV proxy. */
static void hide_the_offer(union cm_mad *mad)
{
	count_mad(mad);
	if (cm_wire_type(mad) == CM_REQ)
		mad->hdr.tid ^= cpu_to_be64(CM_HAWSER_TID);
}

static void respond(struct sim_event *event)
{
	struct end *end = container_of(event, struct end, respond);

	if (!end->id)
		return;
	ib_send_cm_rep(end->id, &(struct ib_cm_rep_param) { .qp_num = 2 * (end - ends[1]) + 3 });
	if (!ib_send_cm_rtu(end->id, &end->data, sizeof(end->data)))
		end->sent_rtu = sim.now;
	ib_send_cm_drep(end->id, NULL, 0);
}

static int on_event(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct end *end = id->context;

	if (event->event == IB_CM_REQ_RECEIVED) {
		end = &ends[1][*(u32 *)event->private_data];
		REQUIRE(!end->id);
		end->id = id;
		id->context = end;
	} else if (event->event == IB_CM_RTU_RECEIVED) {
		const struct end *client = &ends[0][end - ends[1]];

		REQUIRE(*(u32 *)event->private_data == client->data);
		REQUIRE(!lossless || sim.now - client->sent_rtu < 2 * NSEC_PER_MSEC);
		end->established = true;
		return 0;
	} else if (event->event == IB_CM_DREQ_RECEIVED || event->event == IB_CM_DREP_RECEIVED) {
		REQUIRE(!end->disconnected);
		end->disconnected = true;
	} else {
		REQUIRE(event->event == IB_CM_REP_RECEIVED || event->event == IB_CM_TIMEWAIT_EXIT);
	}
	end->respond.fire = respond;
	sim_schedule(&end->respond, sim.now + sim_random(500 * MICROSECOND));
	return 0;
}

static void start_connections(void)
{
	for (struct end *end = ends[0]; end < ends[0] + CONNECTIONS; end++) {
		end->id = ib_create_cm_id(&fabric.hosts[1].ib, on_event, end);
		end->data = with_data && chance(30);
		REQUIRE(!connect_to(end->id, 2, IB_QPT_RC, end - ends[0]));
	}
}

static void end_connections(bool killed)
{
	for (struct end *end = ends[0]; end < ends[0] + CONNECTIONS; end++) {
		if (killed) {
			ib_destroy_cm_id(end->id);
			*end = (struct end) { .disconnected = true };
		} else {
			REQUIRE(!ib_send_cm_dreq(end->id, NULL, 0));
		}
	}
}

/* Returns the number of MADs for each connection. */
static double run(u64 seed, unsigned int loss, void (*on_wire)(union cm_mad *mad), bool enabled)
{
	struct ib_cm_id *listener;

	fabric_begin(seed, 2);
	memset(ends, 0, sizeof(ends));
	memset(sent, 0, sizeof(sent));
	mads = 0;
	bundles = 0;
	lossless = !loss;
	cm_params.bundles = enabled;
	fabric.loss = loss;
	fabric.copies = loss;
	fabric.delay = ONE_OF(10, 200) * MICROSECOND;
	fabric.on_send = on_send;
	fabric.on_wire = on_wire;
	listener = ib_cm_insert_listen(&fabric.hosts[2].ib, on_event, SERVICE);

	start_connections();
	sim_run(sim.now + SETTLING);
	end_connections(seed % 2);
	sim_run(sim.now + SETTLING);

	for (int i = 0; i < CONNECTIONS; i++) {
		REQUIRE(ends[1][i].established && ends[0][i].disconnected);
		REQUIRE(ends[1][i].disconnected);
		if (ends[0][i].id)
			ib_destroy_cm_id(ends[0][i].id);
		ib_destroy_cm_id(ends[1][i].id);
	}
	for (int lid = 1; lid <= 2; lid++) {
		for (enum cm_type type = 0; type < CM_NR_TYPES; type++) {
			REQUIRE(host_counter(&fabric.hosts[lid], CM_TX_MSGS, type) ==
				sent[lid][type]);
			REQUIRE(loss || host_counter(&fabric.hosts[3 - lid], CM_RX_MSGS, type) ==
					sent[lid][type]);
			REQUIRE(loss || !host_counter(&fabric.hosts[lid], CM_TX_RETRIES, type));
		}
	}
	ib_destroy_cm_id(listener);
	fabric_end();
	return (double)mads / CONNECTIONS;
}

/* The adapters go while the DREQs of destroyed ids wait in a bundle. */
static void remove_adapters(u64 seed)
{
	struct ib_cm_id *listener;

	fabric_begin(seed, 2);
	memset(ends, 0, sizeof(ends));
	memset(sent, 0, sizeof(sent));
	fabric.on_send = on_send;
	listener = ib_cm_insert_listen(&fabric.hosts[2].ib, on_event, SERVICE);
	for (int i = 0; i < 10; i++) {
		ends[0][i].id = ib_create_cm_id(&fabric.hosts[1].ib, on_event, &ends[0][i]);
		REQUIRE(!connect_to(ends[0][i].id, 2, IB_QPT_RC, i));
	}
	sim_run(sim.now + SETTLING);
	ib_destroy_cm_id(listener);
	for (int i = 0; i < 10; i++) {
		ib_destroy_cm_id(ends[0][i].id);
		ib_destroy_cm_id(ends[1][i].id);
	}
	REQUIRE(sent[1][CM_DREQ] < 10);
	fabric_end();
	REQUIRE(sent[1][CM_DREQ] == 10);
}

static struct ib_cm_id *serial_ids[2][20];
static u32 serial_requests, serial_established;

static void connect_serially(u32 number);

/* This client connects again as soon as it has sent its RTU, and its server relies on the order. */
static int on_serial_event(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	if (event->event == IB_CM_REQ_RECEIVED) {
		REQUIRE(serial_requests == serial_established);
		serial_ids[1][serial_requests++] = id;
		ib_send_cm_rep(id, &(struct ib_cm_rep_param) { .qp_num = 5000 + serial_requests });
	} else if (event->event == IB_CM_REP_RECEIVED) {
		ib_send_cm_rtu(id, NULL, 0);
		connect_serially(serial_requests);
	}
	serial_established += event->event == IB_CM_RTU_RECEIVED;
	return 0;
}

static void connect_serially(u32 number)
{
	if (number == ARRAY_SIZE(serial_ids[0]))
		return;
	serial_ids[0][number] = ib_create_cm_id(&fabric.hosts[1].ib, on_serial_event, NULL);
	REQUIRE(!connect_with(serial_ids[0][number], 2, ~SERVICE, 6000 + number, 0));
}

static void serial_client_beside_a_burst(u64 seed)
{
	struct ib_cm_id *listeners[2];

	fabric_begin(seed, 2);
	memset(ends, 0, sizeof(ends));
	serial_requests = 0;
	serial_established = 0;
	fabric.delay = 100 * MICROSECOND;
	listeners[0] = ib_cm_insert_listen(&fabric.hosts[2].ib, on_event, SERVICE);
	listeners[1] = ib_cm_insert_listen(&fabric.hosts[2].ib, on_serial_event, ~SERVICE);
	start_connections();
	connect_serially(0);
	sim_run(sim.now + SETTLING);
	REQUIRE(serial_established == ARRAY_SIZE(serial_ids[0]));
	for (int side = 0; side < 2; side++) {
		ib_destroy_cm_id(listeners[side]);
		for (size_t i = 0; i < ARRAY_SIZE(serial_ids[0]); i++)
			ib_destroy_cm_id(serial_ids[side][i]);
		for (int i = 0; i < CONNECTIONS; i++)
			ib_destroy_cm_id(ends[side][i].id);
	}
	fabric_end();
}

static void replaced_peer(u64 seed)
{
	struct ib_cm_id *listener;

	fabric_begin(seed, 2);
	lossless = false;
	listener = ib_cm_insert_listen(&fabric.hosts[2].ib, on_event, SERVICE);
	for (int round = 0; round < 2; round++) {
		memset(ends, 0, sizeof(ends));
		bundles = 0;
		fabric.on_wire = round ? hide_the_offer : count_mad;
		start_connections();
		sim_run(sim.now + 50 * NSEC_PER_MSEC);
		end_connections(false);
		sim_run(sim.now + 100 * NSEC_PER_MSEC);
		REQUIRE(round ? !bundles : bundles);
		for (int i = 0; i < CONNECTIONS; i++) {
			ib_destroy_cm_id(ends[0][i].id);
			ib_destroy_cm_id(ends[1][i].id);
		}
	}
	ib_destroy_cm_id(listener);
	fabric_end();
}

/* Anyone can send bundles for IDs that are not theirs, as a host that never responds. */
static void forged_bundles(u64 seed, enum cm_type type, u64 tid, enum cm_type response)
{
	union cm_mad forged, part;
	struct ib_cm_id *other;

	fabric_begin(seed, 1);
	other = ib_create_cm_id(&fabric.hosts[1].ib, on_event, NULL);
	cm_wire_bundle_start(&forged);
	cm_wire_start(&part, type, NULL, 0);
	part.hdr.tid = cpu_to_be64(tid);
	part.ids.receiver = seed % 2 ? other->local_id : 0;
	for (int i = 0; i < CM_BUNDLE_MAX; i++)
		REQUIRE(cm_wire_bundle_add(&forged, &part));
	for (int i = 0; i < 100; i++) {
		host_receive(&fabric.hosts[1], 2, &forged, sizeof(forged));
		sim_run(sim.now + NSEC_PER_MSEC);
	}
	REQUIRE(host_counter(&fabric.hosts[1], CM_RX_MSGS, type) == 100 * CM_BUNDLE_MAX);
	REQUIRE(host_counter(&fabric.hosts[1], CM_TX_MSGS, response) <= 100);
	ib_destroy_cm_id(other);
	fabric_end();
}

int main(int argc, char **argv)
{
	u64 count = argc > 1 ? atoll(argv[1]) : 20, first = argc > 2 ? atoll(argv[2]) : 0;

	puts("TAP version 13\n1..9");
	for (u64 seed = first; seed < first + count; seed++)
		REQUIRE(run(seed, 0, count_mad, true) < 1.5);
	puts("ok 1 a connection of a burst takes under 1.5 MADs, and not 5");
	for (u64 seed = first; seed < first + count; seed++)
		REQUIRE(run(seed, 0, hide_the_offer, true) >= 5 && !bundles);
	puts("ok 2 a peer that has not offered gets no bundle");
	REQUIRE(run(first, 0, count_mad, false) >= 5 && !bundles);
	puts("ok 3 the parameter turns bundles off");
	with_data = true;
	for (u64 seed = first; seed < first + count; seed++)
		REQUIRE(run(seed, 0, count_mad, true) && bundles);
	puts("ok 4 private data arrives");
	for (u64 seed = first; seed < first + count; seed++)
		REQUIRE(run(seed, seed % 4 < 2 ? 2 : 20, count_mad, true) && bundles);
	puts("ok 5 lost and duplicated bundles end no connection, and leave none");
	remove_adapters(first);
	puts("ok 6 an adapter's removal posts the open bundle");
	with_data = false;
	for (u64 seed = first; seed < first + count; seed++)
		serial_client_beside_a_burst(seed);
	puts("ok 7 another program's burst does not reorder a serial client's messages");
	for (u64 tid = 0; tid <= CM_KEEPALIVE_TID; tid += CM_KEEPALIVE_TID) {
		for (u64 seed = first; seed < first + 2; seed++) {
			forged_bundles(seed, CM_DREQ, tid, CM_DREP);
			forged_bundles(seed, CM_REP, tid, CM_REJ);
			forged_bundles(seed, CM_REQ, tid, CM_REJ);
		}
	}
	puts("ok 8 forged bundles are not reflected as a larger flood");
	for (u64 seed = first; seed < first + count; seed++)
		replaced_peer(seed);
	puts("ok 9 a peer that has offered before, and no longer does, gets no bundle");
	return 0;
}
