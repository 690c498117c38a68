// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The peers of a port. A peer that nothing holds stays, so that the next
 * connection starts with its round trip known, until its place is needed.
 */
#include <linux/random.h>
#include <linux/slab.h>

#include "keepalive.h"
#include "main.h"
#include "pace.h"
#include "peer.h"
#include "port.h"
#include "recv.h"
#include "timeout.h"

/* Every peer, for debugfs. Holding its lock keeps them all alive. */
DEFINE_XARRAY_ALLOC(cm_peers);

#define cm_peer_of(rb)	rb_entry(rb, struct cm_peer, node)

static int cm_peer_compare(const void *addr, const struct rb_node *node)
{
	return memcmp(addr, &cm_peer_of(node)->addr, sizeof(struct cm_addr));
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
	cancel_work_sync(&peer->work);
	cancel_delayed_work_sync(&peer->keepalive.work);
	kfree(peer);
}

/* Returns the peer, held; NULL if there is none; or an error. */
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
 * Add @peer to a port that may be full. Returns the peer that is left out, if any.
 *
 * Only senders are refused, and only for other senders: a record that a local
 * consumer needs is bounded by that consumer's ids.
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
 * cm_peer_lookup_or_add() - find or make the record of a peer
 * @port: the local port
 * @addr: the peer's address
 * @is_sender: the record is wanted for an arrival
 *
 * Context: sleeps.
 * Return: the peer, held; or -ESHUTDOWN, -ENOMEM, or -ENOBUFS for a sender at the limit.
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

/* The reason behind an error of cm_peer_lookup_or_add(). */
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

/* Only for a closed port, whose tree needs no lock. */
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
