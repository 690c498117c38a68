// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The table of connections: lookup, removal, and the events that reach connections through the
 * table (resets, unloading, and netdev and neighbour changes).
 *
 * A connection that has been up stays until its module or namespace goes away, because its
 * sequence numbers keep a retransmitted message from being delivered twice. Any other connection
 * is freed after its last reference. Up to 1,024 unused loopback connections are cached instead,
 * so that rds-info still shows them.
 */
#include <net/netevent.h>

#include "common/neighbour.h"
#include "addr.h"
#include "conn.h"
#include "dedup.h"
#include "fsm.h"
#include "laddr.h"
#include "loop.h"
#include "main.h"
#include "msg.h"
#include "path.h"
#include "queue.h"
#include "quota.h"
#include "transport.h"

#define RDS_MAX_CACHED	1024

/* Guards changes to rds_conns (by id), rds_peers (by namespace and peer) and rds_nr_cached. */
DEFINE_MUTEX(rds_conns_lock);
DEFINE_XARRAY_ALLOC1(rds_conns);
static struct rhltable rds_peers;
static unsigned int rds_nr_cached;
DEFINE_RDS_QUOTA(rds_conn_quota);
static DECLARE_WAIT_QUEUE_HEAD(rds_conn_freed_wait);

static const struct rhashtable_params rds_peer_params = {
	.head_offset = offsetof(struct rds_conn, node),
	.key_offset = offsetof(struct rds_conn, key),
	.key_len = offsetofend(struct rds_conn_key, peer),
	.automatic_shrinking = true,
};

#define rds_for_each_to_peer(conn, position, key) \
	rhl_for_each_entry_rcu(conn, position, \
			       rhltable_lookup(&rds_peers, key, rds_peer_params), node)

/*
 * Returns the connection of @key, with no reference, or NULL. The caller holds the RCU read lock.
 */
struct rds_conn *rds_conn_lookup(const struct rds_conn_key *key)
{
	struct rhlist_head *position;
	struct rds_conn *conn;

	rds_for_each_to_peer(conn, position, key)
		if (!memcmp(&conn->key, key, sizeof(*key)) &&
		    (conn->transport != &rds_loop || rds_conn_state(conn) != RDS_DEAD))
			return conn;
	return NULL;
}

/* Frees a connection that is in no table. */
void rds_conn_free(struct rds_conn *conn)
{
	if (conn->laddr)
		rds_laddr_put(conn->laddr);
	rds_msg_put(conn->peer_map);
	rds_dedup_free(conn);
	kfree(conn->pongs);
	kfree_rcu(conn, rcu);
}

/* Gives @conn its id and adds it to the tables. The caller holds rds_conns_lock. */
int rds_conn_add(struct rds_conn *conn)
{
	if (xa_alloc(&rds_conns, &conn->id, NULL, xa_limit_31b, GFP_KERNEL))
		return -ENOMEM;
	if (rhltable_insert(&rds_peers, &conn->node, rds_peer_params)) {
		xa_erase(&rds_conns, conn->id);
		return -ENOMEM;
	}
	xa_store(&rds_conns, conn->id, conn, GFP_KERNEL);
	if (conn->transport == &rds_loop)
		return 0;
	xa_lock_bh(&conn->laddr->ports);
	list_add(&conn->laddr_node, &conn->laddr->conns);
	xa_unlock_bh(&conn->laddr->ports);
	return 0;
}

/* Drops a reference. After the last one, the worker decides whether to free the connection. */
void rds_conn_put(struct rds_conn *conn)
{
	spin_lock_bh(&conn->lock);
	if (!--conn->refs)
		queue_work(rds_wq, &conn->work);
	spin_unlock_bh(&conn->lock);
}

/*
 * A connection with no reference and no request can be freed if it is dead, if it is an uncached
 * loopback connection, or if it is idle and has no sequence or attempt number to remember.
 */
static bool rds_conn_is_unused(struct rds_conn *conn)
{
	const struct rds_conn_path *path = conn->paths;

	lockdep_assert_held(&conn->lock);
	if (conn->refs || conn->nr_requests)
		return false;
	return path->state == RDS_DEAD || (conn->transport == &rds_loop && !conn->cached) ||
	       (path->state == RDS_IDLE && !path->was_up && !path->next_rx_seq &&
		!test_bit(RDS_PENDING_PEER_CONNECT, &conn->pending) &&
		ktime_get() >= path->peer_attempts.expires);
}

/* Frees or caches an unused connection. The worker calls this last, since @conn may be gone. */
void rds_conn_free_if_unused(struct rds_conn *conn)
{
	scoped_guard(spinlock_bh, &conn->lock)
		if (!rds_conn_is_unused(conn))
			return;

	guard(mutex)(&rds_conns_lock);
	scoped_guard(spinlock_bh, &conn->lock) {
		if (!rds_conn_is_unused(conn))
			return;
		rds_queue_purge(conn);
	}
	if (conn->cached)
		rds_nr_cached--;
	else
		rds_quota_uncharge(&rds_conn_quota, conn->user, 1);
	if (conn->transport == &rds_loop && rds_conn_state(conn) != RDS_DEAD &&
	    rds_nr_cached < RDS_MAX_CACHED) {
		conn->cached = true;
		rds_nr_cached++;
		return;
	}
	xa_lock_bh(&conn->laddr->ports);
	list_del(&conn->laddr_node);
	xa_unlock_bh(&conn->laddr->ports);
	rhltable_remove(&rds_peers, &conn->node, rds_peer_params);
	xa_erase(&rds_conns, conn->id);

	timer_shutdown_sync(&conn->timer);
	cancel_work(&conn->work);
	rds_conn_free(conn);
	wake_up_all(&rds_conn_freed_wait);
}

static bool rds_conn_matches(const struct rds_conn *conn, const struct net *net,
			     const struct rds_transport *transport)
{
	return conn && conn->key.net == net && (!transport || conn->transport == transport);
}

static void rds_conns_set_pending(struct net *net, const struct rds_transport *transport,
				  enum rds_pending pending)
{
	struct rds_conn *conn;
	unsigned long id;

	guard(mutex)(&rds_conns_lock);
	xa_for_each(&rds_conns, id, conn)
		if (rds_conn_matches(conn, net, transport))
			rds_conn_set_pending(conn, pending);
}

/* Schedules a reset of every connection of @transport in @net. May sleep. */
void rds_conns_reset(struct net *net, const struct rds_transport *transport)
{
	rds_conns_set_pending(net, transport, RDS_PENDING_RESET);
}
EXPORT_SYMBOL_NS_GPL(rds_conns_reset, HAWSER_NS);

static bool rds_conn_exists(unsigned long id, struct net *net,
			    const struct rds_transport *transport)
{
	guard(rcu)();
	return rds_conn_matches(xa_load(&rds_conns, id), net, transport);
}

/*
 * Destroys the connections of @transport in @net, or of all transports if it is NULL, and waits
 * until they are freed. The caller ensures that they have no sockets and that no listener creates
 * new ones.
 */
void rds_conns_destroy(struct net *net, const struct rds_transport *transport)
{
	unsigned long id;
	void *any;

	rds_conns_set_pending(net, transport, RDS_PENDING_DESTROY);
	xa_for_each(&rds_conns, id, any)
		wait_event(rds_conn_freed_wait, !rds_conn_exists(id, net, transport));
}
EXPORT_SYMBOL_NS_GPL(rds_conns_destroy, HAWSER_NS);

/* A neighbour has been resolved, so the connections to it need not wait out their backoff. */
static int rds_neighbour_event(struct notifier_block *block, unsigned long event, void *subject)
{
	struct neighbour *neigh = netevent_valid_neigh(event, subject);
	struct rhlist_head *position;
	struct rds_conn_key key = {};
	struct rds_conn *conn;

	if (!neigh)
		return NOTIFY_DONE;
	if (neigh->tbl->family == AF_INET)
		ipv6_addr_set_v4mapped(*(__be32 *)neigh->primary_key, &key.peer);
	else
		memcpy(&key.peer, neigh->primary_key, sizeof(key.peer));

	guard(rcu)();
	key.net = dev_net(neigh->dev);
	rds_for_each_to_peer(conn, position, &key) {
		/*
		 * A connection in RDS_WAITING is not being freed, and the lock keeps it in that
		 * state.
		 */
		spin_lock_bh(&conn->lock);
		if (rds_conn_state(conn) == RDS_WAITING)
			rds_conn_set_pending(conn, RDS_PENDING_RETRY_NOW);
		spin_unlock_bh(&conn->lock);
	}
	return NOTIFY_DONE;
}

/* A netdev has come up with carrier, so all connections of its namespace retry or probe. */
static int rds_netdev_event(struct notifier_block *block, unsigned long event, void *subject)
{
	struct net_device *dev = netdev_notifier_info_to_dev(subject);

	if ((event == NETDEV_UP || event == NETDEV_CHANGE) && netif_carrier_ok(dev))
		rds_conns_set_pending(dev_net(dev), NULL, RDS_PENDING_RETRY_NOW);
	return NOTIFY_DONE;
}

static struct notifier_block rds_neighbour_block = { .notifier_call = rds_neighbour_event };
static struct notifier_block rds_netdev_block = { .notifier_call = rds_netdev_event };

int __init rds_conns_init(void)
{
	int err = rhltable_init(&rds_peers, &rds_peer_params);

	if (err)
		return err;
	err = register_netdevice_notifier(&rds_netdev_block);
	if (err)
		rhltable_destroy(&rds_peers);
	else
		register_netevent_notifier(&rds_neighbour_block);
	return err;
}

void rds_conns_cleanup(void)
{
	unregister_netevent_notifier(&rds_neighbour_block);
	unregister_netdevice_notifier(&rds_netdev_block);
	rhltable_destroy(&rds_peers);
	xa_destroy(&rds_conns);
}
