// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Prints what "hawser stats -P" would on a host with one adapter, for promtool. It links the
 * command's own files, and stands in for those that read the kernel.
 */
#include "admin.h"
#include "shca/counters.h"
#include "uapi/rds_reasons.h"

/* A name with all that the text format must escape. */
#define DEV	"a\"b\\c"
#define PORT	"'dev':'a\\\"b\\\\c','port':1"
#define QUEUES	"'deferred':0,'unsent':0,'posted':0,'detached':0"
#define COUNTS	"'resends':2,'losses':1,'connections':2,'connects':9,'failures':3"
#define BUCKETS	"'buckets':[0,0,0,1,5,2,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,1],'sum_ns':70004000000"

#define SHCA_PATH(id, name, text)	ADAPTERS "/" DEV "/ports/1/hw_counters/" name,
#define RDS_COUNTER(id, name, text)	"{'drop_" name "':1},"

static const char *const tables[][2] = {
	{ "reasons", "[{'reason':'req_timeout','count':3},{'reason':'killed','count':0}]" },
	{ "states", "[{'state':'LISTEN','count':1},{'state':'ESTABLISHED','count':2}]" },
	{ "usage", "[{" PORT ",'pending':0,'backlog':0,'remembered':1,'peers':2," QUEUES "}]" },
	{ "histograms", "[{" PORT ",'histogram':'out'," BUCKETS "},{" PORT ",'histogram':'in',"
			BUCKETS "},{" PORT ",'histogram':'rtt'," BUCKETS "}]" },
	{ "peers", "[{" PORT ",'peer':'192.0.2.2','local':'192.0.2.1','rtt_us':80," COUNTS "}]" },
};

void cm_for_each(const char *table, void (*visit)(struct json_object *record, void *arg),
		 void *arg)
{
	size_t i = 0;
	json_object *records;

	while (strcmp(tables[i][0], table)) {
		if (++i == ARRAY_SIZE(tables))
			errx(EXIT_FAILURE, "the sample has no %s", table);
	}
	records = check_alloc(json_tokener_parse(tables[i][1]));
	for_each_record(record, records)
		visit(record, arg);
}

json_object *rds_counters(void)
{
	return check_alloc(json_tokener_parse("[" RDS_REASONS(RDS_COUNTER) "{'recv_queued':4}]"));
}

json_object *rds_connections(void)
{
	return check_alloc(json_tokener_parse("[{'state':'up'}]"));
}

bool is_ours(const char *module)
{
	return strcmp(module, "ib_ipoib");
}

const char *read_line(const char *format, ...)
{
	return "7";
}

void find_paths(const char *pattern, glob_t *paths)
{
	static const char *const shca[] = { SHCA_COUNTERS(SHCA_PATH) NULL };
	static const char *const cm[] = {
		ADAPTERS "/" DEV "/ports/1/cm_tx_msgs/req",
		ADAPTERS "/" DEV "/ports/1/cm_tx_retries/req",
		ADAPTERS "/" DEV "/ports/1/cm_rx_msgs/req",
		ADAPTERS "/" DEV "/ports/1/cm_rx_duplicates/req",
		ADAPTERS "/" DEV "/ports/1/cm_tx_msgs/rep", NULL
	};
	int flags = GLOB_NOCHECK | GLOB_NOESCAPE;

	for (const char *const *path = strstr(pattern, "hw_") ? shca : cm; *path; path++) {
		glob(*path, flags, NULL, paths);
		flags |= GLOB_APPEND;
	}
}

int main(void)
{
	write_prometheus(gather_metrics(20), stdout);
	return EXIT_SUCCESS;
}
