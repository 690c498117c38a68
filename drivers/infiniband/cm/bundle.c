// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sending bundles. A connection's five MADs say little that those of the one before did not, and
 * each costs both hosts a post, a completion and several task switches. So during a burst, first
 * transmissions wait briefly for each other, and share one MAD.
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
#include "wire.h"

/* A burst has at least this many exchanges with the peer under way. */
#define CM_BURST_MIN		4

/* A connect waits for its REQ and its REP, so those wait only in a burst of this many. */
#define CM_CONNECT_BURST_MIN	16

/* A REP's offer holds for REQs this long, which is less than it takes to replace a CM. */
#define CM_OFFER_LIFETIME	(50 * NSEC_PER_MSEC)

/* A message waits for a quarter of the peer's RTT, and no longer than this. */
#define CM_BUNDLE_WAIT_MAX	NSEC_PER_MSEC

/**
 * struct cm_bundle - the messages that wait
 * @to: their destination
 * @qpn: QPN of the CM there
 * @deadline: when they are posted at the latest
 * @mad: the bundle as it goes on the wire
 */
struct cm_bundle {
	struct cm_av to;
	u32 qpn;
	ktime_t deadline;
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
	if (cm_wire_bundle_length(&bundle->mad) == 1) {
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

static struct cm_remote cm_remote_of(const struct cm_av *to, u32 qpn)
{
	return (struct cm_remote) { to->guid, to->netdev, to->net, qpn };
}

static bool cm_msg_is_for(const struct cm_msg *msg, struct cm_remote remote)
{
	struct cm_remote own = cm_remote_of(&msg->to, msg->qpn);

	return !memcmp(&own, &remote, sizeof(own));
}

/* Whether @msg takes the path of @bundle. A flow label only picks one of several equal routes. */
static bool cm_bundle_leads_to(const struct cm_bundle *bundle, const struct cm_msg *msg)
{
	struct rdma_ah_attr ah;

	memcpy(&ah, &msg->to.ah, sizeof(ah));
	ah.grh.flow_label = bundle->to.ah.grh.flow_label;
	ah.grh.sgid_attr = bundle->to.ah.grh.sgid_attr;
	return !memcmp(&ah, &bundle->to.ah, sizeof(ah)) &&
	       msg->to.pkey_index == bundle->to.pkey_index &&
	       cm_msg_is_for(msg, cm_remote_of(&bundle->to, bundle->qpn));
}

/* The REQ or SIDR REQ @request has had its response. If it @offers, that is a REP of Hawser's. */
void cm_bundler_note_response(struct cm_peer *peer, const struct cm_msg *request, bool offers,
			      ktime_t now)
{
	peer->bundler.offerer = cm_remote_of(&request->to, request->qpn);
	peer->bundler.offered_at = offers ? now : 0;
}

/* Whether the peer's latest response to a request was an offer after @since, by the CM of @msg. */
bool cm_has_offered_since(const struct cm_peer *peer, const struct cm_msg *msg, ktime_t since)
{
	const struct cm_bundler *bundler = &peer->bundler;

	return bundler->offered_at && bundler->offered_at > since &&
	       cm_msg_is_for(msg, bundler->offerer);
}

static bool cm_peer_is_in_burst(const struct cm_peer *peer, unsigned int least)
{
	return atomic_read(&peer->bundler.owed) >= least ||
	       peer->pace.sent - peer->pace.acked >= least;
}

/* Whether so much is under way that more messages are likely to follow @msg soon. */
static bool cm_msg_is_in_burst(const struct cm_peer *peer, const struct cm_msg *msg)
{
	enum cm_type type = cm_wire_type(&msg->mad);

	return cm_peer_is_in_burst(peer, type == CM_REQ || type == CM_REP ? CM_CONNECT_BURST_MIN :
									    CM_BURST_MIN);
}

/* Whether no message would wait for a bundle now, or behind one. */
bool cm_bundler_is_idle(const struct cm_peer *peer)
{
	return !peer->bundler.open && !cm_peer_is_in_burst(peer, CM_BURST_MIN);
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
	peer->bundler.open = bundle;
	hrtimer_start(&peer->bundler.timer, deadline, HRTIMER_MODE_ABS);
	return true;
}

/* Put @msg into the open bundle, if it can go there. */
static bool cm_bundle_join(struct cm_peer *peer, const struct cm_msg *msg, ktime_t now)
{
	struct cm_bundle *bundle = peer->bundler.open;

	if (!bundle || !cm_bundle_leads_to(bundle, msg) ||
	    !cm_wire_bundle_add(&bundle->mad, &msg->mad))
		return false;
	/* The caller's cm_bundle_flush_if_due() then posts it. */
	if (cm_wire_bundle_length(&bundle->mad) == CM_BUNDLE_MAX || !cm_msg_is_in_burst(peer, msg))
		bundle->deadline = now;
	return true;
}

/**
 * cm_bundle_post() - post the first transmission of a message, now or in a bundle
 * @peer: the message's peer
 * @msg: the message, which keeps its place among the pacer's others
 * @now: the current time
 *
 * Return: as cm_port_post().
 */
int cm_bundle_post(struct cm_peer *peer, struct cm_msg *msg, ktime_t now)
{
	ktime_t wait = min_t(ktime_t, peer->pace.rtt.srtt / 4, CM_BUNDLE_WAIT_MAX);
	struct cm_bundler *bundler = &peer->bundler;
	bool welcome = msg->may_bundle &&
		       (!msg->entry.is_connect ||
			cm_has_offered_since(peer, msg, now - CM_OFFER_LIFETIME));
	bool follows_closely = now - bundler->last_send < wait;

	if (welcome)
		bundler->last_send = now;
	if (!welcome || !cm_bundle_join(peer, msg, now)) {
		if (cm_bundle_flush(peer))
			return -ENOMEM;
		if (!welcome || !follows_closely || !cm_msg_is_in_burst(peer, msg) ||
		    !cm_bundle_open(peer, msg, now + wait))
			return cm_port_post(&msg->to, msg->qpn, &msg->mad, msg->kind);
	}
	cm_port_count_send(peer, &msg->mad, msg->kind);
	return 0;
}

/* Post the open bundle now or never. No other may be opened after this. */
void cm_bundler_close(struct cm_peer *peer)
{
	if (cm_bundle_flush(peer)) {
		cm_fail_port(peer->port, peer, NULL, CM_WHY_SEND_FAILED);
		cm_bundle_free(peer);
	}
}
