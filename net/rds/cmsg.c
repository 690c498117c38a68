// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The control messages of sendmsg(). All of them are validated before any takes effect, and a
 * send that fails undoes their effects. Everything here runs in the sender's process context.
 */
#include <linux/rds.h>

#include "cmsg.h"
#include "mr.h"
#include "msg.h"
#include "notifier.h"
#include "op.h"
#include "socket.h"
#include "transport.h"

/* Returns the field of @cmsgs for @type and sets *@size to its minimum length; NULL if unknown. */
static const struct cmsghdr **rds_cmsg_slot(struct rds_cmsgs *cmsgs, int type, size_t *size)
{
	switch (type) {
	case RDS_CMSG_RDMA_ARGS:
		*size = sizeof(struct rds_rdma_args);
		return &cmsgs->op;
	case RDS_CMSG_ATOMIC_FADD ... RDS_CMSG_MASKED_ATOMIC_CSWP:
		*size = sizeof(struct rds_atomic_args);
		return &cmsgs->op;
	case RDS_CMSG_RDMA_DEST:
		*size = sizeof(rds_rdma_cookie_t);
		return &cmsgs->key;
	case RDS_CMSG_RDMA_MAP:
		*size = sizeof(struct rds_get_mr_args);
		return &cmsgs->key;
	case RDS_CMSG_ZCOPY_COOKIE:
		*size = sizeof(u32);
		return &cmsgs->zcookie;
	default:
		return NULL;
	}
}

/* Finds the control messages of @mh, and checks their lengths and their combination. */
int rds_cmsgs_parse(struct rds_sock *rs, struct msghdr *mh, struct rds_cmsgs *cmsgs)
{
	const struct cmsghdr **slot;
	struct cmsghdr *cmsg;
	size_t size;

	*cmsgs = (struct rds_cmsgs) {};
	for_each_cmsghdr(cmsg, mh) {
		if (!CMSG_OK(mh, cmsg))
			return -EINVAL;
		if (cmsg->cmsg_level != SOL_RDS)
			continue;
		slot = rds_cmsg_slot(cmsgs, cmsg->cmsg_type, &size);
		if (!slot || *slot || cmsg->cmsg_len < CMSG_LEN(size))
			return -EINVAL;
		*slot = cmsg;
	}
	if (cmsgs->op && (cmsgs->key || cmsgs->zcookie))
		return -EINVAL;
	return cmsgs->op && !rs->transport->map ? -EOPNOTSUPP : 0;
}

static int rds_cmsg_op(struct rds_sock *rs, const struct cmsghdr *cmsg, struct rds_msg *msg)
{
	const struct rds_atomic_args *atomic = CMSG_DATA(cmsg);
	const struct rds_rdma_args *transfer = CMSG_DATA(cmsg);
	bool is_atomic = cmsg->cmsg_type != RDS_CMSG_RDMA_ARGS;
	struct rds_op *op = is_atomic ? rds_op_alloc_atomic(rs, cmsg->cmsg_type, atomic) :
					rds_op_alloc_rdma(rs, transfer);

	if (IS_ERR(op))
		return PTR_ERR(op);
	msg->op = op;
	msg->hdr.used_rkey = is_atomic ? 0 : op->key;
	msg->silent = (is_atomic ? atomic->flags : transfer->flags) & RDS_RDMA_SILENT &&
		      !msg->hdr.length;
	return 0;
}

static int rds_cmsg_mr(struct rds_sock *rs, const struct cmsghdr *cmsg, struct rds_msg *msg)
{
	u64 cookie = *(u64 *)CMSG_DATA(cmsg);
	int err;

	if (cmsg->cmsg_type == RDS_CMSG_RDMA_MAP)
		err = rds_mr_add(rs, CMSG_DATA(cmsg), &cookie);
	else
		err = rds_mr_offer(rs, lower_32_bits(cookie)) ? 0 : -EINVAL;
	if (!err)
		msg->hdr.rdma_cookie = cookie;
	return err;
}

/* Attaches the notifier, operation or MR key that @cmsgs ask for to @msg. May sleep. */
int rds_cmsgs_apply(struct rds_sock *rs, const struct rds_cmsgs *cmsgs, struct rds_msg *msg)
{
	if (cmsgs->zcookie) {
		struct rds_notifier *notifier;

		notifier = rds_notifier_alloc(rs, *(u32 *)CMSG_DATA(cmsgs->zcookie), true);
		if (IS_ERR(notifier))
			return PTR_ERR(notifier);
		msg->zcopy_notifier = notifier;
	}
	if (cmsgs->op)
		return rds_cmsg_op(rs, cmsgs->op, msg);
	return cmsgs->key ? rds_cmsg_mr(rs, cmsgs->key, msg) : 0;
}

/* After a failed send, cancels the notifiers and removes the MR that the send created. */
void rds_cmsgs_undo(struct rds_sock *rs, const struct rds_cmsgs *cmsgs, struct rds_msg *msg)
{
	rds_notifier_cancel(&msg->zcopy_notifier);
	if (msg->op)
		rds_notifier_cancel(&msg->op->notifier);
	if (msg->hdr.rdma_cookie && cmsgs->key->cmsg_type == RDS_CMSG_RDMA_MAP)
		rds_mr_remove(rs, lower_32_bits(msg->hdr.rdma_cookie));
}
