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

/* For each socket. SO_SNDBUF does not bound empty messages, nor the pongs that pings cause. */
#define RDS_MAX_QUEUED		8192
#define RDS_MAX_NOTIFIERS	65536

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

int rds_sockets_init(void);
void rds_sockets_cleanup(void);

#endif
