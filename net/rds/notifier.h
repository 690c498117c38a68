/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Notifiers report the completion of an operation or of a zero-copy send to its socket. */
#ifndef RDS_NOTIFIER_H
#define RDS_NOTIFIER_H

#include <compat/compat.h>

struct rds_sock;

/**
 * struct rds_notifier - the completion of an operation or of a zero-copy send
 * @node: in rds_sock.notify_queue or rds_sock.zcookie_queue; guarded by rds_sock.lock
 * @rs: the socket; the notifier holds a reference until it is queued or cancelled
 * @token: the value that the user gave to identify it
 * @status: RDS_RDMA_*
 * @always: report a success too, and not only a failure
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
