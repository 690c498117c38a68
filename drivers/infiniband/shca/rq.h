/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Receive queues, and the receive that a QP is filling. */
#ifndef SHCA_RQ_H
#define SHCA_RQ_H

#include <linux/spinlock.h>
#include <rdma/ib_verbs.h>

#include "mem.h"
#include "ring.h"

struct shca_hdr;
struct shca_qp;

/* A QP's own receive queue, or an SRQ's. */
struct shca_rq {
	/* Guards a kernel consumer's posting, and an SRQ's ring, tail and limit */
	spinlock_t lock;
	struct shca_ring ring;
	/* The next receive to fetch; for a QP's own queue, under the QP's lock */
	u32 tail;
	u32 max_sge;
};

void shca_rq_init(struct shca_rq *rq, u32 entries, u32 max_sge);
bool shca_recv_fetch(struct shca_qp *qp);
enum ib_wc_status shca_recv_check(struct shca_qp *qp, u32 length);
struct shca_mem shca_recv_mem(struct shca_qp *qp, u32 offset);
void shca_recv_complete(struct shca_qp *qp, struct ib_wc *wc, const struct shca_hdr *last);
void shca_recv_fail(struct shca_qp *qp, enum ib_wc_status status);
void shca_srq_flush(struct shca_qp *qp);
void shca_rq_flush(struct shca_qp *qp, int *budget);

#endif
