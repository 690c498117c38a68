/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An interface's worker, and the setup and cleanup of its private data. */
#ifndef IPOIB_WORKER_H
#define IPOIB_WORKER_H

struct ipoib_priv;

void ipoib_update_state_now(struct ipoib_priv *priv);
int ipoib_priv_init(struct ipoib_priv *priv);
void ipoib_priv_cleanup(struct ipoib_priv *priv);

#endif
