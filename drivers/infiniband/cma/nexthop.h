/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* IP route and neighbour lookup. */
#ifndef CMA_NEXTHOP_H
#define CMA_NEXTHOP_H

#include "id.h"

struct dst_entry;

/**
 * struct cma_nexthop - the IP route to an id's destination
 * @dst: the route, referenced
 * @src: the source address to use with the route
 * @hop_limit: the route's TTL or hop limit
 * @gateway: the route goes through a router
 * @local: the destination is this host. In a VRF such a route has the VRF's netdev, and not the
 *	loopback.
 */
struct cma_nexthop {
	struct dst_entry *dst;
	union cma_addr src;
	int hop_limit;
	bool gateway;
	bool local;
};

int cma_nexthop_lookup(struct cma_id *id, struct cma_nexthop *hop);
int cma_nexthop_resolve_src(struct cma_id *id, const struct cma_nexthop *hop,
			    struct rdma_dev_addr *dev_addr);
int cma_nexthop_resolve_dst(struct cma_id *id, const struct cma_nexthop *hop,
			    struct rdma_dev_addr *dev_addr);
void cma_neigh_wake(const struct cma_neigh_key *key);
void cma_neigh_wait_cancel(struct cma_id *id);

#endif
