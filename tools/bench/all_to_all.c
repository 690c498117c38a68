// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * all_to_all rc|xrc DEVICE: sixteen processes, as four nodes of four, each send to all the
 * others. Says "none" before they have QPs and "all" after, and then each time waits for a line.
 */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "ends.h"

#define NODES		4
#define PER_NODE	4
#define PROCESSES	(NODES * PER_NODE)

static struct {
	pthread_barrier_t barrier;
	uint32_t srqns[PROCESSES];
	/* What i has for j: its RC QP, or the target for j's initiator if i is a node's first. */
	uint32_t answering[PROCESSES][PROCESSES];
	uint32_t initiators[PROCESSES][NODES];
} *board;

static struct ibv_qp *sending[PROCESSES], *targets[PROCESSES];

static void meet(void)
{
	pthread_barrier_wait(&board->barrier);
}

static struct ibv_qp *make(enum ibv_qp_type type, uint32_t *number)
{
	a.qp = NULL;
	qp_create(&a, type);
	*number = a.qp->qp_num;
	return a.qp;
}

static void join(struct ibv_qp *qp, uint32_t qpn)
{
	a.qp = qp;
	qp_to_rtr(&a, a.address, qpn);
	qp_to_rts(&a);
}

static void connect_rc(int me)
{
	for (int peer = 0; peer < PROCESSES; peer++) {
		if (peer != me)
			sending[peer] = make(IBV_QPT_RC, &board->answering[me][peer]);
	}
	meet();
	for (int peer = 0; peer < PROCESSES; peer++) {
		if (peer != me)
			join(sending[peer], board->answering[peer][me]);
	}
}

static void connect_xrc(int me)
{
	int nr_targets = me % PER_NODE ? 0 : PROCESSES;

	for (int peer = 0; peer < PROCESSES; peer++)
		sending[peer] = peer % PER_NODE ? sending[peer - 1] :
				make(IBV_QPT_XRC_SEND, &board->initiators[me][peer / PER_NODE]);
	for (int peer = 0; peer < nr_targets; peer++)
		targets[peer] = make(IBV_QPT_XRC_RECV, &board->answering[me][peer]);
	meet();
	for (int peer = 0; peer < PROCESSES; peer += PER_NODE)
		join(sending[peer], board->answering[peer][me]);
	for (int peer = 0; peer < nr_targets; peer++)
		join(targets[peer], board->initiators[peer][me / PER_NODE]);
}

static void exchange(int me)
{
	b.mr = a.mr;
	for (int peer = 0; peer < PROCESSES; peer++)
		post_recv(&a, 0, 0, 8);
	meet();
	for (int peer = 0; peer < PROCESSES; peer++) {
		a.qp = sending[peer];
		b.srqn = board->srqns[peer];
		if (peer != me)
			post(&a, request(IBV_WR_SEND, 8, 8));
	}
	for (int i = 0; i < 2 * (PROCESSES - 1); i++)
		COMPLETES(&a, SUCCESS);
}

/* Each receives through one SRQ in both designs, as MPI libraries do. */
static void work(int me, bool xrc, const char *device)
{
	static uint8_t memory[BUFFER];
	char domain[64];

	end_open(&a, device, memory);
	snprintf(domain, sizeof(domain), "%s%d", XRCD_FILE, me / PER_NODE);
	xrcd_open(&a, domain);
	if (xrc)
		board->srqns[me] = xrc_srq_create(&a);
	else
		a.srq = ibv_create_srq(a.pd, &(struct ibv_srq_init_attr) { .attr = { DEPTH, 3 } });
	meet();
	meet();
	(xrc ? connect_xrc : connect_rc)(me);
	exchange(me);
	meet();
	meet();
	exit(EXIT_SUCCESS);
}

static void wait_at(const char *step)
{
	meet();
	puts(step);
	fflush(stdout);
	getchar();
	meet();
}

int main(int argc, char **argv)
{
	pthread_barrierattr_t shared;

	EQUAL(argc, 3);
	params = default_params;
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	OK(pthread_barrier_init(&board->barrier, &shared, PROCESSES + 1));
	for (int me = 0; me < PROCESSES; me++) {
		if (!fork())
			work(me, !strcmp(argv[1], "xrc"), argv[2]);
	}
	wait_at("none");
	/* They meet with their QPs made, and with their receives posted. */
	meet();
	meet();
	wait_at("all");
	while (wait(NULL) > 0)
		;
	return 0;
}
