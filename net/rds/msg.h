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
	RDS_INLINE,		/* One buffer, allocated with the rds_msg */
	RDS_PAGES,		/* Pages of its own; all are full except the last */
	RDS_ZCOPY,		/* The user's pages, for MSG_ZEROCOPY */
};

/**
 * struct rds_msg - a message that is being sent or received
 * @hdr: the fields of its header
 * @node: in one of a connection's send queues, or in a socket's receive queue
 * @ref: one reference for that queue, and one for each use by a link
 * @storage: an enum rds_storage
 * @silent: only @op is sent, with no header or payload (RDS_RDMA_SILENT)
 * @sndbuf_half_full: the socket's send buffer was at least half full with this message
 * @needs_ack: its header must ask for an ACK: it is a probe, or it filled the send buffer
 * @overflow: the message is charged to max_recv_overflow_bytes
 * @op: the RDMA or atomic operation that precedes the message; NULL once that has completed
 * @zcopy_notifier: tells the sender when its pages are free for reuse; NULL unless zero-copy
 * @user: the user who is charged for the zero-copy pages
 * @locked: the charge of those pages to RLIMIT_MEMLOCK
 * @ack_mark: the value of rds_link_acked() that acknowledges the message: its sequence number on
 *     RDMA, and the stream offset of its end on TCP
 * @path: the path on which it is queued
 * @sender: its user's rds_sender; NULL for a heartbeat or a handshake
 * @flow: its socket's flow; NULL for the kernel's own messages, for an orphan, and once the
 *     message has left the send queues
 * @flow_node: in rds_flow.msgs, or in rds_conn.orphans
 * @from: the source address
 * @stamp: the time at which it was queued on the socket, if that has SO_TIMESTAMP
 * @times: local_clock() when its header arrived, when it was complete and when it was queued; 0
 *     unless some socket has SO_RDS_MSG_RXPATH_LATENCY
 * @nr_vecs: the number of entries of @vecs that are in use
 * @vecs: the payload
 *
 * A message that is being sent uses @ack_mark to @flow_node, and rds_conn.lock guards it. A
 * received message uses @from to @times.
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

/* The longest payload that is stored inline. A longer one takes at least one page. */
#define RDS_INLINE_MAX	(PAGE_SIZE / 2 - sizeof(struct rds_msg) - sizeof(struct bio_vec))

extern atomic_t rds_nr_rx_tracers;

static inline struct rds_msg *rds_msg_get(struct rds_msg *msg)
{
	refcount_inc(&msg->ref);
	return msg;
}

/* Points @iter at the part of the payload that has been allocated so far. */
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
