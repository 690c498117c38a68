/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Profiles: the limits and quirks of real adapters, which an adapter takes on when it is added. */
#ifndef SHCA_PROFILE_H
#define SHCA_PROFILE_H

#include <linux/bits.h>
#include <linux/types.h>

/* A quirk is something that a driver refuses, leaves out or makes harder. */
enum shca_quirk {
	/* create_qp refuses UC. */
	SHCA_QUIRK_NO_UC		= BIT(0),
	/* create_qp refuses UD, except for QP1. */
	SHCA_QUIRK_NO_UD		= BIT(1),
	/* No QP can be attached to a multicast group. */
	SHCA_QUIRK_NO_MCAST		= BIT(2),
	/*
	 * modify_qp starts from the state that the last modify or query left, or from
	 * IB_QP_CUR_STATE. If the QP has left that state, only a move to RESET or ERR succeeds.
	 */
	SHCA_QUIRK_CACHED_QP_STATE	= BIT(3),
	/* modify_qp refuses a path MTU above the port's. */
	SHCA_QUIRK_CHECKS_PATH_MTU	= BIT(4),
	/* modify_qp refuses a RoCE path that has no destination MAC. */
	SHCA_QUIRK_NEEDS_DMAC		= BIT(5),

	/* post_send refuses a REG_MR with IB_ACCESS_REMOTE_ATOMIC. */
	SHCA_QUIRK_NO_ATOMIC_REG_MR	= BIT(6),
	/* post_send refuses a kernel consumer's atomics, although atomic_cap offers them. */
	SHCA_QUIRK_NO_KERNEL_ATOMICS	= BIT(7),
	/* masked_atomic_cap offers masked atomics, although post_send refuses them. */
	SHCA_QUIRK_CLAIMS_MASKED_ATOMICS = BIT(8),
	/* REG_MR and LOCAL_INV complete only with IB_SEND_SIGNALED, whatever the QP signals. */
	SHCA_QUIRK_LOCAL_OPS_UNSIGNALED	= BIT(9),

	/* The byte_len of a receive on QP1 leaves out the 40 bytes of the GRH. */
	SHCA_QUIRK_GSI_LEN_NO_GRH	= BIT(10),
	/* A datagram's completion has no network_hdr_type. */
	SHCA_QUIRK_NO_NETWORK_HDR_TYPE	= BIT(11),
	/*
	 * A kernel consumer's completions have no port_num, those of sends no byte_len, and failed
	 * ones only wr_id, status and qp. The other fields hold garbage.
	 */
	SHCA_QUIRK_BARE_COMPLETIONS	= BIT(12),
	/*
	 * A kernel consumer's failed send is reported as flushed if unsignaled sends came just
	 * before it. The oldest of those gets the error.
	 */
	SHCA_QUIRK_ERROR_ON_OLDEST	= BIT(13),
	/* req_notify_cq never reports missed events. It raises an event for them instead. */
	SHCA_QUIRK_NO_MISSED_EVENTS	= BIT(14),
	/* If req_notify_cq reports missed events, it does not arm the CQ. */
	SHCA_QUIRK_MISSED_NOT_ARMED	= BIT(15),
	/* CQs' and QPs' handlers are called in a hard interrupt, 20 us late. */
	SHCA_QUIRK_HARD_IRQ		= BIT(16),
	/* A kernel consumer's addresses come from the DMA API, and are not virtual addresses. */
	SHCA_QUIRK_DMA_API		= BIT(17),
	/* CM messages on InfiniBand pass through an SR-IOV proxy; see cm_proxy.c. */
	SHCA_QUIRK_CM_PROXY		= BIT(18),

	/* After a fatal error, a kernel CQ's handler is called even if the CQ is not armed. */
	SHCA_QUIRK_FATAL_WAKES_CQS	= BIT(19),
	/* After a fatal error, posts fail with -EIO, except those of ib_drain_qp(). */
	SHCA_QUIRK_FATAL_REFUSES_POSTS	= BIT(20),
	/* After a fatal error, a QP completes nothing until its consumer moves it to ERR. */
	SHCA_QUIRK_FATAL_NO_FLUSH	= BIT(21),
};

/* A feature is something that a driver has, and that an adapter with no profile lacks. */
enum shca_feature {
	/* On RoCE: RoCE v1 beside v2. */
	SHCA_FEATURE_ROCE_V1		= BIT(0),
	/* On InfiniBand: IB_DEVICE_UD_IP_CSUM. Only a QP that was created for LSO gets it. */
	SHCA_FEATURE_UD_CSUM		= BIT(1),
	/* On InfiniBand: IBK_UD_TSO, without which no QP can be created for LSO. */
	SHCA_FEATURE_UD_TSO		= BIT(2),
	/* On InfiniBand: the port is an Omni-Path port, with MTUs of 8,192 and 10,240 bytes. */
	SHCA_FEATURE_OPA		= BIT(3),
	/* On InfiniBand: an accelerated IPoIB netdev that has a QP of its own. */
	SHCA_FEATURE_NETDEV_OWN_QP	= BIT(4),
	/* On InfiniBand: an accelerated IPoIB netdev that takes over the traffic of IPoIB's QP. */
	SHCA_FEATURE_NETDEV_CLIENT_QP	= BIT(5),
};

struct shca_profile {
	u32 max_qp_wr;
	u32 max_send_sge;
	u32 max_recv_sge;	/* Of QPs and SRQs */
	u32 max_inline;
	u32 max_rd_atomic;	/* As a responder */
	u32 max_fast_pages;
	u32 page_sizes;		/* A mask of the sizes that a fast MR's pages may have */
	u32 command_us;		/* How long a verb waits for the firmware */
	u32 ah_us;		/* The same for creating an address handle */
	u32 quirks;		/* A mask of enum shca_quirk */
	u32 features;		/* A mask of enum shca_feature */
};

int shca_profile_get(struct shca_profile *profile, bool is_ib);

#endif
