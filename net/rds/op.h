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
 * struct rds_op - an RDMA or atomic operation, which is posted ahead of its message
 * @kind: the operation
 * @fence: the message's SEND is fenced behind the operation (RDS_RDMA_FENCE)
 * @masked: the atomic's masks affect its result, so it needs a masked opcode
 * @status: the RDS_RDMA_* status to report if the link closes before the operation succeeds; the
 *     transport may change it
 * @key: the rkey of the peer's MR
 * @addr: the remote address in that MR
 * @length: the bytes that a read or write transfers
 * @operand: the value that an atomic adds, or compares with
 * @operand_mask: the mask of @operand
 * @swap: the value that a compare-and-swap stores
 * @swap_mask: the mask of @swap
 * @pins: the local memory
 * @notifier: reports the completion to the socket; NULL if the user wants no report
 * @work: unpins the pages and frees the operation, which must be done in process context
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
