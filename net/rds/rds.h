/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The objects of the module rds.
 *
 * Lock order:
 *   rds_conns_lock -> rds_laddrs_lock			(mutexes)
 *   rds_conn.lock -> rds_sock.lock -> rds_laddr.ports' lock
 *   rds_sock.lock -> the watchers' lock in cong.c
 * All spinlocks disable bottom halves.
 */
#ifndef RDS_H
#define RDS_H

#include <linux/rhashtable.h>
#include <linux/xarray.h>
#include <net/sock.h>

#include "conn.h"
#include "transport.h"

/* For each socket. SO_SNDBUF does not bound empty messages, nor the pongs that pings cause. */
#define RDS_MAX_QUEUED		8192
#define RDS_MAX_NOTIFIERS	65536

/* The marks of a port in rds_laddr.ports. See rds_sock.congested and rds_sock.swamped. */
#define RDS_MARK_CONGESTED	XA_MARK_1
#define RDS_MARK_HOLD		XA_MARK_2

struct rds_laddr_key {
	struct net *net;
	struct in6_addr ip;
	u64 scope;
};

/**
 * struct rds_laddr - a local address, with its ports
 * @node: in the table of them, which RCU lets us read
 * @key: which
 * @refs: its sockets and connections; under rds_laddrs_lock
 * @ports: the sockets, which RCU lets us read
 * @conns: those that tell their peers of its congestion; under the lock of @ports
 * @rcu: frees it
 */
struct rds_laddr {
	struct rhash_head node;
	struct rds_laddr_key key;
	unsigned int refs;
	struct xarray ports;
	struct list_head conns;
	struct rcu_head rcu;
};

/**
 * struct rds_notifier - the end of an operation, or of a zero-copy send
 * @node: in the socket's queue
 * @rs: the socket, held until then
 * @token: the user's
 * @status: RDS_RDMA_*
 * @always: the user wants it for a success too
 */
struct rds_notifier {
	struct list_head node;
	struct rds_sock *rs;
	u64 token;
	u8 status;
	bool always;
};

/**
 * struct rds_sock - a socket, which RCU frees
 * @sk: the kernel's part, whose lock guards changes down to @traces
 * @node: in rds_socks
 * @user: who made it, and is charged for its part of the shared limits
 * @transport: held; set once
 * @laddr: set once, and after @transport and @bound
 * @bound: its address
 * @peer: the default destination, if its address is not 0
 * @tos: fixed once it has sent
 * @has_sent: it has
 * @recverr: RDS_RECVERR
 * @cong_monitor: RDS_CONG_MONITOR
 * @traces: SO_RDS_MSG_RXPATH_LATENCY
 * @flows: by their connections' ids
 * @mrs: by the upper 24 bits of their keys
 * @recv_mutex: lets one reader at a time at the first of each queue
 * @cong_node: among those that wait for congestion to end. The watchers' lock guards this,
 * @cong_mask: the groups of ports that it waits for,
 * @cong_notify: and those that it has not been told of
 * @lock: guards the rest
 * @dead: it is closed
 * @congested: peers are to accept no new messages for its port
 * @hold: they are also to hold back those that they have queued
 * @snd_bytes: its unacknowledged payload
 * @snd_count: its unacknowledged pings and empty messages
 * @recv_queue: messages to read
 * @rcv_bytes: their payload
 * @rcv_truesize: their memory
 * @notify_queue: of operations
 * @zcookie_queue: of zero-copy sends
 * @nr_notifiers: of both kinds, with those to come
 */
struct rds_sock {
	struct sock sk;
	struct list_head node;
	kuid_t user;
	const struct rds_transport *transport;
	struct rds_laddr *laddr;
	struct rds_addr bound;
	struct rds_addr peer;
	u8 tos;
	bool has_sent;
	bool recverr;
	bool cong_monitor;
	struct rds_rx_trace_so traces;
	struct xarray flows;
	struct xarray mrs;
	struct mutex recv_mutex;	/* see above */

	struct list_head cong_node;
	u64 cong_mask;
	u64 cong_notify;

	spinlock_t lock;	/* see above */
	bool dead;
	bool congested;
	bool hold;
	unsigned long snd_bytes;
	u32 snd_count;
	struct list_head recv_queue;
	unsigned long rcv_bytes;
	unsigned long rcv_truesize;
	struct list_head notify_queue;
	struct list_head zcookie_queue;
	atomic_t nr_notifiers;
};

/* Which limit applies to a message for a full socket: see rds_sock_charge_overflow(). */
enum rds_recv_policy { RDS_RECV_OVERFLOW, RDS_RECV_RESERVE, RDS_RECV_UNLIMITED };

/* A send's control messages, each NULL if it has none of that kind. */
struct rds_cmsgs {
	const struct cmsghdr *op;
	const struct cmsghdr *key;
	const struct cmsghdr *zcookie;
};

static inline struct rds_sock *to_rds_sock(struct sock *sk)
{
	return container_of(sk, struct rds_sock, sk);
}

static inline bool rds_sock_is_bound(struct rds_sock *rs)
{
	/* Pairs with rds_port_bind(). */
	return smp_load_acquire(&rs->laddr);
}

/* The kernel doubles what the user sets, for an overhead that RDS does not count. */
static inline u32 rds_send_limit(const struct rds_sock *rs)
{
	return READ_ONCE(rs->sk.sk_sndbuf) / 2;
}

static inline u32 rds_recv_limit(const struct rds_sock *rs)
{
	return READ_ONCE(rs->sk.sk_rcvbuf) / 2;
}

/* The memory that its unread messages may take before they count as overflow. */
static inline unsigned long rds_sock_capacity(const struct rds_sock *rs)
{
	return rds_setting(max_recv_bytes) + 4UL * rds_recv_limit(rs);
}

static inline bool rds_sock_has_room(const struct rds_sock *rs)
{
	return READ_ONCE(rs->snd_bytes) < rds_send_limit(rs) &&
	       READ_ONCE(rs->snd_count) < RDS_MAX_QUEUED;
}

static inline bool rds_ip_is_loopback(const struct in6_addr *ip)
{
	return rds_ip_is_v4(ip) ? ipv4_is_loopback(ip->s6_addr32[3]) : ipv6_addr_loopback(ip);
}

/* cong.c */
void rds_cong_update_port(struct rds_sock *rs);
bool rds_port_is_congested(struct net *net, const struct in6_addr *ip, u32 scope, u16 port);
int rds_cong_wait(struct rds_sock *rs, struct rds_conn *conn, u16 port, bool nonblock);
u64 rds_cong_take_notify(struct rds_sock *rs);
void rds_cong_remove_waiter(struct rds_sock *rs);
bool rds_peer_port_is_congested(struct rds_conn *conn, u16 port);
bool rds_peer_port_is_held(struct rds_conn *conn, u16 port);
struct rds_msg *rds_cong_build_map(struct rds_conn *conn);
void rds_link_rx_cong_map(const struct rds_link *link, struct rds_msg *map);

/* conn.c */
extern struct mutex rds_conns_lock;
extern struct xarray rds_conns;
struct rds_conn *rds_conn_lookup(const struct rds_conn_key *key);
struct rds_conn *rds_conn_get(const struct rds_conn_key *key, const struct rds_transport *transport,
			      kuid_t user);
void rds_conn_put(struct rds_conn *conn);
void rds_conn_set_pending(struct rds_conn *conn, enum rds_pending pending);
void rds_conn_free_if_unused(struct rds_conn *conn);
int rds_conns_init(void);
void rds_conns_cleanup(void);

/* control.c */
int rds_cmsgs_parse(struct rds_sock *rs, struct msghdr *mh, struct rds_cmsgs *cmsgs);
int rds_cmsgs_apply(struct rds_sock *rs, const struct rds_cmsgs *cmsgs, struct rds_msg *msg);
void rds_cmsgs_undo(struct rds_sock *rs, const struct rds_cmsgs *cmsgs, struct rds_msg *msg);

/* dedup.c */
u32 rds_dedup_digest(const struct rds_link *link, struct rds_msg *msg);
bool rds_dedup_is_duplicate(const struct rds_link *link, const struct rds_hdr_info *hdr,
			    u32 digest);
void rds_dedup_record(const struct rds_link *link, const struct rds_hdr_info *hdr, u32 digest);
void rds_dedup_free(struct rds_conn *conn);

/* deliver.c */
bool rds_sock_deliver(struct rds_laddr *laddr, struct rds_msg *msg, enum rds_recv_policy policy);
void rds_sock_dequeue(struct rds_sock *rs, struct rds_msg *msg);

/* host.c */
struct rds_laddr *rds_laddr_get(struct net *net, const struct in6_addr *ip, u32 scope);
void rds_laddr_put(struct rds_laddr *laddr);
struct rds_laddr *rds_laddr_lookup(struct net *net, const struct in6_addr *ip, u32 scope);
int rds_port_bind(struct rds_sock *rs, const struct rds_addr *addr);
void rds_port_unbind(struct rds_sock *rs);
int rds_addr_parse(struct rds_addr *addr, const void *name, int length);
int rds_laddrs_init(void);
void rds_laddrs_cleanup(void);

/* info.c */
int rds_info_getsockopt(struct net *net, int option, char __user *value, int __user *length);

/* path.c */
void rds_path_apply(struct rds_conn_path *path, enum rds_event event, struct rds_link *req);
enum rds_event rds_path_link_event(struct rds_conn_path *path);
enum rds_event rds_path_connect_event(struct rds_conn_path *path);
void rds_path_handle_request(struct rds_conn_path *path, struct rds_link *req);
void rds_path_peer_wants_connect(struct rds_conn_path *path);
void rds_path_set_timer(struct rds_conn_path *path);
void rds_path_init(struct rds_conn *conn, u8 index);

/* loop.c */
extern const struct rds_transport rds_loop;
void rds_loop_send(struct rds_conn *conn, struct rds_msg *msg);

/* mr.c */
int rds_mr_add(struct rds_sock *rs, const struct rds_get_mr_args *args, u64 *zcookie);
bool rds_mr_exists(struct rds_sock *rs, u32 key);
int rds_mr_remove(struct rds_sock *rs, u32 key);
void rds_mr_used(struct rds_sock *rs, u32 key);
void rds_mr_remove_all(struct rds_sock *rs);

/* msg.c */
extern atomic_t rds_nr_rx_tracers;
struct rds_msg *rds_msg_alloc(u32 length, gfp_t gfp);
struct rds_msg *rds_msg_copy_from_user(struct iov_iter *from);
struct rds_msg *rds_msg_zcopy_from_user(struct iov_iter *from, kuid_t user);
u32 rds_msg_truesize(const struct rds_msg *msg);

/* multipath.c */
void rds_queue_fill_handshake(struct rds_conn *conn, struct rds_hdr_info *hdr, bool indexed);
void rds_multipath_rx_handshake(struct rds_conn_path *path, const struct rds_hdr_info *hdr);
void rds_multipath_rx_map(const struct rds_link *link, bool changed);
void rds_multipath_refresh_map(struct rds_conn *conn);
bool rds_worker_apply_handshake(struct rds_conn *conn);
bool rds_multipath_should_connect(struct rds_conn_path *path);
struct rds_conn_path *rds_multipath_select_path(struct rds_conn *conn, const struct rds_link *req,
						bool expired);
void rds_multipath_path_up(struct rds_conn_path *path, struct rds_link *link);
void rds_multipath_path_down(struct rds_conn_path *path);

/* op.c */
struct rds_op *rds_op_alloc_rdma(struct rds_sock *rs, const struct rds_rdma_args *args);
struct rds_op *rds_op_alloc_atomic(struct rds_sock *rs, int type,
				   const struct rds_atomic_args *args);
void rds_op_complete(struct rds_op *op, u8 status);
struct rds_notifier *rds_notifier_alloc(struct rds_sock *rs, u64 token, bool always);
void rds_notifier_queue(struct rds_notifier *notifier, struct list_head *queue);
void rds_notifier_cancel(struct rds_notifier **notifier);
void rds_notifier_free(struct rds_notifier *notifier);

/* options.c */
int rds_setsockopt(struct socket *sock, int level, int option, sockptr_t value, unsigned int size);
int rds_getsockopt(struct socket *sock, int level, int option, char __user *value,
		   int __user *length);
int rds_ioctl(struct socket *sock, unsigned int command, unsigned long arg);

/* owner.c */
void rds_conn_schedule(struct rds_conn *conn);
void rds_link_attach(struct rds_link *link, struct rds_conn *conn);
void rds_worker_init(struct rds_conn *conn);

/* pins.c */
int rds_pins_charge(kuid_t user, u32 pages);
void rds_pins_uncharge(kuid_t user, u32 pages);
long rds_pages_spanned(const struct rds_iovec *range);
int rds_pin_pages(struct rds_pins *pins, kuid_t user, const struct rds_iovec *ranges, u32 count,
		  bool writable);
void rds_pins_unaccount_memlock(struct rds_pins *pins);
void rds_unpin_pages(struct rds_pins *pins);

/* proc.c */
int rds_proc_add(struct net *net);
void rds_proc_remove(struct net *net);

/* queue.c */
void rds_queue_add(struct rds_flow *flow, struct rds_msg *msg);
void rds_queue_pong(struct rds_conn_path *path, const struct rds_hdr_info *ping);
bool rds_queue_probe(struct rds_conn_path *path, bool handshake);
void rds_queue_cancel(struct rds_flow *flow, int port);
void rds_queue_orphan(struct rds_flow *flow);
void rds_queue_drop_orphans(struct rds_conn *conn);
void rds_queue_requeue_unacked(struct rds_conn_path *path);
void rds_queue_set_tx_paths(struct rds_conn *conn, u8 nr_tx_paths);
void rds_queue_purge(struct rds_conn *conn);
void rds_queue_push(struct rds_conn_path *path);
void rds_queue_push_all(struct rds_conn *conn);

/* recv.c */
bool rds_sock_is_readable(struct rds_sock *rs);
int rds_recvmsg(struct socket *sock, struct msghdr *mh, size_t size, int flags);
void rds_recv_close(struct rds_sock *rs);

/* send.c */
int rds_sendmsg(struct socket *sock, struct msghdr *mh, size_t size);
void rds_sndbuf_uncharge(struct rds_sock *rs, const struct rds_msg *msg);
void rds_send_cancel(struct rds_sock *rs, const struct rds_addr *to);
void rds_send_close(struct rds_sock *rs);

/* sender.c */
struct rds_sender *rds_sender_alloc(struct rds_conn *conn, kuid_t user);
struct rds_sender *rds_sender_get(struct rds_conn *conn, kuid_t user);
void rds_sender_put(struct rds_conn *conn, struct rds_sender *sender);
void rds_sender_enqueue(struct rds_conn *conn, struct rds_msg *msg);
struct rds_msg *rds_senders_next(struct rds_conn_path *path);
void rds_senders_requeue_held(struct rds_conn *conn);
void rds_senders_rehash(struct rds_conn *conn);

/* socket.c */
extern struct mutex rds_socks_lock;
extern struct list_head rds_socks;
int rds_sockets_init(void);
void rds_sockets_cleanup(void);

/* sysctl.c */
int rds_sysctl_init(void);
void rds_sysctl_cleanup(void);

/* transport.c */
const struct rds_transport *rds_transport_get(unsigned int type);
const struct rds_transport *rds_transport_get_preferred(struct net *net,
							const struct rds_addr *addr);
bool rds_transport_is_loaded(unsigned int type);

#endif
