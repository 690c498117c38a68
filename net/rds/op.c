// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Builds RDMA and atomic operations from the arguments of sendmsg(), and completes them. An
 * operation keeps its local pages pinned until rds_op_complete().
 */
#include <linux/rds.h>
#include <linux/uio.h>

#include "main.h"
#include "notifier.h"
#include "op.h"
#include "pins.h"
#include "socket.h"
#include "stats.h"
#include "transport.h"
#include "wire.h"

static void rds_op_free(struct work_struct *work)
{
	struct rds_op *op = container_of(work, struct rds_op, work);

	rds_unpin_pages(&op->pins);
	kfree(op);
}

/*
 * Reports @status to the socket if the user asked for it, and frees @op from a work item. The
 * device must have finished with the operation's memory. Any context except hard IRQ.
 */
void rds_op_complete(struct rds_op *op, u8 status)
{
	struct rds_notifier *notifier = op->notifier;

	if (status == RDS_RDMA_SUCCESS && op->kind == RDS_OP_READ)
		rds_count_by(recv_rdma_bytes, op->length);
	else if (status == RDS_RDMA_SUCCESS)
		rds_count_by(send_rdma_bytes, op->length);
	rds_pins_unaccount_memlock(&op->pins);
	if (notifier && (notifier->always || status != RDS_RDMA_SUCCESS)) {
		notifier->status = status;
		rds_notifier_queue(notifier, &notifier->rs->notify_queue);
	} else {
		rds_notifier_cancel(&notifier);
	}
	queue_work(rds_wq, &op->work);
}

/* Copies @template, fills in the fields that all kinds share, and pins @ranges. */
static struct rds_op *rds_op_alloc(struct rds_sock *rs, const struct rds_op *template,
				   const struct rds_iovec *ranges, u32 count, u64 cookie, u64 flags,
				   u64 token)
{
	bool always = flags & RDS_RDMA_NOTIFY_ME;
	struct rds_op *op;
	int err;

	/* No MR has this key, and a peer's rdmavt would take it for all of its kernel's memory. */
	if (!lower_32_bits(cookie))
		return ERR_PTR(-EINVAL);
	op = kmemdup(template, sizeof(*op), GFP_KERNEL_ACCOUNT);
	if (!op)
		return ERR_PTR(-ENOMEM);
	op->fence = flags & RDS_RDMA_FENCE;
	op->status = RDS_RDMA_DROPPED;
	op->key = lower_32_bits(cookie);
	op->addr += upper_32_bits(cookie);
	INIT_WORK(&op->work, rds_op_free);

	err = rds_pin_pages(&op->pins, rs->user, ranges, count, op->kind != RDS_OP_WRITE);
	if (!err && (always || READ_ONCE(rs->recverr))) {
		op->notifier = rds_notifier_alloc(rs, token, always);
		err = PTR_ERR_OR_ZERO(op->notifier);
		if (err)
			rds_unpin_pages(&op->pins);
	}
	if (!err)
		return op;
	kfree(op);
	return ERR_PTR(err);
}

/* Builds an RDMA read or write from RDS_CMSG_RDMA_ARGS. May sleep. */
struct rds_op *rds_op_alloc_rdma(struct rds_sock *rs, const struct rds_rdma_args *args)
{
	struct rds_op template = {
		.kind = args->flags & RDS_RDMA_READWRITE ? RDS_OP_WRITE : RDS_OP_READ,
		.addr = args->remote_vec.addr,
	};
	struct rds_op *op = ERR_PTR(-EINVAL);
	struct rds_iovec *ranges;
	u64 total = 0, i;

	if (args->remote_vec.bytes > RDS_MAX_MESSAGE || args->nr_local > UIO_MAXIOV)
		return ERR_PTR(-EMSGSIZE);
	if (!args->nr_local)
		return op;
	ranges = memdup_array_user(u64_to_user_ptr(args->local_vec_addr), args->nr_local,
				   sizeof(*ranges));
	if (IS_ERR(ranges))
		return ERR_CAST(ranges);

	for (i = 0; i < args->nr_local && rds_pages_spanned(&ranges[i]) > 0; i++)
		total += ranges[i].bytes;
	if (i == args->nr_local && total <= args->remote_vec.bytes)
		op = rds_op_alloc(rs, &template, ranges, i, args->cookie, args->flags,
				  args->user_token);
	kfree(ranges);
	if (!IS_ERR(op)) {
		rds_count(send_rdma);
		op->length = total;
	}
	return op;
}

/* Builds an atomic operation from a control message of @type. May sleep. */
struct rds_op *rds_op_alloc_atomic(struct rds_sock *rs, int type,
				   const struct rds_atomic_args *args)
{
	struct rds_iovec result = { args->local_addr, sizeof(u64) };
	struct rds_op template = { .addr = args->remote_addr };
	int err;

	if (type == RDS_CMSG_ATOMIC_FADD || type == RDS_CMSG_MASKED_ATOMIC_FADD) {
		template.kind = RDS_OP_FETCH_ADD;
		template.operand = args->m_fadd.add;
		template.operand_mask = args->m_fadd.nocarry_mask;
		template.masked = type == RDS_CMSG_MASKED_ATOMIC_FADD && template.operand_mask;
	} else {
		template.kind = RDS_OP_COMPARE_SWAP;
		template.operand = args->m_cswp.compare;
		template.operand_mask = args->m_cswp.compare_mask;
		template.swap = args->m_cswp.swap;
		template.swap_mask = args->m_cswp.swap_mask;
		template.masked = type == RDS_CMSG_MASKED_ATOMIC_CSWP &&
				  ~(template.operand_mask & template.swap_mask);
	}
	if (!IS_ALIGNED(result.addr, sizeof(u64)) || rds_pages_spanned(&result) < 0)
		return ERR_PTR(-EFAULT);
	err = template.masked ? rs->transport->check_masked_atomics(&rs->bound) : 0;
	if (err)
		return ERR_PTR(err);
	return rds_op_alloc(rs, &template, &result, 1, args->cookie, args->flags, args->user_token);
}
