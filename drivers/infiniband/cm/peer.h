/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A remote port. */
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

#include "av.h"
#include "keepalive.h"
#include "pace.h"
#include "port.h"
#include "route.h"
#include "wire.h"

/**
 * struct cm_peer - one remote port; outlives its users so that its round trip stays known
 * @port: the local port
 * @addr: its key
 * @index: its place in the table that debugfs lists
 * @is_sender: the record was made for an arrival, and not for a local consumer
 * @users: paths, messages and arrivals; at 0 it is on the port's idle list
 * @node: in the port's tree, under the port's lock
 * @idle: likewise
 * @timer: the pacer's next deadline; only queues @work
 * @work: does what is due
 * @inbox_work: handles @inbox, holding the peer
 * @lock: guards the rest
 * @pace: every message on its way there
 * @post_failed_since: when the adapter began to refuse its messages, or 0
 * @services: the lanes of @pace, by service ID
 * @detached: DREQs whose id is gone, by local ID
 * @teardowns: unsent DREQs, DREPs and REJs, by local QP number
 * @route: see there
 * @keepalive: see there
 * @inbox: arrivals that wait, in order, behind a lookup of @route
 * @inbox_len: those and the one being handled
 * @closed: the device is going, and nothing more is sent
 */
struct cm_peer {
	struct cm_port *port;
	struct cm_addr addr;
	u32 index;
	bool is_sender;
	refcount_t users;
	struct rb_node node;
	struct list_head idle;
	struct timer_list timer;
	struct work_struct work;
	struct work_struct inbox_work;

	spinlock_t lock;	/* and below, what it guards */
	struct cm_pace pace;
	ktime_t post_failed_since;
	struct rb_root services;
	struct rb_root detached;
	struct rb_root teardowns;
	struct cm_route route;
	struct cm_keepalive keepalive;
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

struct cm_peer *cm_peer_lookup_or_add(struct cm_port *port, const struct cm_addr *addr,
				      bool is_sender);
enum cm_reason cm_errno_reason(int err, enum cm_reason otherwise);
void cm_peers_for_each(struct cm_port *port, void (*fn)(struct cm_peer *peer));
void cm_peers_free(struct cm_port *port);

#endif
