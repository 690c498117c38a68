// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Each user's share of objects and memory.
 *
 * Processes draw on a pool of twice the limit, and a user may hold as much as it leaves free.
 * So one user alone gets the limit, a second gets half of that, and so on. The kernel's
 * consumers draw on no pool: they get the limit whatever processes hold.
 */
#include <linux/cred.h>

#include "shca.h"

/* About what any object takes in ib_core, in ib_uverbs and here. */
#define SHCA_OBJECT_BYTES	512

static DEFINE_MUTEX(shca_users_mutex);
static DEFINE_XARRAY(shca_users);	/* By user ID, under the mutex */
static struct shca_user *shca_kernel_users[SHCA_USER_PROCESS];

static DEFINE_SPINLOCK(shca_usage_lock);
static long shca_pool_used[SHCA_NR_RESOURCES];

/* None is below rxe's. */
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

/* Whether @user may hold @own, if all processes then hold @all. */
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

int shca_usage_try_add(struct shca_user *user, enum shca_resource resource, long amount)
{
	long limit = shca_limit(resource);
	unsigned long flags;
	bool allowed;

	/* The kernel's queues are as large as the administrator has made them. */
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

static struct shca_user *shca_user_alloc(enum shca_user_type type, uid_t uid)
{
	struct shca_user *user __free(kfree) = kzalloc(sizeof(*user), GFP_KERNEL);

	if (!user)
		return NULL;
	user->type = type;
	user->uid = uid;
	refcount_set(&user->refcount, 1);
	shca_pfault_init_user(user);
	user->runqueues = shca_runqueues_alloc();
	return user->runqueues ? no_free_ptr(user) : NULL;
}

static void shca_user_free(struct shca_user *user)
{
	if (!user)
		return;
	shca_runqueues_free(user->runqueues);
	kfree(user);
}

static struct shca_user *shca_user_get_current(void)
{
	uid_t uid = from_kuid(&init_user_ns, current_uid());
	struct shca_user *user;

	guard(mutex)(&shca_users_mutex);
	user = xa_load(&shca_users, uid);
	if (user)
		return shca_user_get(user);
	user = shca_user_alloc(SHCA_USER_PROCESS, uid);
	if (user && !xa_insert(&shca_users, uid, user, GFP_KERNEL))
		return user;
	shca_user_free(user);
	return NULL;
}

/* The kernel's users last as long as the module. */
struct shca_user *shca_user_get(struct shca_user *user)
{
	if (!shca_user_is_kernel(user))
		refcount_inc(&user->refcount);
	return user;
}

void shca_user_put(struct shca_user *user)
{
	if (shca_user_is_kernel(user) ||
	    !refcount_dec_and_mutex_lock(&user->refcount, &shca_users_mutex))
		return;
	xa_erase(&shca_users, user->uid);
	mutex_unlock(&shca_users_mutex);
	shca_user_free(user);
}

/**
 * shca_charge() - Charge for one object
 * @charge: what shca_uncharge() will need
 * @type: who pays
 * @resource: the kind of object, or SHCA_RES_MEMORY if it is not counted
 * @bytes: the memory that it takes beyond SHCA_OBJECT_BYTES
 *
 * Context: This and shca_uncharge() sleep only for SHCA_USER_PROCESS.
 * Return: 0, or -ENOMEM if the payer has used up its share.
 */
int shca_charge(struct shca_charge *charge, enum shca_user_type type, enum shca_resource resource,
		size_t bytes)
{
	struct shca_user *user;

	user = type == SHCA_USER_PROCESS ? shca_user_get_current() : shca_kernel_users[type];
	if (!user)
		return -ENOMEM;
	*charge = (struct shca_charge) { user, SHCA_OBJECT_BYTES + bytes, resource };
	if (shca_usage_try_add(user, resource, 1))
		goto put;
	if (!shca_usage_try_add(user, SHCA_RES_MEMORY, charge->bytes))
		return 0;
	shca_usage_sub(user, resource, 1);
put:
	shca_user_put(user);
	return -ENOMEM;
}

void shca_uncharge(const struct shca_charge *charge)
{
	shca_usage_sub(charge->user, SHCA_RES_MEMORY, charge->bytes);
	shca_usage_sub(charge->user, charge->resource, 1);
	shca_user_put(charge->user);
}

int shca_users_init(void)
{
	int type;

	for (type = 0; type < ARRAY_SIZE(shca_kernel_users); type++) {
		shca_kernel_users[type] = shca_user_alloc(type, 0);
		if (!shca_kernel_users[type]) {
			shca_users_cleanup();
			return -ENOMEM;
		}
	}
	return 0;
}

void shca_users_cleanup(void)
{
	int type;

	for (type = 0; type < ARRAY_SIZE(shca_kernel_users); type++)
		shca_user_free(shca_kernel_users[type]);
}
