/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* RoCE routes and multicast. */
#ifndef CMA_ROCE_H
#define CMA_ROCE_H

#include "id.h"

struct cma_multicast;

extern struct cma_tree cma_routes;

/* roce.c */
enum ib_mtu cma_roce_mtu(const struct net_device *ndev, u32 route_mtu);
void cma_roce_neigh_update(const struct cma_neigh_key *key, const u8 *mac);
void cma_roce_mac_changed_work(struct cma_id *id);

/* roce_mcast.c */
int cma_roce_join(struct cma_multicast *mc);
void cma_roce_leave(struct cma_multicast *mc);

#endif
