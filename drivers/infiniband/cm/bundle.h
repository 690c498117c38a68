/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Collecting a burst's messages for a Hawser peer, to send them in one MAD. */
#ifndef CM_BUNDLE_H
#define CM_BUNDLE_H

#include <linux/hrtimer.h>

#include <compat/compat.h>

struct cm_bundle;
struct cm_msg;
struct cm_peer;
struct net_device;

/* What tells apart the CMs at one peer's address, such as virtual functions. See struct cm_av. */
struct cm_remote {
	__be64 guid;
	struct net_device *netdev;
	u32 net;
	u32 qpn;
};

/**
 * struct cm_bundler - a peer's state for bundles
 * @owed: ids of the peer whose consumer has yet to send its RTU or DREP
 * @timer: queues the peer's work item at the open bundle's deadline
 *
 * Under the peer's lock:
 * @open: the bundle that is being filled, or NULL
 * @last_send: when the last message that may be bundled was sent
 * @offerer: the CM whose REP last offered to take bundles
 * @offered_at: when that REP came; 0 if a request has had another response since
 */
struct cm_bundler {
	atomic_t owed;
	struct hrtimer timer;
	struct cm_bundle *open;
	ktime_t last_send;
	struct cm_remote offerer;
	ktime_t offered_at;
};

void cm_bundler_init(struct cm_peer *peer);
void cm_bundler_note_response(struct cm_peer *peer, const struct cm_msg *request, bool offers,
			      ktime_t now);
bool cm_has_offered_since(const struct cm_peer *peer, const struct cm_msg *msg, ktime_t since);
bool cm_bundler_is_idle(const struct cm_peer *peer);
int cm_bundle_post(struct cm_peer *peer, struct cm_msg *msg, ktime_t now);
int cm_bundle_flush(struct cm_peer *peer);
int cm_bundle_flush_if_due(struct cm_peer *peer, ktime_t now);
void cm_bundler_close(struct cm_peer *peer);

#endif
