/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The connections that we open. ipoib_cm_tx_close() is in cm_tx_state.h. */
#ifndef IPOIB_CM_TX_H
#define IPOIB_CM_TX_H

#include "fsm.h"
#include "schedule.h"
#include "sq.h"
#include "wire.h"

struct ib_cm_id;
struct ipoib_dest;

/**
 * struct ipoib_cm_tx - An RC connection that we opened, and only send on
 * @addr: the peer's link address
 * @created: when it was allocated, in jiffies
 * @cm_id: the CM id; NULL or an error pointer if it has none. Under priv->mutex.
 *
 * Under priv->lock.
 *
 * @state: written only by ipoib_cm_tx_apply()
 * @task: runs ipoib_cm_tx_run(); scheduled only once the connection is closing
 * @node: entry in &ipoib_priv.cm_tx_list
 * @sq: the QP and its send queue
 * @dest: the peer, or NULL once the connection is closing
 * @frame_max: the longest frame that the peer receives, from its REP; 0 until the connection is up
 * @path_checked: while connecting, the start of the current 5 s interval between path checks
 */
struct ipoib_cm_tx {
	enum ipoib_cm_tx_state state;
	struct ipoib_task task;
	struct list_head node;
	struct ipoib_sq sq;
	struct ib_cm_id *cm_id;
	struct ipoib_addr addr;
	unsigned long created;
	struct ipoib_dest *dest;
	u32 frame_max;
	unsigned long path_checked;
};

void ipoib_cm_tx_open(struct ipoib_dest *dest);
void ipoib_cm_tx_close_all(struct ipoib_priv *priv);
void ipoib_cm_tx_tick(struct ipoib_priv *priv);
void ipoib_cm_tx_free_all(struct ipoib_priv *priv);

#endif
