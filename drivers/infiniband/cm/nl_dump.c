// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The netlink family's dumps. A call that has filled its skb returns the length, and the next
 * goes on from a saved position. The last call returns 0.
 *
 * No lock is held between two records. An id is found under RCU, and only its own lock is held
 * while it is copied. So a dump takes linear time, delays no connect, and shows exactly once
 * every id that exists throughout.
 */
#include <linux/slab.h>

#include "binding.h"
#include "device.h"
#include "failure.h"
#include "fsm.h"
#include "history.h"
#include "id.h"
#include "names.h"
#include "nl_dump.h"
#include "nl_msg.h"
#include "peer.h"
#include "record.h"

/**
 * struct cm_dump - the state of a dump, in its struct netlink_callback
 * @viewer: who has asked
 * @pos: the index of the next entry
 * @in_bindings: the ids are done, and @pos is the index of a binding
 * @history: for a dump of failures, a copy of them
 */
struct cm_dump {
	struct cm_viewer viewer;
	unsigned long pos;
	bool in_bindings;
	struct cm_history *history;
};

static_assert(sizeof(struct cm_dump) <= sizeof_field(struct netlink_callback, ctx));

static struct cm_dump *cm_dump_of(struct netlink_callback *cb)
{
	return (struct cm_dump *)cb->ctx;
}

/* A dump runs in the context of the process that reads it. */
static struct cm_reader cm_reader_of(struct netlink_callback *cb)
{
	return (struct cm_reader) { cb->nlh, NETLINK_CB(cb->skb).portid, current_user_ns(),
				    task_active_pid_ns(current) };
}

/* Returns 0, or -EPERM if anyone but the initial namespace's admin asks for all namespaces. */
int cm_viewer_init(struct cm_viewer *viewer, struct sk_buff *skb, const struct nlmsghdr *request)
{
	viewer->net = sock_net(skb->sk);
	viewer->uid = NETLINK_CREDS(skb)->uid;
	viewer->is_admin = netlink_net_capable(skb, CAP_NET_ADMIN);
	viewer->all_netns = nlmsg_find_attr(request, GENL_HDRLEN, HAWSER_A_ALL_NETNS);
	if (viewer->all_netns && !(viewer->is_admin && net_eq(viewer->net, &init_net)))
		return -EPERM;
	return 0;
}

static bool cm_viewer_sees_netns(const struct cm_viewer *viewer, u32 netns)
{
	return viewer->all_netns || netns == viewer->net->ns.inum;
}

static bool cm_viewer_sees_adapter(const struct cm_viewer *viewer, const struct ib_device *ib)
{
	return viewer->all_netns || rdma_dev_access_netns(ib, viewer->net);
}

bool cm_viewer_sees(const struct cm_viewer *viewer, const struct hawser_owner *owner)
{
	return cm_viewer_sees_netns(viewer, owner->netns) &&
	       (viewer->is_admin || uid_eq(owner->uid, viewer->uid));
}

int cm_dump_start(struct netlink_callback *cb)
{
	return cm_viewer_init(&cm_dump_of(cb)->viewer, cb->skb, cb->nlh);
}

int cm_dump_done(struct netlink_callback *cb)
{
	kvfree(cm_dump_of(cb)->history);
	return 0;
}

/* Fill @r from @id. Returns false if that is destroyed, or its bindings stand for it. */
static bool cm_id_copy(struct cm_id *id, struct cm_record *r)
{
	bool shown;

	spin_lock_irq(&id->lock);
	shown = !id->closed && hlist_empty(&id->bindings);
	if (shown)
		cm_record_of_id(r, id);
	spin_unlock_irq(&id->lock);
	return shown;
}

/* Fill @r from the first id at or after *@index, and set that. Returns false if none is. */
static bool cm_id_next(unsigned long *index, struct cm_record *r)
{
	struct cm_id *id;
	bool done;

	for (;; ++*index) {
		cond_resched();
		rcu_read_lock();
		id = xa_find(&cm_ids, index, ULONG_MAX, XA_PRESENT);
		done = !id || cm_id_copy(id, r);
		rcu_read_unlock();
		if (done)
			return id;
	}
}

/* Fill @r from the next id or, after the last of those, from the next binding. */
static bool cm_dump_next(struct cm_dump *dump, struct cm_record *r)
{
	if (!dump->in_bindings) {
		if (cm_id_next(&dump->pos, r))
			return true;
		dump->in_bindings = true;
		dump->pos = 0;
	}
	cond_resched();
	return cm_binding_next(&dump->pos, r);
}

int cm_dump_ids(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct cm_reader reader = cm_reader_of(cb);
	struct cm_dump *dump = cm_dump_of(cb);
	struct cm_record r;

	for (; cm_dump_next(dump, &r); dump->pos++)
		if (cm_viewer_sees(&dump->viewer, &r.owner) &&
		    cm_put_record(skb, &reader, HAWSER_CMD_GET_IDS, &r))
			return skb->len;
	return 0;
}

int cm_dump_failures(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct cm_reader reader = cm_reader_of(cb);
	struct cm_dump *dump = cm_dump_of(cb);

	dump->history = dump->history ?: cm_history_copy();
	if (!dump->history)
		return -ENOMEM;
	for (; dump->pos < dump->history->count; dump->pos++) {
		const struct cm_record *r = &dump->history->records[dump->pos];

		if (cm_viewer_sees(&dump->viewer, &r->owner) &&
		    cm_put_record(skb, &reader, HAWSER_CMD_GET_FAILURES, r))
			return skb->len;
	}
	return 0;
}

static int cm_put_count(struct sk_buff *skb, struct netlink_callback *cb, enum hawser_cmd cmd,
			enum hawser_attr type, const char *name, u64 count)
{
	struct cm_reader reader = cm_reader_of(cb);
	void *header = cm_nl_begin(skb, &reader, cmd);

	return cm_nl_end(skb, header, !header || nla_put_string(skb, type, name) ||
			 cm_put_u64(skb, HAWSER_A_COUNT, count));
}

/* The ids are counted here, so that a connect need not. All the counts fit into one skb. */
int cm_dump_states(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct cm_dump *dump = cm_dump_of(cb);
	unsigned int counts[CM_NR_STATES] = {};
	enum ib_cm_state state;
	struct cm_record r;
	int err = 0;

	for (; cm_dump_next(dump, &r); dump->pos++)
		counts[r.id_state] += cm_viewer_sees_netns(&dump->viewer, r.owner.netns);
	for (state = 0; state < CM_NR_STATES && !err; state++)
		err = cm_put_count(skb, cb, HAWSER_CMD_GET_STATES, HAWSER_A_STATE,
				   cm_state_name(state), counts[state]);
	return err;
}

int cm_dump_reasons(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct cm_dump *dump = cm_dump_of(cb);

	for (dump->pos = dump->pos ?: CM_WHY_NONE + 1; dump->pos < cm_reasons_end(); dump->pos++)
		if (cm_put_count(skb, cb, HAWSER_CMD_GET_REASONS, HAWSER_A_REASON,
				 cm_reason_name(dump->pos), cm_reason_count(dump->pos)))
			return skb->len;
	return 0;
}

static bool cm_put_port(struct sk_buff *skb, const struct cm_port *port)
{
	return nla_put_string(skb, HAWSER_A_DEV, port->dev->ib->name) ||
	       nla_put_u32(skb, HAWSER_A_PORT, port->num);
}

static bool cm_put_pace(struct sk_buff *skb, struct cm_peer *peer)
{
	struct cm_pace *pace = &peer->pace;
	bool full;

	spin_lock_irq(&peer->lock);
	pace->margin = ms_to_ktime(cm_param(resend_margin_ms));
	full = cm_put_u64(skb, HAWSER_A_RTT_US, ktime_to_us(pace->rtt.srtt)) ||
	       cm_put_u64(skb, HAWSER_A_RTO_US, ktime_to_us(cm_pace_connect_rto(pace))) ||
	       nla_put_u32(skb, HAWSER_A_WINDOW, pace->cwnd) ||
	       cm_put_u64(skb, HAWSER_A_UNCONFIRMED, pace->sent - pace->acked) ||
	       cm_put_u64(skb, HAWSER_A_RESENDS, pace->retransmits) ||
	       cm_put_u64(skb, HAWSER_A_LOSSES, pace->losses);
	spin_unlock_irq(&peer->lock);
	return full;
}

/* An InfiniBand peer shows wherever its adapter does, and a RoCE peer where our address is. */
static bool cm_viewer_sees_peer(const struct cm_viewer *viewer, const struct cm_peer *peer)
{
	struct cm_port *port = peer->port;

	if (READ_ONCE(port->closed))
		return false;
	if (!cm_port_is_roce(port))
		return cm_viewer_sees_adapter(viewer, port->dev->ib);
	return cm_viewer_sees_netns(viewer, cm_netns_of(port->dev, port->num, &peer->addr));
}

static int cm_put_peer(struct sk_buff *skb, const struct cm_reader *reader, struct cm_peer *peer)
{
	void *header = cm_nl_begin(skb, reader, HAWSER_CMD_GET_PEERS);

	return cm_nl_end(skb, header, !header || cm_put_port(skb, peer->port) ||
			 cm_put_peer_addr(skb, &peer->addr) || cm_put_pace(skb, peer) ||
			 cm_put_u64(skb, HAWSER_A_SILENT_MS, cm_peer_silent_ms(peer)) ||
			 nla_put_u32(skb, HAWSER_A_CONNECTIONS, atomic_read(&peer->connections)) ||
			 cm_put_u64(skb, HAWSER_A_CONNECTS, atomic_long_read(&peer->connects)) ||
			 cm_put_u64(skb, HAWSER_A_FAILURES, atomic_long_read(&peer->failures)));
}

int cm_dump_peers(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct cm_reader reader = cm_reader_of(cb);
	struct cm_dump *dump = cm_dump_of(cb);
	struct cm_peer *peer;
	bool full;

	for (;; dump->pos++) {
		cond_resched();
		xa_lock(&cm_peers);
		peer = xa_find(&cm_peers, &dump->pos, ULONG_MAX, XA_PRESENT);
		full = peer && cm_viewer_sees_peer(&dump->viewer, peer) &&
		       cm_put_peer(skb, &reader, peer);
		xa_unlock(&cm_peers);
		if (!peer || full)
			return full ? skb->len : 0;
	}
}

static int cm_put_usage(struct sk_buff *skb, const struct cm_reader *reader, struct cm_dev *dev,
			unsigned int index)
{
	struct cm_port *port = cm_dev_port(dev, index + 1);
	void *header;

	if (!port)
		return 0;
	header = cm_nl_begin(skb, reader, HAWSER_CMD_GET_USAGE);
	return cm_nl_end(skb, header, !header || cm_put_port(skb, port) ||
			 nla_put_u32(skb, HAWSER_A_PENDING, atomic_read(&dev->pending)) ||
			 nla_put_u32(skb, HAWSER_A_BACKLOG, atomic_read(&dev->backlog)) ||
			 nla_put_u32(skb, HAWSER_A_REMEMBERED, READ_ONCE(dev->nr_cached)) ||
			 nla_put_u32(skb, HAWSER_A_PEERS, READ_ONCE(port->nr_peers)) ||
			 nla_put_u32(skb, HAWSER_A_DEFERRED, atomic_read(&port->deferred)) ||
			 nla_put_u32(skb, HAWSER_A_UNSENT, atomic_read(&port->unsent)) ||
			 nla_put_u32(skb, HAWSER_A_POSTED, atomic_read(&port->posted)) ||
			 nla_put_u32(skb, HAWSER_A_DETACHED, atomic_read(&port->detached)));
}

static int cm_put_histogram(struct sk_buff *skb, const struct cm_reader *reader,
			    struct cm_dev *dev, unsigned int index)
{
	void *header = cm_nl_begin(skb, reader, HAWSER_CMD_GET_HISTOGRAMS);
	struct cm_histogram *histogram = &dev->histograms[index];
	u64 buckets[HAWSER_NR_BUCKETS];
	unsigned int i;

	for (i = 0; i < HAWSER_NR_BUCKETS; i++)
		buckets[i] = atomic_long_read(&histogram->buckets[i]);
	return cm_nl_end(skb, header, !header ||
			 nla_put_string(skb, HAWSER_A_DEV, dev->ib->name) ||
			 nla_put_u32(skb, HAWSER_A_HISTOGRAM, index) ||
			 nla_put(skb, HAWSER_A_BUCKETS, sizeof(buckets), buckets) ||
			 cm_put_u64(skb, HAWSER_A_SUM_NS, atomic64_read(&histogram->sum_ns)));
}

/**
 * struct cm_dev_walk - one call of a dump that has several messages for each adapter
 * @skb: the skb to fill
 * @cb: the dump
 * @put: adds an adapter's message number @index
 * @each: the number of messages for each adapter, or 0 for one for each port
 * @seen: the messages that the walk has passed, in this call or in earlier ones
 * @err: -EMSGSIZE once @skb is full
 */
struct cm_dev_walk {
	struct sk_buff *skb;
	struct netlink_callback *cb;
	int (*put)(struct sk_buff *skb, const struct cm_reader *reader, struct cm_dev *dev,
		   unsigned int index);
	unsigned int each;
	unsigned long seen;
	int err;
};

static void cm_dump_dev(struct cm_dev *dev, void *arg)
{
	struct cm_dev_walk *walk = arg;
	struct cm_reader reader = cm_reader_of(walk->cb);
	struct cm_dump *dump = cm_dump_of(walk->cb);
	unsigned int i;

	if (!cm_viewer_sees_adapter(&dump->viewer, dev->ib))
		return;
	for (i = 0; i < (walk->each ?: dev->nr_ports) && !walk->err; i++) {
		if (walk->seen++ < dump->pos)
			continue;
		walk->err = walk->put(walk->skb, &reader, dev, i);
		dump->pos += !walk->err;
	}
}

int cm_dump_usage(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct cm_dev_walk walk = { skb, cb, cm_put_usage };

	cm_dev_for_each(cm_dump_dev, &walk);
	return walk.err ? skb->len : 0;
}

int cm_dump_histograms(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct cm_dev_walk walk = { skb, cb, cm_put_histogram, HAWSER_NR_HISTOGRAMS };

	cm_dev_for_each(cm_dump_dev, &walk);
	return walk.err ? skb->len : 0;
}
