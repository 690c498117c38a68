// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Opening and closing a port's MAD agent, and handling its send completions. */
#include "apply.h"
#include "device.h"
#include "failure.h"
#include "fsm.h"
#include "id.h"
#include "peer.h"
#include "port.h"
#include "post.h"
#include "recv.h"
#include "stats.h"
#include "timeout.h"
#include "tx.h"
#include "wire.h"

/* How long removal waits for the pacers to send queued responses and detached DREQs. */
#define CM_DRAIN_TIME	(2 * HZ)

/* Probes a second that one port sends to all unresponsive peers together. */
#define CM_PROBES_PER_SEC	256

/* A send of @mad completed in error. If it is an id's outstanding message, fail it now. */
static void cm_id_send_failed(struct cm_dev *dev, const union cm_mad *mad, enum ib_wc_status status)
{
	struct cm_input_args args = { .status = status, .recorded = true };
	struct cm_id *id = cm_id_lookup(dev, mad->ids.sender);
	unsigned long flags;

	if (!id)
		return;
	spin_lock_irqsave(&id->lock, flags);
	if (id->outstanding && !memcmp(&id->outstanding->mad, mad, sizeof(*mad)))
		cm_apply(id, CM_IN_TIMEOUT, &args);
	spin_unlock_irqrestore(&id->lock, flags);
	cm_id_put(id);
}

/* The MAD agent's send handler. The MAD layer calls it with no lock of this module held. */
static void cm_port_send_done(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	struct ib_mad_send_buf *buf = wc->send_buf;
	struct cm_peer *peer = buf->context[0];
	struct cm_port *port = peer->port;

	if (wc->status != IB_WC_SUCCESS && !READ_ONCE(port->closed)) {
		cm_fail_port(port, peer, buf->mad, CM_WHY_SEND_FAILED);
		cm_id_send_failed(port->dev, buf->mad, wc->status);
	}

	WRITE_ONCE(port->last_progress, jiffies);
	WRITE_ONCE(port->stalled, false);
	atomic_dec(&port->posted);
	cm_port_free_send(buf);
	cm_peer_put(peer);
}

void cm_port_init(struct cm_port *port, struct cm_dev *dev, u32 num)
{
	port->dev = dev;
	port->num = num;
	timer_setup(&port->watchdog, cm_port_watchdog, 0);
	ratelimit_state_init(&port->probe_limit, HZ, CM_PROBES_PER_SEC);
	ratelimit_set_flags(&port->probe_limit, RATELIMIT_MSG_ON_RELEASE);
	init_waitqueue_head(&port->drain_wait);
	spin_lock_init(&port->lock);
	INIT_LIST_HEAD(&port->idle);
	port->closed = true;
}

static void cm_port_set_closed(struct cm_port *port, bool closed)
{
	spin_lock_irq(&port->lock);
	WRITE_ONCE(port->closed, closed);
	spin_unlock_irq(&port->lock);
}

/*
 * Register the counters and the MAD agent, and set IsCommunicationManagementSupported. Sleeps.
 * If only that last step fails, the agent stays set, and the caller must close the port.
 */
int cm_port_open(struct cm_port *port)
{
	struct ib_port_modify announce = { .set_port_cap_mask = IB_PORT_CM_SUP };
	struct ib_mad_reg_req class = {
		.mgmt_class = IB_MGMT_CLASS_CM,
		.mgmt_class_version = CM_CLASS_VERSION,
	};
	struct ib_device *ib = port->dev->ib;
	struct ib_mad_agent *agent;
	int err;

	err = cm_stats_register(port);
	if (err)
		return err;

	__set_bit(IB_MGMT_METHOD_SEND, class.method_mask);
	agent = ib_register_mad_agent(ib, port->num, IB_QPT_GSI, &class, 0, cm_port_send_done,
				      cm_rx_handler, port, 0);
	if (IS_ERR(agent)) {
		cm_stats_unregister(port);
		return PTR_ERR(agent);
	}
	port->agent = agent;
	cm_port_set_closed(port, false);

	return ib_modify_port(ib, port->num, 0, &announce);
}

static void cm_flush_inbox(struct cm_peer *peer)
{
	flush_work(&peer->inbox_work);
}

/*
 * Close the port. Its ids may live on, but their outstanding messages have failed by the time
 * this returns, and later sends fail with -EINVAL. Sleeps.
 */
void cm_port_close(struct cm_port *port)
{
	struct ib_port_modify retract = { .clr_port_cap_mask = IB_PORT_CM_SUP };

	ib_modify_port(port->dev->ib, port->num, 0, &retract);
	wait_event_timeout(port->drain_wait, !atomic_read(&port->unsent), CM_DRAIN_TIME);

	cm_port_set_closed(port, true);
	cm_peers_for_each(port, cm_peer_close);
	ib_unregister_mad_agent(port->agent);
	cm_peers_for_each(port, cm_flush_inbox);
	timer_shutdown_sync(&port->watchdog);
	cm_stats_unregister(port);
}
