// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * "hawser kill" ends connections, as "ss -K" does. It first has ib_cm send each peer a DREQ. Those
 * that get no DREP are then ended here alone, so that a dead peer does not delay the application.
 */
#include <limits.h>
#include <poll.h>

#include "netlink.h"

/* DREQs are paced, so the wait ends only when none has been answered for this long. */
#define PATIENCE_SECONDS	1.0
#define POLL_MS			50

/*
 * struct victims - the connections to end
 * @filter: selects them
 * @listing: prints them
 * @ids: their local IDs, as keys
 * @waiting: the same for those of them that wait for a DREP
 */
struct victims {
	char **filter;
	struct listing *listing;
	json_object *ids;
	json_object *waiting;
};

static bool can_be_killed(const char *state)
{
	return !strcmp(state, "ESTABLISHED") || !strcmp(state, "DREQ_SENT") ||
	       !strcmp(state, "REQ_SENT") || !strcmp(state, "MRA_REQ_RCVD");
}

/* A connection may have ended, or be ending, by itself. */
static void kill_id(const char *local_id)
{
	errno = cm_kill(strtoul(local_id, NULL, 16));
	if (errno == EPERM)
		errx(EXIT_FAILURE, "ending a connection needs CAP_NET_ADMIN%s",
		     all_netns ? ", in the host's own namespace" : "");
	if (errno && errno != ESRCH && errno != EBUSY)
		err(EXIT_FAILURE, "cannot end connection %s", local_id);
}

static void select_victim(json_object *record, void *arg)
{
	struct victims *victims = arg;

	if (!can_be_killed(text_of(record, "state")))
		return;
	name_node(record);
	if (!filter_passes(record, victims->filter))
		return;
	json_object_object_add(victims->ids, text_of(record, "local_id"), NULL);
	list_id(victims->listing, record);
}

static void kill_all(json_object *ids)
{
	for (struct lh_entry *entry = lh_table_head(json_object_get_object(ids)); entry;
	     entry = lh_entry_next(entry))
		kill_id(lh_entry_k(entry));
}

static void select_waiting(json_object *record, void *arg)
{
	const char *id = text_of(record, "local_id");
	struct victims *victims = arg;

	if (!strcmp(text_of(record, "state"), "DREQ_SENT") &&
	    json_object_object_get_ex(victims->ids, id, NULL))
		json_object_object_add(victims->waiting, id, NULL);
}

static void await_dreps(struct victims *victims)
{
	int fewest = INT_MAX, left;
	double deadline = 0;

	do {
		poll(NULL, 0, POLL_MS);
		json_object_put(victims->waiting);
		victims->waiting = check_alloc(json_object_new_object());
		cm_for_each("ids", select_waiting, victims);
		left = json_object_object_length(victims->waiting);
		if (left < fewest) {
			fewest = left;
			deadline = now() + PATIENCE_SECONDS;
		}
	} while (left && now() < deadline);
}

static int kill_conns(int argc, char **argv)
{
	struct victims victims = { .ids = check_alloc(json_object_new_object()) };

	next_option(argc, argv, "h");
	victims.filter = argv + optind;
	if (!*victims.filter)
		errx(EXIT_USAGE, "kill needs a filter; 'state established' selects everything");
	filter_passes(NULL, victims.filter);
	/* No id is 0, so this only checks our rights. */
	kill_id("0");

	victims.listing = start_id_listing();
	cm_for_each("ids", select_victim, &victims);
	if (!json_object_object_length(victims.ids))
		errx(EXIT_FAILURE, "no connection that can be ended matches the filter");
	kill_all(victims.ids);
	await_dreps(&victims);
	kill_all(victims.waiting);
	listing_end(victims.listing);
	return EXIT_SUCCESS;
}

const struct command kill_command = {
	"kill", "FILTER...",
	"End connections, and connects that wait for the peer, and list them. Both applications\n"
	"are told of a disconnect.\n"
	FILTER_HELP,
	kill_conns, .has_json = true, .has_netns = true,
};
