/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An RDS socket. */
#ifndef RDS_SOCKET_H
#define RDS_SOCKET_H

#include <linux/rds.h>
#include <linux/xarray.h>
#include <net/sock.h>

#include <compat/compat.h>

#include "addr.h"
#include "sysctl.h"

struct rds_laddr;
struct rds_transport;

/*
 * Limits for each socket: on unacknowledged pings and empty messages, and on notifiers. The first
 * is needed because SO_SNDBUF bounds neither empty messages nor the pongs that pings cause.
 */
#define RDS_MAX_QUEUED		8192
#define RDS_MAX_NOTIFIERS	65536

/**
 * struct rds_sock - an RDS socket, which is freed after an RCU grace period
 * @sk: the generic socket
 * @node: in rds_socks; guarded by rds_socks_lock
 * @user: the user who created the socket, and is charged for its use of shared limits
 * @transport: the transport, with a module reference; fixed once it is set or the socket is bound
 * @laddr: the bound address; set once, after @transport and @bound
 * @bound: the bound address and port
 * @peer: the default destination, from connect(); its address is all zeros if there is none
 * @tos: the type of service; fixed once it is not 0 or @has_sent is set
 * @has_sent: the socket has created a flow
 * @has_read: the socket has read a message since its last send
 * @recverr: RDS_RECVERR is on
 * @cong_monitor: RDS_CONG_MONITOR is on
 * @traces: the value of SO_RDS_MSG_RXPATH_LATENCY
 * @flows: the socket's flows, by connection id
 * @mrs: the socket's MRs, by the upper 24 bits of their rkeys
 * @recv_mutex: lets one reader at a time use the first entry of each queue
 * @cong_node: in rds_cong_waiters, while @cong_mask is not 0
 * @cong_mask: the groups of the congested ports that the socket waits for
 * @cong_notify: the groups that have cleared, and have not been reported to the user
 * @lock: see below
 * @dead: the socket is closed
 * @congested: the port is set in our congestion map, so peers accept no new sends to it
 * @hold: peers are also asked to hold back the messages that they have queued for the port
 * @snd_bytes: the payload bytes that are unacknowledged
 * @snd_count: the number of pings and empty messages that are unacknowledged
 * @recv_queue: the unread messages
 * @rcv_bytes: the payload bytes in @recv_queue
 * @rcv_truesize: the memory that @recv_queue occupies
 * @notify_queue: the notifiers of completed operations
 * @zcookie_queue: the notifiers of completed zero-copy sends
 * @nr_notifiers: the number of notifiers of both kinds, including those not yet queued
 *
 * Locking:
 * - The socket lock guards changes to @transport to @has_sent, and to @traces.
 * - @has_read, @recverr and @cong_monitor are written with WRITE_ONCE() and no lock.
 * - @flows and @mrs have their own xa_locks.
 * - rds_cong_waiters_lock guards @cong_node, @cong_mask and @cong_notify.
 * - @lock guards @dead to @zcookie_queue.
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
	bool has_read;
	bool recverr;
	bool cong_monitor;
	struct rds_rx_trace_so traces;
	struct xarray flows;
	struct xarray mrs;
	struct mutex recv_mutex;	/* serialises readers */

	struct list_head cong_node;
	u64 cong_mask;
	u64 cong_notify;

	spinlock_t lock;	/* guards the fields below */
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

extern struct mutex rds_socks_lock;
extern struct list_head rds_socks;

static inline struct rds_sock *to_rds_sock(struct sock *sk)
{
	return container_of(sk, struct rds_sock, sk);
}

static inline bool rds_sock_is_bound(struct rds_sock *rs)
{
	/* Pairs with rds_port_bind(). */
	return smp_load_acquire(&rs->laddr);
}

/* The kernel doubles SO_SNDBUF and SO_RCVBUF to allow for overhead, but RDS counts only payload. */
static inline u32 rds_send_limit(const struct rds_sock *rs)
{
	return READ_ONCE(rs->sk.sk_sndbuf) / 2;
}

static inline u32 rds_recv_limit(const struct rds_sock *rs)
{
	return READ_ONCE(rs->sk.sk_rcvbuf) / 2;
}

/* The bytes of memory that unread messages may occupy before more count as overflow. */
static inline unsigned long rds_sock_capacity(const struct rds_sock *rs)
{
	return rds_setting(max_recv_bytes) + 4UL * rds_recv_limit(rs);
}

/* Whether the send buffer accepts another message. */
static inline bool rds_sock_has_room(const struct rds_sock *rs)
{
	return READ_ONCE(rs->snd_bytes) < rds_send_limit(rs) &&
	       READ_ONCE(rs->snd_count) < RDS_MAX_QUEUED;
}

int rds_sockets_init(void);
void rds_sockets_cleanup(void);

#endif
