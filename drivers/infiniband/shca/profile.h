/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Profiles: the limits and quirks of real adapters, which an adapter takes on when it is added. */
#ifndef SHCA_PROFILE_H
#define SHCA_PROFILE_H

#include <linux/bits.h>
#include <linux/types.h>

enum shca_quirk {
	/* create_qp refuses UC. */
	SHCA_QUIRK_NO_UC		= BIT(0),
	/* create_qp refuses UD, except for QP1. */
	SHCA_QUIRK_NO_UD		= BIT(1),
	/* The byte_len of a receive on QP1 leaves out the 40 bytes of the GRH. */
	SHCA_QUIRK_GSI_LEN_NO_GRH	= BIT(2),
	/* REG_MR and LOCAL_INV complete only with IB_SEND_SIGNALED, whatever the QP signals. */
	SHCA_QUIRK_LOCAL_OPS_UNSIGNALED	= BIT(3),
	/* post_send refuses a REG_MR with IB_ACCESS_REMOTE_ATOMIC. */
	SHCA_QUIRK_NO_ATOMIC_REG_MR	= BIT(4),
	/*
	 * modify_qp starts from the state that the last modify or query left, or from
	 * IB_QP_CUR_STATE. If the QP has left that state, only a move to RESET or ERR succeeds.
	 */
	SHCA_QUIRK_CACHED_QP_STATE	= BIT(5),
	/* After a fatal error, a kernel CQ's handler is called even if the CQ is not armed. */
	SHCA_QUIRK_FATAL_WAKES_CQS	= BIT(6),
};

struct shca_profile {
	u32 max_qp_wr;
	u32 max_send_sge;
	u32 max_recv_sge;	/* Of QPs and SRQs */
	u32 max_inline;
	u32 max_rd_atomic;	/* As a responder */
	u32 max_fast_pages;
	u32 quirks;		/* A mask of enum shca_quirk */
};

int shca_profile_get(struct shca_profile *profile, bool is_ib);

#endif
