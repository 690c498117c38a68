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
};

extern const struct command status_command, check_command, switch_command, conns_command,
	peers_command, why_command, stats_command, rds_info_command, rds_reset_command,
	rds_ping_command, rds_stress_command;

/* main.c */
int next_option(int argc, char **argv, const char *letters);
const char *single_operand(int argc, char **argv);
_Noreturn void bad_usage(void);
double parse_double(const char *text, double min, double max);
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
void put_text(json_object *record, const char *key, const char *text);
void put_number(json_object *record, const char *key, uint64_t number);
const char *text_of(json_object *record, const char *key);
bool print_json(json_object *object);
void print_sanitized(const char *text);
void print_columns(json_object *table, const char *const *keys);
void print_pairs(json_object *table);

/* kernel.c */
#define ADAPTERS	"/sys/class/infiniband"

const char *read_line(const char *format, ...) __attribute__((__format__(printf, 1, 2)));
void find_paths(const char *pattern, glob_t *paths);
bool is_loaded(const char *module);
bool is_ours(const char *module);
json_object *cm_table(const char *name);

/* modules.c. Every module but the last, rdma_shca, replaces a stock module of the same name. */
#define NR_MODULES	7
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
	"  dev NAME      state STATE   port NUMBER\n" \
	"  src ADDRESS   dst ADDRESS   the initiator's and the listener's; each may be a prefix\n" \
	"  peer ADDRESS  the other end's; on InfiniBand, lid:N\n"

bool filter_passes(json_object *record, char **words);
bool filter_has(char **words, const char *word);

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
json_object *gather_metrics(void);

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
