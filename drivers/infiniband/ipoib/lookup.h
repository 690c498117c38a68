/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Finding the interface that a connection request arrived for. */
#ifndef IPOIB_LOOKUP_H
#define IPOIB_LOOKUP_H

#include <rdma/ib_verbs.h>

struct net_device *ipoib_get_net_dev_by_params(struct ib_device *ibdev, u32 port, u16 pkey,
					       const union ib_gid *gid, const struct sockaddr *addr,
					       void *data);

#endif
