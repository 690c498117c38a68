// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The indices of a ring. A process can write anything into a ring that it maps, so the driver
 * keeps its own copy of each index that it advances, and checks the other side's index on every
 * read.
 */
#include "device.h"
#include "ring.h"
#include "stats.h"
#include "uapi/shca_abi.h"

/* Choose a ring's size. shca_buf_alloc() gives it memory. */
void shca_ring_init(struct shca_ring *ring, u32 entries, u32 stride)
{
	ring->slots = roundup_pow_of_two(max(entries, 1U));
	ring->stride = stride;
}

/* Publish a kernel consumer's new entries. Returns whether the QP has asked for the doorbell. */
bool shca_ring_publish(struct shca_ring *ring, u32 head)
{
	/* Pairs with shca_ring_pending(). */
	smp_store_release(&ring->header->head, head);
	/* Pairs with the barrier that follows the setting of SHCA_RING_DOORBELL. */
	smp_mb();
	return READ_ONCE(ring->header->flags) & SHCA_RING_DOORBELL;
}

/* The number of entries from @tail to the producer's head, or 0 if that head is impossible. */
u32 shca_ring_pending(struct shca_port *port, const struct shca_ring *ring, u32 tail)
{
	/* Pairs with the producer's release of the head. */
	u32 pending = smp_load_acquire(&ring->header->head) - tail;

	if (pending <= ring->slots)
		return pending;
	shca_count_reason(port, 0, SHCA_BAD_RING);
	return 0;
}

void shca_ring_reset(struct shca_ring *ring)
{
	WRITE_ONCE(ring->header->head, 0);
	WRITE_ONCE(ring->header->tail, 0);
	WRITE_ONCE(ring->header->flags, 0);
}
