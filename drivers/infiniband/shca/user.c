// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Each user's share of objects and memory, and a user's reference count. charge.c allocates
 * users.
 *
 * For each resource, all processes share a pool of twice the limit, and a user may hold no more
 * than it leaves free in that pool. So the first user can get the limit, a second one half of
 * it, and so on. The two kernel users are outside the pool: each can get the limit, whatever
 * processes hold.
 */
#include <linux/mm.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include <compat/compat.h>

#include "sched.h"
#include "user.h"

/* Guards shca_users, and the last put of a user. */
DEFINE_MUTEX(shca_users_mutex);
DEFINE_XARRAY(shca_users);	/* By user ID */

static DEFINE_SPINLOCK(shca_usage_lock);
static long shca_pool_used[SHCA_NR_RESOURCES];

/* The most that one user may hold. No limit is below rxe's. */
long shca_limit(enum shca_resource resource)
{
	switch (resource) {
	case SHCA_RES_MEMORY:
		return totalram_pages() * PAGE_SIZE / 8 * 3;
	case SHCA_RES_MCAST_GROUP:
		return SZ_16K;
	case SHCA_RES_MW:
	case SHCA_RES_MCAST_ATTACH:
		return SZ_512K;
	default:
		return SZ_1M;
	}
}

/* Whether @user may hold @own of a resource, if all processes together then hold @all. */
bool shca_within_limit(const struct shca_user *user, long own, long all, long limit)
{
	return own <= (shca_user_is_kernel(user) ? limit : 2 * limit - all);
}

static void shca_usage_add(struct shca_user *user, enum shca_resource resource, long amount)
{
	lockdep_assert_held(&shca_usage_lock);
	user->used[resource] += amount;
	if (!shca_user_is_kernel(user))
		shca_pool_used[resource] += amount;
}

/* Add to a user's usage, or return -ENOMEM if that exceeds its share. Any context may call this. */
int shca_usage_try_add(struct shca_user *user, enum shca_resource resource, long amount)
{
	long limit = shca_limit(resource);
	unsigned long flags;
	bool allowed;

	/* Kernel consumers have no memory limit, since the administrator sizes their queues. */
	if (resource == SHCA_RES_MEMORY && shca_user_is_kernel(user))
		limit = LONG_MAX;
	spin_lock_irqsave(&shca_usage_lock, flags);
	allowed = shca_within_limit(user, user->used[resource] + amount,
				    shca_pool_used[resource] + amount, limit);
	if (allowed)
		shca_usage_add(user, resource, amount);
	spin_unlock_irqrestore(&shca_usage_lock, flags);
	return allowed ? 0 : -ENOMEM;
}

void shca_usage_sub(struct shca_user *user, enum shca_resource resource, long amount)
{
	unsigned long flags;

	spin_lock_irqsave(&shca_usage_lock, flags);
	shca_usage_add(user, resource, -amount);
	spin_unlock_irqrestore(&shca_usage_lock, flags);
}

void shca_user_free(struct shca_user *user)
{
	if (!user)
		return;
	shca_runqueues_free(user->runqueues);
	kfree(user);
}

/* The kernel's users last as long as the module. */
struct shca_user *shca_user_get(struct shca_user *user)
{
	if (!shca_user_is_kernel(user))
		refcount_inc(&user->refcount);
	return user;
}

/* Drop a reference. May sleep, except for a kernel user. */
void shca_user_put(struct shca_user *user)
{
	if (shca_user_is_kernel(user) ||
	    !refcount_dec_and_mutex_lock(&user->refcount, &shca_users_mutex))
		return;
	xa_erase(&shca_users, user->uid);
	mutex_unlock(&shca_users_mutex);
	shca_user_free(user);
}

void shca_uncharge(const struct shca_charge *charge)
{
	shca_usage_sub(charge->user, SHCA_RES_MEMORY, charge->bytes);
	shca_usage_sub(charge->user, charge->resource, 1);
	shca_user_put(charge->user);
}
