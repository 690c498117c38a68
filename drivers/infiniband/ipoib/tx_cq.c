// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Send completions. The UD QP and all the connections that we open share one CQ, which NAPI, the
 * transmit path and the worker all poll under priv->lock. A completion's wr_id points to its send
 * queue, and each queue completes in order.
 */
#include "cm_tx.h"
#include "cm_tx_state.h"
#include "params.h"
#include "priv.h"
#include "schedule.h"
#include "sq.h"
#include "tx_cq.h"

/* An error closes a connection. Once it is closing, its last completion has the worker free it. */
static void ipoib_cm_tx_completed(struct ipoib_cm_tx *tx, enum ib_wc_status status)
{
	if (tx->state == IPOIB_CM_TX_CLOSING) {
		if (tx->sq.head == tx->sq.tail)
			ipoib_cm_tx_apply(tx, IPOIB_CM_TX_ON_FLUSHED, IPOIB_OK);
	} else if (status) {
		ipoib_cm_tx_close(tx, status == IB_WC_RETRY_EXC_ERR ? IPOIB_CONN_TIMEOUT :
								      IPOIB_CONN_BROKEN);
	}
}

/* Release one send, and refill its QP from the backlog. */
static void ipoib_handle_tx_wc(const struct ib_wc *wc)
{
	struct ipoib_sq *sq = (struct ipoib_sq *)(uintptr_t)wc->wr_id;
	bool flushed = wc->status == IB_WC_WR_FLUSH_ERR, ud = ipoib_sq_is_ud(sq);
	struct ipoib_priv *priv = sq->priv;

	ipoib_sq_complete(sq, !wc->status ? IPOIB_OK :
			      flushed && !ud ? IPOIB_TX_CLOSED : IPOIB_TX_FAILED);
	sq->last_progress = jiffies;
	if (!ud)
		ipoib_cm_tx_completed(container_of(sq, struct ipoib_cm_tx, sq), wc->status);
	else if (wc->status)
		ipoib_post_event(priv, IPOIB_EV_UD_SEND_ERROR);

	while (!skb_queue_empty(&sq->backlog) && ipoib_sq_has_room(sq))
		ipoib_sq_post(sq, __skb_dequeue(&sq->backlog));
	if (ud && netif_queue_stopped(priv->dev) &&
	    sq->head - sq->tail <= ipoib_params.send_queue_size / 2)
		netif_wake_queue(priv->dev);
}

/*
 * Handle the completions in the send CQ. The loop is bounded by the sends that were outstanding on
 * entry, although it posts more from backlogs. It does nothing once ipoib_stop() has closed the
 * CQ, since completions may then point to freed connections.
 *
 * Context: priv->lock held.
 */
void ipoib_tx_cq_poll(struct ipoib_priv *priv)
{
	struct ib_wc *wc = priv->send_wc;
	int left = priv->tx_outstanding, count, i;

	lockdep_assert_held(&priv->lock);
	if (priv->send_cq_closed)
		return;
	for (; left > 0; left -= count) {
		count = ib_poll_cq(priv->send_cq, ARRAY_SIZE(priv->send_wc), wc);
		for (i = 0; i < count; i++)
			ipoib_handle_tx_wc(&wc[i]);
		if (count < (int)ARRAY_SIZE(priv->send_wc))
			return;
	}
}
