/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A port's state and counters. */
#ifndef CM_PORT_H
#define CM_PORT_H

#include <linux/atomic.h>
#include <linux/list.h>
#include <linux/ratelimit.h>
#include <linux/rbtree.h>
#include <linux/spinlock.h>
#include <linux/timer.h>
#include <linux/wait.h>

#include <compat/compat.h>

#include "wire.h"

struct cm_dev;
struct ib_mad_agent;

#define CM_GSI_QPN	1

/* The sysfs groups, each with one counter for each message type. */
enum cm_counter {
	CM_TX_MSGS,
	CM_TX_RETRIES,
	CM_RX_MSGS,
	CM_RX_DUPLICATES,
	CM_NR_COUNTERS
};

/**
 * struct cm_port - the CM's end of one port's QP1
 * @dev: its device
 * @agent: NULL if the port has no CM; usable until cm_peer_close() has returned
 * @num: its number
 * @counters: for sysfs
 * @posted: sends that the adapter has not completed
 * @unsent: answers and goodbyes that wait in the peers' pacers
 * @detached: DREQs of destroyed ids, sent or not, that have had no answer
 * @deferred: arrivals that wait in the peers' inboxes
 * @last_progress: when a send last completed, or was posted to an idle port
 * @stalled: the current lack of progress has been reported
 * @watchdog: looks for a stall while sends are posted
 * @probe_limit: limits early resends to peers that have not answered lately
 * @drain_wait: woken when @unsent reaches 0
 * @lock: guards the rest
 * @peers: by address
 * @idle: the peers that nothing holds, longest idle first
 * @nr_peers: how many @peers has
 * @nr_senders: how many of those were made for an arrival
 * @closed: the device is going, and @peers no longer changes
 */
struct cm_port {
	struct cm_dev *dev;
	struct ib_mad_agent *agent;
	u32 num;
	atomic_long_t counters[CM_NR_COUNTERS][CM_NR_TYPES];
	atomic_t posted;
	atomic_t unsent;
	atomic_t detached;
	atomic_t deferred;
	unsigned long last_progress;
	bool stalled;
	struct timer_list watchdog;
	struct ratelimit_state probe_limit;
	wait_queue_head_t drain_wait;

	spinlock_t lock;	/* and below, what it guards */
	struct rb_root peers;
	struct list_head idle;
	unsigned int nr_peers;
	unsigned int nr_senders;
	bool closed;
};

static inline void cm_count(struct cm_port *port, enum cm_counter counter, enum cm_type type)
{
	atomic_long_inc(&port->counters[counter][type]);
}

void cm_port_init(struct cm_port *port, struct cm_dev *dev, u32 num);
int cm_port_open(struct cm_port *port);
void cm_port_close(struct cm_port *port);

#endif
