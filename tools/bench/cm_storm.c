// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Many connections through librdmacm, with no QPs, so that what is timed is
 * the connection manager. Addresses and routes are resolved first, as a phase
 * of their own. The result is one line of key=value.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <rdma/rdma_cma.h>

#define MAX_COUNT	1000000
#define FIRST_QPN	0x10000
#define LAST_QPN	0xfffffe
/* With a window of 1, the fastest run of this many shows the cost without the host's noise. */
#define LAP		50
#define RESOLVE_MS	10000

static const char usage[] =
	"usage: cm_storm MODE [-n COUNT] [-w WINDOW] [-p PORT] [-t SECONDS] [-l LIMIT]\n"
	"                [-q QPN] [-d MS] [-e] [-x] ADDRESS\n"
	"  listen   accept on ADDRESS until COUNT connections have ended\n"
	"  cycle    connect and disconnect COUNT times, WINDOW at a time\n"
	"  burst    connect COUNT, WINDOW at a time, then disconnect them likewise\n"
	"  destroy  connect COUNT, WINDOW at a time, then destroy them with no disconnect\n"
	"  hold     the same, but print \"holding\" and wait for the end of input in between\n"
	"  scatter  start a connect to each of COUNT IPv4 addresses from ADDRESS on, resolving\n"
	"           WINDOW at a time; then destroy them without waiting for an answer\n"
	"COUNT is 1 and WINDOW is COUNT unless given. It gives up after SECONDS (30)\n"
	"without an event, or LIMIT seconds (3600) after its first. A listener prints\n"
	"\"listening\" first. It pretends to QP numbers from QPN on, or from a random one.\n"
	"With -d a listener takes MS over each request. With -x the connections are XRC's.\n"
	"With -e it destroys an id only while no event is unread.\n";

struct storm {
	struct rdma_event_channel *channel;
	struct addrinfo *address;
	struct rdma_cm_id **ids;
	/* With -e: the ids that have ended and are not yet destroyed. */
	struct rdma_cm_id **ended;
	long nr_ended;
	long count;
	long window;
	long timeout;
	long limit;
	long qpn;
	long delay_ms;
	bool xrc;
	bool events_first;
	bool scatter;
	double began;
	bool disconnect_at_once;
	long resolved;
	long requests;
	long established;
	long disconnected;
	long failed;
};

static void check(int result, const char *what)
{
	if (result)
		err(1, "%s", what);
}

static double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/*
 * Returns false if none came in time.
 *
 * Stock rdma_ucm walks all of a channel's unread events to destroy one id. So with -e
 * the ids are destroyed here, whenever that list is empty.
 */
static bool next_event(struct storm *s, struct rdma_cm_event *copy)
{
	struct pollfd readable = { .fd = s->channel->fd, .events = POLLIN };
	struct rdma_cm_event *event;

	while (rdma_get_cm_event(s->channel, &event)) {
		check(errno != EAGAIN, "rdma_get_cm_event");
		if (s->nr_ended)
			rdma_destroy_id(s->ended[--s->nr_ended]);
		else if (poll(&readable, 1, s->timeout * 1000) <= 0)
			return false;
	}
	*copy = *event;
	rdma_ack_cm_event(event);
	return true;
}

/* A peer takes a QP number that it already knows for a stale connection. */
static struct rdma_conn_param fresh_param(struct storm *s)
{
	if (s->qpn < FIRST_QPN || s->qpn > LAST_QPN)
		s->qpn = FIRST_QPN;
	return (struct rdma_conn_param) { .qp_num = s->qpn++ };
}

static void finish(struct rdma_cm_id *id)
{
	struct rdma_cm_id **slot = id->context;

	if (slot)
		*slot = NULL;
	rdma_destroy_id(id);
}

static void finish_disconnected(struct storm *s, struct rdma_cm_id *id)
{
	if (!s->events_first || s->nr_ended == s->count) {
		finish(id);
		return;
	}
	/* A listener's ids have no context. Only their destroy is put off, and not their DREP. */
	if (!id->context)
		check(rdma_disconnect(id), "rdma_disconnect");
	s->ended[s->nr_ended++] = id;
}

static void destroy_ended(struct storm *s)
{
	while (s->nr_ended)
		rdma_destroy_id(s->ended[--s->nr_ended]);
}

static void start_connect(struct storm *s, struct rdma_cm_id **id)
{
	struct rdma_conn_param param = fresh_param(s);

	check(*id && rdma_connect(*id, &param), "rdma_connect");
}

static void handle(struct storm *s, const struct rdma_cm_event *event)
{
	struct rdma_conn_param param;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		check(rdma_resolve_route(event->id, RESOLVE_MS), "rdma_resolve_route");
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		s->resolved++;
		if (s->scatter)
			start_connect(s, event->id->context);
		break;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		s->requests++;
		if (s->delay_ms)
			usleep(s->delay_ms * 1000);
		param = fresh_param(s);
		/* If the peer has given up already, an event says so. */
		rdma_accept(event->id, &param);
		break;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		check(rdma_establish(event->id), "rdma_establish");
		if (s->disconnect_at_once)
			check(rdma_disconnect(event->id), "rdma_disconnect");
		s->established++;
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		s->established++;
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		if (event->status)
			s->failed++;
		else
			s->disconnected++;
		/* This answers a DREQ, if there was one. */
		finish_disconnected(s, event->id);
		break;
	case RDMA_CM_EVENT_TIMEWAIT_EXIT:
		break;
	default:
		if (!s->failed++)
			warnx("%s, status %d", rdma_event_str(event->event), event->status);
		finish(event->id);
	}
}

static void report(const struct storm *s)
{
	printf("requests=%ld established=%ld disconnected=%ld failed=%ld\n",
	       s->requests, s->established, s->disconnected, s->failed);
}

/* Handle one event; with none in time, report and exit. */
static void step(struct storm *s)
{
	struct rdma_cm_event event;

	if (!next_event(s, &event)) {
		report(s);
		errx(1, "no event for %ld s", s->timeout);
	}
	if (!s->began)
		s->began = now_ms();
	if (now_ms() - s->began > s->limit * 1e3) {
		report(s);
		errx(1, "not done in %ld s", s->limit);
	}
	handle(s, &event);
}

/* Only rdma_create_ep() takes a QP type. It binds, or resolves, before it returns. */
static struct rdma_cm_id *xrc_id(struct storm *s, bool passive)
{
	struct rdma_addrinfo info = {
		.ai_flags = passive ? RAI_PASSIVE : 0,
		.ai_port_space = RDMA_PS_IB,
		.ai_qp_type = passive ? IBV_QPT_XRC_RECV : IBV_QPT_XRC_SEND,
		.ai_src_addr = passive ? s->address->ai_addr : NULL,
		.ai_src_len = passive ? s->address->ai_addrlen : 0,
		.ai_dst_addr = s->address->ai_addr,
		.ai_dst_len = s->address->ai_addrlen,
	};
	struct rdma_cm_id *id;

	check(rdma_create_ep(&id, &info, NULL, NULL), "rdma_create_ep");
	check(rdma_migrate_id(id, s->channel), "rdma_migrate_id");
	return id;
}

static void listen_for_all(struct storm *s)
{
	struct rdma_cm_id *listener;

	if (s->xrc) {
		listener = xrc_id(s, true);
	} else {
		check(rdma_create_id(s->channel, &listener, NULL, RDMA_PS_TCP), "rdma_create_id");
		check(rdma_bind_addr(listener, s->address->ai_addr), "rdma_bind_addr");
	}
	check(rdma_listen(listener, 0), "rdma_listen");
	puts("listening");
	fflush(stdout);

	while (s->disconnected < s->count)
		step(s);
	destroy_ended(s);
}

static void start_resolve(struct storm *s, struct rdma_cm_id **id)
{
	if (s->xrc) {
		*id = xrc_id(s, false);
		(*id)->context = id;
		s->resolved++;
		return;
	}
	check(rdma_create_id(s->channel, id, id, RDMA_PS_TCP), "rdma_create_id");
	check(rdma_resolve_addr(*id, NULL, s->address->ai_addr, RESOLVE_MS), "rdma_resolve_addr");
	if (s->scatter) {
		struct in_addr *next = &((struct sockaddr_in *)s->address->ai_addr)->sin_addr;

		next->s_addr = htonl(ntohl(next->s_addr) + 1);
	}
}

static void start_disconnect(struct storm *s, struct rdma_cm_id **id)
{
	check(*id && rdma_disconnect(*id), "rdma_disconnect");
}

/* Apply @start to every id, a window at a time, until each has added to @done or failed. */
static void sweep(struct storm *s, const char *name,
		  void (*start)(struct storm *s, struct rdma_cm_id **id), const long *done)
{
	double began = now_ms(), lap_began = began, best_lap = 0;
	long i;

	for (i = 0; i < s->count; i++) {
		while (i - *done - s->failed >= s->window)
			step(s);
		if (i && i % LAP == 0) {
			double lap = now_ms() - lap_began;

			best_lap = best_lap && best_lap < lap ? best_lap : lap;
			lap_began += lap;
		}
		start(s, &s->ids[i]);
	}
	while (*done + s->failed < s->count)
		step(s);
	destroy_ended(s);
	printf("%s_ms=%.1f %s_best_ms=%.4f ", name, now_ms() - began, name, best_lap / LAP);
	fflush(stdout);
}

static void resolve_all(struct storm *s)
{
	s->ids = calloc(s->count, sizeof(*s->ids));
	check(!s->ids, "calloc");
	sweep(s, "resolve", start_resolve, &s->resolved);
}

static void hold(void)
{
	puts("holding");
	fflush(stdout);
	while (getchar() != EOF)
		;
}

static void destroy_all(struct storm *s)
{
	double began = now_ms();
	long i;

	for (i = 0; i < s->count; i++)
		if (s->ids[i])
			finish(s->ids[i]);
	printf("destroy_ms=%.1f ", now_ms() - began);
}

static long parse_option(int option, long most)
{
	char *end;
	long value = strtol(optarg, &end, 10);

	if (*end || value < 1 || value > most)
		errx(2, "-%c wants a number from 1 to %ld, not \"%s\"", option, most, optarg);
	return value;
}

static void run(struct storm *s, const char *mode)
{
	bool burst = !strcasecmp(mode, "burst"), holds = !strcasecmp(mode, "hold");

	if (!strcasecmp(mode, "listen")) {
		listen_for_all(s);
	} else if (!strcasecmp(mode, "cycle")) {
		resolve_all(s);
		s->disconnect_at_once = true;
		sweep(s, "cycle", start_connect, &s->disconnected);
	} else if (!strcasecmp(mode, "scatter")) {
		if (s->address->ai_family != AF_INET)
			errx(2, "scatter takes an IPv4 address");
		s->scatter = true;
		resolve_all(s);
		destroy_all(s);
	} else if (burst || holds || !strcasecmp(mode, "destroy")) {
		resolve_all(s);
		sweep(s, "connect", start_connect, &s->established);
		if (holds)
			hold();
		if (burst)
			sweep(s, "disconnect", start_disconnect, &s->disconnected);
		else
			destroy_all(s);
	} else {
		errx(2, "no mode \"%s\"\n%s", mode, usage);
	}
}

int main(int argc, char **argv)
{
	struct storm s = { .count = 1, .window = MAX_COUNT, .timeout = 30, .limit = 3600 };
	const char *port = "7471";
	int option, error;

	while ((option = getopt(argc, argv, "n:w:p:t:l:q:d:exh")) != -1) {
		if (option == 'n') {
			s.count = parse_option(option, MAX_COUNT);
		} else if (option == 'w') {
			s.window = parse_option(option, MAX_COUNT);
		} else if (option == 't') {
			s.timeout = parse_option(option, 3600);
		} else if (option == 'l') {
			s.limit = parse_option(option, 3600);
		} else if (option == 'q') {
			s.qpn = parse_option(option, LAST_QPN);
		} else if (option == 'd') {
			s.delay_ms = parse_option(option, 1000);
		} else if (option == 'e') {
			s.events_first = true;
		} else if (option == 'x') {
			s.xrc = true;
		} else if (option == 'p') {
			parse_option(option, UINT16_MAX);
			port = optarg;
		} else {
			fputs(usage, option == 'h' ? stdout : stderr);
			return option == 'h' ? 0 : 2;
		}
	}
	if (argc - optind != 2)
		errx(2, "it takes a mode and an address\n%s", usage);
	error = getaddrinfo(argv[optind + 1], port, &(struct addrinfo) {}, &s.address);
	if (error)
		errx(2, "%s: %s", argv[optind + 1], gai_strerror(error));

	if (!s.qpn)
		s.qpn = FIRST_QPN + arc4random_uniform(LAST_QPN - FIRST_QPN);
	s.ended = calloc(s.count, sizeof(*s.ended));
	check(!s.ended, "calloc");
	s.channel = rdma_create_event_channel();
	check(!s.channel, "rdma_create_event_channel");
	check(fcntl(s.channel->fd, F_SETFL, O_NONBLOCK), "fcntl");
	run(&s, argv[optind]);
	report(&s);
	return s.failed ? 1 : 0;
}
