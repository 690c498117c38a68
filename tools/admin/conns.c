// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "hawser conns" and "hawser peers", which filter and print ib_cm's tables from debugfs. */
#include "admin.h"
#include "common/ip_header.h"

/* Adds a listener's port, from its service ID. Its address is known only to rdma_cm. */
static void add_listening_port(json_object *record)
{
	uint64_t service = strtoull(text_of(record, "service"), NULL, 16);
	char text[16];

	snprintf(text, sizeof(text), ":%u", (uint16_t)service);
	put_text(record, "dst", ip_header_expected(service) ? text : NULL);
}

static int conns(int argc, char **argv)
{
	json_object *chosen = check_alloc(json_object_new_array()), *ids;
	bool all = false, listeners = false;
	int letter;

	while ((letter = next_option(argc, argv, "hal")) >= 0)
		*(letter == 'a' ? &all : &listeners) = true;
	filter_passes(NULL, argv + optind);
	all |= !listeners && filter_has(argv + optind, "state");
	ids = cm_table("ids");
	for_each_record(record, ids) {
		bool listens = !strcmp(text_of(record, "state"), "LISTEN");

		if (listens)
			add_listening_port(record);
		if ((all || (listens == listeners && strcmp(text_of(record, "state"), "IDLE"))) &&
		    filter_passes(record, argv + optind))
			json_object_array_add(chosen, record);
	}
	if (!print_json(chosen))
		print_columns(chosen, COLUMNS("state", "dev", "peer", "src", "dst", "local_qpn",
					      "remote_qpn", "service"));
	return EXIT_SUCCESS;
}

const struct command conns_command = {
	"conns", "[-a] [-l] [FILTER...]",
	"The connection manager's connections, whoever made them.\n"
	"  -a  listeners and idle ids too\n"
	"  -l  only listeners\n"
	FILTER_HELP,
	conns, .has_json = true,
};

static int peers(int argc, char **argv)
{
	json_object *chosen = check_alloc(json_object_new_array()), *table;

	next_option(argc, argv, "h");
	filter_passes(NULL, argv + optind);
	for (char **word = argv + optind; *word; word += 2) {
		if (strcasecmp(*word, "dev") && strcasecmp(*word, "peer"))
			errx(EXIT_USAGE, "a peer has no %s", *word);
	}
	table = cm_table("peers");
	for_each_record(record, table) {
		if (filter_passes(record, argv + optind))
			json_object_array_add(chosen, record);
	}
	if (!print_json(chosen))
		print_columns(chosen, COLUMNS("dev", "port", "peer", "rtt_us", "rto_us", "window",
					      "unconfirmed", "resends", "losses"));
	return EXIT_SUCCESS;
}

const struct command peers_command = {
	"peers", "[dev NAME] [peer ADDRESS]",
	"Each peer's round trip and window, and how many messages to it were resent and lost.\n",
	peers, .has_json = true,
};
