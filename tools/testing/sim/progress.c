// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * progress [COUNT [FIRST_SEED]]: jobs with thousands of connections run between two hosts and
 * within one, while their processes are stopped, resumed and killed, and the network loses packets
 * or fails. Then the faults stop. From whatever state that leaves:
 *
 *  - a new connect completes within a few round trips, in each direction and to the host itself;
 *  - every queue drains at the speed of the receiver;
 *  - the peer of a killed process keeps none of its connections.
 *
 * In some runs the hosts ignore pings. A failure names its seed.
 */
#include "fabric.h"

#define JOBS		4
#define JOB_MAX		2000
#define MAD_COST	(10 * MICROSECOND)
#define DELAY		(50 * MICROSECOND)
/* The RTT when the receive queues of both hosts are full. */
#define ROUND_TRIP	(2 * (DELAY + RING * MAD_COST))
#define CONNECT_BOUND	(2 * ROUND_TRIP)
/*
 * Each connection may still need all five of its messages. A stopped consumer answers none, and
 * the window of 128 then opens once for each ping: after 10 ms, a timer tick and a round trip.
 */
#define WINDOWS		(JOBS * JOB_MAX / 128)
#define DRAIN_BOUND	(JOBS * JOB_MAX * 5 * MAD_COST + CM_SILENCE_TIME + \
			 WINDOWS * 20 * NSEC_PER_MSEC)
/* Without pongs there may be no RTT sample, so each window takes the longest ping timeout. */
#define NO_PONG_BOUND	(DRAIN_BOUND + WINDOWS * CM_SILENCE_TIME)
/* Longer than two retry intervals of 66 s, which is what an MRA makes them. */
#define SETTLING	(150 * NSEC_PER_SEC)
/* The largest backlog of rdma_ucm. */
#define BACKLOG		1024

/**
 * struct end - a consumer's view of one id
 * @id: NULL before it is made and after it is destroyed
 * @owner: its process
 * @unread: an event waits for the process, which is stopped
 */
struct end {
	struct ib_cm_id *id;
	struct process *owner;
	bool unread;
};

/**
 * struct process - a client or a server
 * @listener: a server's listening id, until the server is killed
 * @stopped: it reads no events
 * @requests: connection requests that it has not read
 * @established: connections that it has seen come up
 * @first_qpn: the QPN of the first of @ends; the others follow it
 * @ends: its connections; the extra one is for a connect after the faults
 */
struct process {
	struct ib_cm_id *listener;
	bool stopped;
	unsigned int requests;
	unsigned int established;
	u32 first_qpn;
	struct end ends[JOB_MAX + 1];
};

/* The first JOBS jobs run during the faults. One more for each direction connects afterwards. */
static const u16 ways[][2] = { { 1, 2 }, { 2, 1 }, { 1, 1 } };
static struct job {
	struct process client, server;
	u16 from, to;
	unsigned int started;
} jobs[JOBS + ARRAY_SIZE(ways)];

#define for_each_job()	for (struct job *job = jobs; job < jobs + ARRAY_SIZE(jobs); job++)
#define for_each_end(process) \
	for (struct end *end = (process)->ends; end <= (process)->ends + JOB_MAX; end++)

static unsigned long backlogged, overtook;

static __be64 service_of(const struct job *job)
{
	return cpu_to_be64(0x1060000 + (job - jobs));
}

static void destroy(struct end *end)
{
	if (end->id)
		ib_destroy_cm_id(end->id);
	end->id = NULL;
	end->unread = false;
}

/* Do what the id's state calls for. Returns true if the id is to be destroyed. */
static bool react(struct end *end)
{
	struct process *process = end->owner;
	struct ib_cm_rep_param rep = { .qp_num = process->first_qpn + (end - process->ends) };

	switch (end->id->state) {
	case IB_CM_REQ_RCVD:
	case IB_CM_MRA_REQ_SENT:
		REQUIRE(!ib_send_cm_rep(end->id, &rep));
		return false;
	case IB_CM_REP_RCVD:
		REQUIRE(!ib_send_cm_rtu(end->id, NULL, 0));
		fallthrough;
	case IB_CM_ESTABLISHED:
		process->established++;
		return false;
	default:
		return end->id->state == IB_CM_DREQ_RCVD || end->id->state == IB_CM_TIMEWAIT ||
		       end->id->state == IB_CM_IDLE;
	}
}

static int on_event(struct ib_cm_id *id, const struct ib_cm_event *event)
{
	struct end *end = id->context;

	if (event->event == IB_CM_REQ_RECEIVED) {
		struct process *server = id->context;

		if (server->requests == BACKLOG)
			return -ENOMEM;
		server->requests += server->stopped;
		end = &server->ends[*(u32 *)event->private_data];
		REQUIRE(!end->id);
		*end = (struct end) { id, server };
		id->context = end;
		ib_prepare_cm_mra(id);
	}
	end->unread = end->owner->stopped;
	if (end->unread || !react(end))
		return 0;
	end->id = NULL;
	return 1;
}

static void resume(struct process *process)
{
	process->stopped = false;
	process->requests = 0;
	for_each_end(process) {
		if (end->unread && react(end))
			destroy(end);
		end->unread = false;
	}
}

static void kill_process(struct process *process)
{
	if (process->listener)
		ib_destroy_cm_id(process->listener);
	process->listener = NULL;
	for_each_end(process)
		destroy(end);
}

static void start_connects(struct job *job, unsigned int count)
{
	for (; count; count--) {
		u32 index = job->started++;
		struct end *end = &job->client.ends[index];

		end->owner = &job->client;
		end->id = ib_create_cm_id(&fabric.hosts[job->from].ib, on_event, end);
		REQUIRE(!connect_with(end->id, job->to, service_of(job),
				      job->client.first_qpn + index, index));
	}
}

static void start_server(struct job *job, const u16 way[2])
{
	job->from = way[0];
	job->to = way[1];
	job->client.first_qpn = 0x10000 * (job - jobs + 1);
	job->server.first_qpn = job->client.first_qpn + 0x8000;
	job->server.listener = ib_create_cm_id(&fabric.hosts[job->to].ib, on_event, &job->server);
	REQUIRE(!ib_cm_listen(job->server.listener, service_of(job)));
}

static void something_happens(void)
{
	struct job *job = &jobs[sim_random(JOBS)];
	struct process *process = chance(50) ? &job->client : &job->server;

	switch (sim_random(10)) {
	case 0 ... 2:
		start_connects(job, (JOB_MAX - job->started) >> sim_random(2));
		break;
	case 3 ... 4:
		process->stopped = true;
		break;
	case 5:
		resume(process);
		break;
	case 6:
		kill_process(process);
		break;
	case 7:
		for_each_end(process) {
			if (end->id && !process->stopped)
				ib_send_cm_dreq(end->id, NULL, 0);
		}
		break;
	default:
		fabric.loss = ONE_OF(0, 0, 3, 30, 100);
	}
	sim_run(sim.now + (sim_random(2 * NSEC_PER_SEC) >> sim_random(10)));
}

/* The responses and detached DREQs that both hosts have queued. */
static long unsent(void)
{
	return host_port(&fabric.hosts[1])->unsent + host_port(&fabric.hosts[2])->unsent;
}

static bool connects_in_time(struct job *job)
{
	struct end *end = &job->server.ends[job->started];

	start_connects(job, 1);
	sim_run(sim.now + CONNECT_BOUND);
	return end->id && end->id->state == IB_CM_ESTABLISHED;
}

/* A new connect must not wait behind the REQs that its service queued during an outage. */
static void connect_after_an_outage(struct job *job)
{
	fabric.loss = 100;
	resume(&job->client);
	resume(&job->server);
	start_connects(job, JOB_MAX - job->started);
	sim_run(sim.now + NSEC_PER_SEC + sim_random(5 * NSEC_PER_SEC));
	fabric.loss = 0;
	REQUIRE(connects_in_time(job));
	overtook++;
}

static void run(u64 seed)
{
	struct job *first = jobs;

	fabric_begin(seed, 2);
	memset(jobs, 0, sizeof(jobs));
	sim.latency = 20 * MICROSECOND;
	fabric.delay = DELAY;
	fabric.ignores_pings = chance(25);
	fabric.hosts[1].cost = MAD_COST;
	fabric.hosts[2].cost = MAD_COST;
	for_each_job()
		start_server(job, ways[job < jobs + JOBS ? sim_random(3) : job - jobs - JOBS]);

	for (int steps = 1 + sim_random(20); steps; steps--)
		something_happens();
	if (first->server.listener && chance(20))
		connect_after_an_outage(first);

	/* The faults stop. Processes stay stopped, or do now what loads the pacers most. */
	fabric.loss = 0;
	for (struct job *job = jobs; job < jobs + JOBS; job++) {
		if (chance(30))
			kill_process(&job->client);
		if (chance(30))
			resume(&job->server);
	}
	sim_run(sim.now + (sim_random(NSEC_PER_SEC) >> sim_random(20)));
	backlogged += unsent() > 1000;
	for (struct job *job = jobs + JOBS; job < jobs + ARRAY_SIZE(jobs); job++)
		REQUIRE(connects_in_time(job));

	for_each_job()
		kill_process(&job->client);
	sim_run(sim.now + (fabric.ignores_pings ? NO_PONG_BOUND : DRAIN_BOUND));
	REQUIRE(!unsent());

	for_each_job()
		resume(&job->server);
	sim_run(sim.now + SETTLING);
	for_each_job() {
		for_each_end(&job->server)
			REQUIRE(!end->id);
		kill_process(&job->server);
	}
	REQUIRE(!unsent());
	fabric_end();
}

int main(int argc, char **argv)
{
	u64 count = argc > 1 ? atoll(argv[1]) : 100, first = argc > 2 ? atoll(argv[2]) : 0;

	puts("TAP version 13\n1..1");
	for (u64 seed = first; seed < first + count; seed++)
		run(seed);
	printf("# connects behind over 1,000 queued messages: %lu; after an outage: %lu\n",
	       backlogged, overtook);
	REQUIRE(count < 100 || (backlogged && overtook));
	printf("ok 1 progress from %llu states\n", count);
	return 0;
}
