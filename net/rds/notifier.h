/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Notifiers report the completion of an operation or of a zero-copy send to its socket. */
#ifndef RDS_NOTIFIER_H
#define RDS_NOTIFIER_H

#include <compat/compat.h>

struct rds_sock;

/**
 * struct rds_notifier - the end of an operation, or of a zero-copy send
 * @node: in the socket's queue
 * @rs: the socket, held until then
 * @token: the user's
 * @status: RDS_RDMA_*
 * @always: the user wants it for a success too
 */
struct rds_notifier {
	struct list_head node;
	struct rds_sock *rs;
	u64 token;
	u8 status;
	bool always;
};

struct rds_notifier *rds_notifier_alloc(struct rds_sock *rs, u64 token, bool always);
void rds_notifier_free(struct rds_notifier *notifier);
void rds_notifier_cancel(struct rds_notifier **notifier);
void rds_notifier_queue(struct rds_notifier *notifier, struct list_head *queue);

#endif
