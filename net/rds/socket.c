// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Registers AF_RDS, and implements the creation, bind(), connect(), poll() and release of
 * sockets.
 */
#include <linux/module.h>
#include <linux/poll.h>

#include "addr.h"
#include "cong.h"
#include "laddr.h"
#include "mr.h"
#include "msg.h"
#include "options.h"
#include "quota.h"
#include "recv.h"
#include "send.h"
#include "socket.h"
#include "transport.h"
#include "wire.h"

/* The list of all RDS sockets, which rds-info reads. */
DEFINE_MUTEX(rds_socks_lock);
LIST_HEAD(rds_socks);

static struct proto rds_proto = {
	.name = "RDS",
	.owner = THIS_MODULE,
	.obj_size = sizeof(struct rds_sock),
};

/* Process context. It never waits for a peer: queued messages are orphaned or discarded. */
static int rds_release(struct socket *sock)
{
	struct rds_sock *rs;

	if (!sock->sk)
		return 0;
	rs = to_rds_sock(sock->sk);
	scoped_guard(mutex, &rds_socks_lock)
		list_del(&rs->node);
	rds_cong_remove_waiter(rs);
	rds_recv_close(rs);
	rds_send_close(rs);
	rds_mr_remove_all(rs);
	rds_port_unbind(rs);
	if (rs->traces.rx_traces)
		atomic_dec(&rds_nr_rx_tracers);
	if (rs->transport)
		module_put(rs->transport->owner);

	sock_orphan(&rs->sk);
	sock->sk = NULL;
	sock_put(&rs->sk);
	return 0;
}

/* Chooses a transport unless the socket has one, and binds. The caller holds the socket lock. */
static int rds_bind_locked(struct rds_sock *rs, const struct rds_addr *addr)
{
	const struct rds_transport *chosen;
	struct net *net = sock_net(&rs->sk);
	int err;

	if (rs->laddr)
		return -EINVAL;
	if (!ipv6_addr_any(&rs->peer.ip) && rs->peer.scope && addr->scope &&
	    rs->peer.scope != addr->scope)
		return -EINVAL;
	if (rs->transport) {
		err = rs->transport->check(net, addr);
		return err == -ENODEV ? -ENOPROTOOPT : err ?: rds_port_bind(rs, addr);
	}

	chosen = rds_transport_get_preferred(net, addr);
	if (IS_ERR(chosen))
		return PTR_ERR(chosen);
	WRITE_ONCE(rs->transport, chosen);
	err = rds_port_bind(rs, addr);
	if (err) {
		WRITE_ONCE(rs->transport, NULL);
		module_put(chosen->owner);
	}
	return err;
}

static int rds_bind(struct socket *sock, struct sockaddr_unsized *name, int length)
{
	struct rds_addr addr;
	int err;

	if (rds_addr_parse(&addr, name, length) || addr.port == RDS_PORT_HANDSHAKE)
		return -EINVAL;
	lock_sock(sock->sk);
	err = rds_bind_locked(to_rds_sock(sock->sk), &addr);
	release_sock(sock->sk);
	return err;
}

/* connect() only sets the default destination. It sends nothing. */
static int rds_connect(struct socket *sock, struct sockaddr_unsized *name, int length, int flags)
{
	struct rds_sock *rs = to_rds_sock(sock->sk);
	struct rds_addr addr;
	int err = rds_addr_parse(&addr, name, length);

	if (err)
		return err;
	lock_sock(&rs->sk);
	if (addr.scope && rs->bound.scope && addr.scope != rs->bound.scope)
		err = -EINVAL;
	else
		rs->peer = addr;
	release_sock(&rs->sk);
	return err;
}

static int rds_getname(struct socket *sock, struct sockaddr *name, int of_peer)
{
	union rds_sockaddr *result = (union rds_sockaddr *)name;
	struct rds_sock *rs = to_rds_sock(sock->sk);
	struct rds_addr addr, peer;

	lock_sock(&rs->sk);
	peer = rs->peer;
	addr = of_peer ? peer : rs->bound;
	release_sock(&rs->sk);

	if (!ipv6_addr_any(&addr.ip))
		return rds_sockaddr_build(result, &addr.ip, addr.scope, addr.port);
	if (of_peer)
		return -ENOTCONN;
	if (ipv6_addr_any(&peer.ip)) {
		result->in = (struct sockaddr_in) { .sin_family = AF_UNSPEC };
		return sizeof(result->in);
	}
	/* An unbound socket that is connected reports the wildcard of its peer's family. */
	if (rds_ip_is_v4(&peer.ip))
		ipv6_addr_set_v4mapped(0, &addr.ip);
	return rds_sockaddr_build(result, &addr.ip, 0, 0);
}

static __poll_t rds_poll(struct file *file, struct socket *sock, poll_table *wait)
{
	struct rds_sock *rs = to_rds_sock(sock->sk);
	__poll_t mask = 0;

	sock_poll_wait(file, sock, wait);
	/*
	 * Without RDS_CONG_MONITOR, the end of congestion is reported once, with no data to read.
	 */
	if (!READ_ONCE(rs->cong_monitor) && rds_cong_take_notify(rs))
		mask |= EPOLLIN | EPOLLRDNORM | EPOLLWRBAND;
	if (rds_sock_is_readable(rs) || !list_empty(&rs->zcookie_queue))
		mask |= EPOLLIN | EPOLLRDNORM;
	if (rds_sock_has_room(rs))
		mask |= EPOLLOUT | EPOLLWRNORM;
	return mask;
}

static const struct proto_ops rds_proto_ops = {
	.family = AF_RDS,
	.owner = THIS_MODULE,
	.release = rds_release,
	.bind = rds_bind,
	.connect = rds_connect,
	.getname = rds_getname,
	.poll = rds_poll,
	.ioctl = rds_ioctl,
	.setsockopt = rds_setsockopt,
	.getsockopt = rds_getsockopt,
	.sendmsg = rds_sendmsg,
	.recvmsg = rds_recvmsg,
	.socketpair = sock_no_socketpair,
	.accept = sock_no_accept,
	.listen = sock_no_listen,
	.shutdown = sock_no_shutdown,
	.mmap = sock_no_mmap,
};

static int rds_create(struct net *net, struct socket *sock, int protocol, int kern)
{
	struct rds_sock *rs;
	struct sock *sk;

	if (sock->type != SOCK_SEQPACKET || protocol)
		return -ESOCKTNOSUPPORT;
	sk = sk_alloc(net, AF_RDS, GFP_KERNEL, &rds_proto, kern);
	if (!sk)
		return -ENOMEM;
	sock_init_data(sock, sk);
	sock_set_flag(sk, SOCK_RCU_FREE);
	sock->ops = &rds_proto_ops;

	rs = to_rds_sock(sk);
	rs->user = rds_quota_user(current_user_ns(), current_euid());
	xa_init_flags(&rs->flows, XA_FLAGS_LOCK_BH | XA_FLAGS_ACCOUNT);
	xa_init_flags(&rs->mrs, XA_FLAGS_LOCK_BH | XA_FLAGS_ACCOUNT);
	mutex_init(&rs->recv_mutex);
	spin_lock_init(&rs->lock);
	INIT_LIST_HEAD(&rs->cong_node);
	INIT_LIST_HEAD(&rs->recv_queue);
	INIT_LIST_HEAD(&rs->notify_queue);
	INIT_LIST_HEAD(&rs->zcookie_queue);
	guard(mutex)(&rds_socks_lock);
	list_add_tail(&rs->node, &rds_socks);
	return 0;
}

static const struct net_proto_family rds_family = {
	.family = AF_RDS,
	.create = rds_create,
	.owner = THIS_MODULE,
};

int __init rds_sockets_init(void)
{
	int err = proto_register(&rds_proto, true);

	if (err)
		return err;
	err = sock_register(&rds_family);
	if (err)
		proto_unregister(&rds_proto);
	return err;
}

void rds_sockets_cleanup(void)
{
	sock_unregister(AF_RDS);
	proto_unregister(&rds_proto);
}
