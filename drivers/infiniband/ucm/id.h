/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * struct ucm_id, a program's rdma_cm id, and the module's locking rules.
 *
 * Lock order:
 *
 *	ucm_id.mutex -> rdma_cm's handler_mutex -> ucm_channel.lock
 *
 * The mutexes of two ids are never held together. Migration takes the locks of two channels, in
 * the order of their addresses. The locks of the two xarrays nest inside the mutexes.
 *
 * No lock is held while user memory is read or written, so a page fault delays only its own
 * thread. The event handler takes no mutex.
 */
#ifndef UCM_ID_H
#define UCM_ID_H

#include <linux/mutex.h>
#include <linux/refcount.h>
#include <rdma/rdma_cm.h>

#include <compat/compat.h>

struct ucm_channel;

/**
 * struct ucm_id - an rdma_cm id, as a program knows it
 * @number: the program's handle. It is unique on the host, because an id keeps it when it
 *	migrates.
 * @ref: keeps only the memory. The table of ids holds one reference.
 * @mutex: serializes the calls on @cm_id, and its destruction
 *
 * Under @mutex
 *
 * @cm_id: NULL once the id is destroyed, or its device has been removed
 * @groups: the multicast groups that the id has joined
 * @backlog: the most @requests that a listener may have
 * @uid: the program's cookie, which each event carries. While it is 0, events are dropped. An
 *	accept sets it, and also holds handler_mutex.
 *
 * Under the lock of @channel
 *
 * @channel: NULL until the program has been told @number, and again once the id is destroyed.
 *	Changing it from one channel to another, or to NULL, also takes @mutex. The first
 *	also takes handler_mutex.
 * @node: entry in ucm_channel.ids
 * @events: the id's unread events, oldest first. A connection request is its listener's event.
 * @unread: the length of @events
 * @requests: how many of @events are connection requests
 * @reported: how many events the program has read
 */
struct ucm_id {
	u32 number;
	refcount_t ref;
	struct mutex mutex;	/* guards cm_id, groups, backlog and uid */
	struct rdma_cm_id *cm_id;
	struct hlist_head groups;
	u64 uid;
	struct ucm_channel *channel;
	struct list_head node;
	struct list_head events;
	u32 backlog;
	u32 unread;
	u32 requests;
	u32 reported;
};

/*
 * The id's device, or NULL. rdma_cm's worker may set it at any time. The caller holds the id's
 * mutex.
 */
static inline struct ib_device *ucm_id_device(struct ucm_id *id)
{
	/* Pairs with rdma_cm's release, after which the port and the addresses are valid. */
	return smp_load_acquire(&id->cm_id->device);
}

struct ucm_id *ucm_id_alloc(void);
void ucm_id_free(struct ucm_id *id);
struct ucm_id *ucm_id_peek(u32 number);
void ucm_id_put(struct ucm_id *id);
void ucm_id_destroy_cm_id(struct ucm_id *id);
void ucm_id_device_removed(struct ucm_id *id);
int ucm_ids_init(void);
void ucm_ids_cleanup(void);

#endif
