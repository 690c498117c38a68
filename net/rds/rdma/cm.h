/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Connection setup and teardown through rdma_cm. */
#ifndef RDS_RDMA_CM_H
#define RDS_RDMA_CM_H

#include <compat/compat.h>

struct rds_link;

#define RDS_RDMA_PORT_IPV4	18634
#define RDS_RDMA_PORT_IPV6	16385

void rds_rdma_connect(struct rds_link *link);
void rds_rdma_accept(struct rds_link *link);
void rds_rdma_close(struct rds_link *link);
int rds_rdma_listen(void);
void rds_rdma_unlisten(void);

#endif
