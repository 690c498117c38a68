// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The verbs that query and modify an adapter and its ports. A change to the node description or to
 * a port's capabilities schedules trap 144.
 */
#include <rdma/ib_mad.h>

#include "device.h"
#include "mad.h"
#include "port.h"
#include "stats.h"
#include "user.h"
#include "verbs.h"
#include "wire.h"

#define SHCA_ODP_DATAGRAM	(IB_ODP_SUPPORT_SEND | IB_ODP_SUPPORT_RECV | \
				 IB_ODP_SUPPORT_SRQ_RECV)
#define SHCA_ODP_RELIABLE	(SHCA_ODP_DATAGRAM | IB_ODP_SUPPORT_WRITE | IB_ODP_SUPPORT_READ | \
				 IB_ODP_SUPPORT_ATOMIC | IB_ODP_SUPPORT_ATOMIC_WRITE | \
				 IB_ODP_SUPPORT_FLUSH)

static int shca_query_device(struct ib_device *device, struct ib_device_attr *attr,
			     struct ib_udata *udata)
{
	const struct shca_dev *dev = to_shca_dev(device);
	const struct shca_profile *profile = &dev->profile;

	*attr = (struct ib_device_attr) {
		.sys_image_guid = device->node_guid,
		.vendor_id = SHCA_VENDOR_ID,
		.vendor_part_id = SHCA_PART_ID,
		.device_cap_flags = IB_DEVICE_BAD_PKEY_CNTR | IB_DEVICE_BAD_QKEY_CNTR |
				    IB_DEVICE_PORT_ACTIVE_EVENT | IB_DEVICE_SYS_IMAGE_GUID |
				    IB_DEVICE_RC_RNR_NAK_GEN | IB_DEVICE_MEM_MGT_EXTENSIONS |
				    IB_DEVICE_MEM_WINDOW | IB_DEVICE_MEM_WINDOW_TYPE_2B |
				    IB_DEVICE_ATOMIC_WRITE | IB_DEVICE_FLUSH_GLOBAL |
				    IB_DEVICE_FLUSH_PERSISTENT,
		.kernel_cap_flags = IBK_ALLOW_USER_UNREG | IBK_ON_DEMAND_PAGING,
		/*
		 * No ODP for UC: a message can be longer than the page fault backlog, and UC does
		 * not retransmit.
		 */
		.odp_caps = {
			.general_caps = IB_ODP_SUPPORT | IB_ODP_SUPPORT_IMPLICIT,
			.per_transport_caps = { .rc_odp_caps = SHCA_ODP_RELIABLE,
						.ud_odp_caps = SHCA_ODP_DATAGRAM },
		},
		.max_mr_size = U64_MAX,
		.page_size_cap = profile->page_sizes,
		.max_pd = shca_limit(SHCA_RES_PD),
		.max_ah = shca_limit(SHCA_RES_AH),
		.max_cq = shca_limit(SHCA_RES_CQ),
		.max_qp = shca_limit(SHCA_RES_QP),
		.max_mr = shca_limit(SHCA_RES_MR),
		.max_mw = shca_limit(SHCA_RES_MW),
		.max_mcast_grp = shca_limit(SHCA_RES_MCAST_GROUP),
		.max_total_mcast_qp_attach = shca_limit(SHCA_RES_MCAST_ATTACH),
		.max_mcast_qp_attach = SHCA_MAX_GROUP_QPS,
		.max_qp_wr = profile->max_qp_wr,
		.max_send_sge = profile->max_send_sge,
		.max_recv_sge = profile->max_recv_sge,
		.max_sge_rd = profile->max_send_sge,
		.max_cqe = SHCA_MAX_CQE,
		.max_qp_rd_atom = profile->max_rd_atomic,
		.max_qp_init_rd_atom = SHCA_MAX_RD_ATOMIC,
		.max_res_rd_atom = profile->max_rd_atomic * shca_limit(SHCA_RES_QP),
		.atomic_cap = IB_ATOMIC_GLOB,
		.max_fast_reg_page_list_len = profile->max_fast_pages,
		.max_pkeys = shca_pkey_tbl_len(dev),
		.local_ca_ack_delay = 15,
		/* Timestamps count nanoseconds, and the clock's rate is given in kHz. */
		.timestamp_mask = U64_MAX,
		.hca_core_clock = NSEC_PER_MSEC,
	};
	if (shca_has_quirk(dev, SHCA_QUIRK_CLAIMS_MASKED_ATOMICS))
		attr->masked_atomic_cap = attr->atomic_cap;
	if (shca_has_feature(dev, SHCA_FEATURE_UD_CSUM))
		attr->device_cap_flags |= IB_DEVICE_UD_IP_CSUM;
	if (shca_has_feature(dev, SHCA_FEATURE_UD_TSO))
		attr->kernel_cap_flags |= IBK_UD_TSO;
	if (shca_has_feature(dev, SHCA_FEATURE_NETDEV_CLIENT_QP))
		attr->kernel_cap_flags |= IBK_RDMA_NETDEV_OPA;
	if (device->ops.create_srq) {
		attr->device_cap_flags |= IB_DEVICE_XRC | IB_DEVICE_SRQ_RESIZE;
		attr->odp_caps.per_transport_caps.xrc_odp_caps = SHCA_ODP_RELIABLE;
		attr->max_srq = shca_limit(SHCA_RES_SRQ);
		attr->max_srq_wr = SHCA_MAX_WR;
		attr->max_srq_sge = profile->max_recv_sge;
	}
	return 0;
}

static int shca_modify_device(struct ib_device *device, int mask, struct ib_device_modify *change)
{
	struct shca_dev *dev = to_shca_dev(device);
	struct shca_port *port;

	if (mask & ~IB_DEVICE_MODIFY_NODE_DESC)
		return -EOPNOTSUPP;
	if (!mask || !memcmp(device->node_desc, change->node_desc, sizeof(device->node_desc)))
		return 0;
	/* A manager that reads the description meanwhile gets the trap, and reads it again. */
	memcpy(device->node_desc, change->node_desc, sizeof(device->node_desc));
	shca_for_each_port(dev, port) {
		spin_lock_irq(&port->lock);
		shca_trap_schedule(port, true);
		spin_unlock_irq(&port->lock);
	}
	return 0;
}

static int shca_port_immutable(struct ib_device *device, u32 port, struct ib_port_immutable *fixed)
{
	struct shca_dev *dev = to_shca_dev(device);

	fixed->core_cap_flags = dev->is_ib ? RDMA_CORE_PORT_IBA_IB :
					     RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP;
	fixed->gid_tbl_len = dev->is_ib ? 1 : SHCA_ROCE_GIDS;
	fixed->pkey_tbl_len = shca_pkey_tbl_len(dev);
	fixed->max_mad_size = IB_MGMT_MAD_SIZE;
	if (shca_has_feature(dev, SHCA_FEATURE_ROCE_V1))
		fixed->core_cap_flags |= RDMA_CORE_PORT_IBA_ROCE;
	/* Not RDMA_CORE_CAP_OPA_AH: ib_sa would then need an Omni-Path fabric manager. */
	if (shca_has_feature(dev, SHCA_FEATURE_OPA)) {
		fixed->core_cap_flags |= RDMA_CORE_PORT_INTEL_OPA;
		fixed->max_mad_size = OPA_MGMT_MAD_SIZE;
	}
	return 0;
}

static const u16 shca_ib_speeds[] = {
	[SHCA_SPEED_SDR] = IB_SPEED_SDR, [SHCA_SPEED_DDR] = IB_SPEED_DDR,
	[SHCA_SPEED_QDR] = IB_SPEED_QDR, [SHCA_SPEED_FDR] = IB_SPEED_FDR,
	[SHCA_SPEED_EDR] = IB_SPEED_EDR, [SHCA_SPEED_HDR] = IB_SPEED_HDR,
};

static int shca_query_port(struct ib_device *device, u32 number, struct ib_port_attr *attr)
{
	struct shca_port *port = to_shca_port(device, number);
	struct shca_dev *dev = port->dev;
	unsigned long flags;

	spin_lock_irqsave(&port->lock, flags);
	*attr = (struct ib_port_attr) {
		.state = port->state,
		.phys_state = port->phys_state,
		.max_mtu = dev->is_ib ? min_t(u8, port->max_mtu, IB_MTU_4096) : IB_MTU_4096,
		.active_mtu = min_t(u8, shca_port_mtu(port), IB_MTU_4096),
		.phys_mtu = opa_mtu_enum_to_int((enum opa_mtu)port->max_mtu),
		.gid_tbl_len = dev->is_ib ? 1 : SHCA_ROCE_GIDS,
		.ip_gids = !dev->is_ib,
		.port_cap_flags = port->caps,
		.max_msg_sz = SHCA_MAX_MESSAGE,
		.bad_pkey_cntr = shca_counter_read(port, SHCA_BAD_PKEY),
		.qkey_viol_cntr = shca_counter_read(port, SHCA_BAD_QKEY),
		.pkey_tbl_len = shca_pkey_tbl_len(dev),
		.lid = port->lid,
		.lmc = port->lmc,
		.sm_lid = port->sm_lid,
		.sm_sl = port->sm_sl,
		.subnet_timeout = port->subnet_timeout,
		.max_vl_num = 1,
		.port_cap_flags2 = dev->is_ib ? IB_PORT_LINK_SPEED_HDR_SUP : 0,
		.active_width = dev->is_ib ? IB_WIDTH_4X : IB_WIDTH_1X,
		.active_speed = shca_ib_speeds[dev->is_ib ? port->fabric.speed : SHCA_SPEED_SDR],
	};
	spin_unlock_irqrestore(&port->lock, flags);
	/* ib_core would log a line for each query of an interface whose speed is unknown. */
	if (!dev->is_ib && shca_port_mbps(port))
		ib_get_eth_speed(device, number, &attr->active_speed, &attr->active_width);
	return 0;
}

static int shca_modify_port(struct ib_device *device, u32 number, int mask,
			    struct ib_port_modify *change)
{
	struct shca_port *port = to_shca_port(device, number);
	unsigned long flags;
	u32 caps;

	if (mask)
		return -EOPNOTSUPP;
	spin_lock_irqsave(&port->lock, flags);
	caps = (port->caps | change->set_port_cap_mask) & ~change->clr_port_cap_mask;
	if (caps != port->caps)
		shca_trap_schedule(port, false);
	port->caps = caps;
	spin_unlock_irqrestore(&port->lock, flags);
	return 0;
}

static int shca_query_pkey(struct ib_device *device, u32 port, u16 index, u16 *pkey)
{
	struct shca_dev *dev = to_shca_dev(device);

	if (index >= shca_pkey_tbl_len(dev))
		return -EINVAL;
	*pkey = READ_ONCE(to_shca_port(device, port)->pkeys[index]);
	return 0;
}

static enum rdma_link_layer shca_link_layer(struct ib_device *device, u32 port)
{
	return to_shca_dev(device)->is_ib ? IB_LINK_LAYER_INFINIBAND : IB_LINK_LAYER_ETHERNET;
}

const struct ib_device_ops shca_query_ops = {
	.get_link_layer = shca_link_layer,
	.get_port_immutable = shca_port_immutable,
	.modify_device = shca_modify_device,
	.modify_port = shca_modify_port,
	.query_device = shca_query_device,
	.query_pkey = shca_query_pkey,
	.query_port = shca_query_port,
};
