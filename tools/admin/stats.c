// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "hawser stats": prints the counters as text, as JSON or in Prometheus's format. */
#include <poll.h>
#include <sys/stat.h>
#include <time.h>

#include "admin.h"

static bool is_counter(json_object *metric)
{
	return strstr(text_of(metric, "name"), "_total");
}

static uint64_t value_of(json_object *metric)
{
	return json_object_get_uint64(json_object_object_get(metric, "value"));
}

/* The name and the labels, as Prometheus writes them. */
static char *series_of(json_object *metric)
{
	char *text, before = '{';
	size_t size;
	FILE *to = open_memstream(&text, &size);

	if (!to)
		err(EXIT_FAILURE, "out of memory");
	fputs(text_of(metric, "name"), to);
	json_object_object_foreach(metric, key, label) {
		if (!strcmp(key, "name") || !strcmp(key, "value"))
			continue;
		fprintf(to, "%c%s=\"", before, key);
		for (const char *at = json_object_get_string(label); *at; at++)
			fprintf(to, strchr("\"\\\n", *at) ? "\\%c" : "%c", *at == '\n' ? 'n' : *at);
		fputc('"', to);
		before = ',';
	}
	fputs(before == ',' ? "}" : "", to);
	fclose(to);
	return text;
}

static int by_name(const void *a, const void *b)
{
	return strcmp(text_of(*(json_object **)a, "name"), text_of(*(json_object **)b, "name"));
}

static void write_prometheus(json_object *metrics, FILE *to)
{
	const char *last = "";

	json_object_array_sort(metrics, by_name);
	for_each_record(metric, metrics) {
		char *series = series_of(metric);

		if (strcmp(last, text_of(metric, "name")))
			fprintf(to, "# TYPE hawser_%s %s\n", text_of(metric, "name"),
				is_counter(metric) ? "counter" : "gauge");
		last = text_of(metric, "name");
		fprintf(to, "hawser_%s %s\n", series, text_of(metric, "value"));
		free(series);
	}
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
		uint64_t value = value_of(metric);
		uint64_t before = json_object_get_uint64(json_object_object_get(seen, series));

		put_number(seen, series, value);
		if (is_counter(metric) && value >= before)
			put_number(metric, "value", value - before);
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

		if (zeroes || value_of(metric)) {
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
	uint64_t count = UINT64_MAX;
	const char *path = NULL;
	double interval = 0;
	int letter;

	while ((letter = next_option(argc, argv, "haw:c:Po:")) >= 0) {
		zeroes |= letter == 'a';
		prometheus |= letter == 'P' || letter == 'o';
		if (letter == 'w')
			interval = parse_double(optarg, 0.1, 86400);
		else if (letter == 'c')
			count = parse_uint(optarg, 1, UINT32_MAX);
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
		metrics = gather_metrics();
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
	"stats", "[-a] [-w SECONDS [-c COUNT]] [-P | -o FILE]",
	"The counters of all our modules that are loaded.\n"
	"  -a          those that are 0 too\n"
	"  -w SECONDS  watch: again and again, each time with what the counters have grown by\n"
	"  -c COUNT    only so many times\n"
	"  -P          as Prometheus text, always in totals\n"
	"  -o FILE     the same, replacing FILE in one step, for node_exporter\n",
	stats, .has_json = true,
};
