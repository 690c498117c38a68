/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Cases in C, on two adapters or twice the same. The program prints the names of its
 * cases, runs those that it then reads, and says "ok" to each. A failure ends it.
 */
#ifndef ENDS_H
#define ENDS_H

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define BUFFER		(1 << 19)
#define DEPTH		64
#define GRH		40
#define MTU		1024
#define QKEY		0x1234
#define XRCD_FILE	"/run/hawser-xrcd"
/* The PSN wraps after 16 packets. */
#define FIRST_PSN	0xfffff0
#define REMOTE	(IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
#define ALL_ACCESS	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | REMOTE)

void check_equal(long long actual, long long expected, const char *text, const char *file,
		 int line);
#define EQUAL(actual, expected)	check_equal(actual, expected, #actual, __FILE__, __LINE__)
#define CHECK(condition)	check_equal(!!(condition), true, #condition, __FILE__, __LINE__)
#define OK(call)		EQUAL(call, 0)

void add_case(const char *name, void (*run)(void));
#define CASE(name) \
	static void name(void); \
	static __attribute__((constructor)) void add_##name(void) { add_case(#name, name); } \
	static void name(void)

struct end {
	const char *device;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_srq *srq;	/* For the next QP, if a case has set it */
	struct ibv_xrcd *xrcd;
	uint32_t srqn;
	uint32_t depth;		/* Of the next QP's queues; DEPTH at first */
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint8_t *bytes;		/* Not page-aligned, and random at first */
	struct ibv_ah_attr address;
	int gid_index;
};

/* Each case starts with both ends open, and with no QP. */
extern struct end a, b;

/* The attributes with which the next QP is connected. Each case starts from the defaults. */
extern struct ibv_qp_attr params;
extern const struct ibv_qp_attr default_params;

void end_open(struct end *end, const char *name, uint8_t *bytes);
void end_close(struct end *end);

/* With no @path the domain is private, as is that of an SRQ or a target whose end has none. */
struct ibv_xrcd *xrcd_open(struct end *end, const char *path);
uint32_t xrc_srq_create(struct end *end);
struct ibv_qp *target_open(struct end *end, uint32_t qpn);

void qp_create(struct end *end, enum ibv_qp_type type);
void qp_to_rtr(struct end *end, struct ibv_ah_attr to, uint32_t qpn);
void qp_to_rts(struct end *end);
void qp_move(struct end *end, enum ibv_qp_state state);
enum ibv_qp_state qp_state(struct end *end);
/* For IBV_QPT_XRC_SEND, b is the target. */
void pair(enum ibv_qp_type type);
struct ibv_ah *ah_create(struct end *end, struct ibv_ah_attr to);

struct ibv_sge sge(struct end *end, uint32_t offset, uint32_t length);
void post_recv(struct end *end, uint64_t id, uint32_t offset, uint32_t length);
/* Builds a signalled WR from a to the same offset in b. The next call overwrites it. */
struct ibv_send_wr *request(enum ibv_wr_opcode opcode, uint32_t offset, uint32_t length);
void post(struct end *end, struct ibv_send_wr *wr);

struct ibv_wc next_wc(struct end *end);
#define COMPLETES(end, how)	EQUAL(next_wc(end).status, IBV_WC_##how)
bool is_quiet(struct end *end);
bool is_readable(int fd, int timeout_ms);
enum ibv_event_type next_event(struct end *end);
void randomize(void *bytes, size_t length);

/* Reads a counter from the port's hw_counters. */
long counter(struct end *end, const char *name);
bool counter_reaches(struct end *end, const char *name, long value);

#define TIMEOUT_MS	20000
#define QUIET_MS	100
#define EVENTUALLY(condition) ({ \
	time_t deadline = time(NULL) + TIMEOUT_MS / 1000; \
	bool holds; \
	while (!(holds = (condition)) && time(NULL) < deadline) \
		usleep(1000); \
	holds; \
})

#endif
