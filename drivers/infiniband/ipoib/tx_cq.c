// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Send completions. The UD QP and all the connections that we open share one CQ, which NAPI, the
 * transmit path and the worker all poll under priv->lock. A completion's wr_id points to its send
 * queue, and each queue completes in order.
 */
#include "cm_tx.h"
#include "params.h"
#include "peer.h"
#include "priv.h"
#include "schedule.h"
#include "sq.h"
#include "tx_cq.h"

/*
 * Release one send, and refill its QP from the backlog. An error closes a connection. For a
 * connection that is already closing, the last completion schedules the worker to free it.
 */
static void ipoib_handle_tx_wc(const struct ib_wc *wc)
{
	struct ipoib_sq *sq = (struct ipoib_sq *)(uintptr_t)wc->wr_id;
	bool flushed = wc->status == IB_WC_WR_FLUSH_ERR, ud = ipoib_sq_is_ud(sq);
	struct ipoib_priv *priv = sq->priv;

	ipoib_sq_complete(sq, !wc->status ? IPOIB_OK :
			      flushed && !ud ? IPOIB_TX_CLOSED : IPOIB_TX_FAILED);
	sq->last_progress = jiffies;
	if (ud && wc->status)
		ipoib_post_event(priv, IPOIB_EV_UD_SEND_ERROR);
	else if (sq->closed ? sq->head == sq->tail : wc->status)
		ipoib_cm_tx_close(container_of(sq, struct ipoib_cm_tx, sq),
				  wc->status == IB_WC_RETRY_EXC_ERR ? IPOIB_CONN_TIMEOUT :
								      IPOIB_CONN_BROKEN);

	while (!skb_queue_empty(&sq->backlog) && ipoib_sq_has_room(sq))
		ipoib_sq_post(sq, __skb_dequeue(&sq->backlog));
	if (ud && netif_queue_stopped(priv->dev) &&
	    sq->head - sq->tail <= ipoib_params.send_queue_size / 2)
		netif_wake_queue(priv->dev);
}

/*
 * Handle the completions in the send CQ. The loop is bounded by the sends that were outstanding on
 * entry, although it posts more from backlogs. It does nothing once ipoib_stop() has closed the UD
 * send queue, since completions may then point to freed connections.
 *
 * Context: priv->lock held.
 */
void ipoib_tx_cq_poll(struct ipoib_priv *priv)
{
	struct ib_wc *wc = priv->send_wc;
	int left = priv->tx_outstanding, count, i;

	lockdep_assert_held(&priv->lock);
	if (priv->ud_sq.closed)
		return;
	for (; left > 0; left -= count) {
		count = ib_poll_cq(priv->send_cq, ARRAY_SIZE(priv->send_wc), wc);
		for (i = 0; i < count; i++)
			ipoib_handle_tx_wc(&wc[i]);
		if (count < (int)ARRAY_SIZE(priv->send_wc))
			return;
	}
}
