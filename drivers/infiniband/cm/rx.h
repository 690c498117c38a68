/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Received messages. */
#ifndef CM_RX_H
#define CM_RX_H

#include <linux/ktime.h>
#include <linux/refcount.h>
#include <rdma/ib_verbs.h>

#include <compat/compat.h>

#include "av.h"
#include "event.h"
#include "wire.h"

struct cm_id;
struct cm_port;

/**
 * struct cm_rx - an arrival, copied out of the MAD layer's buffer
 * @ref: one for the handler, one for each queue
 * @event: its place in an id's queue or, before that, in its peer's inbox
 * @child: the id that a request has made, while it is in the listener's queue
 * @port: where it arrived
 * @av: the sender; the rest is valid once cm_rx_resolve() has agreed
 * @rx_time: when it arrived
 * @deferred: it has been through the inbox, so its handler may sleep
 * @wc: its completion, whose pointers are stale
 * @grh: its network header
 * @mad: its bytes
 */
struct cm_rx {
	refcount_t ref;
	struct cm_event event;
	struct cm_id *child;
	struct cm_port *port;
	struct cm_av av;
	ktime_t rx_time;
	bool deferred;
	struct ib_wc wc;
	struct ib_grh grh;
	union cm_mad mad;
};

struct cm_rx *cm_rx_get(struct cm_rx *rx);
void cm_rx_put(struct cm_rx *rx);
bool cm_rx_defer(struct cm_rx *rx, bool to_keep_order);
bool cm_rx_resolve(struct cm_rx *rx);
void cm_count_duplicate(const struct cm_rx *rx);

#endif
