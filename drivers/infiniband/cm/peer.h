/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* struct cm_peer: all that the CM knows about one remote port. */
#ifndef CM_PEER_H
#define CM_PEER_H

#include <linux/list.h>
#include <linux/rbtree.h>
#include <linux/refcount.h>
#include <linux/spinlock.h>
#include <linux/timer.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include <compat/compat.h>

#include "ah.h"
#include "av.h"
#include "bundle.h"
#include "diagnose.h"
#include "keepalive.h"
#include "pace.h"
#include "port.h"
#include "route.h"
#include "wire.h"

/**
 * struct cm_peer - one remote port; cached after its last user, so that its RTT stays known
 * @port: the local port
 * @addr: the key in the port's tree
 * @index: the index in cm_peers
 * @is_sender: the peer was added for a received message, and not for a local consumer's path
 * @users: references from address vectors, posted MADs and @inbox_work. At 0 the peer is idle
 *	and may be evicted.
 * @connections: established ids whose primary path leads to the peer
 * @connects: ids that have become established, in all
 * @failures: recorded failures that involved the peer
 * @timer: fires at the pacer's next timeout, and queues @work
 * @work: expires and transmits messages; see timeout.c
 * @inbox_work: handles @inbox; holds a reference to the peer while it is queued or running
 *
 * Under the port's lock:
 * @node: in the port's peers
 * @idle: in the port's idle list while @users is 0
 *
 * @lock: guards the fields below
 * @pace: the congestion window, the RTT and all messages that are queued or outstanding
 * @post_failed_since: when posts to this peer began to fail, or 0 if the last one succeeded
 * @services: the service queues of @pace, by service ID
 * @detached: DREQs of destroyed ids, by local communication ID
 * @teardowns: unsent DREQs, DREPs and REJs, by local QPN
 * @route: the cached route back to the peer, on RoCE
 * @ah_cache: the latest address handle
 * @bundler: the messages that wait to share a MAD
 * @keepalive: the peer's connections and the state of its keepalive
 * @clues: for naming the cause of a failure
 * @inbox: received messages that wait, in order, for a route lookup
 * @inbox_len: length of @inbox, plus the message that @inbox_work is handling
 * @closed: the adapter is being removed; no new message is accepted
 */
struct cm_peer {
	struct cm_port *port;
	struct cm_addr addr;
	u32 index;
	bool is_sender;
	refcount_t users;
	atomic_t connections;
	atomic_long_t connects;
	atomic_long_t failures;
	struct rb_node node;
	struct list_head idle;
	struct timer_list timer;
	struct work_struct work;
	struct work_struct inbox_work;

	spinlock_t lock;	/* guards the fields below */
	struct cm_pace pace;
	ktime_t post_failed_since;
	struct rb_root services;
	struct rb_root detached;
	struct rb_root teardowns;
	struct cm_route route;
	struct cm_ah_cache ah_cache;
	struct cm_bundler bundler;
	struct cm_keepalive keepalive;
	struct cm_clues clues;
	struct list_head inbox;
	unsigned int inbox_len;
	bool closed;
};

extern struct xarray cm_peers;

static inline struct cm_peer *cm_peer_get(struct cm_peer *peer)
{
	refcount_inc(&peer->users);
	return peer;
}

/* Drop a reference. The last one puts the peer on the port's idle list, and frees nothing. */
static inline void cm_peer_put(struct cm_peer *peer)
{
	struct cm_port *port = peer->port;
	unsigned long flags;

	if (refcount_dec_not_one(&peer->users))
		return;

	spin_lock_irqsave(&port->lock, flags);
	if (refcount_dec_and_test(&peer->users))
		list_add_tail(&peer->idle, &port->idle);
	spin_unlock_irqrestore(&port->lock, flags);
}

/* Have the peer's work item run at @at, or earlier. KTIME_MAX means never. */
static inline void cm_peer_arm_timer(struct cm_peer *peer, ktime_t at, ktime_t now)
{
	if (at != KTIME_MAX)
		timer_reduce(&peer->timer, jiffies + 1 + nsecs_to_jiffies(max(at, now) - now));
}

struct cm_peer *cm_peer_lookup_or_add(struct cm_port *port, const struct cm_addr *addr,
				      bool is_sender);
enum cm_reason cm_errno_reason(int err, enum cm_reason otherwise);
void cm_peers_for_each(struct cm_port *port, void (*fn)(struct cm_peer *peer));
void cm_peers_free(struct cm_port *port);

#endif
