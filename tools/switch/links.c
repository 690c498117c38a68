// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The switch's links: assigning adapters to ports, the ports' states, and the control frames. An
 * adapter joins with its first hello, and leaves with a bye or after 8 s without a hello. A GUID
 * has at most one port.
 */
#include <inttypes.h>
#include <stdio.h>

#include "switch.h"

/* Ports tend to change together, so wait this long and send one trap for all. */
#define TRAP_DELAY_MS	50

static const uint8_t broadcast_mac[ETH_ALEN] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff };

#define for_each_port(fabric, each) \
	for (struct port *(each) = &(fabric)->ports[1]; \
	     (each) <= &(fabric)->ports[(fabric)->nr_ports]; (each)++)

void fabric_start(struct fabric *fabric)
{
	const struct shca_frame probe = { SHCA_FABRIC_VERSION, SHCA_FRAME_PROBE };

	memset(fabric->unicast, NO_PORT, sizeof(fabric->unicast));
	fabric->routes = fabric->run | 1;
	fabric->pkeys[0] = htobe16(0xffff);
	fabric->ports[0].state = PORT_ACTIVE;
	field_set64(fabric->ports[0].info, IB_PORT_GID_PREFIX_F, SHCA_DEFAULT_PREFIX);
	for_each_port(fabric, port)
		port->state = PORT_DOWN;
	fabric->send(fabric, broadcast_mac, &probe, sizeof(probe));
}

static void link_send(struct fabric *fabric, const struct port *port)
{
	const struct shca_link link = {
		.frame = { SHCA_FABRIC_VERSION, SHCA_FRAME_LINK },
		.port = port - fabric->ports,
		.disabled = port->disabled,
		.epoch = htobe32(port->epoch),
		.switch_guid = fabric->guid,
		.run = htobe32(fabric->run),
		.routes = fabric->routing ? htobe32(fabric->routes) : 0,
	};

	fabric->send(fabric, port->mac, &link, sizeof(link));
}

/* Set a port's state. Entering or leaving Down schedules trap 128. */
void port_set_state(struct fabric *fabric, struct port *port, uint8_t state)
{
	uint8_t old = port->state;

	if (state == old)
		return;
	port->state = state;
	fabric->routing |= state == PORT_ACTIVE;
	fabric->routes_changed |= old == PORT_ACTIVE;
	port->counters[LINK_DOWNED] += state == PORT_DOWN;
	if (state != PORT_DOWN && old != PORT_DOWN)
		return;
	fabric->ports_changed = true;
	if (!fabric->trap_deadline || fabric->trap_deadline > fabric->now + TRAP_DELAY_MS)
		fabric->trap_deadline = fabric->now + TRAP_DELAY_MS;
}

static void port_train(struct fabric *fabric, struct port *port)
{
	port_set_state(fabric, port, PORT_DOWN);
	if (port->plugged && !port->disabled)
		port_set_state(fabric, port, PORT_INIT);
}

/* Take the link down and let it come up again, at both ends. The next tick tells the adapter. */
void port_restart(struct fabric *fabric, struct port *port)
{
	port->epoch++;
	port_train(fabric, port);
	fabric->routes_changed = true;
}

static void port_unplug(struct fabric *fabric, struct port *port, const char *why)
{
	port->plugged = false;
	port_restart(fabric, port);
	fabric->report(fabric, port, why);
}

static struct port *port_by_mac(struct fabric *fabric, const uint8_t *mac)
{
	for_each_port(fabric, port) {
		if (port->plugged && !memcmp(port->mac, mac, ETH_ALEN))
			return port;
	}
	return NULL;
}

/*
 * Choose an adapter's port. In order of preference: the one that last had its GUID; the one that
 * its hello names, from before a restart, if unused; any that was never used; any that is free.
 */
static struct port *port_assign(struct fabric *fabric, const struct shca_hello *hello)
{
	struct port *best = NULL;
	int best_rank = 0;

	for_each_port(fabric, port) {
		int rank = port->guid ? 1 : port - fabric->ports == hello->port ? 3 : 2;

		if (port->guid == hello->guid)
			return port;
		if (!port->plugged && rank > best_rank) {
			best = port;
			best_rank = rank;
		}
	}
	return best;
}

static void hello_receive(struct fabric *fabric, const uint8_t *from,
			  const struct shca_hello *hello)
{
	struct port *port = port_by_mac(fabric, from);

	if (!hello->guid || (hello->switch_guid && hello->switch_guid != fabric->guid))
		return;
	if (port && port->guid != hello->guid)
		port_unplug(fabric, port, "replaced");
	port = port_assign(fabric, hello);
	if (!port) {
		fabric->report(fabric, NULL, "no port is free for an adapter: see --ports");
		return;
	}

	fabric->routes_changed |= port->plugged && memcmp(port->mac, from, ETH_ALEN);
	memcpy(port->mac, from, ETH_ALEN);
	port->last_hello = fabric->now;
	port->adapter_lid = be16toh(hello->lid);
	port->speed = hello->speed < SHCA_SPEED_HDR ? hello->speed : SHCA_SPEED_HDR;
	if (!port->plugged || port->adapter_epoch != hello->epoch) {
		port->guid = hello->guid;
		port->adapter_epoch = hello->epoch;
		if (!port->plugged)
			fabric->report(fabric, port, "joined");
		port->plugged = true;
		port_train(fabric, port);
	}
	if (hello->lid && hello->lid == hello->sm_lid) {
		fabric->sm_port = port - fabric->ports;
		fabric->sm_port_lid = be16toh(hello->lid);
	}
	link_send(fabric, port);
}

/* Report each old adapter once. A hello with no MTU is a current adapter seeking old switches. */
static void old_hello_refuse(struct fabric *fabric, const struct shca_hello *hello)
{
	char text[128];

	if (!hello->mtu)
		return;
	for (int i = 0; i < MAX_PORTS; i++) {
		if (fabric->refused[i] == hello->guid)
			return;
	}
	fabric->refused[fabric->nr_refused++ % MAX_PORTS] = hello->guid;
	snprintf(text, sizeof(text), "adapter 0x%016" PRIx64
		 " is refused: its frames have no CRCs; upgrade its rdma_shca",
		 be64toh(hello->guid));
	fabric->report(fabric, NULL, text);
}

/* Process a frame that has passed frame_check(). Returns false if it is not accepted. */
static bool frame_dispatch(struct fabric *fabric, const uint8_t *from, uint8_t *frame, size_t size)
{
	const struct shca_frame *control = (const struct shca_frame *)frame;
	uint8_t kind = control->version == SHCA_FABRIC_VERSION ? control->kind : 0;
	struct port *port = port_by_mac(fabric, from);

	if (kind == SHCA_FRAME_HELLO)
		hello_receive(fabric, from, (const struct shca_hello *)frame);
	else if (port && kind == SHCA_FRAME_BYE)
		port_unplug(fabric, port, "left");
	else if (port && kind == SHCA_FRAME_ROUTE)
		route_send(fabric, port - fabric->ports,
			   be16toh(((struct shca_route *)frame)->lid));
	else if (port && shca_frame_is_packet(frame))
		packet_receive(fabric, port - fabric->ports, frame, size);
	else
		return false;
	return true;
}

/* Process one received frame, which may be changed. A bad one counts in PortRcvErrors. */
void fabric_receive(struct fabric *fabric, const struct ethhdr *header, uint8_t *frame, size_t size)
{
	const struct shca_hello *hello = (const struct shca_hello *)frame;

	if (size >= offsetof(struct shca_hello, speed) &&
	    hello->frame.version == SHCA_FABRIC_NO_CRCS && hello->frame.kind == SHCA_FRAME_HELLO) {
		old_hello_refuse(fabric, hello);
		return;
	}
	size = frame_check(header, frame, size);
	if (size && frame_dispatch(fabric, header->h_source, frame, size))
		return;
	(port_by_mac(fabric, header->h_source) ?: &fabric->ports[0])->counters[RCV_ERRORS]++;
}

/* Do what depends on time: expire silent links, announce new routes, and repeat trap 128. */
void fabric_tick(struct fabric *fabric)
{
	for_each_port(fabric, port) {
		if (port->plugged && fabric->now - port->last_hello > SHCA_LINK_DEAD_MS)
			port_unplug(fabric, port, "fell silent");
	}
	if (fabric->routes_changed) {
		fabric->routes_changed = false;
		/* It stays odd, and so is never 0. */
		fabric->routes += 2;
		for_each_port(fabric, port) {
			if (port->plugged)
				link_send(fabric, port);
		}
	}
	if (fabric->trap_deadline && fabric->now >= fabric->trap_deadline) {
		fabric->trap_deadline = fabric->now + SHCA_HELLO_MS;
		trap_send(fabric);
	}
}
