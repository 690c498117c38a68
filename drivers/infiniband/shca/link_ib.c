// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The InfiniBand link layer's operations. frame.c builds and sends the frames, and fabric.c
 * keeps the link to the switch.
 */
#include <rdma/ib_mad.h>

#include "backpressure.h"
#include "device.h"
#include "fabric.h"
#include "frame.h"
#include "packet.h"
#include "qp.h"
#include "tx.h"
#include "wire.h"

static void shca_ib_build_grh(const struct shca_packet *packet, u8 *bytes)
{
	shca_grh_build(&packet->path, SHCA_GRH_NEXT_BTH,
		       shca_transport_len(&packet->hdr) + SHCA_ICRC_SIZE, bytes);
}

/* The link's send operation. SMPs and multicast always go through the switch. */
static int shca_ib_send(struct shca_tx *tx, struct shca_packet *packet)
{
	const struct shca_path *path = &packet->path;
	bool multicast = shca_lid_is_multicast(path->dlid), vl15 = packet->hdr.qpn == 0;
	u32 length = shca_transport_len(&packet->hdr);
	struct shca_port *port = tx->qp->port;
	struct sk_buff *skb;

	if (shca_link_hdr_len(path) + length + SHCA_ICRC_SIZE + SHCA_VCRC_SIZE >
	    READ_ONCE(port->netdev->mtu)) {
		shca_qp_count_reason(tx->qp, SHCA_TOO_BIG);
		return 0;
	}
	/*
	 * UC loses a message if direct packets overtake those that the switch relays. So a UC QP
	 * waits for the destination's MAC, and sends through the switch only for 1 s after that
	 * wait has timed out.
	 */
	if (tx->qp->transport == SHCA_UC && !shca_backpressure_is_dropping(tx->qp) &&
	    !shca_fabric_resolve(port, path->dlid)) {
		shca_backpressure_stop_dropping(tx->qp);
		return -EAGAIN;
	}
	skb = shca_ib_build_skb(port, packet);
	if (IS_ERR(skb))
		return PTR_ERR(skb);
	shca_qp_own_skb(tx->qp, skb);
	return shca_tx_account(tx, 1, length,
			       shca_fabric_send(port, skb, multicast || vl15 ? 0 : path->dlid));
}

static int shca_query_gid(struct ib_device *device, u32 num, int index, union ib_gid *gid)
{
	const struct shca_port *port = to_shca_port(device, num);

	if (index)
		return -EINVAL;
	gid->global.subnet_prefix = READ_ONCE(port->prefix);
	gid->global.interface_id = port->guid;
	return 0;
}

static int shca_ib_init(struct shca_port *port)
{
	port->prefix = cpu_to_be64(SHCA_DEFAULT_PREFIX);
	port->caps = IB_PORT_CLIENT_REG_SUP | IB_PORT_SYS_IMAGE_GUID_SUP | IB_PORT_TRAP_SUP |
			 IB_PORT_CAP_MASK_NOTICE_SUP | IB_PORT_EXTENDED_SPEEDS_SUP |
			 IB_PORT_CAP_MASK2_SUP;
	shca_fabric_init(port);
	return 0;
}

static const struct ib_device_ops shca_ib_verbs = {
	.query_gid = shca_query_gid,
};

const struct shca_link_ops shca_ib_link = {
	.init = shca_ib_init,
	.cleanup = shca_fabric_cleanup,
	.netdev_changed = shca_fabric_netdev_changed,
	.send = shca_ib_send,
	.build_grh = shca_ib_build_grh,
	.verbs = &shca_ib_verbs,
};
