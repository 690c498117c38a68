// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The control messages of a send. */
#include "rds.h"

/* Returns where one of this type belongs, and how long it must be; or NULL. */
static const struct cmsghdr **rds_control_place(struct rds_controls *controls, int type,
						size_t *size)
{
	switch (type) {
	case RDS_CMSG_RDMA_ARGS:
		*size = sizeof(struct rds_rdma_args);
		return &controls->op;
	case RDS_CMSG_ATOMIC_FADD ... RDS_CMSG_MASKED_ATOMIC_CSWP:
		*size = sizeof(struct rds_atomic_args);
		return &controls->op;
	case RDS_CMSG_RDMA_DEST:
		*size = sizeof(rds_rdma_cookie_t);
		return &controls->key;
	case RDS_CMSG_RDMA_MAP:
		*size = sizeof(struct rds_get_mr_args);
		return &controls->key;
	case RDS_CMSG_ZCOPY_COOKIE:
		*size = sizeof(u32);
		return &controls->cookie;
	default:
		return NULL;
	}
}

/* Check their form and their mix, before anything is done for any of them. */
int rds_controls_find(struct rds_sock *rs, struct msghdr *hdr, struct rds_controls *controls)
{
	const struct cmsghdr **place;
	struct cmsghdr *cmsg;
	size_t size;

	*controls = (struct rds_controls) {};
	for_each_cmsghdr(cmsg, hdr) {
		if (!CMSG_OK(hdr, cmsg))
			return -EINVAL;
		if (cmsg->cmsg_level != SOL_RDS)
			continue;
		place = rds_control_place(controls, cmsg->cmsg_type, &size);
		if (!place || *place || cmsg->cmsg_len < CMSG_LEN(size))
			return -EINVAL;
		*place = cmsg;
	}
	if (controls->op && (controls->key || controls->cookie))
		return -EINVAL;
	return controls->op && !rs->transport->map ? -EOPNOTSUPP : 0;
}

static int rds_control_op(struct rds_sock *rs, const struct cmsghdr *cmsg, struct rds_msg *msg)
{
	const struct rds_atomic_args *atomic = CMSG_DATA(cmsg);
	const struct rds_rdma_args *transfer = CMSG_DATA(cmsg);
	bool is_atomic = cmsg->cmsg_type != RDS_CMSG_RDMA_ARGS;
	struct rds_op *op = is_atomic ? rds_op_atomic(rs, cmsg->cmsg_type, atomic) :
					rds_op_transfer(rs, transfer);

	if (IS_ERR(op))
		return PTR_ERR(op);
	msg->op = op;
	msg->head.used_key = is_atomic ? 0 : op->key;
	msg->silent = (is_atomic ? atomic->flags : transfer->flags) & RDS_RDMA_SILENT &&
		      !msg->head.length;
	return 0;
}

static int rds_control_key(struct rds_sock *rs, const struct cmsghdr *cmsg, struct rds_msg *msg)
{
	u64 cookie = *(u64 *)CMSG_DATA(cmsg);
	int err;

	if (cmsg->cmsg_type == RDS_CMSG_RDMA_MAP)
		err = rds_mr_add(rs, CMSG_DATA(cmsg), &cookie);
	else
		err = rds_mr_exists(rs, lower_32_bits(cookie)) ? 0 : -EINVAL;
	if (!err)
		msg->head.cookie = cookie;
	return err;
}

int rds_controls_apply(struct rds_sock *rs, const struct rds_controls *controls,
		       struct rds_msg *msg)
{
	if (controls->cookie) {
		struct rds_notice *notice;

		notice = rds_notice_alloc(rs, *(u32 *)CMSG_DATA(controls->cookie), true);
		if (IS_ERR(notice))
			return PTR_ERR(notice);
		msg->cookie = notice;
	}
	if (controls->op)
		return rds_control_op(rs, controls->op, msg);
	return controls->key ? rds_control_key(rs, controls->key, msg) : 0;
}

/* A send that fails leaves no MR and no notice. */
void rds_controls_undo(struct rds_sock *rs, const struct rds_controls *controls,
		       struct rds_msg *msg)
{
	rds_notice_withdraw(&msg->cookie);
	if (msg->op)
		rds_notice_withdraw(&msg->op->notice);
	if (msg->head.cookie && controls->key->cmsg_type == RDS_CMSG_RDMA_MAP)
		rds_mr_remove(rs, lower_32_bits(msg->head.cookie));
}
