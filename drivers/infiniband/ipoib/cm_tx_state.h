/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Changing the state of a connection that we opened. */
#ifndef IPOIB_CM_TX_STATE_H
#define IPOIB_CM_TX_STATE_H

#include "fsm.h"
#include "uapi/ipoib_reasons.h"

struct ipoib_cm_tx;

unsigned int ipoib_cm_tx_apply(struct ipoib_cm_tx *tx, enum ipoib_cm_tx_event event,
			       enum ipoib_reason reason);

/* Start to close @tx for @reason. If it is closing already, this only schedules its task again. */
static inline void ipoib_cm_tx_close(struct ipoib_cm_tx *tx, enum ipoib_reason reason)
{
	ipoib_cm_tx_apply(tx, IPOIB_CM_TX_ON_CLOSE, reason);
}

#endif
