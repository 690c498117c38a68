/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Send queues, and their work queue elements (WQEs). */
#ifndef SHCA_SQ_H
#define SHCA_SQ_H

#include <linux/spinlock.h>
#include <rdma/ib_verbs.h>

#include "mem.h"
#include "ring.h"
#include "uapi/shca_abi.h"

struct shca_path;
struct shca_qp;

struct shca_wr_info {
	u16 op;
	u8 completion;
};

/* Our checked copy of a send. */
struct shca_wqe {
	u32 psn;
	u32 psns;		/* 0 if it sends nothing */
	u32 length;
	u16 op;			/* 0 if it is carried out here */
	u16 status;
	struct shca_send_entry entry;
};

/* The indices keep this order: done <= next <= started <= fetched <= the ring's head. */
struct shca_sq {
	spinlock_t post_lock;	/* Guards the head, for the kernel's consumers */
	struct shca_ring ring;
	void *wqes;
	u32 max_sge;
	u32 max_inline;
	bool signal_all;
	/* A reset clears the rest. */
	bool doorbell_suppressed;		/* We have not asked for the doorbell */
	u32 completed;
	u32 next;
	u32 started;
	u32 fetched;
};

const struct shca_wr_info *shca_wr_info(const struct shca_qp *qp, u32 opcode);
void shca_sq_init(struct shca_sq *sq, const struct ib_qp_cap *cap, bool with_path);
bool shca_send_entry_path(struct shca_qp *qp, const struct shca_send_entry *entry,
			  struct shca_path *path);
size_t shca_wqe_size(const struct shca_sq *sq);
struct shca_wqe *shca_sq_wqe(const struct shca_sq *sq, u32 index);
struct shca_wqe *shca_sq_peek(struct shca_qp *qp);
struct shca_mem shca_wqe_mem(struct shca_qp *qp, struct shca_wqe *wqe, u32 offset);
void shca_sq_complete(struct shca_qp *qp, enum ib_wc_status status);
void shca_sq_flush(struct shca_qp *qp, int *budget);

#endif
