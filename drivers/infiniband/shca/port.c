// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The state of a port, and the events that report changes to consumers. */
#include <linux/ethtool.h>
#include <linux/rtnetlink.h>

#include "device.h"
#include "port.h"
#include "stats.h"

/* Dispatch a port event, from any context. It is dropped unless the adapter is registered. */
void shca_port_report_event(struct shca_port *port, enum ib_event_type type)
{
	struct ib_event event = { .device = &port->dev->ib, .element.port_num = port->num,
				  .event = type };

	if (!ib_device_try_get(&port->dev->ib))
		return;
	ib_dispatch_event(&event);
	ib_device_put(&port->dev->ib);
}

/*
 * Set the port's state, and report if it enters or leaves Active. The caller holds the port's
 * lock.
 */
void shca_port_set_state(struct shca_port *port, enum ib_port_state state, u8 phys_state)
{
	enum ib_port_state old = port->state;

	lockdep_assert_held(&port->lock);
	WRITE_ONCE(port->state, state);
	port->phys_state = phys_state;
	if (state == old)
		return;
	if (state == IB_PORT_DOWN)
		shca_count_reason(port, 0, SHCA_LINK_DOWNED);
	if (state == IB_PORT_ACTIVE)
		shca_port_report_event(port, IB_EVENT_PORT_ACTIVE);
	else if (old == IB_PORT_ACTIVE)
		shca_port_report_event(port, IB_EVENT_PORT_ERR);
}

/* The speed of the port's interface in Mb/s, or 0 if that is unknown. Sleeps, and takes RTNL. */
u32 shca_port_mbps(struct shca_port *port)
{
	struct ethtool_link_ksettings settings;
	bool known;

	rtnl_lock();
	known = port->netdev->reg_state == NETREG_REGISTERED &&
		!__ethtool_get_link_ksettings(port->netdev, &settings) &&
		settings.base.speed != (u32)SPEED_UNKNOWN;
	rtnl_unlock();
	return known ? settings.base.speed : 0;
}
