// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Connects, accepts and closes the TCP socket of a link. The socket's callbacks process ACKs and
 * short messages, and schedule the link's work item for all else.
 *
 * Only the lower address opens sockets that carry messages. The higher address opens a wakeup
 * socket instead, whose link ends with the reason "prodded". The peer resets that socket, and
 * connects back.
 */
#include <linux/rds.h>

#include "../addr.h"
#include "../info.h"
#include "../link.h"
#include "../msg.h"
#include "../stats.h"
#include "../wire.h"
#include "direct.h"
#include "link.h"
#include "main.h"
#include "stream.h"

#define RDS_KEEPALIVE_SECONDS	5
#define RDS_KEEPALIVE_PROBES	5
#define RDS_PORT_TRIES		64

static void rds_tcp_wake(struct sock *sk)
{
	struct delayed_work *work;

	guard(rcu)();
	work = rcu_dereference_sk_user_data(sk);
	if (work)
		rds_tcp_schedule(work);
}

/* The link of @sk, which is no listener; NULL once that is closing. Needs RCU. */
static struct rds_tcp_link *rds_tcp_link_of(struct sock *sk)
{
	struct delayed_work *work = rcu_dereference_sk_user_data(sk);

	return work ? container_of(work, struct rds_tcp_link, work) : NULL;
}

static void rds_tcp_data_ready(struct sock *sk)
{
	struct rds_tcp_link *tl;

	rds_count(tcp_data_ready_calls);
	guard(rcu)();
	tl = rds_tcp_link_of(sk);
	if (!tl || !rds_tcp_receive_directly(tl))
		rds_tcp_wake(sk);
}

/* SOCK_NOSPACE stays set, so TCP calls this for its ACKs. That is how we learn of delivery. */
static void rds_tcp_write_space(struct sock *sk)
{
	struct rds_tcp_link *tl;

	rds_count(tcp_write_space_calls);
	guard(rcu)();
	tl = rds_tcp_link_of(sk);
	if (!tl)
		return;
	rds_tcp_process_acks(tl);
	if (READ_ONCE(tl->wants_space))
		rds_tcp_schedule(&tl->work);
}

/*
 * Makes every event on @sk schedule @work, or nothing if @work is NULL. A listener's children do
 * not inherit @work. Takes the socket lock.
 */
void rds_tcp_set_callbacks(struct sock *sk, struct delayed_work *work)
{
	lock_sock(sk);
	__rcu_assign_sk_user_data_with_flags(sk, work, SK_USER_DATA_NOCOPY);
	sk->sk_data_ready = rds_tcp_wake;
	sk->sk_write_space = rds_tcp_wake;
	sk->sk_state_change = rds_tcp_wake;
	sk->sk_error_report = rds_tcp_wake;
	set_bit(SOCK_NOSPACE, &sk->sk_socket->flags);
	release_sock(sk);
}

/* Resets the connection. TCP then acknowledges no more data, and keeps none after the release. */
void rds_tcp_abort(struct socket *sock)
{
	tcp_abort(sock->sk, ECONNABORTED);
}

static enum rds_reason rds_tcp_reason(const struct rds_tcp_link *tl, int error)
{
	switch (error) {
	case ECONNREFUSED:
		return RDS_WHY_REJECTED;
	case ETIMEDOUT:
		return tl->link.established ? RDS_WHY_SEND_TIMEOUT : RDS_WHY_CONNECT_TIMEOUT;
	case ENETUNREACH:
	case EHOSTUNREACH:
	case EADDRNOTAVAIL:
		return RDS_WHY_NO_ROUTE;
	case ENOMEM:
	case ENOBUFS:
		return RDS_WHY_NO_RESOURCE;
	case 0:
	case EPIPE:
	case ECONNRESET:
		return tl->is_wakeup ? RDS_WHY_PRODDED : RDS_WHY_PEER_CLOSED;
	default:
		return RDS_WHY_BROKEN;
	}
}

/* The link's work item: reports the socket's state, then receives, processes ACKs and sends. */
static void rds_tcp_worker(struct work_struct *work)
{
	struct rds_tcp_link *tl = container_of(work, struct rds_tcp_link, work.work);
	struct sock *sk = tl->sock->sk;
	int state = inet_sk_state_load(sk), error = READ_ONCE(sk->sk_err);

	if (state == TCP_ESTABLISHED && !tl->is_wakeup && !tl->link.established)
		rds_link_established(&tl->link);
	if (state != TCP_SYN_SENT && (state != TCP_ESTABLISHED || tl->is_wakeup)) {
		rds_link_fail(&tl->link, rds_tcp_reason(tl, error));
	} else if (READ_ONCE(tl->started)) {
		if (!rds_tcp_reads_directly(tl)) {
			rds_tcp_receive(tl, false);
			rds_tcp_hand_back(tl);
		}
		rds_tcp_process_acks(tl);
		rds_tcp_send(tl);
	}
}

struct rds_link *rds_tcp_alloc(void)
{
	struct rds_tcp_link *tl = kzalloc(sizeof(*tl), GFP_KERNEL);

	if (!tl)
		return NULL;
	INIT_DELAYED_WORK(&tl->work, rds_tcp_worker);
	tl->barrier = U64_MAX;
	/* A stock peer's TCP acknowledges data on a socket that its RDS may reset unread. */
	tl->link.unconfirmed = true;
	return &tl->link;
}

static void rds_tcp_tune(struct rds_tcp_link *tl)
{
	const struct rds_tcp_net *tn = rds_tcp_net(tl->link.key.net);
	int sndbuf = READ_ONCE(tn->buffer[0]), rcvbuf = READ_ONCE(tn->buffer[1]);
	struct sock *sk = tl->sock->sk;

	tcp_sock_set_nodelay(sk);
	sock_set_keepalive(sk);
	tcp_sock_set_keepidle(sk, RDS_KEEPALIVE_SECONDS);
	tcp_sock_set_keepintvl(sk, RDS_KEEPALIVE_SECONDS);
	tcp_sock_set_keepcnt(sk, RDS_KEEPALIVE_PROBES);
	lock_sock(sk);
	WRITE_ONCE(sk->sk_sndbuf, sndbuf ?: sk->sk_sndbuf);
	WRITE_ONCE(sk->sk_rcvbuf, rcvbuf ?: sk->sk_rcvbuf);
	sk->sk_userlocks |= (sndbuf ? SOCK_SNDBUF_LOCK : 0) | (rcvbuf ? SOCK_RCVBUF_LOCK : 0);
	release_sock(sk);
	rds_tcp_set_callbacks(sk, &tl->work);

	/* These two take the work item for a link's, so a listener must never have them. */
	lock_sock(sk);
	WRITE_ONCE(sk->sk_data_ready, rds_tcp_data_ready);
	WRITE_ONCE(sk->sk_write_space, rds_tcp_write_space);
	release_sock(sk);
}

/* Creates the socket and starts to connect from @port, or from any port if it is 0. */
static int rds_tcp_open(struct rds_tcp_link *tl, u16 port)
{
	const struct rds_conn_key *key = &tl->link.key;
	union rds_sockaddr local, peer;
	int length = rds_sockaddr_build(&local, &key->local, key->scope, port), err;

	rds_sockaddr_build(&peer, &key->peer, key->scope, RDS_TCP_PORT);
	err = sock_create_kern(key->net, local.sa.sa_family, SOCK_STREAM, IPPROTO_TCP, &tl->sock);
	if (err)
		return err;
	/* Links to different peers may share a port. */
	tl->sock->sk->sk_reuse = SK_CAN_REUSE;
	err = kernel_bind(tl->sock, (struct sockaddr_unsized *)&local, length);
	if (err)
		return err;
	rds_tcp_tune(tl);
	err = kernel_connect(tl->sock, (struct sockaddr_unsized *)&peer, length, O_NONBLOCK);
	/*
	 * This 4-tuple is in use. Keep only the index, so that the next attempt picks a new port.
	 */
	if (err == -EADDRNOTAVAIL)
		tl->link.port %= RDS_MAX_PATHS;
	return err == -EINPROGRESS ? 0 : err;
}

/* Picks a random local port that is @index modulo 8. Returns 0 if that port may not be used. */
static u16 rds_tcp_random_port(struct net *net, u16 index)
{
	int low, high, port;

	inet_get_local_port_range(net, &low, &high);
	port = round_down(get_random_u32_inclusive(low, high), RDS_MAX_PATHS) + index;
	return port < low || port > high || inet_is_local_reserved_port(net, port) ? 0 : port;
}

/* Connects from the path's previous port if possible, or else from another with the same index. */
static int rds_tcp_open_path(struct rds_tcp_link *tl)
{
	u16 index = tl->link.port % RDS_MAX_PATHS, port = tl->link.port;
	int tries, err;

	for (tries = 0; tries < RDS_PORT_TRIES; tries++) {
		if (port >= RDS_MAX_PATHS) {
			tl->link.port = port;
			err = rds_tcp_open(tl, port);
			if (err != -EADDRINUSE)
				return err;
			sock_release(tl->sock);
			tl->sock = NULL;
		}
		port = rds_tcp_random_port(tl->link.key.net, index);
	}
	return -ENOBUFS;
}

/* Starts a non-blocking connect, whose outcome the work item reports. Called by the worker. */
void rds_tcp_connect(struct rds_link *link)
{
	struct rds_tcp_link *tl = to_tcp_link(link);
	int err;

	tl->is_wakeup = !rds_key_is_lower(&link->key);
	err = tl->is_wakeup ? rds_tcp_open(tl, 0) : rds_tcp_open_path(tl);
	if (err)
		rds_link_fail(link, rds_tcp_reason(tl, -err));
}

/* TCP's handshake is already over, so the link is established at once. Called by the worker. */
void rds_tcp_accept(struct rds_link *link)
{
	rds_link_established(link);
	rds_tcp_tune(to_tcp_link(link));
}

void rds_tcp_push(struct rds_link *link)
{
	rds_tcp_schedule(&to_tcp_link(link)->work);
}

void rds_tcp_start(struct rds_link *link)
{
	struct rds_tcp_link *tl = to_tcp_link(link);

	tl->snd_una = READ_ONCE(tcp_sk(tl->sock->sk)->write_seq);
	/* Whoever sees this flag must see snd_una too. */
	smp_store_release(&tl->started, true);
	rds_tcp_push(link);
}

/*
 * Closes and frees a link. The peer counts all that our TCP has acknowledged as delivered. So
 * abort the socket first, to stop further ACKs, and then deliver every complete message in it.
 */
void rds_tcp_close(struct rds_link *link)
{
	struct rds_tcp_link *tl = to_tcp_link(link);

	if (tl->sock) {
		rds_tcp_set_callbacks(tl->sock->sk, NULL);
		if (tl->started)
			rds_tcp_wait_for_writer(tl);
		cancel_delayed_work_sync(&tl->work);
		rds_tcp_abort(tl->sock);
		if (!tl->is_wakeup)
			rds_tcp_receive(tl, true);
		rds_tcp_process_acks(tl);
		sock_release(tl->sock);
	}
	rds_msg_put(tl->rx.msg);
	rds_msg_put(tl->tx.msg);
	rds_msg_put(tl->tx_next.msg);
	kfree(tl);
}

void rds_tcp_get_info(struct rds_link *link, struct rds_info *info, bool ipv6)
{
	struct rds_tcp_link *tl = to_tcp_link(link);
	u32 done = READ_ONCE(tl->rx.done), header = sizeof(tl->rx.header);
	u32 length = be32_to_cpu(READ_ONCE(tl->rx.header.length));
	struct sock *sk = tl->sock->sk;
	struct rds6_info_tcp_socket v6 = {
		link->key.local, inet_sk(sk)->inet_sport, link->key.peer, inet_sk(sk)->inet_dport,
		.hdr_rem = header - min(done, header),
		.data_rem = done < header ? 0 : header + length - done,
		.last_sent_nxt = READ_ONCE(tcp_sk(sk)->write_seq),
		.last_expected_una = READ_ONCE(tcp_sk(sk)->write_seq),
		.last_seen_una = READ_ONCE(tcp_sk(sk)->snd_una),
	};
	struct rds_info_tcp_socket v4 = {
		v6.local_addr.s6_addr32[3], v6.local_port, v6.peer_addr.s6_addr32[3],
		v6.peer_port, v6.hdr_rem, v6.data_rem, v6.last_sent_nxt, v6.last_expected_una,
		v6.last_seen_una,
	};

	rds_info_add(info, ipv6 ? (void *)&v6 : &v4);
}
