/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The user or kernel consumer that an id is charged to. */
#ifndef CMA_OWNER_H
#define CMA_OWNER_H

#include <linux/atomic.h>
#include <linux/mutex.h>
#include <linux/uidgid.h>
#include <linux/workqueue.h>

/**
 * struct cma_owner - the user or kernel consumer that an id is charged to
 * @consumer: a kernel consumer's name, or NULL for a user. The pointer is compared but never
 *	dereferenced, because its module may have been unloaded.
 * @uid: the user's real UID; root for a kernel consumer
 * @ref: one reference for each id. An owner stays in the table for a while at 0.
 * @holding: callbacks that wait for room in the backlog of one of its listeners
 * @wq: runs the work items of the owner's ids
 * @bind_lock: serializes the binds of a user other than root, so that concurrent binds cannot
 *	exceed the user's share of the reserved ports
 *
 * Under cma_owners_lock
 *
 * @node: entry in the hash table of owners
 */
struct cma_owner {
	struct hlist_node node;
	const char *consumer;
	kuid_t uid;
	atomic_t ref;
	atomic_t holding;
	struct workqueue_struct *wq;
	struct mutex bind_lock;	/* serializes this user's binds */
};

struct cma_owner *cma_owner_get_or_alloc(const char *consumer);
struct cma_owner *cma_owner_get(struct cma_owner *owner);
void cma_owner_put(struct cma_owner *owner);
void cma_owners_cleanup(void);

#endif
