// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posting MADs to a port's agent, and the watchdog that reports when they do not complete.
 *
 * Every MAD is posted without a timeout, so the MAD layer completes it as soon as it is sent
 * and neither retransmits it nor matches a response to it. A posted MAD is a copy that holds a
 * reference to its peer and none to an id, so an adapter that delays completions cannot delay
 * ib_destroy_cm_id().
 */
#include "ah.h"
#include "device.h"
#include "failure.h"
#include "limit.h"
#include "peer.h"
#include "port.h"
#include "post.h"
#include "route.h"
#include "trace.h"
#include "wire.h"

/* Most uncompleted sends on one port; further messages stay in the pacers. */
#define CM_POSTED_MAX	4096

/* How long post errors count as transient. */
#define CM_POST_ERROR_GRACE	NSEC_PER_SEC

/* A port is stalled when it has posted MADs and has completed none for this long. */
#define CM_STALL_TIME	(2 * HZ)

/* The watchdog's timer function. It reports each stall once, and takes no lock of the port. */
void cm_port_watchdog(struct timer_list *timer)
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

void cm_port_free_send(struct ib_mad_send_buf *buf)
{
	cm_ah_put(buf->context[1]);
	ib_free_send_mad(buf);
}

/*
 * Whether @err is an error that is likely to pass, as when the adapter is out of address handles.
 * The caller holds the peer's lock.
 */
bool cm_post_may_retry(struct cm_peer *peer, int err, ktime_t now)
{
	if (!err || err == -ENOMEM)
		return err;
	peer->post_failed_since = peer->post_failed_since ?: now;
	return now - peer->post_failed_since < CM_POST_ERROR_GRACE;
}

void cm_port_count_send(struct cm_peer *peer, const union cm_mad *mad, enum cm_send_kind kind)
{
	enum cm_type type = cm_wire_type(mad);

	cm_count(peer->port, CM_TX_MSGS, type);
	if (kind == CM_RETRY) {
		cm_count(peer->port, CM_TX_RETRIES, type);
		trace_ib_cm_resend(peer, mad);
	} else {
		trace_ib_cm_send(peer, mad);
	}
}

/* Like cm_port_post(), but counts nothing, and returns -ENETDOWN if the source GID is gone. */
int cm_port_post_mad(struct cm_av *to, u32 qpn, const union cm_mad *mad, bool is_retry)
{
	unsigned int misses = to->peer->ah_cache.misses;
	struct cm_port *port = to->peer->port;
	struct ib_mad_send_buf *buf;
	struct rdma_ah_attr attr;
	struct cm_ah *ah;
	int err;

	lockdep_assert_held(&to->peer->lock);
	/* This test only saves the allocations; cm_inc_below() enforces the limit. */
	if (atomic_read(&port->posted) >= CM_POSTED_MAX)
		return -ENOMEM;
	if (!cm_route_get(to, &attr))
		return -ENETDOWN;

	ah = cm_ah_get(&to->peer->ah_cache, port->agent->qp->pd, &attr, is_retry);
	rdma_destroy_ah_attr(&attr);
	if (IS_ERR(ah))
		return PTR_ERR(ah);
	if (to->peer->ah_cache.misses != misses && to->peer->ah_cache.ah)
		cm_peer_arm_timer(to->peer, to->peer->ah_cache.expires, ktime_get());
	buf = ib_create_send_mad(port->agent, qpn, to->pkey_index, 0, IB_MGMT_MAD_HDR,
				 IB_MGMT_MAD_DATA, GFP_ATOMIC, IB_MGMT_BASE_VERSION);
	if (IS_ERR(buf)) {
		cm_ah_put(ah);
		return PTR_ERR(buf);
	}
	memcpy(buf->mad, mad, sizeof(*mad));
	buf->ah = ah->ib;
	buf->context[1] = ah;

	if (!atomic_read(&port->posted))
		WRITE_ONCE(port->last_progress, jiffies);
	if (!cm_inc_below(&port->posted, CM_POSTED_MAX)) {
		cm_port_free_send(buf);
		return -ENOMEM;
	}
	buf->context[0] = cm_peer_get(to->peer);
	err = ib_post_send_mad(buf, NULL);
	if (err) {
		atomic_dec(&port->posted);
		cm_peer_put(to->peer);
		cm_port_free_send(buf);
		return err;
	}
	to->peer->post_failed_since = 0;
	timer_reduce(&port->watchdog, jiffies + CM_STALL_TIME);
	return 0;
}

/**
 * cm_port_post() - post one copy of a message, and count it
 * @to: the destination; cm_peer_close() must not have returned for its peer
 * @qpn: QPN of the CM at the destination
 * @mad: the message
 * @kind: how to count it
 *
 * Context: The caller holds the peer's lock.
 * Return: 0; -ENOMEM if the caller should try again later; or the driver's error.
 */
int cm_port_post(struct cm_av *to, u32 qpn, const union cm_mad *mad, enum cm_send_kind kind)
{
	int err = cm_port_post_mad(to, qpn, mad, kind == CM_RETRY);

	if (!err)
		cm_port_count_send(to->peer, mad, kind);
	/* With no GID, treat the message as lost on the wire; the usual retransmits follow. */
	return err == -ENETDOWN ? 0 : err;
}
