// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The metrics that come from ib_cm's netlink family. */
#include "admin.h"
#include "uapi/hawser_netlink.h"

static void copy_key(json_object *to, const char *key, json_object *from, const char *from_key)
{
	json_object_object_add(to, key, json_object_get(json_object_object_get(from, from_key)));
}

static void add_reason(json_object *record, void *table)
{
	json_object *metric = add_metric(table, "cm_", "failures", "_total");

	copy_key(metric, "reason", record, "reason");
	copy_key(metric, "value", record, "count");
}

static void add_state(json_object *record, void *table)
{
	json_object *metric = add_metric(table, "cm_", "connections", "");

	copy_key(metric, "state", record, "state");
	copy_key(metric, "value", record, "count");
}

/* The kernel repeats an adapter's gauges for each of its ports. */
static void add_usage(json_object *port, void *table)
{
	size_t length = json_object_array_length(table);
	json_object *last = length ? json_object_array_get_idx(table, length - 1) : NULL;
	bool is_first = strcmp(text_of(port, "dev"), text_of(last, "dev"));

	json_object_object_foreach(port, key, count) {
		bool per_adapter = !strcmp(key, "pending") || !strcmp(key, "backlog") ||
				   !strcmp(key, "remembered");
		json_object *metric;

		if (!strcmp(key, "dev") || !strcmp(key, "port") || (per_adapter && !is_first))
			continue;
		metric = add_metric(table, "cm_", key, "");
		copy_key(metric, "dev", port, "dev");
		if (!per_adapter)
			copy_key(metric, "port", port, "port");
		json_object_object_add(metric, "value", json_object_get(count));
	}
}

static json_object *add_histogram_part(json_object *table, json_object *record, const char *suffix)
{
	bool is_rtt = !strcmp(text_of(record, "histogram"), "rtt");
	json_object *metric = add_metric(table, "cm_", is_rtt ? "rtt_seconds" : "connect_seconds",
					 suffix);

	copy_key(metric, "dev", record, "dev");
	if (!is_rtt)
		copy_key(metric, "direction", record, "histogram");
	return metric;
}

/* Prometheus's buckets are cumulative. */
static void add_histogram(json_object *record, void *table)
{
	json_object *buckets = json_object_object_get(record, "buckets");
	uint64_t count = 0;

	if (!has_value(record, "histogram"))
		return;
	for (size_t i = 0; i < HAWSER_NR_BUCKETS; i++) {
		json_object *metric = add_histogram_part(table, record, "_bucket");

		count += json_object_get_uint64(json_object_array_get_idx(buckets, i));
		json_object_object_add(metric, "le", i == HAWSER_NR_BUCKETS - 1 ? new_text("+Inf") :
				       new_format("%.9g", (HAWSER_BUCKET0_NS << i) / 1e9));
		put_number(metric, "value", count);
	}
	json_object_object_add(add_histogram_part(table, record, "_sum"), "value",
			       new_real("%.6f", number_of(record, "sum_ns") / 1e9));
	put_number(add_histogram_part(table, record, "_count"), "value", count);
}

/* Returns a string that differs between any two records of the table of peers. */
json_object *peer_key(json_object *peer)
{
	return new_format("%s %s %s %s %s", text_of(peer, "port"), text_of(peer, "peer"),
			  text_of(peer, "lid"), text_of(peer, "local"), text_of(peer, "dev"));
}

static int worst_first(const void *a, const void *b)
{
	return compare_descending(a, b, COLUMNS("failures", "resends"));
}

static int busiest_first(const void *a, const void *b)
{
	return compare_descending(a, b, COLUMNS("connections", "connects"));
}

/* The peers that may get series of their own. */
struct shortlist {
	json_object *peers;
	size_t limit;
};

/* Keeps the worst peers, for up to half of the limit, and then the busiest. */
static void prune(struct shortlist *list)
{
	json_object *kept = check_alloc(json_object_new_array()), *rest = list->peers;

	json_object_array_sort(rest, worst_first);
	for_each_record(peer, rest) {
		if (json_object_array_length(kept) < (list->limit + 1) / 2 &&
		    (number_of(peer, "failures") || number_of(peer, "resends")))
			json_object_array_add(kept, json_object_get(peer));
	}
	json_object_array_del_idx(rest, 0, json_object_array_length(kept));
	json_object_array_sort(rest, busiest_first);
	for_each_record(peer, rest) {
		if (json_object_array_length(kept) < list->limit)
			json_object_array_add(kept, json_object_get(peer));
	}
	json_object_put(rest);
	list->peers = kept;
}

static void consider_peer(json_object *peer, void *arg)
{
	struct shortlist *list = arg;

	json_object_array_add(list->peers, json_object_get(peer));
	if (json_object_array_length(list->peers) > 2 * list->limit)
		prune(list);
}

/* RoCE has a record of a peer for each local address, and a routed one for each router. */
static json_object *add_peer_metric(json_object *table, json_object *peer, const char *name,
				    const char *suffix)
{
	json_object *metric = add_metric(table, "cm_peer_", name, suffix);

	copy_key(metric, "dev", peer, "dev");
	copy_key(metric, "port", peer, "port");
	put_text(metric, "peer", text_of(peer, "peer"));
	if (has_value(peer, "local"))
		copy_key(metric, "local", peer, "local");
	else if (has_value(peer, "lid") && strncmp(text_of(peer, "peer"), "lid:", 4))
		copy_key(metric, "router", peer, "lid");
	return metric;
}

static void add_peers(json_object *table, size_t limit)
{
	static const char *const counters[] = { "connects", "failures", "resends", "losses" };
	struct shortlist list = { check_alloc(json_object_new_array()), limit };

	cm_for_each("peers", consider_peer, &list);
	prune(&list);
	for_each_record(peer, list.peers) {
		copy_key(add_peer_metric(table, peer, "connections", ""), "value", peer,
			 "connections");
		for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
			copy_key(add_peer_metric(table, peer, counters[i], "_total"), "value", peer,
				 counters[i]);
		if (number_of(peer, "rtt_us"))
			json_object_object_add(add_peer_metric(table, peer, "rtt_seconds", ""),
					       "value",
					       new_real("%.6f", number_of(peer, "rtt_us") / 1e6));
	}
	json_object_put(list.peers);
}

/* At most @max_peers peers get series of their own. */
void add_cm_metrics(json_object *table, size_t max_peers)
{
	cm_for_each("reasons", add_reason, table);
	cm_for_each("states", add_state, table);
	cm_for_each("usage", add_usage, table);
	cm_for_each("histograms", add_histogram, table);
	if (max_peers)
		add_peers(table, max_peers);
}
