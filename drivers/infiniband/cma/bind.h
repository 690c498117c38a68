/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Binds an id to its local address. */
#ifndef CMA_BIND_H
#define CMA_BIND_H

#include "id.h"

void cma_dev_addr_from_ib(struct rdma_dev_addr *dev_addr, const union ib_gid *gid, u16 pkey);
int cma_bind(struct cma_id *id, const union cma_addr *src, const union cma_addr *dst);

#endif
