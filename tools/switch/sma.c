// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The switch's subnet management agent (SMA): IBA chapter 14. It answers the subnet manager's
 * Gets and Sets of the node's, the switch's and the ports' attributes, and of the forwarding
 * tables. A Set with an invalid value changes nothing.
 */
#include "switch.h"

#define WIDTH_4X		0x2
#define WIDTHS_1X_4X		0x3
#define ONE_DATA_VL		0x1
#define CAP_TRAPS		0x008
#define CAP_SYSTEM_GUID		0x800
#define CAP_EXTENDED_SPEEDS	0x4000
#define CAP_MASK2		0x8000
#define CAP2_HDR		0x20
#define MTU_4096		5U
#define MASKS_PER_BLOCK		(IB_SMP_DATA_SIZE / 2)

/* A Get or a Set that is being answered. */
struct request {
	uint32_t modifier;
	uint64_t mkey;
	const uint8_t *set;	/* A copy of a Set's data; NULL for a Get */
	uint8_t *response;	/* The response's data, which starts as zeros */
	uint8_t in;		/* The port on which it arrived */
};

static int node_info(const struct fabric *fabric, const struct request *request)
{
	uint8_t *info = request->response;

	field_set(info, IB_NODE_BASE_VERS_F, 1);
	field_set(info, IB_NODE_CLASS_VERS_F, 1);
	field_set(info, IB_NODE_TYPE_F, IB_NODE_SWITCH);
	field_set(info, IB_NODE_NPORTS_F, fabric->nr_ports);
	field_set64(info, IB_NODE_SYSTEM_GUID_F, be64toh(fabric->guid));
	field_set64(info, IB_NODE_GUID_F, be64toh(fabric->guid));
	field_set64(info, IB_NODE_PORT_GUID_F, be64toh(fabric->guid));
	field_set(info, IB_NODE_PARTITION_CAP_F, PKEYS);
	field_set(info, IB_NODE_DEVID_F, SHCA_PART_ID);
	field_set(info, IB_NODE_LOCAL_PORT_F, request->in);
	field_set(info, IB_NODE_VENDORID_F, SHCA_VENDOR_ID);
	return 0;
}

/* Apply a Set of SwitchInfo, or return false. Writing 1 to PortStateChange clears it. */
static bool switch_info_set(struct fabric *fabric, const uint8_t *info)
{
	uint16_t top = field_get(info, IB_SW_LINEAR_FDB_TOP_F);

	if (top >= UNICAST_LIDS)
		return false;
	if (field_get(info, IB_SW_STATE_CHANGE_F)) {
		fabric->ports_changed = false;
		fabric->trap_deadline = 0;
	}
	fabric->routes_changed |= top < field_get(fabric->info, IB_SW_LINEAR_FDB_TOP_F);
	memcpy(fabric->info, info, sizeof(fabric->info));
	return true;
}

static int switch_info(struct fabric *fabric, const struct request *request)
{
	uint8_t *info = request->response;

	if (request->set && !switch_info_set(fabric, request->set))
		return IB_MAD_STS_INV_ATTR_VALUE;
	field_set(info, IB_SW_LINEAR_FDB_CAP_F, UNICAST_LIDS);
	field_set(info, IB_SW_MCAST_FDB_CAP_F, MULTICAST_LIDS);
	field_copy(info, fabric->info, IB_SW_LINEAR_FDB_TOP_F);
	field_copy(info, fabric->info, IB_SW_DEF_PORT_F);
	field_copy(info, fabric->info, IB_SW_DEF_MCAST_PRIM_F);
	field_copy(info, fabric->info, IB_SW_DEF_MCAST_NOT_PRIM_F);
	field_copy(info, fabric->info, IB_SW_LIFE_TIME_F);
	field_set(info, IB_SW_STATE_CHANGE_F, fabric->ports_changed);
	return 0;
}

/* Apply a Set of PortInfo, or return false. Port 0 has no link, so its state does not change. */
static bool port_info_set(struct fabric *fabric, struct port *port, const uint8_t *info)
{
	uint8_t state = field_get(info, IB_PORT_STATE_F);
	uint8_t phys = field_get(info, IB_PORT_PHYS_STATE_F);

	if (port == fabric->ports) {
		if (field_get(info, IB_PORT_LID_F) >= UNICAST_LIDS ||
		    field_get(info, IB_PORT_SMLID_F) >= UNICAST_LIDS)
			return false;
		memcpy(port->info, info, sizeof(port->info));
		if (!field_get(info, IB_PORT_MKEY_VIOL_F))
			fabric->mkey_violations = 0;
		return true;
	}
	if (state == PORT_INIT || state > PORT_ACTIVE || phys > PHYS_DISABLED ||
	    field_get(info, IB_PORT_NEIGHBOR_MTU_F) >
	    (fabric->mtu > MTU_4096 ? fabric->mtu : MTU_4096) ||
	    (state >= PORT_ARMED && port->state != state && port->state != state - 1))
		return false;

	memcpy(port->info, info, sizeof(port->info));
	if (phys)
		port->disabled = phys == PHYS_DISABLED;
	if (phys || state == PORT_DOWN)
		port_restart(fabric, port);
	else if (state)
		port_set_state(fabric, port, state);
	return true;
}

static uint64_t mkey(const struct fabric *fabric)
{
	return field_get64(fabric->ports[0].info, IB_PORT_MKEY_F);
}

static bool mkey_matches(const struct fabric *fabric, const struct request *request)
{
	return !mkey(fabric) || mkey(fabric) == request->mkey;
}

static uint8_t mkey_protection(const struct fabric *fabric)
{
	return field_get(fabric->ports[0].info, IB_PORT_MKEY_PROT_BITS_F);
}

/* A port runs at its adapter's speed. */
static void port_speed_get(const struct port *port, uint8_t *info)
{
	unsigned int speed = shca_link_speed(port->speed), ext = shca_link_speed_ext(port->speed);

	field_set(info, IB_PORT_LINK_SPEED_ENABLED_F, shca_link_speeds(speed));
	field_set(info, IB_PORT_LINK_SPEED_SUPPORTED_F, shca_link_speeds(speed));
	field_set(info, IB_PORT_LINK_SPEED_ACTIVE_F, speed);
	field_set(info, IB_PORT_LINK_SPEED_EXT_ENABLED_F, shca_link_speeds(ext));
	field_set(info, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F, shca_link_speeds(ext));
	field_set(info, IB_PORT_LINK_SPEED_EXT_ACTIVE_F, ext);
}

/* The fields that every port has. Each has 1 data VL, and is 4X. */
static void port_info_get(const struct fabric *fabric, const struct port *port, uint8_t *info)
{
	uint8_t phys = port->disabled ? PHYS_DISABLED :
		       port->state == PORT_DOWN ? PHYS_POLLING : PHYS_LINK_UP;
	uint8_t mtu = field_get(port->info, IB_PORT_NEIGHBOR_MTU_F);

	field_set(info, IB_PORT_LINK_WIDTH_ENABLED_F, WIDTHS_1X_4X);
	field_set(info, IB_PORT_LINK_WIDTH_SUPPORTED_F, WIDTHS_1X_4X);
	field_set(info, IB_PORT_LINK_WIDTH_ACTIVE_F, WIDTH_4X);
	port_speed_get(port, info);
	field_set(info, IB_PORT_STATE_F, port->state);
	field_set(info, IB_PORT_PHYS_STATE_F, phys);
	field_set(info, IB_PORT_LINK_DOWN_DEF_F, PHYS_POLLING);
	field_set(info, IB_PORT_NEIGHBOR_MTU_F, mtu && mtu < fabric->mtu ? mtu : fabric->mtu);
	field_set(info, IB_PORT_MTU_CAP_F, fabric->mtu);
	field_set(info, IB_PORT_VL_CAP_F, ONE_DATA_VL);
	field_set(info, IB_PORT_OPER_VLS_F, ONE_DATA_VL);
	field_copy(info, port->info, IB_PORT_SMSL_F);
	field_copy(info, port->info, IB_PORT_VL_STALL_COUNT_F);
	field_copy(info, port->info, IB_PORT_HOQ_LIFE_F);
	field_copy(info, port->info, IB_PORT_LOCAL_PHYS_ERR_F);
	field_copy(info, port->info, IB_PORT_OVERRUN_ERR_F);
}

/* The fields that only port 0 has. */
static void port0_info_get(const struct fabric *fabric, uint8_t *info, bool shows_key)
{
	const uint8_t *set = fabric->ports[0].info;

	field_set64(info, IB_PORT_MKEY_F, shows_key ? mkey(fabric) : 0);
	field_set64(info, IB_PORT_GID_PREFIX_F, field_get64(set, IB_PORT_GID_PREFIX_F));
	field_set(info, IB_PORT_CAPMASK_F,
		  CAP_TRAPS | CAP_SYSTEM_GUID | CAP_EXTENDED_SPEEDS | CAP_MASK2);
	field_set(info, IB_PORT_CAPMASK2_F, CAP2_HDR);
	field_set(info, IB_PORT_MKEY_VIOL_F, fabric->mkey_violations);
	field_set(info, IB_PORT_RESP_TIME_VAL_F, SHCA_RESPONSE_TIME);
	field_copy(info, set, IB_PORT_LID_F);
	field_copy(info, set, IB_PORT_SMLID_F);
	field_copy(info, set, IB_PORT_MKEY_LEASE_F);
	field_copy(info, set, IB_PORT_MKEY_PROT_BITS_F);
	field_copy(info, set, IB_PORT_SUBN_TIMEOUT_F);
}

static int port_info(struct fabric *fabric, const struct request *request)
{
	/* Ignore the top bit, by which the manager says that it supports extended speeds. */
	uint32_t number = request->modifier & INT32_MAX;
	bool shows_key = mkey_matches(fabric, request) || !mkey_protection(fabric), valid;

	if (number > fabric->nr_ports)
		return IB_MAD_STS_INV_ATTR_VALUE;
	valid = !request->set || port_info_set(fabric, &fabric->ports[number], request->set);
	port_info_get(fabric, &fabric->ports[number], request->response);
	field_set(request->response, IB_PORT_LOCAL_PORT_F, request->in);
	if (!number)
		port0_info_get(fabric, request->response, shows_key);
	return valid ? 0 : IB_MAD_STS_INV_ATTR_VALUE;
}

/* Only port 0 has a P_Key table. The external ports do not enforce partitions. */
static int pkey_table(struct fabric *fabric, const struct request *request)
{
	if (request->modifier)
		return IB_MAD_STS_INV_ATTR_VALUE;
	if (request->set)
		memcpy(fabric->pkeys, request->set, sizeof(fabric->pkeys));
	memcpy(request->response, fabric->pkeys, sizeof(fabric->pkeys));
	return 0;
}

/* A block of the linear forwarding table has the output port for each of 64 LIDs. */
static int unicast_table(struct fabric *fabric, const struct request *request)
{
	const uint8_t *set = request->set;
	uint8_t *ports;

	if (request->modifier >= UNICAST_LIDS / IB_SMP_DATA_SIZE)
		return IB_MAD_STS_INV_ATTR_VALUE;
	ports = fabric->unicast + request->modifier * IB_SMP_DATA_SIZE;
	for (int i = 0; set && i < IB_SMP_DATA_SIZE; i++) {
		fabric->routes_changed |= ports[i] != NO_PORT && ports[i] != set[i];
		ports[i] = set[i];
	}
	memcpy(request->response, ports, IB_SMP_DATA_SIZE);
	return 0;
}

/* A block of the multicast table has a mask for each of 32 LIDs. @position selects 16 ports. */
static int multicast_table(struct fabric *fabric, const struct request *request)
{
	uint32_t block = request->modifier & 0x1ff, position = request->modifier >> 28;
	__be16 masks[MASKS_PER_BLOCK];

	if (block >= MULTICAST_LIDS / MASKS_PER_BLOCK ||
	    position > fabric->nr_ports / PORTS_PER_MASK)
		return IB_MAD_STS_INV_ATTR_VALUE;
	if (request->set)
		memcpy(masks, request->set, sizeof(masks));
	for (int i = 0; i < MASKS_PER_BLOCK; i++) {
		uint16_t *mask = &fabric->multicast[block * MASKS_PER_BLOCK + i][position];

		if (request->set)
			*mask = be16toh(masks[i]);
		masks[i] = htobe16(*mask);
	}
	memcpy(request->response, masks, sizeof(masks));
	return 0;
}

int sma_process_mad(struct fabric *fabric, uint8_t *mad, uint8_t in)
{
	uint8_t data[IB_SMP_DATA_SIZE];
	const struct request request = {
		.modifier = field_get(mad, IB_MAD_ATTRMOD_F),
		.mkey = field_get64(mad, IB_MAD_MKEY_F),
		.set = mad_method(mad) == IB_MAD_METHOD_SET ? data : NULL,
		.response = mad + IB_SMP_DATA_OFFS,
		.in = in,
	};

	/* Levels 0 and 1 let anyone read. The lease never runs out: restart the switch instead. */
	if (!mkey_matches(fabric, &request) && (request.set || mkey_protection(fabric) > 1)) {
		fabric->mkey_violations += fabric->mkey_violations < UINT16_MAX;
		return NO_RESPONSE;
	}
	memcpy(data, request.response, sizeof(data));
	memset(request.response, 0, sizeof(data));
	switch (field_get(mad, IB_MAD_ATTRID_F)) {
	case IB_ATTR_NODE_DESC:
		memcpy(request.response, fabric->description, sizeof(data));
		return request.set ? IB_MAD_STS_METHOD_ATTR_NOT_SUPPORTED : 0;
	case IB_ATTR_NODE_INFO:
		if (request.set)
			return IB_MAD_STS_METHOD_ATTR_NOT_SUPPORTED;
		return node_info(fabric, &request);
	case IB_ATTR_SWITCH_INFO:
		return switch_info(fabric, &request);
	case IB_ATTR_PORT_INFO:
		return port_info(fabric, &request);
	case IB_ATTR_PKEY_TBL:
		return pkey_table(fabric, &request);
	case IB_ATTR_LINEARFORWTBL:
		return unicast_table(fabric, &request);
	case IB_ATTR_MULTICASTFORWTBL:
		return multicast_table(fabric, &request);
	default:
		return IB_MAD_STS_METHOD_ATTR_NOT_SUPPORTED;
	}
}
