// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Arrivals, from the MAD layer to cm_receive().
 *
 * They are handled in the MAD layer's own handler, which must not wait. One
 * that needs a slow lookup goes to its peer's inbox, and all from that peer
 * follow it there until the inbox is empty, so that none overtakes another.
 */
#include <linux/slab.h>

#include "cm.h"
#include "failure.h"
#include "trace.h"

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
static bool cm_rx_defer(struct cm_rx *rx, bool to_keep_order)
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

void cm_rx_inbox_work(struct work_struct *work)
{
	struct cm_peer *peer = container_of(work, struct cm_peer, inbox_work);
	struct cm_rx *rx;

	spin_lock_irq(&peer->lock);
	do {
		rx = list_first_entry(&peer->inbox, struct cm_rx, event.node);
		list_del_init(&rx->event.node);
		spin_unlock_irq(&peer->lock);

		if (READ_ONCE(peer->port->closed))
			cm_drop(rx, NULL, CM_WHY_DEVICE_GONE);
		else
			cm_receive(rx);
		cm_rx_put(rx);
		atomic_dec(&peer->port->deferred);
		cond_resched();

		spin_lock_irq(&peer->lock);
	} while (--peer->inbox_len);
	spin_unlock_irq(&peer->lock);
	cm_peer_put(peer);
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

static bool cm_needs_response(enum cm_type type)
{
	return type == CM_REQ || type == CM_REP || type == CM_DREQ || type == CM_SIDR_REQ ||
	       type == CM_LAP;
}

static enum cm_reason cm_rx_admit(struct cm_rx *rx)
{
	/* The completion's length counts the network header, present or not. */
	size_t len = rx->wc.byte_len - min_t(size_t, rx->wc.byte_len, sizeof(rx->grh));
	struct cm_addr sender;
	struct cm_peer *peer;

	if (cm_route_source_addr(rx, &sender))
		return CM_WHY_NO_RETURN_PATH;
	peer = cm_peer_lookup_or_add(rx->port, &sender, true);
	if (IS_ERR(peer))
		return cm_errno_reason(PTR_ERR(peer), CM_WHY_NO_MEMORY);
	rx->av.peer = peer;
	WRITE_ONCE(peer->keepalive.last_rx, jiffies);

	trace_ib_cm_receive(peer, &rx->mad);
	return cm_wire_check(&rx->mad, len);
}

void cm_rx_handler(struct ib_mad_agent *agent, struct ib_mad_send_buf *request,
		   struct ib_mad_recv_wc *recv)
{
	const union cm_mad *mad = (const union cm_mad *)recv->recv_buf.mad;
	enum cm_type type = cm_wire_type(mad);
	struct cm_port *port = agent->context;
	enum cm_reason reason;
	struct cm_rx *rx;

	if (type != CM_NO_TYPE)
		cm_count(port, CM_RX_MSGS, type);

	rx = kzalloc(sizeof(*rx), GFP_KERNEL);
	if (!rx) {
		cm_fail_port(port, NULL, mad, CM_WHY_NO_MEMORY);
		ib_free_recv_mad(recv);
		return;
	}
	refcount_set(&rx->ref, 1);
	INIT_LIST_HEAD(&rx->event.node);
	rx->port = port;
	rx->rx_time = ktime_get();
	rx->wc = *recv->wc;
	rx->grh = *recv->recv_buf.grh;
	rx->mad = *mad;
	ib_free_recv_mad(recv);

	reason = cm_rx_admit(rx);
	if (reason) {
		cm_drop(rx, NULL, reason);
	} else {
		if (cm_needs_response(type) && !cm_wire_is_ping(&rx->mad))
			cm_peer_add_credit(rx->av.peer);
		if (!cm_rx_defer(rx, true))
			cm_receive(rx);
	}
	cm_rx_put(rx);
}
