/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* struct cm_rx: a received message. */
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
 * struct cm_rx - a received message, copied out of the MAD layer's buffer
 * @ref: one reference for the receive handler, and one for the inbox or event queue that it is
 *	in
 * @event: its entry in an id's event queue; before that, the list node in its peer's inbox
 * @child: for a REQ or SIDR REQ in a listener's event queue, the new id that it created
 * @port: the port that received it
 * @av: the address vector back to the sender. The peer is set by cm_rx_admit(), and the rest by
 *	cm_rx_resolve().
 * @rx_time: when it was received
 * @deferred: it is handled from the inbox, where a route lookup may block
 * @bundled: it has come in a bundle, and so claims to be a first transmission
 * @wc: its work completion; the pointers in it are no longer valid
 * @grh: its network header
 * @mad: the message
 */
struct cm_rx {
	refcount_t ref;
	struct cm_event event;
	struct cm_id *child;
	struct cm_port *port;
	struct cm_av av;
	ktime_t rx_time;
	bool deferred;
	bool bundled;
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
