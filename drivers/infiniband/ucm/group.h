/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An id's membership of a multicast group. */
#ifndef UCM_GROUP_H
#define UCM_GROUP_H

#include "id.h"

struct ucm_event;

/**
 * struct ucm_group - one join of a multicast group
 * @id: the id that joined. Its mutex is held to add or remove the group.
 * @node: entry in ucm_id.groups
 * @uid: the program's cookie, which the group's events carry
 * @number: the program's handle; groups are numbered apart from ids
 * @unread: the oldest of the group's unread events, or NULL; under the channel's lock
 * @reported: how many of the group's events the program has read; under the channel's lock
 * @addr: the group's address. An id may join one address twice, and rdma_cm tells the two joins
 *	apart by this pointer.
 */
struct ucm_group {
	struct ucm_id *id;
	struct hlist_node node;
	struct ucm_event *unread;
	u64 uid;
	u32 number;
	u32 reported;
	struct sockaddr_storage addr;
};

void ucm_groups_free(struct ucm_id *id);

#endif
