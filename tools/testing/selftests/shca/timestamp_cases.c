// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion timestamps, and the clock that they come from. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>

#include "ends.h"

struct times {
	uint64_t raw;
	uint64_t wallclock;
};

static struct times now(void)
{
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };
	struct timespec wall;

	OK(ibv_query_rt_values_ex(a.context, &values));
	EQUAL(values.comp_mask, IBV_VALUES_MASK_RAW_CLOCK);
	OK(clock_gettime(CLOCK_REALTIME, &wall));
	return (struct times) { values.raw_clock.tv_nsec,
				wall.tv_sec * 1000000000ULL + wall.tv_nsec };
}

static void use_timestamps(struct end *end)
{
	struct ibv_cq_init_attr_ex init = {
		.cqe = DEPTH,
		.wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |
			    IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK,
	};

	OK(ibv_destroy_cq(end->cq));
	end->cq = ibv_cq_ex_to_cq(ibv_create_cq_ex(end->context, &init));
	CHECK(end->cq);
}

static void completed_between(struct end *end, struct times from, struct times to)
{
	struct ibv_cq_ex *cq = (struct ibv_cq_ex *)end->cq;
	struct times at;

	OK(ibv_start_poll(cq, &(struct ibv_poll_cq_attr) {}));
	at.raw = ibv_wc_read_completion_ts(cq);
	at.wallclock = ibv_wc_read_completion_wallclock_ns(cq);
	ibv_end_poll(cq);
	CHECK(from.raw < at.raw && at.raw < to.raw);
	CHECK(from.wallclock < at.wallclock && at.wallclock < to.wallclock);
}

/* Returns when a send and its receive have completed, and leaves both in their CQs. */
static void send_unpolled(void)
{
	struct ibv_send_wr *wr;

	post_recv(&b, 0, 100, 1);
	post(&a, request(IBV_WR_SEND, 100, 1));
	a.bytes[0] = ~b.bytes[0];
	wr = request(IBV_WR_RDMA_READ, 0, 1);
	wr->send_flags = 0;
	post(&a, wr);
	CHECK(EVENTUALLY(a.bytes[0] == b.bytes[0]));
}

static void stamps_completions(void)
{
	struct times marks[3];
	struct ibv_qp *first;

	use_timestamps(&a);
	use_timestamps(&b);
	pair(IBV_QPT_RC);
	marks[0] = now();
	send_unpolled();
	marks[1] = now();
	send_unpolled();
	marks[2] = now();

	/* Removing a later QP's completion moves the earlier ones, and so does a resize. */
	first = a.qp;
	a.qp = NULL;
	qp_create(&a, IBV_QPT_RC);
	qp_to_rtr(&a, a.address, a.qp->qp_num);
	qp_to_rts(&a);
	post(&a, request(IBV_WR_RDMA_WRITE, 0, 0));
	usleep(QUIET_MS * 1000);
	OK(ibv_destroy_qp(a.qp));
	a.qp = first;
	OK(ibv_resize_cq(b.cq, 4 * DEPTH));

	for (int i = 0; i < 2; i++) {
		completed_between(&a, marks[i], marks[i + 1]);
		completed_between(&b, marks[i], marks[i + 1]);
	}
}

CASE(a_completion_has_the_time_at_which_it_was_added)
{
	struct ibv_values_ex unknown = { .comp_mask = IBV_VALUES_MASK_RESERVED };
	struct ibv_device_attr_ex attr;

	OK(ibv_query_device_ex(a.context, NULL, &attr));
	EQUAL(attr.completion_timestamp_mask, UINT64_MAX);
	EQUAL(attr.hca_core_clock, 1000000);
	EQUAL(ibv_query_rt_values_ex(a.context, &unknown), EINVAL);
	stamps_completions();
}

/* A new time namespace is for the children of the process that makes it. */
static void in_a_child(void (*run)(void))
{
	int status;

	if (!fork()) {
		run();
		_exit(0);
	}
	CHECK(wait(&status) > 0);
	OK(status);
}

static void reopen_and_stamp(void)
{
	end_open(&a, a.device, a.bytes);
	end_open(&b, b.device, b.bytes);
	stamps_completions();
}

static void shift_the_clock(void)
{
	OK(unshare(CLONE_NEWTIME));
	CHECK(dprintf(open("/proc/self/timens_offsets", O_WRONLY), "monotonic 1000 0\n") > 0);
	in_a_child(reopen_and_stamp);
}

CASE(timestamps_follow_a_time_namespace)
{
	in_a_child(shift_the_clock);
}
