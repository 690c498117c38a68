/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Multicast memberships. */
#ifndef CMA_MCAST_H
#define CMA_MCAST_H

#include "id.h"

/**
 * struct cma_multicast - an id's membership of a multicast group
 * @id: the id, which frees this structure before it is freed itself
 * @addr: the group's address, as the consumer passed it
 * @addr_cookie: the consumer's pointer to that address; compared, but never dereferenced
 * @context: the consumer's context, returned in each event
 * @join_state: a mask of enum ib_sa_mc_join_states
 * @sa_mc: ib_core's membership, on InfiniBand
 * @igmp_ifindex: the netdev on which the group was joined with IGMP, or 0
 * @work: reports @status and @rec to the consumer
 *
 * Under the id's spinlock
 *
 * @node: entry in cma_id.mc_list
 * @status: the latest result of the join, or the error that ended the membership
 * @rec: the latest MCMemberRecord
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
