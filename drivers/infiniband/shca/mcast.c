// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The table of the QPs that are attached to each multicast group, and the verbs that attach and
 * detach. dev->attach_mutex guards changes, and the data path reads the table under RCU. A QP
 * is attached to a group at most once.
 */
#include <rdma/ib_addr.h>

#define UVERBS_MODULE_NAME rdma_shca
#include <rdma/uverbs_named_ioctl.h>

#include "device.h"
#include "mcast.h"
#include "qp.h"
#include "user.h"
#include "verbs.h"
#include "wire.h"

static const struct rhashtable_params shca_mcast_params = {
	.head_offset = offsetof(struct shca_attachment, node),
	.key_offset = offsetof(struct shca_attachment, group),
	.key_len = sizeof(union ib_gid),
	.automatic_shrinking = true,
};

int shca_mcast_init(struct shca_dev *dev)
{
	mutex_init(&dev->attach_mutex);
	return rhltable_init(&dev->attachments, &shca_mcast_params);
}

struct rhlist_head *shca_mcast_lookup(struct shca_dev *dev, const void *gid)
{
	return rhltable_lookup(&dev->attachments, gid, shca_mcast_params);
}

/* Whether a QP of this adapter is attached to the path's group. The caller holds RCU. */
bool shca_mcast_has_members(struct shca_dev *dev, const struct shca_path *path)
{
	return path->global && shca_mcast_lookup(dev, path->dgid);
}

/* The attachments to one group, counted for one QP. */
struct shca_members {
	struct shca_attachment *self;	/* That QP's own attachment, or NULL */
	int of_user;		/* The other QPs of its user */
	int of_processes;	/* The other QPs of all processes */
};

static struct shca_members shca_members_count(struct shca_qp *qp, const union ib_gid *gid)
{
	struct shca_members members = {};
	struct shca_attachment *member;
	struct rhlist_head *at;

	lockdep_assert_held(&qp->dev->attach_mutex);
	guard(rcu)();
	rhl_for_each_entry_rcu(member, at, shca_mcast_lookup(qp->dev, gid), node) {
		if (member->qp == qp) {
			members.self = member;
			continue;
		}
		members.of_user += member->qp->charge.user == qp->charge.user;
		members.of_processes += !shca_user_is_kernel(member->qp->charge.user);
	}
	return members;
}

/* Charge for an attachment, and for the group too if this is the user's first QP in it. */
static int shca_member_charge(struct shca_user *user, const struct shca_members *members)
{
	if (!shca_within_limit(user, members->of_user + 1, members->of_processes + 1,
			       SHCA_MAX_GROUP_QPS) ||
	    shca_usage_try_add(user, SHCA_RES_MCAST_ATTACH, 1))
		return -ENOMEM;
	if (members->of_user || !shca_usage_try_add(user, SHCA_RES_MCAST_GROUP, 1))
		return 0;
	shca_usage_sub(user, SHCA_RES_MCAST_ATTACH, 1);
	return -ENOMEM;
}

static void shca_member_uncharge(struct shca_user *user, const struct shca_members *members)
{
	shca_usage_sub(user, SHCA_RES_MCAST_ATTACH, 1);
	if (!members->of_user)
		shca_usage_sub(user, SHCA_RES_MCAST_GROUP, 1);
}

/* Returns -EEXIST if the QP is attached already. */
static int shca_attachment_add(struct shca_attachment *member)
{
	struct shca_qp *qp = member->qp;
	struct shca_dev *dev = qp->dev;
	struct shca_members members;
	int err;

	guard(mutex)(&dev->attach_mutex);
	members = shca_members_count(qp, &member->group);
	if (members.self)
		return -EEXIST;
	if (shca_member_charge(qp->charge.user, &members))
		return -ENOMEM;
	err = rhltable_insert(&dev->attachments, &member->node, shca_mcast_params);
	if (err)
		shca_member_uncharge(qp->charge.user, &members);
	else
		list_add(&member->qp_node, &qp->attachments);
	return err;
}

/* The link layer counts joins itself. It takes RTNL, so attach_mutex must not be held. */
static int shca_link_set_mcast(struct shca_attachment *member, bool join)
{
	const struct shca_link_ops *link = member->port->dev->link;

	return link->set_mcast ? link->set_mcast(member, join) : 0;
}

static int shca_attach(struct shca_qp *qp, const union ib_gid *gid, u16 lid)
{
	struct shca_attachment *member;
	int err;

	if (shca_has_quirk(qp->dev, SHCA_QUIRK_NO_MCAST))
		return -EOPNOTSUPP;
	member = kmalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);
	if (!member)
		return -ENOMEM;
	*member = (struct shca_attachment) { .group = *gid, .lid = lid, .qp = qp,
					     .port = READ_ONCE(qp->port) };
	err = shca_link_set_mcast(member, true);
	if (err)
		goto free;
	err = shca_attachment_add(member);
	if (!err)
		return 0;
	shca_link_set_mcast(member, false);
free:
	kfree(member);
	return err;
}

/* Fails unless the QP is attached, and, if @lid is given, was attached with that LID. */
static int shca_detach(struct shca_qp *qp, const union ib_gid *gid, const u16 *lid)
{
	struct shca_dev *dev = qp->dev;
	struct shca_attachment *member;

	scoped_guard(mutex, &dev->attach_mutex) {
		struct shca_members members = shca_members_count(qp, gid);

		member = members.self;
		if (!member || (lid && *lid != member->lid))
			return -EINVAL;
		rhltable_remove(&dev->attachments, &member->node, shca_mcast_params);
		list_del(&member->qp_node);
		shca_member_uncharge(qp->charge.user, &members);
	}
	shca_link_set_mcast(member, false);
	kfree_rcu(member, rcu);
	return 0;
}

/* Detach a QP that is being destroyed. No other thread can attach or detach it then. May sleep. */
void shca_mcast_detach_all(struct shca_qp *qp)
{
	struct shca_attachment *member, *next;

	list_for_each_entry_safe(member, next, &qp->attachments, qp_node)
		shca_detach(qp, &member->group, NULL);
}

static int shca_attach_mcast(struct ib_qp *ib, union ib_gid *gid, u16 lid)
{
	int err = shca_attach(to_shca_qp(ib), gid, lid);

	return err == -EEXIST ? 0 : err;
}

static int shca_detach_mcast(struct ib_qp *ib, union ib_gid *gid, u16 lid)
{
	return shca_detach(to_shca_qp(ib), gid, NULL);
}

const struct ib_device_ops shca_mcast_ops = {
	.attach_mcast = shca_attach_mcast,
	.detach_mcast = shca_detach_mcast,
};

/*
 * ib_uverbs_open_qp() never initialises the mutex that the commands ATTACH_MCAST and DETACH_MCAST
 * take before they look at a QP's type, and no driver code runs in between. XRC would let any
 * user reach that, so an adapter has those commands turned off, and processes come here.
 */
static int UVERBS_HANDLER(SHCA_METHOD_MULTICAST)(struct uverbs_attr_bundle *attrs)
{
	struct ib_qp *ib = uverbs_attr_get_obj(attrs, SHCA_ATTR_MULTICAST_QP);
	struct shca_multicast request;
	union ib_gid gid;
	int err;

	err = uverbs_copy_from(&request, attrs, SHCA_ATTR_MULTICAST_REQUEST);
	if (err)
		return err;
	memcpy(&gid, request.gid, sizeof(gid));
	if (ib->qp_type != IB_QPT_UD || request.attach > 1 || request.reserved ||
	    !rdma_is_multicast_addr((struct in6_addr *)&gid) ||
	    (to_shca_dev(ib->device)->is_ib && !shca_lid_is_multicast(request.lid)))
		return -EINVAL;
	return request.attach ? shca_attach(to_shca_qp(ib), &gid, request.lid) :
				shca_detach(to_shca_qp(ib), &gid, &request.lid);
}

DECLARE_UVERBS_NAMED_METHOD(SHCA_METHOD_MULTICAST,
			    UVERBS_ATTR_IDR(SHCA_ATTR_MULTICAST_QP, UVERBS_OBJECT_QP,
					    UVERBS_ACCESS_READ, UA_MANDATORY),
			    UVERBS_ATTR_PTR_IN(SHCA_ATTR_MULTICAST_REQUEST,
					       UVERBS_ATTR_TYPE(struct shca_multicast),
					       UA_MANDATORY));

ADD_UVERBS_METHODS(shca_qp_methods, UVERBS_OBJECT_QP, &UVERBS_METHOD(SHCA_METHOD_MULTICAST));

const struct uapi_definition shca_mcast_uapi[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_QP, &shca_qp_methods),
	{}
};
