// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Three indexes of a peer's outgoing messages, all under the peer's lock:
 * - services: the service queue of each REQ, SIDR REQ and REP, by service ID;
 * - detached: DREQs of destroyed ids by local communication ID, so that a DREP finds them;
 * - teardowns: unsent DREQs, DREPs and REJs by local QPN, so that a new connection on the same
 *   QPN does not overtake them.
 */
#include <linux/slab.h>

#include "id.h"
#include "pace.h"
#include "peer.h"
#include "port.h"
#include "tx.h"
#include "tx_index.h"
#include "wire.h"

/*
 * REQs and REPs have separate queues: a host can both connect to a service and provide it, and
 * its REPs must not wait behind its REQs.
 */
struct cm_service_key {
	__be64 id;
	u64 is_reply;
};

struct cm_service {
	struct rb_node node;
	struct cm_service_key key;
	unsigned int users;
	struct cm_service_queue queue;
};

#define cm_service_of(rb)	rb_entry(rb, struct cm_service, node)
#define cm_detached_of(rb)	rb_entry(rb, struct cm_msg, detached_node)
#define cm_teardown_of(rb)	rb_entry(rb, struct cm_msg, teardown_node)

static int cm_service_compare(const void *key, const struct rb_node *node)
{
	return memcmp(key, &cm_service_of(node)->key, sizeof(struct cm_service_key));
}

static bool cm_service_less(struct rb_node *a, const struct rb_node *b)
{
	return cm_service_compare(&cm_service_of(a)->key, b) < 0;
}

/* Assign a REQ, SIDR REQ or REP to its service queue. The caller also holds the id's lock. */
int cm_service_add_msg(struct cm_peer *peer, struct cm_msg *msg)
{
	struct cm_service_key key = { msg->id->pub.service_id, cm_wire_type(&msg->mad) == CM_REP };
	struct rb_node *node = rb_find(&key, &peer->services, cm_service_compare);
	struct cm_service *service;

	if (node) {
		service = cm_service_of(node);
	} else {
		service = kzalloc(sizeof(*service), GFP_ATOMIC);
		if (!service)
			return -ENOMEM;
		service->key = key;
		cm_queue_init(&service->queue, key.is_reply ? UINT_MAX : CM_SERVICE_LIMIT);
		rb_add(&service->node, &peer->services, cm_service_less);
	}
	service->users++;
	msg->service = service;
	msg->entry.queue = &service->queue;
	return 0;
}

static int cm_detached_compare(const void *local_id, const struct rb_node *node)
{
	return memcmp(local_id, &cm_detached_of(node)->mad.ids.sender, sizeof(__be32));
}

static bool cm_detached_less(struct rb_node *a, const struct rb_node *b)
{
	return cm_detached_compare(&cm_detached_of(a)->mad.ids.sender, b) < 0;
}

void cm_detached_add(struct cm_peer *peer, struct cm_msg *msg)
{
	rb_add(&msg->detached_node, &peer->detached, cm_detached_less);
	atomic_inc(&peer->port->detached);
}

/* The detached DREQ of the connection that the received @mad is about, or NULL. */
struct cm_msg *cm_detached_lookup(struct cm_peer *peer, const union cm_mad *mad)
{
	struct rb_node *node = rb_find(&mad->ids.receiver, &peer->detached, cm_detached_compare);

	if (!node || cm_detached_of(node)->mad.ids.receiver != mad->ids.sender)
		return NULL;
	return cm_detached_of(node);
}

static int cm_teardown_compare(const void *qpn, const struct rb_node *node)
{
	return memcmp(qpn, &cm_teardown_of(node)->local_qpn, sizeof(u32));
}

static bool cm_teardown_less(struct rb_node *a, const struct rb_node *b)
{
	return cm_teardown_compare(&cm_teardown_of(a)->local_qpn, b) < 0;
}

void cm_teardown_add(struct cm_peer *peer, struct cm_msg *msg)
{
	rb_add(&msg->teardown_node, &peer->teardowns, cm_teardown_less);
}

/* An unsent DREQ, DREP or REJ of a connection that had the local QP @qpn, or NULL. */
struct cm_msg *cm_teardown_lookup(struct cm_peer *peer, u32 qpn)
{
	struct rb_node *node = rb_find(&qpn, &peer->teardowns, cm_teardown_compare);

	return node ? cm_teardown_of(node) : NULL;
}

void cm_teardown_remove(struct cm_peer *peer, struct cm_msg *msg)
{
	if (!RB_EMPTY_NODE(&msg->teardown_node))
		rb_erase(&msg->teardown_node, &peer->teardowns);
	RB_CLEAR_NODE(&msg->teardown_node);
}

/* Remove @msg from all three indexes. The last message of a service frees its queue. */
void cm_msg_unindex(struct cm_peer *peer, struct cm_msg *msg)
{
	cm_teardown_remove(peer, msg);
	if (!RB_EMPTY_NODE(&msg->detached_node)) {
		rb_erase(&msg->detached_node, &peer->detached);
		atomic_dec(&peer->port->detached);
	}
	if (msg->service && !--msg->service->users) {
		rb_erase(&msg->service->node, &peer->services);
		kfree(msg->service);
	}
}
