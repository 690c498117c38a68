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
 * struct rds_tcp_cursor - the position in the current message, for one direction of the stream
 * @header: the message's header
 * @msg: the message, with a reference; NULL between messages, and until a received header is
 *     complete
 * @done: the bytes of header and payload that have been transferred
 */
struct rds_tcp_cursor {
	struct rds_header header;
	struct rds_msg *msg;
	u32 done;
};

/**
 * struct rds_tcp_link - a link over one TCP socket
 * @link: the core's part
 * @sock: the socket; NULL if none could be created
 * @work: does the I/O that neither a callback nor a process does
 * @is_wakeup: we have the higher address, so this socket only asks the peer to connect to us, and
 *     carries no message
 * @started: the link has been started, and may carry messages
 * @rx_direct: the data_ready callback reads the socket, and @work does not; written under the
 *     socket lock
 * @framing_lost: an invalid header was received, so nothing more can be read
 * @rx: the message that is being received
 * @read: the bytes that have been read from the socket
 * @consumed: a value of @read at which every complete message had been delivered
 * @barrier: the value that path 0's @consumed must reach before this link delivers its first
 *     message for a socket; U64_MAX until that is known, and 0 once it is reached
 * @tx: the message that is being sent
 * @tx_next: the message that follows it at once, if that is known
 * @taken: the length of the stream, up to the end of the last message taken from the queue
 * @wants_space: the last write found the socket full, so an ACK must schedule @work
 * @tx_claimed: @work or a process is writing to the socket
 * @tx_contended: another has wanted to write meanwhile
 * @acked: the bytes of @taken that the peer's TCP has acknowledged
 * @snd_una: the TCP sequence number that corresponds to @acked
 *
 * Only the reader writes @framing_lost to @barrier. Only the holder of the claim writes @tx to
 * @wants_space. The link's lock guards the fields after those.
 */
struct rds_tcp_link {
	struct rds_link link;
	struct socket *sock;
	struct delayed_work work;
	bool is_wakeup;
	bool started;

	bool rx_direct;
	bool framing_lost;
	struct rds_tcp_cursor rx;
	u64 read;
	u64 consumed;
	u64 barrier;

	struct rds_tcp_cursor tx;
	struct rds_tcp_cursor tx_next;
	u64 taken;
	bool wants_space;

	bool tx_claimed;
	bool tx_contended;
	u64 acked;
	u32 snd_una;
};

static inline struct rds_tcp_link *to_tcp_link(struct rds_link *link)
{
	return container_of(link, struct rds_tcp_link, link);
}

/* Runs @work as soon as possible. Any context. */
static inline void rds_tcp_schedule(struct delayed_work *work)
{
	mod_delayed_work(rds_wq, work, 0);
}

/* Runs @work in 20 ms, after a temporary failure such as a lack of memory. */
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
