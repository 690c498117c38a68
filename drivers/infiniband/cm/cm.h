/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The connection manager's objects, and what its files offer each other.
 *
 * Locks nest only from left to right:
 *
 *	id table -> cm_id.lock -> cm_dev.lock
 *	            cm_id.lock -> cm_peer.lock -> cm_port.lock
 *	          peer table ---> cm_peer.lock -> the MAD layer's locks
 *
 * All but the tables' disable interrupts, because consumers call from QP event
 * handlers. No two locks of one kind are held together, and none is held
 * during a consumer's callback. The failure list's lock is innermost.
 *
 * Posting takes drivers' locks that, on rxe, are not safe against interrupts.
 * So our own timers take none of these locks, and leave that to work items.
 */
#ifndef CM_H
#define CM_H

#include <linux/kref.h>
#include <linux/ratelimit.h>
#include <linux/rbtree.h>
#include <linux/refcount.h>
#include <linux/spinlock.h>
#include <linux/timer.h>
#include <linux/uidgid.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include <compat/compat.h>

#include "fsm.h"
#include "pace.h"

#define CM_GSI_QPN	1

/* The module's parameters, which may change at any time. */
struct cm_params {
	bool early_resend;
	bool resend_destroy_dreq;
	unsigned int resend_margin_ms;
	unsigned int connect_timeout_ms;
	unsigned int dead_peer_ms;
	unsigned int max_pending;
	unsigned int max_peers;
	unsigned int max_remembered;
};

#define CM_PARAM_DEFAULTS {		\
	.early_resend = true,		\
	.resend_destroy_dreq = true,	\
	.resend_margin_ms = 10,		\
	.max_pending = 65536,		\
	.max_peers = 65536,		\
	.max_remembered = 65536,	\
}

extern struct cm_params cm_params;

#define cm_param(name)	READ_ONCE(cm_params.name)

/* The sysfs groups, each with one counter for each message type. */
enum cm_counter {
	CM_TX_MSGS,
	CM_TX_RETRIES,
	CM_RX_MSGS,
	CM_RX_DUPLICATES,
	CM_NR_COUNTERS
};

/* Every send says which it is; nothing infers it. */
enum cm_send_kind {
	CM_FIRST,
	CM_RETRY,
};

/**
 * struct cm_port - the CM's end of one port's QP1
 * @dev: its device
 * @agent: NULL if the port has no CM; usable until cm_peer_close() has returned
 * @num: its number
 * @counters: for sysfs
 * @posted: sends that the adapter has not completed
 * @unsent: answers and goodbyes that wait in the peers' pacers
 * @detached: DREQs of destroyed ids, sent or not, that have had no answer
 * @deferred: arrivals that wait in the peers' inboxes
 * @last_progress: when a send last completed, or was posted to an idle port
 * @stalled: the current lack of progress has been reported
 * @watchdog: looks for a stall while sends are posted
 * @probe_limit: limits early resends to peers that have not answered lately
 * @drain_wait: woken when @unsent reaches 0
 * @lock: guards the rest
 * @peers: by address
 * @idle: the peers that nothing holds, longest idle first
 * @nr_peers: how many @peers has
 * @nr_senders: how many of those were made for an arrival
 * @closed: the device is going, and @peers no longer changes
 */
struct cm_port {
	struct cm_dev *dev;
	struct ib_mad_agent *agent;
	u32 num;
	atomic_long_t counters[CM_NR_COUNTERS][CM_NR_TYPES];
	atomic_t posted;
	atomic_t unsent;
	atomic_t detached;
	atomic_t deferred;
	unsigned long last_progress;
	bool stalled;
	struct timer_list watchdog;
	struct ratelimit_state probe_limit;
	wait_queue_head_t drain_wait;

	spinlock_t lock;	/* and below, what it guards */
	struct rb_root peers;
	struct list_head idle;
	unsigned int nr_peers;
	unsigned int nr_senders;
	bool closed;
};

/**
 * struct cm_dev - an adapter, kept past its removal until its last id is gone
 * @ref: one for being registered, one for each id
 * @node: on the list of devices
 * @ib: the adapter, held
 * @pending: received requests whose handshake is not over
 * @backlog: received requests that no listener has seen yet
 * @gc_work: drops old @dup_cache
 * @timewait_work: ends @timewaits
 * @release: frees it
 * @lock: guards the rest
 * @listeners: listening ids, by service ID
 * @remote_qps: ids, by the remote QP that they are connected to
 * @timewaits: ids in that state
 * @timewait_at: when @timewait_work is due, or KTIME_MAX
 * @requests: struct cm_request, live and remembered
 * @dup_cache: the remembered ones, oldest first
 * @nr_cached: how many @dup_cache has
 * @nr_ports: how many @ports has
 * @ports: port n is at n - 1
 */
struct cm_dev {
	struct kref ref;
	struct list_head node;
	struct ib_device *ib;
	atomic_t pending;
	atomic_t backlog;
	struct delayed_work gc_work;
	struct delayed_work timewait_work;
	struct work_struct release;

	spinlock_t lock;	/* and below, what it guards */
	struct rb_root listeners;
	struct rb_root remote_qps;
	struct timerqueue_head timewaits;
	ktime_t timewait_at;
	struct rb_root requests;
	struct list_head dup_cache;
	unsigned int nr_cached;

	u32 nr_ports;
	struct cm_port ports[] __counted_by(nr_ports);
};

/*
 * Who a peer is: on RoCE its GID and ours; on InfiniBand its LID or, on another
 * subnet, its router's LID and its own GID. The rest is 0.
 */
struct cm_addr {
	union ib_gid remote;
	union ib_gid local;
	u64 lid;
};

/**
 * struct cm_route - the way back to a RoCE peer, as last looked up
 * @ah: names its GID by index only, so as not to pin it
 * @gid_type: that GID's type
 * @packet_kind: the VLAN and network header of the MAD that it was made for
 * @epoch: the count of neighbour updates before the lookup
 * @resolved_at: when the lookup ended, or 0 if there was none
 * @err: its result
 */
struct cm_route {
	struct rdma_ah_attr ah;
	enum ib_gid_type gid_type;
	u32 packet_kind;
	int epoch;
	ktime_t resolved_at;
	int err;
};

/**
 * struct cm_keepalive - looking out for a peer's death; times are in jiffies
 * @work: takes the next look
 * @last_rx: when anything last came from it; written without a lock
 * @ids: its connections, oldest first
 * @xrc: those of XRC initiators, apart
 * @first_ping: the first that is unanswered
 * @last_ping: the latest
 * @missed: how many are
 * @checks: checks still to be sent
 */
struct cm_keepalive {
	struct delayed_work work;
	unsigned long last_rx;
	struct list_head ids;
	struct list_head xrc;
	unsigned long first_ping;
	unsigned long last_ping;
	unsigned int missed;
	unsigned int checks;
};

/**
 * struct cm_peer - one remote port; outlives its users so that its round trip stays known
 * @port: the local port
 * @addr: its key
 * @index: its place in the table that debugfs lists
 * @is_sender: the record was made for an arrival, and not for a local consumer
 * @users: paths, messages and arrivals; at 0 it is on the port's idle list
 * @node: in the port's tree, under the port's lock
 * @idle: likewise
 * @timer: the pacer's next deadline; only queues @work
 * @work: does what is due
 * @inbox_work: handles @inbox, holding the peer
 * @lock: guards the rest
 * @pace: every message on its way there
 * @post_failed_since: when the adapter began to refuse its messages, or 0
 * @services: the lanes of @pace, by service ID
 * @detached: DREQs whose id is gone, by local ID
 * @teardowns: unsent DREQs, DREPs and REJs, by local QP number
 * @route: see there
 * @keepalive: see there
 * @inbox: arrivals that wait, in order, behind a lookup of @route
 * @inbox_len: those and the one being handled
 * @closed: the device is going, and nothing more is sent
 */
struct cm_peer {
	struct cm_port *port;
	struct cm_addr addr;
	u32 index;
	bool is_sender;
	refcount_t users;
	struct rb_node node;
	struct list_head idle;
	struct timer_list timer;
	struct work_struct work;
	struct work_struct inbox_work;

	spinlock_t lock;	/* and below, what it guards */
	struct cm_pace pace;
	ktime_t post_failed_since;
	struct rb_root services;
	struct rb_root detached;
	struct rb_root teardowns;
	struct cm_route route;
	struct cm_keepalive keepalive;
	struct list_head inbox;
	unsigned int inbox_len;
	bool closed;
};

/**
 * struct cm_av - a way to a peer
 * @peer: held; NULL if there is no way
 * @ah: holds its source GID
 * @pkey_index: of the path's P_Key
 * @ack_timeout: for a QP that uses the path
 */
struct cm_av {
	struct cm_peer *peer;
	struct rdma_ah_attr ah;
	u16 pkey_index;
	u8 ack_timeout;
};

/**
 * struct cm_gid_slot - a source GID that is not held
 * @index: in the port's table
 * @type: its RoCE version
 */
struct cm_gid_slot {
	u16 index;
	u8 type;
};

/**
 * struct cm_msg - a message in a pacer, under its peer's lock
 * @entry: its timing
 * @to: its destination
 * @qpn: the CM's QP there
 * @local_qpn: of its connection, or 0
 * @kind: how its first posting counts; the pacer's resends are all retries
 * @id: held, and set only if the message awaits an answer for this id
 * @service: owns the flight's lane
 * @detached_node: in the peer's goodbyes
 * @teardown_node: in the peer's closings
 * @status: what the consumer is told if it expires
 * @source: its GID, if @sgid_released
 * @sgid_released: @to holds no GID between posts
 * @unsent: it counts in the port's unsent
 * @expired: the pacer has let go of it, and @id is about to hear so
 * @mad: its bytes, which never change
 */
struct cm_msg {
	struct cm_pace_entry entry;
	struct cm_av to;
	u32 qpn;
	u32 local_qpn;
	enum cm_send_kind kind;
	struct cm_id *id;
	struct cm_service *service;
	struct rb_node detached_node;
	struct rb_node teardown_node;
	enum ib_wc_status status;
	struct cm_gid_slot source;
	bool sgid_released;
	bool unsent;
	bool expired;
	union cm_mad mad;
};

/**
 * struct cm_event - a place in an id's queue
 * @node: in the queue
 * @type: what the consumer is told
 * @status: of a send that failed
 * @in_rx: it is part of a struct cm_rx, which it holds
 */
struct cm_event {
	struct list_head node;
	enum ib_cm_event_type type:8;
	enum ib_wc_status status:8;
	bool in_rx;
};

/**
 * struct cm_rx - an arrival, copied out of the MAD layer's buffer
 * @ref: one for the handler, one for each queue
 * @event: its place in an id's queue or, before that, in its peer's inbox
 * @child: the id that a request has made, while it is in the listener's queue
 * @port: where it arrived
 * @av: the sender; the rest is valid once cm_rx_resolve() has agreed
 * @rx_time: when it arrived
 * @deferred: it has been through the inbox, so its handler may sleep
 * @wc: its completion, whose pointers are stale
 * @grh: its network header
 * @mad: its bytes
 */
struct cm_rx {
	refcount_t ref;
	struct cm_event event;
	struct cm_id *child;
	struct cm_port *port;
	struct cm_av av;
	ktime_t rx_time;
	bool deferred;
	struct ib_wc wc;
	struct ib_grh grh;
	union cm_mad mad;
};

/* What the two ends have agreed, from our side, for ib_cm_init_qp_attr(). */
struct cm_qp_params {
	__be64 remote_guid;
	enum ib_qp_type qp_type;
	enum ib_mtu mtu;
	u32 local_qpn;
	u32 remote_qpn;
	u32 sq_psn;
	u32 rq_psn;
	u16 data_dlid;		/* replaces the path's DLID for the QP, unless 0 */
	u16 pkey;
	u8 initiator_depth;
	u8 responder_resources;
	u8 retry_count;
	u8 rnr_retry_count;
};

/* A message in little room: @full is NULL if all after @head is 0. */
struct cm_saved_resp {
	struct {
		struct ib_mad_hdr hdr;
		u8 payload[16];
	} head;
	union cm_mad *full;
};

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

/**
 * struct cm_input_args - what an input brings with it; most bring little
 * @mad: the message to send, complete but for its IDs and TID
 * @prealloc: memory for that message; set to NULL if it is used
 * @rx: the arrival that is the input
 * @local_qpn: the QP that a REP names, which the id does not have yet
 * @reason: replaces the table's
 * @recorded: the failure is already on record, with a better reason
 * @status: of the send that failed
 */
struct cm_input_args {
	union cm_mad *mad;
	struct cm_msg *prealloc;
	struct cm_rx *rx;
	u32 local_qpn;
	enum cm_reason reason;
	bool recorded;
	enum ib_wc_status status;
};

static inline struct cm_id *to_cm_id(struct ib_cm_id *pub)
{
	return container_of(pub, struct cm_id, pub);
}

static inline bool cm_saved_resp_is(const struct cm_saved_resp *saved, __be16 attr_id)
{
	return saved->head.hdr.attr_id == attr_id;
}

static inline void cm_count(struct cm_port *port, enum cm_counter counter, enum cm_type type)
{
	atomic_long_inc(&port->counters[counter][type]);
}

static inline bool cm_same_subnet(const union ib_gid *a, const union ib_gid *b)
{
	return a->global.subnet_prefix == b->global.subnet_prefix;
}

static inline bool cm_port_is_roce(const struct cm_port *port)
{
	return rdma_protocol_roce(port->dev->ib, port->num);
}

/* main.c */
extern struct workqueue_struct *cm_event_wq;
extern struct workqueue_struct *cm_slow_wq;
extern struct workqueue_struct *cm_timer_wq;

/* apply.c */
const struct cm_edge *cm_edge_of(const struct cm_id *id, enum cm_input input);
int cm_apply(struct cm_id *id, enum cm_input input, struct cm_input_args *args);
int cm_lock_and_apply(struct cm_id *id, enum cm_input input, struct cm_input_args *args);

/* claim.c */
struct cm_id *cm_remote_qp_add(struct cm_id *id, __be64 guid, u32 qpn);
void cm_remote_qp_remove(struct cm_id *id);
void cm_id_disconnect_stale(struct cm_id *old);

/* debugfs.c */
void cm_debugfs_init(void);
void cm_debugfs_exit(void);

/* device.c */
extern struct ib_client cm_client;
struct cm_dev *cm_dev_get(struct ib_device *ib);
void cm_dev_put(struct cm_dev *dev);
struct cm_port *cm_dev_port(struct cm_dev *dev, u32 num);
void cm_dev_for_each(void (*fn)(struct cm_dev *dev, void *arg), void *arg);

/* dispatch.c */
void cm_dispatch_work(struct work_struct *work);

/* event.c */
void cm_event_init(struct cm_id *id);
void cm_event_report(struct cm_id *id, enum ib_cm_event_type type,
		     const struct cm_input_args *args);
void cm_event_deliver(struct cm_id *id);
void cm_event_done(struct cm_id *id, int ret);
void cm_event_flush(struct cm_id *id);

/* id.c */
extern struct xarray cm_ids;
void cm_ids_init(void);
struct cm_id *cm_id_alloc(struct cm_dev *dev, ib_cm_handler handler, void *context);
struct cm_id *cm_id_lookup(struct cm_dev *dev, __be32 local_id);
struct cm_id *cm_id_get(struct cm_id *id);
void cm_id_put(struct cm_id *id);
struct cm_msg *cm_id_prealloc_msg(struct cm_id *id);
void cm_id_close(struct cm_id *id, int ret, struct cm_msg *prealloc);
void cm_id_cleanup(struct cm_id *id);
void cm_id_expired(struct cm_id *id);
void cm_id_send_failed(struct cm_dev *dev, const union cm_mad *mad, enum ib_wc_status status);

/* index.c */
int cm_service_add_msg(struct cm_peer *peer, struct cm_msg *msg);
void cm_detached_add(struct cm_peer *peer, struct cm_msg *msg);
struct cm_msg *cm_detached_lookup(struct cm_peer *peer, const union cm_mad *mad);
void cm_teardown_add(struct cm_peer *peer, struct cm_msg *msg);
struct cm_msg *cm_teardown_lookup(struct cm_peer *peer, u32 qpn);
void cm_teardown_remove(struct cm_peer *peer, struct cm_msg *msg);
void cm_msg_unindex(struct cm_peer *peer, struct cm_msg *msg);

/* kept.c */
int cm_saved_resp_init(struct cm_saved_resp *saved, const union cm_mad *mad);
void cm_saved_resp_read(const struct cm_saved_resp *saved, union cm_mad *mad);
void cm_saved_resp_clear(struct cm_saved_resp *saved);

/* listen.c */
struct cm_id *cm_listen_lookup(struct cm_dev *dev, __be64 service_id);
bool cm_listen_unshare(struct cm_id *id);

/* passive.c */
void cm_passive_receive(struct cm_rx *rx);
void cm_passive_deliver(struct cm_id *listener, struct cm_rx *rx);
void cm_passive_reject_queued(struct cm_id *listener, struct cm_rx *rx);
void cm_put_listener(struct cm_id *id);

/* path.c */
int cm_av_from_path(struct cm_av *av, struct cm_dev *dev, struct sa_path_rec *path,
		    const struct ib_gid_attr *sgid, struct cm_peer *peer);
void cm_av_copy(struct cm_av *to, const struct cm_av *from);
void cm_av_clear(struct cm_av *av);
int cm_alt_from_path(struct cm_av **alt, struct cm_dev *dev, struct sa_path_rec *path);
void cm_alt_free(struct cm_av *alt);
void cm_path_to_wire(struct cm_wire_path *wire, struct sa_path_rec *path, u8 ack_delay);
bool cm_paths_from_req(struct sa_path_rec paths[2], const struct cm_rx *rx,
		       struct cm_qp_params *qp_params);
void cm_path_from_lap(struct sa_path_rec *path, const struct cm_rx *rx,
		      const struct cm_qp_params *qp_params);

/* peer.c */
extern struct xarray cm_peers;
struct cm_peer *cm_peer_lookup_or_add(struct cm_port *port, const struct cm_addr *addr,
				      bool is_sender);
enum cm_reason cm_errno_reason(int err, enum cm_reason otherwise);
struct cm_peer *cm_peer_get(struct cm_peer *peer);
void cm_peer_put(struct cm_peer *peer);
void cm_peers_for_each(struct cm_port *port, void (*fn)(struct cm_peer *peer));
void cm_peers_free(struct cm_port *port);

/* port.c */
void cm_port_init(struct cm_port *port, struct cm_dev *dev, u32 num);
int cm_port_open(struct cm_port *port);
void cm_port_close(struct cm_port *port);
int cm_port_post(struct cm_av *to, u32 qpn, const union cm_mad *mad, enum cm_send_kind kind);

/* recv.c */
void cm_receive(struct cm_rx *rx);

/* request.c */
void cm_requests_init(struct cm_dev *dev);
void cm_requests_cleanup(struct cm_dev *dev);
bool cm_request_is_duplicate(struct cm_rx *rx, struct cm_id **live, union cm_mad *response);
int cm_request_add(struct cm_id *id, struct cm_rx *rx);
struct cm_id *cm_request_lookup_id(struct cm_dev *dev, __be64 guid, __be32 remote_id);
void cm_request_cache(struct cm_id *id);
void cm_request_remove(struct cm_id *id);

/* route.c */
int cm_routes_init(void);
void cm_routes_exit(void);
int cm_route_source_addr(const struct cm_rx *rx, struct cm_addr *addr);
int cm_route_resolve(struct cm_rx *rx);
bool cm_route_is_down(const struct cm_av *to);
bool cm_route_put_sgid(struct cm_av *to, struct cm_gid_slot *slot);
bool cm_route_get_sgid(struct cm_av *to, const struct cm_gid_slot *slot);

/* rx.c */
void cm_rx_handler(struct ib_mad_agent *agent, struct ib_mad_send_buf *request,
		   struct ib_mad_recv_wc *recv);
void cm_rx_inbox_work(struct work_struct *work);
bool cm_rx_resolve(struct cm_rx *rx);
void cm_count_duplicate(const struct cm_rx *rx);
struct cm_rx *cm_rx_get(struct cm_rx *rx);
void cm_rx_put(struct cm_rx *rx);

/* send.c */
int cm_msgs_init(void);
void cm_msgs_exit(void);
struct cm_msg *cm_msg_alloc(gfp_t gfp);
void cm_msg_free(struct cm_msg *msg);
int cm_msg_submit(struct cm_msg *msg, const struct cm_av *to, u32 qpn, const union cm_mad *mad);
void cm_send_response(const struct cm_av *to, u32 qpn, const union cm_mad *mad,
		      enum cm_send_kind kind);
void cm_send_pong(struct cm_av *to, const union cm_mad *pong);
void cm_msg_complete(struct cm_msg *msg);
bool cm_msg_cancel(struct cm_msg *msg);
void cm_msg_detach(struct cm_msg *msg);
void cm_msg_extend(struct cm_msg *msg, ktime_t wait);
void cm_msg_retransmit(struct cm_msg *msg);
bool cm_detached_may_retransmit(const struct cm_port *port);
bool cm_detached_complete(struct cm_peer *peer, const union cm_mad *drep);
bool cm_detached_is_unsent(struct cm_peer *peer, const union cm_mad *rep);
void cm_peer_add_credit(struct cm_peer *peer);
bool cm_peer_pong(struct cm_peer *peer, u32 cookie);
void cm_peer_timer(struct timer_list *timer);
void cm_peer_work(struct work_struct *work);
void cm_peer_close(struct cm_peer *peer);

/* stats.c */
void cm_stats_init(void);
int cm_stats_register(struct cm_port *port);
void cm_stats_unregister(struct cm_port *port);

/* timewait.c */
void cm_timewait_init(struct cm_dev *dev);
void cm_timewait_enter(struct cm_id *id);
void cm_timewait_cancel(struct cm_id *id);

/* watch.c */
void cm_keepalive_init(struct cm_peer *peer);
void cm_keepalive_add(struct cm_id *id);
void cm_keepalive_remove(struct cm_id *id);
void cm_keepalive_conn_lost(struct cm_id *id);
void cm_keepalive_restart(void);

#endif
