// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Allocates and frees messages, and fills them from user memory. A message is reference counted,
 * because a link may still be sending it after it has left the send queues.
 */
#include <linux/rds.h>
#include <linux/sched/clock.h>

#include "msg.h"
#include "notifier.h"
#include "op.h"
#include "pins.h"
#include "socket.h"
#include "stats.h"
#include "wire.h"

/* The number of sockets with SO_RDS_MSG_RXPATH_LATENCY. While it is 0, no times are recorded. */
atomic_t rds_nr_rx_tracers;

static struct rds_msg *__rds_msg_alloc(u32 length, enum rds_storage storage, u32 vecs, gfp_t gfp)
{
	struct rds_msg *msg;

	msg = kmalloc(struct_size(msg, vecs, vecs) + (storage == RDS_INLINE ? length : 0), gfp);
	if (!msg)
		return NULL;
	memset(msg, 0, sizeof(*msg));
	msg->hdr.length = length;
	msg->storage = storage;
	refcount_set(&msg->ref, 1);
	return msg;
}

/*
 * Allocates a message with one reference. A payload of up to RDS_INLINE_MAX bytes is allocated
 * with it. A longer one needs rds_msg_add_pages().
 */
struct rds_msg *rds_msg_alloc(u32 length, gfp_t gfp)
{
	struct rds_msg *msg;

	if (length > RDS_INLINE_MAX)
		return __rds_msg_alloc(length, RDS_PAGES, DIV_ROUND_UP(length, PAGE_SIZE), gfp);
	msg = __rds_msg_alloc(length, RDS_INLINE, 1, gfp);
	if (msg && length)
		bvec_set_virt(&msg->vecs[msg->nr_vecs++], &msg->vecs[1], length);
	return msg;
}
EXPORT_SYMBOL_NS_GPL(rds_msg_alloc, HAWSER_NS);

/* Allocates the message for a received header that rds_header_parse() has accepted. */
struct rds_msg *rds_msg_alloc_rx(const struct rds_hdr_info *hdr, gfp_t gfp)
{
	struct rds_msg *msg = rds_msg_alloc(hdr->length, gfp);

	if (!msg)
		return NULL;
	msg->hdr = *hdr;
	msg->times[0] = atomic_read(&rds_nr_rx_tracers) ? local_clock() : 0;
	return msg;
}
EXPORT_SYMBOL_NS_GPL(rds_msg_alloc_rx, HAWSER_NS);

/* Allocates the missing pages for the first @bytes of the payload. May be retried after -ENOMEM. */
int rds_msg_add_pages(struct rds_msg *msg, u32 bytes, gfp_t gfp)
{
	u32 at;

	for (at = msg->nr_vecs * PAGE_SIZE; at < min(bytes, msg->hdr.length); at += PAGE_SIZE) {
		struct page *page = alloc_page(gfp);

		if (!page)
			return -ENOMEM;
		bvec_set_page(&msg->vecs[msg->nr_vecs++], page,
			      min_t(u32, msg->hdr.length - at, PAGE_SIZE), 0);
	}
	return 0;
}
EXPORT_SYMBOL_NS_GPL(rds_msg_add_pages, HAWSER_NS);

/*
 * Drops a reference; @msg may be NULL. The last one cancels an operation that has not completed,
 * and queues the zero-copy notifier. Any context except hard IRQ.
 */
void rds_msg_put(struct rds_msg *msg)
{
	u32 i;

	if (!msg || !refcount_dec_and_test(&msg->ref))
		return;
	for (i = 0; msg->storage != RDS_INLINE && i < msg->nr_vecs; i++)
		put_page(msg->vecs[i].bv_page);
	if (msg->storage == RDS_ZCOPY) {
		rds_pins_uncharge(msg->user, msg->nr_vecs);
		mm_unaccount_pinned_pages(&msg->locked);
	}
	if (msg->op)
		rds_op_complete(msg->op, RDS_RDMA_CANCELED);
	if (msg->zcopy_notifier)
		rds_notifier_queue(msg->zcopy_notifier, &msg->zcopy_notifier->rs->zcookie_queue);
	kfree(msg);
}
EXPORT_SYMBOL_NS_GPL(rds_msg_put, HAWSER_NS);

/* Returns the bytes of memory that @msg occupies, including its own structure. */
u32 rds_msg_truesize(const struct rds_msg *msg)
{
	if (msg->storage == RDS_INLINE)
		return kmalloc_size_roundup(struct_size(msg, vecs, 1) + msg->hdr.length);
	return struct_size(msg, vecs, msg->nr_vecs) + msg->nr_vecs * PAGE_SIZE;
}

struct rds_msg *rds_msg_copy_from_user(struct iov_iter *from)
{
	struct rds_msg *msg = rds_msg_alloc(iov_iter_count(from), GFP_KERNEL_ACCOUNT);
	int err = msg ? rds_msg_add_pages(msg, U32_MAX, GFP_KERNEL_ACCOUNT) : -ENOMEM;
	u32 i;

	for (i = 0; !err && i < msg->nr_vecs; i++)
		if (!copy_from_iter_full(bvec_virt(&msg->vecs[i]), msg->vecs[i].bv_len, from))
			err = -EFAULT;
	if (err) {
		rds_msg_put(msg);
		return ERR_PTR(err);
	}
	rds_count_by(copy_from_user, msg->hdr.length);
	return msg;
}

/* Builds a message that refers to the user's pages, and charges them to @user. May sleep. */
struct rds_msg *rds_msg_zcopy_from_user(struct iov_iter *from, kuid_t user)
{
	u32 pages = iov_iter_npages(from, INT_MAX), size = iov_iter_count(from);
	struct rds_msg *msg = __rds_msg_alloc(size, RDS_ZCOPY, pages, GFP_KERNEL_ACCOUNT);

	/* Each vector holds a whole page, however few of its bytes are sent. */
	if (pages)
		size = max_t(u32, size, (pages - 1) * PAGE_SIZE);
	if (!msg || mm_account_pinned_pages(&msg->locked, size) || rds_pins_charge(user, pages)) {
		rds_msg_put(msg);
		return ERR_PTR(-ENOMEM);
	}
	msg->user = user;
	while (iov_iter_count(from) && msg->nr_vecs < pages) {
		struct page *page;
		size_t offset;
		ssize_t length = iov_iter_get_pages2(from, &page, PAGE_SIZE, 1, &offset);

		if (length <= 0)
			break;
		bvec_set_page(&msg->vecs[msg->nr_vecs++], page, length, offset);
	}
	rds_pins_uncharge(user, pages - msg->nr_vecs);
	if (!iov_iter_count(from))
		return msg;
	rds_msg_put(msg);
	return ERR_PTR(-EFAULT);
}
