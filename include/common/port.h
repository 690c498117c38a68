/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Checking the state of an RDMA port. */
#ifndef HAWSER_PORT_H
#define HAWSER_PORT_H

#include <rdma/ib_cache.h>

/* Whether ib_core's cache has the port in the state ACTIVE. Does not sleep. */
static inline bool port_is_active(struct ib_device *device, u32 port)
{
	enum ib_port_state state;

	return !ib_get_cached_port_state(device, port, &state) && state == IB_PORT_ACTIVE;
}

#endif
