/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A link over TCP: one socket, and the work item that does its I/O. */
#ifndef RDS_TCP_LINK_H
#define RDS_TCP_LINK_H

#include <net/tcp.h>

#include <compat/compat.h>

#include "../link.h"
#include "../main.h"
#include "../wire.h"

struct rds_info;
struct rds_msg;

/**
 * struct rds_tcp_cursor - how far one direction of a stream has got
 * @header: the current message's
 * @msg: that, held; NULL between messages, and until an arriving header is whole
 * @done: bytes of the header and the payload together
 */
struct rds_tcp_cursor {
	struct rds_header header;
	struct rds_msg *msg;
	u32 done;
};

/**
 * struct rds_tcp_link - a socket
 * @link: the core's part
 * @sock: NULL if there was no memory for it
 * @work: does all its I/O, and owns the rest
 * @is_wakeup: it only asks the peer to connect to us
 * @started: it carries
 * @framing_lost: nothing more can be read from it
 * @tx: see there
 * @rx: see there
 * @written: bytes that TCP has taken
 * @acked: those of them that the peer's TCP has
 * @read: bytes that have been read from TCP
 * @consumed: those of them whose whole messages have all been delivered
 * @barrier: the value of path 0's @consumed that the first message waits for; 0 after that
 */
struct rds_tcp_link {
	struct rds_link link;
	struct socket *sock;
	struct delayed_work work;
	bool is_wakeup;
	bool started;
	bool framing_lost;
	struct rds_tcp_cursor tx;
	struct rds_tcp_cursor rx;
	u64 written;
	u64 acked;
	u64 read;
	u64 consumed;
	u64 barrier;
};

static inline struct rds_tcp_link *to_tcp_link(struct rds_link *link)
{
	return container_of(link, struct rds_tcp_link, link);
}

/* Any context. */
static inline void rds_tcp_schedule(struct delayed_work *work)
{
	mod_delayed_work(rds_wq, work, 0);
}

/* After a failure that may pass. */
static inline void rds_tcp_schedule_retry(struct delayed_work *work)
{
	queue_delayed_work(rds_wq, work, HZ / 50);
}

void rds_tcp_set_callbacks(struct sock *sk, struct delayed_work *work);
void rds_tcp_abort(struct socket *sock);
struct rds_link *rds_tcp_alloc(void);
void rds_tcp_connect(struct rds_link *link);
void rds_tcp_accept(struct rds_link *link);
void rds_tcp_push(struct rds_link *link);
void rds_tcp_start(struct rds_link *link);
void rds_tcp_close(struct rds_link *link);
void rds_tcp_get_info(struct rds_link *link, struct rds_info *info, bool ipv6);

#endif
