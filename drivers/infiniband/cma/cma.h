/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * rdma_cm's objects, and what its files offer each other.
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
#ifndef CMA_H
#define CMA_H

#include <linux/mutex.h>
#include <linux/refcount.h>
#include <rdma/rdma_cm.h>
#include <rdma/rdma_cm_ib.h>

#include <common/cm_ext.h>
#include <common/cma_ext.h>
#include <compat/compat.h>
#include <stock/ib_core.h>
#include <stock/rdma_id.h>

#include "addr.h"
#include "fsm.h"
#include "tree.h"

struct cma_multicast;
struct cma_id;
struct cma_port;
struct ib_cm_event;

/* The module's parameters, which may change at any time. */
struct cma_params {
	unsigned int response_timeout_ms;
	unsigned int retries;
};

extern struct cma_params cma_params;

#define cma_param(name)	READ_ONCE(cma_params.name)

/**
 * struct cma_cm_ops - a lower connection manager, ib_cm or iw_cm
 * @listen: makes the id's lower id a listener
 * @connect: makes its lower id, unless it fails; with the handler lock
 * @accept: answers a request; with the handler lock
 * @confirm: answers a response; NULL if there are none
 * @prepare_mra: the consumer will answer either later; NULL if the peer need not know
 * @reject: refuses either
 * @disconnect: begins or completes that
 * @notify: passes on an event of the QP; NULL if none matters
 * @init_qp_attr: as rdma_init_qp_attr(), but for the id's overrides
 * @destroy_id: destroys the lower id, and waits for its callback
 * @reject_msg: describes the status of a rejection
 * @consumer_reject_status: that status if the peer's consumer refused
 */
struct cma_cm_ops {
	int (*listen)(struct cma_id *id);
	int (*connect)(struct cma_id *id, const struct rdma_conn_param *param,
		       struct rdma_ucm_ece ece);
	int (*accept)(struct cma_id *id, const struct rdma_conn_param *param,
		      struct rdma_ucm_ece ece);
	int (*confirm)(struct cma_id *id);
	void (*prepare_mra)(struct cma_id *id);
	int (*reject)(struct cma_id *id, const void *data, u8 len, u8 reason);
	int (*disconnect)(struct cma_id *id);
	int (*notify)(struct cma_id *id, enum ib_event_type event);
	int (*init_qp_attr)(struct cma_id *id, struct ib_qp_attr *attr, int *mask);
	void (*destroy_id)(struct cma_id *id);
	const char *(*reject_msg)(int status);
	int consumer_reject_status;
};

/**
 * struct cma_transport - RoCE, InfiniBand or iWARP; all but the first two may be NULL
 * @cm_ops: how it connects
 * @find_gid: the port's GID for a local address on an interface (NULL for AF_IB), held,
 *	or an error; under RCU
 * @resolve_route: returns 0 with the path in place, an error, or -EINPROGRESS if
 *	cma_route_done() will follow
 * @set_path: completes a path that the consumer brought
 * @refresh_route: the id is about to connect
 * @release_route: the id is being destroyed
 * @join: starts to join a group, and later calls cma_mc_queue_event()
 * @leave: undoes that, after which no news comes
 */
struct cma_transport {
	const struct cma_cm_ops *cm_ops;
	const struct ib_gid_attr *(*find_gid)(struct cma_port *port, struct rdma_dev_addr *dev_addr,
					      const union cma_addr *src, struct net_device *ndev);
	int (*resolve_route)(struct cma_id *id);
	int (*set_path)(struct cma_id *id);
	void (*refresh_route)(struct cma_id *id);
	void (*release_route)(struct cma_id *id);
	int (*join)(struct cma_multicast *mc);
	void (*leave)(struct cma_multicast *mc);
};

/**
 * struct cma_port - a port of an adapter
 * @dev: the adapter
 * @transport: chosen once; NULL if the port has no CM
 * @path_table: its path queries, on InfiniBand
 * @num: its number
 * @gid_type: its default, from configfs
 * @tos: likewise
 */
struct cma_port {
	struct cma_dev *dev;
	const struct cma_transport *transport;
	struct cma_path_table *path_table;
	u32 num;
	enum ib_gid_type gid_type;
	u8 tos;
};

/**
 * struct cma_dev - an adapter, whose removal waits until nothing holds it
 * @ib: the adapter
 * @node: on cma_devs, under RCU and cma_listen_lock
 * @ref: one for being listed, one for each id
 * @released: completed when @ref reaches 0
 * @dev_listeners: its ids for wildcard listeners, under cma_listen_lock
 * @lock: guards @ids and @removing
 * @ids: all its other ids
 * @removing: it takes no more
 * @nr_ports: how many @ports has
 * @ports: from its first
 */
struct cma_dev {
	struct ib_device *ib;
	struct list_head node;
	refcount_t ref;
	struct completion released;
	struct list_head dev_listeners;
	spinlock_t lock;	/* and below, what it guards */
	struct list_head ids;
	bool removing;
	u32 nr_ports;
	struct cma_port ports[] __counted_by(nr_ports);
};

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

/**
 * struct cma_multicast - an id's membership of a multicast group
 * @node: in the id's groups
 * @id: the id, which outlives it
 * @addr: the group, as the consumer named it
 * @addr_cookie: where it had that; only ever compared
 * @context: the consumer's
 * @join_state: a mask of enum ib_sa_mc_join_states
 * @sa_mc: the membership, on InfiniBand
 * @igmp_ifindex: where IGMP has been joined, or 0
 * @work: tells the consumer
 * @status: the latest news, under the id's lock
 * @rec: likewise
 */
struct cma_multicast {
	struct hlist_node node;
	struct cma_id *id;
	union cma_addr addr;
	const void *addr_cookie;
	void *context;
	u8 join_state;
	struct ib_sa_multicast *sa_mc;
	int igmp_ifindex;
	struct work_struct work;
	int status;
	struct ib_sa_mcmember_rec rec;
};

/**
 * struct cma_nexthop - the IP route to an id's destination
 * @dst: the route, held
 * @src: the source address that goes with it
 * @hop_limit: its TTL
 * @gateway: it leads through a router
 * @local: it leads to this host; in a VRF, by the VRF's interface and not by the loopback
 */
struct cma_nexthop {
	struct dst_entry *dst;
	union cma_addr src;
	int hop_limit;
	bool gateway;
	bool local;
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

static inline bool cma_node_type_matches(const struct cma_id *id, const struct cma_dev *dev)
{
	return id->node_type == RDMA_NODE_UNSPECIFIED || id->node_type == dev->ib->node_type;
}

/* Whether the id's namespace has @dev, and its consumer has not ruled that kind out. */
static inline bool cma_dev_is_usable(struct cma_id *id, const struct cma_dev *dev)
{
	return rdma_dev_access_netns(dev->ib, cma_dev_addr(id)->net) &&
	       cma_node_type_matches(id, dev);
}

/* These two are for an id that has a device. */
static inline const struct cma_transport *cma_transport(const struct cma_id *id)
{
	return id->port->transport;
}

static inline const struct cma_cm_ops *cma_cm_ops(const struct cma_id *id)
{
	return id->port->transport->cm_ops;
}

/* main.c: the workqueue is for the module's own work, which never waits for a consumer */
extern struct workqueue_struct *cma_wq;
extern struct ib_sa_client cma_sa_client;

/* bind.c */
int cma_bind(struct cma_id *id, const union cma_addr *src, const union cma_addr *dst);
void cma_dev_addr_from_ib(struct rdma_dev_addr *dev_addr, const union ib_gid *gid, u16 pkey);

/* configfs.c */
int cma_configfs_init(void);
void cma_configfs_cleanup(void);

/* debugfs.c */
void cma_debugfs_init(void);
void cma_debugfs_cleanup(void);

/* device.c */
extern struct ib_client cma_client;
extern struct list_head cma_devs;
struct cma_dev *cma_dev_get_by_name(const char *name);
bool cma_dev_get(struct cma_dev *dev);
void cma_dev_put(struct cma_dev *dev);
struct cma_port *cma_dev_port(struct cma_dev *dev, u32 num);
struct net_device *cma_port_netdev(struct cma_port *port);
struct cma_port *cma_port_get_by_addr(struct cma_id *id, const union cma_addr *src,
				      struct cma_dev *only_dev, enum cm_reason *reason);
void cma_port_release(struct cma_id *id, struct cma_port *port);
void cma_set_device(struct cma_id *id, struct cma_port *port);
int cma_attach_dev(struct cma_id *id, struct cma_port *port);
void cma_detach_dev(struct cma_id *id);

/* The ports that have a CM. The body must not be followed by an else. */
#define cma_for_each_port(dev, port) \
	for (port = (dev)->ports; port < (dev)->ports + (dev)->nr_ports; port++) \
		if (port->transport)

/* event.c */
int cma_apply(struct cma_id *id, enum cma_input input);
int cma_report_event(struct cma_id *id, struct rdma_cm_event *event);
void cma_report_status(struct cma_id *id, enum rdma_cm_event_type type, int status);
void cma_queue_work(struct cma_id *id, enum cma_work_type type);
void cma_id_worker(struct work_struct *work);
int cma_fail(struct cma_id *id, enum cm_reason reason, int err);

/* handshake.c */
extern const struct cma_cm_ops cma_ibcm_ops;
int cma_ibcm_handler(struct ib_cm_id *cm_id, const struct ib_cm_event *event);
void cma_ibcm_abort(struct cma_id *id, enum cm_reason reason);

/* ib.c, iwarp.c, roce.c */
extern const struct cma_transport cma_infiniband, cma_iwarp, cma_roce;
extern struct cma_tree cma_routes;
void cma_roce_neigh_update(const struct cma_neigh_key *key, const u8 *mac);
void cma_roce_mac_changed_work(struct cma_id *id);
struct net_device *cma_get_netdev(struct cma_id *id);
int cma_roce_join(struct cma_multicast *mc);
void cma_roce_leave(struct cma_multicast *mc);

/* id.c */
int cma_id_cache_init(void);
void cma_id_cache_cleanup(void);
struct cma_id *cma_id_alloc_child(struct cma_id *parent, enum ib_qp_type qp_type);
struct cma_id *cma_id_get(struct cma_id *id);
void cma_id_put(struct cma_id *id);
void cma_id_cleanup(struct cma_id *id);

/* listen.c */
extern struct mutex cma_listen_lock;
void cma_listen_dev_added(struct cma_dev *dev);
void cma_listen_dev_removed(struct cma_dev *dev);
void cma_listen_stop(struct cma_id *id);
bool cma_listen_begin_request(struct cma_id *listener);
void cma_listen_end_request(struct cma_id *listener);
int cma_listen_report_request(struct cma_id *child, struct cma_port *port,
			      struct rdma_cm_event *event);

/* lookup.c */
int cma_nexthop_lookup(struct cma_id *id, struct cma_nexthop *hop);
int cma_nexthop_resolve_src(struct cma_id *id, const struct cma_nexthop *hop,
			    struct rdma_dev_addr *dev_addr);
int cma_nexthop_resolve_dst(struct cma_id *id, const struct cma_nexthop *hop,
			    struct rdma_dev_addr *dev_addr);
void cma_neigh_wake(const struct cma_neigh_key *key);
void cma_neigh_wait_cancel(struct cma_id *id);

/* mcast.c */
int cma_lookup_broadcast_rec(struct cma_id *id, struct ib_sa_mcmember_rec *rec);
void cma_mc_queue_event(struct cma_multicast *mc, int status, const struct ib_sa_mcmember_rec *rec);
void cma_mc_leave_all(struct cma_id *id);

/* netevent.c */
int cma_netevents_init(void);
void cma_netevents_cleanup(void);
void cma_neigh_key_init(struct cma_neigh_key *key, const struct net_device *ndev, u16 family,
			const void *ip);

/* owner.c */
struct cma_owner *cma_owner_get_or_alloc(const char *consumer);
struct cma_owner *cma_owner_get(struct cma_owner *owner);
void cma_owner_put(struct cma_owner *owner);
void cma_owners_cleanup(void);

/* path.c */
int cma_path_table_alloc(struct cma_port *port);
void cma_path_table_free(struct cma_port *port);
int cma_path_resolve(struct cma_id *id);
void cma_path_cancel(struct cma_id *id);

/* qp.c */
int cma_modify_qp(struct cma_id *id, enum ib_qp_state target, const struct rdma_conn_param *param);
int cma_modify_qp_err(struct cma_id *id);
int cma_set_default_qkey(struct cma_id *id);

/* request.c */
int cma_request_handler(struct ib_cm_id *cm_id, const struct ib_cm_event *event);

/* resolve.c */
void cma_addr_work(struct cma_id *id);
void cma_route_work(struct cma_id *id);
void cma_route_done(struct cma_id *id, int status);
void cma_route_publish(struct cma_id *id);
void cma_route_cleanup(struct cma_id *id);

/* service.c */
#ifdef HAVE_RDMA_RESOLVE_IB_SERVICE
void cma_service_work(struct cma_id *id);
void cma_service_cancel(struct cma_id *id);
void cma_service_cleanup(struct cma_id *id);
#else
static inline void cma_service_work(struct cma_id *id) {}
static inline void cma_service_cancel(struct cma_id *id) {}
static inline void cma_service_cleanup(struct cma_id *id) {}
#endif

/* space.c */
typedef bool (*cma_match_fn)(struct cma_id *listener, const void *arg);

int cma_ps_init(void);
void cma_ps_cleanup(void);
int cma_ps_bind(struct cma_id *id);
void cma_ps_unbind(struct cma_id *id);
void cma_ps_set_addr(struct cma_id *id, union cma_addr *field, const void *addr);
void cma_ps_set_reuse(struct cma_id *id, bool reuse);
int cma_ps_add_listener(struct cma_id *id);
void cma_ps_remove_listener(struct cma_id *id);
struct cma_id *cma_ps_get_listener(struct net *net, u64 service_id, cma_match_fn match,
				   const void *arg);

#endif
