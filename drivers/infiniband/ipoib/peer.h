/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* How a peer's state changes when its path or its connection fails. */
#ifndef IPOIB_PEER_H
#define IPOIB_PEER_H

#include <linux/types.h>

#include "fsm.h"
#include "uapi/ipoib_reasons.h"

struct ipoib_dest;

unsigned int ipoib_path_apply(struct ipoib_dest *dest, enum ipoib_path_event event);
bool ipoib_peer_needs_path(const struct ipoib_dest *dest);
void ipoib_peer_mark_stale(struct ipoib_dest *dest);
void ipoib_peer_neigh_probe(struct ipoib_dest *dest);
void ipoib_peer_connect_failed(struct ipoib_dest *dest, bool absent);
void ipoib_peer_connection_closed(struct ipoib_dest *dest, enum ipoib_reason reason, bool lasted);

#endif
