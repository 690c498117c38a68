/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The QP parameters that a handshake negotiates. */
#ifndef CM_QP_ATTR_H
#define CM_QP_ATTR_H

#include <rdma/ib_verbs.h>

#include <compat/compat.h>

/**
 * struct cm_qp_params - a connection's QP parameters, as the local QP needs them
 * @remote_guid: the peer's CA GUID
 * @qp_type: type of the local QP
 * @mtu: path MTU
 * @local_qpn: number of the local QP
 * @remote_qpn: number of the peer's QP
 * @sq_psn: first PSN that the local QP sends
 * @rq_psn: first PSN that the local QP expects
 * @data_dlid: DLID for the QP in place of the path's, or 0
 * @pkey: the partition key
 * @takes_bundles: the peer's REQ or REP has said so
 * @may_lower_mtu: the peer's REQ lets our REP lower @mtu
 * @mtu_lowered: our REP must do so
 * @initiator_depth: RDMA reads and atomics that the local QP may have outstanding
 * @responder_resources: RDMA reads and atomics that the local QP serves at once
 * @retry_count: retries after a transport timeout
 * @rnr_retry_count: retries after an RNR NAK
 */
struct cm_qp_params {
	__be64 remote_guid;
	enum ib_qp_type qp_type;
	enum ib_mtu mtu;
	u32 local_qpn;
	u32 remote_qpn;
	u32 sq_psn;
	u32 rq_psn;
	u16 data_dlid;
	u16 pkey;
	bool takes_bundles:1;
	bool may_lower_mtu:1;
	bool mtu_lowered:1;
	u8 initiator_depth;
	u8 responder_resources;
	u8 retry_count;
	u8 rnr_retry_count;
};

#endif
