// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The switch's subnet management agent (SMA): IBA chapter 14. It answers the subnet manager's
 * Gets and Sets of the node's, the switch's and the ports' attributes, and of the forwarding
 * tables. A Set with an invalid value changes nothing.
 */
#include "switch.h"

#define WIDTH_4X		0x2
#define WIDTHS_1X_4X		0x3
#define SPEED_SDR		0x1
#define ONE_DATA_VL		0x10
#define CAP_TRAPS		0x008
#define CAP_SYSTEM_GUID		0x800
#define MKEY_PROTECTION_SHIFT	6
#define MTU_4096		5
#define MASKS_PER_BLOCK		(SMP_DATA_SIZE / 2)

static int node_info(const struct fabric *fabric, struct mad *mad, uint8_t in)
{
	mad->node = (struct node_info) {
		.base_version = 1,
		.class_version = 1,
		.type = NODE_SWITCH,
		.ports = fabric->nr_ports,
		.system_guid = fabric->guid,
		.guid = fabric->guid,
		.port_guid = fabric->guid,
		.pkeys = htobe16(PKEYS),
		.device = htobe16(SHCA_PART_ID),
		.port_and_vendor = htobe32((uint32_t)in << 24 | SHCA_VENDOR_ID),
	};
	return 0;
}

static int switch_info(struct fabric *fabric, struct mad *mad, const struct mad *set)
{
	const struct switch_info *wanted = set ? &set->switch_info : &fabric->set;

	if (be16toh(wanted->unicast_top) >= UNICAST_LIDS)
		return STATUS_BAD_VALUE;
	if (set && wanted->life_and_change & SWITCH_PORTS_CHANGED) {
		fabric->ports_changed = false;
		fabric->trap_due = 0;
	}
	fabric->routes_changed |= be16toh(wanted->unicast_top) < be16toh(fabric->set.unicast_top);
	fabric->set = *wanted;

	mad->switch_info = fabric->set;
	mad->switch_info.unicast_cap = htobe16(UNICAST_LIDS);
	mad->switch_info.random_cap = 0;
	mad->switch_info.multicast_cap = htobe16(MULTICAST_LIDS);
	mad->switch_info.life_and_change = (fabric->set.life_and_change & SWITCH_LIFE) |
					   (fabric->ports_changed ? SWITCH_PORTS_CHANGED : 0);
	return 0;
}

/* Apply a Set of PortInfo, or return false. Port 0 has no link, so its state does not change. */
static bool port_info_set(struct fabric *fabric, struct port *port, const struct port_info *info)
{
	uint8_t state = info->speeds_and_state & 0xf, phys = info->phys_and_default >> 4;

	if (port == fabric->ports) {
		if (be16toh(info->lid) >= UNICAST_LIDS || be16toh(info->sm_lid) >= UNICAST_LIDS)
			return false;
		port->set = *info;
		if (!info->mkey_violations)
			fabric->mkey_violations = 0;
		return true;
	}
	if (state == PORT_INIT || state > PORT_ACTIVE || phys > PHYS_DISABLED ||
	    info->mtu_and_sm_sl >> 4 > MTU_4096 ||
	    (state >= PORT_ARMED && port->state != state && port->state != state - 1))
		return false;

	port->set = *info;
	if (phys)
		port->disabled = phys == PHYS_DISABLED;
	if (phys || state == PORT_DOWN)
		port_restart(fabric, port);
	else if (state)
		port_move(fabric, port, state);
	return true;
}

static bool mkey_matches(const struct fabric *fabric, const struct mad *mad)
{
	return !fabric->ports[0].set.mkey || fabric->ports[0].set.mkey == mad->mkey;
}

static uint8_t mkey_protection(const struct fabric *fabric)
{
	return fabric->ports[0].set.protection_and_lmc >> MKEY_PROTECTION_SHIFT;
}

static void port_info_get(const struct fabric *fabric, const struct port *port,
			  struct port_info *info)
{
	uint8_t phys = port->disabled ? PHYS_DISABLED :
		       port->state == PORT_DOWN ? PHYS_POLLING : PHYS_LINK_UP;
	uint8_t mtu = port->set.mtu_and_sm_sl >> 4;
	const struct port_info *set = &port->set;

	*info = (struct port_info) {
		.widths_enabled = WIDTHS_1X_4X,
		.widths_supported = WIDTHS_1X_4X,
		.width = WIDTH_4X,
		.speeds_and_state = SPEED_SDR << 4 | port->state,
		.phys_and_default = phys << 4 | PHYS_POLLING,
		.speed_and_enabled = SPEED_SDR << 4 | SPEED_SDR,
		.mtu_and_sm_sl = (mtu && mtu < fabric->mtu ? mtu : fabric->mtu) << 4 |
				 (set->mtu_and_sm_sl & 0xf),
		.vl_cap = ONE_DATA_VL,
		.mtu_cap = fabric->mtu,
		.stall_and_life = set->stall_and_life,
		.vls_and_filters = ONE_DATA_VL,
		.error_limits = set->error_limits,
	};
	if (port != fabric->ports)
		return;
	info->prefix = set->prefix;
	info->lid = set->lid;
	info->sm_lid = set->sm_lid;
	info->caps = htobe32(CAP_TRAPS | CAP_SYSTEM_GUID);
	info->mkey_lease = set->mkey_lease;
	info->protection_and_lmc = mkey_protection(fabric) << MKEY_PROTECTION_SHIFT;
	info->mkey_violations = htobe16(fabric->mkey_violations);
	info->subnet_timeout = set->subnet_timeout & 0x1f;
	info->response_time = SHCA_RESPONSE_TIME;
}

static int port_info(struct fabric *fabric, struct mad *mad, const struct mad *set, uint8_t in)
{
	/*
	 * Ignore the modifier's top bit, by which the manager says that it supports extended
	 * speeds.
	 */
	uint32_t number = be32toh(mad->modifier) & INT32_MAX;
	bool shows_key = mkey_matches(fabric, mad) || !mkey_protection(fabric), valid;

	if (number > fabric->nr_ports)
		return STATUS_BAD_VALUE;
	valid = !set || port_info_set(fabric, &fabric->ports[number], &set->port);
	port_info_get(fabric, &fabric->ports[number], &mad->port);
	mad->port.local_port = in;
	if (!number && shows_key)
		mad->port.mkey = fabric->ports[0].set.mkey;
	return valid ? 0 : STATUS_BAD_VALUE;
}

/* Only port 0 has a P_Key table. The external ports do not enforce partitions. */
static int pkey_table(struct fabric *fabric, struct mad *mad, const struct mad *set)
{
	if (mad->modifier)
		return STATUS_BAD_VALUE;
	if (set)
		memcpy(fabric->pkeys, set->data, sizeof(fabric->pkeys));
	memcpy(mad->data, fabric->pkeys, sizeof(fabric->pkeys));
	return 0;
}

static int unicast_table(struct fabric *fabric, struct mad *mad, const struct mad *set)
{
	uint32_t block = be32toh(mad->modifier);
	uint8_t *ports;

	if (block >= UNICAST_LIDS / SMP_DATA_SIZE)
		return STATUS_BAD_VALUE;
	ports = fabric->unicast + block * SMP_DATA_SIZE;
	for (int i = 0; set && i < SMP_DATA_SIZE; i++) {
		fabric->routes_changed |= ports[i] != NO_PORT && ports[i] != set->data[i];
		ports[i] = set->data[i];
	}
	memcpy(mad->data, ports, SMP_DATA_SIZE);
	return 0;
}

static int multicast_table(struct fabric *fabric, struct mad *mad, const struct mad *set)
{
	uint32_t block = be32toh(mad->modifier) & 0x1ff, position = be32toh(mad->modifier) >> 28;

	if (block >= MULTICAST_LIDS / MASKS_PER_BLOCK ||
	    position > fabric->nr_ports / PORTS_PER_MASK)
		return STATUS_BAD_VALUE;
	for (int i = 0; i < MASKS_PER_BLOCK; i++) {
		uint16_t *mask = &fabric->multicast[block * MASKS_PER_BLOCK + i][position];

		if (set)
			*mask = be16toh(set->words[i]);
		mad->words[i] = htobe16(*mask);
	}
	return 0;
}

int sma_answer(struct fabric *fabric, struct mad *mad, uint8_t in)
{
	const struct mad request = *mad, *set = mad->method == METHOD_SET ? &request : NULL;

	/* Levels 0 and 1 let anyone read. The lease never runs out: restart the switch instead. */
	if (!mkey_matches(fabric, mad) && (set || mkey_protection(fabric) > 1)) {
		fabric->mkey_violations += fabric->mkey_violations < UINT16_MAX;
		return NO_RESPONSE;
	}
	memset(mad->data, 0, sizeof(mad->data));
	switch (be16toh(mad->attribute)) {
	case ATTR_NODE_DESCRIPTION:
		memcpy(mad->data, fabric->description, sizeof(mad->data));
		return set ? STATUS_UNSUPPORTED : 0;
	case ATTR_NODE_INFO:
		return set ? STATUS_UNSUPPORTED : node_info(fabric, mad, in);
	case ATTR_SWITCH_INFO:
		return switch_info(fabric, mad, set);
	case ATTR_PORT_INFO:
		return port_info(fabric, mad, set, in);
	case ATTR_PKEY_TABLE:
		return pkey_table(fabric, mad, set);
	case ATTR_UNICAST_TABLE:
		return unicast_table(fabric, mad, set);
	case ATTR_MULTICAST_TABLE:
		return multicast_table(fabric, mad, set);
	default:
		return STATUS_UNSUPPORTED;
	}
}
