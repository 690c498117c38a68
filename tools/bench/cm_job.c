// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One host's part in a job: it accepts connections and makes them, through librdmacm, and later
 * ends them. One signal to their process group starts a phase in all of a job's parts at once.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#include <rdma/rdma_cma.h>

#define MAX_COUNT	1000000
#define RESOLVE_MS	2000

static const char usage[] =
	"usage: cm_job [-a ACCEPTS] [-n COUNT] [-w WINDOW] [-p PORT] [-q QPN] [-t SECONDS]\n"
	"              [-N] ADDRESS [PEER]...\n"
	"Accepts ACCEPTS connections on ADDRESS, and makes COUNT to each PEER, WINDOW at a time.\n"
	"With -q they have no QPs, and pretend to the numbers from QPN on.\n"
	"With -N each request asks an NVMe target for an I/O queue of 16 entries.\n"
	"It prints a line when it is ready, has connected, and has disconnected. After each it\n"
	"waits for SIGUSR1, and last it prints when each connect began and ended, in ns.\n"
	"A phase ends early after SECONDS (100) without an event.\n";

/* An outgoing connection. */
struct conn {
	struct rdma_cm_id *id;
	long began;
	long settled;
};

/* How many connections of one direction have got how far. One that fails counts in all three. */
struct progress {
	long settled;
	long ended;
	long failed;
};

static struct {
	long accepts;
	long each;
	long window;
	long qpn;
	long timeout;
	const char *port;
	bool nvme;
} options = { .each = 1, .window = MAX_COUNT, .timeout = 100, .port = "7471" };

/* NVMe over RDMA's private data, in little endian: the format, the queue's ID and its two sizes. */
static const unsigned char nvme_request[32] = { 0, 0, 1, 0, 16, 0, 15, 0 };

static struct rdma_event_channel *channel;
static struct rdma_cm_id *listener;
static struct ibv_cq *cq;
static struct progress in, out;
static long last_progress;
static int signals;

static void check(int result, const char *what)
{
	if (result)
		err(1, "%s", what);
}

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

static struct sockaddr *parse_address(const char *text, const char *port)
{
	struct addrinfo *found;
	int error = getaddrinfo(text, port, &(struct addrinfo) {}, &found);

	if (error)
		errx(2, "%s: %s", text, gai_strerror(error));
	return found->ai_addr;
}

static struct rdma_conn_param prepare_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC,
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
	};

	if (options.qpn)
		return (struct rdma_conn_param) { .qp_num = options.qpn++ };
	check(rdma_create_qp(id, NULL, &attr), "rdma_create_qp");
	return (struct rdma_conn_param) {};
}

static void settle(struct rdma_cm_id *id)
{
	struct conn *conn = id->context;

	(conn ? &out : &in)->settled++;
	if (conn)
		conn->settled = now();
}

static void destroy(struct rdma_cm_id *id)
{
	struct conn *conn = id->context;

	(conn ? &out : &in)->ended++;
	if (conn)
		conn->id = NULL;
	if (id->qp)
		rdma_destroy_qp(id);
	rdma_destroy_id(id);
}

static void handle(struct rdma_cm_id *id, enum rdma_cm_event_type type, int status)
{
	struct progress *progress = id->context ? &out : &in;
	struct rdma_conn_param param;

	switch (type) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		check(rdma_resolve_route(id, RESOLVE_MS), "rdma_resolve_route");
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		param = prepare_qp(id);
		if (options.nvme) {
			param.private_data = nvme_request;
			param.private_data_len = sizeof(nvme_request);
		}
		check(rdma_connect(id, &param), "rdma_connect");
		break;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		param = prepare_qp(id);
		/* If the peer has given up already, an event says so. */
		rdma_accept(id, &param);
		break;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		check(rdma_establish(id), "rdma_establish");
		settle(id);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		settle(id);
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		progress->failed += status != 0;
		destroy(id);
		break;
	default:
		if (!progress->failed++)
			warnx("%s, status %d", rdma_event_str(type), status);
		settle(id);
		destroy(id);
	}
}

/* Handle one event. Returns false if none came in time, or if a signal came and is @wanted. */
static bool step(bool wanted)
{
	struct pollfd fds[] = { { channel->fd, POLLIN }, { signals, POLLIN } };
	struct rdma_cm_event *event, copy;

	while (rdma_get_cm_event(channel, &event)) {
		check(errno != EAGAIN, "rdma_get_cm_event");
		if (poll(fds, 1 + wanted, wanted ? -1 : options.timeout * 1000) <= 0 ||
		    fds[1].revents)
			return false;
	}
	copy = *event;
	rdma_ack_cm_event(event);
	handle(copy.id, copy.event, copy.status);
	last_progress = now();
	return true;
}

/* End a phase, and wait for the next. */
static void report(long connections)
{
	struct signalfd_siginfo info;

	printf("at=%ld connections=%ld failed=%ld\n", last_progress, connections,
	       in.failed + out.failed);
	fflush(stdout);
	while (step(true))
		;
	check(read(signals, &info, sizeof(info)) < 0, "reading the signal");
}

static void connect_all(struct conn *conns, long total, struct sockaddr **peers, int nr_peers)
{
	long started = 0;

	do {
		while (started < total && started - out.settled < options.window) {
			struct conn *conn = &conns[started];

			conn->began = now();
			check(rdma_create_id(channel, &conn->id, conn, RDMA_PS_TCP),
			      "rdma_create_id");
			check(rdma_resolve_addr(conn->id, NULL, peers[started++ % nr_peers],
						RESOLVE_MS), "rdma_resolve_addr");
		}
	} while ((out.settled < total || in.settled < options.accepts) && step(false));
}

static void disconnect_all(struct conn *conns, long total)
{
	long started = 0;

	do {
		for (; started < total && started - out.ended < options.window; started++)
			if (conns[started].id)
				check(rdma_disconnect(conns[started].id), "rdma_disconnect");
	} while ((out.ended < total || in.ended < options.accepts) && step(false));
}

/* Binding also opens the adapter, which no phase should pay for. */
static void prepare(const char *address)
{
	struct sockaddr *own = parse_address(address, options.accepts ? options.port : "0");
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signals = signalfd(-1, &set, 0);
	check(signals < 0, "signalfd");

	channel = rdma_create_event_channel();
	check(!channel, "rdma_create_event_channel");
	check(fcntl(channel->fd, F_SETFL, O_NONBLOCK), "fcntl");
	check(rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP), "rdma_create_id");
	check(rdma_bind_addr(listener, own), "rdma_bind_addr");
	cq = ibv_create_cq(listener->verbs, 1, NULL, NULL, 0);
	check(!cq, "ibv_create_cq");
	if (options.accepts)
		check(rdma_listen(listener, 0), "rdma_listen");
}

static long option_value(int option)
{
	char *end;
	long value = strtol(optarg, &end, 10);

	if (*end || value < 0 || value > 0xffffff)
		errx(2, "-%c wants a number below 2^24, not \"%s\"", option, optarg);
	return value;
}

static void parse_options(int argc, char **argv)
{
	int option;

	while ((option = getopt(argc, argv, "a:n:w:p:q:t:N")) != -1) {
		if (option == 'a')
			options.accepts = option_value(option);
		else if (option == 'n')
			options.each = option_value(option);
		else if (option == 'w')
			options.window = option_value(option);
		else if (option == 'q')
			options.qpn = option_value(option);
		else if (option == 't')
			options.timeout = option_value(option);
		else if (option == 'p')
			options.port = optarg;
		else if (option == 'N')
			options.nvme = true;
		else
			errx(2, "%s", usage);
	}
	if (optind == argc)
		errx(2, "%s", usage);
}

int main(int argc, char **argv)
{
	struct sockaddr **peers = calloc(argc, sizeof(*peers));
	struct conn *conns;
	int nr_peers;
	long total;

	parse_options(argc, argv);
	nr_peers = argc - optind - 1;
	total = options.each * nr_peers;
	conns = calloc(total + 1, sizeof(*conns));
	check(!peers || !conns, "calloc");
	for (int i = 0; i < nr_peers; i++)
		peers[i] = parse_address(argv[optind + 1 + i], options.port);

	prepare(argv[optind]);
	report(0);
	connect_all(conns, total, peers, nr_peers);
	report(in.settled + out.settled);
	disconnect_all(conns, total);
	report(in.ended + out.ended);
	for (long i = 0; i < total; i++)
		printf("%ld %ld\n", conns[i].began, conns[i].settled);
	return 0;
}
