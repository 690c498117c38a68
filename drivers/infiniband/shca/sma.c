// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The subnet management agent (SMA) of an InfiniBand adapter: IBA chapter 14. It answers the
 * subnet manager's Gets and Sets of NodeInfo, NodeDescription, GUIDInfo, PortInfo and the P_Key
 * table. All of it runs under the port's lock, and a Set that is invalid changes nothing.
 */
#include <linux/bitfield.h>
#include <linux/unaligned.h>
#include <rdma/ib_smi.h>

#include "device.h"
#include "fabric.h"
#include "mad.h"
#include "port.h"
#include "stats.h"

#define SHCA_HIGH_NIBBLE	0xf0
#define SHCA_LOW_NIBBLE		0x0f
#define SHCA_MKEY_PROTECTION	0xc0
#define SHCA_LMC		0x07
#define SHCA_CLIENT_REREGISTER	0x80
#define SHCA_SUBNET_TIMEOUT	0x1f
#define SHCA_PKEYS_PER_BLOCK	32

/* The M_Key protection levels, by what a Get with a wrong M_Key may read: IBA 14.2.4.1. */
enum { SHCA_MKEY_READS_ALL, SHCA_MKEY_READS_BUT_KEY, SHCA_MKEY_READS_NOTHING };

static const enum shca_counter shca_violations[SHCA_NR_VIOLATIONS] = {
	SHCA_BAD_MKEY, SHCA_BAD_PKEY, SHCA_BAD_QKEY
};

static bool shca_mkey_matches(const struct shca_port *port, const struct ib_smp *smp)
{
	return !port->mkey || port->mkey == smp->mkey;
}

/*
 * Returns whether the SMP may be processed. A violation starts the M_Key lease. Unless an SMP
 * with the right key arrives before the lease ends, the protection level falls to 0.
 */
static bool shca_mkey_check(struct shca_port *port, const struct ib_smp *smp)
{
	time64_t now = ktime_get_seconds();

	if (port->mkey_expiry && now >= port->mkey_expiry)
		port->mkey_protection = SHCA_MKEY_READS_ALL;
	if (shca_mkey_matches(port, smp)) {
		port->mkey_expiry = 0;
		return true;
	}
	if (smp->method == IB_MGMT_METHOD_GET && port->mkey_protection < SHCA_MKEY_READS_NOTHING)
		return true;
	shca_count_reason(port, 0, SHCA_BAD_MKEY);
	if (!port->mkey_expiry && port->mkey_lease)
		port->mkey_expiry = now + port->mkey_lease;
	return false;
}

static void shca_node_info_get(struct shca_port *port, struct ib_node_info *info)
{
	*info = (struct ib_node_info) {
		.base_version = IB_MGMT_BASE_VERSION,
		.class_version = 1,
		.node_type = RDMA_NODE_IB_CA,
		.num_ports = port->dev->ib.phys_port_cnt,
		.sys_guid = port->dev->ib.node_guid,
		.node_guid = port->dev->ib.node_guid,
		.port_guid = port->guid,
		.partition_cap = cpu_to_be16(SHCA_IB_PKEYS),
		.device_id = cpu_to_be16(SHCA_PART_ID),
		.local_port_num = port->num,
	};
	put_unaligned_be24(SHCA_VENDOR_ID, info->vendor_id);
}

static __be16 shca_violations_get(struct shca_port *port, int kind)
{
	return cpu_to_be16(min_t(u64, U16_MAX, shca_counter_read(port, shca_violations[kind]) -
					       port->violations_cleared[kind]));
}

static void shca_violations_set(struct shca_port *port, int kind, __be16 count)
{
	if (!count)
		port->violations_cleared[kind] = shca_counter_read(port, shca_violations[kind]);
}

/* The last 4 bytes of PortInfo, which struct ib_port_info lacks. */
struct shca_port_info_ext {
	__be16 cap_mask2;
	u8 speed_active_supported;
	u8 speed_enabled;
};

#define SHCA_PORT_INFO_EXT_OFFSET	60

/* The port has 1 data VL, and is always 4X. @info is an SMP's data. */
static void shca_port_info_get(struct shca_port *port, struct ib_port_info *info, bool with_key)
{
	u8 speed = shca_link_speed(port->fabric.speed);
	u8 ext = shca_link_speed_ext(port->fabric.speed);

	*info = (struct ib_port_info) {
		.mkey = with_key ? port->mkey : 0,
		.gid_prefix = port->prefix,
		.lid = cpu_to_be16(port->lid),
		.sm_lid = cpu_to_be16(port->sm_lid),
		.cap_mask = cpu_to_be32(port->caps),
		.mkey_lease_period = cpu_to_be16(port->mkey_lease),
		.local_port_num = port->num,
		.link_width_enabled = IB_WIDTH_1X | IB_WIDTH_4X,
		.link_width_supported = IB_WIDTH_1X | IB_WIDTH_4X,
		.link_width_active = IB_WIDTH_4X,
		.linkspeed_portstate = shca_link_speeds(speed) << 4 | port->state,
		.portphysstate_linkdown = port->phys_state << 4 | IB_PORT_PHYS_STATE_POLLING,
		.mkeyprot_resv_lmc = FIELD_PREP(SHCA_MKEY_PROTECTION, port->mkey_protection) |
				     port->lmc,
		.linkspeedactive_enabled = speed << 4 | shca_link_speeds(speed),
		.neighbormtu_mastersmsl = shca_port_mtu(port) << 4 | port->sm_sl,
		.vlcap_inittype = 1 << 4,
		.inittypereply_mtucap = port->max_mtu,
		.operationalvl_pei_peo_fpi_fpo = 1 << 4,
		.mkey_violations = shca_violations_get(port, 0),
		.pkey_violations = shca_violations_get(port, 1),
		.qkey_violations = shca_violations_get(port, 2),
		.guid_cap = 1,
		.clientrereg_resv_subnetto = port->subnet_timeout,
		.resv_resptimevalue = SHCA_RESPONSE_TIME,
	};
	*(struct shca_port_info_ext *)((u8 *)info + SHCA_PORT_INFO_EXT_OFFSET) =
		(struct shca_port_info_ext) {
			.cap_mask2 = cpu_to_be16(IB_PORT_LINK_SPEED_HDR_SUP),
			.speed_active_supported = ext << 4 | shca_link_speeds(ext),
			.speed_enabled = shca_link_speeds(ext),
		};
}

/* A Set may move the port from Init to Armed, from Armed to Active, or from any state to Down. */
static bool shca_port_transition_ok(enum ib_port_state old, u8 state)
{
	if (state == IB_PORT_ARMED || state == IB_PORT_ACTIVE)
		return old == state || old == state - 1;
	return state == IB_PORT_NOP || state == IB_PORT_DOWN;
}

static void shca_port_set_addresses(struct shca_port *port, const struct ib_port_info *info)
{
	u16 lid = be16_to_cpu(info->lid), sm_lid = be16_to_cpu(info->sm_lid);
	u8 sm_sl = info->neighbormtu_mastersmsl & SHCA_LOW_NIBBLE;
	u8 lmc = info->mkeyprot_resv_lmc & SHCA_LMC;

	if (info->gid_prefix != port->prefix) {
		WRITE_ONCE(port->prefix, info->gid_prefix);
		shca_port_report_event(port, IB_EVENT_GID_CHANGE);
	}
	if (lid != port->lid || lmc != port->lmc) {
		WRITE_ONCE(port->lid, lid);
		WRITE_ONCE(port->lmc, lmc);
		shca_port_report_event(port, IB_EVENT_LID_CHANGE);
	}
	if (sm_lid != port->sm_lid || sm_sl != port->sm_sl) {
		port->sm_lid = sm_lid;
		port->sm_sl = sm_sl;
		shca_port_report_event(port, IB_EVENT_SM_CHANGE);
	}
}

/* Apply a Set of PortInfo. Returns false, and changes nothing, if any field is invalid. */
static bool shca_port_info_set(struct shca_port *port, const struct ib_port_info *info)
{
	u8 phys_state = FIELD_GET(SHCA_HIGH_NIBBLE, info->portphysstate_linkdown);
	u8 mtu = FIELD_GET(SHCA_HIGH_NIBBLE, info->neighbormtu_mastersmsl);
	u8 state = info->linkspeed_portstate & SHCA_LOW_NIBBLE;

	if (be16_to_cpu(info->lid) >= SHCA_LID_MULTICAST ||
	    be16_to_cpu(info->sm_lid) >= SHCA_LID_MULTICAST || mtu > shca_dev_max_mtu(port->dev) ||
	    phys_state > IB_PORT_PHYS_STATE_DISABLED ||
	    !shca_port_transition_ok(port->state, state))
		return false;

	port->mkey = info->mkey;
	port->mkey_lease = be16_to_cpu(info->mkey_lease_period);
	port->mkey_protection = FIELD_GET(SHCA_MKEY_PROTECTION, info->mkeyprot_resv_lmc);
	port->subnet_timeout = info->clientrereg_resv_subnetto & SHCA_SUBNET_TIMEOUT;
	if (mtu)
		WRITE_ONCE(port->neighbour_mtu, mtu);
	shca_violations_set(port, 0, info->mkey_violations);
	shca_violations_set(port, 1, info->pkey_violations);
	shca_violations_set(port, 2, info->qkey_violations);
	shca_port_set_addresses(port, info);

	if (phys_state)
		port->fabric.disabled = phys_state == IB_PORT_PHYS_STATE_DISABLED;
	if (phys_state || state == IB_PORT_DOWN)
		shca_fabric_restart(port);
	else if (state)
		shca_port_set_state(port, state, port->phys_state);
	if (info->clientrereg_resv_subnetto & SHCA_CLIENT_REREGISTER)
		shca_port_report_event(port, IB_EVENT_CLIENT_REREGISTER);
	return true;
}

static bool shca_sma_port_info(struct shca_port *port, const struct ib_smp *in, struct ib_smp *out,
			       bool trusted)
{
	const struct ib_port_info *wanted = (const struct ib_port_info *)in->data;
	struct ib_port_info *info = (struct ib_port_info *)out->data;
	bool set = in->method == IB_MGMT_METHOD_SET, valid;
	/* The modifier's top bit only says that the manager supports extended speeds. */
	u32 number = be32_to_cpu(in->attr_mod) & ~BIT(31);

	if (number && number != port->num)
		return false;
	valid = !set || shca_port_info_set(port, wanted);
	shca_port_info_get(port, info, trusted || port->mkey_protection == SHCA_MKEY_READS_ALL);
	if (set)
		info->clientrereg_resv_subnetto |= wanted->clientrereg_resv_subnetto &
						   SHCA_CLIENT_REREGISTER;
	return valid;
}

static bool shca_sma_pkeys(struct shca_port *port, const struct ib_smp *in, struct ib_smp *out)
{
	u16 block = be32_to_cpu(in->attr_mod), *pkeys;
	bool changed = false;
	int i;

	if (block >= SHCA_IB_PKEYS / SHCA_PKEYS_PER_BLOCK)
		return false;
	pkeys = port->pkeys + block * SHCA_PKEYS_PER_BLOCK;
	for (i = 0; i < SHCA_PKEYS_PER_BLOCK; i++) {
		u16 pkey = get_unaligned_be16(in->data + 2 * i);

		if (in->method == IB_MGMT_METHOD_SET && pkey != pkeys[i]) {
			WRITE_ONCE(pkeys[i], pkey);
			changed = true;
		}
		put_unaligned_be16(pkeys[i], out->data + 2 * i);
	}
	if (changed)
		shca_port_report_event(port, IB_EVENT_PKEY_CHANGE);
	return true;
}

static u16 shca_sma_build_response(struct shca_port *port, const struct ib_smp *in,
				   struct ib_smp *out, bool trusted)
{
	if (in->class_version != 1)
		return IB_MGMT_MAD_STATUS_BAD_VERSION;
	if (in->attr_id == IB_SMP_ATTR_PORT_INFO)
		return shca_sma_port_info(port, in, out, trusted) ? 0 :
		       IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
	if (in->attr_id == IB_SMP_ATTR_PKEY_TABLE)
		return shca_sma_pkeys(port, in, out) ? 0 : IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
	if (in->method != IB_MGMT_METHOD_GET)
		return IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB;

	if (in->attr_id == IB_SMP_ATTR_NODE_DESC)
		memcpy(out->data, port->dev->ib.node_desc, sizeof(out->data));
	else if (in->attr_id == IB_SMP_ATTR_NODE_INFO)
		shca_node_info_get(port, (struct ib_node_info *)out->data);
	else if (in->attr_id == IB_SMP_ATTR_GUID_INFO && !in->attr_mod)
		memcpy(out->data, &port->guid, sizeof(port->guid));
	else if (in->attr_id == IB_SMP_ATTR_GUID_INFO)
		return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
	else
		return IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB;
	return 0;
}

static int shca_sma_process(struct shca_port *port, const struct ib_smp *in, struct ib_smp *out,
			    bool trusted)
{
	if (in->method == IB_MGMT_METHOD_TRAP_REPRESS)
		return IB_MAD_RESULT_SUCCESS |
		       (shca_trap_repress(port, in) ? IB_MAD_RESULT_CONSUMED : 0);
	if (!trusted && !shca_mkey_check(port, in))
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
	if (in->attr_id == IB_SMP_ATTR_SM_INFO && port->caps & IB_PORT_SM)
		return IB_MAD_RESULT_SUCCESS;

	*out = *in;
	memset(out->data, 0, sizeof(out->data));
	out->method = IB_MGMT_METHOD_GET_RESP;
	out->status = cpu_to_be16(shca_sma_build_response(port, in, out,
							  trusted ||
							  shca_mkey_matches(port, in)));
	if (in->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		out->status |= IB_SMP_DIRECTION;
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

/* Process an SMP, and return IB_MAD_RESULT_* flags. Takes the port's lock. */
int shca_sma_process_mad(struct shca_port *port, int mad_flags, const struct ib_mad *in,
			 struct ib_mad *out)
{
	unsigned long flags;
	int result;

	spin_lock_irqsave(&port->lock, flags);
	result = shca_sma_process(port, (const struct ib_smp *)in, (struct ib_smp *)out,
				  mad_flags & IB_MAD_IGNORE_MKEY);
	spin_unlock_irqrestore(&port->lock, flags);
	return result;
}
