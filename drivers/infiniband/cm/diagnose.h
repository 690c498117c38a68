/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Telling the causes of failures apart. */
#ifndef CM_DIAGNOSE_H
#define CM_DIAGNOSE_H

#include <linux/ktime.h>

#include <compat/compat.h>

#include "fsm.h"

struct cm_id;
struct cm_msg;
struct cm_peer;

/**
 * struct cm_burst - the connects of one direction that began within a second of each other
 * @latest: when the last one began
 * @uid: its user
 * @alive: how many have not ended
 */
struct cm_burst {
	ktime_t latest;
	kuid_t uid;
	int alive;
};

/**
 * struct cm_clues - what is known about a peer, only to name the cause of a failure
 * @bursts: our connects to it, and its connects to us
 * @is_self: it is this adapter
 * @last_id: its communication ID in the latest handshake
 * @last_handshake: when that was, or 0
 * @irregular: that ID was far from the one before
 * @last_close: when a connection to it last began to end, or 0
 *
 * Those are hints, and are accessed without a lock. The rest is under the peer's lock, except
 * that any received MAD clears @silent_since.
 *
 * @silent_since: the first retransmit since it last sent anything, or 0
 * @last_retransmit: the latest
 * @first_ping: when it was first pinged in this silence, or 0
 * @last_ping: the latest
 */
struct cm_clues {
	struct cm_burst bursts[2];
	bool is_self;
	bool irregular;
	u32 last_id;
	ktime_t last_handshake;
	ktime_t last_close;
	ktime_t silent_since;
	ktime_t last_retransmit;
	ktime_t first_ping;
	ktime_t last_ping;
};

enum cm_reason cm_diagnose_input(struct cm_id *id, enum cm_input input, enum cm_reason reason);
void cm_diagnose_retransmit(struct cm_peer *peer, struct cm_msg *msg, ktime_t now);

#endif
