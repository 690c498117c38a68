// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The state of an adapter's only port, and the events that report changes to consumers. */
#include "device.h"
#include "port.h"
#include "stats.h"

/* Dispatch a port event, from any context. It is dropped unless the adapter is registered. */
void shca_dev_report_event(struct shca_dev *dev, enum ib_event_type type)
{
	struct ib_event event = { .device = &dev->ib, .element.port_num = SHCA_PORT,
				  .event = type };

	if (!ib_device_try_get(&dev->ib))
		return;
	ib_dispatch_event(&event);
	ib_device_put(&dev->ib);
}

/*
 * Set the port's state, and report if it enters or leaves Active. The caller holds the port's
 * lock.
 */
void shca_port_set_state(struct shca_dev *dev, enum ib_port_state state, u8 phys_state)
{
	enum ib_port_state old = dev->port.state;

	lockdep_assert_held(&dev->port.lock);
	WRITE_ONCE(dev->port.state, state);
	dev->port.phys_state = phys_state;
	if (state == old)
		return;
	if (state == IB_PORT_DOWN)
		shca_count_reason(dev, 0, SHCA_LINK_DOWNED);
	if (state == IB_PORT_ACTIVE)
		shca_dev_report_event(dev, IB_EVENT_PORT_ACTIVE);
	else if (old == IB_PORT_ACTIVE)
		shca_dev_report_event(dev, IB_EVENT_PORT_ERR);
}
