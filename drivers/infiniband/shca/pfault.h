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

/* Bytes of an on-demand MR, by their address in its process. The first one's page is absent. */
struct shca_pfault_range {
	struct shca_region *mr;
	u64 addr;
	u32 length;
	bool write;
};

enum shca_pfault_state { SHCA_PFAULT_IDLE, SHCA_PFAULT_PENDING, SHCA_PFAULT_FAILED };

/* See pfault.c. While the QP is waiting, all but its parked packets are under that file's lock. */
struct shca_pfault {
	enum shca_pfault_state state;
	struct list_head node;
	struct shca_pfault_range range;
	struct sk_buff_head backlog;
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
