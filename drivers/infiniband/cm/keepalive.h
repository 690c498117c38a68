/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Keepalive: detecting that a peer has died or rebooted. */
#ifndef CM_KEEPALIVE_H
#define CM_KEEPALIVE_H

#include <linux/list.h>
#include <linux/workqueue.h>

#include <uapi/cm_reasons.h>

#include <compat/compat.h>

struct cm_id;
struct cm_peer;

/**
 * struct cm_keepalive - the keepalive state of one peer; times are in jiffies
 * @work: runs cm_keepalive_run()
 * @last_rx: when the last MAD came from the peer; accessed without a lock
 * @responds: the peer has sent a pong; accessed without a lock
 *
 * Under the peer's lock:
 * @ids: the peer's connections, oldest first, except those in @xrc
 * @xrc: the connections on which we are the XRC initiator; they get no connection check
 * @dead: the connections that were given up, and are yet to be ended
 * @dead_reason: why they were
 * @first_ping: when the first of the @missed pings was sent
 * @last_ping: when the latest ping was sent
 * @guid: the GUID that the @missed pings were for
 * @missed: consecutive pings since the peer last sent anything
 * @next_check: when to check the oldest connection
 * @checked: the local ID of the connection that is being checked, or 0
 * @duplicates: duplicates of its REQ or REP that are still to be sent
 * @dreqs: DREQs with a wrong QPN that are to be sent after those
 * @hurry: the last check found its connection lost
 */
struct cm_keepalive {
	struct delayed_work work;
	unsigned long last_rx;
	bool responds;
	struct list_head ids;
	struct list_head xrc;
	struct list_head dead;
	enum cm_reason dead_reason;
	unsigned long first_ping;
	unsigned long last_ping;
	__be64 guid;
	unsigned int missed;
	unsigned long next_check;
	__be32 checked;
	u8 duplicates;
	u8 dreqs;
	bool hurry;
};

void cm_keepalive_add(struct cm_id *id);
void cm_keepalive_remove(struct cm_id *id);
void cm_keepalive_conn_lost(struct cm_id *id);
void cm_keepalive_response(struct cm_peer *peer, __be32 local_id, bool has);
void cm_keepalive_pong(struct cm_peer *peer);
void cm_keepalive_init(struct cm_peer *peer);
void cm_keepalive_restart(void);

#endif
