// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The table of ids, their memory, and the worker that releases a removed device.
 *
 * A new id gets the lowest free number, because librdmacm uses the number as an array index.
 */
#include <linux/slab.h>
#include <linux/xarray.h>

#include "id.h"

/* Marks an id that has had DEVICE_REMOVAL and awaits the worker. XA_MARK_0 is xa_alloc()'s. */
#define UCM_REMOVED	XA_MARK_1

static DEFINE_XARRAY_ALLOC(ucm_ids);
static struct kmem_cache *ucm_id_cache;

/* Allocate an id with a number, but with no channel and no cm_id. Sleeps. May return NULL. */
struct ucm_id *ucm_id_alloc(void)
{
	struct ucm_id *id = kmem_cache_alloc(ucm_id_cache, GFP_KERNEL);

	if (!id)
		return NULL;
	WRITE_ONCE(id->channel, NULL);
	refcount_set(&id->ref, 1);
	mutex_init(&id->mutex);
	id->cm_id = NULL;
	INIT_HLIST_HEAD(&id->groups);
	id->uid = 0;
	INIT_LIST_HEAD(&id->events);
	id->backlog = 0;
	id->unread = 0;
	id->requests = 0;
	id->reported = 0;
	if (!xa_alloc(&ucm_ids, &id->number, id, xa_limit_31b, GFP_KERNEL))
		return id;
	kmem_cache_free(ucm_id_cache, id);
	return NULL;
}

void ucm_id_put(struct ucm_id *id)
{
	if (refcount_dec_and_test(&id->ref))
		kmem_cache_free(ucm_id_cache, id);
}

/* Release the number of an id that has no channel and no cm_id, and the table's reference. */
void ucm_id_free(struct ucm_id *id)
{
	xa_erase(&ucm_ids, id->number);
	ucm_id_put(id);
}

/*
 * Look up @number under rcu_read_lock(), with no reference. The result may be freed and reused
 * as another id at any time, so the caller may only read its channel.
 */
struct ucm_id *ucm_id_peek(u32 number)
{
	return xa_load(&ucm_ids, number);
}

/* Destroy the id's cm_id, if it still has one. No event is queued afterwards. */
void ucm_id_destroy_cm_id(struct ucm_id *id)
{
	lockdep_assert_held(&id->mutex);
	if (id->cm_id)
		rdma_destroy_id(id->cm_id);
	id->cm_id = NULL;
}

/* Unmark an id that has had DEVICE_REMOVAL. Returns it, referenced, or NULL if there is none. */
static struct ucm_id *ucm_id_pop_removed(void)
{
	unsigned long number = 0;
	struct ucm_id *id;

	xa_lock(&ucm_ids);
	id = xa_find(&ucm_ids, &number, ULONG_MAX, UCM_REMOVED);
	if (id) {
		__xa_clear_mark(&ucm_ids, number, UCM_REMOVED);
		refcount_inc(&id->ref);
	}
	xa_unlock(&ucm_ids);
	return id;
}

static void ucm_removal_worker(struct work_struct *work)
{
	struct ucm_id *id;

	while ((id = ucm_id_pop_removed())) {
		mutex_lock(&id->mutex);
		ucm_id_destroy_cm_id(id);
		mutex_unlock(&id->mutex);
		ucm_id_put(id);
		cond_resched();
	}
}

static DECLARE_WORK(ucm_removal_work, ucm_removal_worker);

/*
 * A device's removal waits for its cm_ids, and must not wait for a program. So a worker destroys
 * the cm_id, and the id stays until the program destroys it. Called from the event handler.
 */
void ucm_id_device_removed(struct ucm_id *id)
{
	xa_set_mark(&ucm_ids, id->number, UCM_REMOVED);
	queue_work(system_dfl_wq, &ucm_removal_work);
}

int __init ucm_ids_init(void)
{
	ucm_id_cache = kmem_cache_create("rdma_ucm_id", sizeof(struct ucm_id), 0,
					 SLAB_TYPESAFE_BY_RCU | SLAB_ACCOUNT, NULL);
	return ucm_id_cache ? 0 : -ENOMEM;
}

void ucm_ids_cleanup(void)
{
	flush_work(&ucm_removal_work);
	kmem_cache_destroy(ucm_id_cache);
}
