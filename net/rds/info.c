// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The RDS_INFO_* and RDS6_INFO_* socket options, which return arrays of records to rds-info. Each
 * lists only the caller's network namespace, except for the counters, which are global. The IPv6
 * lists also include the IPv4 entries, with mapped addresses.
 */
#include <linux/rds.h>

#include "addr.h"
#include "conn.h"
#include "fsm.h"
#include "info.h"
#include "msg.h"
#include "path.h"
#include "sender.h"
#include "socket.h"
#include "stats.h"
#include "transport.h"

/**
 * struct rds_info - the reply that is being built
 * @net: the caller's network namespace
 * @ipv6: the records have the RDS6_INFO_* layout
 * @size: the size of one record
 * @buffer: holds the records that fit
 * @capacity: the size of @buffer
 * @used: the size of all records so far, including those that did not fit
 */
struct rds_info {
	struct net *net;
	bool ipv6;
	size_t size;
	char *buffer;
	size_t capacity;
	size_t used;
};

/* Appends @record. It goes to user space, so all of it must be initialised, padding included. */
void rds_info_add(struct rds_info *info, const void *record)
{
	if (info->used + info->size <= info->capacity)
		memcpy(info->buffer + info->used, record, info->size);
	info->used += info->size;
}
EXPORT_SYMBOL_NS_GPL(rds_info_add, HAWSER_NS);

static bool rds_info_shows(const struct rds_info *info, const struct net *net,
			   const struct in6_addr *local)
{
	return net == info->net && (info->ipv6 || rds_ip_is_v4(local) || ipv6_addr_any(local));
}

static void rds_info_counter(struct rds_info *info, const char *prefix, const char *name,
			     size_t index)
{
	struct rds_info_counter record = {};
	int cpu;

	snprintf(record.name, sizeof(record.name), "%s%s", prefix, name);
	for_each_possible_cpu(cpu)
		record.value += READ_ONCE(per_cpu_ptr(rds_counters, cpu)->of[index]);
	rds_info_add(info, &record);
}

#define RDS_COUNTER_NAME(name) #name,

static void rds_info_counters(struct rds_info *info)
{
	static const char *const names[] = { RDS_COUNTERS(RDS_COUNTER_NAME) };
	size_t i;

	for (i = 0; i < ARRAY_SIZE(names); i++)
		if ((!strstarts(names[i], "ib_") || rds_transport_is_loaded(RDS_TRANS_IB)) &&
		    (!strstarts(names[i], "tcp_") || rds_transport_is_loaded(RDS_TRANS_TCP)))
			rds_info_counter(info, "", names[i], i);
	for (i = RDS_OK + 1; i < RDS_NR_REASONS; i++)
		rds_info_counter(info, "drop_", rds_reason_name(i), RDS_NR_NAMED + i);
}

static u8 rds_info_flags(const struct rds_conn_path *path)
{
	bool idle = list_empty(&path->prio_queue) && list_empty(&path->rr_list);

	if (path->state == RDS_CONNECTING || path->state == RDS_ACCEPTING)
		return RDS_INFO_CONNECTION_FLAG_CONNECTING;
	if (!rds_path_is_up(path))
		return 0;
	return RDS_INFO_CONNECTION_FLAG_CONNECTED | (idle ? 0 : RDS_INFO_CONNECTION_FLAG_SENDING);
}

/* As on stock, a connection's record describes path 0. */
static void rds_info_conn(struct rds_info *info, struct rds_conn *conn)
{
	const struct rds_conn_path *path = conn->paths;
	struct rds6_info_connection v6 = {
		path->next_tx_seq, READ_ONCE(path->next_rx_seq), conn->key.local, conn->key.peer,
		.flags = rds_info_flags(path),
	};
	struct rds_info_connection v4 = {
		v6.next_tx_seq, v6.next_rx_seq, v6.laddr.s6_addr32[3], v6.faddr.s6_addr32[3],
		.flags = v6.flags, .tos = conn->key.tos,
	};

	strscpy(v6.transport, conn->transport->name, sizeof(v6.transport));
	memcpy(v4.transport, v6.transport, sizeof(v4.transport));
	rds_info_add(info, info->ipv6 ? (void *)&v6 : &v4);
}

static void rds_info_message(struct rds_info *info, const struct rds6_info_message *v6)
{
	struct rds_info_message v4 = {
		v6->seq, v6->len, v6->laddr.s6_addr32[3], v6->faddr.s6_addr32[3], v6->lport,
		v6->fport, .tos = v6->tos,
	};

	rds_info_add(info, info->ipv6 ? (const void *)v6 : &v4);
}

/* A message that has no sequence number yet shows an estimate, counted up from *@next. */
static void rds_info_queue(struct rds_info *info, struct rds_conn *conn, struct list_head *queue,
			   u64 *next)
{
	struct rds_msg *msg;

	list_for_each_entry(msg, queue, node)
		rds_info_message(info, &(struct rds6_info_message) {
			msg->hdr.sequence ?: (*next)++, msg->hdr.length, conn->key.local,
			conn->key.peer, htons(msg->hdr.src_port), htons(msg->hdr.dst_port),
			.tos = conn->key.tos });
}

static void rds_info_queued(struct rds_info *info, struct rds_conn *conn)
{
	struct rds_sender *sender;
	struct rds_conn_path *path;
	u64 next;

	rds_for_each_path(path, conn) {
		next = path->next_tx_seq;
		rds_info_queue(info, conn, &path->prio_queue, &next);
		list_for_each_entry(sender, &conn->senders, conn_node) {
			rds_info_queue(info, conn, &sender->backlogs[path->index].held, &next);
			rds_info_queue(info, conn, &sender->backlogs[path->index].msgs, &next);
		}
	}
}

static void rds_info_sent(struct rds_info *info, struct rds_conn *conn)
{
	struct rds_conn_path *path;
	u64 unused = 0;

	rds_for_each_path(path, conn)
		rds_info_queue(info, conn, &path->unacked, &unused);
}

static void rds_info_link(struct rds_info *info, struct rds_conn *conn)
{
	struct rds_conn_path *path;

	rds_for_each_path(path, conn)
		if (path->link)
			conn->transport->get_info(path->link, info, info->ipv6);
}

static void rds_info_received(struct rds_info *info, struct rds_sock *rs)
{
	struct rds_msg *msg;

	list_for_each_entry(msg, &rs->recv_queue, node)
		rds_info_message(info, &(struct rds6_info_message) {
			msg->hdr.sequence, msg->hdr.length, rs->bound.ip, msg->from.ip,
			htons(rs->bound.port), htons(msg->from.port) });
}

static void rds_info_sock(struct rds_info *info, struct rds_sock *rs)
{
	struct rds6_info_socket v6 = {
		rds_send_limit(rs), rs->bound.ip, rs->peer.ip, htons(rs->bound.port),
		htons(rs->peer.port), rds_recv_limit(rs), SOCK_INODE(rs->sk.sk_socket)->i_ino,
	};
	struct rds_info_socket v4 = {
		v6.sndbuf, v6.bound_addr.s6_addr32[3], v6.connected_addr.s6_addr32[3],
		v6.bound_port, v6.connected_port, v6.rcvbuf, v6.inum,
	};

	rds_info_add(info, info->ipv6 ? (void *)&v6 : &v4);
}

#define RDS_TRANS_ANY	U8_MAX

/* A list is built from connections or from sockets. The counters have neither function. */
static const struct rds_list {
	int option[2];
	size_t size[2];
	u8 transport;
	void (*of_conn)(struct rds_info *info, struct rds_conn *conn);
	void (*of_sock)(struct rds_info *info, struct rds_sock *rs);
} rds_lists[] = {
#define RDS_LIST(name, record) { RDS_INFO_##name, RDS6_INFO_##name }, \
	{ sizeof(struct rds_info_##record), sizeof(struct rds6_info_##record) }
	{ { RDS_INFO_COUNTERS }, { sizeof(struct rds_info_counter) }, RDS_TRANS_ANY },
	{ RDS_LIST(CONNECTIONS, connection), RDS_TRANS_ANY, rds_info_conn },
	{ RDS_LIST(SEND_MESSAGES, message), RDS_TRANS_ANY, rds_info_queued },
	{ RDS_LIST(RETRANS_MESSAGES, message), RDS_TRANS_ANY, rds_info_sent },
	{ RDS_LIST(RECV_MESSAGES, message), RDS_TRANS_ANY, NULL, rds_info_received },
	{ RDS_LIST(SOCKETS, socket), RDS_TRANS_ANY, NULL, rds_info_sock },
	{ RDS_LIST(TCP_SOCKETS, tcp_socket), RDS_TRANS_TCP, rds_info_link },
	{ RDS_LIST(IB_CONNECTIONS, rdma_connection), RDS_TRANS_IB, rds_info_link },
};

static void rds_info_conns(struct rds_info *info, const struct rds_list *list)
{
	struct rds_conn *conn;
	unsigned long id;

	guard(mutex)(&rds_conns_lock);
	xa_for_each(&rds_conns, id, conn) {
		if (!rds_info_shows(info, conn->key.net, &conn->key.local) ||
		    (list->transport != RDS_TRANS_ANY && list->transport != conn->key.transport))
			continue;
		scoped_guard(spinlock_bh, &conn->lock)
			list->of_conn(info, conn);
		cond_resched();
	}
}

static void rds_info_socks(struct rds_info *info, const struct rds_list *list)
{
	struct rds_sock *rs;

	guard(mutex)(&rds_socks_lock);
	list_for_each_entry(rs, &rds_socks, node) {
		if (!rds_info_shows(info, sock_net(&rs->sk), &rs->bound.ip))
			continue;
		scoped_guard(spinlock_bh, &rs->lock)
			list->of_sock(info, rs);
		cond_resched();
	}
}

static void rds_info_fill(struct rds_info *info, const struct rds_list *list)
{
	info->used = 0;
	if (list->of_conn)
		rds_info_conns(info, list);
	else if (list->of_sock)
		rds_info_socks(info, list);
	else
		rds_info_counters(info);
}

static const struct rds_list *rds_info_lookup(struct rds_info *info, int option)
{
	const struct rds_list *list;

	for (list = rds_lists; list < rds_lists + ARRAY_SIZE(rds_lists); list++) {
		info->ipv6 = option == list->option[1];
		info->size = list->size[info->ipv6];
		if (option == list->option[info->ipv6] &&
		    (list->transport == RDS_TRANS_ANY || rds_transport_is_loaded(list->transport)))
			return list;
	}
	return NULL;
}

/*
 * Copies the list of @option to user space, and returns the size of one record. Sets *@length to
 * the size of the whole list, also when it returns -ENOSPC.
 */
int rds_info_getsockopt(struct net *net, int option, char __user *value, int __user *length)
{
	struct rds_info info = { .net = net };
	const struct rds_list *list = rds_info_lookup(&info, option);
	int offered, result;

	if (get_user(offered, length))
		return -EFAULT;
	if (offered < 0)
		return -EINVAL;
	if (!list)
		return -ENOPROTOOPT;

	/* The first pass only measures. Repeat while the list outgrows the buffer. */
	for (rds_info_fill(&info, list); info.used > info.capacity && info.used <= offered;
	     rds_info_fill(&info, list)) {
		kvfree(info.buffer);
		info.capacity = min_t(size_t, 2 * info.used, offered);
		info.buffer = kvmalloc(info.capacity, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
		if (!info.buffer)
			return -ENOMEM;
	}
	if (info.used > offered)
		result = -ENOSPC;
	else
		result = copy_to_user(value, info.buffer, info.used) ? -EFAULT : info.size;
	kvfree(info.buffer);
	return put_user(min_t(size_t, info.used, INT_MAX), length) ?: result;
}
