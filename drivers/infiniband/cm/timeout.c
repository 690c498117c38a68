// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The peer's timer and work item, which expire its messages and transmit what is scheduled.
 *
 * The id's lock is taken before the peer's, so a timeout is handled in two steps.
 * cm_msg_expire() marks the message under the peer's lock, and cm_id_expired() then applies the
 * timeout under the id's lock.
 */
#include "apply.h"
#include "fsm.h"
#include "id.h"
#include "main.h"
#include "pace.h"
#include "peer.h"
#include "timeout.h"
#include "tx.h"

/* Apply a timeout to @id, unless the expired message is no longer its outstanding one. */
static void cm_id_expired(struct cm_id *id)
{
	struct cm_input_args args = {};
	unsigned long flags;

	spin_lock_irqsave(&id->lock, flags);
	/* Pairs with cm_msg_expire(). */
	if (id->outstanding && smp_load_acquire(&id->outstanding->expired)) {
		args.status = id->outstanding->status;
		args.recorded = args.status == IB_WC_GENERAL_ERR;
		if (args.status == IB_WC_WR_FLUSH_ERR)
			args.reason = CM_WHY_DEVICE_GONE;
		cm_apply(id, CM_IN_TIMEOUT, &args);
	}
	spin_unlock_irqrestore(&id->lock, flags);
}

/* Expire one message and return true; if none has expired, transmit and return false. */
static bool cm_peer_expire_one(struct cm_peer *peer)
{
	struct cm_ah *expired = NULL;
	struct cm_pace_entry *entry;
	struct cm_id *id = NULL;
	unsigned long flags;
	ktime_t now;

	spin_lock_irqsave(&peer->lock, flags);
	now = ktime_get();
	entry = cm_pace_expired(&peer->pace, now);
	if (entry) {
		id = cm_msg_expire(peer, cm_msg_of(entry));
	} else {
		cm_peer_transmit(peer, now);
		/* A closed peer must keep no handle: QP1's PD is about to go. */
		if (peer->closed || now >= peer->ah_cache.expires)
			expired = cm_ah_cache_take(&peer->ah_cache);
		else
			cm_peer_arm_timer(peer, cm_ah_cache_expiry(&peer->ah_cache), now);
	}
	spin_unlock_irqrestore(&peer->lock, flags);

	/* bnxt_re polls its firmware here, so interrupts should be on. */
	cm_ah_put(expired);
	if (id) {
		cm_id_expired(id);
		cm_id_put(id);
	}
	return entry;
}

/* The peer's work item, on cm_timer_wq. Takes the peer's lock and the ids' locks, one at a time. */
void cm_peer_work(struct work_struct *work)
{
	struct cm_peer *peer = container_of(work, struct cm_peer, work);

	while (cm_peer_expire_one(peer))
		cond_resched();
}

void cm_peer_timer(struct timer_list *timer)
{
	struct cm_peer *peer = timer_container_of(peer, timer, timer);

	queue_work(cm_timer_wq, &peer->work);
}

/**
 * cm_peer_close() - stop all sending to a peer, because its adapter is being removed
 * @peer: the peer
 *
 * Posts the responses and detached DREQs that are still queued, and fails every outstanding
 * message.
 *
 * Context: Sleeps.
 */
void cm_peer_close(struct cm_peer *peer)
{
	spin_lock_irq(&peer->lock);
	cm_bundler_close(peer);
	peer->closed = true;
	cm_pace_abort_all(&peer->pace);
	spin_unlock_irq(&peer->lock);

	timer_shutdown_sync(&peer->timer);
	hrtimer_cancel(&peer->bundler.timer);
	cancel_work_sync(&peer->work);
	cancel_delayed_work_sync(&peer->keepalive.work);
	cm_peer_work(&peer->work);
}
