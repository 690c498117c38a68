/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Connections that we open. */
#ifndef IPOIB_CM_TX_H
#define IPOIB_CM_TX_H

#include "schedule.h"
#include "sq.h"
#include "wire.h"

struct ib_cm_id;
struct ipoib_dest;

/* A connection that we opened, and only send on. */
struct ipoib_cm_tx {
	struct ipoib_task task;
	struct list_head node;
	struct ipoib_sq sq;
	struct ib_cm_id *cm_id;
	struct ipoib_addr addr;
	unsigned long created;
	/* Under the link's lock. */
	struct ipoib_dest *dest;	/* NULL once it is closing */
	u32 frame_max;		/* 0 until it is up */
	unsigned long path_checked;	/* While it is connecting */
};

void ipoib_cm_tx_open(struct ipoib_dest *dest);
void ipoib_cm_tx_close_all(struct ipoib_priv *priv);
void ipoib_cm_tx_tick(struct ipoib_priv *priv);
void ipoib_cm_tx_free_all(struct ipoib_priv *priv);

#endif
