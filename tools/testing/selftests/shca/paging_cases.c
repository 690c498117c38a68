// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* On-demand paging (ODP) MRs. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "ends.h"

#define ON_DEMAND	(ALL_ACCESS | IBV_ACCESS_ON_DEMAND)
#define LONG		(BUFFER - 1000)

static uint8_t *map_anew(void *at)
{
	at = mmap(at, BUFFER, PROT_READ | PROT_WRITE,
		  MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
	CHECK(at != MAP_FAILED);
	return at;
}

/* Gives @end an ODP MR over a new mapping, of which no page is present yet. */
static void on_demand(struct end *end)
{
	end->bytes = map_anew(NULL);
	CHECK(end->mr = ibv_reg_mr(end->pd, end->bytes, BUFFER, ON_DEMAND));
}

static int resident(const struct end *end)
{
	unsigned char pages[BUFFER / 4096] = {};
	int count = 0;

	OK(mincore(end->bytes, BUFFER, pages));
	for (size_t i = 0; i < sizeof(pages); i++)
		count += pages[i] & 1;
	return count;
}

/* New bytes go from one end to pages that the other has just dropped. */
static void moves(enum ibv_wr_opcode opcode, uint32_t offset, uint32_t length)
{
	struct end *from = opcode == IBV_WR_RDMA_READ ? &b : &a, *to = from == &a ? &b : &a;

	map_anew(from->bytes);
	randomize(from->bytes + offset, length);
	OK(madvise(to->bytes, BUFFER, MADV_DONTNEED));
	if (opcode == IBV_WR_SEND)
		post_recv(&b, 0, offset, length);
	post(&a, request(opcode, offset, length));
	COMPLETES(&a, SUCCESS);
	if (opcode == IBV_WR_SEND)
		COMPLETES(&b, SUCCESS);
	OK(memcmp(a.bytes + offset, b.bytes + offset, length));
}

static void all_move(enum ibv_qp_type type)
{
	uint64_t *found = (uint64_t *)a.bytes, *word = (uint64_t *)b.bytes;
	struct ibv_send_wr *wr;

	params.rnr_retry = 0;
	pair(type);
	for (uint32_t length = 30; length <= 300000; length *= 100) {
		moves(IBV_WR_SEND, 4090, length);
		moves(IBV_WR_RDMA_WRITE, 4090, length);
		moves(IBV_WR_RDMA_READ, 4090, length);
	}
	map_anew(b.bytes);
	for (uint64_t sum = 0; sum < 10; sum += 5) {
		map_anew(a.bytes);
		wr = request(IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8);
		wr->wr.atomic.compare_add = 5;
		post(&a, wr);
		COMPLETES(&a, SUCCESS);
		CHECK(*found == sum && *word == sum + 5);
	}
}

CASE(pages_come_on_demand)
{
	on_demand(&a);
	on_demand(&b);
	EQUAL(resident(&b), 0);
	all_move(IBV_QPT_RC);
	all_move(IBV_QPT_XRC_SEND);
}

CASE(an_implicit_mr_reaches_later_mappings)
{
	CHECK(a.mr = ibv_reg_mr(a.pd, NULL, SIZE_MAX, ON_DEMAND));
	CHECK(b.mr = ibv_reg_mr(b.pd, NULL, SIZE_MAX, ON_DEMAND));
	a.bytes = map_anew(NULL);
	b.bytes = map_anew(NULL);
	all_move(IBV_QPT_RC);

	for (int bit = 56; bit < 64; bit += 7) {
		struct ibv_send_wr *wr = request(IBV_WR_RDMA_READ, 0, 30);

		pair(IBV_QPT_RC);
		wr->wr.rdma.remote_addr |= 1ULL << bit;
		post(&a, wr);
		COMPLETES(&a, REM_ACCESS_ERR);
	}
}

CASE(a_page_that_cannot_be_had_is_a_protection_error)
{
	static const struct {
		struct end *end;
		int protection, opcode, status;
	} tries[] = {
		{ &a, PROT_NONE, IBV_WR_RDMA_WRITE, IBV_WC_LOC_PROT_ERR },
		{ &a, PROT_READ, IBV_WR_RDMA_READ, IBV_WC_LOC_PROT_ERR },
		{ &a, PROT_READ, IBV_WR_RDMA_WRITE, IBV_WC_SUCCESS },
		{ &b, PROT_NONE, IBV_WR_RDMA_READ, IBV_WC_REM_ACCESS_ERR },
		{ &b, PROT_READ, IBV_WR_RDMA_WRITE, IBV_WC_REM_ACCESS_ERR },
		{ &b, PROT_READ, IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WC_REM_ACCESS_ERR },
		{ &b, PROT_READ, IBV_WR_SEND, IBV_WC_REM_OP_ERR },
		{ &b, PROT_READ, IBV_WR_RDMA_READ, IBV_WC_SUCCESS },
	};

	on_demand(&a);
	on_demand(&b);
	for (size_t i = 0; i < ARRAY_SIZE(tries); i++) {
		pair(IBV_QPT_RC);
		moves(IBV_WR_RDMA_WRITE, 0, 30);
		OK(mprotect(tries[i].end->bytes, BUFFER, tries[i].protection));
		if (tries[i].opcode == IBV_WR_SEND)
			post_recv(&b, 0, 0, 8);
		post(&a, request(tries[i].opcode, 0, 8));
		EQUAL(next_wc(&a).status, tries[i].status);
		map_anew(tries[i].end->bytes);
	}
}

CASE(a_write_on_demand_spares_a_forked_child)
{
	int written[2], status;
	pid_t child;

	on_demand(&a);
	on_demand(&b);
	pair(IBV_QPT_RC);
	memset(a.bytes, 1, 100);
	post(&a, request(IBV_WR_RDMA_WRITE, 0, 100));
	COMPLETES(&a, SUCCESS);
	OK(pipe(written));
	child = fork();
	if (!child)
		_exit(read(written[0], &status, 1) == 1 ? b.bytes[0] : 0);
	memset(a.bytes, 2, 100);
	post(&a, request(IBV_WR_RDMA_WRITE, 0, 100));
	COMPLETES(&a, SUCCESS);
	EQUAL(write(written[1], "", 1), 1);
	EQUAL(waitpid(child, &status, 0), child);
	CHECK(WEXITSTATUS(status) == 1 && b.bytes[0] == 2);
}

CASE(a_window_follows_pages_on_demand)
{
	struct ibv_mw *mw = ibv_alloc_mw(b.pd, IBV_MW_TYPE_1);
	struct ibv_mw_bind bind = { .send_flags = IBV_SEND_SIGNALED };

	on_demand(&a);
	on_demand(&b);
	pair(IBV_QPT_RC);
	bind.bind_info = (struct ibv_mw_bind_info) { b.mr, sge(&b, 5000, 0).addr, 9000, REMOTE };
	OK(ibv_bind_mw(b.qp, mw, &bind));
	COMPLETES(&b, SUCCESS);
	b.mr = &(struct ibv_mr) { .rkey = mw->rkey };
	moves(IBV_WR_RDMA_WRITE, 5000, 9000);
	moves(IBV_WR_RDMA_WRITE, 5000, 9000);
	moves(IBV_WR_RDMA_READ, 6000, 8000);
}

CASE(an_mr_is_registered_again_on_demand_and_back)
{
	on_demand(&a);
	b.bytes = map_anew(NULL);
	CHECK(b.mr = ibv_reg_mr(b.pd, b.bytes, BUFFER, ALL_ACCESS));
	pair(IBV_QPT_RC);
	OK(ibv_rereg_mr(b.mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, ON_DEMAND));
	moves(IBV_WR_RDMA_WRITE, 0, 9000);
	CHECK(resident(&b) < BUFFER / getpagesize());
	OK(ibv_rereg_mr(b.mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, ALL_ACCESS));
	EQUAL(resident(&b), BUFFER / getpagesize());
}

static int advise(struct end *end, struct ibv_sge range, enum ibv_advise_mr_advice advice)
{
	return ibv_advise_mr(end->pd, advice, IBV_ADVISE_MR_FLAG_FLUSH, &range, 1);
}

CASE(prefetch_avoids_the_faults)
{
	struct ibv_sge pinned = sge(&b, 0, 1), range;
	long faults;

	on_demand(&a);
	on_demand(&b);
	pair(IBV_QPT_RC);
	randomize(a.bytes + 100, LONG);
	OK(advise(&b, sge(&b, 100, LONG), IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT));
	EQUAL(resident(&b), 0);
	OK(advise(&a, sge(&a, 100, LONG), IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT));
	OK(advise(&b, sge(&b, 100, LONG), IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE));
	faults = counter(&a, "page_faults") + counter(&b, "page_faults");
	post(&a, request(IBV_WR_RDMA_WRITE, 100, LONG));
	COMPLETES(&a, SUCCESS);
	EQUAL(counter(&a, "page_faults") + counter(&b, "page_faults"), faults);
	moves(IBV_WR_RDMA_WRITE, 0, 30);
	CHECK(counter(&a, "page_faults") + counter(&b, "page_faults") > faults);

	EQUAL(advise(&b, pinned, IBV_ADVISE_MR_ADVICE_PREFETCH), EINVAL);
	EQUAL(advise(&b, sge(&a, 0, 1), IBV_ADVISE_MR_ADVICE_PREFETCH), ENOENT);
	EQUAL(advise(&b, sge(&b, 1, BUFFER), IBV_ADVISE_MR_ADVICE_PREFETCH), EFAULT);
	range = sge(&b, 0, 1);
	range.lkey = ibv_reg_mr(b.pd, b.bytes, 1, IBV_ACCESS_ON_DEMAND)->lkey;
	EQUAL(advise(&b, range, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE), EPERM);
	OK(munmap(b.bytes, BUFFER));
	EQUAL(advise(&b, range, IBV_ADVISE_MR_ADVICE_PREFETCH), EFAULT);
}

/* Faults on the end's bytes wait until the descriptor is closed. */
static int delay_faults(const struct end *end)
{
	int fd = syscall(SYS_userfaultfd, O_NONBLOCK);

	CHECK(fd >= 0);
	OK(ioctl(fd, UFFDIO_API, &(struct uffdio_api) { .api = UFFD_API }));
	OK(ioctl(fd, UFFDIO_REGISTER, &(struct uffdio_register) {
		.range = { (uintptr_t)end->bytes, BUFFER },
		.mode = UFFDIO_REGISTER_MODE_MISSING }));
	return fd;
}

CASE(datagrams_wait_in_order_for_a_slow_fault)
{
	struct ibv_ah *ah = ah_create(&a, b.address);
	int delay;

	on_demand(&b);
	pair(IBV_QPT_UD);
	delay = delay_faults(&b);
	for (int i = 0; i < DEPTH; i++) {
		struct ibv_send_wr *wr = request(IBV_WR_SEND, i * 5000 + GRH, 100);

		post_recv(&b, i, i * 5000, GRH + 100);
		wr->wr.ud = (typeof(wr->wr.ud)) { ah, b.qp->qp_num, QKEY };
		post(&a, wr);
		COMPLETES(&a, SUCCESS);
	}
	CHECK(is_readable(delay, TIMEOUT_MS) && is_quiet(&b));
	close(delay);
	for (int i = 0; i < DEPTH; i++) {
		COMPLETES(&b, SUCCESS);
		OK(memcmp(a.bytes + i * 5000 + GRH, b.bytes + i * 5000 + GRH, 100));
	}
}

CASE(only_the_peers_slow_fault_uses_up_retries)
{
	int delay;

	on_demand(&a);
	params.retry_cnt = 2;
	params.timeout = 15;
	pair(IBV_QPT_RC);
	delay = delay_faults(&a);
	post(&a, request(IBV_WR_RDMA_READ, 0, 9000));
	CHECK(is_readable(delay, TIMEOUT_MS));
	usleep(600000);
	close(delay);
	COMPLETES(&a, SUCCESS);
	OK(memcmp(a.bytes, b.bytes, 9000));

	on_demand(&b);
	delay = delay_faults(&b);
	post(&a, request(IBV_WR_RDMA_WRITE, 0, 9000));
	COMPLETES(&a, RETRY_EXC_ERR);
	close(delay);
}

CASE(a_read_is_not_repeated_while_its_answer_waits_for_a_page)
{
	long timeouts;
	int delay;

	on_demand(&a);
	params.timeout = 14;
	pair(IBV_QPT_RC);
	delay = delay_faults(&a);
	post(&a, request(IBV_WR_RDMA_READ, 0, 9000));
	CHECK(is_readable(delay, TIMEOUT_MS));
	usleep(100000);
	timeouts = counter(&a, "ack_timeout");
	usleep(400000);
	EQUAL(counter(&a, "ack_timeout"), timeouts);
	close(delay);
	COMPLETES(&a, SUCCESS);
	OK(memcmp(a.bytes, b.bytes, 9000));
}

CASE(nothing_that_is_reset_or_destroyed_waits_for_a_fault)
{
	struct ibv_mr *stuck;
	int delay;

	on_demand(&a);
	on_demand(&b);
	stuck = b.mr;
	pair(IBV_QPT_RC);
	delay = delay_faults(&b);
	post(&a, request(IBV_WR_RDMA_WRITE, 0, 9000));
	CHECK(is_readable(delay, TIMEOUT_MS));
	qp_create(&a, IBV_QPT_RC);
	qp_move(&b, IBV_QPS_RESET);
	/* What the old connection has in flight is not for the new one. */
	params.sq_psn = 1000;
	params.rq_psn = 1000;
	qp_to_rtr(&a, b.address, b.qp->qp_num);
	qp_to_rtr(&b, a.address, a.qp->qp_num);
	qp_to_rts(&a);
	on_demand(&b);
	moves(IBV_WR_RDMA_WRITE, 0, 9000);
	pair(IBV_QPT_RC);
	OK(ibv_dereg_mr(stuck));
	close(delay);
}

static int stuck_fault_workers(void)
{
	FILE *output = popen("grep -ls handle_userfault /proc/[0-9]*/wchan | wc -l", "r");
	int count;

	CHECK(output && fscanf(output, "%d", &count) == 1);
	pclose(output);
	return count;
}

CASE(a_users_slow_faults_take_only_its_own_workers)
{
	int delay;

	on_demand(&b);
	delay = delay_faults(&b);
	for (int i = 0; i < 12; i++) {
		long faults = counter(&b, "page_faults");

		a.qp = NULL;
		b.qp = NULL;
		params.timeout = 0;
		pair(IBV_QPT_RC);
		post(&a, request(IBV_WR_RDMA_WRITE, 0, 30));
		CHECK(counter_reaches(&b, "page_faults", faults + 1));
	}
	CHECK(EVENTUALLY(stuck_fault_workers() == 8));
	/* The four faults that no worker has taken fail at once when the MR is deregistered. */
	OK(ibv_dereg_mr(b.mr));
	for (int i = 0; i < 12; i++) {
		if (i == 4)
			close(delay);
		COMPLETES(&a, REM_ACCESS_ERR);
	}
}

/* A fork makes every page read-only, and the next write may then move it. */
CASE(no_write_is_lost_to_an_invalidation)
{
	on_demand(&a);
	on_demand(&b);
	pair(IBV_QPT_RC);
	for (int round = 0; round < 10; round++) {
		pid_t child;

		randomize(a.bytes, LONG);
		post(&a, request(IBV_WR_RDMA_WRITE, 0, LONG));
		usleep(round * 500);
		child = fork();
		if (!child)
			_exit(pause());
		COMPLETES(&a, SUCCESS);
		OK(memcmp(a.bytes, b.bytes, LONG));
		OK(kill(child, SIGKILL));
		EQUAL(waitpid(child, NULL, 0), child);
	}
}

/* Within one adapter, since a veth reorders what two CPUs send. */
CASE(packets_keep_their_order_when_a_fault_ends)
{
	long naks = counter(&a, "sequence_nak");

	end_close(&b);
	end_open(&b, a.device, b.bytes);
	on_demand(&a);
	on_demand(&b);
	params.timeout = 0;
	pair(IBV_QPT_RC);
	for (int round = 0; round < 20; round++) {
		OK(madvise(b.bytes, BUFFER, MADV_DONTNEED));
		post(&a, request(IBV_WR_RDMA_WRITE, 0, LONG));
		COMPLETES(&a, SUCCESS);
	}
	EQUAL(counter(&a, "sequence_nak"), naks);
}

static atomic_bool stop_dropping;

static void *keep_dropping(void *bytes)
{
	while (!stop_dropping)
		OK(madvise(bytes, 1, MADV_DONTNEED));
	return NULL;
}

CASE(a_fault_ends_while_other_pages_of_its_mr_are_dropped)
{
	pthread_t thread;

	CHECK(b.mr = ibv_reg_mr(b.pd, NULL, SIZE_MAX, ON_DEMAND));
	b.bytes = map_anew(NULL);
	params.timeout = 18;
	params.retry_cnt = 2;
	pair(IBV_QPT_RC);
	stop_dropping = false;
	OK(pthread_create(&thread, NULL, keep_dropping, map_anew(NULL)));
	for (int round = 0; round < 5; round++) {
		OK(madvise(b.bytes, BUFFER, MADV_DONTNEED));
		post(&a, request(IBV_WR_RDMA_WRITE, 0, LONG));
		COMPLETES(&a, SUCCESS);
	}
	stop_dropping = true;
	OK(pthread_join(thread, NULL));
	OK(memcmp(a.bytes, b.bytes, LONG));
}

/* A fault that is under way keeps the process's address space, but no cgroup would pay for it. */
CASE(a_dead_process_gets_no_more_pages)
{
	struct {
		struct ibv_sge stuck, other;
		int delay;
	} *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			 -1, 0);
	struct ibv_send_wr *wr = request(IBV_WR_RDMA_WRITE, 0, 30);
	int status;
	pid_t child;

	params.timeout = 0;
	pair(IBV_QPT_RC);
	child = syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
	if (!child) {
		int delay;

		on_demand(&b);
		shared->other = sge(&b, 0, 30);
		on_demand(&b);
		shared->stuck = sge(&b, 0, 30);
		shared->stuck.lkey = b.mr->rkey;
		delay = delay_faults(&b);
		OK(advise(&b, shared->other, IBV_ADVISE_MR_ADVICE_PREFETCH));
		__atomic_store_n(&shared->delay, delay, __ATOMIC_RELEASE);
		_exit(!is_readable(delay, TIMEOUT_MS));
	}
	CHECK(EVENTUALLY(__atomic_load_n(&shared->delay, __ATOMIC_ACQUIRE)));
	wr->wr.rdma.remote_addr = shared->stuck.addr;
	wr->wr.rdma.rkey = shared->stuck.lkey;
	post(&a, wr);
	EQUAL(waitpid(child, &status, 0), child);
	OK(status);
	EQUAL(advise(&b, shared->other, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE), EFAULT);
	close(shared->delay);
}

/* process_mrelease() does what the OOM reaper does. The tracer holds the child in mid-exit. */
CASE(a_dying_process_can_be_reaped)
{
	pid_t child = fork();
	int status, fd;
	long error;

	if (!child) {
		on_demand(&b);
		OK(advise(&b, sge(&b, 0, BUFFER), IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE));
		OK(ptrace(PTRACE_TRACEME, 0, NULL, NULL));
		_exit(raise(SIGSTOP));
	}
	CHECK(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
	OK(ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_TRACEEXIT));
	OK(ptrace(PTRACE_CONT, child, NULL, NULL));
	CHECK(waitpid(child, &status, 0) == child && status >> 16 == PTRACE_EVENT_EXIT);
	fd = syscall(SYS_pidfd_open, child, 0);
	error = syscall(SYS_process_mrelease, fd, 0) ? errno : 0;
	close(fd);
	OK(ptrace(PTRACE_CONT, child, NULL, NULL));
	EQUAL(waitpid(child, NULL, 0), child);
	OK(error);
}
