/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Connections that we accept. */
#ifndef IPOIB_CM_RX_H
#define IPOIB_CM_RX_H

#include <linux/llist.h>
#include <linux/rhashtable.h>

#include "reasons.h"
#include "rx_ring.h"
#include "schedule.h"
#include "wire.h"

struct ib_cm_id;
struct ipoib_account;

/* A connection that we accepted, and only receive on. */
struct ipoib_cm_rx {
	struct ipoib_task task;
	struct list_head node;
	struct rhash_head hash;
	struct ipoib_addr addr;	/* With no flags */
	struct ipoib_priv *priv;
	struct ipoib_account *account;
	struct ib_cm_id *cm_id;
	struct ib_qp *qp;
	struct ipoib_rx_ring ring;	/* Unused with an SRQ */
	unsigned long last_rx;
	unsigned long drain_start;	/* When the QP was stopped, or 0 */
	/* Its way from the SRQ's last event to the poll that has seen all before that. */
	unsigned long last_wqe_seen;
	struct llist_node last_wqe_node;
	struct list_head drain_node;
	u32 drain_target;
	struct rcu_head rcu;
	/* Under the link's lock. */
	bool setup_done;		/* The REQ's handler has done with it */
	bool closing;
	bool drained;
};

int ipoib_cm_rx_table_init(struct ipoib_priv *priv);
void ipoib_cm_rx_close(struct ipoib_cm_rx *rx, enum ipoib_reason reason);
void ipoib_cm_rx_drained(struct ipoib_cm_rx *rx);
int ipoib_cm_listen(struct ipoib_priv *priv);
void ipoib_cm_rx_tick(struct ipoib_priv *priv);
void ipoib_cm_rx_free_all(struct ipoib_priv *priv);

#endif
