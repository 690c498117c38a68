// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "hawser check": picks the ports and suites, and runs all their jobs at the same time. */
#include "check.h"

#define DEFAULT_TCP_PORT	18520

struct plan {
	struct port_addresses addresses;
	const union address *local, *peer;	/* Each is NULL unless it is known */
	struct route route;			/* Only with a peer */
	uint64_t dscps;
	unsigned int seconds;
	struct job *jobs;	/* In pairs: a client, and its responder if that is on this host */
	size_t count;
};

/* Without a given address this prefers IPv4, and does not take a link-local address. */
static const struct port_address *pick_address(const struct plan *plan, json_object *port)
{
	const struct port_address *all = plan->addresses.list, *best = NULL;

	for (const struct port_address *each = all; each < all + plan->addresses.count; each++) {
		if (each->port != port || (plan->local ? !same_ip(plan->local, &each->address) :
							 is_link_local(&each->address)))
			continue;
		if (each->address.sa.sa_family == AF_INET)
			return each;
		best = best ?: each;
	}
	return best;
}

/* IPoIB needs InfiniBand, and RDS does not run on iWARP. */
static bool applies(const struct plan *plan, enum suite_id suite, json_object *port)
{
	return suite == SUITE_PATH ? !!plan->peer : suite == SUITE_TCP ? is_infiniband(port) :
	       suite == SUITE_VERBS || !is_iwarp(port);
}

static const char *why_skipped(const struct plan *plan, const struct job *client)
{
	if (client->suite == SUITE_PATH)
		return NULL;
	if (!*client->local.netdev)
		return is_infiniband(client->local.port) && !is_loaded("ib_ipoib") ?
			"the port has no IP address, because ib_ipoib is not loaded" :
			"no interface of the port is up with an IP address, other than link-local";
	if (client->suite == SUITE_TCP && (!plan->peer || is_own_ip(plan->peer)))
		return "TCP to this host would only cross the loopback device: name a peer";
	return NULL;
}

static void start_both_ends(struct job *client, struct job *responder)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		err(EXIT_FAILURE, "cannot make a socket pair");
	*responder = *client;
	responder->is_responder = true;
	client->control = ends[0];
	responder->control = ends[1];
	start_job(client);
	start_job(responder);
}

static void start_suite(struct plan *plan, enum suite_id suite, const struct port_address *local)
{
	struct job *client = &plan->jobs[plan->count];
	const char *why;

	plan->count += 2;
	*client = (struct job) {
		.suite = suite, .local = *local, .peer = plan->peer ? *plan->peer : local->address,
		.route = plan->route, .dscps = plan->dscps, .control = -1, .seconds = plan->seconds,
	};
	why = why_skipped(plan, client);
	if (why) {
		client->verdict = SKIPPED;
		strcpy(client->why, why);
	} else if (plan->peer) {
		start_job(client);
	} else {
		start_both_ends(client, client + 1);
	}
}

static void start_port(struct plan *plan, json_object *port)
{
	static const enum suite_id order[] = { SUITE_PATH, SUITE_VERBS, SUITE_TCP, SUITE_RDS };
	const struct port_address *local = pick_address(plan, port), none = { .port = port };
	char text[INET6_ADDRSTRLEN];

	if (!is_active(port) || (plan->local && !local))
		return;
	if (local) {
		put_text(port, "netdev", local->netdev);
		put_text(port, "address", address_text(&local->address, text));
	}
	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		if (applies(plan, order[i], port))
			start_suite(plan, order[i], local ?: &none);
}

/* With no route or no port, only the path is walked: its first two steps say what is missing. */
static void start_without_port(struct plan *plan, json_object *ports)
{
	char text[INET6_ADDRSTRLEN];

	if (plan->peer)
		start_suite(plan, SUITE_PATH,
			    &(struct port_address) { port_under(ports, plan->route.netdev) });
	else if (plan->local)
		errx(EXIT_FAILURE, "%s is not on an active RDMA port: see hawser status",
		     address_text(plan->local, text));
	else
		errx(EXIT_FAILURE, "no RDMA port is active: see hawser status");
}

static json_object *gather_rows(const struct plan *plan)
{
	json_object *rows = check_alloc(json_object_new_array());
	bool path_failed = false;

	for (struct job *client = plan->jobs; client < plan->jobs + plan->count; client += 2) {
		struct job *responder = client + 1;

		if (client->suite == SUITE_PATH) {
			path_failed = client->verdict == FAILED;
		} else if (client->no_responder && path_failed) {
			client->verdict = SKIPPED;
			strcpy(client->why, "the responder was not reached");
		}
		/* The client cannot see that a responder hangs after the last check. */
		add_rows(rows, client->local.port,
			 client->verdict == PASSED && responder->verdict != PASSED ? responder :
										     client);
	}
	return rows;
}

static int run_plan(struct plan *plan, json_object *ports)
{
	char text[INET6_ADDRSTRLEN];

	plan->addresses = find_port_addresses(ports);
	plan->jobs = alloc_jobs(2 * NR_SUITES * json_object_array_length(ports) + 2);
	if (!plan->route.error)
		for_each_record(port, ports)
			start_port(plan, port);
	if (!plan->count)
		start_without_port(plan, ports);
	await_jobs(plan->jobs, plan->count);
	if (is_stopped())
		errx(EXIT_FAILURE, "interrupted");
	return report(describe_host(ports), gather_rows(plan),
		      plan->peer ? address_text(plan->peer, text) : NULL);
}

static void set_peer(struct plan *plan, const union address *peer)
{
	char text[INET6_ADDRSTRLEN];

	if (plan->local && plan->local->sa.sa_family != peer->sa.sa_family)
		errx(EXIT_USAGE, "the two addresses are of different families");
	if (plan->local && !is_own_ip(plan->local))
		errx(EXIT_FAILURE, "%s is not an address of this host",
		     address_text(plan->local, text));
	plan->peer = peer;
	plan->route = find_route(peer, plan->local);
	plan->local = &plan->route.source;
}

static int check(int argc, char **argv)
{
	uint16_t tcp_port = DEFAULT_TCP_PORT;
	struct plan plan = { .dscps = ALL_DSCPS };
	unsigned int lifetime = 0;
	union address local, peer;
	bool serves = false;
	int letter;

	while ((letter = next_option(argc, argv, "hSI:P:Q:t:w:")) >= 0) {
		if (letter == 'S') {
			serves = true;
		} else if (letter == 'I') {
			local = resolve(optarg, 0);
			plan.local = &local;
		} else if (letter == 'P') {
			tcp_port = parse_uint(optarg, 1, UINT16_MAX);
		} else if (letter == 'Q') {
			plan.dscps = 1ULL << (parse_uint(optarg, 0, UINT8_MAX) >> ECN_BITS);
		} else if (letter == 't') {
			lifetime = parse_uint(optarg, 1, 86400);
		} else {
			plan.seconds = parse_uint(optarg, 1, MAX_SECONDS);
		}
	}
	if (serves && (optind != argc || plan.seconds || json_style & JSON))
		errx(EXIT_USAGE, "--serve takes no peer, -w or -j");
	if (!serves && lifetime)
		errx(EXIT_USAGE, "-t needs --serve");
	if (optind == argc && plan.dscps != ALL_DSCPS)
		errx(EXIT_USAGE, "-Q needs a peer");
	if (optind != argc) {
		peer = resolve(single_operand(argc, argv), tcp_port);
		set_peer(&plan, &peer);
	}
	catch_stop_signals();
	if (serves)
		return serve(describe_ports(), plan.local, tcp_port, lifetime ?: 600);
	plan.seconds = plan.seconds ?: 20;
	return run_plan(&plan, describe_ports());
}

const struct command check_command = {
	"check", "[OPTION]... [PEER]",
	"Check connects, data in both directions, TCP over IPoIB, and RDS with a memory region:\n"
	"on each active port against this host, or against the responder at PEER.\n"
	"With a PEER, also walk the path to it and name the first step that fails: route, gid,\n"
	"neighbour and cm, which need no responder; then responder, mtu and traffic-class.\n"
	"  -S, --serve be that responder\n"
	"  -t SECONDS  for which it serves; 600\n"
	"  -I ADDRESS  use only this local address\n"
	"  -P PORT     the responder's TCP port; 18520\n"
	"  -Q TOS      check only this traffic class, and not all 64 DSCPs\n"
	"  -w SECONDS  before an unfinished check fails; 20\n"
	"It exits with 0 if every row passed, 1 if any failed, and else 3 if any was skipped.\n",
	check, .has_json = true,
	.long_options = (const struct option[]) { { "serve", .val = 'S' }, {} },
};
