/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Polling the send CQ. */
#ifndef IPOIB_TX_CQ_H
#define IPOIB_TX_CQ_H

struct ipoib_priv;

void ipoib_tx_cq_poll(struct ipoib_priv *priv);

#endif
