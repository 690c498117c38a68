/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * "hawser check". A suite is a list of checks that two ends run in step: the client, and the
 * responder. Each end is a job, which is a process of its own. So a job that fails just exits, the
 * kernel releases all that it held, and a call that hangs in a driver cannot hang the command.
 *
 * The two ends share a control connection: TCP to a peer, or a socket pair within this host.
 */
#ifndef CHECK_H
#define CHECK_H

#include <net/if.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <sys/socket.h>

#include "admin.h"

#define MAX_CHECKS	7	/* In one suite */
#define MAX_SECONDS	50	/* For one job */
#define TEXT_SIZE	224

#define __printf(string, first)	__attribute__((__format__(printf, string, first)))

/* These numbers are sent to the responder. */
enum suite_id { SUITE_VERBS, SUITE_TCP, SUITE_RDS, SUITE_PATH, NR_SUITES };

/* Both ends call each run() in turn. It returns only if the check has passed at that end. */
struct check {
	const char *name;
	void (*run)(void);
	bool alone;	/* Only the client runs it, before it greets the responder */
};

/* Each suite ends with an empty entry. */
extern const struct check verbs_suite[], tcp_suite[], rds_suite[], path_suite[];
extern const struct check *const suites[NR_SUITES];

/* An IP address of an active RDMA port. */
struct port_address {
	json_object *port;
	char netdev[IF_NAMESIZE];
	union address address;
	bool shared;	/* Another port has it too, and rdma_cm picks one of them */
};

/* The kernel's route to the peer. */
struct route {
	int error;			/* If it is not 0, there is no route */
	unsigned int ifindex;
	char netdev[IF_NAMESIZE];
	union address source;
	union address next_hop;		/* A router, or the peer */
	unsigned int netdev_mtu;
	unsigned int mtu;		/* 0 unless the route has its own */
	bool expires;
	bool is_local;			/* The peer is this host */
};

#define ECN_BITS	2	/* Below the DSCP, in a ToS or traffic class */
#define ALL_DSCPS	UINT64_MAX

enum verdict { PASSED, FAILED, SKIPPED };

/* A job is in memory that its process shares with the command. */
struct job {
	enum suite_id suite;
	bool is_responder;
	struct port_address local;	/* A responder has only the address */
	union address peer;
	struct route route;		/* Only a client with a peer has it */
	uint64_t dscps;			/* A bit for each DSCP that the client checks */
	int control;			/* -1 if the job must connect to the peer's responder */
	unsigned int seconds;
	double began;
	pid_t pid;			/* 0 unless it is running */

	/* The job's process writes the rest. */
	uint64_t seed;			/* The client's choice, which gives all test data */
	unsigned int passed;		/* How many checks */
	char details[MAX_CHECKS][TEXT_SIZE];
	char step[TEXT_SIZE / 2];	/* What it is doing */
	char hint[TEXT_SIZE];		/* Follows the cause, if the current check fails */
	enum verdict verdict;		/* Of the first check that did not pass */
	char why[2 * TEXT_SIZE];
	bool no_responder;		/* The control connection could not be opened */
};

/* check_job.c */
extern struct job *job;	/* In a job's process, that job */

struct job *alloc_jobs(size_t count);
void start_job(struct job *new);
bool reap_job(struct job *running);
void await_jobs(struct job *jobs, size_t count);
void defer_stop(bool defer);

/* check_control.c. All but the last are for a job's process. */
struct values {
	uint64_t first, second;
};

void step(const char *format, ...) __printf(1, 2);
void detail(const char *format, ...) __printf(1, 2);
void hint(const char *format, ...) __printf(1, 2);
_Noreturn void fail(const char *format, ...) __printf(1, 2);
_Noreturn void skip(const char *format, ...) __printf(1, 2);
bool poll_in_time(struct pollfd *fds, nfds_t count, unsigned int grace);
void await(int fd, short events, const char *what);
void stream(void *bytes, size_t size, bool sending);
struct values exchange(uint64_t first, uint64_t second);
_Noreturn void await_verdict(void);
void greet(void);
void send_verdict(int control, enum verdict verdict, const char *why);

/* check_data.c */
#define RDMA_BYTES	(128 * 1024 + 1)

uint8_t *alloc_buffer(size_t size);
void prepare_buffer(bool is_source);
void verify_buffer(size_t size);
_Noreturn void fail_to_pin(const char *call);

/* check_cm.c */
#define QUEUE_DEPTH	2	/* Of an RC QP */

struct rdma_cm_id *bind_id(enum rdma_port_space space);
void expect_event(struct rdma_cm_id *id, enum rdma_cm_event_type type);
bool create_qp(struct rdma_cm_id *id, unsigned int depth);
void resolve_address(struct rdma_cm_id *id, uint16_t port);
void resolve_route(struct rdma_cm_id *id);
struct rdma_cm_id *connect_ends(bool is_active, uint8_t ack_timeout);
struct ibv_mr *register_buffer(struct rdma_cm_id *id, void *buffer, size_t size, bool is_remote);
struct ibv_wc next_completion(struct rdma_cm_id *id);
struct ibv_wc require_success(struct ibv_wc wc);

/* check_mtu.c */
void check_responder(void);
void check_mtu(void);
struct rdma_cm_id *path_connection(void);

/* check_class.c */
void check_traffic_class(void);

/* check_route.c */
#define MAX_LINK_ADDRESS	20	/* IPoIB's */

struct neighbour {
	char address[3 * MAX_LINK_ADDRESS];
	bool is_static;
	bool is_silent;		/* It has not answered the kernel's latest requests */
};

struct route find_route(const union address *peer, const union address *local);
struct neighbour find_neighbour(const struct route *route);

/* check_ports.c */
#define PORT_FILE	ADAPTERS "/%s/ports/%s/"

struct port_addresses {
	struct port_address *list;
	size_t count;
};

json_object *describe_ports(void);
bool is_active(json_object *port);
bool is_infiniband(json_object *port);
bool is_iwarp(json_object *port);
bool same_ip(const union address *a, const union address *b);
bool is_link_local(const union address *address);
bool lacks_scope(const union address *address);
bool find_netdev(const union address *address, char *netdev);
bool is_own_ip(const union address *address);
json_object *port_under(json_object *ports, const char *netdev);
struct port_addresses find_port_addresses(json_object *ports);

/* check_report.c */
json_object *describe_host(json_object *ports);
void print_host(json_object *host);
void add_rows(json_object *rows, json_object *port, const struct job *done);
int report(json_object *host, json_object *rows, const char *peer);

/* check_serve.c */
int serve(json_object *ports, const union address *only, uint16_t tcp_port, unsigned int seconds);

#endif
