// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Limits that users share. A user's allowance shrinks as the resource runs out, so the user who
 * holds most is refused first, and some is left for a user who holds little.
 */
#include <linux/user_namespace.h>

#include <compat/namespace.h>

#include "quota.h"

/*
 * Returns the user to charge for @uid in @ns. Everything inside an unprivileged user's namespaces
 * is charged to that user, so that creating namespaces gains nothing.
 */
kuid_t rds_quota_user(const struct user_namespace *ns, kuid_t uid)
{
	for (; ns->parent; ns = ns->parent)
		if (!uid_eq(ns->owner, GLOBAL_ROOT_UID))
			uid = ns->owner;
	return uid;
}

static bool rds_quota_allows(const struct rds_quota *quota, unsigned long held,
			     unsigned long amount, unsigned long limit)
{
	unsigned long available = limit - min(limit, quota->total);

	return amount <= available && held / RDS_QUOTA_RATIO < available;
}

/* The user already has an entry, so the store allocates nothing. */
static void rds_quota_set(struct rds_quota *quota, kuid_t user, unsigned long held)
{
	__xa_store(&quota->users, __kuid_val(user), held ? xa_mk_value(held) : NULL, GFP_NOWAIT);
}

/**
 * rds_quota_charge() - charge a user for part of a shared limit
 * @quota: the usage so far
 * @user: the user to charge
 * @amount: the amount to add
 * @limit: the most that all users together may hold
 * @gfp: for the entry of a user who holds nothing yet
 *
 * Context: process or softirq context; sleeps only if @gfp allows it.
 * Return: 0; -EDQUOT if the user's share or @limit would be exceeded; or -ENOMEM.
 */
int rds_quota_charge(struct rds_quota *quota, kuid_t user, unsigned long amount,
		     unsigned long limit, gfp_t gfp)
{
	unsigned long held;
	void *entry;
	int err;

	if (!amount)
		return 0;
	xa_lock_bh(&quota->users);
	entry = __xa_cmpxchg(&quota->users, __kuid_val(user), NULL, xa_mk_value(0), gfp);
	err = xa_err(entry);
	if (!err) {
		held = xa_to_value(entry);
		if (rds_quota_allows(quota, held, amount, limit)) {
			held += amount;
			quota->total += amount;
		} else {
			err = -EDQUOT;
		}
		rds_quota_set(quota, user, held);
	}
	xa_unlock_bh(&quota->users);
	return err;
}
EXPORT_SYMBOL_NS_GPL(rds_quota_charge, HAWSER_NS);

void rds_quota_uncharge(struct rds_quota *quota, kuid_t user, unsigned long amount)
{
	if (!amount)
		return;
	xa_lock_bh(&quota->users);
	rds_quota_set(quota, user, xa_to_value(xa_load(&quota->users, __kuid_val(user))) - amount);
	quota->total -= amount;
	xa_unlock_bh(&quota->users);
}
EXPORT_SYMBOL_NS_GPL(rds_quota_uncharge, HAWSER_NS);
