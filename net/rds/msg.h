/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Messages, sent and received. */
#ifndef RDS_MSG_H
#define RDS_MSG_H

#include <linux/bvec.h>
#include <linux/rds.h>
#include <linux/refcount.h>
#include <linux/skbuff.h>

#include <compat/compat.h>

#include "addr.h"
#include "wire.h"

struct rds_conn_path;
struct rds_flow;
struct rds_notifier;
struct rds_op;
struct rds_sender;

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

extern atomic_t rds_nr_rx_tracers;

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

struct rds_msg *rds_msg_alloc(u32 length, gfp_t gfp);
struct rds_msg *rds_msg_alloc_rx(const struct rds_hdr_info *hdr, gfp_t gfp);
int rds_msg_add_pages(struct rds_msg *msg, u32 bytes, gfp_t gfp);
void rds_msg_put(struct rds_msg *msg);
u32 rds_msg_truesize(const struct rds_msg *msg);
struct rds_msg *rds_msg_copy_from_user(struct iov_iter *from);
struct rds_msg *rds_msg_zcopy_from_user(struct iov_iter *from, kuid_t user);

#endif
