// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * References to received messages, and the inbox that defers them.
 *
 * Messages are normally handled in the MAD layer's receive handler, which must not block. One
 * that needs a route lookup goes to its peer's inbox, for a work item to handle. Later messages
 * from that peer follow it there until the inbox is empty, which keeps them in order.
 */
#include <linux/slab.h>

#include "av.h"
#include "failure.h"
#include "limit.h"
#include "main.h"
#include "peer.h"
#include "port.h"
#include "route.h"
#include "rx.h"
#include "wire.h"

/* Most deferred messages for one peer, and for one port. */
#define CM_INBOX_MAX	2048
#define CM_DEFERRED_MAX	16384

/* The last quarter of the port's limit is reserved for peers with fewer messages than this. */
#define CM_INBOX_SHARE	128

/*
 * No lookup starts for a message that has waited this long, which is about when rdma_cm
 * retransmits. A lookup that fails takes 1 s and cm_slow_wq runs 256 at once, so
 * CM_DEFERRED_MAX unreachable senders would otherwise delay every new sender for 64 s.
 */
#define CM_INBOX_TIMEOUT	(4LL * NSEC_PER_SEC)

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

/* Count one more deferred message for the port of @peer. Returns false if there is no room. */
static bool cm_inbox_reserve(struct cm_peer *peer)
{
	int limit = peer->inbox_len < CM_INBOX_SHARE ? CM_DEFERRED_MAX : CM_DEFERRED_MAX / 4 * 3;

	return peer->inbox_len < CM_INBOX_MAX && cm_inc_below(&peer->port->deferred, limit);
}

/*
 * Add @rx to its peer's inbox, or drop it if that is full, and return true. With
 * @to_keep_order, do so only if the inbox is in use, and otherwise return false.
 */
bool cm_rx_defer(struct cm_rx *rx, bool to_keep_order)
{
	struct cm_peer *peer = rx->av.peer;
	bool defer;

	spin_lock_irq(&peer->lock);
	defer = peer->inbox_len || !to_keep_order;
	if (defer && !cm_inbox_reserve(peer)) {
		cm_drop(rx, NULL, CM_WHY_INBOX_LIMIT);
	} else if (defer) {
		rx->deferred = true;
		list_add_tail(&cm_rx_get(rx)->event.node, &peer->inbox);
		if (!peer->inbox_len++)
			queue_work(cm_slow_wq, &cm_peer_get(peer)->inbox_work);
	}
	spin_unlock_irq(&peer->lock);
	return defer;
}

/**
 * cm_rx_resolve() - resolve the address vector of a message, so that it can be responded to
 * @rx: the message; handling it must have had no side effect yet, because it may start again
 *
 * Context: Process context, with no spinlock held.
 * Return: true on success; false if @rx has been dropped or deferred, and the caller must stop.
 */
bool cm_rx_resolve(struct cm_rx *rx)
{
	bool may_block = rx->deferred && ktime_get() - rx->rx_time < CM_INBOX_TIMEOUT;
	int err = cm_route_resolve(rx, may_block);

	if (err == -EAGAIN && !rx->deferred)
		cm_rx_defer(rx, false);
	else if (err == -EAGAIN)
		cm_drop(rx, NULL, CM_WHY_INBOX_LIMIT);
	else if (err)
		cm_drop(rx, NULL, cm_route_failure(rx));
	return !err;
}

void cm_count_duplicate(const struct cm_rx *rx)
{
	enum cm_type type = cm_wire_type(&rx->mad);

	/* Stock never counts a duplicate DREP in cm_rx_duplicates. */
	if (type != CM_DREP)
		cm_count(rx->port, CM_RX_DUPLICATES, type);
	cm_drop(rx, NULL, CM_WHY_DUPLICATE);
}
