// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The table of a port's peers. A peer with no references stays cached, so that the next
 * connection starts with a known RTT. When the port has max_peers peers, each new one evicts
 * the least recently used idle one.
 */
#include <linux/random.h>
#include <linux/slab.h>

#include <common/compare.h>

#include "keepalive.h"
#include "main.h"
#include "pace.h"
#include "peer.h"
#include "port.h"
#include "recv.h"
#include "timeout.h"

/* All peers, for the dumps and cm_keepalive_restart(). Its lock keeps them from being freed. */
DEFINE_XARRAY_ALLOC(cm_peers);

#define cm_peer_of(rb)	rb_entry(rb, struct cm_peer, node)

static int cm_peer_compare(const void *addr, const struct rb_node *node)
{
	return compare_words(addr, &cm_peer_of(node)->addr, sizeof(struct cm_addr));
}

static bool cm_peer_less(struct rb_node *a, const struct rb_node *b)
{
	return cm_peer_compare(&cm_peer_of(a)->addr, b) < 0;
}

static struct cm_peer *cm_peer_alloc(struct cm_port *port, const struct cm_addr *addr)
{
	struct cm_peer *peer = kzalloc(sizeof(*peer), GFP_KERNEL);

	if (!peer)
		return NULL;
	peer->port = port;
	peer->addr = *addr;
	refcount_set(&peer->users, 1);
	INIT_LIST_HEAD(&peer->idle);
	timer_setup(&peer->timer, cm_peer_timer, 0);
	INIT_WORK(&peer->work, cm_peer_work);
	INIT_WORK(&peer->inbox_work, cm_rx_inbox_work);
	spin_lock_init(&peer->lock);
	cm_pace_init(&peer->pace);
	peer->pace.jitter = get_random_u32_below(U8_MAX + 1);
	INIT_LIST_HEAD(&peer->inbox);
	cm_bundler_init(peer);
	cm_keepalive_init(peer);

	if (xa_alloc(&cm_peers, &peer->index, peer, xa_limit_31b, GFP_KERNEL)) {
		kfree(peer);
		return NULL;
	}
	return peer;
}

static void cm_peer_free(struct cm_peer *peer)
{
	xa_erase(&cm_peers, peer->index);
	timer_shutdown_sync(&peer->timer);
	hrtimer_cancel(&peer->bundler.timer);
	cancel_work_sync(&peer->work);
	cancel_delayed_work_sync(&peer->keepalive.work);
	cm_ah_put(cm_ah_cache_take(&peer->ah_cache));
	kfree(peer);
}

/* Returns the peer with a reference, NULL if there is none, or -ESHUTDOWN. */
static struct cm_peer *cm_peer_lookup(struct cm_port *port, const struct cm_addr *addr)
{
	struct cm_peer *peer;
	struct rb_node *node;

	lockdep_assert_held(&port->lock);
	if (port->closed)
		return ERR_PTR(-ESHUTDOWN);
	node = rb_find(addr, &port->peers, cm_peer_compare);
	if (!node)
		return NULL;

	peer = cm_peer_of(node);
	if (!refcount_inc_not_zero(&peer->users)) {
		refcount_set(&peer->users, 1);
		list_del_init(&peer->idle);
	}
	return peer;
}

/*
 * Add @peer to the port, under the port's lock. Returns the peer that the caller must free: an
 * evicted one, @peer itself if it is refused, or NULL.
 *
 * Only a remote sender is refused, and only if max_peers senders exist and no peer is idle.
 * Peers that local consumers need are bounded by those consumers' ids.
 */
static struct cm_peer *cm_peer_add(struct cm_port *port, struct cm_peer *peer)
{
	struct cm_peer *victim = NULL;

	if (port->nr_peers >= cm_param(max_peers))
		victim = list_first_entry_or_null(&port->idle, struct cm_peer, idle);
	if (!victim && peer->is_sender && port->nr_senders >= cm_param(max_peers))
		return peer;

	if (victim) {
		list_del(&victim->idle);
		rb_erase(&victim->node, &port->peers);
		port->nr_peers--;
		port->nr_senders -= victim->is_sender;
	}
	rb_add(&peer->node, &port->peers, cm_peer_less);
	port->nr_peers++;
	port->nr_senders += peer->is_sender;
	return victim;
}

/**
 * cm_peer_lookup_or_add() - look up a peer, and add it if it is new
 * @port: the local port
 * @addr: the peer's address
 * @is_sender: the peer is needed for a received message
 *
 * Context: Sleeps. Takes the port's lock.
 * Return: the peer with a reference; or -ESHUTDOWN, -ENOMEM, or -ENOBUFS for a sender at the
 * limit.
 */
struct cm_peer *cm_peer_lookup_or_add(struct cm_port *port, const struct cm_addr *addr,
				      bool is_sender)
{
	struct cm_peer *peer, *new_peer, *unused;

	spin_lock_irq(&port->lock);
	peer = cm_peer_lookup(port, addr);
	spin_unlock_irq(&port->lock);
	if (peer)
		return peer;

	new_peer = cm_peer_alloc(port, addr);
	if (!new_peer)
		return ERR_PTR(-ENOMEM);
	new_peer->is_sender = is_sender;

	spin_lock_irq(&port->lock);
	peer = cm_peer_lookup(port, addr);
	unused = peer ? new_peer : cm_peer_add(port, new_peer);
	spin_unlock_irq(&port->lock);

	if (!peer)
		peer = unused == new_peer ? ERR_PTR(-ENOBUFS) : new_peer;
	if (unused)
		cm_peer_free(unused);
	return peer;
}

/* The failure reason for an error of cm_peer_lookup_or_add(); @otherwise for any other. */
enum cm_reason cm_errno_reason(int err, enum cm_reason otherwise)
{
	switch (err) {
	case -ENOMEM:
		return CM_WHY_NO_MEMORY;
	case -ENOBUFS:
		return CM_WHY_PEER_LIMIT;
	case -ESHUTDOWN:
		return CM_WHY_DEVICE_GONE;
	default:
		return otherwise;
	}
}

/* Call @fn for each peer. The port must be closed, so that its tree cannot change. */
void cm_peers_for_each(struct cm_port *port, void (*fn)(struct cm_peer *peer))
{
	struct rb_node *node;

	for (node = rb_first(&port->peers); node; node = rb_next(node)) {
		fn(cm_peer_of(node));
		cond_resched();
	}
}

void cm_peers_free(struct cm_port *port)
{
	struct cm_peer *peer, *next;

	rbtree_postorder_for_each_entry_safe(peer, next, &port->peers, node) {
		WARN_ON_ONCE(refcount_read(&peer->users));
		cm_peer_free(peer);
	}
}
