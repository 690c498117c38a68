/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Users: those who are charged for objects, memory and CPU time. A user spans all adapters. */
#ifndef SHCA_USER_H
#define SHCA_USER_H

#include <linux/mutex.h>
#include <linux/refcount.h>
#include <linux/types.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

struct shca_runqueue;

#define SHCA_PFAULT_WORKERS	8

enum shca_resource {
	SHCA_RES_PD,
	SHCA_RES_AH,
	SHCA_RES_CQ,
	SHCA_RES_SRQ,
	SHCA_RES_XRCD,
	SHCA_RES_QP,
	SHCA_RES_MR,
	SHCA_RES_MW,
	SHCA_RES_MCAST_ATTACH,
	SHCA_RES_MCAST_GROUP,		/* A group of one adapter in which the user has a QP */
	SHCA_RES_MEMORY,	/* In bytes */
	SHCA_NR_RESOURCES
};

enum shca_user_type {
	SHCA_USER_KERNEL,	/* The kernel's consumers */
	SHCA_USER_MAD,	/* QP0 and QP1 */
	SHCA_USER_PROCESS,	/* The real user ID of the calling process */
};

/* One of a user's page fault workers. Under shca_pfault_lock. */
struct shca_pfault_worker {
	struct work_struct work;
	/* Holds a reference while the work is queued or running; else NULL */
	struct shca_user *user;
};

/* A real user ID, or one of the two kernel users. */
struct shca_user {
	enum shca_user_type type;
	uid_t uid;
	/* 1 for each charge and each busy worker; unused for kernel users */
	refcount_t refcount;
	long used[SHCA_NR_RESOURCES];	/* Under shca_usage_lock */
	atomic_t backlog_packets;	/* Packets in the backlogs of its QPs */
	struct shca_runqueue __percpu *runqueues;
	/* QPs that wait for a worker. Under shca_pfault_lock. */
	struct list_head pending_pfaults;
	struct shca_pfault_worker pfault_workers[SHCA_PFAULT_WORKERS];
};

/* What an object was charged, so that it can be refunded. Holds a reference to @user. */
struct shca_charge {
	struct shca_user *user;
	size_t bytes;
	enum shca_resource resource;
};

extern struct mutex shca_users_mutex;
extern struct xarray shca_users;

/* charge.c, for the verbs that allocate objects */
int shca_charge(struct shca_charge *charge, enum shca_user_type type, enum shca_resource resource,
		size_t bytes);
int shca_users_init(void);
void shca_users_cleanup(void);

/* user.c */
long shca_limit(enum shca_resource resource);
bool shca_within_limit(const struct shca_user *user, long own, long all, long limit);
int shca_usage_try_add(struct shca_user *user, enum shca_resource resource, long amount);
void shca_usage_sub(struct shca_user *user, enum shca_resource resource, long amount);
void shca_user_free(struct shca_user *user);
struct shca_user *shca_user_get(struct shca_user *user);
void shca_user_put(struct shca_user *user);
void shca_uncharge(const struct shca_charge *charge);

static inline enum shca_user_type shca_user_type(bool is_user)
{
	return is_user ? SHCA_USER_PROCESS : SHCA_USER_KERNEL;
}

static inline bool shca_user_is_kernel(const struct shca_user *user)
{
	return user->type != SHCA_USER_PROCESS;
}

#endif
