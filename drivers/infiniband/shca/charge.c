// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Charging a new object to its user, and allocating that user on first use.
 *
 * A new user gets run queues and page fault workers, whose handlers call the data path. The
 * data path therefore never calls this file. What it needs of a user, shca_uncharge() included,
 * is in user.c.
 */
#include <linux/cred.h>
#include <linux/slab.h>

#include <compat/compat.h>

#include "pfault.h"
#include "sched.h"
#include "user.h"

/* About what any object takes in ib_core, in ib_uverbs and here. */
#define SHCA_OBJECT_BYTES	512

static struct shca_user *shca_kernel_users[SHCA_USER_PROCESS];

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
