/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What rds and a transport know of each other. The exports are in the namespace HAWSER. */
#ifndef RDS_TRANSPORT_H
#define RDS_TRANSPORT_H

#include <linux/bvec.h>
#include <linux/in.h>
#include <linux/rds.h>
#include <linux/refcount.h>
#include <linux/skbuff.h>
#include <linux/workqueue.h>
#include <net/ipv6.h>

#include <compat/compat.h>

#include "attempt.h"
#include "counters.h"
#include "quota.h"
#include "wire.h"

/* What SO_RDS_TRANSPORT reads on a socket of a loopback address. */
#define RDS_TRANS_LOOP	RDS_TRANS_COUNT

struct rds_conn;
struct rds_flow;
struct rds_info;
struct rds_conn_path;
struct rds_notifier;
struct rds_sender;

/* An IPv4 address is mapped. Only a link-local one has a scope. */
struct rds_addr {
	struct in6_addr ip;
	u32 scope;
	u16 port;
};

union rds_sockaddr {
	struct sockaddr sa;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

/**
 * struct rds_conn_key - what makes a connection
 * @net: its namespace, which it does not hold
 * @peer: the other address
 * @local: ours
 * @scope: the interface, if either is link-local
 * @tos: the type of service
 * @transport: RDS_TRANS_*
 * @passive: it is the accepting end of an address's RDMA connection to itself
 */
struct rds_conn_key {
	struct net *net;
	struct in6_addr peer;
	struct in6_addr local;
	u32 scope;
	u8 tos;
	u8 transport;
	u16 passive;
};

/**
 * struct rds_pins - pinned user memory
 * @vecs: its pieces, a page or less each
 * @count: how many of them are pinned
 * @capacity: how many there are, and the pages that @user is charged for
 * @locked: the pages that count against @mm's RLIMIT_MEMLOCK
 * @user: the socket's
 * @mm: whose memory it is, held
 * @writable: the adapter may write to it
 */
struct rds_pins {
	struct bio_vec *vecs;
	u32 count;
	u32 capacity;
	u32 locked;
	kuid_t user;
	struct mm_struct *mm;
	bool writable;
};

enum rds_op_kind { RDS_OP_READ, RDS_OP_WRITE, RDS_OP_FETCH_ADD, RDS_OP_COMPARE_SWAP };

/**
 * struct rds_op - an RDMA or atomic operation, which goes ahead of its message
 * @kind: which
 * @fence: the message waits until it is done
 * @masked: an atomic's masks make a difference
 * @status: what it ends with if its link closes first; the transport may say
 * @key: the peer's MR
 * @addr: in that
 * @length: bytes that a read or write moves
 * @operand: what an atomic adds or compares with
 * @operand_mask: its mask
 * @swap: what it swaps in
 * @swap_mask: its mask
 * @pins: our memory
 * @notifier: for the socket, or NULL
 * @work: frees it
 */
struct rds_op {
	enum rds_op_kind kind;
	bool fence;
	bool masked;
	u8 status;
	u32 key;
	u64 addr;
	u32 length;
	u64 operand;
	u64 operand_mask;
	u64 swap;
	u64 swap_mask;
	struct rds_pins pins;
	struct rds_notifier *notifier;
	struct work_struct work;
};

enum rds_storage {
	RDS_INLINE,		/* One piece, in the message's own memory */
	RDS_PAGES,		/* Whole pages, but for the last */
	RDS_ZCOPY,		/* The user's pages */
};

/**
 * struct rds_msg - a message on its way out or in
 * @hdr: its header's fields
 * @node: in a queue of its connection or socket
 * @ref: for that queue, and for each use by a link
 * @storage: an enum rds_storage
 * @silent: there is only its operation to send
 * @sndbuf_half_full: its socket was half full with it
 * @needs_ack: something waits for its acknowledgment
 * @overflow: it is in a full socket, and counts against max_recv_overflow_bytes
 * @op: NULL once that has ended
 * @zcopy_notifier: the notice that its pages are the user's again, or NULL
 * @user: who is charged for pages that it borrows
 * @locked: their charge to RLIMIT_MEMLOCK
 * @ack_mark: for rds_link_acked(); its sequence number, unless the transport says otherwise
 * @path: whose queues it is in
 * @sender: its user's place on the connection; NULL for a heartbeat or a handshake
 * @flow: its socket's; NULL for the kernel's own, for an orphan, and once it has left its queue
 * @flow_node: in that, or among the connection's orphans
 * @from: who sent it
 * @stamp: when it was queued, if the socket asks
 * @times: when its first and last bytes came and it was queued, if any socket asks
 * @nr_vecs: how many of @vecs are filled
 * @vecs: its payload
 *
 * The connection's lock guards one that is going out.
 */
struct rds_msg {
	struct rds_hdr_info hdr;
	struct list_head node;
	refcount_t ref;
	u8 storage;
	bool silent;
	bool sndbuf_half_full;
	bool needs_ack;
	bool overflow;
	struct rds_op *op;
	struct rds_notifier *zcopy_notifier;
	kuid_t user;
	struct mmpin locked;
	union {
		struct {
			u64 ack_mark;
			struct rds_conn_path *path;
			struct rds_sender *sender;
			struct rds_flow *flow;
			struct list_head flow_node;
		};
		struct {
			struct rds_addr from;
			ktime_t stamp;
			u64 times[RDS_MSG_RX_DGRAM_TRACE_MAX];
		};
	};
	u32 nr_vecs;
	struct bio_vec vecs[];
};

/* The longest payload that is kept inline. A longer one takes a page at least. */
#define RDS_INLINE_MAX	(PAGE_SIZE / 2 - sizeof(struct rds_msg) - sizeof(struct bio_vec))

/**
 * struct rds_link - one QP or socket, inside its transport's own structure
 * @key: its connection's
 * @conn: that, which outlives it
 * @path: its place in the connection; NULL for a request that has none yet
 * @user: who is charged for the connection, and so for the link's memory
 * @lock: the connection's, which disables bottom halves
 * @req_node: among the requests that wait for the connection's owner
 * @attempt: the number of the request that made it, ours or the peer's
 * @port: the TCP port of the end that connects. For an attempt, the one to use; see multipath.c
 * @last_activity: jiffies at the latest sign of life; the transport keeps it
 * @failure: an enum rds_reason; the first one stays
 * @established: it is ready to carry
 * @unconfirmed: nothing says yet that the peer's RDS reads it, so its acknowledgments do not count
 * @may_be_swapped: the peer may have given it to another path than its predecessor
 * @waiting: it is a request that found no free path
 * @req_sent: it is our attempt, and the peer may have heard of it; the transport says
 */
struct rds_link {
	struct rds_conn_key key;
	struct rds_conn *conn;
	struct rds_conn_path *path;
	kuid_t user;
	spinlock_t *lock;	/* see above */
	struct list_head req_node;
	struct rds_attempt attempt;
	u16 port;
	unsigned long last_activity;
	int failure;
	bool established;
	bool unconfirmed;
	bool may_be_swapped;
	bool waiting;
	bool req_sent;
};

/**
 * struct rds_transport - a way to carry messages
 * @name: as rds-info shows it
 * @owner: its module, which each of its sockets holds
 * @type: RDS_TRANS_*
 * @mp_capable: it has paths, and each link starts with the handshake that counts them
 * @check: 0 if a socket of this address may use it, -ENODEV if not, or -ENOMEM
 * @alloc: a zeroed link, or NULL
 * @connect: start an attempt
 * @accept: agree to a request from rds_link_queue_request()
 * @start: begin to deliver; nothing is, before this
 * @push: rds_link_next_msg() may have something; called with the link's lock
 * @close: end a link at any stage, rejecting it if it is an unanswered request, and free it.
 *	   It may deliver what the link holds, and ends each operation that it had taken.
 * @get_info: add a carrying link's record to its own rds-info list; called with its lock
 * @check_masked_atomics: 0 if masked atomics work from this address.
 *	Only RDMA has this and the rest
 * @map: let peers use @pins, from their first page's start; returns a handle or an error
 * @unmap: revoke that
 * @flush: free the MRs that are kept for reuse
 *
 * Only a connection's owner calls @alloc to @close, but for @push. All but @push and
 * @get_info may sleep. What goes wrong on a link is told to rds_link_fail().
 */
struct rds_transport {
	const char *name;
	struct module *owner;
	u8 type;
	bool mp_capable;
	int (*check)(struct net *net, const struct rds_addr *addr);
	struct rds_link *(*alloc)(void);
	void (*connect)(struct rds_link *link);
	void (*accept)(struct rds_link *link);
	void (*start)(struct rds_link *link);
	void (*push)(struct rds_link *link);
	void (*close)(struct rds_link *link);
	void (*get_info)(struct rds_link *link, struct rds_info *info, bool ipv6);
	int (*check_masked_atomics)(const struct rds_addr *addr);
	void *(*map)(const struct rds_addr *addr, const struct rds_pins *pins, u32 *key);
	void (*unmap)(void *handle);
	void (*flush)(void);
};

#define RDS_DAY		(24UL * 3600 * HZ)

/*
 * The sysctls of net.rds, with times in jiffies, and the module's parameter. Each of stock's takes
 * every value that stock takes, and is clamped where it is used.
 */
struct rds_settings {
	unsigned long reconnect_min_delay;
	unsigned long reconnect_max_delay;
	unsigned long connect_timeout;
	unsigned long heartbeat;
	unsigned long heartbeat_timeout;
	unsigned long max_recv_bytes;
	unsigned long max_recv_overflow_bytes;
	unsigned long max_orphan_bytes;
	unsigned long max_pinned_pages;
	unsigned int max_connections;
	unsigned int max_unacked_packets;
	unsigned int max_unacked_bytes;
	int send_batch_count;
	int ping_enable;
};

extern struct rds_settings rds_settings;
#define rds_setting(name)	READ_ONCE(rds_settings.name)

/* Unbound, so that a connection that waits holds up no other. */
extern struct workqueue_struct *rds_wq;

/* transport.c */
void rds_transport_add(const struct rds_transport *transport);
void rds_transport_remove(const struct rds_transport *transport);

/* conn.c */
void rds_conns_reset(struct net *net, const struct rds_transport *transport);
void rds_conns_destroy(struct net *net, const struct rds_transport *transport);
void rds_conn_peer_wants_connect(const struct rds_conn_key *key,
				 const struct rds_transport *transport);

/* owner.c */
bool rds_link_queue_request(struct rds_link *link, const struct rds_transport *transport);
void rds_link_established(struct rds_link *link);
void rds_link_confirm(struct rds_link *link);
void rds_link_fail(struct rds_link *link, enum rds_reason reason);

/* queue.c: with the link's lock */
struct rds_msg *rds_link_next_msg(struct rds_link *link);
bool rds_link_has_sent(struct rds_link *link, u64 sequence);
void rds_link_acked(struct rds_link *link, u64 ack_mark);
void rds_link_op_done(struct rds_link *link, struct rds_msg *msg, u8 status);

/* multipath.c: with the link's lock */
struct rds_link *rds_link_of_path_0(struct rds_link *link);
bool rds_link_other_is_closing(const struct rds_link *link);

/* deliver.c */
enum rds_reason rds_link_deliver(struct rds_link *link, struct rds_msg *msg, bool acked_to_peer);

/* msg.c */
struct rds_msg *rds_msg_alloc_rx(const struct rds_hdr_info *hdr, gfp_t gfp);
int rds_msg_add_pages(struct rds_msg *msg, u32 bytes, gfp_t gfp);
void rds_msg_put(struct rds_msg *msg);

/* host.c */
bool rds_addr_is_local(struct net *net, const struct rds_addr *addr);

/* stats.c */
void rds_count_drop(const struct rds_conn_key *key, enum rds_reason reason);

/* info.c */
void rds_info_add(struct rds_info *info, const void *record);

static inline struct rds_msg *rds_msg_get(struct rds_msg *msg)
{
	refcount_inc(&msg->ref);
	return msg;
}

/* Over as much of the payload as has its memory. */
static inline void rds_msg_iter(struct rds_msg *msg, struct iov_iter *iter, int direction)
{
	iov_iter_bvec(iter, direction, msg->vecs, msg->nr_vecs,
		      min_t(size_t, msg->hdr.length, msg->nr_vecs * PAGE_SIZE));
}

static inline bool rds_ip_is_v4(const struct in6_addr *ip)
{
	return ipv6_addr_v4mapped(ip);
}

static inline bool rds_ip_is_scoped(const struct in6_addr *ip)
{
	return ipv6_addr_type(ip) & IPV6_ADDR_LINKLOCAL;
}

static inline bool rds_key_is_lower(const struct rds_conn_key *key)
{
	return ipv6_addr_cmp(&key->local, &key->peer) < 0;
}

/* Returns the length. */
static inline int rds_sockaddr_build(union rds_sockaddr *name, const struct in6_addr *ip, u32 scope,
				     u16 port)
{
	if (rds_ip_is_v4(ip)) {
		name->in = (struct sockaddr_in) { .sin_family = AF_INET, .sin_port = htons(port),
						  .sin_addr.s_addr = ip->s6_addr32[3] };
		return sizeof(name->in);
	}
	name->in6 = (struct sockaddr_in6) { .sin6_family = AF_INET6, .sin6_port = htons(port),
					    .sin6_addr = *ip, .sin6_scope_id = scope };
	return sizeof(name->in6);
}

/* @name is whole, and of one of the two families. */
static inline struct rds_addr rds_sockaddr_parse(const union rds_sockaddr *name)
{
	struct rds_addr addr = { .port = ntohs(name->in.sin_port) };

	if (name->sa.sa_family == AF_INET)
		ipv6_addr_set_v4mapped(name->in.sin_addr.s_addr, &addr.ip);
	else
		addr.ip = name->in6.sin6_addr;
	if (rds_ip_is_scoped(&addr.ip))
		addr.scope = name->in6.sin6_scope_id;
	return addr;
}

#endif
