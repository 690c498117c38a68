/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* RDMA and atomic operations. */
#ifndef RDS_OP_H
#define RDS_OP_H

#include <linux/rds.h>
#include <linux/workqueue.h>

#include <compat/compat.h>

#include "pins.h"

struct rds_notifier;
struct rds_sock;

enum rds_op_kind { RDS_OP_READ, RDS_OP_WRITE, RDS_OP_FETCH_ADD, RDS_OP_COMPARE_SWAP };

/**
 * struct rds_op - an RDMA or atomic operation, which goes ahead of its message
 * @kind: which
 * @fence: the message waits until it is done
 * @masked: an atomic's masks make a difference
 * @status: what it ends with if its link closes first; the transport may say
 * @key: the peer's MR
 * @addr: in that
 * @length: bytes that a read or write moves
 * @operand: what an atomic adds or compares with
 * @operand_mask: its mask
 * @swap: what it swaps in
 * @swap_mask: its mask
 * @pins: our memory
 * @notifier: for the socket, or NULL
 * @work: frees it
 */
struct rds_op {
	enum rds_op_kind kind;
	bool fence;
	bool masked;
	u8 status;
	u32 key;
	u64 addr;
	u32 length;
	u64 operand;
	u64 operand_mask;
	u64 swap;
	u64 swap_mask;
	struct rds_pins pins;
	struct rds_notifier *notifier;
	struct work_struct work;
};

void rds_op_complete(struct rds_op *op, u8 status);
struct rds_op *rds_op_alloc_rdma(struct rds_sock *rs, const struct rds_rdma_args *args);
struct rds_op *rds_op_alloc_atomic(struct rds_sock *rs, int type,
				   const struct rds_atomic_args *args);

#endif
