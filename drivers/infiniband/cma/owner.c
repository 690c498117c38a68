// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The table of owners. An owner is the user or the kernel consumer that an id is charged to.
 *
 * Each owner has its own workqueue with up to 64 workers, so an event handler that blocks does
 * not delay another owner's events.
 */
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/slab.h>

#include <compat/compat.h>

#include "main.h"
#include "owner.h"

#define CMA_OWNER_WORKERS	64

/*
 * An owner with no ids is kept for up to 10 s, so that programs which run in quick succession
 * reuse its workqueue.
 */
#define CMA_OWNER_GC_DELAY	(10 * HZ)

/* Guards the hash table, and raising an owner's reference count from 0. */
static DEFINE_MUTEX(cma_owners_lock);
static DEFINE_HASHTABLE(cma_owners, 8);

/* Free the owners that have no ids, or every owner if @all. Sleeps to drain their workqueues. */
static void cma_owners_free(bool all)
{
	struct hlist_node *next;
	struct cma_owner *owner;
	HLIST_HEAD(unused);
	unsigned int i;

	mutex_lock(&cma_owners_lock);
	hash_for_each_safe(cma_owners, i, next, owner, node) {
		if (!all && atomic_read(&owner->ref))
			continue;
		hash_del(&owner->node);
		hlist_add_head(&owner->node, &unused);
	}
	mutex_unlock(&cma_owners_lock);

	hlist_for_each_entry_safe(owner, next, &unused, node) {
		destroy_workqueue(owner->wq);
		kfree(owner);
	}
}

/*
 * Owners are freed from cma_wq, because the last reference may be dropped on the owner's own
 * workqueue, which cannot destroy itself.
 */
static void cma_owners_gc(struct work_struct *work)
{
	cma_owners_free(false);
}

static DECLARE_DELAYED_WORK(cma_owners_gc_work, cma_owners_gc);

static struct cma_owner *cma_owner_alloc(const char *consumer, kuid_t uid)
{
	struct cma_owner *owner = kzalloc(sizeof(*owner), GFP_KERNEL);

	if (!owner)
		return NULL;
	owner->consumer = consumer;
	owner->uid = uid;
	mutex_init(&owner->bind_lock);
	owner->wq = alloc_workqueue("rdma_cm", WQ_UNBOUND, CMA_OWNER_WORKERS);
	if (owner->wq)
		return owner;
	kfree(owner);
	return NULL;
}

/*
 * Return the owner for the kernel consumer named @consumer or, if that is NULL, for the current
 * user. The owner is referenced. Sleeps. Returns NULL if there is no memory.
 */
struct cma_owner *cma_owner_get_or_alloc(const char *consumer)
{
	kuid_t uid = consumer ? GLOBAL_ROOT_UID : current_uid();
	unsigned long key = (unsigned long)consumer ^ from_kuid(&init_user_ns, uid);
	struct cma_owner *owner;

	guard(mutex)(&cma_owners_lock);
	hash_for_each_possible(cma_owners, owner, node, key)
		if (owner->consumer == consumer && uid_eq(owner->uid, uid))
			return cma_owner_get(owner);
	owner = cma_owner_alloc(consumer, uid);
	if (!owner)
		return NULL;
	hash_add(cma_owners, &owner->node, key);
	return cma_owner_get(owner);
}

struct cma_owner *cma_owner_get(struct cma_owner *owner)
{
	atomic_inc(&owner->ref);
	return owner;
}

/* Drop a reference. The last one schedules cma_owners_gc(). Any context. */
void cma_owner_put(struct cma_owner *owner)
{
	if (atomic_dec_and_test(&owner->ref))
		queue_delayed_work(cma_wq, &cma_owners_gc_work, CMA_OWNER_GC_DELAY);
}

/*
 * Free all owners at module unload. The only ids left are those whose cleanup is queued, and
 * this waits for it.
 */
void cma_owners_cleanup(void)
{
	cma_owners_free(true);
	cancel_delayed_work_sync(&cma_owners_gc_work);
}
