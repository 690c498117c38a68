/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * rdma_cm's objects, and what its files offer each other.
 *
 * Mutexes nest only from left to right:
 *
 *	listener's handler -> cma_id.handler -> cma_id.qp_lock
 *	                      cma_id.handler -> cma_listen_lock
 *	                      cma_id.handler -> cma_paths.lock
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

struct cma_group;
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
 * @delay: the consumer will answer either later; NULL if the peer need not know
 * @reject: refuses either
 * @disconnect: begins or completes that
 * @notify: passes on an event of the QP; NULL if none matters
 * @qp_attr: as rdma_init_qp_attr(), but for the id's overrides
 * @close: destroys the lower id, and waits for its callback
 * @reject_text: describes the status of a rejection
 * @consumer_reject: that status if the peer's consumer refused
 */
struct cma_cm_ops {
	int (*listen)(struct cma_id *id);
	int (*connect)(struct cma_id *id, const struct rdma_conn_param *param,
		       struct rdma_ucm_ece ece);
	int (*accept)(struct cma_id *id, const struct rdma_conn_param *param,
		      struct rdma_ucm_ece ece);
	int (*confirm)(struct cma_id *id);
	void (*delay)(struct cma_id *id);
	int (*reject)(struct cma_id *id, const void *data, u8 len, u8 reason);
	int (*disconnect)(struct cma_id *id);
	int (*notify)(struct cma_id *id, enum ib_event_type event);
	int (*qp_attr)(struct cma_id *id, struct ib_qp_attr *attr, int *mask);
	void (*close)(struct cma_id *id);
	const char *(*reject_text)(int status);
	int consumer_reject;
};

/**
 * struct cma_transport - RoCE, InfiniBand or iWARP; all but the first two may be NULL
 * @cm: how it connects
 * @find_gid: the port's GID for a local address on an interface (NULL for AF_IB), held,
 *	or an error; under RCU
 * @resolve_route: returns 0 with the path in place, an error, or -EINPROGRESS if
 *	cma_route_done() will follow
 * @adopt_path: completes a path that the consumer brought
 * @use_route: the id is about to connect
 * @drop_route: the id is being destroyed
 * @join: starts to join a group, and later calls cma_group_news()
 * @leave: undoes that, after which no news comes
 */
struct cma_transport {
	const struct cma_cm_ops *cm;
	const struct ib_gid_attr *(*find_gid)(struct cma_port *port, struct rdma_dev_addr *link,
					      const union cma_addr *src, struct net_device *ndev);
	int (*resolve_route)(struct cma_id *id);
	int (*adopt_path)(struct cma_id *id);
	void (*use_route)(struct cma_id *id);
	void (*drop_route)(struct cma_id *id);
	int (*join)(struct cma_group *group);
	void (*leave)(struct cma_group *group);
};

/**
 * struct cma_port - a port of an adapter
 * @dev: the adapter
 * @transport: chosen once; NULL if the port has no CM
 * @paths: its path queries, on InfiniBand
 * @num: its number
 * @gid_type: its default, from configfs
 * @tos: likewise
 */
struct cma_port {
	struct cma_dev *dev;
	const struct cma_transport *transport;
	struct cma_paths *paths;
	u32 num;
	enum ib_gid_type gid_type;
	u8 tos;
};

/**
 * struct cma_dev - an adapter, whose removal waits until nothing holds it
 * @ib: the adapter
 * @node: on cma_devs, under RCU and cma_listen_lock
 * @users: one for being listed, one for each id
 * @unused: completed when @users reaches 0
 * @stand_ins: its ids for wildcard listeners, under cma_listen_lock
 * @lock: guards @ids and @gone
 * @ids: all its other ids
 * @gone: it takes no more
 * @nr_ports: how many @ports has
 * @ports: from its first
 */
struct cma_dev {
	struct ib_device *ib;
	struct list_head node;
	refcount_t users;
	struct completion unused;
	struct list_head stand_ins;
	spinlock_t lock;	/* and below, what it guards */
	struct list_head ids;
	bool gone;
	u32 nr_ports;
	struct cma_port ports[] __counted_by(nr_ports);
};

/**
 * struct cma_owner - a user, or a consumer in the kernel
 * @node: in the table of owners
 * @consumer: its name, or NULL for a user; only ever compared, since its module may be gone
 * @uid: the user; root for the kernel
 * @ids: how many ids hold it
 * @wq: runs their jobs
 * @bind_lock: keeps a user's binds from passing its share of the reserved ports together
 */
struct cma_owner {
	struct hlist_node node;
	const char *consumer;
	kuid_t uid;
	atomic_t ids;
	struct workqueue_struct *wq;
	struct mutex bind_lock;	/* see above */
};

/**
 * struct cma_listening - what a listener has instead of a path
 * @wildcard: among the wildcard listeners; or, for a stand-in, among its parent's @stand_ins
 * @stand_ins: a wildcard listener's id on each device
 * @on_dev: among its device's stand-ins
 * @parent: a stand-in's listener, held
 * @in_bucket: among the listeners of its port
 * @backlog: for iWARP
 */
struct cma_listening {
	struct list_head wildcard;
	struct list_head stand_ins;
	struct list_head on_dev;
	struct cma_id *parent;
	struct hlist_node in_bucket;
	int backlog;
};

/**
 * struct cma_service - an id's query for service records
 * @sa: ib_core's query, until the id's work item has seen its end
 * @sa_id: and its number for that
 * @ticket: what the query's callback redeems
 */
struct cma_service {
	struct ib_sa_query *sa;
	int sa_id;
	u32 ticket;
};

/* What is left to an id's work item, as bit numbers. */
enum cma_job {
	CMA_JOB_ADDR,
	CMA_JOB_SERVICE,
	CMA_JOB_ROUTE,
	CMA_JOB_MAC_CHANGED,
	CMA_JOB_FAILOVER,
	CMA_JOB_DISMANTLE,
};

#define CMA_UNSET	(-1)

/**
 * struct cma_id - a listener, or one end of a connection; laid out around struct stock_rdma_id
 * @pub: what the consumer sees; its net_work does our @jobs
 * @path: where @pub's path is, unless there are two
 * @listening: see there
 * @port: NULL without a device, which it otherwise holds; for a stand-in, any of its ports
 * @psn: the first that we expect
 * @stock_state: @state as stock ib_core reads it
 * @room: fills the gap
 * @handler: held during every callback
 * @qp_lock: keeps @pub's QP while we change its state
 * @lock: guards changes of @state and @groups
 * @ref: keeps only the memory: whoever finds it DESTROYING must leave the rest alone
 * @on_dev: in its device's ids
 * @in_bucket: among the owners of its IP port, under that space's lock
 * @bucket: that port, or NULL
 * @member: in the tree of routes, the tree of lookups, or a path query's list
 * @lookup: its wait for a neighbour, under @handler
 * @groups: its multicast groups
 * @qp_num: for the peer, and for stock ib_core
 * @qkey: for UD; 0 until known
 * @jobs: a mask of enum cma_job
 * @timeout_ms: of the current resolution
 * @status: of a path or service query
 * @res: for "rdma resource"
 * @owner: who is charged for it, held as long as its memory
 * @cm: the lower id, or NULL
 * @deadline: of the current resolution
 * @requests: callbacks without its @handler: of a listener's requests, or of a service query
 * @service: its query for service records
 * @offerer: the task that is showing it to its listener's consumer, or NULL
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
		struct cma_listening listening;
	};
	struct cma_port *port;
	u32 psn;
	u32 stock_state;
	union {
		u8 room[STOCK_ID_LOCK_ROOM];
		struct {
			struct mutex handler;	/* see above */
			struct mutex qp_lock;	/* see above */
			spinlock_t lock;	/* see above */
			refcount_t ref;
			struct list_head on_dev;
			struct hlist_node in_bucket;
			struct cma_bucket *bucket;
			struct cma_member member;
			struct cma_lookup *lookup;
			struct hlist_head groups;
		};
	};
	u32 qp_num;
	u32 qkey;
	unsigned long jobs;
	u32 timeout_ms;
	int status;
	struct rdma_restrack_entry res;
	struct cma_owner *owner;
	void *cm;
	unsigned long deadline;
	struct task_struct *offerer;
	struct cma_service service;
	atomic_t requests;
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
 * struct cma_group - an id's membership of a multicast group
 * @node: in the id's groups
 * @id: the id, which outlives it
 * @addr: the group, as the consumer named it
 * @named_by: where it had that; only ever compared
 * @context: the consumer's
 * @join_state: a mask of enum ib_sa_mc_join_states
 * @sa: the membership, on InfiniBand
 * @igmp_ifindex: where IGMP has been joined, or 0
 * @work: tells the consumer
 * @status: the latest news, under the id's lock
 * @rec: likewise
 */
struct cma_group {
	struct hlist_node node;
	struct cma_id *id;
	union cma_addr addr;
	const void *named_by;
	void *context;
	u8 join_state;
	struct ib_sa_multicast *sa;
	int igmp_ifindex;
	struct work_struct work;
	int status;
	struct ib_sa_mcmember_rec rec;
};

/**
 * struct cma_hop - the IP route to an id's destination
 * @dst: the route, held
 * @src: the source address that goes with it
 * @hop_limit: its TTL
 * @gateway: it leads through a router
 * @local: it leads to this host; in a VRF, by the VRF's interface and not by the loopback
 */
struct cma_hop {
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

static inline struct rdma_dev_addr *cma_link(struct cma_id *id)
{
	return &id->pub.route.addr.dev_addr;
}

static inline enum cma_state cma_state(const struct cma_id *id)
{
	return READ_ONCE(id->state);
}

/* Whether the table would accept @input now. */
static inline bool cma_may(const struct cma_id *id, enum cma_input input)
{
	return cma_fsm_next(cma_state(id), input) != CMA_REFUSED;
}

static inline bool cma_is_ud(const struct cma_id *id)
{
	return id->pub.qp_type == IB_QPT_UD;
}

static inline bool cma_suits(const struct cma_id *id, const struct cma_dev *dev)
{
	return id->node_type == RDMA_NODE_UNSPECIFIED || id->node_type == dev->ib->node_type;
}

/* Whether the id's namespace has @dev, and its consumer has not ruled that kind out. */
static inline bool cma_may_use(struct cma_id *id, const struct cma_dev *dev)
{
	return rdma_dev_access_netns(dev->ib, cma_link(id)->net) && cma_suits(id, dev);
}

/* These two are for an id that has a device. */
static inline const struct cma_transport *cma_transport(const struct cma_id *id)
{
	return id->port->transport;
}

static inline const struct cma_cm_ops *cma_cm(const struct cma_id *id)
{
	return id->port->transport->cm;
}

/* main.c: the workqueue is for the module's own work, which never waits for a consumer */
extern struct workqueue_struct *cma_wq;
extern struct ib_sa_client cma_sa_client;

/* bind.c */
int cma_bind(struct cma_id *id, const union cma_addr *src, const union cma_addr *dst);
void cma_link_from_ib(struct rdma_dev_addr *link, const union ib_gid *gid, u16 pkey);

/* configfs.c */
int cma_configfs_init(void);
void cma_configfs_exit(void);

/* debugfs.c */
void cma_debugfs_init(void);
void cma_debugfs_exit(void);

/* device.c */
extern struct ib_client cma_client;
extern struct list_head cma_devs;
struct cma_dev *cma_dev_named(const char *name);
bool cma_dev_get(struct cma_dev *dev);
void cma_dev_put(struct cma_dev *dev);
struct cma_port *cma_dev_port(struct cma_dev *dev, u32 num);
struct net_device *cma_port_netdev(struct cma_port *port);
struct cma_port *cma_port_find(struct cma_id *id, const union cma_addr *src, struct cma_dev *only,
			       enum cm_reason *reason);
void cma_port_unfind(struct cma_id *id, struct cma_port *port);
void cma_place(struct cma_id *id, struct cma_port *port);
int cma_attach(struct cma_id *id, struct cma_port *port);
void cma_detach(struct cma_id *id);

/* The ports that have a CM. The body must not be followed by an else. */
#define cma_for_each_port(dev, port) \
	for (port = (dev)->ports; port < (dev)->ports + (dev)->nr_ports; port++) \
		if (port->transport)

/* event.c */
int cma_apply(struct cma_id *id, enum cma_input input);
int cma_tell(struct cma_id *id, struct rdma_cm_event *event);
void cma_tell_status(struct cma_id *id, enum rdma_cm_event_type type, int status);
void cma_post(struct cma_id *id, enum cma_job job);
void cma_work(struct work_struct *work);
int cma_fail(struct cma_id *id, enum cm_reason reason, int err);

/* handshake.c */
extern const struct cma_cm_ops cma_ib_cm;
int cma_handshake_event(struct ib_cm_id *cm, const struct ib_cm_event *event);
void cma_handshake_abort(struct cma_id *id, enum cm_reason reason);

/* ib.c, iwarp.c, roce.c */
extern const struct cma_transport cma_infiniband, cma_iwarp, cma_roce;
extern struct cma_tree cma_routes;
void cma_roce_neighbour(const struct cma_key *key, const u8 *mac);
void cma_roce_mac_changed(struct cma_id *id);
struct net_device *cma_roce_netdev(struct cma_id *id);
int cma_roce_join(struct cma_group *group);
void cma_roce_leave(struct cma_group *group);

/* id.c */
int cma_ids_init(void);
void cma_ids_exit(void);
struct cma_id *cma_id_child(struct cma_id *parent, enum ib_qp_type qp_type);
struct cma_id *cma_id_get(struct cma_id *id);
void cma_id_put(struct cma_id *id);
void cma_id_dismantle(struct cma_id *id);

/* listen.c */
extern struct mutex cma_listen_lock;
void cma_listen_dev_added(struct cma_dev *dev);
void cma_listen_dev_removed(struct cma_dev *dev);
void cma_listen_stop(struct cma_id *id);
bool cma_listen_enter(struct cma_id *listener);
void cma_listen_leave(struct cma_id *listener);
int cma_listen_offer(struct cma_id *child, struct cma_port *port, struct rdma_cm_event *event);

/* lookup.c */
int cma_hop_find(struct cma_id *id, struct cma_hop *hop);
int cma_hop_interface(struct cma_id *id, const struct cma_hop *hop, struct rdma_dev_addr *link);
int cma_hop_peer(struct cma_id *id, const struct cma_hop *hop, struct rdma_dev_addr *link);
void cma_lookup_neighbour(const struct cma_key *key);
void cma_lookup_stop(struct cma_id *id);

/* mcast.c */
int cma_broadcast_group(struct cma_id *id, struct ib_sa_mcmember_rec *rec);
void cma_group_news(struct cma_group *group, int status, const struct ib_sa_mcmember_rec *rec);
void cma_groups_leave(struct cma_id *id);

/* netevent.c */
int cma_netevents_init(void);
void cma_netevents_exit(void);
void cma_key_init(struct cma_key *key, const struct net_device *ndev, u16 family, const void *ip);

/* owner.c */
struct cma_owner *cma_owner_find(const char *consumer);
struct cma_owner *cma_owner_get(struct cma_owner *owner);
void cma_owner_put(struct cma_owner *owner);
void cma_owners_exit(void);

/* path.c */
int cma_paths_open(struct cma_port *port);
void cma_paths_close(struct cma_port *port);
int cma_path_ask(struct cma_id *id);
void cma_path_cancel(struct cma_id *id);

/* qp.c */
int cma_qp_ready(struct cma_id *id, enum ib_qp_state goal, const struct rdma_conn_param *param);
int cma_qp_break(struct cma_id *id);
int cma_default_qkey(struct cma_id *id);

/* request.c */
int cma_request_event(struct ib_cm_id *cm, const struct ib_cm_event *event);

/* resolve.c */
void cma_addr_job(struct cma_id *id);
void cma_route_job(struct cma_id *id);
void cma_route_done(struct cma_id *id, int status);
void cma_route_publish(struct cma_id *id);
void cma_route_clear(struct cma_id *id);

/* service.c */
#ifdef HAVE_RDMA_RESOLVE_IB_SERVICE
void cma_service_job(struct cma_id *id);
void cma_service_cancel(struct cma_id *id);
void cma_service_clear(struct cma_id *id);
#else
static inline void cma_service_job(struct cma_id *id) {}
static inline void cma_service_cancel(struct cma_id *id) {}
static inline void cma_service_clear(struct cma_id *id) {}
#endif

/* space.c */
typedef bool (*cma_match_fn)(struct cma_id *listener, const void *arg);

int cma_spaces_init(void);
void cma_spaces_exit(void);
int cma_space_claim(struct cma_id *id);
void cma_space_release(struct cma_id *id);
void cma_space_set_addr(struct cma_id *id, union cma_addr *field, const void *addr);
void cma_space_set_reuse(struct cma_id *id, bool reuse);
int cma_space_listen(struct cma_id *id);
void cma_space_unlisten(struct cma_id *id);
struct cma_id *cma_space_listener(struct net *net, u64 service_id, cma_match_fn match,
				  const void *arg);

#endif
