/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Send queues, and their work queue elements (WQEs). */
#ifndef SHCA_SQ_H
#define SHCA_SQ_H

#include <linux/spinlock.h>
#include <rdma/ib_verbs.h>

#include "mem.h"
#include "ring.h"
#include "uapi/shca_abi.h"

struct shca_lso;
struct shca_path;
struct shca_qp;

/* What a work request's opcode means. */
struct shca_wr_info {
	u16 op;			/* SHCA_OP_*, or 0 for a local operation */
	u8 completion;		/* An enum ib_wc_opcode */
};

/* The driver's checked copy of a send. Under the QP's lock. */
struct shca_wqe {
	u32 psn;		/* Its first PSN */
	u32 psns;		/* How many PSNs it takes; 0 for a local operation */
	u32 length;
	u16 op;			/* SHCA_OP_*, or 0 for a local operation */
	u8 status;		/* The error with which it will complete, or 0 */
	u8 read_psns;		/* The most PSNs in one request of a read */
	struct shca_send_entry entry;
};

/* A send queue. Always completed <= next <= started <= fetched <= the ring's head. */
struct shca_sq {
	spinlock_t post_lock;	/* Guards the ring's head while a kernel consumer posts */
	struct shca_ring ring;
	void *wqes;		/* A struct shca_wqe for each slot of the ring */
	u32 max_sge;
	u32 max_inline;
	bool signal_all;
	/* The QP's lock guards the fields below, and a reset clears them. */
	bool doorbell_suppressed;	/* SHCA_RING_DOORBELL is off, as an ACK is expected */
	bool was_deep;		/* SHCA_BURST_WQES were outstanding since the queue was last idle */
	bool bursty;		/* The same was true of the busy period before */
	bool has_silent;	/* The latest send to complete was unsignaled */
	u64 oldest_silent;	/* If so, the wr_id of the first of those in a row */
	u32 idle_at;		/* The value of @completed when the queue was last seen idle */
	u32 completed;		/* The oldest WQE that has not completed */
	u32 next;		/* The WQE to send from; a retransmission moves it back */
	u32 started;		/* The first WQE that has no PSNs yet */
	u32 fetched;		/* The first entry that has not been copied from the ring */
};

const struct shca_wr_info *shca_wr_info(const struct shca_qp *qp, u32 opcode);
void shca_sq_init(struct shca_sq *sq, const struct ib_qp_cap *cap, bool with_path, bool with_lso);
struct shca_lso *shca_send_entry_lso(const struct shca_sq *sq, const struct shca_send_entry *entry);
bool shca_send_entry_path(struct shca_qp *qp, const struct shca_send_entry *entry,
			  struct shca_path *path);
size_t shca_wqe_size(const struct shca_sq *sq);
struct shca_wqe *shca_sq_wqe(const struct shca_sq *sq, u32 index);
struct shca_wqe *shca_sq_peek(struct shca_qp *qp);
struct shca_mem shca_wqe_mem(struct shca_qp *qp, struct shca_wqe *wqe, u32 offset);
void shca_sq_complete(struct shca_qp *qp, enum ib_wc_status status);
void shca_sq_flush(struct shca_qp *qp, int *budget);

#endif
