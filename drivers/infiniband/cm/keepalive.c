// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Keepalive, which is on while the parameter dead_peer_ms is not 0. It has two parts:
 * - A ping finds a dead peer. A peer that has connections and has been idle is pinged on the
 *   path of its oldest connection. If pings go without a response for dead_peer_ms, all its
 *   connections end.
 * - A connection check finds a rebooted peer. Once in each dead_peer_ms, and after an outage, the
 *   peer is asked whether it still has the oldest connection. If it has, it has the newer ones
 *   too. If not, that connection ends, and the next is checked at once.
 *
 * A CM in firmware may ignore pings. So silence counts only from a peer that has sent a pong, and a
 * peer that has not is pinged at once. With SR-IOV one LID may serve several hosts, so silence also
 * counts only for the connections to the GUID that was pinged.
 *
 * On the wire a ping is a SIDR REQ. A check starts as a duplicate of our REQ or REP, which every CM
 * must bear, and a ping shows when that has arrived. A CM that has the connection ignores the REQ,
 * and responds to the REP with its RTU. Only if the peer does otherwise does it get a DREQ with a
 * wrong QPN, and only a DREP to that ends the connection.
 */
#include <common/port.h>

#include "apply.h"
#include "device.h"
#include "fsm.h"
#include "id.h"
#include "keepalive.h"
#include "main.h"
#include "peer.h"
#include "port.h"
#include "post.h"
#include "qp_attr.h"
#include "wire.h"

/* The idle time before the first ping is 1/8 of the timeout, and the ping interval 1/16. */
#define CM_KA_IDLE_DIVISOR	8
#define CM_KA_INTERVAL_DIVISOR	16

/* Upper bounds for both, so that a reboot spans two pings however long the timeout is. */
#define CM_KA_IDLE_MAX		(4 * HZ)
#define CM_KA_INTERVAL_MAX	HZ

/* Fewest missed pings before a peer is dead, even if time has jumped, as after a pause. */
#define CM_KA_MIN_PINGS		8

/* Each step of a check is sent 3 times. Silence is a result, so a loss is not visible. */
#define CM_KA_CHECKS		3

enum cm_keepalive_action {
	CM_KA_NONE,
	CM_KA_PING,
	CM_KA_DUPLICATE,
	CM_KA_DREQ,
	CM_KA_DISCONNECT,
};

static unsigned long cm_keepalive_timeout(void)
{
	return msecs_to_jiffies(cm_param(dead_peer_ms));
}

/*
 * The peer's oldest connection, or NULL. An XRC initiator is returned only if there is no other
 * connection and @for_check is false.
 */
static struct cm_id *cm_keepalive_oldest(struct cm_peer *peer, bool for_check)
{
	struct cm_keepalive *ka = &peer->keepalive;
	struct list_head *list = for_check || !list_empty(&ka->ids) ? &ka->ids : &ka->xrc;

	lockdep_assert_held(&peer->lock);
	return list_first_entry_or_null(list, struct cm_id, keepalive_node);
}

static void cm_keepalive_schedule(struct cm_peer *peer, unsigned long delay)
{
	lockdep_assert_held(&peer->lock);
	if (cm_keepalive_timeout() && !peer->closed)
		mod_delayed_work(cm_timer_wq, &peer->keepalive.work, delay);
}

/* Start keepalive for @id, which is established and locked. Takes the peer's lock. */
void cm_keepalive_add(struct cm_id *id)
{
	struct cm_peer *peer = id->av.peer;

	lockdep_assert_held(&id->lock);
	/* A RoCE connection to our own address works even if the link is down. */
	if (cm_port_is_roce(peer->port) &&
	    !memcmp(&peer->addr.local, &peer->addr.remote, sizeof(peer->addr.local)))
		return;

	spin_lock(&peer->lock);
	if (!cm_keepalive_oldest(peer, false)) {
		peer->keepalive.missed = 0;
		peer->keepalive.next_check = jiffies + cm_keepalive_timeout();
		cm_keepalive_schedule(peer, 1);
	}
	/* An XRC target's QP outlives its id, so a check would report a good connection as lost. */
	list_add_tail(&id->keepalive_node, id->qp_params.qp_type == IB_QPT_XRC_INI ?
					   &peer->keepalive.xrc : &peer->keepalive.ids);
	spin_unlock(&peer->lock);
}

void cm_keepalive_remove(struct cm_id *id)
{
	lockdep_assert_held(&id->lock);
	/* Other ids change these links under the peer's lock, but cannot make the node empty. */
	if (list_empty(&id->keepalive_node))
		return;
	spin_lock(&id->av.peer->lock);
	list_del_init(&id->keepalive_node);
	spin_unlock(&id->av.peer->lock);
}

/*
 * mlx4's SR-IOV proxy may have forgotten a live connection, and would give our duplicate REP a new
 * communication ID. The peer would then truly say that it has no such connection.
 */
static bool cm_keepalive_may_check(const struct cm_id *id)
{
	return !READ_ONCE(id->request) || id->pub.device->ops.driver_id != RDMA_DRIVER_MLX4;
}

/*
 * The next step in the check of @oldest, which is NULL if no connection can be checked. The peer
 * has responded to the last ping.
 */
static enum cm_keepalive_action cm_keepalive_check(struct cm_keepalive *ka, struct cm_id *oldest,
						   unsigned long timeout)
{
	if (oldest && time_after_eq(jiffies, ka->next_check) && !ka->checked &&
	    cm_keepalive_may_check(oldest)) {
		ka->checked = oldest->pub.local_id;
		ka->duplicates = CM_KA_CHECKS;
		ka->dreqs = READ_ONCE(oldest->request) ? CM_KA_CHECKS : 0;
	}
	if (!ka->checked)
		return CM_KA_NONE;
	if (oldest && oldest->pub.local_id == ka->checked) {
		if (ka->duplicates) {
			ka->duplicates--;
			return CM_KA_DUPLICATE;
		}
		if (ka->dreqs) {
			ka->dreqs--;
			return CM_KA_DREQ;
		}
		ka->next_check = jiffies + timeout;
		ka->hurry = false;
	}
	ka->checked = 0;
	return CM_KA_NONE;
}

/* Update the peer's state, and return what to do now. Sets @delay to the jiffies until the next. */
static enum cm_keepalive_action cm_keepalive_next_action(struct cm_peer *peer,
							 unsigned long timeout, bool link_up,
							 unsigned long *delay)
{
	unsigned long idle = clamp(timeout / CM_KA_IDLE_DIVISOR, 1, CM_KA_IDLE_MAX);
	struct cm_keepalive *ka = &peer->keepalive;
	unsigned long last_rx = READ_ONCE(ka->last_rx), now = jiffies;
	enum cm_keepalive_action action = CM_KA_NONE;
	bool responds = READ_ONCE(ka->responds);

	*delay = clamp(timeout / CM_KA_INTERVAL_DIVISOR, 1, CM_KA_INTERVAL_MAX);
	if (ka->missed && time_after_eq(last_rx, ka->first_ping)) {
		if (ka->missed > 1 && responds)
			ka->next_check = now;
		ka->missed = 0;
	}
	if (!responds && link_up)
		ka->missed = 0;
	if (responds && !ka->missed)
		action = cm_keepalive_check(ka, cm_keepalive_oldest(peer, true), timeout);
	if (action == CM_KA_DUPLICATE) {
		ka->missed = 1;
		ka->first_ping = now;
		ka->last_ping = now;
	}
	if (action != CM_KA_NONE)
		return action;
	if (responds && !ka->missed && time_before(now, last_rx + idle)) {
		*delay = last_rx + idle - now;
		return CM_KA_NONE;
	}

	/* Measure from the first missed ping, so that a shorter outage ends no connection. */
	if (ka->missed >= CM_KA_MIN_PINGS && ka->last_ping - ka->first_ping >= timeout)
		return CM_KA_DISCONNECT;
	if (!ka->missed++)
		ka->first_ping = now;
	ka->last_ping = now;
	return CM_KA_PING;
}

static bool cm_link_is_up(struct cm_port *port)
{
	return port_is_active(port->dev->ib, port->num);
}

static void cm_keepalive_make(struct cm_id *id, enum cm_keepalive_action action, union cm_mad *mad)
{
	struct cm_wire_ids ids = { cpu_to_be64(CM_KEEPALIVE_TID), id->pub.local_id,
				   id->pub.remote_id };
	__be64 ca_guid = id->pub.device->node_guid;

	if (action == CM_KA_PING)
		cm_wire_make_ping(mad, CM_KEEPALIVE_TID, id->av.guid);
	else if (action == CM_KA_DREQ)
		cm_wire_make_conn_check(mad, &ids, id->qp_params.remote_qpn);
	else if (id->request)
		cm_wire_make_duplicate_rep(mad, &ids, ca_guid);
	else
		cm_wire_make_duplicate_req(mad, &ids, ca_guid, id->pub.service_id, id->av.guid);
}

/* Keepalives bypass the pacer: there are few, and a silent peer's queue hardly moves. */
static void cm_keepalive_send(struct cm_peer *peer, struct cm_id *id,
			      enum cm_keepalive_action action)
{
	union cm_mad mad;

	spin_lock_irq(&id->lock);
	if (!list_empty(&id->keepalive_node) && id->av.peer == peer) {
		cm_keepalive_make(id, action, &mad);
		spin_lock(&peer->lock);
		if (!peer->closed)
			cm_port_post(&id->av, READ_ONCE(id->pub.remote_cm_qpn), &mad, CM_FIRST);
		spin_unlock(&peer->lock);
	}
	spin_unlock_irq(&id->lock);
}

static int cm_keepalive_disconnect(struct cm_id *id, enum cm_reason reason)
{
	struct cm_input_args args = { .reason = reason, .status = IB_WC_RESP_TIMEOUT_ERR };

	return cm_apply(id, CM_IN_PEER_GONE, &args);
}

/* Give up the connections in @list that lead to the silent GUID, or all if the link is down. */
static void cm_keepalive_give_up(struct cm_keepalive *ka, struct list_head *list, bool link_up)
{
	struct cm_id *id, *next;

	ka->dead_reason = link_up ? CM_WHY_PEER_SILENT : CM_WHY_LINK_DOWN;
	list_for_each_entry_safe(id, next, list, keepalive_node) {
		if (!link_up || id->av.guid == ka->guid)
			list_move_tail(&id->keepalive_node, &ka->dead);
	}
}

/* Send one keepalive or end one connection. Returns true if it must run again at once. */
static bool cm_keepalive_run(struct cm_peer *peer)
{
	unsigned long timeout = cm_keepalive_timeout(), delay;
	enum cm_keepalive_action action = CM_KA_NONE;
	struct cm_keepalive *ka = &peer->keepalive;
	bool link_up = cm_link_is_up(peer->port);
	struct cm_id *id = NULL, *oldest;

	spin_lock_irq(&peer->lock);
	oldest = cm_keepalive_oldest(peer, false);
	if (timeout && !peer->closed && oldest && list_empty(&ka->dead)) {
		if (ka->guid != oldest->av.guid)
			ka->missed = 0;
		ka->guid = oldest->av.guid;
		action = cm_keepalive_next_action(peer, timeout, link_up, &delay);
		cm_keepalive_schedule(peer, delay);
	}
	if (action == CM_KA_DISCONNECT) {
		cm_keepalive_give_up(ka, &ka->ids, link_up);
		cm_keepalive_give_up(ka, &ka->xrc, link_up);
		ka->missed = 0;
	}
	if (!list_empty(&ka->dead)) {
		action = CM_KA_DISCONNECT;
		id = list_first_entry(&ka->dead, struct cm_id, keepalive_node);
	} else if (action != CM_KA_NONE) {
		id = cm_keepalive_oldest(peer, action != CM_KA_PING);
	}
	if (id)
		cm_id_get(id);
	spin_unlock_irq(&peer->lock);
	if (!id)
		return false;

	if (action == CM_KA_DISCONNECT) {
		spin_lock_irq(&id->lock);
		if (id->av.peer == peer)
			cm_keepalive_disconnect(id, ka->dead_reason);
		spin_unlock_irq(&id->lock);
	} else if (link_up) {
		/* On rxe, a send with no route puts QP1 in the error state permanently. */
		cm_keepalive_send(peer, id, action);
		if (action == CM_KA_DUPLICATE)
			cm_keepalive_send(peer, id, CM_KA_PING);
	}
	cm_id_put(id);
	return action == CM_KA_DISCONNECT;
}

static void cm_keepalive_work(struct work_struct *work)
{
	while (cm_keepalive_run(container_of(work, struct cm_peer, keepalive.work.work)))
		cond_resched();
}

/*
 * A DREP has come for a check, so the peer has lost the connection. End it, and check the next
 * one. The caller holds the lock of @id.
 */
void cm_keepalive_conn_lost(struct cm_id *id)
{
	struct cm_peer *peer = id->av.peer;

	if (cm_keepalive_disconnect(id, CM_WHY_PEER_FORGOT))
		return;
	spin_lock(&peer->lock);
	peer->keepalive.checked = 0;
	peer->keepalive.next_check = jiffies;
	peer->keepalive.hurry = true;
	cm_keepalive_schedule(peer, 0);
	spin_unlock(&peer->lock);
}

/*
 * The peer has responded to the duplicate for the connection @local_id, in a way that says whether
 * it @has that connection. Any context.
 */
void cm_keepalive_response(struct cm_peer *peer, __be32 local_id, bool has)
{
	struct cm_keepalive *ka = &peer->keepalive;
	unsigned long flags;

	spin_lock_irqsave(&peer->lock, flags);
	/* Once the DREQs have begun, another sign that the connection is lost adds none. */
	if (local_id && ka->checked == local_id && (has || ka->duplicates || !ka->dreqs)) {
		ka->duplicates = 0;
		ka->dreqs = has ? 0 : CM_KA_CHECKS;
	}
	spin_unlock_irqrestore(&peer->lock, flags);
}

/* A pong has come. A peer that has lost one connection has the next checked without a pause. */
void cm_keepalive_pong(struct cm_peer *peer)
{
	spin_lock_irq(&peer->lock);
	WRITE_ONCE(peer->keepalive.responds, true);
	if (peer->keepalive.hurry && peer->keepalive.checked)
		cm_keepalive_schedule(peer, 0);
	spin_unlock_irq(&peer->lock);
}

void cm_keepalive_init(struct cm_peer *peer)
{
	INIT_DELAYED_WORK(&peer->keepalive.work, cm_keepalive_work);
	INIT_LIST_HEAD(&peer->keepalive.ids);
	INIT_LIST_HEAD(&peer->keepalive.xrc);
	INIT_LIST_HEAD(&peer->keepalive.dead);
	peer->keepalive.last_rx = jiffies;
}

/* Restart every peer's keepalive, because dead_peer_ms has changed. */
void cm_keepalive_restart(void)
{
	struct cm_peer *peer;
	unsigned long index;

	xa_lock(&cm_peers);
	xa_for_each(&cm_peers, index, peer) {
		spin_lock_irq(&peer->lock);
		peer->keepalive.missed = 0;
		peer->keepalive.next_check = jiffies;
		/* Spread the pings over 1 s, or the pongs would overrun our receive queue. */
		cm_keepalive_schedule(peer, index % HZ);
		spin_unlock_irq(&peer->lock);
	}
	xa_unlock(&cm_peers);
}
