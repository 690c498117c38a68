/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Collecting a burst's RTUs, DREQs and DREPs for a Hawser peer, to send them in one MAD. */
#ifndef CM_BUNDLE_H
#define CM_BUNDLE_H

#include <linux/hrtimer.h>

#include <compat/compat.h>

struct cm_bundle;
struct cm_msg;
struct cm_peer;

/**
 * struct cm_bundler - a peer's state for bundles
 * @owed: ids of the peer whose consumer has yet to send its RTU or DREP
 * @timer: queues the peer's work item at the open bundle's deadline
 *
 * Under the peer's lock:
 * @open: the bundle that is being filled, or NULL
 * @last_offer: when the last message that may be bundled was sent
 */
struct cm_bundler {
	atomic_t owed;
	struct hrtimer timer;
	struct cm_bundle *open;
	ktime_t last_offer;
};

void cm_bundler_init(struct cm_peer *peer);
int cm_bundle_post(struct cm_peer *peer, struct cm_msg *msg, ktime_t now);
int cm_bundle_flush(struct cm_peer *peer);
int cm_bundle_flush_if_due(struct cm_peer *peer, ktime_t now);
void cm_bundler_close(struct cm_peer *peer);

#endif
