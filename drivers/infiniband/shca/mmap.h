/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The memory that holds an object's rings. */
#ifndef SHCA_MMAP_H
#define SHCA_MMAP_H

#include <rdma/ib_verbs.h>

#include "user.h"

struct shca_ring;

/* The memory of an object's rings. */
struct shca_buf {
	struct rdma_user_mmap_entry entry;
	struct shca_charge charge;
	void *memory;
	size_t size;
	bool is_user;		/* A process can map it, and so can write anything into it */
};

struct shca_buf *shca_buf_alloc(struct shca_ring *first, struct shca_ring *second,
				struct ib_udata *udata);
void shca_buf_release(struct shca_buf *buf);

#endif
