/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A QP's page fault on an on-demand MR. */
#ifndef SHCA_PFAULT_H
#define SHCA_PFAULT_H

#include <linux/list.h>
#include <linux/skbuff.h>

struct shca_qp;
struct shca_region;
struct shca_tx;
struct shca_user;

/* The bytes of an on-demand MR to fault in. The page at @addr, a virtual address, is absent. */
struct shca_pfault_range {
	struct shca_region *mr;
	u64 addr;
	u32 length;
	bool write;
};

enum shca_pfault_state { SHCA_PFAULT_IDLE, SHCA_PFAULT_PENDING, SHCA_PFAULT_FAILED };

/*
 * Under the QP's lock, but while a fault is pending, shca_pfault_lock guards all except @backlog.
 */
struct shca_pfault {
	enum shca_pfault_state state;
	struct list_head node;	/* In pending_pfaults of the MR's user, or in a worker's list */
	struct shca_pfault_range range;
	struct sk_buff_head backlog;	/* Received packets that wait for the page, in order */
};

bool shca_pfault_schedule(struct shca_qp *qp, const struct shca_pfault_range *range);
void shca_pfault_end_pass(const struct shca_tx *tx);
void shca_pfault_reset(struct shca_qp *qp);
void shca_pfault_cancel(struct shca_region *mr);
void shca_pfault_init_qp(struct shca_qp *qp);
void shca_pfault_init_user(struct shca_user *user);
int shca_pfault_init(void);
void shca_pfault_cleanup(void);

#endif
