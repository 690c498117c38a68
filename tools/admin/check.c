// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "hawser check": picks the ports and suites, and runs all their jobs at the same time. */
#include "check.h"

#define DEFAULT_TCP_PORT	18520

struct plan {
	struct port_addresses addresses;
	const union address *local, *peer;	/* Each is NULL unless it is known */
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
static bool applies(enum suite_id suite, json_object *port)
{
	return suite == SUITE_TCP ? is_infiniband(port) :
	       suite == SUITE_VERBS || strcmp(text_of(port, "link"), "iWARP");
}

static const char *why_skipped(const struct plan *plan, const struct job *client)
{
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
		.control = -1, .seconds = plan->seconds,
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
	const struct port_address *local = pick_address(plan, port), none = { .port = port };
	char text[INET6_ADDRSTRLEN];

	if (!is_active(port) || (plan->local && !local))
		return;
	if (local) {
		put_text(port, "netdev", local->netdev);
		put_text(port, "address", address_text(&local->address, text));
	}
	for (enum suite_id suite = 0; suite < NR_SUITES; suite++)
		if (applies(suite, port))
			start_suite(plan, suite, local ?: &none);
}

_Noreturn static void fail_for_no_port(const struct plan *plan)
{
	char local[INET6_ADDRSTRLEN], peer[INET6_ADDRSTRLEN];

	if (!plan->local)
		errx(EXIT_FAILURE, "no RDMA port is active: see hawser status");
	address_text(plan->local, local);
	if (!plan->peer)
		errx(EXIT_FAILURE, "%s is not on an active RDMA port: see hawser status", local);
	errx(EXIT_FAILURE, "%s is reached from %s, which is not on an active RDMA port: %s",
	     address_text(plan->peer, peer), local,
	     "name the peer's IPoIB or RoCE address, and see hawser status");
}

static int run_plan(struct plan *plan, json_object *ports)
{
	json_object *rows = check_alloc(json_object_new_array());
	char text[INET6_ADDRSTRLEN];
	const char *peer = plan->peer ? address_text(plan->peer, text) : NULL;

	plan->addresses = find_port_addresses(ports);
	plan->jobs = alloc_jobs(2 * NR_SUITES * json_object_array_length(ports) + 1);
	for_each_record(port, ports)
		start_port(plan, port);
	if (!plan->count)
		fail_for_no_port(plan);
	await_jobs(plan->jobs, plan->count);
	if (is_stopped())
		errx(EXIT_FAILURE, "interrupted");
	for (struct job *client = plan->jobs; client < plan->jobs + plan->count; client += 2) {
		struct job *responder = client + 1;

		if (client->no_responder)
			errx(EXIT_FAILURE, "%s has no responder on TCP port %u: %s", peer,
			     ntohs(client->peer.in.sin_port), "run hawser check --serve there");
		/* The client cannot see that a responder hangs after the last check. */
		add_rows(rows, client->local.port,
			 client->verdict == PASSED && responder->verdict != PASSED ? responder :
										     client);
	}
	return report(describe_host(ports), rows, peer);
}

static int check(int argc, char **argv)
{
	uint16_t tcp_port = DEFAULT_TCP_PORT;
	struct plan plan = {};
	unsigned int lifetime = 0;
	union address local, peer;
	bool serves = false;
	int letter;

	while ((letter = next_option(argc, argv, "hSI:P:t:w:")) >= 0) {
		if (letter == 'S') {
			serves = true;
		} else if (letter == 'I') {
			local = resolve(optarg, 0);
			plan.local = &local;
		} else if (letter == 'P') {
			tcp_port = parse_uint(optarg, 1, UINT16_MAX);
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
	if (optind != argc) {
		peer = resolve(single_operand(argc, argv), tcp_port);
		local = plan.local ? local : source_for(peer);
		if (local.sa.sa_family != peer.sa.sa_family)
			errx(EXIT_USAGE, "the two addresses are of different families");
		plan.local = &local;
		plan.peer = &peer;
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
	"  -S, --serve be that responder\n"
	"  -t SECONDS  for which it serves; 600\n"
	"  -I ADDRESS  use only this local address\n"
	"  -P PORT     the responder's TCP port; 18520\n"
	"  -w SECONDS  before an unfinished check fails; 20\n"
	"It exits with 0 if every row passed, 1 if any failed, and else 3 if any was skipped.\n",
	check, .has_json = true,
};
