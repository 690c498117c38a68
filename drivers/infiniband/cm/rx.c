// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Arrivals, from the MAD layer to cm_receive().
 *
 * They are handled in the MAD layer's own handler, which must not wait. One
 * that needs a slow lookup goes to its peer's inbox, and all from that peer
 * follow it there until the inbox is empty, so that none overtakes another.
 */
#include <linux/slab.h>

#include "av.h"
#include "failure.h"
#include "main.h"
#include "peer.h"
#include "port.h"
#include "route.h"
#include "rx.h"
#include "wire.h"

/* Arrivals that may wait, for one peer and for one port. */
#define CM_INBOX_MAX	2048
#define CM_DEFERRED_MAX	16384

/* The last quarter of a port's limit is for peers with fewer than this many. */
#define CM_INBOX_SHARE	128

struct cm_rx *cm_rx_get(struct cm_rx *rx)
{
	refcount_inc(&rx->ref);
	return rx;
}

void cm_rx_put(struct cm_rx *rx)
{
	if (!refcount_dec_and_test(&rx->ref))
		return;
	cm_av_clear(&rx->av);
	kfree(rx);
}

static bool cm_inbox_is_full(const struct cm_peer *peer)
{
	int limit = peer->inbox_len < CM_INBOX_SHARE ? CM_DEFERRED_MAX : CM_DEFERRED_MAX / 4 * 3;

	return peer->inbox_len == CM_INBOX_MAX || atomic_read(&peer->port->deferred) >= limit;
}

/* Put @rx in the inbox; if only @to_keep_order, only behind others. Returns whether it is gone. */
bool cm_rx_defer(struct cm_rx *rx, bool to_keep_order)
{
	struct cm_peer *peer = rx->av.peer;
	bool defer;

	spin_lock_irq(&peer->lock);
	defer = peer->inbox_len || !to_keep_order;
	if (defer && cm_inbox_is_full(peer)) {
		cm_drop(rx, NULL, CM_WHY_INBOX_LIMIT);
	} else if (defer) {
		rx->deferred = true;
		list_add_tail(&cm_rx_get(rx)->event.node, &peer->inbox);
		atomic_inc(&rx->port->deferred);
		if (!peer->inbox_len++)
			queue_work(cm_slow_wq, &cm_peer_get(peer)->inbox_work);
	}
	spin_unlock_irq(&peer->lock);
	return defer;
}

/**
 * cm_rx_resolve() - make sure that an arrival can be answered without an id
 * @rx: the arrival, about which nothing has been done or counted yet
 *
 * Context: no spinlock held.
 * Return: false if the caller must leave @rx alone: it has been dropped, or will
 * be handled again from the start.
 */
bool cm_rx_resolve(struct cm_rx *rx)
{
	int err = cm_route_resolve(rx);

	if (err == -EAGAIN)
		cm_rx_defer(rx, false);
	else if (err)
		cm_drop(rx, NULL, CM_WHY_NO_RETURN_PATH);
	return !err;
}

void cm_count_duplicate(const struct cm_rx *rx)
{
	enum cm_type type = cm_wire_type(&rx->mad);

	/* Stock keeps this one counter at 0. */
	if (type != CM_DREP)
		cm_count(rx->port, CM_RX_DUPLICATES, type);
	cm_drop(rx, NULL, CM_WHY_DUPLICATE);
}
