// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * storm [NODES [EACH]]: NODES hosts each start EACH connects to one listener within 10 ms, with no
 * RTT sample for it. All the figures are simulated, from the costs below.
 */
#include "fabric.h"

#define SPREAD		(10 * NSEC_PER_MSEC)
#define MAD_COST	(10 * MICROSECOND)
#define ACCEPT_COST	(200 * MICROSECOND)
/* The largest backlog of rdma_ucm. */
#define BACKLOG		1024

static struct call {
	struct sim_event start, accept;
	struct ib_cm_id *client, *server;
	ktime_t took;
} *calls;

static unsigned int each, backlog, failed;
static ktime_t began, accepting_until;

static void accept_call(struct sim_event *event)
{
	struct call *call = container_of(event, struct call, accept);

	backlog--;
	ib_send_cm_rep(call->server, &(struct ib_cm_rep_param) { .qp_num = 2 + (call - calls) });
}

static int on_event(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct call *call = id->context;

	if (event->event == IB_CM_REQ_RECEIVED) {
		if (backlog == BACKLOG)
			return -ENOMEM;
		backlog++;
		call = &calls[*(u32 *)event->private_data];
		call->server = id;
		id->context = call;
		ib_prepare_cm_mra(id);
		accepting_until = max(accepting_until, sim.now) + ACCEPT_COST;
		call->accept.fire = accept_call;
		sim_schedule(&call->accept, accepting_until);
	} else if (event->event == IB_CM_REP_RECEIVED) {
		ib_send_cm_rtu(id, NULL, 0);
	} else if (event->event == IB_CM_RTU_RECEIVED) {
		call->took = sim.now - began;
	} else if (event->event != IB_CM_MRA_RECEIVED) {
		failed += id == call->client;
	}
	return 0;
}

static void start(struct sim_event *event)
{
	struct call *call = (struct call *)event;

	call->client = ib_create_cm_id(&fabric.hosts[2 + (call - calls) / each].ib, on_event, call);
	REQUIRE(!connect_to(call->client, 1, IB_QPT_RC, call - calls));
}

static int by_time(const void *a, const void *b)
{
	ktime_t x = ((const struct call *)a)->took, y = ((const struct call *)b)->took;

	return (x > y) - (x < y);
}

static void storm(unsigned int nodes, bool early_resend)
{
	unsigned int count = nodes * each;
	struct ib_cm_id *listener;
	unsigned long overruns;
	long retransmits = 0;

	fabric_begin(1, 1 + nodes);
	cm_params.early_resend = early_resend;
	fabric.hosts[1].cost = MAD_COST;
	listener = ib_cm_insert_listen(&fabric.hosts[1].ib, on_event, SERVICE);
	calls = calloc(count, sizeof(*calls));
	began = sim.now;
	accepting_until = 0;
	failed = 0;
	for (struct call *call = calls; call < calls + count; call++) {
		*call = (struct call) { .start.fire = start, .took = KTIME_MAX };
		sim_schedule(&call->start, began + sim_random(SPREAD));
	}
	sim_run(began + 2000 * NSEC_PER_SEC);

	for (unsigned int node = 0; node < nodes; node++)
		retransmits += host_counter(&fabric.hosts[2 + node], CM_TX_RETRIES, CM_REQ);
	overruns = fabric.hosts[1].overruns;
	for (struct call *call = calls; call < calls + count; call++) {
		ib_destroy_cm_id(call->client);
		if (call->server)
			ib_destroy_cm_id(call->server);
	}
	ib_destroy_cm_id(listener);
	fabric_end();

	qsort(calls, count, sizeof(*calls), by_time);
	printf("early_resend=%c connects=%u failed=%u median_s=%.1f last_s=%.1f resent=%ld ",
	       "NY"[early_resend], count, failed, calls[(count - failed) / 2].took / 1e9,
	       calls[count - failed - 1].took / 1e9, retransmits);
	printf("overruns=%lu\n", overruns);
	free(calls);
}

int main(int argc, char **argv)
{
	unsigned int nodes = argc > 1 ? atoi(argv[1]) : 10000;

	each = argc > 2 ? atoi(argv[2]) : 1;
	REQUIRE(nodes && nodes < 0xc000 && each);
	storm(nodes, false);
	storm(nodes, true);
	return 0;
}
