// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A port's MAD agent: opening it, posting to it and closing it.
 *
 * Every MAD is posted without a timeout, so the MAD layer completes it once it
 * has left and never searches for it. A posted MAD is a copy that holds its
 * peer and no id: an adapter that sits on completions delays no destroy.
 */
#include "cm.h"
#include "failure.h"
#include "trace.h"

/* Sends that one port may have uncompleted; more wait in the pacers. */
#define CM_POSTED_MAX	4096

#define CM_STALL_TIME	(2 * HZ)

/* How long removal lets the last answers and goodbyes keep their pace. */
#define CM_DRAIN_TIME	(2 * HZ)

/* Early resends a second to all the peers that have not answered lately, and may be dead. */
#define CM_PROBES_PER_SEC	256

static void cm_port_watchdog(struct timer_list *timer)
{
	struct cm_port *port = timer_container_of(port, timer, watchdog);
	unsigned long expires = READ_ONCE(port->last_progress) + CM_STALL_TIME;
	int posted = atomic_read(&port->posted);

	if (!posted)
		return;
	if (time_before(jiffies, expires)) {
		mod_timer(timer, expires);
		return;
	}
	if (!READ_ONCE(port->stalled)) {
		WRITE_ONCE(port->stalled, true);
		cm_fail_port(port, NULL, NULL, CM_WHY_SEND_STALLED);
		dev_notice_ratelimited(&port->dev->ib->dev,
				       "port %u: the adapter is not completing %d CM sends\n",
				       port->num, posted);
	}
	mod_timer(timer, jiffies + CM_STALL_TIME);
}

static void cm_port_free_send(struct ib_mad_send_buf *buf)
{
	rdma_destroy_ah(buf->ah, 0);
	ib_free_send_mad(buf);
}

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

/**
 * cm_port_post() - hand one copy of a message to the adapter, and count it
 * @to: its destination, whose peer is locked and has not finished closing
 * @qpn: the CM's QP there
 * @mad: the message
 * @kind: how to count it
 *
 * Return: 0; -ENOMEM if it is worth trying again; or another error.
 */
int cm_port_post(struct cm_av *to, u32 qpn, const union cm_mad *mad, enum cm_send_kind kind)
{
	struct cm_port *port = to->peer->port;
	enum cm_type type = cm_wire_type(mad);
	struct ib_mad_send_buf *buf;
	struct ib_ah *ah;
	int err;

	lockdep_assert_held(&to->peer->lock);
	if (atomic_read(&port->posted) >= CM_POSTED_MAX)
		return -ENOMEM;
	/* The message is lost, as on a pulled cable. */
	if (cm_route_is_down(to))
		return 0;

	ah = rdma_create_ah(port->agent->qp->pd, &to->ah, 0);
	if (IS_ERR(ah))
		return PTR_ERR(ah);
	buf = ib_create_send_mad(port->agent, qpn, to->pkey_index, 0, IB_MGMT_MAD_HDR,
				 IB_MGMT_MAD_DATA, GFP_ATOMIC, IB_MGMT_BASE_VERSION);
	if (IS_ERR(buf)) {
		rdma_destroy_ah(ah, 0);
		return PTR_ERR(buf);
	}
	memcpy(buf->mad, mad, sizeof(*mad));
	buf->ah = ah;
	buf->context[0] = cm_peer_get(to->peer);

	if (atomic_inc_return(&port->posted) == 1)
		WRITE_ONCE(port->last_progress, jiffies);
	err = ib_post_send_mad(buf, NULL);
	if (err) {
		atomic_dec(&port->posted);
		cm_peer_put(to->peer);
		cm_port_free_send(buf);
		return err;
	}
	timer_reduce(&port->watchdog, jiffies + CM_STALL_TIME);

	cm_count(port, CM_TX_MSGS, type);
	if (kind == CM_RETRY) {
		cm_count(port, CM_TX_RETRIES, type);
		trace_ib_cm_resend(to->peer, mad);
	} else {
		trace_ib_cm_send(to->peer, mad);
	}
	return 0;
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

/* Ids may live on, but every message of theirs has failed and every later one is refused. */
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
