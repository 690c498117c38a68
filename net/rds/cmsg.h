/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The control messages of sendmsg(). */
#ifndef RDS_CMSG_H
#define RDS_CMSG_H

#include <linux/socket.h>

#include <compat/compat.h>

struct rds_msg;
struct rds_sock;

/* A send's control messages, each NULL if it has none of that kind. */
struct rds_cmsgs {
	const struct cmsghdr *op;
	const struct cmsghdr *key;
	const struct cmsghdr *zcookie;
};

int rds_cmsgs_parse(struct rds_sock *rs, struct msghdr *mh, struct rds_cmsgs *cmsgs);
int rds_cmsgs_apply(struct rds_sock *rs, const struct rds_cmsgs *cmsgs, struct rds_msg *msg);
void rds_cmsgs_undo(struct rds_sock *rs, const struct rds_cmsgs *cmsgs, struct rds_msg *msg);

#endif
