/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The ib_client, through which devices are added and removed. */
#ifndef RDS_RDMA_CLIENT_H
#define RDS_RDMA_CLIENT_H

#include <compat/compat.h>

void rds_devs_flush_mrs(void);
int rds_devs_init(void);
void rds_devs_cleanup(void);

#endif
