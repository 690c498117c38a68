/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The queue pair, and the lock order of the whole driver.
 *
 * All of a QP's transport runs under qp->lock, with bottom halves off. Locks nest in this
 * order, outermost first:
 *
 *	qp->lock (two QPs: the lower address first)
 *	  region->writer_lock
 *	    region->lock (several only for reading)
 *	  sq->post_lock, rq->lock, cq->lock, port->lock, the locks of dev's xarrays
 *	  the network stack's locks, shca_pfault_lock
 *	    a run queue's lock, shca_usage_lock
 *	the lock of an on-demand MR's xarray (process context only)
 *	  shca_usage_lock
 *
 * A consumer's handler is called with none of these held, and never by a verb itself.
 */
#ifndef SHCA_QP_H
#define SHCA_QP_H

#include <linux/hrtimer.h>
#include <net/sock.h>
#include <rdma/ib_verbs.h>

#include "backpressure.h"
#include "device.h"
#include "pfault.h"
#include "req.h"
#include "resp.h"
#include "rq.h"
#include "sq.h"
#include "stats.h"
#include "table.h"
#include "user.h"
#include "wire.h"
#include "uapi/shca_abi.h"

struct shca_buf;
struct shca_cq;
struct shca_srq;

/* Attributes that modify_qp sets. */
struct shca_qp_attr {
	struct shca_path path;
	u32 dest_qpn;
	u32 qkey;
	u32 access;
	u16 pkey_index;
	u8 mtu_shift;
	u8 timeout;
	u8 retry_cnt;
	u8 rnr_retry;
	u8 min_rnr_timer;
	u8 max_rd_atomic;
	u8 max_dest_rd_atomic;
};

/*
 * The core frees its QP as soon as it is destroyed; ours lasts an RCU grace period
 * longer, in the RESET state, in which nothing follows its pointers.
 *
 * An XRC initiator has no receive queue. A target has no queue at all, and has pd, recv_cq
 * and srq only between shca_qp_get_srq() and shca_qp_put_srq().
 */
struct shca_qp {
	struct shca_table_entry entry;
	struct shca_dev *dev;
	struct ib_qp *ib;
	struct shca_charge charge;
	const struct ib_pd *pd;
	struct shca_cq *send_cq;
	struct shca_cq *recv_cq;
	struct shca_srq *srq;
	const struct ib_xrcd *xrcd;	/* Only an XRC target has one */
	struct shca_buf *buf;
	u8 transport;
	struct list_head attachments;	/* Under the device's attach_mutex */
	struct socket *socket;	/* What our packets in the network stack are charged to */
	struct sock *sk;
	void (*saved_write_space)(struct sock *sk);
	atomic_t sched;		/* See sched.c */
	struct list_head sched_node;
	bool timer_fired;
	struct hrtimer timer;
	unsigned long pending_events;	/* A bit for each that the consumer has yet to hear */
	struct rcu_head rcu;

	spinlock_t lock;	/* Guards the rest */
	enum ib_qp_state state;
	bool draining;		/* In SQD, with sends under way */
	bool report_drained;
	bool report_last_wqe;
	ktime_t timer_expires;		/* What the timer is set for, or 0 */
	ktime_t paused_until;		/* The end of a wait for the link, or 0 */
	struct shca_backpressure backpressure;
	struct shca_pfault pfault;
	struct sk_buff_head loopback;	/* Packets to this adapter, yet to be delivered */
	bool delivering;		/* Some have left that queue, and have yet to arrive */
	struct shca_qp_attr attr;
	struct shca_sq sq;
	struct shca_rq rq;
	struct shca_requester req;
	struct shca_responder resp;
	struct sk_buff_head read_backlog;	/* Requests that wait for a read's response */
	struct shca_recv_entry recv;	/* Our copy of the receive in use. Must be last. */
};

struct shca_qp_handle {
	struct ib_qp ib;
	struct shca_qp *qp;
};

#define to_shca_qp(handle)	(container_of(handle, struct shca_qp_handle, ib)->qp)

void shca_qp_queue_event(struct shca_qp *qp, enum ib_event_type type);
void shca_qp_report_events(struct shca_qp *qp);
void shca_qp_set_error(struct shca_qp *qp);

static inline void shca_qp_count_reason(struct shca_qp *qp, enum shca_counter reason)
{
	shca_count_reason(qp->dev, qp->entry.number, reason);
}

static inline bool shca_qp_is_reliable(const struct shca_qp *qp)
{
	return qp->transport == SHCA_RC || qp->transport == SHCA_XRC;
}

static inline bool shca_qp_is_special(const struct shca_qp *qp)
{
	return qp->entry.number <= 1;
}

static inline bool shca_qp_has_rq(const struct shca_qp *qp)
{
	return qp->rq.ring.slots;
}

static inline bool shca_qp_may_receive(const struct shca_qp *qp)
{
	return qp->state >= IB_QPS_RTR && qp->state != IB_QPS_ERR;
}

static inline bool shca_qp_may_send(const struct shca_qp *qp)
{
	return qp->state == IB_QPS_RTS || qp->state == IB_QPS_SQD;
}

static inline enum shca_pfault_state shca_pfault_state(const struct shca_qp *qp)
{
	/* Pairs with the release in shca_pfault_complete(). */
	return smp_load_acquire(&qp->pfault.state);
}

static inline bool shca_qp_in_pfault(const struct shca_qp *qp)
{
	return shca_pfault_state(qp) == SHCA_PFAULT_PENDING ||
	       !skb_queue_empty(&qp->pfault.backlog);
}

/* The memory of the QP's packets that are still in the network stack. */
static inline int shca_qp_wmem(const struct shca_qp *qp)
{
	return sk_wmem_alloc_get(qp->sk);
}

#endif
