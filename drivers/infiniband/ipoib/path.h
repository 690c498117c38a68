/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Path queries, and the worker's task for a peer. */
#ifndef IPOIB_PATH_H
#define IPOIB_PATH_H

#include <linux/types.h>

struct ipoib_dest;
struct ipoib_priv;
struct ipoib_task;

void ipoib_path_query_cancel(struct ipoib_dest *dest);
bool ipoib_peer_needs_work(const struct ipoib_dest *dest);
void ipoib_peer_run(struct ipoib_priv *priv, struct ipoib_task *task);

#endif
