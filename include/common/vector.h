/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Spreading CQs over an adapter's interrupts. */
#ifndef HAWSER_VECTOR_H
#define HAWSER_VECTOR_H

#include <rdma/ib_verbs.h>

/* Choose a completion vector round robin. Each file that calls this has its own counter. */
static inline u32 next_comp_vector(struct ib_device *device)
{
	static atomic_t next;

	return (u32)atomic_inc_return(&next) % device->num_comp_vectors;
}

#endif
