/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An adapter and its tables. */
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
#include "port.h"

/**
 * struct cm_dev - an adapter, kept past its removal until its last id is gone
 * @ref: one for being registered, one for each id
 * @node: on the list of devices
 * @ib: the adapter, held
 * @pending: received requests whose handshake is not over
 * @backlog: received requests that no listener has seen yet
 * @gc_work: drops old @dup_cache
 * @timewait_work: ends @timewaits
 * @release: frees it
 * @lock: guards the rest
 * @listeners: listening ids, by service ID
 * @remote_qps: ids, by the remote QP that they are connected to
 * @timewaits: ids in that state
 * @timewait_at: when @timewait_work is due, or KTIME_MAX
 * @requests: struct cm_request, live and remembered
 * @dup_cache: the remembered ones, oldest first
 * @nr_cached: how many @dup_cache has
 * @nr_ports: how many @ports has
 * @ports: port n is at n - 1
 */
struct cm_dev {
	struct kref ref;
	struct list_head node;
	struct ib_device *ib;
	atomic_t pending;
	atomic_t backlog;
	struct delayed_work gc_work;
	struct delayed_work timewait_work;
	struct work_struct release;

	spinlock_t lock;	/* and below, what it guards */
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

/* The last id may be destroyed from ib_wq, or on behalf of memory reclaim. */
static inline void cm_dev_release(struct kref *ref)
{
	queue_work(cm_slow_wq, &container_of(ref, struct cm_dev, ref)->release);
}

/* Returns NULL if @ib has no CM, or no longer. */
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

/* Returns NULL if there is no such port, or it never had a CM. */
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

#endif
