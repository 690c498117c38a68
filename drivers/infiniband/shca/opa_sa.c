// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Omni-Path's manager gives multicast groups MTUs of up to 10,240 bytes, but opensm refuses any
 * above 4,096. So a port that has a larger MTU shows a group of 4,096 bytes as one of that MTU, and
 * asks for the reverse. The MAD is edited in qp->sa_mad, under QP1's lock.
 */
#include <linux/bitfield.h>
#include <rdma/ib_sa.h>

#include "mem.h"
#include "opa_sa.h"
#include "packet.h"
#include "port.h"
#include "qp.h"

/* Where a MAD has an MCMemberRecord's MTU, which shares its byte with a selector: IBA 15.2.5.17. */
#define SHCA_MCMEMBER_MTU_AT	(IB_MGMT_SA_HDR + 38)
#define SHCA_MCMEMBER_MTU	0x3f

void shca_opa_sa_translate(const struct shca_qp *qp, struct shca_packet *packet, bool sending)
{
	const struct ib_mad_hdr *hdr = (const struct ib_mad_hdr *)qp->sa_mad;
	u8 *mtu = &qp->sa_mad[SHCA_MCMEMBER_MTU_AT], ours = shca_port_mtu(qp->port);
	struct shca_mem copy = { .bytes = qp->sa_mad };

	if (ours <= IB_MTU_4096 || packet->hdr.length != IB_MGMT_MAD_SIZE ||
	    shca_mem_copy(&copy, &packet->payload, IB_MGMT_MAD_SIZE))
		return;
	/* The manager's own messages pass unchanged. */
	if (hdr->mgmt_class != IB_MGMT_CLASS_SUBN_ADM ||
	    hdr->attr_id != cpu_to_be16(IB_SA_ATTR_MC_MEMBER_REC) ||
	    sending == !!(hdr->method & IB_MGMT_METHOD_RESP) ||
	    FIELD_GET(SHCA_MCMEMBER_MTU, *mtu) != (sending ? ours : IB_MTU_4096))
		return;
	u8p_replace_bits(mtu, sending ? IB_MTU_4096 : ours, SHCA_MCMEMBER_MTU);
	packet->payload = copy;
}
