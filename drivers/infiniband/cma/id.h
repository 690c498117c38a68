/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * struct cma_id, the private side of struct rdma_cm_id, and the module's locking rules.
 *
 * "The lower CM" is the connection manager that exchanges messages with the peer: ib_cm on RoCE
 * and InfiniBand, iw_cm on iWARP. "The consumer" is the kernel module that created the id; for
 * user space that is rdma_ucm.
 *
 * Lock order. Mutexes nest only from left to right:
 *
 *	listener's handler_mutex -> cma_id.handler_mutex -> cma_id.qp_lock
 *	                            cma_id.handler_mutex -> cma_listen_lock
 *	                            cma_id.handler_mutex -> cma_path_table.lock
 *
 * No other mutex of this module is taken inside cma_owners_lock or cma_owner.bind_lock, and no
 * two of its spinlocks are held together. A call that waits for a callback, such as
 * ib_destroy_cm_id(), does not run under a lock that the callback takes. The one exception is a
 * connect that fails to send its request, which destroys its new cm_id under handler_mutex.
 *
 * The consumer serializes its own calls on one id, so a call can race only with an event. An
 * event takes handler_mutex and checks the id's state before it changes the id.
 */
#ifndef CMA_ID_H
#define CMA_ID_H

#include <linux/mutex.h>
#include <linux/refcount.h>
#include <rdma/rdma_cm.h>
#include <rdma/rdma_cm_ib.h>

#include <common/cm_ext.h>
#include <compat/compat.h>
#include <stock/rdma_id.h>

#include "addr.h"
#include "fsm.h"
#include "tree.h"

struct cma_bind_bucket;
struct cma_id;
struct cma_neigh_wait;
struct cma_owner;
struct cma_port;

/**
 * struct cma_listen - the fields that only a listener needs
 * @backlog: from rdma_listen(); only iw_cm uses it
 * @binding: the handle from hawser_cm_bind(), once the id listens through ib_cm
 * @last_report: when the consumer last took a request of ib_cm, in jiffies
 * @parent: for a per-device listener, its wildcard listener, referenced; otherwise NULL
 *
 * Under cma_listen_lock
 *
 * @node: a wildcard listener's entry in cma_wildcard_listeners, or a per-device listener's
 *	entry in its parent's @dev_listeners
 * @dev_listeners: a wildcard listener's per-device listeners
 * @dev_node: a per-device listener's entry in cma_dev.dev_listeners
 *
 * Under the port space's xa_lock
 *
 * @bucket_node: entry in cma_bind_bucket.listeners
 */
struct cma_listen {
	struct list_head node;
	struct list_head dev_listeners;
	struct list_head dev_node;
	struct cma_id *parent;
	struct hlist_node bucket_node;
	unsigned long last_report;
	int backlog;
	u32 binding;
};

/**
 * struct cma_service_query - an id's query to the subnet administrator for service records
 * @sa_query: ib_core's query; NULL again once the id's worker has handled the result
 * @query_id: ib_core's id for the query, for ib_sa_cancel_query()
 * @ticket: the context of the query's callback; see common/ticket.h
 */
struct cma_service_query {
	struct ib_sa_query *sa_query;
	int query_id;
	u32 ticket;
};

/* Bit numbers in cma_id.pending. cma_id_worker() handles the bits in this order. */
enum cma_work_type {
	CMA_WORK_ADDR,
	CMA_WORK_SERVICE,
	CMA_WORK_ROUTE,
	CMA_WORK_MAC_CHANGED,
	CMA_WORK_FAILOVER,
	CMA_WORK_CLEANUP,
};

/* The value of an option that the consumer has not set. */
#define CMA_UNSET	(-1)

/**
 * struct cma_id - a listener, or one end of a connection
 * @pub: the part that the consumer sees; its net_work runs cma_id_worker()
 * @owner: the user or kernel consumer that the id is charged to; referenced until the id is
 *	freed
 * @creator: who created the id or its listener, as the admin's tools show it
 * @psn: the random starting PSN that the REQ or REP carries
 * @res: the restrack entry, which "rdma resource" shows
 * @stock_pad: pads the id so that @qp_num and @res are where stock ib_core reads them
 * @handler_mutex: held while the consumer's event handler runs for this id
 * @qp_lock: keeps @pub.qp from being destroyed while this module modifies it
 * @lock: guards the state and the multicast list
 *
 * Atomic
 *
 * @ref: keeps only the memory. A holder that finds the id DESTROYING must not use its
 *	resources.
 * @pending: the work that is queued, as bits of enum cma_work_type
 * @callbacks: callbacks that use the id without @handler_mutex: a kernel wildcard listener's
 *	requests, or a service query. cma_id_cleanup() waits for 0.
 *
 * Under @lock
 *
 * @state: an enum cma_state; only cma_apply() changes it
 * @stock_state: @state in stock's numbering, for ib_core
 * @mc_list: the id's multicast memberships
 *
 * Under @handler_mutex
 *
 * @neigh_wait: the state of an address resolution that has to wait, or NULL
 * @request_task: the task that is reporting this id's CONNECT_REQUEST, or NULL.
 *	rdma_destroy_id() reads it without the mutex.
 *
 * Under the port space's xa_lock, while the id is bound
 *
 * @bucket: the IP port that the id is bound to, or NULL
 * @bucket_node: entry in @bucket's ids
 * @reuseaddr: set by rdma_set_reuseaddr()
 * @listener: the id is on @bucket's list of listeners
 *
 * Under the lock of the list that it is on
 *
 * @dev_node: entry in cma_dev.ids
 * @entry: in cma_neigh_waiters during address resolution; afterwards in cma_routes on RoCE, or
 *	among a path query's waiters on InfiniBand
 *
 * Written by the call or event that the id's state allows
 *
 * @port: the RDMA port, whose device the id references, or NULL. A per-device listener has the
 *	device's first port that has a CM.
 * @cm_id: the lower CM's id, a struct ib_cm_id or a struct iw_cm_id; or NULL
 * @path: the path that @pub.route.path_rec points to, unless a REQ had an alternate path
 * @listen: a listener's fields, which share the memory of @path
 * @service: the query for service records
 * @timeout_ms: the timeout of the current address or route resolution
 * @deadline: when that resolution times out, in jiffies
 * @status: the result of a path or service query, for the worker
 * @qp_num: the local QP number, for the peer and for ib_core
 * @srq: the local QP uses an SRQ
 * @route_mtu: the MTU of the IP route to the peer, or 0 if that is not known
 * @qkey: the Q_Key of a UD id; 0 until it is known
 *
 * Options that the consumer sets
 *
 * @node_type: the only type of device that the id may use, or RDMA_NODE_UNSPECIFIED
 * @tos: the type of service, or CMA_UNSET
 * @ack_timeout: the QP's local ACK timeout, or CMA_UNSET
 * @min_rnr_timer: the QP's minimum RNR NAK timer, or CMA_UNSET
 * @afonly: a wildcard address matches only its own family; may be CMA_UNSET until the id is
 *	bound
 * @direct: set by hawser_cma_set_direct()
 * @interval_ms: the longest time between transmissions of the REQ; 0 for the default
 *
 * Stock ib_core reads @pub, @stock_state, @qp_num and @res at the offsets of struct
 * stock_rdma_id, so those four must not move.
 */
struct cma_id {
	struct rdma_cm_id pub;
	union {
		struct sa_path_rec path;
		struct cma_listen listen;
	};
	struct cma_port *port;
	u32 psn;
	u32 stock_state;
	union {
		u8 stock_pad[STOCK_ID_LOCK_ROOM];
		struct {
			struct mutex handler_mutex;	/* guards consumer callbacks */
			struct mutex qp_lock;	/* guards pub.qp */
			spinlock_t lock;	/* guards state, stock_state and mc_list */
			refcount_t ref;
			struct list_head dev_node;
			struct hlist_node bucket_node;
			struct cma_bind_bucket *bucket;
			struct cma_tree_entry entry;
			struct cma_neigh_wait *neigh_wait;
			struct hlist_head mc_list;
		};
	};
	u32 qp_num;
	u32 qkey;
	unsigned long pending;
	u32 timeout_ms;
	int status;
	struct rdma_restrack_entry res;
	struct cma_owner *owner;
	void *cm_id;
	unsigned long deadline;
	struct task_struct *request_task;
	struct cma_service_query service;
	atomic_t callbacks;
	u8 state;
	u8 node_type;
	s16 tos;
	s16 ack_timeout;
	s8 min_rnr_timer;
	s8 afonly;
	bool reuseaddr;
	bool listener;
	bool srq;
	bool direct;
	u16 interval_ms;
	struct hawser_owner creator;
	u16 route_mtu;
};

static inline struct cma_id *to_cma_id(struct rdma_cm_id *pub)
{
	return container_of(pub, struct cma_id, pub);
}

static inline union cma_addr *cma_src(struct cma_id *id)
{
	return (union cma_addr *)&id->pub.route.addr.src_addr;
}

static inline union cma_addr *cma_dst(struct cma_id *id)
{
	return (union cma_addr *)&id->pub.route.addr.dst_addr;
}

static inline struct rdma_dev_addr *cma_dev_addr(struct cma_id *id)
{
	return &id->pub.route.addr.dev_addr;
}

static inline enum cma_state cma_state(const struct cma_id *id)
{
	return READ_ONCE(id->state);
}

/* Whether the state machine would accept @input now. Takes no lock, and changes nothing. */
static inline bool cma_allows(const struct cma_id *id, enum cma_input input)
{
	return cma_fsm_next(cma_state(id), input) != CMA_REFUSED;
}

static inline bool cma_is_ud(const struct cma_id *id)
{
	return id->pub.qp_type == IB_QPT_UD;
}

extern struct kmem_cache *cma_id_cache;

struct cma_id *cma_id_get(struct cma_id *id);
void cma_id_put(struct cma_id *id);
int cma_id_cache_init(void);
void cma_id_cache_cleanup(void);

#endif
