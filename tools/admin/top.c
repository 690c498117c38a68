// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "hawser top" shows the busiest and the worst peers, and refreshes them. */
#include <poll.h>
#include <time.h>

#include "admin.h"

#define DEFAULT_LINES	8
#define CLEAR_SCREEN	"\033[H\033[2J"

static const char *const counters[][2] = {
	{ "connects", "connects/s" }, { "failures", "failures/s" }, { "resends", "resends/s" },
};

/* The peers at one moment, by the key of peer_key(). */
struct sample {
	json_object *peers;
	double at;
};

static void add_to_sample(json_object *record, void *peers)
{
	json_object *key = peer_key(record);

	json_object_object_add(peers, json_object_get_string(key), json_object_get(record));
	json_object_put(key);
}

static struct sample take_sample(void)
{
	struct sample sample = { check_alloc(json_object_new_object()), now() };

	cm_for_each("peers", add_to_sample, sample.peers);
	return sample;
}

/* A count that has fallen belongs to a new record of the peer. @before may be NULL. */
static void add_rates(json_object *peer, json_object *before, double seconds)
{
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		uint64_t count = number_of(peer, counters[i][0]);
		uint64_t earlier = number_of(before, counters[i][0]);

		json_object_object_add(peer, counters[i][1],
				       new_real("%.1f", (count - (count < earlier ? 0 : earlier)) /
							seconds));
	}
}

static int busiest_first(const void *a, const void *b)
{
	return compare_descending(a, b, COLUMNS("connects/s", "connections", "connects"));
}

static int worst_first(const void *a, const void *b)
{
	return compare_descending(a, b, COLUMNS("failures/s", "resends/s", "failures", "resends",
						"rtt_us"));
}

static json_object *first_of(json_object *peers, int (*order)(const void *, const void *),
			     size_t lines)
{
	json_object *first = check_alloc(json_object_new_array());

	json_object_array_sort(peers, order);
	for_each_record(peer, peers) {
		if (json_object_array_length(first) == lines)
			break;
		name_node(peer);
		json_object_array_add(first, json_object_get(peer));
	}
	return first;
}

static void print_frame(json_object *frame)
{
	const char *const *keys = COLUMNS("dev", "port", "peer", "connections", "connects/s",
					  "failures/s", "resends/s", "failures", "resends",
					  "rtt_us", "?node");
	time_t now = time(NULL);
	char when[32];

	strftime(when, sizeof(when), "%F %T", localtime(&now));
	printf("%s%s  peers: %s  connections: %s\n\nBusiest\n",
	       isatty(STDOUT_FILENO) ? CLEAR_SCREEN : "", when, text_of(frame, "peers"),
	       text_of(frame, "connections"));
	print_columns(json_object_object_get(frame, "busiest"), keys);
	puts("\nWorst");
	print_columns(json_object_object_get(frame, "worst"), keys);
	putchar('\n');
}

static void show(const struct sample *sample, const struct sample *before, size_t lines)
{
	json_object *peers = check_alloc(json_object_new_array());
	json_object *frame = check_alloc(json_object_new_object());
	uint64_t connections = 0;

	json_object_object_foreach(sample->peers, key, peer) {
		add_rates(peer, json_object_object_get(before->peers, key),
			  sample->at - before->at);
		connections += number_of(peer, "connections");
		json_object_array_add(peers, json_object_get(peer));
	}
	put_number(frame, "peers", json_object_array_length(peers));
	put_number(frame, "connections", connections);
	json_object_object_add(frame, "busiest", first_of(peers, busiest_first, lines));
	json_object_object_add(frame, "worst", first_of(peers, worst_first, lines));
	if (!print_json(frame))
		print_frame(frame);
	json_object_put(frame);
	json_object_put(peers);
}

static int top(int argc, char **argv)
{
	uint64_t count = UINT64_MAX, lines = DEFAULT_LINES;
	struct sample before, sample;
	double interval = 1;
	int letter;

	while ((letter = next_option(argc, argv, "hw:c:n:")) >= 0) {
		if (letter == 'w')
			interval = parse_seconds(optarg, 0.1, 86400);
		else
			*(letter == 'c' ? &count : &lines) = parse_uint(optarg, 1, UINT32_MAX);
	}
	if (optind != argc)
		bad_usage();
	catch_stop_signals();
	before = take_sample();
	while (count-- && !is_stopped() && !ferror(stdout) && !poll(NULL, 0, 1000 * interval)) {
		sample = take_sample();
		show(&sample, &before, lines);
		json_object_put(before.peers);
		before = sample;
	}
	return EXIT_SUCCESS;
}

const struct command top_command = {
	"top", "[-w SECONDS] [-c COUNT] [-n LINES]",
	"The peers with the most connects, and those with the most failures and resends, live.\n"
	"  -w SECONDS  the time between refreshes; by default 1\n"
	"  -c COUNT    end after so many\n"
	"  -n LINES    the peers in each list; by default 8\n",
	top, .has_json = true, .has_netns = true,
};
