// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Allocates notifiers and queues them on their sockets. A notifier is allocated by sendmsg(), so
 * that reporting a completion never needs memory.
 */
#include "notifier.h"
#include "socket.h"

/* May sleep. Returns ERR_PTR(-ENOBUFS) if the socket already has RDS_MAX_NOTIFIERS. */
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

/* Frees a notifier without dropping a socket reference, which a queued one no longer holds. */
void rds_notifier_free(struct rds_notifier *notifier)
{
	atomic_dec(&notifier->rs->nr_notifiers);
	kfree(notifier);
}

/* Frees a notifier that was never queued, and clears the pointer, which may already be NULL. */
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

/* Adds @notifier to @queue of its socket and wakes the reader. Takes rs->lock. */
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
