// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Recording a port that goes down under connections. Their QPs may run out of retries, and the CM
 * would then see only ordinary disconnects.
 */
#include "device.h"
#include "failure.h"
#include "link.h"
#include "peer.h"

/* ib_core calls this from a work item. */
static void cm_link_event(struct ib_event_handler *handler, struct ib_event *event)
{
	struct cm_dev *dev = container_of(handler, struct cm_dev, link_handler);
	unsigned long index = 0;
	struct cm_port *port;
	struct cm_peer *peer;

	port = event->event == IB_EVENT_PORT_ERR ? cm_dev_port(dev, event->element.port_num) : NULL;
	if (!port)
		return;
	do {
		xa_lock(&cm_peers);
		peer = xa_find(&cm_peers, &index, ULONG_MAX, XA_PRESENT);
		if (peer && peer->port == port && atomic_read(&peer->connections))
			cm_fail_port(port, peer, NULL, CM_WHY_PORT_DOWN);
		xa_unlock(&cm_peers);
		cond_resched();
		index++;
	} while (peer);
}

void cm_links_watch(struct cm_dev *dev)
{
	INIT_IB_EVENT_HANDLER(&dev->link_handler, dev->ib, cm_link_event);
	ib_register_event_handler(&dev->link_handler);
}

void cm_links_unwatch(struct cm_dev *dev)
{
	ib_unregister_event_handler(&dev->link_handler);
}
