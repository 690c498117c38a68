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
	struct mutex modify_mutex;	/* With rq.lock, guards which ring the SRQ has */
	u32 limit;
	struct work_struct limit_work;
	refcount_t refcount;	/* Of an XRC SRQ: its number, and each QP that has entered it */
	struct completion unused;
};

#define to_shca_srq(srq)	container_of(srq, struct shca_srq, ib)

#endif
