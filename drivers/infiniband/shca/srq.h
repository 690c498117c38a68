/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Shared receive queues. */
#ifndef SHCA_SRQ_H
#define SHCA_SRQ_H

#include <rdma/ib_verbs.h>

#include "rq.h"
#include "user.h"

struct shca_buf;

struct shca_srq {
	struct ib_srq ib;
	struct shca_charge charge;
	struct shca_buf *buf;
	struct shca_rq rq;
	struct mutex modify_mutex;	/* Replacing the ring takes both this and rq.lock */
	u32 limit;		/* The armed SRQ limit, or 0. Under rq.lock. */
	struct work_struct limit_work;	/* Reports IB_EVENT_SRQ_LIMIT_REACHED */
	/* XRC only: 1 for dev->xrc_srqs, and 1 for each QP that is using it */
	refcount_t refcount;
	struct completion unused;	/* XRC only: @refcount has reached 0 */
};

#define to_shca_srq(srq)	container_of(srq, struct shca_srq, ib)

#endif
