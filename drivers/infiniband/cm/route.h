/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The route back to the sender of a MAD, and the cache of it that each RoCE peer has. */
#ifndef CM_ROUTE_H
#define CM_ROUTE_H

#include <linux/ktime.h>
#include <rdma/ib_verbs.h>

#include <compat/compat.h>
#include <uapi/cm_reasons.h>

struct cm_addr;
struct cm_av;
struct cm_rx;

/**
 * struct cm_route - the cached result of the last route lookup for a RoCE peer
 * @ah: address handle attributes; they name the source GID by index and hold no reference to it
 * @gid_type: type of the source GID
 * @packet_kind: VLAN and network header type of the MAD that the lookup was for
 * @epoch: the global count of neighbour updates when the lookup began
 * @resolved_at: when the lookup ended, or 0 if there has been none
 * @err: result of the lookup
 */
struct cm_route {
	struct rdma_ah_attr ah;
	enum ib_gid_type gid_type;
	u32 packet_kind;
	int epoch;
	ktime_t resolved_at;
	int err;
};

int cm_route_source_addr(const struct cm_rx *rx, struct cm_addr *addr);
int cm_route_resolve(struct cm_rx *rx, bool may_block);
enum cm_reason cm_route_failure(const struct cm_rx *rx);
void cm_route_note_sgid(struct cm_av *av);
void cm_route_put_sgid(struct cm_av *to);
bool cm_route_get(const struct cm_av *to, struct rdma_ah_attr *ah);
int cm_routes_init(void);
void cm_routes_exit(void);

#endif
