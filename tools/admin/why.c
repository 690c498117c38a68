// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "hawser why": groups the latest failures, and prints a likely cause and a check for each. */
#include <time.h>

#include "admin.h"

#define DEFAULT_COUNT	10

/* A connect that has waited this long is shown as a failure in progress. */
#define STUCK_MS	2000

static bool show_harmless;
static bool left_out;

/* Whether a healthy job has this failure too. "hawser check" asks for port 0, to be refused. */
static bool is_harmless(json_object *record)
{
	static const char *const reasons[] = { "unknown_id", "bad_state", "crossed" };
	const char *port = strrchr(text_of(record, "dst"), ':');
	const char *reason = text_of(record, "reason");

	if (strstr(reason, "no_listener") && port && !strcmp(port, ":0"))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++) {
		if (!strcmp(reason, reasons[i]))
			return true;
	}
	return false;
}

/* The reason for which the connect of @id is stuck, or NULL. */
static const char *stuck_reason(json_object *id)
{
	long long age = atoll(text_of(id, "age_ms"));
	const char *state = text_of(id, "state");

	if (age < STUCK_MS)
		return NULL;
	if (!strcmp(state, "REQ_RCVD") || !strcmp(state, "MRA_REQ_SENT"))
		return "slow_accept";
	if (!strcmp(state, "MRA_REQ_RCVD"))
		return "peer_slow_accept";
	return !strcmp(state, "REQ_SENT") && atoll(text_of(id, "silent_ms")) >= STUCK_MS ?
	       "no_answer" : NULL;
}

/* Adds a failure to @table for each connect that is stuck now. */
static void add_stuck_connects(json_object *table)
{
	json_object *ids = cm_table("ids");

	for_each_record(id, ids) {
		if (!stuck_reason(id))
			continue;
		put_text(id, "reason", stuck_reason(id));
		put_number(id, "code", 0);
		put_number(id, "count", 1);
		put_number(id, "time", time(NULL));
		json_object_object_add(id, "ongoing", check_alloc(json_object_new_boolean(true)));
		json_object_array_add(table, json_object_get(id));
	}
	json_object_put(ids);
}

/* Returns the key that groups failures. It omits the source port, which changes with each retry. */
static char *failure_key(json_object *record)
{
	const char *src = text_of(record, "src");
	char *text;

	if (asprintf(&text, "%s %s %s %s %s %s %.*s %s", text_of(record, "reason"),
		     text_of(record, "ongoing"),
		     text_of(record, "code"), text_of(record, "service"), text_of(record, "dev"),
		     text_of(record, "peer"), (int)((strrchr(src, ':') ?: src) - src), src,
		     text_of(record, "dst")) < 0)
		err(EXIT_FAILURE, "out of memory");
	return text;
}

static void add_explained(json_object *list, json_object *record, const char *module)
{
	const struct advice *advice = advice_for(module, text_of(record, "reason"));
	bool harmless = is_harmless(record);

	put_text(record, "module", module);
	put_text(record, "meaning", advice->meaning);
	put_text(record, "cause", advice->cause);
	put_text(record, "check", advice->check);
	json_object_object_add(record, "harmless", check_alloc(json_object_new_boolean(harmless)));
	if (harmless && !show_harmless)
		left_out = true;
	else
		json_object_array_add(list, record);
}

/* Adds the latest failure of each kind, oldest first, so that the newest is next to the prompt. */
static void add_cm_failures(json_object *list, char **filter, size_t count)
{
	json_object *table = cm_table("failures"), *kinds = check_alloc(json_object_new_object());

	add_stuck_connects(table);
	for_each_record(record, table) {
		char *kind = failure_key(record);
		json_object *earlier = json_object_object_get(kinds, kind);
		const char *time = text_of(record, "time");

		put_number(record, "count",
			   number_of(record, "count") + number_of(earlier, "count"));
		json_object_object_add(record, "time",
				       check_alloc(json_object_new_double_s(atof(time), time)));
		if (filter_passes(record, filter)) {
			json_object_object_del(kinds, kind);
			json_object_object_add(kinds, kind, json_object_get(record));
		}
		free(kind);
	}
	for (struct lh_entry *entry = lh_table_head(json_object_get_object(kinds)); entry;
	     entry = lh_entry_next(entry))
		add_explained(list, lh_entry_v(entry), "ib_cm");
	if (json_object_array_length(list) > count)
		json_object_array_del_idx(list, 0, json_object_array_length(list) - count);
}

/* Adds why each connection last went down or, if it is not up, why its last attempt failed. */
static void add_rds_failures(json_object *list, char **filter)
{
	json_object *table = rds_connections();

	for_each_record(record, table) {
		if (strcmp(text_of(record, "state"), "up") &&
		    strcmp(text_of(record, "attempt"), "-"))
			put_text(record, "reason", text_of(record, "attempt"));
		put_text(record, "src", text_of(record, "local"));
		put_text(record, "dst", text_of(record, "peer"));
		if (strcmp(text_of(record, "reason"), "-") && filter_passes(record, filter))
			add_explained(list, record, "rds");
	}
}

static void print_known(json_object *record, const char *before, const char *key)
{
	if (!strcmp(text_of(record, key), "-") || !strcmp(text_of(record, key), "0"))
		return;
	fputs(before, stdout);
	print_sanitized(text_of(record, key));
}

static void print_failure(json_object *record)
{
	time_t time = atoll(text_of(record, "time"));
	char when[32];

	strftime(when, sizeof(when), "%F %T", localtime(&time));
	if (strcmp(text_of(record, "ongoing"), "-"))
		printf("Now, for %lld s  %s", atoll(text_of(record, "age_ms")) / 1000,
		       text_of(record, "reason"));
	else if (time)
		printf("%s  %s", when, text_of(record, "reason"));
	else
		printf("RDS, now %s  %s", text_of(record, "state"), text_of(record, "reason"));
	if (atoi(text_of(record, "count")) > 1)
		printf(", %s times", text_of(record, "count"));
	print_known(record, ", on ", "dev");
	print_known(record, ", from ", "src");
	if (strcmp(text_of(record, "dst"), "-"))
		print_known(record, " to ", "dst");
	else
		print_known(record, ", peer ", "peer");
	print_known(record, ", code ", "code");
	printf("\n  Seen:  %s\n  Guess: %s\n  Check: %s\n", text_of(record, "meaning"),
	       text_of(record, "cause"), text_of(record, "check"));
}

static int why(int argc, char **argv)
{
	json_object *list = check_alloc(json_object_new_array());
	size_t count = DEFAULT_COUNT;
	int letter;

	while ((letter = next_option(argc, argv, "han:")) >= 0) {
		if (letter == 'a')
			show_harmless = true;
		else
			count = parse_uint(optarg, 1, UINT32_MAX);
	}
	show_harmless |= json_style & JSON;
	filter_passes(NULL, argv + optind);
	if (is_ours("ib_cm") || !is_ours("rds"))
		add_cm_failures(list, argv + optind, count);
	if (is_ours("rds"))
		add_rds_failures(list, argv + optind);
	if (print_json(list))
		return EXIT_SUCCESS;
	for_each_record(record, list)
		print_failure(record);
	if (!json_object_array_length(list))
		puts(optind == argc ? "No failure is on record." : "No such failure is on record.");
	if (left_out)
		puts("Harmless events are left out; -a shows them.");
	return EXIT_SUCCESS;
}

const struct command why_command = {
	"why", "[-a] [-n COUNT] [FILTER...]",
	"The latest failures, connects that are stuck, and why each RDS connection last went down.\n"
	"  -a        harmless events too, which JSON always has\n"
	"  -n COUNT  how many kinds of failure; by default 10\n"
	FILTER_HELP,
	why, .has_json = true, .has_netns = true,
};
