/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The hawser command. What is wrong with its arguments ends it with 2, and anything else with 1. */
#ifndef ADMIN_H
#define ADMIN_H

#include <err.h>
#include <errno.h>
#include <getopt.h>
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
	const char *group;
	const char *name;
	const char *arguments;
	const char *help;
	int (*run)(int argc, char **argv);
};

extern const struct command rds_info_command, rds_reset_command, rds_ping_command,
	rds_stress_command;

/* main.c */
int next_option(int argc, char **argv, const char *letters);
const char *sole_operand(int argc, char **argv);
_Noreturn void bad_usage(void);
double real_number(const char *text, double least, double most);
uint64_t whole_number(const char *text, uint64_t least, uint64_t most);
double now(void);
void catch_stops(void);
bool is_stopped(void);

/* rds_socket.c */
union address {
	struct sockaddr sa;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

/* What -I, -T and -Q say. */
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
int rds_open(void);
int rds_open_at(const struct rds_options *options, const union address *local);
int rds_open_toward(const struct rds_options *options, const union address *peer);

#endif
