// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The generic netlink family "hawser", and its one command that changes anything. */
#include "apply.h"
#include "history.h"
#include "id.h"
#include "monitor.h"
#include "netlink.h"
#include "nl_dump.h"
#include "nl_msg.h"
#include "record.h"

/*
 * End the connection of @id, which is locked, so that its consumer gets an event. An established
 * id sends a DREQ, and the event comes with the DREP. An id that waits for a DREP or a REP times
 * out now. In the other states the consumer or the peer is about to act, and this returns -EBUSY.
 */
static int cm_kill(struct cm_id *id)
{
	struct cm_input_args args = { .reason = CM_WHY_KILLED, .status = IB_WC_RESP_TIMEOUT_ERR };
	union cm_mad mad;

	switch (id->pub.state) {
	case IB_CM_ESTABLISHED:
		cm_wire_start(&mad, CM_DREQ, NULL, 0);
		cm_wire_put_dreq(&mad, id->qp_params.remote_qpn);
		args.mad = &mad;
		if (!cm_apply(id, CM_IN_SEND_DREQ, &args))
			return 0;
		args.mad = NULL;
		return cm_apply(id, CM_IN_PEER_GONE, &args);
	case IB_CM_DREQ_SENT:
		args.recorded = true;
		return cm_apply(id, CM_IN_PEER_GONE, &args);
	case IB_CM_REQ_SENT:
	case IB_CM_MRA_REQ_RCVD:
		return cm_apply(id, CM_IN_TIMEOUT, &args);
	default:
		return -EBUSY;
	}
}

static bool cm_viewer_sees_id(const struct cm_viewer *viewer, const struct cm_id *id)
{
	struct cm_record r;

	if (id->closed)
		return false;
	cm_record_of_id(&r, id);
	return cm_viewer_sees(viewer, &r.owner);
}

static int cm_kill_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct cm_viewer viewer;
	struct cm_id *id;
	int err;

	if (GENL_REQ_ATTR_CHECK(info, HAWSER_A_LOCAL_ID))
		return -EINVAL;
	err = cm_viewer_init(&viewer, skb, info->nlhdr);
	if (err)
		return err;

	err = -ESRCH;
	rcu_read_lock();
	id = xa_load(&cm_ids, nla_get_u32(info->attrs[HAWSER_A_LOCAL_ID]));
	if (id) {
		spin_lock_irq(&id->lock);
		if (cm_viewer_sees_id(&viewer, id))
			err = cm_kill(id);
		spin_unlock_irq(&id->lock);
	}
	rcu_read_unlock();
	return err;
}

static const struct nla_policy cm_policy[] = {
	[HAWSER_A_ALL_NETNS] = { .type = NLA_FLAG },
	[HAWSER_A_LOCAL_ID] = { .type = NLA_U32 },
};

#define CM_DUMP(name, function) { \
	.cmd = HAWSER_CMD_GET_##name, .start = cm_dump_start, .dumpit = function, \
	.done = cm_dump_done }

static const struct genl_ops cm_ops[] = {
	CM_DUMP(IDS, cm_dump_ids),
	CM_DUMP(FAILURES, cm_dump_failures),
	CM_DUMP(PEERS, cm_dump_peers),
	CM_DUMP(STATES, cm_dump_states),
	CM_DUMP(REASONS, cm_dump_reasons),
	CM_DUMP(USAGE, cm_dump_usage),
	CM_DUMP(HISTOGRAMS, cm_dump_histograms),
	{ .cmd = HAWSER_CMD_KILL, .doit = cm_kill_doit, .flags = GENL_UNS_ADMIN_PERM },
};

/* A group carries every user's events. */
static const struct genl_multicast_group cm_groups[CM_NR_GROUPS] = {
	[CM_GROUP_CONNS] = { HAWSER_GROUP_CONNS, GENL_MCAST_CAP_NET_ADMIN },
	[CM_GROUP_FAILURES] = { HAWSER_GROUP_FAILURES, GENL_MCAST_CAP_NET_ADMIN },
	[CM_GROUP_ALL_CONNS] = { HAWSER_GROUP_ALL_CONNS, GENL_MCAST_CAP_NET_ADMIN },
	[CM_GROUP_ALL_FAILURES] = { HAWSER_GROUP_ALL_FAILURES, GENL_MCAST_CAP_NET_ADMIN },
};

struct genl_family cm_family __ro_after_init = {
	.name = HAWSER_GENL_NAME,
	.version = HAWSER_GENL_VERSION,
	.module = THIS_MODULE,
	.netnsok = true,
	.parallel_ops = true,
	.policy = cm_policy,
	.maxattr = ARRAY_SIZE(cm_policy) - 1,
	.ops = cm_ops,
	.n_ops = ARRAY_SIZE(cm_ops),
	.mcgrps = cm_groups,
	.n_mcgrps = ARRAY_SIZE(cm_groups),
};

/* Call this before any failure or event can happen, and cm_netlink_exit() after the last. */
int __init cm_netlink_init(void)
{
	int err = cm_history_init();

	if (err)
		return err;
	err = genl_register_family(&cm_family);
	if (err)
		cm_history_exit();
	return err;
}

void cm_netlink_exit(void)
{
	cm_monitor_flush();
	genl_unregister_family(&cm_family);
	cm_history_exit();
}
