// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One user takes all that it can, and another carries on. Only the real user ID changes, which
 * is the one that is charged. Both ends are on one InfiniBand adapter.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "ends.h"

enum { ROOT, GREEDY = 1001, OTHER };

#define GROUP_LID	0xc001
/* verbs_test attaches to this one too. */
static const union ibv_gid group = { .raw = { 0xff, 0x0e, 1 } };

static void become(uid_t user)
{
	OK(setresuid(user, ROOT, ROOT));
}

/* The QP lasts until its end is closed. */
static struct ibv_qp *new_datagram_qp(struct end *end)
{
	struct ibv_qp_init_attr init = { .send_cq = end->cq, .recv_cq = end->cq,
					 .qp_type = IBV_QPT_UD };

	return ibv_create_qp(end->pd, &init);
}

static void the_other_user_carries_on(void)
{
	struct ibv_qp *qp;

	become(OTHER);
	CHECK(ibv_alloc_pd(b.context) && ibv_alloc_mw(b.pd, IBV_MW_TYPE_1) &&
	      ibv_reg_mr(b.pd, b.bytes, 1, 0) && ibv_create_cq(b.context, 1 << 16, NULL, NULL, 0));
	ah_create(&b, b.address);
	CHECK(qp = new_datagram_qp(&b));
	OK(ibv_attach_mcast(qp, &group, GROUP_LID));
	pair(IBV_QPT_XRC_SEND);
	post(&a, request(IBV_WR_RDMA_WRITE, 0, 5000));
	COMPLETES(&a, SUCCESS);
	become(ROOT);
}

#define RUNS_OUT(create) do { \
	for (int made = 0; create; made++) \
		CHECK(made < 1000); \
	EQUAL(errno, ENOMEM); \
} while (0)

CASE(one_user_cannot_take_all_memory)
{
	struct ibv_xrcd_init_attr xrcd = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1,
					   O_CREAT };
	struct ibv_srq_init_attr srq = { .attr = { 1, 1 } };
	struct ibv_cq *cq, *first = NULL;
	struct sysinfo host;
	size_t taken = 0;

	OK(sysinfo(&host));
	become(GREEDY);
	for (int entries = 1 << 21; entries; entries /= 8) {
		while ((cq = ibv_create_cq(a.context, entries, NULL, NULL, 0))) {
			first = first ?: cq;
			taken += entries * sizeof(struct ib_uverbs_wc);
			CHECK(taken < host.totalram / 2);
		}
		EQUAL(errno, ENOMEM);
	}
	CHECK(taken > host.totalram / 4);
	RUNS_OUT(ibv_alloc_pd(a.context));
	CHECK(!new_datagram_qp(&a) && !ibv_create_srq(a.pd, &srq) &&
	      !ibv_create_ah(a.pd, &a.address) && !ibv_reg_mr(a.pd, a.bytes, 1, 0) &&
	      !ibv_alloc_mw(a.pd, IBV_MW_TYPE_1) && !ibv_open_xrcd(a.context, &xrcd));
	the_other_user_carries_on();

	/* What it frees, it can take again. */
	become(GREEDY);
	OK(ibv_destroy_cq(first));
	CHECK(ibv_create_cq(a.context, 1 << 20, NULL, NULL, 0));
	become(ROOT);
}

CASE(one_user_cannot_take_all_groups)
{
	union ibv_gid gid = { .raw = { 0xff, 0x0e, 2 } };
	struct ibv_device_attr most;
	struct ibv_qp *qp;

	OK(ibv_query_device(a.context, &most));
	become(GREEDY);
	CHECK(qp = new_datagram_qp(&a));
	for (int i = 0; i <= most.max_mcast_grp; i++) {
		gid.global.interface_id = i;
		EQUAL(ibv_attach_mcast(qp, &gid, GROUP_LID), i < most.max_mcast_grp ? 0 : ENOMEM);
	}
	the_other_user_carries_on();
}

static int fill_group(uid_t user)
{
	int members = 0, error;

	become(user);
	while (!(error = ibv_attach_mcast(new_datagram_qp(&a), &group, GROUP_LID)))
		CHECK(++members < 1000);
	EQUAL(error, ENOMEM);
	return members;
}

CASE(users_cannot_keep_another_or_the_kernel_out_of_a_group)
{
	CHECK(fill_group(GREEDY));
	the_other_user_carries_on();
	for (uid_t user = OTHER; fill_group(user); user++)
		CHECK(user < OTHER + 20);
	become(ROOT);
	OK(system("insmod $HAWSER_LIB/verbs_test.ko device=shca0 && rmmod verbs_test"));
}

/* A file system goes by the credentials of whoever faults, for quotas and reserved blocks. */
CASE(a_page_fault_is_taken_as_the_mrs_user)
{
	int fd, status;

	OK(system("insmod $HAWSER_LIB/own_pages.ko"));
	become(OTHER);
	fd = open("/dev/own_pages", O_RDWR);
	b.bytes = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(b.mr = ibv_reg_mr(b.pd, b.bytes, 30, ALL_ACCESS | IBV_ACCESS_ON_DEMAND));
	become(ROOT);
	pair(IBV_QPT_RC);
	post(&a, request(IBV_WR_RDMA_READ, 0, 30));
	status = next_wc(&a).status;
	OK(munmap(b.bytes, 1));
	OK(close(fd));
	OK(system("rmmod own_pages"));
	EQUAL(status, IBV_WC_SUCCESS);
}

#define BUSY_QPS	40
#define BUSY_DEPTH	1024

static void busy_start(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(0, &one);
	OK(sched_setaffinity(0, sizeof(one), &one));
	OK(ibv_resize_cq(a.cq, 2 * BUSY_QPS * BUSY_DEPTH));
	a.depth = BUSY_DEPTH;
}

/* With one doorbell. */
static void post_many(struct ibv_qp *qp, const struct ibv_send_wr *wr, int count)
{
	static struct ibv_send_wr list[BUSY_DEPTH];
	struct ibv_send_wr *bad;

	for (int i = 0; i < count; i++) {
		list[i] = *wr;
		list[i].next = i + 1 < count ? &list[i + 1] : NULL;
	}
	OK(ibv_post_send(qp, list, &bad));
}

static struct ibv_qp *new_pair(enum ibv_qp_type type)
{
	a.qp = NULL;
	b.qp = NULL;
	pair(type);
	return a.qp;
}

/* All complete into one CQ, whose order tells who had the CPU. */
CASE(users_share_a_cpu_equally)
{
	struct ibv_qp *greedy[BUSY_QPS];
	int ours = 0, theirs = 0;

	busy_start();
	become(GREEDY);
	for (int i = 0; i < BUSY_QPS; i++)
		greedy[i] = new_pair(IBV_QPT_RC);
	become(OTHER);
	new_pair(IBV_QPT_RC);
	become(ROOT);
	for (int i = 0; i < BUSY_QPS; i++)
		post_many(greedy[i], request(IBV_WR_RDMA_WRITE, 0, BUFFER / 2), BUSY_DEPTH);
	post_many(a.qp, request(IBV_WR_RDMA_WRITE, 0, BUFFER / 2), 50);
	while (ours < 50) {
		struct ibv_wc wc = next_wc(&a);

		OK(wc.status);
		if (wc.qp_num == a.qp->qp_num)
			ours++;
		else if (ours)
			theirs++;
	}
	CHECK(theirs > 10 && theirs < 150);
}

CASE(a_flood_of_local_datagrams_costs_another_qp_none)
{
	struct ibv_ah_attr to = { .grh.dgid = group, .dlid = GROUP_LID, .is_global = 1,
				  .port_num = 1 };
	struct ibv_send_wr *wr = request(IBV_WR_SEND, 0, MTU);
	struct ibv_qp *greedy[BUSY_QPS];

	busy_start();
	for (int i = 0; i < BUSY_QPS; i++)
		greedy[i] = new_pair(IBV_QPT_UD);
	new_pair(IBV_QPT_UD);
	OK(ibv_attach_mcast(b.qp, &group, GROUP_LID));
	for (int i = 0; i < DEPTH; i++)
		post_recv(&b, i, 0, GRH + MTU);

	wr->wr.ud.ah = ah_create(&a, a.address);
	wr->wr.ud.remote_qpn = a.qp->qp_num;
	for (int i = 0; i < BUSY_QPS; i++)
		post_many(greedy[i], wr, BUSY_DEPTH);
	wr->wr.ud.ah = ah_create(&a, to);
	wr->wr.ud.remote_qpn = 0xffffff;
	wr->wr.ud.remote_qkey = QKEY;
	post_many(a.qp, wr, DEPTH);
	for (int i = 0; i < DEPTH; i++)
		COMPLETES(&b, SUCCESS);
	OK(ibv_detach_mcast(b.qp, &group, GROUP_LID));
}
