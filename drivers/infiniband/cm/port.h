/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* struct cm_port: the MAD agent, the counters and the peer table of one port. */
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
 * struct cm_port - the CM's state for one port's QP1
 * @dev: the adapter that the port belongs to
 * @agent: the MAD agent, or NULL if the port has no CM. A peer may post to it until
 *	cm_peer_close() has returned.
 * @num: the port number, from 1
 *
 * Atomic, or accessed without a lock:
 * @counters: the sysfs counters
 * @posted: MADs that are posted and not yet completed
 * @unsent: responses and detached DREQs that are queued in the peers' pacers
 * @detached: DREQs of destroyed ids, sent or not, that have had no DREP
 * @deferred: received messages in the peers' inboxes
 * @last_progress: jiffies at the last send completion, or at a post when @posted was 0
 * @stalled: the watchdog has reported a stall, and no send has completed since
 * @watchdog: checks for a stall while @posted is not 0
 * @drain_wait: woken when @unsent reaches 0
 *
 * @lock: guards the fields below
 * @probe_limit: rate limit for probes to unresponsive peers
 * @peers: all peers, by address
 * @idle: the peers that have no reference, least recently used first
 * @nr_peers: number of @peers
 * @nr_senders: number of @peers that were added for a received message
 * @closed: the port is not open yet or is being removed; no peer can be looked up or added.
 *	Also read without the lock.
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

	spinlock_t lock;	/* guards the fields below */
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
