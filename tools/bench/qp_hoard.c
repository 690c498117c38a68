// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* qp_hoard COUNT: hold so many idle RC QPs of the first adapter, until a line is read. */
#include <err.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>

static void *made(void *object, const char *what)
{
	if (!object)
		err(EXIT_FAILURE, "%s", what);
	return object;
}

static void wait_at(const char *step)
{
	puts(step);
	fflush(stdout);
	getchar();
}

int main(int argc, char **argv)
{
	struct ibv_device **devices = made(ibv_get_device_list(NULL), "the adapters");
	struct ibv_context *context = made(ibv_open_device(made(*devices, "an adapter")),
					   "opening");
	struct ibv_pd *pd = made(ibv_alloc_pd(context), "a PD");
	struct ibv_cq *cq = made(ibv_create_cq(context, 1, NULL, NULL, 0), "a CQ");

	if (argc != 2)
		errx(2, "usage: qp_hoard COUNT");
	wait_at("none");
	for (int left = atoi(argv[1]); left > 0; left--) {
		struct ibv_qp_init_attr init = { .send_cq = cq, .recv_cq = cq,
						 .qp_type = IBV_QPT_RC,
						 .cap = { 16, 16, 1, 1 } };

		made(ibv_create_qp(pd, &init), "a QP");
	}
	wait_at("all");
	return 0;
}
