// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "hawser conns" and "hawser peers", which filter and print ib_cm's tables. */
#include <inttypes.h>

#include "admin.h"

static json_object *new_age(uint64_t ms)
{
	uint64_t seconds = ms / 1000, minutes = seconds / 60, hours = minutes / 60;

	if (!seconds)
		return new_format("%" PRIu64 "ms", ms);
	if (!minutes)
		return new_format("%.1fs", ms / 100 / 10.0);
	if (!hours)
		return new_format("%" PRIu64 "m%02" PRIu64 "s", minutes, seconds % 60);
	if (hours < 24)
		return new_format("%" PRIu64 "h%02" PRIu64 "m", hours, minutes % 60);
	return new_format("%" PRIu64 "d%02" PRIu64 "h", hours / 24, hours % 24);
}

static void prefer(json_object *record, const char *key, const char *better)
{
	if (has_value(record, better))
		put_text(record, key, text_of(record, better));
}

/* Gives an id's record the keys dir, age and owner, and its peer and service their best names. */
void abridge_id(json_object *record)
{
	prefer(record, "peer", "gid");
	prefer(record, "service", "service_name");
	prefer(record, "dir", "direction");
	if (has_value(record, "age_ms"))
		json_object_object_add(record, "age", new_age(number_of(record, "age_ms")));
	prefer(record, "owner", "process");
	if (has_value(record, "pid"))
		json_object_object_add(record, "owner", new_format("%s/%s",
								   text_of(record, "process"),
								   text_of(record, "pid")));
	if (has_value(record, "kernel_module"))
		json_object_object_add(record, "owner",
				       new_format("[%s]", text_of(record, "kernel_module")));
}

struct listing *start_id_listing(void)
{
	static const char *const keys[] = {
		"state", "dev", "peer", "src", "dst", "local_qpn", "remote_qpn", "service", "dir",
		"mtu", "sl", "age", "owner", "?ns", "?node", NULL
	};

	return listing_start(keys);
}

/* This changes @record. */
void list_id(struct listing *listing, json_object *record)
{
	if (!(json_style & JSON)) {
		abridge_id(record);
		if (all_netns)
			prefer(record, "ns", "netns");
	}
	listing_add(listing, record);
}

struct selection {
	struct listing *listing;
	char **filter;
	bool all;
	bool listeners;
	bool numeric;
};

static void select_id(json_object *record, void *arg)
{
	const char *state = text_of(record, "state");
	struct selection *selection = arg;

	if (!selection->all &&
	    (!strcmp(state, "IDLE") || selection->listeners == !!strcmp(state, "LISTEN")))
		return;
	if (!selection->numeric)
		name_node(record);
	if (filter_passes(record, selection->filter))
		list_id(selection->listing, record);
}

static int conns(int argc, char **argv)
{
	struct selection selection = {};
	int letter;

	while ((letter = next_option(argc, argv, "haln")) >= 0) {
		selection.all |= letter == 'a';
		selection.listeners |= letter == 'l';
		selection.numeric |= letter == 'n';
	}
	selection.filter = argv + optind;
	filter_passes(NULL, selection.filter);
	selection.all |= !selection.listeners && filter_has(selection.filter, "state");
	selection.listing = start_id_listing();
	cm_for_each("ids", select_id, &selection);
	listing_end(selection.listing);
	return EXIT_SUCCESS;
}

const struct command conns_command = {
	"conns", "[-a] [-l] [-n] [FILTER...]",
	"The connection manager's connections. Without CAP_NET_ADMIN, only your own.\n"
	"  -a  listeners and idle ids too\n"
	"  -l  only listeners\n"
	"  -n  do not ask the subnet administrator for the nodes' descriptions\n"
	FILTER_HELP,
	conns, .has_json = true, .has_netns = true,
};

static void select_peer(json_object *record, void *arg)
{
	struct selection *selection = arg;

	name_node(record);
	if (filter_passes(record, selection->filter))
		listing_add(selection->listing, record);
}

static int peers(int argc, char **argv)
{
	struct selection selection = {};

	next_option(argc, argv, "h");
	selection.filter = argv + optind;
	filter_passes(NULL, selection.filter);
	for (char **word = selection.filter; *word; word += 2) {
		if (strcasecmp(*word, "dev") && strcasecmp(*word, "peer"))
			errx(EXIT_USAGE, "a peer has no %s", *word);
	}
	selection.listing = listing_start(COLUMNS("dev", "port", "peer", "rtt_us", "rto_us",
						  "window", "unconfirmed", "resends", "losses",
						  "connections", "failures", "?node"));
	cm_for_each("peers", select_peer, &selection);
	listing_end(selection.listing);
	return EXIT_SUCCESS;
}

const struct command peers_command = {
	"peers", "[dev NAME] [peer NAME]",
	"Each peer's round trip and window, and how many messages to it were resent and lost.\n",
	peers, .has_json = true, .has_netns = true,
};
