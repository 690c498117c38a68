// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Multicasting events. They happen under spinlocks and even in interrupts, so each is copied to a
 * queue, and a work item sends them in order. With no subscriber, nothing is copied.
 *
 * If an event is lost here, the subscribers get ENOBUFS, as they do when their socket overflows.
 */
#include <linux/llist.h>
#include <linux/slab.h>

#include "monitor.h"
#include "nl_msg.h"
#include "record.h"

/* Most events that wait for the work item; 8 MiB. */
#define CM_MAX_NOTICES		16384

struct cm_notice {
	struct llist_node node;
	enum hawser_cmd cmd;
	struct cm_record record;
};

static void cm_monitor_send(struct work_struct *work);

static DECLARE_WORK(cm_monitor_work, cm_monitor_send);
static LLIST_HEAD(cm_notices);
static atomic_t cm_nr_notices;

/* A bit for each enum cm_group that has lost an event. */
static unsigned long cm_groups_overrun;

static enum cm_group cm_group_of(enum hawser_cmd cmd, bool all_netns)
{
	if (cmd == HAWSER_CMD_FAILED)
		return all_netns ? CM_GROUP_ALL_FAILURES : CM_GROUP_FAILURES;
	return all_netns ? CM_GROUP_ALL_CONNS : CM_GROUP_CONNS;
}

/* Netlink keeps one mask of subscribed groups for all namespaces. */
static bool cm_group_is_heard(enum cm_group group)
{
	return genl_has_listeners(&cm_family, &init_net, group);
}

static void cm_monitor_overrun(enum hawser_cmd cmd)
{
	set_bit(cm_group_of(cmd, false), &cm_groups_overrun);
	set_bit(cm_group_of(cmd, true), &cm_groups_overrun);
	queue_work(system_dfl_wq, &cm_monitor_work);
}

static void cm_notice_multicast(const struct cm_notice *notice, struct net *net, bool all_netns)
{
	/* One message serves all subscribers, so only the host's admins get a PID. */
	struct cm_reader reader = {
		.user_ns = net->user_ns,
		.pid_ns = net_eq(net, &init_net) ? &init_pid_ns : NULL,
	};
	enum cm_group group = cm_group_of(notice->cmd, all_netns);
	struct sk_buff *skb;

	if (!cm_group_is_heard(group))
		return;
	skb = genlmsg_new(CM_RECORD_MSG_SIZE, GFP_KERNEL);
	if (skb && !cm_put_record(skb, &reader, notice->cmd, &notice->record)) {
		genlmsg_multicast_netns(&cm_family, net, skb, 0, group, GFP_KERNEL);
	} else {
		nlmsg_free(skb);
		genl_set_err(&cm_family, net, 0, group, -ENOBUFS);
	}
}

static void cm_notice_send(const struct cm_notice *notice)
{
	struct net *net;

	cm_notice_multicast(notice, &init_net, true);
	down_read(&net_rwsem);
	for_each_net(net) {
		if (net->ns.inum == notice->record.owner.netns) {
			cm_notice_multicast(notice, net, false);
			break;
		}
	}
	up_read(&net_rwsem);
}

static void cm_monitor_send(struct work_struct *work)
{
	struct llist_node *first = llist_reverse_order(llist_del_all(&cm_notices));
	struct cm_notice *notice, *next;
	enum cm_group group;
	struct net *net;

	llist_for_each_entry_safe(notice, next, first, node) {
		cm_notice_send(notice);
		kfree(notice);
		atomic_dec(&cm_nr_notices);
		cond_resched();
	}
	for (group = 0; group < CM_NR_GROUPS; group++) {
		if (!test_and_clear_bit(group, &cm_groups_overrun))
			continue;
		down_read(&net_rwsem);
		for_each_net(net)
			genl_set_err(&cm_family, net, 0, group, -ENOBUFS);
		up_read(&net_rwsem);
	}
}

/* Returns a notice for cm_notice_queue(); or NULL if nobody subscribes, or the event is lost. */
static struct cm_notice *cm_notice_alloc(enum hawser_cmd cmd)
{
	struct cm_notice *notice = NULL;

	if (!cm_group_is_heard(cm_group_of(cmd, false)) &&
	    !cm_group_is_heard(cm_group_of(cmd, true)))
		return NULL;
	if (atomic_read(&cm_nr_notices) < CM_MAX_NOTICES)
		notice = kmalloc(sizeof(*notice), GFP_ATOMIC | __GFP_NOWARN);
	if (notice)
		notice->cmd = cmd;
	else
		cm_monitor_overrun(cmd);
	return notice;
}

static void cm_notice_queue(struct cm_notice *notice)
{
	atomic_inc(&cm_nr_notices);
	if (llist_add(&notice->node, &cm_notices))
		queue_work(system_dfl_wq, &cm_monitor_work);
}

/* Report that @id, which is locked, has connected or disconnected. Any context. */
void cm_monitor_id(const struct cm_id *id, enum hawser_cmd cmd, bool by_peer)
{
	struct cm_notice *notice = cm_notice_alloc(cmd);

	if (!notice)
		return;
	cm_record_of_id(&notice->record, id);
	notice->record.at = ktime_get_real();
	notice->record.by_peer = by_peer;
	cm_notice_queue(notice);
}

/* Any context. */
void cm_monitor_failure(const struct cm_record *failure)
{
	struct cm_notice *notice = cm_notice_alloc(HAWSER_CMD_FAILED);

	if (!notice)
		return;
	notice->record = *failure;
	cm_notice_queue(notice);
}

/* Send what is queued. The caller has made sure that no further event can happen. */
void cm_monitor_flush(void)
{
	flush_work(&cm_monitor_work);
}
