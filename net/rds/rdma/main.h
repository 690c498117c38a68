/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The transport's operations and settings. */
#ifndef RDS_RDMA_MAIN_H
#define RDS_RDMA_MAIN_H

#include <compat/compat.h>

#include "../transport.h"

/* The two sizes of MR, which have separate pools and limits. */
enum rds_pool { RDS_POOL_8K, RDS_POOL_1M, RDS_NR_POOLS };

/* The sysctls of net.rds.ib and the module's parameters. A negative parameter means the maximum. */
struct rds_rdma_settings {
	unsigned long max_send_wr;
	unsigned long max_recv_wr;
	unsigned long max_unsignaled_wr;
	unsigned long max_recv_allocation;
	int flow_control;
	int retry_count;
	int pool_size[RDS_NR_POOLS];
};

extern struct rds_rdma_settings rds_rdma_settings;
#define rds_rdma_setting(name)	READ_ONCE(rds_rdma_settings.name)

extern const struct rds_transport rds_rdma_transport;

#endif
