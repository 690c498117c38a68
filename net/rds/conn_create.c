// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Creates a connection when a socket first sends to a peer, or when a peer first connects to us.
 * Creation is serialised by rds_conns_lock, so a key has one live connection at most.
 */
#include <linux/rds.h>

#include "addr.h"
#include "conn.h"
#include "conn_create.h"
#include "fsm.h"
#include "laddr.h"
#include "link.h"
#include "loop.h"
#include "path.h"
#include "quota.h"
#include "sender.h"
#include "stats.h"
#include "sysctl.h"
#include "transport.h"
#include "wire.h"
#include "worker.h"

/* The limit on connection requests that wait for one connection's worker. */
#define RDS_MAX_REQUESTS	64

/* A TCP connection to an address of this host uses the loopback transport instead. */
static const struct rds_transport *rds_conn_transport(const struct rds_conn_key *key,
						      const struct rds_transport *transport)
{
	struct rds_addr peer = { key->peer, key->scope };

	if (transport->type == RDS_TRANS_TCP && rds_addr_is_local(key->net, &peer))
		return &rds_loop;
	return transport;
}

static struct rds_conn *rds_conn_alloc(const struct rds_conn_key *key,
				       const struct rds_transport *transport, kuid_t user)
{
	u8 paths = transport->mp_capable ? RDS_MAX_PATHS : 1, i;
	struct rds_conn *conn = kzalloc(struct_size(conn, paths, paths), GFP_KERNEL);

	if (!conn)
		return NULL;
	conn->key = *key;
	conn->user = user;
	conn->transport = transport;
	conn->refs = 1;
	conn->max_paths = paths;
	conn->nr_paths = transport->mp_capable ? 0 : 1;
	conn->nr_tx_paths = 1;
	conn->may_be_swapped = true;
	conn->generation = get_random_u32_inclusive(1, INT_MAX);
	spin_lock_init(&conn->lock);
	xa_init_flags(&conn->port_sequences, XA_FLAGS_LOCK_BH);
	INIT_LIST_HEAD(&conn->laddr_node);
	INIT_LIST_HEAD(&conn->requests);
	INIT_LIST_HEAD(&conn->senders);
	INIT_LIST_HEAD(&conn->orphans);
	for (i = 0; i < paths; i++)
		rds_path_init(conn, i);
	rds_worker_init(conn);

	conn->laddr = rds_laddr_get(key->net, &key->local, key->scope);
	conn->pongs = rds_sender_alloc(conn, RDS_USER_PEERS);
	if (!conn->laddr || !conn->pongs) {
		rds_conn_free(conn);
		return NULL;
	}
	list_add(&conn->pongs->conn_node, &conn->senders);
	return conn;
}

static struct rds_conn *rds_conn_create(const struct rds_conn_key *key,
					const struct rds_transport *transport, kuid_t user)
{
	int err = rds_quota_charge(&rds_conn_quota, user, 1, rds_setting(max_connections),
				   GFP_KERNEL);
	struct rds_conn *conn;

	if (err)
		return ERR_PTR(err == -EDQUOT ? -ENFILE : err);
	conn = rds_conn_alloc(key, rds_conn_transport(key, transport), user);
	if (conn && !rds_conn_add(conn))
		return conn;
	if (conn)
		rds_conn_free(conn);
	rds_quota_uncharge(&rds_conn_quota, user, 1);
	return ERR_PTR(-ENOMEM);
}

/*
 * Takes a reference, and returns true. The exception is an unreferenced loopback connection whose
 * peer address has left this host: that one is marked dead, so that the caller creates another.
 */
static bool rds_conn_tryget(struct rds_conn *conn, const struct rds_transport *transport)
{
	bool moved = conn->transport == &rds_loop &&
		     rds_conn_transport(&conn->key, transport) != &rds_loop;
	bool held;

	spin_lock_bh(&conn->lock);
	held = !moved || conn->refs;
	if (held) {
		conn->refs++;
	} else {
		WRITE_ONCE(conn->paths->state, RDS_DEAD);
		rds_conn_schedule(conn);
	}
	spin_unlock_bh(&conn->lock);
	return held;
}

/**
 * rds_conn_get() - look up or create a connection, and take a reference
 * @key: identifies the connection
 * @transport: the caller's transport
 * @user: the user to charge for a new connection
 *
 * Context: process context. Takes rds_conns_lock.
 * Return: the connection; ERR_PTR(-ENFILE) at the limit of max_connections; or ERR_PTR(-ENOMEM).
 */
struct rds_conn *rds_conn_get(const struct rds_conn_key *key, const struct rds_transport *transport,
			      kuid_t user)
{
	struct rds_conn *conn;

	guard(mutex)(&rds_conns_lock);
	rcu_read_lock();
	conn = rds_conn_lookup(key);
	rcu_read_unlock();
	if (conn && rds_conn_tryget(conn, transport))
		return conn;

	/* An unprivileged owner of a namespace can act as its peers, so it pays for them too. */
	conn = rds_conn_create(key, transport, rds_quota_user(key->net->user_ns, user));
	if (IS_ERR(conn))
		rds_count_drop(key, PTR_ERR(conn) == -ENFILE ? RDS_WHY_CONN_LIMIT :
							       RDS_WHY_NO_RESOURCE);
	return conn;
}

/* A TCP peer with the higher address asks us to connect to it. May sleep. */
void rds_conn_peer_wants_connect(const struct rds_conn_key *key,
				 const struct rds_transport *transport)
{
	struct rds_conn *conn = rds_conn_get(key, transport, RDS_USER_PEERS);

	if (IS_ERR(conn))
		return;
	rds_conn_set_pending(conn, RDS_PENDING_PEER_CONNECT);
	rds_conn_put(conn);
}
EXPORT_SYMBOL_NS_GPL(rds_conn_peer_wants_connect, HAWSER_NS);

/**
 * rds_link_queue_request() - pass a peer's connection request to the connection worker
 * @link: the request, with its key and attempt filled in
 * @transport: the transport that received it
 *
 * Context: process context. Creates the connection if there is none.
 * Return: true if the connection now owns @link, in which case the worker may close it at any
 * time. On false, the caller rejects and frees it.
 */
bool rds_link_queue_request(struct rds_link *link, const struct rds_transport *transport)
{
	struct rds_conn *conn = rds_conn_get(&link->key, transport, RDS_USER_PEERS);
	bool taken;

	if (IS_ERR(conn))
		return false;
	spin_lock_bh(&conn->lock);
	taken = conn->transport == transport && conn->nr_requests < RDS_MAX_REQUESTS;
	if (taken) {
		rds_link_attach(link, conn);
		link->last_activity = jiffies;
		list_add_tail(&link->req_node, &conn->requests);
		conn->nr_requests++;
		rds_conn_schedule(conn);
	}
	spin_unlock_bh(&conn->lock);
	if (!taken)
		rds_count_drop(&conn->key, RDS_WHY_CONN_LIMIT);
	rds_conn_put(conn);
	return taken;
}
EXPORT_SYMBOL_NS_GPL(rds_link_queue_request, HAWSER_NS);
