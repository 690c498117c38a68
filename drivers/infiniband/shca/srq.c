// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The verbs of shared receive queues, and of the XRC domains that group them. An adapter of
 * type shca_ib_nosrq has neither. rq.c fetches the receives.
 */
#include "device.h"
#include "mmap.h"
#include "ring.h"
#include "rq.h"
#include "srq.h"
#include "user.h"
#include "verbs.h"
#include "xrc.h"

struct shca_xrcd {
	struct ib_xrcd ib;
	struct shca_charge charge;
};

#define to_shca_xrcd(xrcd)	container_of(xrcd, struct shca_xrcd, ib)

static int shca_post_srq_recv(struct ib_srq *ib, const struct ib_recv_wr *wr,
			      const struct ib_recv_wr **bad)
{
	struct shca_srq *srq = to_shca_srq(ib);
	bool doorbell;

	if (ib->uobject) {
		*bad = wr;
		return -EINVAL;
	}
	return shca_rq_post(&srq->rq, wr, bad, &doorbell);
}

static void shca_srq_limit_work(struct work_struct *work)
{
	struct ib_srq *ib = &container_of(work, struct shca_srq, limit_work)->ib;
	struct ib_event event = { .device = ib->device, .element.srq = ib,
				  .event = IB_EVENT_SRQ_LIMIT_REACHED };

	if (ib->event_handler)
		ib->event_handler(&event, ib->srq_context);
}

static int shca_create_srq(struct ib_srq *ib, struct ib_srq_init_attr *init, struct ib_udata *udata)
{
	struct shca_srq *srq = to_shca_srq(ib);
	struct ib_srq_attr *attr = &init->attr;
	int err;

	if (init->srq_type != IB_SRQT_BASIC && (init->srq_type != IB_SRQT_XRC || !udata))
		return -EOPNOTSUPP;
	if (!attr->max_wr || attr->max_wr > SHCA_MAX_WR ||
	    attr->max_sge > to_shca_dev(ib->device)->profile.max_recv_sge)
		return -EINVAL;
	err = shca_charge(&srq->charge, shca_user_type(udata), SHCA_RES_SRQ, 0);
	if (err)
		return err;
	shca_rq_init(&srq->rq, attr->max_wr, attr->max_sge);
	srq->buf = shca_buf_alloc(&srq->rq.ring, NULL, udata);
	err = PTR_ERR_OR_ZERO(srq->buf);
	if (err)
		goto uncharge;
	mutex_init(&srq->modify_mutex);
	INIT_WORK(&srq->limit_work, shca_srq_limit_work);
	err = init->srq_type == IB_SRQT_XRC ? shca_xrc_srq_add(srq) : 0;
	if (err)
		goto free_queues;
	attr->max_wr = srq->rq.ring.slots;
	return 0;

free_queues:
	shca_buf_release(srq->buf);
uncharge:
	shca_uncharge(&srq->charge);
	return err;
}

static void shca_ring_copy(struct shca_ring *to, const struct shca_ring *from, u32 index)
{
	memcpy(shca_ring_slot(to, index), shca_ring_slot(from, index), to->stride);
}

/*
 * Copy the posted receives to @ring, switch to it, and return the old memory in @buf. The bulk is
 * copied without rq->lock, while QPs go on fetching. A kernel consumer may post meanwhile, and
 * those receives are copied under the lock. The provider does not post during a resize.
 */
static int shca_srq_switch_ring(struct shca_srq *srq, struct shca_ring *ring, struct shca_buf **buf)
{
	struct shca_dev *dev = to_shca_dev(srq->ib.device);
	struct shca_rq *rq = &srq->rq;
	unsigned long flags;
	u32 index, end;
	bool fits;

	scoped_guard(spinlock_irqsave, &rq->lock) {
		index = rq->tail;
		end = index + shca_ring_pending(dev->ports, &rq->ring, index);
	}
	for (; index != end; index++) {
		shca_ring_copy(ring, &rq->ring, index);
		cond_resched();
	}

	spin_lock_irqsave(&rq->lock, flags);
	if (!srq->ib.uobject)
		end = rq->ring.header->head;
	fits = end - rq->tail <= ring->slots;
	if (fits) {
		for (; index != end; index++)
			shca_ring_copy(ring, &rq->ring, index);
		ring->header->head = end;
		ring->header->tail = rq->tail;
		rq->ring = *ring;
		swap(srq->buf, *buf);
	}
	spin_unlock_irqrestore(&rq->lock, flags);
	return fits ? 0 : -EINVAL;
}

static int shca_srq_resize(struct shca_srq *srq, u32 entries, struct ib_udata *udata)
{
	struct shca_resize_srq request;
	struct shca_buf *buf;
	struct shca_ring ring;
	int err;

	if (udata) {
		if (udata->inlen < sizeof(request))
			return -EINVAL;
		err = ib_copy_from_udata(&request, udata, sizeof(request));
		if (err)
			return err;
		udata->outbuf = u64_to_user_ptr(request.response);
		udata->outlen = sizeof(struct shca_queues_resp);
	}
	shca_ring_init(&ring, entries, srq->rq.ring.stride);
	buf = shca_buf_alloc(&ring, NULL, udata);
	if (IS_ERR(buf))
		return PTR_ERR(buf);
	err = shca_srq_switch_ring(srq, &ring, &buf);
	shca_buf_release(buf);
	return err;
}

static int shca_modify_srq(struct ib_srq *ib, struct ib_srq_attr *attr, enum ib_srq_attr_mask mask,
			   struct ib_udata *udata)
{
	struct shca_srq *srq = to_shca_srq(ib);
	u32 entries, limit;
	int err;

	if (mask & ~(IB_SRQ_MAX_WR | IB_SRQ_LIMIT))
		return -EOPNOTSUPP;
	guard(mutex)(&srq->modify_mutex);
	entries = mask & IB_SRQ_MAX_WR ? attr->max_wr : srq->rq.ring.slots;
	limit = mask & IB_SRQ_LIMIT ? attr->srq_limit : READ_ONCE(srq->limit);
	if (!entries || entries > SHCA_MAX_WR || limit > entries)
		return -EINVAL;
	err = mask & IB_SRQ_MAX_WR ? shca_srq_resize(srq, entries, udata) : 0;
	if (err || !(mask & IB_SRQ_LIMIT))
		return err;
	scoped_guard(spinlock_irqsave, &srq->rq.lock)
		srq->limit = limit;
	return 0;
}

static int shca_query_srq(struct ib_srq *ib, struct ib_srq_attr *attr)
{
	struct shca_srq *srq = to_shca_srq(ib);
	unsigned long flags;

	spin_lock_irqsave(&srq->rq.lock, flags);
	attr->max_wr = srq->rq.ring.slots;
	attr->max_sge = srq->rq.max_sge;
	attr->srq_limit = srq->limit;
	spin_unlock_irqrestore(&srq->rq.lock, flags);
	return 0;
}

static int shca_destroy_srq(struct ib_srq *ib, struct ib_udata *udata)
{
	struct shca_srq *srq = to_shca_srq(ib);

	if (ib->srq_type == IB_SRQT_XRC)
		shca_xrc_srq_remove(srq);
	cancel_work_sync(&srq->limit_work);
	shca_buf_release(srq->buf);
	shca_uncharge(&srq->charge);
	return 0;
}

const struct ib_device_ops shca_srq_ops = {
	.create_srq = shca_create_srq,
	.destroy_srq = shca_destroy_srq,
	.modify_srq = shca_modify_srq,
	.post_srq_recv = shca_post_srq_recv,
	.query_srq = shca_query_srq,
	INIT_RDMA_OBJ_SIZE(ib_srq, shca_srq, ib),
};

static int shca_alloc_xrcd(struct ib_xrcd *ib, struct ib_udata *udata)
{
	return shca_charge(&to_shca_xrcd(ib)->charge, shca_user_type(udata), SHCA_RES_XRCD, 0);
}

static int shca_dealloc_xrcd(struct ib_xrcd *ib, struct ib_udata *udata)
{
	shca_uncharge(&to_shca_xrcd(ib)->charge);
	return 0;
}

const struct ib_device_ops shca_xrcd_ops = {
	.alloc_xrcd = shca_alloc_xrcd,
	.dealloc_xrcd = shca_dealloc_xrcd,
	INIT_RDMA_OBJ_SIZE(ib_xrcd, shca_xrcd, ib),
};
