// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The listener of a network namespace, on TCP port 16385. A socket from a lower address becomes a
 * connection request. A socket from a higher address only asks us to connect, and is reset.
 */
#include <linux/rds.h>

#include "../addr.h"
#include "../link.h"
#include "../stats.h"
#include "../transport.h"
#include "link.h"
#include "listen.h"
#include "main.h"

/*
 * Fills in the link's key and port. Returns false if an address is unknown, or the peer's is
 * local.
 */
static bool rds_tcp_fill_key(struct rds_link *link, struct socket *sock)
{
	struct rds_conn_key *key = &link->key;
	union rds_sockaddr local, peer;
	struct rds_addr ours, theirs;

	/*
	 * With 2, getname() also works on a socket that was reset, which may still hold messages.
	 */
	if (kernel_getsockname(sock, &local.sa) < 0 || sock->ops->getname(sock, &peer.sa, 2) < 0)
		return false;
	ours = rds_sockaddr_parse(&local);
	theirs = rds_sockaddr_parse(&peer);
	link->port = ntohs(peer.in.sin_port);
	*key = (struct rds_conn_key) {
		.net = sock_net(sock->sk),
		.peer = theirs.ip,
		.local = ours.ip,
		.scope = ours.scope ?: theirs.scope,
		.transport = RDS_TRANS_TCP,
	};
	return !rds_addr_is_local(key->net, &theirs);
}

/* Returns true if the core has taken @link, and @sock with it. */
static bool rds_tcp_handle_accepted(struct rds_link *link, struct socket *sock)
{
	if (!rds_tcp_fill_key(link, sock)) {
		rds_count(tcp_listen_closed_stale);
		return false;
	}
	if (rds_key_is_lower(&link->key)) {
		rds_count(tcp_connect_raced);
		rds_conn_peer_wants_connect(&link->key, &rds_tcp_transport);
		return false;
	}
	to_tcp_link(link)->sock = sock;
	return rds_link_queue_request(link, &rds_tcp_transport);
}

static int rds_tcp_accept_one(struct rds_tcp_net *tn)
{
	struct rds_link *link = rds_tcp_alloc();
	struct socket *sock;
	int err = link ? kernel_accept(tn->listener, &sock, O_NONBLOCK) : -ENOMEM;

	if (!err && rds_tcp_handle_accepted(link, sock))
		return 0;
	if (!err) {
		rds_tcp_abort(sock);
		sock_release(sock);
	}
	if (link)
		kfree(to_tcp_link(link));
	return err;
}

/* Accepts one socket for each run, so that a busy listener does not hog the workqueue. */
static void rds_tcp_accept_worker(struct work_struct *work)
{
	struct rds_tcp_net *tn = container_of(work, struct rds_tcp_net, accept_work.work);
	int err = rds_tcp_accept_one(tn);

	if (!err)
		rds_tcp_schedule(&tn->accept_work);
	else if (err != -EAGAIN)
		rds_tcp_schedule_retry(&tn->accept_work);
}

/* Opens one listener for IPv4 and, if the host has it, IPv6. Process context. */
int rds_tcp_listen(struct net *net)
{
	union rds_sockaddr any_addr = { .in6 = { ipv6_mod_enabled() ? AF_INET6 : AF_INET,
						 htons(RDS_TCP_PORT) } };
	struct rds_tcp_net *tn = rds_tcp_net(net);
	int err = sock_create_kern(net, any_addr.sa.sa_family, SOCK_STREAM, IPPROTO_TCP,
				   &tn->listener);

	if (err)
		return err;
	tn->listener->sk->sk_reuse = SK_CAN_REUSE;
	tn->listener->sk->sk_ipv6only = false;
	INIT_DELAYED_WORK(&tn->accept_work, rds_tcp_accept_worker);
	rds_tcp_set_callbacks(tn->listener->sk, &tn->accept_work);
	err = kernel_bind(tn->listener, (struct sockaddr_unsized *)&any_addr, sizeof(any_addr)) ?:
	      kernel_listen(tn->listener, SOMAXCONN);
	if (err)
		rds_tcp_unlisten(net);
	return err;
}

/* The listener's callbacks run under RCU without the socket lock, so wait for a grace period. */
void rds_tcp_unlisten(struct net *net)
{
	struct rds_tcp_net *tn = rds_tcp_net(net);

	rds_tcp_set_callbacks(tn->listener->sk, NULL);
	synchronize_net();
	cancel_delayed_work_sync(&tn->accept_work);
	sock_release(tn->listener);
}
