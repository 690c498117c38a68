/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* struct cm_dev: one adapter, with the tables that all its ports share. */
#ifndef CM_DEVICE_H
#define CM_DEVICE_H

#include <linux/atomic.h>
#include <linux/kref.h>
#include <linux/list.h>
#include <linux/rbtree.h>
#include <linux/spinlock.h>
#include <linux/timerqueue.h>
#include <linux/workqueue.h>
#include <rdma/ib_verbs.h>

#include <compat/compat.h>

#include "main.h"
#include "metrics.h"
#include "port.h"

/**
 * struct cm_dev - an adapter; outlives its removal until its last id is destroyed
 * @ref: one reference until the adapter is removed, and one for each id
 * @node: in cm_devs; changed under cm_devs_lock, and also read under RCU
 * @ib: the adapter; the CM holds a reference to its struct device
 * @netns: the inode number of its network namespace; ib_core moves an adapter by adding it anew
 * @pending: received requests whose handshake has not finished
 * @backlog: received requests that are still in a listener's event queue
 * @histograms: connect times and RTTs, by enum hawser_histogram
 * @gc_work: frees the expired entries of @dup_cache
 * @timewait_work: takes ids out of @timewaits when their time is up
 * @link_handler: receives the adapter's port events
 * @release: frees the structure after the last put
 * @nr_ports: number of @ports
 * @ports: port n is at index n - 1
 *
 * @lock: guards the fields below
 * @listeners: listening ids, by service ID
 * @remote_qps: connecting and connected ids, by remote QPN and CA GUID
 * @timewaits: ids in IB_CM_TIMEWAIT, by expiry time
 * @timewait_at: when @timewait_work is scheduled to run, or KTIME_MAX
 * @requests: every struct cm_request, whether it still has an id or is cached
 * @dup_cache: the cached requests, oldest first
 * @nr_cached: length of @dup_cache
 */
struct cm_dev {
	struct kref ref;
	struct list_head node;
	struct ib_device *ib;
	u32 netns;
	atomic_t pending;
	atomic_t backlog;
	struct cm_histogram histograms[HAWSER_NR_HISTOGRAMS];
	struct delayed_work gc_work;
	struct delayed_work timewait_work;
	struct work_struct release;
	struct ib_event_handler link_handler;

	spinlock_t lock;	/* guards the fields down to nr_cached */
	struct rb_root listeners;
	struct rb_root remote_qps;
	struct timerqueue_head timewaits;
	ktime_t timewait_at;
	struct rb_root requests;
	struct list_head dup_cache;
	unsigned int nr_cached;

	u32 nr_ports;
	struct cm_port ports[] __counted_by(nr_ports);
};

extern struct ib_client cm_client;

/*
 * Free the device from a work item, because freeing it flushes ib_wq. The last id may be
 * destroyed from ib_wq itself, or on behalf of memory reclaim.
 */
static inline void cm_dev_release(struct kref *ref)
{
	queue_work(cm_slow_wq, &container_of(ref, struct cm_dev, ref)->release);
}

/* Returns the CM's device for @ib with a reference, or NULL if it has none or is removed. */
static inline struct cm_dev *cm_dev_get(struct ib_device *ib)
{
	struct cm_dev *dev;

	rcu_read_lock();
	dev = ib_get_client_data(ib, &cm_client);
	if (dev)
		kref_get(&dev->ref);
	rcu_read_unlock();
	return dev;
}

static inline void cm_dev_put(struct cm_dev *dev)
{
	kref_put(&dev->ref, cm_dev_release);
}

/* Returns port @num, or NULL if there is no such port or it does not support the CM. */
static inline struct cm_port *cm_dev_port(struct cm_dev *dev, u32 num)
{
	if (!num || num > dev->nr_ports || !rdma_cap_ib_cm(dev->ib, num))
		return NULL;
	return &dev->ports[num - 1];
}

static inline bool cm_port_is_roce(const struct cm_port *port)
{
	return rdma_protocol_roce(port->dev->ib, port->num);
}

void cm_dev_for_each(void (*fn)(struct cm_dev *dev, void *arg), void *arg);
void cm_dev_walk_rcu(void (*fn)(struct cm_dev *dev, void *arg), void *arg);

#endif
