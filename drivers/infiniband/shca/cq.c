// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The verbs of completion queues, and the interrupt that reports a CQ's events. Only kernel
 * consumers poll and arm here: the provider does both in the mapped ring. completion.c adds the
 * completions.
 */
#include <linux/time_namespace.h>
#include <rdma/uverbs_ioctl.h>

#include "cq.h"
#include "device.h"
#include "mmap.h"
#include "ring.h"
#include "user.h"
#include "verbs.h"
#include "uapi/shca_abi.h"

/*
 * Call the consumer's handlers. They may post and poll, so they run one at a time and under no
 * lock.
 */
static void shca_cq_irq(struct shca_irq *irq)
{
	struct shca_cq *cq = container_of(irq, struct shca_cq, irq);
	unsigned long pending_events = xchg(&cq->pending_events, 0);
	struct ib_event event = { .device = cq->ib.device, .element.cq = &cq->ib,
				  .event = IB_EVENT_CQ_ERR };

	if (pending_events & BIT(SHCA_CQ_EVENT_COMP) && cq->ib.comp_handler)
		cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
	if (pending_events & BIT(SHCA_CQ_EVENT_ERR) && cq->ib.event_handler)
		cq->ib.event_handler(&event, cq->ib.cq_context);
}

/*
 * Remove the completions of a QP that is being destroyed, because a kernel consumer would
 * dereference their wc->qp. The provider does the same for a process's CQ.
 *
 * Context: May sleep. Takes cq->lock.
 */
void shca_cq_clean(struct shca_cq *cq, const struct ib_qp *qp)
{
	unsigned long flags;
	u32 from, to;

	if (cq->ib.uobject)
		return;
	spin_lock_irqsave(&cq->lock, flags);
	for (from = cq->head, to = from; from != cq->ring.header->tail;) {
		struct ib_wc *wc = shca_ring_slot(&cq->ring, --from);

		if (wc->qp != qp)
			*(struct ib_wc *)shca_ring_slot(&cq->ring, --to) = *wc;
	}
	cq->ring.header->tail = to;
	spin_unlock_irqrestore(&cq->lock, flags);

	/*
	 * Wait for a handler that this QP has triggered. ib_free_cq() cancels the handler's work
	 * before it calls destroy_cq, so a later handler would queue that work again.
	 */
	shca_irq_flush(&cq->irq);
	if (READ_ONCE(cq->pending_events))
		shca_irq_raise(&cq->irq);
}

static int shca_poll_cq(struct ib_cq *ib, int wanted, struct ib_wc *wc)
{
	struct shca_cq *cq = to_shca_cq(ib);
	unsigned long flags;
	int polled;

	spin_lock_irqsave(&cq->lock, flags);
	for (polled = 0; polled < wanted && shca_cq_used(cq); polled++)
		wc[polled] = *(struct ib_wc *)shca_ring_slot(&cq->ring, cq->ring.header->tail++);
	spin_unlock_irqrestore(&cq->lock, flags);
	return polled;
}

static int shca_req_notify_cq(struct ib_cq *ib, enum ib_cq_notify_flags how)
{
	u32 arm = how & IB_CQ_SOLICITED ? SHCA_RING_ARM_SOLICITED : SHCA_RING_ARM_ANY;
	const struct shca_dev *dev = to_shca_dev(ib->device);
	struct shca_cq *cq = to_shca_cq(ib);
	unsigned long flags;
	bool missed;

	spin_lock_irqsave(&cq->lock, flags);
	missed = how & IB_CQ_REPORT_MISSED_EVENTS && shca_cq_used(cq);
	if (!missed || !shca_has_quirk(dev, SHCA_QUIRK_MISSED_NOT_ARMED))
		cq->ring.header->flags |= arm;
	spin_unlock_irqrestore(&cq->lock, flags);
	if (!missed || !shca_has_quirk(dev, SHCA_QUIRK_NO_MISSED_EVENTS))
		return missed;
	shca_cq_queue_event(cq, SHCA_CQ_EVENT_COMP);
	return 0;
}

static struct shca_buf *shca_cq_alloc_ring(const struct shca_cq *cq, struct shca_ring *ring,
					   u32 entries, struct ib_udata *udata)
{
	u32 stride = udata ? sizeof(struct ib_uverbs_wc) : sizeof(struct ib_wc);

	if (!entries || entries > SHCA_MAX_CQE)
		return ERR_PTR(-EINVAL);
	if (cq->timestamps)
		stride += sizeof(struct shca_timestamps);
	shca_ring_init(ring, entries, stride);
	return shca_buf_alloc(ring, NULL, udata);
}

static int shca_cq_parse_request(struct shca_cq *cq, struct ib_udata *udata)
{
	struct shca_create_cq request;
	struct timespec64 offset = {};

	if (udata->inlen < sizeof(request))
		return -EINVAL;
	if (ib_copy_from_udata(&request, udata, sizeof(request)))
		return -EFAULT;
	if (request.flags & ~SHCA_CQ_TIMESTAMPS || request.reserved)
		return -EOPNOTSUPP;
	cq->timestamps = request.flags & SHCA_CQ_TIMESTAMPS;
	timens_add_monotonic(&offset);
	cq->clock_offset = timespec64_to_ktime(offset);
	return 0;
}

static int shca_create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr,
			  struct compat_cq_call *call)
{
	struct ib_udata *udata = compat_cq_udata(call);
	struct shca_cq *cq = to_shca_cq(ib);
	int err;

	if (attr->flags)
		return -EOPNOTSUPP;
	err = udata ? shca_cq_parse_request(cq, udata) : 0;
	if (!err)
		err = shca_charge(&cq->charge, shca_user_type(udata), SHCA_RES_CQ, 0);
	if (err)
		return err;
	cq->buf = shca_cq_alloc_ring(cq, &cq->ring, attr->cqe, udata);
	if (IS_ERR(cq->buf)) {
		shca_uncharge(&cq->charge);
		return PTR_ERR(cq->buf);
	}
	ib->cqe = cq->ring.slots;
	spin_lock_init(&cq->lock);
	shca_irq_init(&cq->irq, to_shca_dev(ib->device), shca_cq_irq);
	shca_firmware_command(to_shca_dev(ib->device));
	return 0;
}

/*
 * Copy the waiting completions to @ring, switch to it, and return the old memory in @buf. The
 * caller holds cq->lock, and the provider does not poll during a resize.
 */
static int shca_cq_switch_ring(struct shca_cq *cq, struct shca_ring *ring, struct shca_buf **buf)
{
	u32 used = shca_cq_used(cq), index;

	if (used > min(ring->slots, cq->ring.slots))
		return -EINVAL;
	if (used > SHCA_MAX_CQE_RESIZE)
		return -EBUSY;
	for (index = cq->head - used; index != cq->head; index++)
		memcpy(shca_ring_slot(ring, index), shca_ring_slot(&cq->ring, index), ring->stride);
	ring->header->head = cq->head;
	ring->header->tail = cq->head - used;
	ring->header->flags = READ_ONCE(cq->ring.header->flags);
	cq->ring = *ring;
	cq->ib.cqe = ring->slots;
	swap(cq->buf, *buf);
	return 0;
}

static int shca_resize_cq(struct ib_cq *ib, compat_cq_size_t entries, struct ib_udata *udata)
{
	struct shca_cq *cq = to_shca_cq(ib);
	struct shca_buf *buf;
	struct shca_ring ring;
	int err;

	buf = shca_cq_alloc_ring(cq, &ring, entries, udata);
	if (IS_ERR(buf))
		return PTR_ERR(buf);
	spin_lock_irq(&cq->lock);
	err = shca_cq_switch_ring(cq, &ring, &buf);
	spin_unlock_irq(&cq->lock);
	shca_buf_release(buf);
	return err;
}

static int shca_destroy_cq(struct ib_cq *ib, struct ib_udata *udata)
{
	struct shca_cq *cq = to_shca_cq(ib);

	shca_irq_stop(&cq->irq);
	shca_buf_release(cq->buf);
	shca_uncharge(&cq->charge);
	return 0;
}

const struct ib_device_ops shca_cq_ops = {
	.create_cq = shca_create_cq,
	.destroy_cq = shca_destroy_cq,
	.poll_cq = shca_poll_cq,
	.req_notify_cq = shca_req_notify_cq,
	.resize_user_cq = shca_resize_cq,
	INIT_RDMA_OBJ_SIZE(ib_cq, shca_cq, ib),
};
