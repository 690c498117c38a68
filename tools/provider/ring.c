// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Mapping the rings that the kernel shares with the process, publishing new entries, and the
 * doorbell. uapi/shca_abi.h has the layout and the barriers.
 */
#include <sys/mman.h>

#include "provider.h"

/* Map one or two rings, and unmap any old ones. The rings' locks are not touched. */
int rings_map(struct ibv_context *context, struct mapping *mapping,
	      const struct shca_queues_resp *queues, struct ring *first, struct ring *second)
{
	struct ring *rings[SHCA_MAX_RINGS] = { first, second };
	char *start = mmap(NULL, queues->mmap_size, PROT_READ | PROT_WRITE, MAP_SHARED,
			   context->cmd_fd, queues->mmap_offset);

	if (start == MAP_FAILED)
		return errno;
	rings_unmap(mapping);
	*mapping = (struct mapping) { start, queues->mmap_size };
	for (int i = 0; i < SHCA_MAX_RINGS && rings[i]; i++) {
		rings[i]->header = (void *)(start + queues->ring[i].offset);
		rings[i]->slots = queues->ring[i].slots;
		rings[i]->stride = queues->ring[i].stride;
	}
	return 0;
}

void rings_unmap(struct mapping *mapping)
{
	if (mapping->start)
		munmap(mapping->start, mapping->size);
}

void ring_init(struct ring *ring)
{
	pthread_spin_init(&ring->lock, PTHREAD_PROCESS_PRIVATE);
}

/* Move the head, under the ring's lock. Returns whether the kernel wants the doorbell. */
bool ring_publish(struct ring *ring, uint32_t head)
{
	__atomic_store_n(&ring->header->head, head, __ATOMIC_SEQ_CST);
	return __atomic_load_n(&ring->header->flags, __ATOMIC_SEQ_CST) & SHCA_RING_DOORBELL;
}

/* A POST_SEND with no work requests, which makes the kernel run the QP's tx pass. */
int doorbell(struct ibv_qp *qp)
{
	struct ibv_send_wr *bad;

	return ibv_cmd_post_send(qp, NULL, &bad);
}

void sges_copy(struct shca_sge *to, const struct ibv_sge *from, size_t count)
{
	for (; count; count--, from++)
		*to++ = (struct shca_sge) { from->addr, from->length, from->lkey };
}
