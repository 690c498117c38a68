/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The indexes of a peer's outgoing messages. */
#ifndef CM_TX_INDEX_H
#define CM_TX_INDEX_H

#include "wire.h"

struct cm_msg;
struct cm_peer;

int cm_service_add_msg(struct cm_peer *peer, struct cm_msg *msg);
void cm_detached_add(struct cm_peer *peer, struct cm_msg *msg);
struct cm_msg *cm_detached_lookup(struct cm_peer *peer, const union cm_mad *mad);
void cm_teardown_add(struct cm_peer *peer, struct cm_msg *msg);
struct cm_msg *cm_teardown_lookup(struct cm_peer *peer, u32 qpn);
void cm_teardown_remove(struct cm_peer *peer, struct cm_msg *msg);
void cm_msg_unindex(struct cm_peer *peer, struct cm_msg *msg);

#endif
