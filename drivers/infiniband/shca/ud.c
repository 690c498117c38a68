// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Receiving on a UD QP, which includes QP0 and QP1. Any host may send to a UD QP, so a bad packet
 * is only counted and dropped. Only a bad receive, which is the consumer's fault, moves the QP to
 * ERR. The QP's lock is held throughout.
 */
#include <rdma/ib_mad.h>

#include "cm_proxy.h"
#include "device.h"
#include "mem.h"
#include "mmap.h"
#include "netdev.h"
#include "offload.h"
#include "opa_sa.h"
#include "packet.h"
#include "path.h"
#include "qp.h"
#include "resp.h"
#include "rq.h"
#include "wire.h"

/*
 * A RoCE packet has no SL. In that field of a process's completion, ConnectX reports the packet's
 * type, and UCX relies on it to find the address in the GRH. mlx5_ib hides it from the kernel.
 */
#define SHCA_SL_ROCE_V1		0x0
#define SHCA_SL_IPV6		0x1
#define SHCA_SL_IPV4		0x2
#define SHCA_SL_UDP		0x8

static u8 shca_path_packet_type(const struct shca_path *path)
{
	if (path->roce_v1)
		return SHCA_SL_ROCE_V1;
	return SHCA_SL_UDP | (shca_path_is_ipv4(path) ? SHCA_SL_IPV4 : SHCA_SL_IPV6);
}

static enum rdma_network_type shca_path_network(const struct shca_path *path)
{
	if (path->roce_v1)
		return RDMA_NETWORK_ROCE_V1;
	return shca_path_is_ipv4(path) ? RDMA_NETWORK_IPV4 : RDMA_NETWORK_IPV6;
}

static void shca_ud_fill_wc(const struct shca_qp *qp, const struct shca_packet *packet,
			    struct ib_wc *wc)
{
	const struct shca_path *path = &packet->path;
	const struct shca_port *port = qp->port;

	wc->byte_len = SHCA_GRH_SIZE + packet->hdr.length;
	wc->src_qp = packet->hdr.src_qpn;
	wc->sl = path->sl;
	wc->wc_flags = path->global ? IB_WC_GRH : 0;
	if (port->dev->is_ib) {
		wc->slid = path->slid;
		wc->dlid_path_bits = path->dlid & (BIT(READ_ONCE(port->lmc)) - 1);
		return;
	}
	if (qp->buf->is_user)
		wc->sl = shca_path_packet_type(path);
	if (!shca_has_quirk(port->dev, SHCA_QUIRK_NO_NETWORK_HDR_TYPE)) {
		wc->wc_flags |= IB_WC_WITH_NETWORK_HDR_TYPE;
		wc->network_hdr_type = shca_path_network(path);
	}
	if (path->vlan != SHCA_NO_VLAN) {
		wc->wc_flags |= IB_WC_WITH_VLAN;
		wc->vlan_id = path->vlan;
	}
}

/* The first 40 bytes of a receive are reserved for the GRH, whether or not the packet has one. */
static bool shca_ud_copy_to_recv(struct shca_qp *qp, struct shca_packet *packet)
{
	struct shca_mem to = shca_recv_mem(qp, 0);
	u8 grh[SHCA_GRH_SIZE] __aligned(8);
	struct shca_mem from = { .bytes = grh };
	enum shca_copy_result result;

	if (packet->path.global) {
		qp->dev->link->build_grh(packet, grh);
		result = shca_mem_copy(&to, &from, sizeof(grh));
		packet->page_fault = result == SHCA_COPY_PAGE_FAULT;
		if (result)
			return false;
	}
	to.offset = SHCA_GRH_SIZE;
	return shca_packet_copy_payload(packet, &to);
}

static enum shca_counter shca_ud_check(struct shca_qp *qp, const struct shca_hdr *hdr)
{
	if (qp->ib->qp_type == IB_QPT_SMI) {
		if (hdr->length != IB_MGMT_MAD_SIZE)
			return SHCA_BAD_LENGTH;
	} else if (hdr->qkey != qp->attr.qkey) {
		return SHCA_BAD_QKEY;
	}
	return shca_recv_fetch(qp) ? SHCA_OK : SHCA_NO_RECEIVE;
}

static void shca_ud_receive(struct shca_qp *qp, struct shca_packet *packet, u16 pkey_index)
{
	enum shca_counter reason = shca_ud_check(qp, &packet->hdr);
	struct ib_wc wc = { .pkey_index = pkey_index };
	enum ib_wc_status status;

	if (reason) {
		shca_qp_count_reason(qp, reason);
		return;
	}
	status = shca_recv_check(qp, SHCA_GRH_SIZE + packet->hdr.length);
	if (status == IB_WC_LOC_LEN_ERR) {
		/* Keep the receive for the next datagram. */
		shca_qp_count_reason(qp, SHCA_SHORT_RECEIVE);
	} else if (status || !shca_ud_copy_to_recv(qp, packet)) {
		if (packet->page_fault)
			return;
		shca_qp_count_reason(qp, SHCA_BAD_RECEIVE);
		shca_qp_apply(qp, SHCA_IN_FATAL_ERROR);
		shca_recv_fail(qp, status ?: IB_WC_LOC_PROT_ERR);
	} else {
		shca_ud_fill_wc(qp, packet, &wc);
		if (shca_has_quirk(qp->dev, SHCA_QUIRK_GSI_LEN_NO_GRH) && shca_qp_is_special(qp))
			wc.byte_len -= SHCA_GRH_SIZE;
		if (qp->offload_frame && shca_offload_rx_csum_ok(qp, packet))
			wc.wc_flags |= IB_WC_IP_CSUM_OK;
		shca_recv_complete(qp, &wc, &packet->hdr);
	}
}

void shca_ud_rx(struct shca_qp *qp, struct shca_packet *packet, u16 pkey_index)
{
	if (unlikely(qp->netdev) && shca_netdev_rx(qp->netdev, packet))
		return;
	if (unlikely(qp->sa_mad))
		shca_opa_sa_translate(qp, packet, false);
	if (unlikely(qp->cm_proxy) && !shca_cm_proxy_rx(qp->cm_proxy, packet, qp->port->guid))
		shca_qp_count_reason(qp, SHCA_PROXY_DROPPED);
	else
		shca_ud_receive(qp, packet, pkey_index);
}
