/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The control messages of sendmsg(). */
#ifndef RDS_CMSG_H
#define RDS_CMSG_H

#include <linux/socket.h>

#include <compat/compat.h>

struct rds_msg;
struct rds_sock;

/**
 * struct rds_cmsgs - the control messages of one sendmsg(), each NULL if absent
 * @op: RDS_CMSG_RDMA_ARGS, or one of the four atomic types
 * @key: RDS_CMSG_RDMA_DEST or RDS_CMSG_RDMA_MAP, which send an MR's key to the peer
 * @zcookie: RDS_CMSG_ZCOPY_COOKIE
 */
struct rds_cmsgs {
	const struct cmsghdr *op;
	const struct cmsghdr *key;
	const struct cmsghdr *zcookie;
};

int rds_cmsgs_parse(struct rds_sock *rs, struct msghdr *mh, struct rds_cmsgs *cmsgs);
int rds_cmsgs_apply(struct rds_sock *rs, const struct rds_cmsgs *cmsgs, struct rds_msg *msg);
void rds_cmsgs_undo(struct rds_sock *rs, const struct rds_cmsgs *cmsgs, struct rds_msg *msg);

#endif
