// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * sendmsg(): builds a message, finds the socket's flow to the destination, waits for congestion
 * to end and for send buffer space, and queues the message on the connection.
 */
#include <linux/rds.h>

#include "addr.h"
#include "cmsg.h"
#include "cong.h"
#include "conn.h"
#include "conn_create.h"
#include "loop.h"
#include "msg.h"
#include "queue.h"
#include "send.h"
#include "sender.h"
#include "sndbuf.h"
#include "socket.h"
#include "stats.h"
#include "transport.h"
#include "wire.h"

#define RDS_SEND_FLAGS	(MSG_DONTWAIT | MSG_ZEROCOPY | MSG_CMSG_COMPAT)

static int rds_send_destination(struct rds_sock *rs, const struct msghdr *mh, struct rds_addr *to)
{
	if (!mh->msg_namelen) {
		lock_sock(&rs->sk);
		*to = rs->peer;
		release_sock(&rs->sk);
	} else if (rds_addr_parse(to, mh->msg_name, mh->msg_namelen)) {
		return -EINVAL;
	}
	if (!rds_sock_is_bound(rs) || ipv6_addr_any(&to->ip))
		return -ENOTCONN;
	if (rds_ip_is_v4(&to->ip) != rds_ip_is_v4(&rs->bound.ip))
		return -EOPNOTSUPP;
	return to->scope && rs->bound.scope && to->scope != rs->bound.scope ? -EINVAL : 0;
}

static struct rds_conn_key rds_send_key(struct rds_sock *rs, const struct rds_addr *to)
{
	return (struct rds_conn_key) {
		.net = sock_net(&rs->sk),
		.peer = to->ip,
		.local = rs->bound.ip,
		.scope = rs->bound.scope ?: to->scope,
		.tos = READ_ONCE(rs->tos),
		.transport = rs->transport->type,
	};
}

/* A flow lasts until its socket closes, so the result stays valid outside RCU. */
static struct rds_flow *rds_flow_lookup(struct rds_sock *rs, const struct rds_addr *to)
{
	struct rds_conn_key key = rds_send_key(rs, to);
	struct rds_conn *conn;
	struct rds_flow *flow;

	guard(rcu)();
	conn = rds_conn_lookup(&key);
	flow = conn ? xa_load(&rs->flows, conn->id) : NULL;
	return flow && flow->conn == conn ? flow : NULL;
}

/*
 * Creates the flow to @to, and the connection if there is none. The caller holds the socket lock.
 */
static struct rds_flow *rds_flow_create(struct rds_sock *rs, const struct rds_addr *to)
{
	struct rds_conn_key key = rds_send_key(rs, to);
	struct rds_conn *conn = rds_conn_get(&key, rs->transport, rs->user);
	struct rds_sender *sender;
	struct rds_flow *flow;

	if (IS_ERR(conn))
		return ERR_CAST(conn);
	flow = kmalloc(sizeof(*flow), GFP_KERNEL_ACCOUNT);
	sender = flow ? rds_sender_get(conn, rs->user) : NULL;
	if (sender) {
		*flow = (struct rds_flow) { rs, conn, sender, LIST_HEAD_INIT(flow->msgs) };
		rs->has_sent = true;
		if (!xa_insert_bh(&rs->flows, conn->id, flow, GFP_KERNEL_ACCOUNT))
			return flow;
		rds_queue_orphan(flow);
	}
	kfree(flow);
	rds_conn_put(conn);
	return ERR_PTR(-ENOMEM);
}

static struct rds_flow *rds_flow_get(struct rds_sock *rs, const struct rds_addr *to)
{
	struct rds_flow *flow = rds_flow_lookup(rs, to);

	if (flow)
		return flow;
	lock_sock(&rs->sk);
	flow = rds_flow_lookup(rs, to) ?: rds_flow_create(rs, to);
	release_sock(&rs->sk);
	return flow;
}

static struct rds_msg *rds_send_payload(struct rds_sock *rs, struct msghdr *mh, bool has_cookie)
{
	bool zcopy = mh->msg_flags & MSG_ZEROCOPY && sock_flag(&rs->sk, SOCK_ZEROCOPY);

	if (zcopy && rs->transport->type != RDS_TRANS_TCP)
		return ERR_PTR(-EOPNOTSUPP);
	if (zcopy != has_cookie)
		return ERR_PTR(-EINVAL);
	return zcopy ? rds_msg_zcopy_from_user(&mh->msg_iter, rs->user) :
		       rds_msg_copy_from_user(&mh->msg_iter);
}

/*
 * Whether this is the socket's first send since it read a message. The peer is then likely to be
 * waiting for it. Further sends gain more from being batched.
 */
static bool rds_send_starts_turn(struct rds_sock *rs)
{
	if (!READ_ONCE(rs->has_read))
		return false;
	WRITE_ONCE(rs->has_read, false);
	return true;
}

/* Queues or delivers @msg, and consumes it unless it returns an error. May sleep. */
static int rds_send(struct rds_sock *rs, const struct rds_addr *to, struct rds_msg *msg,
		    bool nonblock)
{
	struct rds_flow *flow = rds_flow_get(rs, to);
	int err = PTR_ERR_OR_ZERO(flow) ?: rds_cong_wait(rs, flow->conn, to->port, nonblock);

	msg->hdr.src_port = rs->bound.port;
	msg->hdr.dst_port = to->port;
	if (!err && flow->conn->transport != &rds_loop)
		err = rds_sndbuf_wait(rs, msg, nonblock);
	if (err)
		return err;

	rds_count(send_queued);
	if (flow->conn->transport == &rds_loop)
		rds_loop_send(flow->conn, msg);
	else
		rds_queue_add(flow, msg, rds_send_starts_turn(rs));
	return 0;
}

/*
 * Returns once the message is queued, and does not wait for the connection to come up. Process
 * context. It takes the socket lock only to read the default destination or to create a flow.
 */
int rds_sendmsg(struct socket *sock, struct msghdr *mh, size_t size)
{
	struct rds_sock *rs = to_rds_sock(sock->sk);
	struct rds_cmsgs cmsgs;
	struct rds_addr to;
	struct rds_msg *msg;
	int err;

	if (mh->msg_flags & ~RDS_SEND_FLAGS)
		return -EOPNOTSUPP;
	err = rds_send_destination(rs, mh, &to) ?: rds_cmsgs_parse(rs, mh, &cmsgs);
	if (err)
		return err;
	if (size > min(RDS_MAX_MESSAGE, rds_send_limit(rs)))
		return -EMSGSIZE;

	msg = rds_send_payload(rs, mh, cmsgs.zcookie);
	if (IS_ERR(msg))
		return PTR_ERR(msg);
	err = rds_cmsgs_apply(rs, &cmsgs, msg) ?:
	      rds_send(rs, &to, msg, mh->msg_flags & MSG_DONTWAIT);
	if (!err)
		return size;
	rds_cmsgs_undo(rs, &cmsgs, msg);
	rds_msg_put(msg);
	return err;
}

void rds_send_cancel(struct rds_sock *rs, const struct rds_addr *to)
{
	struct rds_flow *flow = rds_flow_lookup(rs, to);

	if (flow)
		rds_queue_cancel(flow, to->port);
}

/* Orphans or discards the messages of a closing socket, and frees its flows. */
void rds_send_close(struct rds_sock *rs)
{
	struct rds_flow *flow;
	unsigned long id;

	xa_for_each(&rs->flows, id, flow) {
		rds_queue_orphan(flow);
		rds_conn_put(flow->conn);
		kfree(flow);
		cond_resched();
	}
	xa_destroy(&rs->flows);
}
