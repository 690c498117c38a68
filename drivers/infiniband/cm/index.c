// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A peer's requests by service, and its goodbyes by connection; both under its lock. */
#include <linux/slab.h>

#include "cm.h"

struct cm_service {
	struct rb_node node;
	__be64 id;
	unsigned int users;
	struct cm_lane lane;
};

#define cm_service_of(rb)	rb_entry(rb, struct cm_service, node)
#define cm_goodbye_of(rb)	rb_entry(rb, struct cm_msg, goodbye)

static int cm_service_compare(const void *id, const struct rb_node *node)
{
	return memcmp(id, &cm_service_of(node)->id, sizeof(__be64));
}

static bool cm_service_less(struct rb_node *a, const struct rb_node *b)
{
	return cm_service_compare(&cm_service_of(a)->id, b) < 0;
}

/* Put a request in the lane of its service. */
int cm_service_join(struct cm_peer *peer, struct cm_msg *msg)
{
	__be64 id = cm_wire_service_id(&msg->mad);
	struct rb_node *node = rb_find(&id, &peer->services, cm_service_compare);
	struct cm_service *service;

	if (node) {
		service = cm_service_of(node);
	} else {
		service = kzalloc(sizeof(*service), GFP_ATOMIC);
		if (!service)
			return -ENOMEM;
		service->id = id;
		cm_lane_init(&service->lane);
		rb_add(&service->node, &peer->services, cm_service_less);
	}
	service->users++;
	msg->service = service;
	msg->flight.lane = &service->lane;
	return 0;
}

static int cm_goodbye_compare(const void *local_id, const struct rb_node *node)
{
	return memcmp(local_id, &cm_goodbye_of(node)->mad.ids.sender, sizeof(__be32));
}

static bool cm_goodbye_less(struct rb_node *a, const struct rb_node *b)
{
	return cm_goodbye_compare(&cm_goodbye_of(a)->mad.ids.sender, b) < 0;
}

void cm_goodbye_add(struct cm_peer *peer, struct cm_msg *msg)
{
	rb_add(&msg->goodbye, &peer->goodbyes, cm_goodbye_less);
}

/* The goodbye of the connection that @mad, an arrival, is about. */
struct cm_msg *cm_goodbye_find(struct cm_peer *peer, const union cm_mad *mad)
{
	struct rb_node *node = rb_find(&mad->ids.receiver, &peer->goodbyes, cm_goodbye_compare);

	if (!node || cm_goodbye_of(node)->mad.ids.receiver != mad->ids.sender)
		return NULL;
	return cm_goodbye_of(node);
}

void cm_msg_unindex(struct cm_peer *peer, struct cm_msg *msg)
{
	if (!RB_EMPTY_NODE(&msg->goodbye))
		rb_erase(&msg->goodbye, &peer->goodbyes);
	if (msg->service && !--msg->service->users) {
		rb_erase(&msg->service->node, &peer->services);
		kfree(msg->service);
	}
}
