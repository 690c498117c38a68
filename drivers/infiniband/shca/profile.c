// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The table of profiles, and the module parameter that picks one.
 *
 * Each row comes from reading a driver of Linux 7.3, and cites its functions. A row leaves out a
 * limit that only the adapter's firmware knows, or that is above our own.
 */
#include <linux/moduleparam.h>

#include "device.h"
#include "profile.h"

#define SHCA_ON_IB	BIT(0)
#define SHCA_ON_ROCE	BIT(1)
#define SHCA_ON_BOTH	(SHCA_ON_IB | SHCA_ON_ROCE)

/* No driver says how long its firmware takes, so this is our own guess. */
#define SHCA_COMMAND_US	200

static const struct shca_profile shca_own_limits = {
	.max_qp_wr = SHCA_MAX_WR,
	.max_send_sge = SHCA_MAX_SGE,
	.max_recv_sge = SHCA_MAX_SGE,
	.max_inline = SHCA_MAX_INLINE,
	.max_rd_atomic = SHCA_MAX_RD_ATOMIC,
	.max_fast_pages = SHCA_MAX_FAST_PAGES,
	.page_sizes = GENMASK(30, 12),
};

static const struct shca_profile_row {
	const char *name;
	u8 links;
	bool all_others;	/* Has the restrictions of every row for the same link layer */
	struct shca_profile traits;
} shca_profiles[] = {
	{ "none", SHCA_ON_BOTH },
	{ "mlx5", SHCA_ON_BOTH, .traits = {
		.max_send_sge = 30,				/* mlx5_ib_query_device() */
		.command_us = SHCA_COMMAND_US,
		.quirks = SHCA_QUIRK_DMA_API |			/* ib_register_device() */
			  SHCA_QUIRK_CACHED_QP_STATE |		/* mlx5_ib_modify_qp() */
			  SHCA_QUIRK_NO_ATOMIC_REG_MR |		/* set_reg_wr(), some firmware */
			  SHCA_QUIRK_NO_KERNEL_ATOMICS |	/* handle_qpt_rc() */
			  SHCA_QUIRK_BARE_COMPLETIONS |		/* mlx5_poll_one() */
			  SHCA_QUIRK_NO_MISSED_EVENTS |		/* mlx5_ib_arm_cq() */
			  SHCA_QUIRK_HARD_IRQ |			/* mlx5_ib_cq_comp() */
			  SHCA_QUIRK_FATAL_WAKES_CQS |	/* mlx5_ib_handle_internal_error() */
			  SHCA_QUIRK_FATAL_REFUSES_POSTS,	/* mlx5_ib_post_send() */
		.features = SHCA_FEATURE_ROCE_V1 |		/* get_core_cap_flags() */
			    /* mlx5_ib_query_device(), with no ipoib_basic_offloads */
			    SHCA_FEATURE_UD_CSUM |
			    SHCA_FEATURE_NETDEV_OWN_QP,		/* mlx5_ib_rn_get_params() */
	} },
	{ "mlx4", SHCA_ON_BOTH, .traits = {
		.max_fast_pages = 511,				/* mlx4_ib_query_device() */
		.command_us = SHCA_COMMAND_US,
		.quirks = SHCA_QUIRK_DMA_API |			/* ib_register_device() */
			  SHCA_QUIRK_CACHED_QP_STATE |		/* _mlx4_ib_modify_qp() */
			  SHCA_QUIRK_NO_NETWORK_HDR_TYPE |	/* mlx4_ib_poll_one() */
			  SHCA_QUIRK_BARE_COMPLETIONS |		/* The same */
			  SHCA_QUIRK_NO_MISSED_EVENTS |		/* mlx4_ib_arm_cq() */
			  SHCA_QUIRK_HARD_IRQ |			/* mlx4_ib_cq_comp() */
			  SHCA_QUIRK_CM_PROXY |			/* mlx4_ib_demux_cm_handler() */
			  SHCA_QUIRK_FATAL_WAKES_CQS |		/* mlx4_ib_handle_catas_error() */
			  SHCA_QUIRK_FATAL_REFUSES_POSTS,	/* _mlx4_ib_post_send() */
		.features = SHCA_FEATURE_ROCE_V1 |		/* mlx4_port_immutable() */
			    SHCA_FEATURE_UD_CSUM |		/* mlx4_ib_query_device() */
			    SHCA_FEATURE_UD_TSO,		/* The same */
	} },
	{ "hfi1", SHCA_ON_IB, .traits = {
		.max_qp_wr = 16383,				/* hfi1_fill_device_attr() */
		.max_rd_atomic = 16,				/* The same */
		.page_sizes = PAGE_SIZE,			/* The same */
		.quirks = SHCA_QUIRK_LOCAL_OPS_UNSIGNALED,	/* rvt_post_one_wr() */
		.features = SHCA_FEATURE_OPA |			/* hfi1_register_ib_device() */
			    SHCA_FEATURE_NETDEV_CLIENT_QP,	/* hfi1_ipoib_rn_get_params() */
	} },
	{ "irdma", SHCA_ON_ROCE, .traits = {
		.max_qp_wr = 4063,				/* irdma_sc_dev_init() */
		.max_send_sge = 13,				/* The same */
		.max_recv_sge = 13,				/* The same */
		.max_inline = 101,				/* The same */
		.max_rd_atomic = 127,				/* icrdma_init_hw() */
		.page_sizes = SZ_4K | SZ_2M | SZ_1G,		/* The same */
		.command_us = SHCA_COMMAND_US,
		.ah_us = 1000,			/* irdma_create_hw_ah(), in Linux 6.12 */
		.quirks = SHCA_QUIRK_DMA_API |			/* ib_register_device() */
			  SHCA_QUIRK_NO_UC |			/* irdma_validate_qp_attrs() */
			  SHCA_QUIRK_NEEDS_DMAC |		/* irdma_add_arp() */
			  SHCA_QUIRK_CLAIMS_MASKED_ATOMICS |	/* irdma_query_device() */
			  SHCA_QUIRK_ERROR_ON_OLDEST |		/* irdma_uk_cq_poll_cmpl() */
			  SHCA_QUIRK_FATAL_NO_FLUSH,		/* irdma_handle_cqp_op() */
	} },
	{ "bnxt_re", SHCA_ON_ROCE, .traits = {
		.max_send_sge = 6,				/* bnxt_qplib_get_dev_attr() */
		.max_recv_sge = 6,				/* The same */
		.max_inline = 96,				/* The same */
		.max_rd_atomic = 126,				/* The same */
		.command_us = SHCA_COMMAND_US,
		.ah_us = SHCA_COMMAND_US,			/* __block_for_resp() */
		.quirks = SHCA_QUIRK_DMA_API |			/* ib_register_device() */
			  SHCA_QUIRK_NO_UC |			/* __from_ib_qp_type() */
			  SHCA_QUIRK_NO_MCAST |			/* bnxt_re_dev_ops */
			  SHCA_QUIRK_CHECKS_PATH_MTU |		/* bnxt_re_modify_qp() */
			  SHCA_QUIRK_CLAIMS_MASKED_ATOMICS |	/* bnxt_re_query_device() */
			  SHCA_QUIRK_MISSED_NOT_ARMED |		/* bnxt_re_req_notify_cq() */
			  SHCA_QUIRK_FATAL_NO_FLUSH,		/* bnxt_re_dev_stop() */
		.features = SHCA_FEATURE_ROCE_V1,		/* bnxt_re_get_port_immutable() */
	} },
	{ "qedr", SHCA_ON_ROCE, .traits = {
		.max_send_sge = 4,				/* RDMA_MAX_SGE_PER_SQ_WQE */
		.max_recv_sge = 4,				/* RDMA_MAX_SGE_PER_RQ_WQE */
		.max_inline = 256,			/* ROCE_REQ_MAX_INLINE_DATA_SIZE */
		.command_us = SHCA_COMMAND_US,
		.quirks = SHCA_QUIRK_DMA_API |			/* ib_register_device() */
			  SHCA_QUIRK_NO_UC |			/* qedr_check_qp_attrs() */
			  SHCA_QUIRK_NO_UD |			/* The same */
			  SHCA_QUIRK_NO_MCAST |			/* qedr_dev_ops */
			  SHCA_QUIRK_GSI_LEN_NO_GRH |		/* qedr_gsi_poll_cq() */
			  SHCA_QUIRK_NO_NETWORK_HDR_TYPE |	/* The same */
			  SHCA_QUIRK_NO_MISSED_EVENTS |		/* qedr_arm_cq() */
			  SHCA_QUIRK_HARD_IRQ |			/* qedr_irq_handler() */
			  SHCA_QUIRK_FATAL_NO_FLUSH,		/* qedr_remove() */
		.features = SHCA_FEATURE_ROCE_V1,		/* qedr_roce_port_immutable() */
	} },
	{ "strict", SHCA_ON_BOTH, .all_others = true },
};

#define shca_for_each_profile(row) \
	for (row = shca_profiles; row < shca_profiles + ARRAY_SIZE(shca_profiles); row++)

static const struct shca_profile_row *shca_chosen_row = shca_profiles;

static int shca_profile_param_set(const char *value, const struct kernel_param *param)
{
	const struct shca_profile_row *row;

	shca_for_each_profile(row) {
		if (sysfs_streq(value, row->name)) {
			WRITE_ONCE(shca_chosen_row, row);
			return 0;
		}
	}
	return -EINVAL;
}

static int shca_profile_param_get(char *buffer, const struct kernel_param *param)
{
	return sysfs_emit(buffer, "%s\n", READ_ONCE(shca_chosen_row)->name);
}

module_param_call(profile, shca_profile_param_set, shca_profile_param_get, NULL, 0644);
MODULE_PARM_DESC(profile,
		 "What new adapters imitate: none, mlx5, mlx4, hfi1, irdma, bnxt_re, qedr or strict");

static void shca_profile_restrict(struct shca_profile *profile, const struct shca_profile *by)
{
	profile->max_qp_wr = min_not_zero(profile->max_qp_wr, by->max_qp_wr);
	profile->max_send_sge = min_not_zero(profile->max_send_sge, by->max_send_sge);
	profile->max_recv_sge = min_not_zero(profile->max_recv_sge, by->max_recv_sge);
	profile->max_inline = min_not_zero(profile->max_inline, by->max_inline);
	profile->max_rd_atomic = min_not_zero(profile->max_rd_atomic, by->max_rd_atomic);
	profile->max_fast_pages = min_not_zero(profile->max_fast_pages, by->max_fast_pages);
	profile->page_sizes &= by->page_sizes ?: U32_MAX;
	profile->command_us = max(profile->command_us, by->command_us);
	profile->ah_us = max(profile->ah_us, by->ah_us);
	profile->quirks |= by->quirks;
}

/* Fill in the profile of a new adapter. Fails if the chosen driver lacks its link layer. */
int shca_profile_get(struct shca_profile *profile, bool is_ib)
{
	const struct shca_profile_row *chosen = READ_ONCE(shca_chosen_row), *row;
	u8 link = is_ib ? SHCA_ON_IB : SHCA_ON_ROCE;

	if (!(chosen->links & link)) {
		pr_err("rdma_shca: the profile %s is only for %s\n", chosen->name,
		       is_ib ? "shca_roce" : "shca_ib");
		return -EPROTONOSUPPORT;
	}
	*profile = shca_own_limits;
	shca_for_each_profile(row)
		if (row == chosen || (chosen->all_others && row->links & link))
			shca_profile_restrict(profile, &row->traits);
	/* No feature is common to all the rows of a link layer, so "strict" has none. */
	profile->features = chosen->traits.features &
			    (is_ib ? ~SHCA_FEATURE_ROCE_V1 : SHCA_FEATURE_ROCE_V1);
	return 0;
}
