/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The id.
 *
 * Mutexes nest only from left to right:
 *
 *	listener's handler -> cma_id.handler -> cma_id.qp_lock
 *	                      cma_id.handler -> cma_listen_lock
 *	                      cma_id.handler -> cma_path_table.lock
 *
 * No two spinlocks of this module are held together. Nothing that waits for a
 * callback, as closing a lower id does, runs under any lock that a callback takes.
 *
 * A consumer does not race its own calls on one id. So a call competes only with
 * events, which change an id under its handler lock and after a look at its state.
 */
#ifndef CMA_ID_H
#define CMA_ID_H

#include <linux/mutex.h>
#include <linux/refcount.h>
#include <rdma/rdma_cm.h>
#include <rdma/rdma_cm_ib.h>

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
 * struct cma_listen - what a listener has instead of a path
 * @node: among the wildcard listeners; or, for a stand-in, among its parent's @dev_listeners
 * @dev_listeners: a wildcard listener's id on each device
 * @dev_node: among its device's stand-ins
 * @parent: a stand-in's listener, held
 * @bucket_node: among the listeners of its port
 * @backlog: for iWARP
 */
struct cma_listen {
	struct list_head node;
	struct list_head dev_listeners;
	struct list_head dev_node;
	struct cma_id *parent;
	struct hlist_node bucket_node;
	int backlog;
};

/**
 * struct cma_service_query - an id's query for service records
 * @sa_query: ib_core's query, until the id's work item has seen its end
 * @query_id: and its number for that
 * @ticket: what the query's callback redeems
 */
struct cma_service_query {
	struct ib_sa_query *sa_query;
	int query_id;
	u32 ticket;
};

/* What is left to an id's work item, as bit numbers. */
enum cma_work_type {
	CMA_WORK_ADDR,
	CMA_WORK_SERVICE,
	CMA_WORK_ROUTE,
	CMA_WORK_MAC_CHANGED,
	CMA_WORK_FAILOVER,
	CMA_WORK_CLEANUP,
};

#define CMA_UNSET	(-1)

/**
 * struct cma_id - a listener, or one end of a connection; laid out around struct stock_rdma_id
 * @pub: what the consumer sees; its net_work does our @pending
 * @path: where @pub's path is, unless there are two
 * @listen: see there
 * @port: NULL without a device, which it otherwise holds; for a stand-in, any of its ports
 * @psn: the first that we expect
 * @stock_state: @state as stock ib_core reads it
 * @stock_pad: fills the gap
 * @handler_mutex: held during every callback
 * @qp_lock: keeps @pub's QP while we change its state
 * @lock: guards changes of @state and @mc_list
 * @ref: keeps only the memory: whoever finds it DESTROYING must leave the rest alone
 * @dev_node: in its device's ids
 * @bucket_node: among the owners of its IP port, under that space's lock
 * @bucket: that port, or NULL
 * @entry: in the tree of routes, the tree of lookups, or a path query's list
 * @neigh_wait: its wait for a neighbour, under @handler_mutex
 * @mc_list: its multicast groups
 * @qp_num: for the peer, and for stock ib_core
 * @qkey: for UD; 0 until known
 * @pending: a mask of enum cma_work_type
 * @timeout_ms: of the current resolution
 * @status: of a path or service query
 * @res: for "rdma resource"
 * @owner: who is charged for it, held as long as its memory
 * @cm_id: the lower id, or NULL
 * @deadline: of the current resolution
 * @callbacks: callbacks without its @handler_mutex: of a listener's requests, or of a service query
 * @service: its query for service records
 * @request_task: the task that is showing it to its listener's consumer, or NULL
 * @state: an enum cma_state; cma_apply() alone writes it
 * @node_type: the only kind of device that it may use, or RDMA_NODE_UNSPECIFIED
 * @tos: the consumer's choice, or CMA_UNSET
 * @ack_timeout: likewise
 * @min_rnr_timer: likewise
 * @afonly: likewise until it is bound
 * @reuseaddr: under the space's lock while it is bound
 * @listener: it is among its bucket's listeners
 * @srq: its QP has one
 * @interval_ms: see hawser_cma_set_interval()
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
			struct mutex handler_mutex;	/* see above */
			struct mutex qp_lock;	/* see above */
			spinlock_t lock;	/* see above */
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
	u16 interval_ms;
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

/* Whether the table would accept @input now. */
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
