/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the send and receive sides both need to handle work completions. */
#ifndef RDS_RDMA_WC_H
#define RDS_RDMA_WC_H

#include <rdma/ib_verbs.h>

#include <compat/compat.h>

#include "uapi/rds_reasons.h"

/**
 * struct rds_ack_state - what the receives of one poll mean for the send side
 * @rx_seq: the sequence number of the last message received, or 0
 * @ack_required: at least one of the messages asked for an ACK
 * @peer_ack: the highest ack field in the received headers
 */
struct rds_ack_state {
	u64 rx_seq;
	bool ack_required;
	u64 peer_ack;
};

/* A receive's wr_id is a pointer, which is even. A send's wr_id has its low bit set. */
static inline bool rds_wc_is_send(const struct ib_wc *wc)
{
	return wc->wr_id & 1;
}

static inline enum rds_reason rds_wc_reason(const struct ib_wc *wc)
{
	switch (wc->status) {
	case IB_WC_RETRY_EXC_ERR:
	case IB_WC_RNR_RETRY_EXC_ERR:
		return RDS_WHY_SEND_TIMEOUT;
	case IB_WC_REM_ACCESS_ERR:
		return RDS_WHY_REMOTE_ACCESS;
	case IB_WC_LOC_LEN_ERR:
		return RDS_WHY_BAD_FRAGMENT;
	default:
		return RDS_WHY_BROKEN;
	}
}

#endif
