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
#include "fsm.h"
#include "irq.h"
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
struct shca_cm_proxy;
struct shca_cq;
struct shca_srq;

/* The attributes that modify_qp sets. Under the QP's lock. */
struct shca_qp_attr {
	struct shca_path path;
	u32 dest_qpn;
	u32 qkey;
	u32 access;
	u16 pkey_index;
	u8 mtu_shift;		/* log2 of the path MTU */
	u8 timeout;
	u8 retry_cnt;
	u8 rnr_retry;
	u8 min_rnr_timer;
	u8 max_rd_atomic;
	u8 max_dest_rd_atomic;
};

/*
 * A QP. ib_core frees its struct ib_qp as soon as the QP is destroyed, so that is a separate
 * allocation, struct shca_qp_handle. This structure lasts an RCU grace period longer. It is then
 * in the RESET state, in which no code follows its pointers.
 *
 * An XRC initiator has no receive queue. An XRC target has no queue at all, and has pd, recv_cq
 * and srq only between shca_qp_get_srq() and shca_qp_put_srq().
 */
struct shca_qp {
	/* Constant after creation, except as said above. */
	struct shca_table_entry entry;	/* entry.number is the QPN */
	struct shca_dev *dev;
	struct ib_qp *ib;
	struct shca_charge charge;
	const struct ib_pd *pd;
	struct shca_cq *send_cq;
	struct shca_cq *recv_cq;
	struct shca_srq *srq;
	const struct ib_xrcd *xrcd;	/* Only an XRC target has one */
	struct shca_buf *buf;
	u8 transport;		/* An enum shca_transport */
	bool for_netdev;	/* It was created with IB_QP_CREATE_NETDEV_USE */
	u8 *offload_frame;	/* Only with IB_QP_CREATE_IPOIB_UD_LSO; see offload.c */
	struct shca_cm_proxy *cm_proxy;	/* Only QP1 has one, with SHCA_QUIRK_CM_PROXY */
	u8 *sa_mad;		/* Only QP1 has one, with SHCA_FEATURE_OPA; see opa_sa.c */
	struct list_head attachments;	/* Under the device's attach_mutex */
	struct socket *socket;	/* Packets in the network stack are charged to it */
	struct sock *sk;
	void (*saved_write_space)(struct sock *sk);
	/* Scheduling, which does not take @lock. */
	atomic_t sched;		/* SHCA_QP_SCHEDULED and SHCA_QP_MISSED */
	struct list_head sched_node;	/* In a run queue, under that queue's lock */
	bool timer_fired;	/* Set by the timer, and cleared by the next tx pass */
	struct hrtimer timer;
	unsigned long pending_events;	/* A bit for each enum ib_event_type to report; atomic */
	struct shca_irq irq;	/* Reports them, if it is a hard interrupt */
	struct rcu_head rcu;

	spinlock_t lock;	/* Guards the fields below. Taken with bottom halves off. */
	enum ib_qp_state state;	/* Set by shca_qp_apply(); the verbs also read it unlocked */
	struct shca_port *port;	/* Port 1 until modify_qp names another; also read unlocked */
	struct net_device *netdev;	/* The accelerated netdev that has its traffic, or NULL */
	u8 cached_state;	/* @state at the last modify_qp or query_qp */
	bool draining;		/* In SQD, and sends that had started have yet to complete */
	bool report_drained;	/* Raise IB_EVENT_SQ_DRAINED when they have */
	bool report_last_wqe;	/* Raise IB_EVENT_QP_LAST_WQE_REACHED at the next SRQ flush */
	ktime_t timer_expires;		/* What the timer is set for, or 0 */
	ktime_t paused_until;	/* The end of the backoff after the link's queue was full, or 0 */
	struct shca_backpressure backpressure;
	struct shca_pfault pfault;
	struct sk_buff_head loopback;	/* Packets to this adapter, yet to be delivered */
	bool delivering;	/* Packets taken from @loopback are being delivered */
	struct shca_qp_attr attr;
	struct shca_sq sq;
	struct shca_rq rq;
	struct shca_requester req;
	struct shca_responder resp;
	struct sk_buff_head read_backlog;	/* Requests that wait for a read's response */
	struct shca_recv_entry recv;	/* A copy of the current receive. Must be last. */
};

struct shca_qp_handle {
	struct ib_qp ib;
	struct shca_qp *qp;
};

#define to_shca_qp(handle)	(container_of(handle, struct shca_qp_handle, ib)->qp)

/* qp_state.c */
void shca_qp_queue_event(struct shca_qp *qp, enum ib_event_type type);
void shca_qp_report_events(struct shca_irq *irq);
void shca_qp_apply(struct shca_qp *qp, enum shca_input input);

static inline void shca_qp_count_reason(struct shca_qp *qp, enum shca_counter reason)
{
	shca_count_reason(qp->port, qp->entry.number, reason);
}

static inline bool shca_qp_is_reliable(const struct shca_qp *qp)
{
	return qp->transport == SHCA_RC || qp->transport == SHCA_XRC;
}

/* QP0 or QP1. */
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

/* Whether a page fault is pending, or packets still wait behind one. */
static inline bool shca_qp_in_pfault(const struct shca_qp *qp)
{
	return shca_pfault_state(qp) == SHCA_PFAULT_PENDING ||
	       !skb_queue_empty(&qp->pfault.backlog);
}

/* A QP that a fatal error has not moved to ERR does nothing until it is there. */
static inline bool shca_qp_is_frozen(const struct shca_qp *qp)
{
	return shca_has_fault(qp->dev, SHCA_FAULT_FATAL) && qp->state != IB_QPS_ERR;
}

/*
 * Charge a packet for the link to the QP. XPS picks a transmit queue by the sending CPU, and two
 * queues would reorder the QP's packets, so all of them claim the same CPU.
 */
static inline void shca_qp_own_skb(struct shca_qp *qp, struct sk_buff *skb)
{
	qp->backpressure.charged += skb->truesize;
	skb_set_owner_w(skb, qp->sk);
#ifdef CONFIG_XPS
	skb->sender_cpu = reciprocal_scale(__hash_32(qp->entry.number), nr_cpu_ids) + 1;
#endif
}

/* The memory of the QP's packets that are still in the network stack. */
static inline int shca_qp_wmem(const struct shca_qp *qp)
{
	return sk_wmem_alloc_get(qp->sk);
}

#endif
