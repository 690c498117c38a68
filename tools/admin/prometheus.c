// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Metrics as Prometheus has them: a record with a name, labels and a value; and its text format. */
#include <fnmatch.h>

#include "admin.h"

/* The first pattern that matches a family counts, and the last matches all. */
static const char *const help_texts[][2] = {
	{ "cm_tx_msgs_total", "CM messages sent, including retransmits." },
	{ "cm_tx_retries_total", "CM messages retransmitted, or sent in response to a duplicate." },
	{ "cm_rx_msgs_total", "CM messages received." },
	{ "cm_rx_duplicates_total", "CM messages received that had been handled before." },
	{ "cm_failures_total", "Dropped CM messages and failed connections on the host." },
	{ "cm_connections", "Connections and listeners of all users, by state." },
	{ "cm_connect_seconds", "Time from a connection's request until it was established." },
	{ "cm_rtt_seconds", "Time from sending a CM message until its response." },
	{ "cm_pending", "Incoming requests whose handshake has not finished." },
	{ "cm_backlog", "Incoming requests that have not been reported to their listener." },
	{ "cm_remembered", "Finished requests in the duplicate-request cache." },
	{ "cm_peers", "Peers that the port has a record of." },
	{ "cm_deferred", "Received CM messages that wait for a route lookup." },
	{ "cm_unsent", "Queued responses, and queued DREQs of destroyed ids." },
	{ "cm_posted", "CM messages whose send the adapter has not completed." },
	{ "cm_detached", "DREQs of destroyed ids that wait for a DREP." },
	{ "cm_peer_connections", "Established connections to the peer." },
	{ "cm_peer_connects_total", "Connections to the peer that have been established." },
	{ "cm_peer_failures_total", "Dropped CM messages and failed connections of the peer." },
	{ "cm_peer_resends_total", "CM messages retransmitted to the peer." },
	{ "cm_peer_losses_total", "CM messages that the peer answered only after a retransmit." },
	{ "cm_peer_rtt_seconds", "Smoothed round-trip time of CM messages to the peer." },
	{ "ipoib_faults_total", "Packets that IPoIB dropped, and its failures, by reason." },
	{ "rds_connections_up", "RDS connections that are up." },
	{ "rds_connections_down", "RDS connections that are not up, including idle ones." },
	{ "rds_drop_*", "RDS links dropped and requests refused, for a reason in rds-reasons.md." },
	{ "rds_*", "One of the RDS counters that rds-info shows." },
	{ "shca_*", "One of the software adapter's counters in shca-counters.md." },
	{ "*", "A counter of a later release of the modules." },
};

json_object *add_metric(json_object *table, const char *prefix, const char *name,
			const char *suffix)
{
	json_object *record = table_add(table);

	json_object_object_add(record, "name", new_format("%s%s%s", prefix, name, suffix));
	return record;
}

static bool ends_with(const char *text, const char *end)
{
	return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

bool is_bucket(json_object *metric)
{
	return ends_with(text_of(metric, "name"), "_bucket");
}

static bool is_of_histogram(json_object *metric)
{
	const char *name = text_of(metric, "name");

	return is_bucket(metric) || ends_with(name, "_sum") || ends_with(name, "_count");
}

/* Whether the metric only grows. */
bool is_counter(json_object *metric)
{
	return ends_with(text_of(metric, "name"), "_total") || is_of_histogram(metric);
}

/* Returns the name and the labels, as Prometheus writes them, for free(). */
char *series_of(json_object *metric)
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
		for (const char *at = json_object_get_string(label) ?: ""; *at; at++)
			fprintf(to, strchr("\"\\\n", *at) ? "\\%c" : "%c", *at == '\n' ? 'n' : *at);
		fputc('"', to);
		before = ',';
	}
	fputs(before == ',' ? "}" : "", to);
	fclose(to);
	return text;
}

static const char *help_for(const char *family)
{
	for (size_t i = 0;; i++) {
		if (!fnmatch(help_texts[i][0], family, 0))
			return help_texts[i][1];
	}
}

/* Returns an array of metrics for each family, since a family's lines must be together. */
static json_object *group_by_family(json_object *metrics)
{
	json_object *families = check_alloc(json_object_new_object());

	for_each_record(metric, metrics) {
		char name[160];

		snprintf(name, sizeof(name), "%s", text_of(metric, "name"));
		if (is_of_histogram(metric))
			*strrchr(name, '_') = '\0';
		if (!has_value(families, name))
			json_object_object_add(families, name,
					       check_alloc(json_object_new_array()));
		json_object_array_add(json_object_object_get(families, name),
				      json_object_get(metric));
	}
	return families;
}

void write_prometheus(json_object *metrics, FILE *to)
{
	json_object *families = group_by_family(metrics);

	json_object_object_foreach(families, name, family) {
		json_object *first = json_object_array_get_idx(family, 0);

		fprintf(to, "# HELP hawser_%s %s\n", name, help_for(name));
		fprintf(to, "# TYPE hawser_%s %s\n", name,
			is_of_histogram(first) ? "histogram" :
			is_counter(first) ? "counter" : "gauge");
		for_each_record(metric, family) {
			char *series = series_of(metric);

			fprintf(to, "hawser_%s %s\n", series, text_of(metric, "value"));
			free(series);
		}
	}
	json_object_put(families);
}
