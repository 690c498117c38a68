/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* struct cm_msg: an outgoing message, from its submission to its response or timeout. */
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
 * struct cm_msg - an outgoing message; once it is submitted, its peer's lock guards it
 * @entry: its state in the pacer
 * @to: the destination; with no reference to a RoCE source GID once the peer owns the message
 * @qpn: QPN of the CM at the destination
 * @local_qpn: local QPN of the connection that the message is about, or 0
 * @service_id: the service of that connection, or 0
 * @kind: how the first transmission is counted; every later one counts as CM_RETRY
 * @id: the id that waits for the response, with a reference; NULL if the peer owns the message
 * @service: holds the service queue of @entry; set for a REQ, SIDR REQ or REP that has an @id
 * @detached_node: in the peer's detached tree
 * @teardown_node: in the peer's teardowns tree
 * @status: the send status that the consumer gets if the message expires
 * @may_bundle: its first transmission may go into a bundle
 * @reported: the peer's silence has been recorded for this message
 * @unsent: the message is counted in the port's unsent
 * @expired: the pacer has removed the message, and cm_id_expired() is about to run for @id
 * @mad: the message; constant once it is submitted
 */
struct cm_msg {
	struct cm_pace_entry entry;
	struct cm_av to;
	u32 qpn;
	u32 local_qpn;
	__be64 service_id;
	enum cm_send_kind kind;
	struct cm_id *id;
	struct cm_service *service;
	struct rb_node detached_node;
	struct rb_node teardown_node;
	enum ib_wc_status status;
	bool may_bundle;
	bool reported;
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
bool cm_post_credited(struct cm_av *to, u32 qpn, const union cm_mad *mad);
void cm_send_response(const struct cm_av *to, u32 qpn, const union cm_mad *mad,
		      enum cm_send_kind kind);
void cm_send_pong(struct cm_av *to, const union cm_mad *pong);
void cm_msg_complete(struct cm_msg *msg, bool by_hawser_rep);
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
