/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A connection endpoint or listener. */
#ifndef CM_ID_H
#define CM_ID_H

#include <linux/list.h>
#include <linux/rbtree.h>
#include <linux/refcount.h>
#include <linux/spinlock.h>
#include <linux/timerqueue.h>
#include <linux/uidgid.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include <compat/compat.h>

#include "av.h"
#include "event.h"
#include "qp_attr.h"
#include "saved_resp.h"
#include "wire.h"

struct cm_dev;
struct cm_msg;
struct cm_request;

/**
 * struct cm_id - one end of a connection, or a listener
 * @pub: what the consumer sees; cm_apply() alone writes its state
 * @dev: held until the id is destroyed
 * @ref: keeps only the memory: whoever finds @closed set must leave the rest alone
 * @sharecount: destroys that a listener has yet to see, under the device's lock
 * @work: delivers @events, holding the id
 * @rcu: for lookups in the id table
 * @listen: in the device's listens, under the device's lock
 * @remote_qp_node: in its claims, likewise
 * @timewait: in its timewaits, likewise
 * @nr_pending: a listener's requests whose handshake is not over
 * @nr_backlog: a listener's requests that it has not seen yet
 * @in_timewait: @timewait is in use, likewise
 * @uid: who made it, or its listener; set before its first event
 * @request: the request that made this id, until it is over; changed under both locks
 * @lock: guards the rest
 * @closed: it has been destroyed
 * @busy: its callback is running or, for a new request, has yet to
 * @has_remote_qp: @remote_qp_node is in use
 * @fail_reason: the enum cm_reason to record if its consumer ends the handshake, or 0
 * @req_interval_ms: the longest that its consumer would have between copies of a REQ, or 0
 * @listener: held; the listener whose pending requests it counts in, or NULL
 * @ends: the IP addresses that its request carried
 * @keepalive_node: among its peer's connections; changed under both locks
 * @events: for the consumer
 * @established: the events that come with no message, ...
 * @failed: ...
 * @timewait_exit: ... so that raising one cannot fail
 * @av: the path that messages take
 * @alt_av: the alternate path, or NULL
 * @qp_params: see there
 * @interval_ms: between scheduled resends
 * @retries: how many there are
 * @transactions: how many it has opened
 * @tid: the current transaction
 * @old_tid: the previous attempt's, if the consumer uses the id again
 * @outstanding: the message that it wants an answer to
 * @saved_resp: what it last answered, for duplicates to draw; else of no type
 */
struct cm_id {
	struct ib_cm_id pub;
	struct cm_dev *dev;
	refcount_t ref;
	unsigned int sharecount;
	union {
		struct work_struct work;
		struct rcu_head rcu;
	};
	union {
		struct {
			struct rb_node listen;
			atomic_t nr_pending;
			atomic_t nr_backlog;
		};
		struct rb_node remote_qp_node;
		struct timerqueue_node timewait;
	};
	struct cm_request *request;
	bool in_timewait;
	kuid_t uid;

	spinlock_t lock;	/* and below, what it guards */
	bool closed;
	bool busy;
	bool has_remote_qp;
	u8 fail_reason;
	u16 req_interval_ms;
	struct ip_header ends;
	struct cm_id *listener;
	struct list_head keepalive_node;
	struct list_head events;
	struct cm_event established;
	struct cm_event failed;
	struct cm_event timewait_exit;
	struct cm_av av;
	struct cm_av *alt_av;
	struct cm_qp_params qp_params;
	u32 interval_ms;
	u8 retries;
	u16 transactions;
	__be64 tid;
	__be64 old_tid;
	struct cm_msg *outstanding;
	struct cm_saved_resp saved_resp;
};

extern struct xarray cm_ids;

static inline struct cm_id *to_cm_id(struct ib_cm_id *pub)
{
	return container_of(pub, struct cm_id, pub);
}

static inline struct cm_id *cm_id_get(struct cm_id *id)
{
	refcount_inc(&id->ref);
	return id;
}

static inline void cm_id_put(struct cm_id *id)
{
	if (refcount_dec_and_test(&id->ref))
		kfree_rcu(id, rcu);
}

void cm_ids_init(void);
struct cm_id *cm_id_alloc(struct cm_dev *dev, ib_cm_handler handler, void *context);
struct cm_id *cm_id_lookup(struct cm_dev *dev, __be32 local_id);
struct cm_msg *cm_id_prealloc_msg(struct cm_id *id);
void cm_id_close(struct cm_id *id, int ret, struct cm_msg *prealloc);
void cm_id_cleanup(struct cm_id *id);
void cm_id_disconnect_stale(struct cm_id *old);

#endif
