// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Creates and destroys a link's QP and CQ, and processes the CQ.
 *
 * One context at a time processes the CQ: irq_poll while the link is up, and the connection
 * worker once it has disabled irq_poll to close the link.
 */
#include <linux/rds.h>
#include <rdma/ib_cache.h>

#include "common/vector.h"
#include "../info.h"
#include "../link.h"
#include "../stats.h"
#include "../wire.h"
#include "device.h"
#include "link.h"
#include "main.h"
#include "recv.h"
#include "send.h"
#include "wc.h"

#define RDS_POLL_WEIGHT		64
#define RDS_NAK_TIMEOUT		(HZ / 5)
#define RDS_FLUSH_TIMEOUT	HZ
#define RDS_RING_MIN		4UL
#define RDS_RING_MAX		8192UL

struct rds_link *rds_rdma_alloc(void)
{
	struct rds_rdma_link *rl = kzalloc(sizeof(*rl), GFP_KERNEL);

	if (!rl)
		return NULL;
	INIT_LIST_HEAD(&rl->rx.buffers);
	return &rl->link;
}

/* Handles up to @budget completions and returns their number. Bottom halves are disabled. */
static int rds_rdma_process_cq(struct rds_rdma_link *rl, int budget, struct rds_ack_state *acks)
{
	int done = 0, wanted, count, i;

	do {
		wanted = min_t(int, budget - done, ARRAY_SIZE(rl->wcs));
		count = max(ib_poll_cq(rl->cq, wanted, rl->wcs), 0);
		for (i = 0; i < count; i++) {
			if (!rl->wcs[i].status)
				WRITE_ONCE(rl->link.last_activity, jiffies);
			if (rds_wc_is_send(&rl->wcs[i]))
				rds_tx_complete(rl, &rl->wcs[i]);
			else
				rds_rx_complete(rl, &rl->wcs[i], acks);
		}
		done += count;
	} while (count == wanted && done < budget);
	return done;
}

/*
 * The irq_poll handler. It completes the poll and rearms the CQ under the link's lock. So once
 * rds_rdma_stop() has disabled the poll and taken that lock, the handler has finished with the
 * link.
 */
static int rds_rdma_poll(struct irq_poll *poll, int budget)
{
	struct rds_rdma_link *rl = container_of(poll, struct rds_rdma_link, poll);
	struct rds_ack_state acks = {};
	int done = rds_rdma_process_cq(rl, budget, &acks);

	rds_count(ib_tasklet_call);
	rds_rx_grow_on_burst(rl, done < budget);
	spin_lock(rl->link.lock);
	rds_tx_process_acks(rl, &acks);
	if (done < budget) {
		irq_poll_complete(poll);
		if (ib_req_notify_cq(rl->cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS) > 0)
			irq_poll_sched(poll);
	}
	spin_unlock(rl->link.lock);
	return done;
}

static void rds_rdma_comp_handler(struct ib_cq *cq, void *context)
{
	struct rds_rdma_link *rl = context;

	rds_count(ib_evt_handler_call);
	irq_poll_sched(&rl->poll);
}

static void rds_rdma_qp_event(struct ib_event *event, void *context)
{
	struct rds_rdma_link *rl = context;

	if (event->event == IB_EVENT_COMM_EST)
		rdma_notify(rl->id, event->event);
	else if (event->event == IB_EVENT_QP_ACCESS_ERR)
		rds_link_fail(&rl->link, RDS_WHY_REMOTE_ACCESS);
	else if (event->event != IB_EVENT_PATH_MIG)
		rds_link_fail(&rl->link, RDS_WHY_BROKEN);
}

/* Each ring gets at most half of the device's largest CQ, because the two rings share one. */
static u32 rds_ring_size(const struct ib_device *ib, unsigned long wanted)
{
	u32 max_val = min(ib->attrs.max_qp_wr, ib->attrs.max_cqe / 2);

	return min_t(u32, clamp(wanted, RDS_RING_MIN, RDS_RING_MAX), max_val);
}

/*
 * Creates the send ring, the CQ and the QP of a link whose id is bound to a device. It posts no
 * receives. rds_rdma_cleanup_qp() cleans up after a failure too.
 */
int rds_rdma_setup_qp(struct rds_rdma_link *rl)
{
	struct ib_device *ib = rl->id->device;
	u32 sends = rds_ring_size(ib, rds_rdma_setting(max_send_wr));
	struct ib_qp_init_attr init = {
		.event_handler = rds_rdma_qp_event,
		.qp_context = rl,
		.cap.max_send_wr = rounddown_pow_of_two(sends),
		.cap.max_recv_wr = rds_ring_size(ib, rds_rdma_setting(max_recv_wr)),
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	struct ib_cq_init_attr cq_init = {
		.cqe = init.cap.max_send_wr + init.cap.max_recv_wr,
		.comp_vector = next_comp_vector(ib),
	};
	int err = rds_dev_attach(rl) ?: rds_tx_init(rl, init.cap.max_send_wr);

	if (err)
		return err;
	/* mlx4 and mlx5 call the handler of a CQ that is not armed, after a fatal error. */
	irq_poll_init(&rl->poll, RDS_POLL_WEIGHT, rds_rdma_poll);
	irq_poll_disable(&rl->poll);
	init.send_cq = ib_create_cq(ib, rds_rdma_comp_handler, rds_rdma_qp_event, rl, &cq_init);
	if (IS_ERR(init.send_cq))
		return PTR_ERR(init.send_cq);
	rl->cq = init.send_cq;
	rl->rx.limit = init.cap.max_recv_wr;
	init.recv_cq = rl->cq;
	init.cap.max_send_sge = rds_dev_max_sge(rl->dev);
	init.cap.max_recv_sge = rds_dev_max_sge(rl->dev);
	return rdma_create_qp(rl->id, rl->dev->pd, &init);
}

/* Schedules the first poll. Polling was disabled until now, so nothing has been delivered yet. */
void rds_rdma_start(struct rds_link *link)
{
	struct rds_rdma_link *rl = to_rdma_link(link);

	rl->started = true;
	irq_poll_enable(&rl->poll);
	local_bh_disable();
	irq_poll_sched(&rl->poll);
	local_bh_enable();
}

/*
 * Whether our QP may still have to send the NAK for an access error. rxe reports the error before
 * it sends the NAK. The QP then enters the error state, and its flushed receives stop the ring.
 */
static bool rds_rdma_nak_pending(const struct rds_rdma_link *rl)
{
	return READ_ONCE(rl->link.failure) == RDS_WHY_REMOTE_ACCESS && !rl->rx.stopped;
}

/*
 * Handles as many completions as the CQ can hold. Each may deliver a whole bundle, so bottom
 * halves are enabled between polls. Returns whether no operation is outstanding and no NAK pending.
 */
static bool rds_rdma_drain_once(struct rds_rdma_link *rl)
{
	int left = rl->cq->cqe, count;
	bool done;

	do {
		struct rds_ack_state acks = {};

		local_bh_disable();
		count = rds_rdma_process_cq(rl, RDS_POLL_WEIGHT, &acks);
		spin_lock(rl->link.lock);
		rds_tx_process_acks(rl, &acks);
		done = !rds_tx_op_outstanding(&rl->tx) && !rds_rdma_nak_pending(rl);
		spin_unlock(rl->link.lock);
		local_bh_enable();
		cond_resched();
		left -= count;
	} while (count == RDS_POLL_WEIGHT && left > 0);
	return done;
}

/* Processes the CQ until no operation is outstanding and no NAK is pending, or until @timeout. */
static void rds_rdma_drain(struct rds_rdma_link *rl, unsigned long timeout)
{
	unsigned long deadline = jiffies + timeout;

	while (!rds_rdma_drain_once(rl) && time_before(jiffies, deadline))
		usleep_range(1000, 2000);
}

/*
 * Stops the QP so that each outstanding operation gets its true status.
 *
 * The peer's DREQ can overtake its NAK, which a QP in the error state would ignore. So after a
 * DREQ or an access error, wait up to 200 ms before disconnecting. After the disconnect every
 * signaled send completes, unless the device has died; wait up to 1 s for that.
 */
static void rds_rdma_stop(struct rds_rdma_link *rl)
{
	enum rds_reason reason = READ_ONCE(rl->link.failure);

	irq_poll_disable(&rl->poll);
	scoped_guard(spinlock_bh, rl->link.lock)
		rl->tx.stopped = true;
	/* Always poll once: bnxt_re reports what is unpolled at the disconnect as flushed. */
	rds_rdma_drain(rl, reason == RDS_WHY_PEER_CLOSED || reason == RDS_WHY_REMOTE_ACCESS ?
			   RDS_NAK_TIMEOUT : 0);
	rdma_disconnect(rl->id);
	rds_rdma_drain(rl, RDS_FLUSH_TIMEOUT);
}

/* Stops and destroys the QP, the CQ and both rings. The caller has set rl->closing. May sleep. */
void rds_rdma_cleanup_qp(struct rds_rdma_link *rl)
{
	if (!rl->dev)
		return;
	if (rl->started)
		rds_rdma_stop(rl);
	if (rl->id->qp)
		rdma_destroy_qp(rl->id);
	if (rl->cq) {
		compat_settle_cq(rl->cq);
		ib_destroy_cq(rl->cq);
	}
	rds_tx_cleanup(rl);
	rds_rx_cleanup(rl);
	rds_dev_detach(rl);
}

#define RDS_FILL_INFO(record, rl) do {							\
	memset(&(record), 0, sizeof(record));						\
	rdma_read_gids((rl)->id, (union ib_gid *)(record).src_gid,			\
		       (union ib_gid *)(record).dst_gid);				\
	(record).max_send_wr = (rl)->tx.size;						\
	(record).max_recv_wr = (rl)->rx.limit;						\
	(record).max_send_sge = rds_dev_max_sge((rl)->dev);				\
	(record).rdma_mr_max = rds_rdma_settings.pool_size[RDS_POOL_1M];		\
	(record).rdma_mr_size = RDS_MAX_MESSAGE / PAGE_SIZE;				\
	(record).tos = (rl)->link.key.tos;						\
	(record).sl = (rl)->id->route.path_rec->sl;					\
	(record).cache_allocs = READ_ONCE((rl)->rx.size);				\
} while (0)

void rds_rdma_get_info(struct rds_link *link, struct rds_info *info, bool ipv6)
{
	struct rds6_info_rdma_connection v6;
	struct rds_info_rdma_connection v4;

	RDS_FILL_INFO(v6, to_rdma_link(link));
	v6.src_addr = link->key.local;
	v6.dst_addr = link->key.peer;
	RDS_FILL_INFO(v4, to_rdma_link(link));
	v4.src_addr = v6.src_addr.s6_addr32[3];
	v4.dst_addr = v6.dst_addr.s6_addr32[3];
	rds_info_add(info, ipv6 ? (void *)&v6 : &v4);
}
