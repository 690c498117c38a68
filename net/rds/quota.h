/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A limit that several users share, with the amount that each of them holds. */
#ifndef RDS_QUOTA_H
#define RDS_QUOTA_H

#include <linux/uidgid.h>
#include <linux/xarray.h>

/* A user is refused once it holds 7 times what is still free, so one user gets 7/8 of a limit. */
#define RDS_QUOTA_RATIO		7

/* The user that is charged for what remote hosts cause. */
#define RDS_USER_PEERS		INVALID_UID

/**
 * struct rds_quota - the usage of a shared limit
 * @users: the amount that each user holds, by uid
 * @total: the sum of those amounts
 *
 * The xa_lock of @users guards both fields.
 */
struct rds_quota {
	struct xarray users;
	unsigned long total;
};

#define DEFINE_RDS_QUOTA(name) \
	struct rds_quota name = { XARRAY_INIT(name.users, XA_FLAGS_LOCK_BH) }

static inline void rds_quota_init(struct rds_quota *quota)
{
	xa_init_flags(&quota->users, XA_FLAGS_LOCK_BH);
	quota->total = 0;
}

kuid_t rds_quota_user(const struct user_namespace *ns, kuid_t uid);
int rds_quota_charge(struct rds_quota *quota, kuid_t user, unsigned long amount,
		     unsigned long limit, gfp_t gfp);
void rds_quota_uncharge(struct rds_quota *quota, kuid_t user, unsigned long amount);

#endif
