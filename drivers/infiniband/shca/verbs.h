/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Each verbs file's table of operations, which device.c installs, and the few functions that
 * those files share.
 */
#ifndef SHCA_VERBS_H
#define SHCA_VERBS_H

#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

struct shca_qp;
struct shca_rq;

extern const struct ib_device_ops shca_ah_ops;
extern const struct ib_device_ops shca_cq_ops;
extern const struct ib_device_ops shca_fault_ops;
extern const struct ib_device_ops shca_mcast_ops;
extern const struct ib_device_ops shca_mmap_ops;
extern const struct ib_device_ops shca_mr_ops;
extern const struct ib_device_ops shca_mw_ops;
extern const struct ib_device_ops shca_netdev_ops;
extern const struct ib_device_ops shca_prefetch_ops;
extern const struct ib_device_ops shca_qp_attr_ops;
extern const struct ib_device_ops shca_qp_ops;
extern const struct ib_device_ops shca_query_ops;
extern const struct ib_device_ops shca_rq_ops;
extern const struct ib_device_ops shca_sq_ops;
extern const struct ib_device_ops shca_srq_ops;
extern const struct ib_device_ops shca_stats_ops;
extern const struct ib_device_ops shca_xrcd_ops;
extern const struct uapi_definition shca_mcast_uapi[];

/* post.c */
int shca_rq_post(struct shca_rq *rq, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad,
		 bool *doorbell);

/* qp.c */
void shca_qp_get_cap(const struct shca_qp *qp, struct ib_qp_cap *cap);
void shca_qp_reset(struct shca_qp *qp);

#endif
