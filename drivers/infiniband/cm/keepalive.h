/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A peer's keepalive state. */
#ifndef CM_KEEPALIVE_H
#define CM_KEEPALIVE_H

#include <linux/list.h>
#include <linux/workqueue.h>

#include <compat/compat.h>

struct cm_id;
struct cm_peer;

/**
 * struct cm_keepalive - looking out for a peer's death; times are in jiffies
 * @work: takes the next look
 * @last_rx: when anything last came from it; written without a lock
 * @ids: its connections, oldest first
 * @xrc: those of XRC initiators, apart
 * @first_ping: the first that is unanswered
 * @last_ping: the latest
 * @missed: how many are
 * @checks: checks still to be sent
 */
struct cm_keepalive {
	struct delayed_work work;
	unsigned long last_rx;
	struct list_head ids;
	struct list_head xrc;
	unsigned long first_ping;
	unsigned long last_ping;
	unsigned int missed;
	unsigned int checks;
};

void cm_keepalive_add(struct cm_id *id);
void cm_keepalive_remove(struct cm_id *id);
void cm_keepalive_conn_lost(struct cm_id *id);
void cm_keepalive_init(struct cm_peer *peer);
void cm_keepalive_restart(void);

#endif
