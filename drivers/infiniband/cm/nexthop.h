/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The next hop towards a RoCE v2 peer. */
#ifndef CM_NEXTHOP_H
#define CM_NEXTHOP_H

#include <rdma/ib_verbs.h>

#include <compat/compat.h>

bool cm_nexthop_read(struct rdma_ah_attr *ah);

#endif
