/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The source or destination of a copy, and the accesses that mem.c offers. */
#ifndef SHCA_MEM_H
#define SHCA_MEM_H

#include <linux/skbuff.h>
#include <rdma/ib_verbs.h>

struct shca_packet;
struct shca_qp;
struct shca_sge;

/* One side of a copy. The bytes are in @skb, at @bytes, or in the SGE list @sge. */
struct shca_mem {
	const struct sk_buff *skb;
	void *bytes;
	const struct shca_sge *sge;
	struct shca_qp *qp;	/* With @sge: the QP that uses the keys */
	const struct ib_pd *pd;	/* With @sge: the PD that each key must have */
	u32 access;		/* With @sge: the IB_ACCESS_* rights that each key must have */
	u32 offset;		/* Where the copy starts */
};

/* With SHCA_COPY_PAGE_FAULT, the QP is scheduled when the page has arrived. */
enum shca_copy_result { SHCA_COPY_OK, SHCA_COPY_BAD_SRC, SHCA_COPY_BAD_DST, SHCA_COPY_PAGE_FAULT };

bool shca_mem_access_ok(const struct shca_mem *mem, u32 length);
enum shca_copy_result shca_mem_copy(const struct shca_mem *to, const struct shca_mem *from,
				    u32 length);
bool shca_mem_atomic(const struct shca_mem *mem, struct shca_packet *request, u64 *orig);
bool shca_mem_flush(const struct shca_mem *mem, bool whole);
struct shca_mem shca_remote_mem(struct shca_qp *qp, const struct shca_sge *range, u32 access);

#endif
