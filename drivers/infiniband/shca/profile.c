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

static const struct shca_profile shca_own_limits = {
	.max_qp_wr = SHCA_MAX_WR,
	.max_send_sge = SHCA_MAX_SGE,
	.max_recv_sge = SHCA_MAX_SGE,
	.max_inline = SHCA_MAX_INLINE,
	.max_rd_atomic = SHCA_MAX_RD_ATOMIC,
	.max_fast_pages = SHCA_MAX_FAST_PAGES,
};

static const struct shca_profile_row {
	const char *name;
	u8 links;
	bool all_others;	/* Has the restrictions of every row for the same link layer */
	struct shca_profile restrictions;
} shca_profiles[] = {
	{ "none", SHCA_ON_BOTH },
	{ "mlx5", SHCA_ON_BOTH, .restrictions = {
		.max_send_sge = 30,			/* mlx5_ib_query_device() */
		.quirks = SHCA_QUIRK_NO_ATOMIC_REG_MR |	/* set_reg_wr(), on some firmware */
			  SHCA_QUIRK_CACHED_QP_STATE |	/* mlx5_ib_modify_qp() */
			  SHCA_QUIRK_FATAL_WAKES_CQS,	/* mlx5_ib_handle_internal_error() */
	} },
	{ "mlx4", SHCA_ON_BOTH, .restrictions = {
		.max_fast_pages = 511,			/* mlx4_ib_query_device() */
		.quirks = SHCA_QUIRK_CACHED_QP_STATE |	/* _mlx4_ib_modify_qp() */
			  SHCA_QUIRK_FATAL_WAKES_CQS,	/* mlx4_ib_handle_catas_error() */
	} },
	{ "hfi1", SHCA_ON_IB, .restrictions = {
		.max_qp_wr = 16383,			/* hfi1_fill_device_attr() */
		.max_rd_atomic = 16,			/* The same */
		.quirks = SHCA_QUIRK_LOCAL_OPS_UNSIGNALED,	/* rvt_post_one_wr() */
	} },
	{ "irdma", SHCA_ON_ROCE, .restrictions = {
		.max_qp_wr = 4063,			/* irdma_sc_dev_init() */
		.max_send_sge = 13,			/* The same */
		.max_recv_sge = 13,			/* The same */
		.max_inline = 101,			/* The same */
		.max_rd_atomic = 127,			/* icrdma_init_hw() */
		.quirks = SHCA_QUIRK_NO_UC,		/* irdma_validate_qp_attrs() */
	} },
	{ "bnxt_re", SHCA_ON_ROCE, .restrictions = {
		.max_send_sge = 6,			/* bnxt_qplib_get_dev_attr() */
		.max_recv_sge = 6,			/* The same */
		.max_inline = 96,			/* The same */
		.max_rd_atomic = 126,			/* The same */
		.quirks = SHCA_QUIRK_NO_UC,		/* __from_ib_qp_type() */
	} },
	{ "qedr", SHCA_ON_ROCE, .restrictions = {
		.max_send_sge = 4,			/* RDMA_MAX_SGE_PER_SQ_WQE */
		.max_recv_sge = 4,			/* RDMA_MAX_SGE_PER_RQ_WQE */
		.max_inline = 256,			/* ROCE_REQ_MAX_INLINE_DATA_SIZE */
		.quirks = SHCA_QUIRK_NO_UC |		/* qedr_check_qp_attrs() */
			  SHCA_QUIRK_NO_UD |		/* The same */
			  SHCA_QUIRK_GSI_LEN_NO_GRH,	/* qedr_gsi_poll_cq() */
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
			shca_profile_restrict(profile, &row->restrictions);
	return 0;
}
