/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Rings: the layout of every work queue and CQ. uapi/shca_abi.h defines the shared part. */
#ifndef SHCA_RING_H
#define SHCA_RING_H

#include <rdma/ib_verbs.h>

#include "uapi/shca_abi.h"

struct shca_port;
struct shca_ring_header;

/* The driver's view of a ring. A process can write to *@header, but not to this structure. */
struct shca_ring {
	struct shca_ring_header *header;
	u32 slots;		/* A power of 2, or 0 if there is no ring */
	u32 stride;		/* Bytes in a slot */
};

void shca_ring_init(struct shca_ring *ring, u32 entries, u32 stride);
bool shca_ring_publish(struct shca_ring *ring, u32 head);
u32 shca_ring_pending(struct shca_port *port, const struct shca_ring *ring, u32 tail);
void shca_ring_reset(struct shca_ring *ring);

static inline void *shca_ring_slot(const struct shca_ring *ring, u32 index)
{
	return (void *)(ring->header + 1) + (size_t)(index & (ring->slots - 1)) * ring->stride;
}

static inline bool shca_ring_is_full(const struct shca_ring *ring, u32 head)
{
	/* Pairs with the consumer's release of the tail. */
	return head - smp_load_acquire(&ring->header->tail) >= ring->slots;
}

#endif
