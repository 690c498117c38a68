/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The hawser command. It exits with 2 for bad arguments, and with 1 for any other failure.
 * "hawser check" exits with 3 if nothing failed but a check was skipped.
 */
#ifndef ADMIN_H
#define ADMIN_H

#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <glob.h>
#include <json-c/json.h>
#include <libkmod.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXIT_USAGE	2
#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))

struct command {
	const char *name;	/* One word, or two as in "rds info" */
	const char *arguments;
	const char *help;
	int (*run)(int argc, char **argv);
	bool has_json;
	bool has_netns;		/* It takes --all-netns */
	const struct option *long_options;	/* Its own, if any; each stands for a letter */
};

extern const struct command status_command, check_command, switch_command, conns_command,
	kill_command, peers_command, why_command, monitor_command, stats_command, top_command,
	rds_info_command, rds_reset_command, rds_ping_command, rds_stress_command, lab_up_command,
	lab_status_command, lab_exec_command, lab_rsh_command, lab_fault_command,
	lab_capture_command, lab_down_command;

/* main.c */
int next_option(int argc, char **argv, const char *letters);
const char *single_operand(int argc, char **argv);
_Noreturn void bad_usage(void);
double parse_seconds(const char *text, double min, double max);
uint64_t parse_uint(const char *text, uint64_t min, uint64_t max);
double now(void);
void catch_stop_signals(void);
bool is_stopped(void);

/* table.c */
enum { JSON = 1, PRETTY = 2 };
extern int json_style;

#define COLUMNS(...)	((const char *const[]) { __VA_ARGS__, NULL })
#define for_each_record(record, table) \
	for (json_object **next_ = (json_object **)json_object_get_array(table)->array, \
	     **end_ = next_ + json_object_array_length(table), *(record); \
	     next_ < end_ && ((record) = *next_); next_++)

json_object *check_alloc(json_object *object);
json_object *table_add(json_object *table);
json_object *table_read(FILE *file);
json_object *new_text(const char *text);
json_object *new_format(const char *format, ...) __attribute__((__format__(printf, 1, 2)));
json_object *new_real(const char *format, double value) __attribute__((__format__(printf, 1, 0)));
json_object *new_time(uint64_t ns);
void put_text(json_object *record, const char *key, const char *text);
void put_number(json_object *record, const char *key, uint64_t number);
const char *text_of(json_object *record, const char *key);
uint64_t number_of(json_object *record, const char *key);
bool has_value(json_object *record, const char *key);
int compare_descending(const void *a, const void *b, const char *const *keys);
const char *json_text(json_object *object);
bool print_json(json_object *object);
void print_sanitized(const char *text);
void print_pairs(json_object *table);

/* listing.c */
struct listing *listing_start(const char *const *keys);
void listing_add(struct listing *listing, json_object *record);
void listing_end(struct listing *listing);
void print_columns(json_object *table, const char *const *keys);

/* kernel.c */
#define ADAPTERS	"/sys/class/infiniband"

const char *read_line(const char *format, ...) __attribute__((__format__(printf, 1, 2)));
void find_paths(const char *pattern, glob_t *paths);
bool is_loaded(const char *module);
bool is_ours(const char *module);

/* netlink.c. The tables are ids, failures, peers, states, reasons, usage and histograms. */
extern bool all_netns;

void cm_for_each(const char *table, void (*visit)(json_object *record, void *arg), void *arg);
json_object *cm_table(const char *name);

/* record.c. The list of services ends with an empty entry. */
struct service {
	const char *name;
	const char *module_prefix;
	uint16_t port;
};

extern const struct service services[];

/* node.c */
void name_node(json_object *record);

/* conns.c */
void abridge_id(json_object *record);
struct listing *start_id_listing(void);
void list_id(struct listing *listing, json_object *record);

/* modules.c. Every module but the last, rdma_shca, replaces a stock module of the same name. */
#define NR_MODULES	8
#define NR_REPLACEMENTS	(NR_MODULES - 1)
#define LOADER_NOTES	"/run/hawser"
#define INSTALLER_NOTES	"/var/lib/hawser"

extern const char *const our_modules[NR_MODULES];
struct kmod_module *module_by_name(const char *name);
const char *installed_field(const char *name, const char *key);
const char *running_ib_core(void);
const char *installed_version(const char *name);
bool is_outdated(const char *name);
const char *why_not_ours(const char *name);

/* status.c */
json_object *find_modules(void);
json_object *find_ports(void);

/* blockers.c */
unsigned int report_blockers(const char *module, bool held);

/* filter.c */
#define FILTER_HELP \
	"Filters, which must all hold:\n" \
	"  dev NAME      state STATE   port NUMBER   dir in|out    id LOCAL_ID\n" \
	"  src ADDRESS   dst ADDRESS   the initiator's and the listener's; each may be a prefix\n" \
	"  peer NAME     an address, prefix or host; lid:N, a GID, GUID or node description\n" \
	"  owner NAME    a process, a PID or a kernel module\n" \
	"  service NAME  such as SRP, IPoIB or NVMe, or a service ID\n"

bool filter_passes(json_object *record, char **words);
bool filter_has(char **words, const char *word);

/* peer_name.c */
bool endpoint_is(const char *endpoint, const char *wanted);
bool peer_is(json_object *record, const char *wanted);

/* advice.c */
struct advice {
	const char *module;
	const char *reason;
	const char *meaning;
	const char *cause;
	const char *check;
};

const struct advice *advice_for(const char *module, const char *reason);

/* metrics.c */
json_object *gather_metrics(size_t max_peers);

/* metrics_cm.c */
json_object *peer_key(json_object *peer);
void add_cm_metrics(json_object *table, size_t max_peers);

/* prometheus.c */
json_object *add_metric(json_object *table, const char *prefix, const char *name,
			const char *suffix);
bool is_bucket(json_object *metric);
bool is_counter(json_object *metric);
char *series_of(json_object *metric);
void write_prometheus(json_object *metrics, FILE *to);

/* rds_info.c */
json_object *rds_connections(void);
json_object *rds_counters(void);

/* rds_socket.c */
union address {
	struct sockaddr sa;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

/* The values of -I, -T and -Q. */
struct rds_options {
	const char *local;
	const char *transport;
	uint8_t tos;
};

#define RDS_OPTIONS	"I:T:Q:"
#define RDS_OPTIONS_HELP \
	"  -I ADDRESS  the local address; by default, that of the route\n" \
	"  -T rdma|tcp the transport; by default, RDMA where the address has it\n" \
	"  -Q TOS      the type of service\n"

void rds_option(struct rds_options *options, int letter);
union address resolve(const char *name, uint16_t port);
const char *address_text(const union address *address, char *text);
union address source_for(union address peer);
int rds_open(void);
int rds_open_bound(const struct rds_options *options, const union address *local);
int rds_open_for_peer(const struct rds_options *options, const union address *peer);

#endif
