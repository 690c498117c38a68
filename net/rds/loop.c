// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The loopback transport, for sockets on the same host. It has no link and no send queue:
 * sendmsg() puts the message straight on the receiving socket.
 */
#include <linux/sched/clock.h>

#include "addr.h"
#include "cong.h"
#include "conn.h"
#include "deliver.h"
#include "laddr.h"
#include "loop.h"
#include "msg.h"
#include "path.h"
#include "stats.h"
#include "sysctl.h"
#include "transport.h"
#include "wire.h"

const struct rds_transport rds_loop = { .name = "loopback", .type = RDS_TRANS_LOOP };

/* The sender has already waited for the port's congestion to end, so no other limit applies. */
static void rds_loop_deliver(const struct rds_conn_key *key, const struct in6_addr *from,
			     const struct in6_addr *to, struct rds_msg *msg)
{
	msg->from = (struct rds_addr) { *from, key->scope, msg->hdr.src_port };
	msg->times[0] = atomic_read(&rds_nr_rx_tracers) ? local_clock() : 0;
	guard(rcu)();
	rds_sock_deliver(rds_laddr_lookup(key->net, to, key->scope), msg, RDS_RECV_UNLIMITED);
}

static void rds_loop_pong(const struct rds_conn_key *key, u16 port)
{
	struct rds_msg *pong = NULL;

	rds_count(recv_ping);
	if (!rds_port_is_congested(key->net, &key->local, key->scope, port))
		pong = rds_msg_alloc(0, GFP_KERNEL_ACCOUNT);
	if (!pong) {
		rds_count(send_drop_pong);
		return;
	}
	rds_count(send_pong);
	pong->hdr.dst_port = port;
	rds_loop_deliver(key, &key->peer, &key->local, pong);
}

/* Delivers @msg or answers it as a ping, and consumes it. May sleep. */
void rds_loop_send(struct rds_conn *conn, struct rds_msg *msg)
{
	scoped_guard(spinlock_bh, &conn->lock) {
		msg->hdr.sequence = conn->paths->next_tx_seq++;
		WRITE_ONCE(conn->paths->next_rx_seq, conn->paths->next_tx_seq);
	}
	if (msg->hdr.dst_port == RDS_PORT_PING && rds_setting(ping_enable)) {
		rds_loop_pong(&conn->key, msg->hdr.src_port);
		rds_msg_put(msg);
	} else {
		rds_loop_deliver(&conn->key, &conn->key.local, &conn->key.peer, msg);
	}
}
