/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The libibverbs provider for rdma_shca. It posts, polls and arms in rings that it shares with
 * the kernel (uapi/shca_abi.h). The data path's only system call is the doorbell, which is needed
 * only when the kernel has set SHCA_RING_DOORBELL.
 *
 * Each ring has a spinlock. Only a CQ's resize holds two locks: ring.lock, then arm_lock.
 */
#ifndef SHCA_PROVIDER_H
#define SHCA_PROVIDER_H

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "uapi/shca_abi.h"
#include "verbs_private.h"

struct ring {
	struct shca_ring_header *header;
	uint32_t slots;
	uint32_t stride;
	pthread_spinlock_t lock;	/* Guards the index that the process moves, and a resize */
};

/* The mmap() that holds an object's rings. */
struct mapping {
	void *start;
	size_t size;
};

/* The response to a command that creates or resizes rings. */
#define QUEUES_RESPONSE(name) \
	struct { struct ib_uverbs_##name##_resp core; struct shca_queues_resp queues; }

/* Each object starts with its libibverbs structure, so a pointer to that can be cast. */
struct cq {
	union {
		struct ibv_cq ibv;
		struct ibv_cq_ex ex;
	};
	struct mapping mapping;
	struct ring ring;
	/*
	 * Excludes a resize while arming. Arming cannot use ring.lock, because a program may arm
	 * a CQ between ibv_start_poll() and ibv_end_poll().
	 */
	pthread_spinlock_t arm_lock;
	struct ibv_wc current;	/* The extended poll's completion. Under ring.lock. */
	struct shca_timestamps times;	/* Those of the last completion polled. The same. */
	bool has_timestamps;
	int error;		/* The errno if a resize could not map its new ring; else 0 */
};

struct ah {
	struct ibv_ah ibv;
	uint32_t number;	/* How a send entry names this handle */
};

struct qp {
	struct verbs_qp verbs;
	struct mapping mapping;
	struct ring sq;
	struct ring rq;
	struct ibv_qp_cap cap;
	atomic_int groups;	/* The multicast groups that it is attached to */

	/* The batch of sends that is being built. Under sq.lock. */
	uint32_t head;		/* The next slot to fill, at or beyond the ring's head */
	struct shca_send_entry *entry;	/* The entry being built, or a dummy after an error */
	int error;		/* The batch's first error */
};

/* Free @object, set errno and return NULL, as a verb that creates an object does on failure. */
static inline void *fail(void *object, int error)
{
	free(object);
	errno = error;
	return NULL;
}

/* release.c */
bool check_release(void);

/* ring.c */
int rings_map(struct ibv_context *context, struct mapping *mapping,
	      const struct shca_queues_resp *queues, struct ring *first, struct ring *second);
void rings_unmap(struct mapping *mapping);
void ring_init(struct ring *ring);
bool ring_publish(struct ring *ring, uint32_t head);
int doorbell(struct ibv_qp *qp);
void sges_copy(struct shca_sge *to, const struct ibv_sge *from, size_t count);

static inline void *ring_slot(const struct ring *ring, uint32_t index)
{
	return (char *)(ring->header + 1) + (size_t)(index & (ring->slots - 1)) * ring->stride;
}

static inline bool ring_is_full(const struct ring *ring, uint32_t head)
{
	return head - __atomic_load_n(&ring->header->tail, __ATOMIC_ACQUIRE) >= ring->slots;
}

/* Each of these files puts its own verbs into the table. */
void cq_clean(struct ibv_cq *ibv, uint32_t qpn);
void cq_ops(void **ops);
void memory_ops(void **ops);
void qp_ops(void **ops);
void recv_ops(void **ops);
void send_ops(void **ops);

/* send.c */
int send_builders(struct ibv_qp_ex *qp, enum ibv_qp_type type, uint64_t wanted);

#endif
