/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Outgoing messages. */
#ifndef CM_TX_H
#define CM_TX_H

#include <linux/rbtree.h>
#include <rdma/ib_verbs.h>

#include <compat/compat.h>

#include "av.h"
#include "pace.h"
#include "post.h"
#include "route.h"
#include "wire.h"

struct cm_id;
struct cm_peer;
struct cm_port;
struct cm_service;

/**
 * struct cm_msg - a message in a pacer, under its peer's lock
 * @entry: its timing
 * @to: its destination
 * @qpn: the CM's QP there
 * @local_qpn: of its connection, or 0
 * @kind: how its first posting counts; the pacer's resends are all retries
 * @id: held, and set only if the message awaits an answer for this id
 * @service: owns the flight's lane
 * @detached_node: in the peer's goodbyes
 * @teardown_node: in the peer's closings
 * @status: what the consumer is told if it expires
 * @source: its GID, if @sgid_released
 * @sgid_released: @to holds no GID between posts
 * @unsent: it counts in the port's unsent
 * @expired: the pacer has let go of it, and @id is about to hear so
 * @mad: its bytes, which never change
 */
struct cm_msg {
	struct cm_pace_entry entry;
	struct cm_av to;
	u32 qpn;
	u32 local_qpn;
	enum cm_send_kind kind;
	struct cm_id *id;
	struct cm_service *service;
	struct rb_node detached_node;
	struct rb_node teardown_node;
	enum ib_wc_status status;
	struct cm_gid_slot source;
	bool sgid_released;
	bool unsent;
	bool expired;
	union cm_mad mad;
};

#define cm_msg_of(e)		container_of(e, struct cm_msg, entry)

bool cm_detached_may_retransmit(const struct cm_port *port);
struct cm_msg *cm_msg_alloc(gfp_t gfp);
void cm_msg_free(struct cm_msg *msg);
void cm_peer_transmit(struct cm_peer *peer, ktime_t now);
int cm_msg_submit(struct cm_msg *msg, const struct cm_av *to, u32 qpn, const union cm_mad *mad);
void cm_send_response(const struct cm_av *to, u32 qpn, const union cm_mad *mad,
		      enum cm_send_kind kind);
void cm_send_pong(struct cm_av *to, const union cm_mad *pong);
void cm_msg_complete(struct cm_msg *msg);
bool cm_msg_cancel(struct cm_msg *msg);
void cm_msg_detach(struct cm_msg *msg);
void cm_msg_extend(struct cm_msg *msg, ktime_t wait);
void cm_msg_retransmit(struct cm_msg *msg);
bool cm_detached_complete(struct cm_peer *peer, const union cm_mad *drep);
bool cm_detached_is_unsent(struct cm_peer *peer, const union cm_mad *rep);
void cm_peer_add_credit(struct cm_peer *peer);
bool cm_peer_pong(struct cm_peer *peer, u32 cookie);
struct cm_id *cm_msg_expire(struct cm_peer *peer, struct cm_msg *msg);
int cm_msgs_init(void);
void cm_msgs_exit(void);

#endif
