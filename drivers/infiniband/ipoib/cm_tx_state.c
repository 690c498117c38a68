// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Applies events to the connections that we open. A connection and its peer point to each other
 * exactly while the connection is connecting or up.
 *
 * Send completions, callbacks and the worker all come here, so everything runs under priv->lock.
 * Whatever sleeps is left to the worker, in cm_tx.c.
 */
#include "cm_tx.h"
#include "cm_tx_state.h"
#include "dest.h"
#include "peer.h"
#include "priv.h"
#include "schedule.h"
#include "stats.h"
#include "trace.h"

static void ipoib_cm_tx_attach(struct ipoib_priv *priv, struct ipoib_cm_tx *tx)
{
	tx->dest->peer.tx = tx;
	list_add_tail(&tx->node, &priv->cm_tx_list);
	priv->nr_cm_tx++;
}

static void ipoib_cm_tx_detach(struct ipoib_priv *priv, struct ipoib_cm_tx *tx,
			       enum ipoib_reason reason, bool was_up)
{
	struct ipoib_dest *dest = tx->dest;

	tx->dest = NULL;
	dest->peer.tx = NULL;
	ipoib_drop_all(priv, &tx->sq.backlog, IPOIB_TX_CLOSED);
	ipoib_peer_connection_closed(dest, reason, was_up && time_after(jiffies, tx->created + HZ));
}

/*
 * Apply @event to @tx, and trace any change of state. If the event closes the connection, @reason
 * is counted and decides the peer's backoff.
 *
 * Context: priv->lock held.
 * Return: The actions. IPOIB_CM_TX_DO_START is left to the caller, which has the REP.
 */
unsigned int ipoib_cm_tx_apply(struct ipoib_cm_tx *tx, enum ipoib_cm_tx_event event,
			       enum ipoib_reason reason)
{
	struct ipoib_priv *priv = tx->sq.priv;
	enum ipoib_cm_tx_state old = tx->state;
	const struct ipoib_edge *edge = ipoib_fsm_edge(&ipoib_cm_tx_fsm, old, event);

	lockdep_assert_held(&priv->lock);
	if (!edge)
		return 0;
	tx->state = edge->next;
	if (edge->actions & IPOIB_CM_TX_DO_ATTACH)
		ipoib_cm_tx_attach(priv, tx);
	if (edge->actions & IPOIB_CM_TX_DO_SCHEDULE)
		ipoib_task_schedule(priv, &tx->task);
	if (edge->actions & IPOIB_CM_TX_DO_DETACH)
		ipoib_count(priv, &tx->addr, reason);
	if (tx->state != old)
		trace_ipoib_connection(priv->dev, &tx->addr, false,
				       ipoib_cm_tx_fsm.states[tx->state].name);
	if (edge->actions & IPOIB_CM_TX_DO_DETACH)
		ipoib_cm_tx_detach(priv, tx, reason, old == IPOIB_CM_TX_UP);
	return edge->actions;
}
