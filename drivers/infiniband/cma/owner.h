/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The user or kernel consumer that an id is charged to. */
#ifndef CMA_OWNER_H
#define CMA_OWNER_H

#include <linux/atomic.h>
#include <linux/mutex.h>
#include <linux/uidgid.h>
#include <linux/workqueue.h>

/**
 * struct cma_owner - a user, or a consumer in the kernel
 * @node: in the table of owners
 * @consumer: its name, or NULL for a user; only ever compared, since its module may be gone
 * @uid: the user; root for the kernel
 * @ref: how many ids hold it
 * @wq: runs their jobs
 * @bind_lock: keeps a user's binds from passing its share of the reserved ports together
 */
struct cma_owner {
	struct hlist_node node;
	const char *consumer;
	kuid_t uid;
	atomic_t ref;
	struct workqueue_struct *wq;
	struct mutex bind_lock;	/* see above */
};

struct cma_owner *cma_owner_get_or_alloc(const char *consumer);
struct cma_owner *cma_owner_get(struct cma_owner *owner);
void cma_owner_put(struct cma_owner *owner);
void cma_owners_cleanup(void);

#endif
