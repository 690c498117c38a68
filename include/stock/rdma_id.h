/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the stock ib_core knows of rdma_cm's private id. It takes every restrack
 * entry of type CM_ID for the @res below, and reaches back from there:
 * restrack.c for id.device, and nldev.c for the rest.
 *
 * No CRC covers this. tools/build/stock-layout.sh reads the target's own ib_core,
 * and the build stops if that disagrees.
 */
#ifndef HAWSER_STOCK_RDMA_ID_H
#define HAWSER_STOCK_RDMA_ID_H

#include <rdma/rdma_cm.h>
#include <rdma/restrack.h>

#include <compat/features.h>

/* The numbers that "rdma resource show cm_id" turns into names. */
#define STOCK_STATES(S) \
	S(IDLE) S(ADDR_QUERY) S(ADDR_RESOLVED) S(ROUTE_QUERY) S(ROUTE_RESOLVED) S(CONNECT) \
	S(DISCONNECT) S(ADDR_BOUND) S(LISTEN) S(DEVICE_REMOVAL) S(DESTROYING)

/* A kernel has these only if it resolves services. */
#define STOCK_SERVICE_STATES(S) S(ADDRINFO_QUERY) S(ADDRINFO_RESOLVED)

#define STOCK_STATE_ENUM(name) STOCK_##name,

enum stock_state {
	STOCK_STATES(STOCK_STATE_ENUM)
	STOCK_SERVICE_STATES(STOCK_STATE_ENUM)
};

/*
 * Only the four members that are outside the gaps matter. Each gap lists the types that stock has
 * there, so that the compiler works out its size for any kernel configuration. struct cma_id
 * fills the gaps with fields of its own.
 */
struct stock_rdma_id {
	struct rdma_cm_id id;

	void *gap0_pointers[2];
	struct hlist_node gap0_node;
	struct list_head gap0_lists[4];
	int gap0_int;

	u32 state;

#ifdef HAVE_RDMA_RESTRICT_NODE_TYPE
	u8 gap1_node_type;
#endif
	spinlock_t gap1_spinlock;	/* never locked */
	struct mutex gap1_mutex_a;	/* never locked */
	struct completion gap1_completion;
	refcount_t gap1_refcount;
	struct mutex gap1_mutex_b;	/* never locked */
	int gap1_ints[2];
	void *gap1_pointer_a;
	int gap1_int;
	void *gap1_pointer_b;
	u32 gap1_words[2];

	u32 qp_num;

	u32 gap2_words[2];
	u8 gap2_bytes[8];

	struct rdma_restrack_entry res;
};

/* The size of the gap between the state and the QP number. */
#define STOCK_ID_LOCK_ROOM \
	(offsetof(struct stock_rdma_id, qp_num) - offsetofend(struct stock_rdma_id, state))

#endif
