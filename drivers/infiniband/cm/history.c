// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The history of failures. A ring holds the latest 256. A failure that leaves the ring moves to a
 * table of 256 older kinds, which keeps the latest failure of each kind and a count.
 *
 * So a flood of one failure takes one entry of that table. A flood whose failures all differ,
 * such as a port scan, can fill it, but then replaces its own entries: see cm_kind_victim().
 */
#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/sort.h>
#include <net/net_namespace.h>

#include "history.h"
#include "names.h"

#define CM_RING_SIZE	256
#define CM_MAX_KINDS	256

/* With more entries than reasons, a full table always has a reason that can spare an entry. */
static_assert(CM_MAX_KINDS > CM_MAX_REASONS);

/**
 * struct cm_kind - an entry of the table
 * @record: the latest failure of the kind, with their count
 * @by_peer: in cm_kinds_by_peer
 * @by_age: in its reason's list of cm_kinds_by_age, which has the oldest first
 */
struct cm_kind {
	struct cm_record record;
	struct hlist_node by_peer;
	struct list_head by_age;
};

/* Guards all the variables below. */
static DEFINE_SPINLOCK(cm_failures_lock);
static struct cm_record cm_ring[CM_RING_SIZE];
static unsigned long cm_nr_failures;
static struct cm_kind cm_kinds[CM_MAX_KINDS];
static DEFINE_HASHTABLE(cm_kinds_by_peer, 8);
static struct list_head cm_kinds_by_age[CM_MAX_REASONS];
static unsigned int cm_nr_kinds;
static u16 cm_kinds_of_reason[CM_MAX_REASONS];

static u32 cm_peer_hash(const struct cm_record *r)
{
	return jhash(&r->peer, sizeof(r->peer), 0);
}

static bool cm_same_source(const struct cm_record *a, const struct cm_record *b)
{
	return a->owner.netns == b->owner.netns && uid_eq(a->owner.uid, b->owner.uid) &&
	       !memcmp(&a->peer, &b->peer, sizeof(a->peer));
}

/* Failures of one kind may differ in their source port and IDs, which change with each retry. */
static bool cm_same_kind(const struct cm_record *a, const struct cm_record *b)
{
	return a->reason == b->reason && a->service_id == b->service_id && a->code == b->code &&
	       a->port == b->port && cm_same_source(a, b) && !strcmp(a->device, b->device) &&
	       !memcmp(a->ends.src, b->ends.src, sizeof(a->ends.src)) &&
	       !memcmp(a->ends.dst, b->ends.dst, sizeof(a->ends.dst));
}

/*
 * The entry of a full table that @r replaces. It is of the reason that has the most entries: the
 * oldest that has the peer and the user of @r, or else the oldest.
 */
static struct cm_kind *cm_kind_victim(const struct cm_record *r, u32 hash)
{
	unsigned int reason, commonest = r->reason;
	struct cm_kind *kind, *own = NULL;

	for (reason = 0; reason < CM_MAX_REASONS; reason++)
		if (cm_kinds_of_reason[reason] > cm_kinds_of_reason[commonest])
			commonest = reason;

	hash_for_each_possible(cm_kinds_by_peer, kind, by_peer, hash)
		if (kind->record.reason == commonest && cm_same_source(&kind->record, r) &&
		    (!own || kind->record.at < own->record.at))
			own = kind;
	return own ?: list_first_entry(&cm_kinds_by_age[commonest], struct cm_kind, by_age);
}

static void cm_kind_add(const struct cm_record *r)
{
	u32 hash = cm_peer_hash(r);
	struct cm_kind *kind;

	hash_for_each_possible(cm_kinds_by_peer, kind, by_peer, hash) {
		if (cm_same_kind(&kind->record, r)) {
			u64 earlier = kind->record.count;

			kind->record = *r;
			kind->record.count += earlier;
			list_move_tail(&kind->by_age, &cm_kinds_by_age[r->reason]);
			return;
		}
	}
	if (cm_nr_kinds < CM_MAX_KINDS) {
		kind = &cm_kinds[cm_nr_kinds++];
	} else {
		kind = cm_kind_victim(r, hash);
		hash_del(&kind->by_peer);
		list_del(&kind->by_age);
		cm_kinds_of_reason[kind->record.reason]--;
	}
	kind->record = *r;
	hash_add(cm_kinds_by_peer, &kind->by_peer, hash);
	list_add_tail(&kind->by_age, &cm_kinds_by_age[r->reason]);
	cm_kinds_of_reason[r->reason]++;
}

/* Any context, and under any other lock of the module. */
void cm_history_add(const struct cm_record *r)
{
	struct cm_record *slot;
	unsigned long flags;

	spin_lock_irqsave(&cm_failures_lock, flags);
	slot = &cm_ring[cm_nr_failures % CM_RING_SIZE];
	if (cm_nr_failures++ >= CM_RING_SIZE)
		cm_kind_add(slot);
	*slot = *r;
	spin_unlock_irqrestore(&cm_failures_lock, flags);
}

static unsigned long cm_ring_start(unsigned long end)
{
	return end - min_t(unsigned long, end, CM_RING_SIZE);
}

static int cm_compare_times(const void *a, const void *b)
{
	const struct cm_record *first = a, *second = b;

	return ktime_compare(first->at, second->at);
}

/* Returns the older kinds and then the ring, for kvfree(); or NULL. Sleeps. */
struct cm_history *cm_history_copy(void)
{
	struct cm_history *copy;
	unsigned int nr_kinds;
	unsigned long i;

	copy = kvmalloc(struct_size(copy, records, CM_MAX_KINDS + CM_RING_SIZE),
			GFP_KERNEL_ACCOUNT);
	if (!copy)
		return NULL;

	spin_lock_irq(&cm_failures_lock);
	nr_kinds = cm_nr_kinds;
	copy->count = nr_kinds;
	for (i = 0; i < nr_kinds; i++)
		copy->records[i] = cm_kinds[i].record;
	for (i = cm_ring_start(cm_nr_failures); i != cm_nr_failures; i++)
		copy->records[copy->count++] = cm_ring[i % CM_RING_SIZE];
	spin_unlock_irq(&cm_failures_lock);

	sort(copy->records, nr_kinds, sizeof(*copy->records), cm_compare_times, NULL);
	return copy;
}

/* The debugfs file "failures": the ring, oldest first. */
int cm_failures_show(struct seq_file *seq, void *unused)
{
	char peer[CM_ADDR_NAME_SIZE], src[CM_END_NAME_SIZE], dst[CM_END_NAME_SIZE];
	unsigned long end = READ_ONCE(cm_nr_failures), i;
	struct cm_record f;
	struct timespec64 at;

	for (i = cm_ring_start(end); i != end; i++) {
		spin_lock_irq(&cm_failures_lock);
		f = cm_ring[i % CM_RING_SIZE];
		spin_unlock_irq(&cm_failures_lock);

		at = ktime_to_timespec64(f.at);
		seq_printf(seq, "time=%lld.%06ld ", at.tv_sec, at.tv_nsec / NSEC_PER_USEC);
		cm_show_adapter(seq, f.device);
		seq_printf(seq, "port=%u peer=%s service=0x%016llx ", f.port,
			   cm_addr_name(&f.peer, peer), f.service_id);
		seq_printf(seq, "local_id=0x%08x remote_id=0x%08x state=%s msg=%s ",
			   f.local_id, f.remote_id, f.state, cm_type_name(f.type));
		seq_printf(seq, "reason=%s code=%u src=%s dst=%s\n", cm_reason_name(f.reason),
			   f.code, cm_end_name(&f.ends, f.service_id, true, src),
			   cm_end_name(&f.ends, f.service_id, false, dst));
	}
	return 0;
}

static void cm_record_disown(struct cm_record *r, const struct net *net)
{
	if (r->owner.netns == net->ns.inum)
		r->owner.netns = 0;
}

/* A new namespace may get the same inode number, and must not see this one's failures. */
static void __net_exit cm_history_net_exit(struct net *net)
{
	unsigned int i;

	spin_lock_irq(&cm_failures_lock);
	for (i = 0; i < CM_RING_SIZE; i++)
		cm_record_disown(&cm_ring[i], net);
	for (i = 0; i < cm_nr_kinds; i++)
		cm_record_disown(&cm_kinds[i].record, net);
	spin_unlock_irq(&cm_failures_lock);
}

static struct pernet_operations cm_history_net_ops = {
	.exit = cm_history_net_exit,
};

int __init cm_history_init(void)
{
	unsigned int reason;

	for (reason = 0; reason < CM_MAX_REASONS; reason++)
		INIT_LIST_HEAD(&cm_kinds_by_age[reason]);
	return register_pernet_subsys(&cm_history_net_ops);
}

void cm_history_exit(void)
{
	unregister_pernet_subsys(&cm_history_net_ops);
}
