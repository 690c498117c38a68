/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A connection's QP parameters. */
#ifndef CM_QP_ATTR_H
#define CM_QP_ATTR_H

#include <rdma/ib_verbs.h>

#include <compat/compat.h>

/* What the two ends have agreed, from our side, for ib_cm_init_qp_attr(). */
struct cm_qp_params {
	__be64 remote_guid;
	enum ib_qp_type qp_type;
	enum ib_mtu mtu;
	u32 local_qpn;
	u32 remote_qpn;
	u32 sq_psn;
	u32 rq_psn;
	u16 data_dlid;		/* replaces the path's DLID for the QP, unless 0 */
	u16 pkey;
	u8 initiator_depth;
	u8 responder_resources;
	u8 retry_count;
	u8 rnr_retry_count;
};

#endif
