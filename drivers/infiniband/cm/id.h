/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* struct cm_id: one end of a connection, or a listener. */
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

#include <common/cm_ext.h>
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
 * @pub: the part that the consumer sees; only apply.c writes its state and its LAP state
 * @dev: the adapter, with a reference that cm_id_cleanup() drops
 * @ref: keeps only the memory. A holder that finds @closed set must not follow the id's
 *	pointers.
 * @work: delivers @events; holds a reference to the id while it is queued or running
 * @rcu: delays freeing for lookups in cm_ids
 * @uid: the user who created the id or, for a request, its listener; set before the first event
 * @started: when the id's REQ or SIDR REQ was sent or received; under @lock
 * @nr_pending: a listener's requests whose handshake has not finished
 * @nr_backlog: a listener's requests that are still in its event queue
 *
 * Under the device's lock:
 * @sharecount: number of ib_destroy_cm_id() calls that a listener takes to go away
 * @listen: in the device's listeners
 * @remote_qp_node: in the device's remote_qps
 * @timewait: in the device's timewaits
 * @in_timewait: @timewait is queued
 *
 * Changed under both @lock and the device's lock:
 * @request: the received request that created the id, until the id enters IB_CM_IDLE or
 *	IB_CM_TIMEWAIT
 *
 * Changed under both @lock and the peer's lock:
 * @keepalive_node: in the peer's list of connections
 *
 * @lock: guards the fields below
 * @closed: the id has been destroyed, and takes no more inputs
 * @bindings: the listeners of rdma_cm that share this id; see binding.c
 * @busy: a callback is running, or the id's request has not been reported to the listener yet.
 *	No event is delivered meanwhile.
 * @direct: the handler may be called from the receive path; see hawser_cm_set_direct()
 * @in_direct_call: it is being called so. Only the task that has set @busy uses this.
 * @has_remote_id: @pub.remote_id is known. It may be 0.
 * @has_remote_qp: @remote_qp_node is in the tree
 * @fail_reason: the reason to record if the consumer ends the handshake, or 0
 * @direction: an enum hawser_direction, for the id's latest request
 * @req_interval_ms: the consumer's upper bound on the retry interval of a REQ, or 0
 * @listener: the listener whose @nr_pending counts this id, with a reference; or NULL
 * @ends: the IP addresses in the private data of the REQ or SIDR REQ, for diagnostics
 * @owner: from hawser_cm_set_owner(); until then, its namespace is 0
 * @events: pending events, oldest first
 * @established: storage for IB_CM_USER_ESTABLISHED. Events that come with no message are
 *	embedded, so that reporting one cannot fail.
 * @failed: storage for an error event
 * @timewait_exit: storage for IB_CM_TIMEWAIT_EXIT
 * @av: the primary path, which the id's messages take
 * @alt_av: the alternate path, or NULL
 * @qp_params: the negotiated QP parameters
 * @interval_ms: time between scheduled retransmits
 * @retries: number of scheduled retransmits
 * @transactions: number of transactions that the id has started; part of each TID
 * @tid: TID of the current transaction
 * @old_tid: TID before the latest REQ or SIDR REQ, in case the consumer reuses the id
 * @outstanding: the REQ, REP, DREQ or SIDR REQ that waits for its response, or NULL
 * @saved_resp: the last response, which is sent again for a duplicate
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
	ktime_t started;

	spinlock_t lock;	/* guards the fields below */
	bool closed;
	bool busy;
	bool direct;
	bool in_direct_call;
	bool has_remote_id;
	bool has_remote_qp;
	u8 fail_reason;
	u8 direction;
	u16 req_interval_ms;
	struct ip_header ends;
	struct hawser_owner owner;
	struct hlist_head bindings;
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

void cm_id_free_rcu(struct rcu_head *rcu);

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
		call_rcu(&id->rcu, cm_id_free_rcu);
}

int cm_ids_init(void);
void cm_ids_exit(void);
struct cm_id *cm_id_alloc(struct cm_dev *dev, ib_cm_handler handler, void *context);
struct cm_id *cm_id_lookup(struct cm_dev *dev, __be32 local_id);
bool cm_id_never_existed(__be32 local_id);
struct cm_msg *cm_id_prealloc_msg(struct cm_id *id);
void cm_id_close(struct cm_id *id, int ret, struct cm_msg *prealloc);
void cm_id_cleanup(struct cm_id *id);
void cm_id_disconnect_stale(struct cm_id *old);

#endif
