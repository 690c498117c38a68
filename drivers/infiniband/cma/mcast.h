/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Multicast memberships. */
#ifndef CMA_MCAST_H
#define CMA_MCAST_H

#include "id.h"

/**
 * struct cma_multicast - an id's membership of a multicast group
 * @node: in the id's groups
 * @id: the id, which outlives it
 * @addr: the group, as the consumer named it
 * @addr_cookie: where it had that; only ever compared
 * @context: the consumer's
 * @join_state: a mask of enum ib_sa_mc_join_states
 * @sa_mc: the membership, on InfiniBand
 * @igmp_ifindex: where IGMP has been joined, or 0
 * @work: tells the consumer
 * @status: the latest news, under the id's lock
 * @rec: likewise
 */
struct cma_multicast {
	struct hlist_node node;
	struct cma_id *id;
	union cma_addr addr;
	const void *addr_cookie;
	void *context;
	u8 join_state;
	struct ib_sa_multicast *sa_mc;
	int igmp_ifindex;
	struct work_struct work;
	int status;
	struct ib_sa_mcmember_rec rec;
};

int cma_lookup_broadcast_rec(struct cma_id *id, struct ib_sa_mcmember_rec *rec);
void cma_mc_queue_event(struct cma_multicast *mc, int status, const struct ib_sa_mcmember_rec *rec);
void cma_mc_leave_all(struct cma_id *id);

#endif
