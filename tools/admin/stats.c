// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "hawser stats": prints the counters as text, as JSON or in Prometheus's format. */
#include <poll.h>
#include <sys/stat.h>
#include <time.h>

#include "admin.h"

#define DEFAULT_PEERS	20

static json_object *value_of(json_object *metric)
{
	return json_object_object_get(metric, "value");
}

/* Writes a temporary file and renames it, so that node_exporter never reads a partial one. */
static void replace_file(json_object *metrics, const char *path)
{
	struct stat old;
	char *temp_path;
	FILE *file;
	int fd;

	if (!lstat(path, &old) && !S_ISREG(old.st_mode))
		errx(EXIT_FAILURE, "%s is not a regular file", path);
	if (asprintf(&temp_path, "%s.XXXXXX", path) < 0)
		err(EXIT_FAILURE, "out of memory");
	fd = mkstemp(temp_path);
	file = fd < 0 ? NULL : fdopen(fd, "w");
	if (!file)
		err(EXIT_FAILURE, "cannot make a file beside %s", path);
	fchmod(fd, 0644);
	write_prometheus(metrics, file);
	if (fclose(file) || rename(temp_path, path)) {
		warn("cannot write %s", path);
		unlink(temp_path);
		exit(EXIT_FAILURE);
	}
	free(temp_path);
}

/* Replaces each counter by its growth since @seen. One that fell was reset, and is left as is. */
static void convert_to_deltas(json_object *metrics, json_object *seen)
{
	for_each_record(metric, metrics) {
		char *series = series_of(metric);
		json_object *before = json_object_object_get(seen, series);
		json_object *value = json_object_get(value_of(metric));
		double growth = json_object_get_double(value) - json_object_get_double(before);

		if (is_counter(metric) && growth >= 0) {
			if (json_object_is_type(value, json_type_double))
				json_object_object_add(metric, "value", new_real("%.6f", growth));
			else
				put_number(metric, "value", json_object_get_uint64(value) -
							    json_object_get_uint64(before));
		}
		json_object_object_add(seen, series, value);
		free(series);
	}
}

static void print_metrics(json_object *metrics, bool zeroes, bool watching)
{
	time_t now = time(NULL);
	char when[32];

	if (print_json(metrics))
		return;
	strftime(when, sizeof(when), "# %F %T", localtime(&now));
	if (watching)
		puts(when);
	for_each_record(metric, metrics) {
		char *series = series_of(metric);

		if (zeroes || (json_object_get_double(value_of(metric)) && !is_bucket(metric))) {
			printf("%12s  ", text_of(metric, "value"));
			print_sanitized(series);
			putchar('\n');
		}
		free(series);
	}
}

static int stats(int argc, char **argv)
{
	json_object *seen = check_alloc(json_object_new_object()), *metrics;
	bool zeroes = false, prometheus = false;
	uint64_t count = UINT64_MAX, max_peers = DEFAULT_PEERS;
	const char *path = NULL;
	double interval = 0;
	int letter;

	while ((letter = next_option(argc, argv, "haw:c:n:Po:")) >= 0) {
		zeroes |= letter == 'a';
		prometheus |= letter == 'P' || letter == 'o';
		if (letter == 'w')
			interval = parse_seconds(optarg, 0.1, 86400);
		else if (letter == 'c')
			count = parse_uint(optarg, 1, UINT32_MAX);
		else if (letter == 'n')
			max_peers = parse_uint(optarg, 0, UINT16_MAX);
		else if (letter == 'o')
			path = optarg;
	}
	if (optind != argc)
		bad_usage();
	if (prometheus && json_style & JSON)
		errx(EXIT_USAGE, "the output is either JSON or for Prometheus");
	if (!interval && count != UINT64_MAX)
		errx(EXIT_USAGE, "-c needs -w");
	catch_stop_signals();
	do {
		metrics = gather_metrics(max_peers);
		if (path) {
			replace_file(metrics, path);
		} else if (prometheus) {
			write_prometheus(metrics, stdout);
		} else {
			convert_to_deltas(metrics, seen);
			print_metrics(metrics, zeroes, interval);
		}
		json_object_put(metrics);
	} while (interval && --count && !is_stopped() && !poll(NULL, 0, 1000 * interval));
	return EXIT_SUCCESS;
}

const struct command stats_command = {
	"stats", "[-a] [-n PEERS] [-w SECONDS [-c COUNT]] [-P | -o FILE]",
	"The counters of all our modules that are loaded.\n"
	"  -a          those that are 0 too, and the buckets of histograms\n"
	"  -n PEERS    how many of the worst and the busiest peers to show; by default 20\n"
	"  -w SECONDS  watch: again and again, each time with what the counters have grown by\n"
	"  -c COUNT    only so many times\n"
	"  -P          as Prometheus text, always in totals\n"
	"  -o FILE     the same, replacing FILE in one step, for node_exporter\n",
	stats, .has_json = true, .has_netns = true,
};
