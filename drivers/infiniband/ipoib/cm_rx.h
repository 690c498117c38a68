/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The connections that we accept. */
#ifndef IPOIB_CM_RX_H
#define IPOIB_CM_RX_H

#include <linux/llist.h>
#include <linux/rhashtable.h>

#include "fsm.h"
#include "rx_ring.h"
#include "schedule.h"
#include "uapi/ipoib_reasons.h"
#include "wire.h"

struct ib_cm_id;
struct ipoib_account;

/**
 * struct ipoib_cm_rx - An RC connection that we accepted, and only receive on
 * @addr: the peer's UD QPN and GID, with the flags byte 0
 * @priv: the interface
 * @account: the remote port's, with a reference
 * @cm_id: the CM id, or NULL if accepting failed; valid once setup has ended
 * @qp: the QP, or NULL if it could not be created; valid once setup has ended
 * @ring: the connection's own receive buffers; empty with an SRQ
 * @last_rx: when the last frame, or else the REQ, arrived, in jiffies. NAPI writes it with
 *   WRITE_ONCE().
 * @drain_start: when the worker moved the QP to the error state, in jiffies; under priv->mutex
 * @rcu: for kfree_rcu()
 *
 * With an SRQ, these track the QP from LAST_WQE_REACHED until NAPI has read its completions.
 *
 * @last_wqe_seen: bit 0 is set by the first such event, so that a repeat is ignored
 * @last_wqe_node: entry in &ipoib_priv.last_wqe_list, from the event until the next poll
 * @drain_node: entry in &ipoib_priv.drain_list, after that
 * @drain_target: the value of &ipoib_priv.rx_polled by which those completions have been read
 *
 * Under priv->lock.
 *
 * @state: written only by ipoib_cm_rx_apply(). The tick and debugfs read it with READ_ONCE().
 * @task: runs ipoib_cm_rx_run(); scheduled only once setup has ended and the connection is closing
 * @node: entry in &ipoib_priv.cm_rx_list
 * @hash: entry in &ipoib_priv.cm_rx_table, until it starts to close. From then on it counts in
 *   &ipoib_priv.nr_cm_rx_closing.
 */
struct ipoib_cm_rx {
	enum ipoib_cm_rx_state state;
	struct ipoib_task task;
	struct list_head node;
	struct rhash_head hash;
	struct ipoib_addr addr;
	struct ipoib_priv *priv;
	struct ipoib_account *account;
	struct ib_cm_id *cm_id;
	struct ib_qp *qp;
	struct ipoib_rx_ring ring;
	unsigned long last_rx;
	unsigned long drain_start;
	unsigned long last_wqe_seen;
	struct llist_node last_wqe_node;
	struct list_head drain_node;
	u32 drain_target;
	struct rcu_head rcu;
};

int ipoib_cm_rx_table_init(struct ipoib_priv *priv);
void ipoib_cm_rx_close(struct ipoib_cm_rx *rx, enum ipoib_reason reason);
void ipoib_cm_rx_drained(struct ipoib_cm_rx *rx);
int ipoib_cm_listen(struct ipoib_priv *priv);
void ipoib_cm_rx_tick(struct ipoib_priv *priv);
void ipoib_cm_rx_free_all(struct ipoib_priv *priv);

#endif
