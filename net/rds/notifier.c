// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Allocates notifiers and queues them on their sockets. */
#include "notifier.h"
#include "socket.h"

/* Returns -ENOBUFS if the socket has all the notices that it may. */
struct rds_notifier *rds_notifier_alloc(struct rds_sock *rs, u64 token, bool always)
{
	struct rds_notifier *notifier;

	if (!atomic_add_unless(&rs->nr_notifiers, 1, RDS_MAX_NOTIFIERS))
		return ERR_PTR(-ENOBUFS);
	notifier = kmalloc(sizeof(*notifier), GFP_KERNEL_ACCOUNT);
	if (!notifier) {
		atomic_dec(&rs->nr_notifiers);
		return ERR_PTR(-ENOMEM);
	}
	*notifier = (struct rds_notifier) { .rs = rs, .token = token, .always = always };
	sock_hold(&rs->sk);
	return notifier;
}

/* For one that was posted. */
void rds_notifier_free(struct rds_notifier *notifier)
{
	atomic_dec(&notifier->rs->nr_notifiers);
	kfree(notifier);
}

/* For one that is not to be posted after all, or NULL. */
void rds_notifier_cancel(struct rds_notifier **notifier)
{
	struct sock *sk;

	if (!*notifier)
		return;
	sk = &(*notifier)->rs->sk;
	rds_notifier_free(*notifier);
	*notifier = NULL;
	sock_put(sk);
}

void rds_notifier_queue(struct rds_notifier *notifier, struct list_head *queue)
{
	struct rds_sock *rs = notifier->rs;

	scoped_guard(spinlock_bh, &rs->lock) {
		if (rs->dead)
			rds_notifier_free(notifier);
		else
			list_add_tail(&notifier->node, queue);
	}
	rs->sk.sk_data_ready(&rs->sk);
	sock_put(&rs->sk);
}
