// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The commands that join and leave a multicast group.
 *
 * A group is added to the table, and removed from it, only under its id's mutex.
 */
#include <linux/slab.h>
#include <linux/xarray.h>
#include <rdma/ib_addr.h>

#include "channel.h"
#include "command.h"
#include "group.h"

static DEFINE_XARRAY_ALLOC(ucm_groups);

static void ucm_group_free(struct ucm_group *group)
{
	xa_erase(&ucm_groups, group->number);
	kfree(group);
}

/* Free the groups of an id that has no cm_id and no events. */
void ucm_groups_free(struct ucm_id *id)
{
	struct hlist_node *next;
	struct ucm_group *group;

	lockdep_assert_held(&id->mutex);
	hlist_for_each_entry_safe(group, next, &id->groups, node) {
		ucm_group_free(group);
		cond_resched();
	}
}

/*
 * Look up a group, and store its id's number in @id_number. The result may be used only if the
 * caller holds the mutex of that id.
 */
static struct ucm_group *ucm_group_find(u32 number, u32 *id_number)
{
	struct ucm_group *group;

	xa_lock(&ucm_groups);
	group = xa_load(&ucm_groups, number);
	if (group)
		*id_number = group->id->number;
	xa_unlock(&ucm_groups);
	return group;
}

/* Leave the group @number, and store how many of its events the program has read. */
static int ucm_leave(struct ucm_channel *channel, u32 number, u32 *reported)
{
	struct ucm_group *group;
	struct ucm_id *id;
	u32 id_number;

	if (!ucm_group_find(number, &id_number))
		return -ENOENT;
	id = ucm_id_lock(channel, id_number);
	if (IS_ERR(id))
		return PTR_ERR(id);
	/* Another thread may have left the group before the mutex was taken. */
	group = ucm_group_find(number, &id_number);
	if (!group || id_number != id->number) {
		ucm_id_unlock(id);
		return -ENOENT;
	}

	rdma_leave_multicast(id->cm_id, (struct sockaddr *)&group->addr);
	ucm_channel_drop_group_events(id, group);
	*reported = group->reported;
	hlist_del(&group->node);
	ucm_group_free(group);
	ucm_id_unlock(id);
	return 0;
}

int ucm_leave_mcast(struct ucm_channel *channel, union ucm_cmd *cmd, size_t room)
{
	u32 reported;
	int err = ucm_leave(channel, cmd->leave_mcast.id, &reported);

	return err ?: ucm_respond_u32(cmd->leave_mcast.response, reported);
}

/* Join a group. The caller holds the id's mutex. Returns the group's number, or an error. */
static int ucm_id_join(struct ucm_id *id, const struct rdma_ucm_join_mcast *join)
{
	bool send_only = join->join_flags == RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER;
	u8 join_state = BIT(send_only ? SENDONLY_FULLMEMBER_JOIN : FULLMEMBER_JOIN);
	struct ucm_group *group;
	int err;

	if (!ucm_id_device(id))
		return -EINVAL;
	if (ucm_id_is_flooded(id))
		return -ENOBUFS;
	group = kzalloc(sizeof(*group), GFP_KERNEL_ACCOUNT);
	if (!group)
		return -ENOMEM;
	group->id = id;
	group->uid = join->uid;
	memcpy(&group->addr, &join->addr, join->addr_size);
	if (xa_alloc(&ucm_groups, &group->number, group, xa_limit_31b, GFP_KERNEL)) {
		kfree(group);
		return -ENOMEM;
	}

	err = rdma_join_multicast(id->cm_id, (struct sockaddr *)&group->addr, join_state, group);
	if (err) {
		ucm_group_free(group);
		return err;
	}
	hlist_add_head(&group->node, &id->groups);
	return group->number;
}

static int ucm_join(struct ucm_channel *channel, const struct rdma_ucm_join_mcast *join)
{
	struct ucm_id *id = ucm_id_lock(channel, join->id);
	int number, err;
	u32 reported;

	if (IS_ERR(id))
		return PTR_ERR(id);
	number = ucm_id_join(id, join);
	ucm_id_unlock(id);
	if (number < 0)
		return number;
	err = ucm_respond_u32(join->response, number);
	if (err)
		ucm_leave(channel, number, &reported);
	return err;
}

int ucm_join_mcast(struct ucm_channel *channel, union ucm_cmd *cmd, size_t room)
{
	struct rdma_ucm_join_mcast *join = &cmd->join_mcast;

	if (!join->addr_size || join->addr_size != rdma_addr_size_kss(&join->addr) ||
	    join->join_flags > RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER)
		return -EINVAL;
	return ucm_join(channel, join);
}

int ucm_join_ip_mcast(struct ucm_channel *channel, union ucm_cmd *cmd, size_t room)
{
	struct rdma_ucm_join_ip_mcast *ip = &cmd->join_ip_mcast;
	struct rdma_ucm_join_mcast join = {
		.response = ip->response,
		.uid = ip->uid,
		.id = ip->id,
		.addr_size = rdma_addr_size_in6(&ip->addr),
		.join_flags = RDMA_MC_JOIN_FLAG_FULLMEMBER,
	};

	memcpy(&join.addr, &ip->addr, sizeof(ip->addr));
	return join.addr_size ? ucm_join(channel, &join) : -EINVAL;
}
