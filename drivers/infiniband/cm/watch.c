// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Finding dead peers, if dead_peer_ms says so.
 *
 * A peer that has connections and has been quiet is pinged along the oldest.
 * One that answers again after a gap may have rebooted, so it is then asked
 * whether it still has that connection. If it has, it has all younger ones too;
 * if not, the next oldest is asked about at once.
 */
#include <common/port.h>

#include "cm.h"

/* In parts of the timeout: the silence before the first ping, and the time between pings. */
#define CM_WATCH_IDLE_PARTS	8
#define CM_WATCH_TICK_PARTS	16

/* A reboot must span two pings, however long the timeout is. */
#define CM_WATCH_IDLE_MAX	(4 * HZ)
#define CM_WATCH_TICK_MAX	HZ

/* Pings that must go unanswered even if the time is up, as after this host was paused. */
#define CM_WATCH_MISSES		8

/* Checks after a gap. They draw no answer if all is well, so their loss goes unnoticed. */
#define CM_WATCH_CHECKS		3

enum cm_watch_duty {
	CM_WATCH_REST,
	CM_WATCH_PING,
	CM_WATCH_CHECK,
	CM_WATCH_BURY,
};

static unsigned long cm_watch_timeout(void)
{
	return msecs_to_jiffies(cm_param(dead_peer_ms));
}

/* The oldest connection that is watched, or that can be @checked. */
static struct cm_id *cm_watch_oldest(struct cm_peer *peer, bool checked)
{
	struct cm_watch *watch = &peer->watch;
	struct list_head *list = checked || !list_empty(&watch->ids) ? &watch->ids : &watch->xrc;

	lockdep_assert_held(&peer->lock);
	return list_first_entry_or_null(list, struct cm_id, watch);
}

static void cm_watch_wake(struct cm_peer *peer, unsigned long delay)
{
	lockdep_assert_held(&peer->lock);
	if (cm_watch_timeout() && !peer->closed)
		mod_delayed_work(cm_timer_wq, &peer->watch.work, delay);
}

/* @id has become a connection. */
void cm_watch_add(struct cm_id *id)
{
	struct cm_peer *peer = id->av.peer;

	lockdep_assert_held(&id->lock);
	/* This port outlives its link. */
	if (cm_port_is_roce(peer->port) &&
	    !memcmp(&peer->addr.local, &peer->addr.remote, sizeof(peer->addr.local)))
		return;

	spin_lock(&peer->lock);
	if (!cm_watch_oldest(peer, false)) {
		peer->watch.missed = 0;
		cm_watch_wake(peer, 1);
	}
	/* An XRC target's QP outlives its id, so the peer's forgetting it proves nothing. */
	list_add_tail(&id->watch, id->terms.qp_type == IB_QPT_XRC_INI ? &peer->watch.xrc :
									&peer->watch.ids);
	spin_unlock(&peer->lock);
}

void cm_watch_remove(struct cm_id *id)
{
	lockdep_assert_held(&id->lock);
	/* Its neighbours may change the links, but never whether it has any. */
	if (list_empty(&id->watch))
		return;
	spin_lock(&id->av.peer->lock);
	list_del_init(&id->watch);
	spin_unlock(&id->av.peer->lock);
}

/* Decide what is to be done now, and when to look again. */
static enum cm_watch_duty cm_watch_decide(struct cm_watch *watch, unsigned long timeout,
					  unsigned long *delay)
{
	unsigned long idle = clamp(timeout / CM_WATCH_IDLE_PARTS, 1, CM_WATCH_IDLE_MAX);
	unsigned long heard = READ_ONCE(watch->heard), now = jiffies;

	*delay = clamp(timeout / CM_WATCH_TICK_PARTS, 1, CM_WATCH_TICK_MAX);
	if (watch->missed && time_after_eq(heard, watch->first_ping)) {
		if (watch->missed > 1)
			watch->checks = CM_WATCH_CHECKS;
		watch->missed = 0;
	}
	if (!watch->missed && watch->checks) {
		watch->checks--;
		return CM_WATCH_CHECK;
	}
	if (!watch->missed && time_before(now, heard + idle)) {
		*delay = heard + idle - now;
		return CM_WATCH_REST;
	}

	/* By the pings and not by the silence, so that no shorter outage does harm. */
	if (watch->missed >= CM_WATCH_MISSES && watch->last_ping - watch->first_ping >= timeout)
		return CM_WATCH_BURY;
	if (!watch->missed++)
		watch->first_ping = now;
	watch->last_ping = now;
	return CM_WATCH_PING;
}

static bool cm_link_is_up(struct cm_port *port)
{
	return port_is_active(port->dev->ib, port->num);
}

/* Probes pass the pacer: there are few, and the queue to a silent peer hardly moves. */
static void cm_watch_probe(struct cm_peer *peer, struct cm_id *id, enum cm_watch_duty duty)
{
	union cm_mad mad;

	spin_lock_irq(&id->lock);
	if (duty == CM_WATCH_PING)
		cm_wire_make_ping(&mad, CM_PROBE_TID);
	else
		cm_wire_make_check(&mad, id->pub.local_id, id->pub.remote_id, id->terms.remote_qpn);

	if (!list_empty(&id->watch) && id->av.peer == peer) {
		spin_lock(&peer->lock);
		if (!peer->closed)
			cm_port_post(&id->av, READ_ONCE(id->pub.remote_cm_qpn), &mad, CM_FIRST);
		spin_unlock(&peer->lock);
	}
	spin_unlock_irq(&id->lock);
}

static int cm_watch_end(struct cm_id *id, enum cm_reason reason)
{
	struct cm_step step = { .reason = reason, .status = IB_WC_RESP_TIMEOUT_ERR };

	return cm_apply(id, CM_IN_PEER_GONE, &step);
}

/* Returns true if there is more to do at once. */
static bool cm_watch_turn(struct cm_peer *peer)
{
	unsigned long timeout = cm_watch_timeout(), delay;
	enum cm_watch_duty duty = CM_WATCH_REST;
	struct cm_id *id = NULL;

	spin_lock_irq(&peer->lock);
	if (timeout && !peer->closed && cm_watch_oldest(peer, false)) {
		duty = cm_watch_decide(&peer->watch, timeout, &delay);
		cm_watch_wake(peer, delay);
	}
	if (duty != CM_WATCH_REST)
		id = cm_watch_oldest(peer, duty == CM_WATCH_CHECK);
	if (id)
		cm_id_get(id);
	spin_unlock_irq(&peer->lock);
	if (!id)
		return false;

	if (duty == CM_WATCH_BURY) {
		enum cm_reason reason = cm_link_is_up(peer->port) ? CM_WHY_PEER_SILENT :
								    CM_WHY_LINK_DOWN;

		spin_lock_irq(&id->lock);
		if (id->av.peer == peer)
			cm_watch_end(id, reason);
		spin_unlock_irq(&id->lock);
	} else if (cm_link_is_up(peer->port)) {
		/* On rxe a send that finds no route would put QP1 in error for good. */
		cm_watch_probe(peer, id, duty);
	}
	cm_id_put(id);
	return duty == CM_WATCH_BURY;
}

static void cm_watch_work(struct work_struct *work)
{
	while (cm_watch_turn(container_of(work, struct cm_peer, watch.work.work)))
		cond_resched();
}

/* A DREP has answered a check: the peer no longer has the connection of @id, which is locked. */
void cm_watch_forgotten(struct cm_id *id)
{
	struct cm_peer *peer = id->av.peer;

	if (cm_watch_end(id, CM_WHY_PEER_FORGOT))
		return;
	spin_lock(&peer->lock);
	peer->watch.checks = CM_WATCH_CHECKS;
	cm_watch_wake(peer, 0);
	spin_unlock(&peer->lock);
}

void cm_watch_init(struct cm_peer *peer)
{
	INIT_DELAYED_WORK(&peer->watch.work, cm_watch_work);
	INIT_LIST_HEAD(&peer->watch.ids);
	INIT_LIST_HEAD(&peer->watch.xrc);
	peer->watch.heard = jiffies;
}

/* The timeout has changed. */
void cm_watch_restart(void)
{
	struct cm_peer *peer;
	unsigned long index;

	xa_lock(&cm_peers);
	xa_for_each(&cm_peers, index, peer) {
		spin_lock_irq(&peer->lock);
		peer->watch.missed = 0;
		/* Spread out, or the answers would overrun our own ring. */
		cm_watch_wake(peer, index % HZ);
		spin_unlock_irq(&peer->lock);
	}
	xa_unlock(&cm_peers);
}
