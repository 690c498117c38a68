/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Return routes. */
#ifndef CM_ROUTE_H
#define CM_ROUTE_H

#include <linux/ktime.h>
#include <rdma/ib_verbs.h>

#include <compat/compat.h>

struct cm_addr;
struct cm_av;
struct cm_rx;

/**
 * struct cm_route - the way back to a RoCE peer, as last looked up
 * @ah: names its GID by index only, so as not to pin it
 * @gid_type: that GID's type
 * @packet_kind: the VLAN and network header of the MAD that it was made for
 * @epoch: the count of neighbour updates before the lookup
 * @resolved_at: when the lookup ended, or 0 if there was none
 * @err: its result
 */
struct cm_route {
	struct rdma_ah_attr ah;
	enum ib_gid_type gid_type;
	u32 packet_kind;
	int epoch;
	ktime_t resolved_at;
	int err;
};

/**
 * struct cm_gid_slot - a source GID that is not held
 * @index: in the port's table
 * @type: its RoCE version
 */
struct cm_gid_slot {
	u16 index;
	u8 type;
};

int cm_route_source_addr(const struct cm_rx *rx, struct cm_addr *addr);
int cm_route_resolve(struct cm_rx *rx);
bool cm_route_is_down(const struct cm_av *to);
bool cm_route_put_sgid(struct cm_av *to, struct cm_gid_slot *slot);
bool cm_route_get_sgid(struct cm_av *to, const struct cm_gid_slot *slot);
int cm_routes_init(void);
void cm_routes_exit(void);

#endif
