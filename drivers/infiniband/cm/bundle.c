// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sending bundles. Three of a connection's five MADs usually say no more than their IDs, and each
 * costs both hosts a post, a completion and several task switches. So during a burst, the first
 * transmissions of RTUs, DREQs and DREPs wait briefly for each other, and share one MAD.
 *
 * This is below the pacer, to which a message in a bundle is sent. The loss of a bundle is the
 * loss of its messages, and their retransmits are ordinary MADs.
 *
 * Functions here need the peer's lock held, unless they say otherwise.
 */
#include <linux/slab.h>

#include "bundle.h"
#include "failure.h"
#include "main.h"
#include "peer.h"
#include "post.h"
#include "tx.h"
#include "tx_index.h"
#include "wire.h"

/* A burst has at least this many exchanges with the peer under way. */
#define CM_BURST_MIN		4

/* A message waits for a quarter of the peer's RTT, and no longer than this. */
#define CM_BUNDLE_WAIT_MAX	NSEC_PER_MSEC

/**
 * struct cm_bundle - the messages that wait
 * @to: their destination
 * @qpn: QPN of the CM there
 * @deadline: when they are posted at the latest
 * @is_barrier: no REQ or REP may pass them
 * @mad: the bundle as it goes on the wire
 */
struct cm_bundle {
	struct cm_av to;
	u32 qpn;
	ktime_t deadline;
	bool is_barrier;
	union cm_mad mad;
};

static enum hrtimer_restart cm_bundle_timer(struct hrtimer *timer)
{
	queue_work(cm_timer_wq, &container_of(timer, struct cm_peer, bundler.timer)->work);
	return HRTIMER_NORESTART;
}

/* Needs no lock. */
void cm_bundler_init(struct cm_peer *peer)
{
	hrtimer_setup(&peer->bundler.timer, cm_bundle_timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
}

static void cm_bundle_free(struct cm_peer *peer)
{
	struct cm_bundle *bundle = peer->bundler.open;

	peer->bundler.open = NULL;
	hrtimer_try_to_cancel(&peer->bundler.timer);
	cm_av_clear(&bundle->to);
	kfree(bundle);
}

/* Post the open bundle, if there is one. Returns 0, or an error if it stays open for a retry. */
int cm_bundle_flush(struct cm_peer *peer)
{
	struct cm_bundle *bundle = peer->bundler.open;
	union cm_mad single;
	int err;

	if (!bundle)
		return 0;
	if (cm_wire_bundle_count(&bundle->mad) == 1) {
		cm_wire_bundle_get(&bundle->mad, 0, &single);
		err = cm_port_post_mad(&bundle->to, bundle->qpn, &single, false);
	} else {
		err = cm_port_post_mad(&bundle->to, bundle->qpn, &bundle->mad, false);
	}
	/* With no GID, it counts as lost on the wire. */
	if (err == -ENETDOWN)
		err = 0;
	if (cm_post_may_retry(peer, err, ktime_get()))
		return err;
	if (err)
		cm_fail_port(peer->port, peer, NULL, CM_WHY_SEND_FAILED);
	cm_bundle_free(peer);
	return 0;
}

int cm_bundle_flush_if_due(struct cm_peer *peer, ktime_t now)
{
	struct cm_bundle *bundle = peer->bundler.open;

	return bundle && now >= bundle->deadline ? cm_bundle_flush(peer) : 0;
}

/* Whether @msg takes the path of @bundle. A flow label only picks one of several equal routes. */
static bool cm_bundle_leads_to(const struct cm_bundle *bundle, const struct cm_msg *msg)
{
	struct rdma_ah_attr ah;

	memcpy(&ah, &msg->to.ah, sizeof(ah));
	ah.grh.flow_label = bundle->to.ah.grh.flow_label;
	ah.grh.sgid_attr = bundle->to.ah.grh.sgid_attr;
	return !memcmp(&ah, &bundle->to.ah, sizeof(ah)) && msg->qpn == bundle->qpn &&
	       msg->to.guid == bundle->to.guid && msg->to.netdev == bundle->to.netdev &&
	       msg->to.net == bundle->to.net && msg->to.pkey_index == bundle->to.pkey_index;
}

static bool cm_peer_is_in_burst(const struct cm_peer *peer)
{
	return atomic_read(&peer->bundler.owed) >= CM_BURST_MIN ||
	       peer->pace.sent - peer->pace.acked >= CM_BURST_MIN;
}

/* Open a bundle that holds @msg. Returns false if that must be sent as it is. */
static bool cm_bundle_open(struct cm_peer *peer, const struct cm_msg *msg, ktime_t deadline)
{
	struct cm_bundle *bundle = kmalloc(sizeof(*bundle), GFP_ATOMIC);

	if (!bundle)
		return false;
	cm_wire_bundle_start(&bundle->mad);
	if (!cm_wire_bundle_add(&bundle->mad, &msg->mad)) {
		kfree(bundle);
		return false;
	}
	cm_av_copy(&bundle->to, &msg->to);
	cm_route_put_sgid(&bundle->to);
	bundle->qpn = msg->qpn;
	bundle->deadline = deadline;
	bundle->is_barrier = false;
	peer->bundler.open = bundle;
	hrtimer_start(&peer->bundler.timer, deadline, HRTIMER_MODE_ABS);
	return true;
}

/* Put @msg into the open bundle or a new one, if more are likely to follow it soon. */
static bool cm_bundle_add(struct cm_peer *peer, const struct cm_msg *msg, ktime_t now)
{
	ktime_t wait = min_t(ktime_t, peer->pace.rtt.srtt / 4, CM_BUNDLE_WAIT_MAX);
	struct cm_bundler *bundler = &peer->bundler;
	ktime_t gap = now - bundler->last_offer;

	bundler->last_offer = now;
	if (bundler->open)
		return cm_bundle_leads_to(bundler->open, msg) &&
		       cm_wire_bundle_add(&bundler->open->mad, &msg->mad);
	return gap < wait && cm_peer_is_in_burst(peer) && cm_bundle_open(peer, msg, now + wait);
}

/**
 * cm_bundle_post() - post the first transmission of a message, now or in a bundle
 * @peer: the message's peer
 * @msg: the message
 * @now: the current time
 *
 * The pacer's messages keep their order, except that a REQ or REP may pass the RTUs of a service
 * that has other connects under way. Its server already gets their events in any order.
 *
 * Return: as cm_port_post().
 */
int cm_bundle_post(struct cm_peer *peer, struct cm_msg *msg, ktime_t now)
{
	enum cm_type type = cm_wire_type(&msg->mad);
	struct cm_bundle *bundle = peer->bundler.open;

	if (msg->may_bundle && cm_bundle_add(peer, msg, now)) {
		bundle = peer->bundler.open;
		bundle->is_barrier |= type != CM_RTU ||
				      !cm_service_has_requests(peer, msg->service_id);
		cm_port_count_send(peer, &msg->mad, msg->kind);
		/* The caller's cm_bundle_flush_if_due() then posts it. */
		if (cm_wire_bundle_count(&bundle->mad) == CM_BUNDLE_MAX ||
		    !cm_peer_is_in_burst(peer))
			bundle->deadline = now;
		return 0;
	}
	if (bundle && (bundle->is_barrier || (type != CM_REQ && type != CM_REP)) &&
	    cm_bundle_flush(peer))
		return -ENOMEM;
	return cm_port_post(&msg->to, msg->qpn, &msg->mad, msg->kind);
}

/* Post the open bundle now or never. No other may be opened after this. */
void cm_bundler_close(struct cm_peer *peer)
{
	if (cm_bundle_flush(peer)) {
		cm_fail_port(peer->port, peer, NULL, CM_WHY_SEND_FAILED);
		cm_bundle_free(peer);
	}
}
