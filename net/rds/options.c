// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * setsockopt(), getsockopt() and ioctl() on an RDS socket. Everything here runs in process
 * context, and takes the socket lock only around the fields that it guards (see socket.h).
 */
#include <linux/kmod.h>
#include <linux/module.h>
#include <linux/rds.h>

#include "addr.h"
#include "cong.h"
#include "info.h"
#include "loop.h"
#include "mr.h"
#include "msg.h"
#include "options.h"
#include "send.h"
#include "socket.h"
#include "transport.h"

static int rds_value_exact(void *to, size_t needed, sockptr_t value, unsigned int size)
{
	return size != needed ? -EINVAL : copy_from_sockptr(to, value, needed) ? -EFAULT : 0;
}

static int rds_set_flag(bool *flag, sockptr_t value, unsigned int size)
{
	int on, err = copy_safe_from_sockptr(&on, sizeof(on), value, size);

	if (!err)
		WRITE_ONCE(*flag, on);
	return err;
}

/* RDS_CANCEL_SENT_TO. The option's length decides the address family; sa_family is ignored. */
static int rds_set_cancel(struct rds_sock *rs, sockptr_t value, unsigned int size)
{
	bool ipv6 = size >= sizeof(struct sockaddr_in6);
	union rds_sockaddr name;
	struct rds_addr to;
	int err;

	if (!rds_sock_is_bound(rs))
		return -ENOTCONN;
	err = copy_safe_from_sockptr(&name, ipv6 ? sizeof(name.in6) : sizeof(name.in), value, size);
	if (err)
		return err;
	name.sa.sa_family = ipv6 ? AF_INET6 : AF_INET;
	to = rds_sockaddr_parse(&name);
	rds_send_cancel(rs, &to);
	return 0;
}

static int rds_set_get_mr(struct rds_sock *rs, sockptr_t value, unsigned int size)
{
	struct rds_get_mr_args args;
	u64 cookie;

	return rds_value_exact(&args, sizeof(args), value, size) ?: rds_mr_add(rs, &args, &cookie);
}

/* RDS_GET_MR_FOR_DEST. The destination is ignored, because an MR is valid for every peer. */
static int rds_set_get_mr_for_dest(struct rds_sock *rs, sockptr_t value, unsigned int size)
{
	struct rds_get_mr_for_dest_args all;
	int err = rds_value_exact(&all, sizeof(all), value, size);
	struct rds_get_mr_args args;
	u64 cookie;

	if (err)
		return err;
	args = (struct rds_get_mr_args) { all.vec, all.cookie_addr, all.flags };
	return rds_mr_add(rs, &args, &cookie);
}

static int rds_set_free_mr(struct rds_sock *rs, sockptr_t value, unsigned int size)
{
	struct rds_free_mr_args args;
	int err = rds_value_exact(&args, sizeof(args), value, size);

	if (err || args.cookie)
		return err ?: rds_mr_remove(rs, lower_32_bits(args.cookie));
	lock_sock(&rs->sk);
	if (rs->transport && rs->transport->flush)
		rs->transport->flush();
	else
		err = -EINVAL;
	release_sock(&rs->sk);
	return err;
}

static int rds_set_monitor(struct rds_sock *rs, sockptr_t value, unsigned int size)
{
	int err = rds_set_flag(&rs->cong_monitor, value, size);

	if (!err && !READ_ONCE(rs->cong_monitor))
		rds_cong_remove_waiter(rs);
	return err;
}

static int rds_set_transport(struct rds_sock *rs, sockptr_t value, unsigned int size)
{
	const struct rds_transport *transport;
	int type, err;

	if (READ_ONCE(rs->transport))
		return -EOPNOTSUPP;
	err = rds_value_exact(&type, sizeof(type), value, size);
	if (err || type < 0 || type >= RDS_TRANS_COUNT)
		return err ?: -EINVAL;
	if (type == RDS_TRANS_IB && !net_eq(sock_net(&rs->sk), &init_net))
		return -EPROTOTYPE;
	if (type != RDS_TRANS_GAP && !rds_transport_is_loaded(type))
		request_module(type == RDS_TRANS_IB ? "rds_rdma" : "rds_tcp");
	transport = rds_transport_get(type);
	if (!transport)
		return -ENOPROTOOPT;

	lock_sock(&rs->sk);
	if (rs->transport)
		err = -EOPNOTSUPP;
	else
		WRITE_ONCE(rs->transport, transport);
	release_sock(&rs->sk);
	if (err)
		module_put(transport->owner);
	return err;
}

static int rds_set_timestamp(struct sock *sk, bool new, sockptr_t value, unsigned int size)
{
	int on, err = rds_value_exact(&on, sizeof(on), value, size);

	if (err)
		return -EFAULT;
	lock_sock(sk);
	sock_valbool_flag(sk, SOCK_TSTAMP_NEW, new);
	sock_valbool_flag(sk, SOCK_RCVTSTAMP, on);
	release_sock(sk);
	return 0;
}

/* SO_RDS_MSG_RXPATH_LATENCY. As on stock, every invalid argument gives -EFAULT. */
static int rds_set_traces(struct rds_sock *rs, sockptr_t value, unsigned int size)
{
	struct rds_rx_trace_so traces;
	u8 i;

	if (rds_value_exact(&traces, sizeof(traces), value, size) ||
	    traces.rx_traces > RDS_MSG_RX_DGRAM_TRACE_MAX)
		return -EFAULT;
	for (i = 0; i < traces.rx_traces; i++)
		if (traces.rx_trace_pos[i] >= RDS_MSG_RX_DGRAM_TRACE_MAX)
			return -EFAULT;

	/* recvmsg() reads these without the socket lock, so each byte must always be valid. */
	lock_sock(&rs->sk);
	atomic_add(!!traces.rx_traces - !!rs->traces.rx_traces, &rds_nr_rx_tracers);
	for (i = 0; i < traces.rx_traces; i++)
		WRITE_ONCE(rs->traces.rx_trace_pos[i], traces.rx_trace_pos[i]);
	WRITE_ONCE(rs->traces.rx_traces, traces.rx_traces);
	release_sock(&rs->sk);
	return 0;
}

int rds_setsockopt(struct socket *sock, int level, int option, sockptr_t value, unsigned int size)
{
	struct rds_sock *rs = to_rds_sock(sock->sk);

	if (level != SOL_RDS)
		return -ENOPROTOOPT;
	switch (option) {
	case RDS_CANCEL_SENT_TO:
		return rds_set_cancel(rs, value, size);
	case RDS_GET_MR:
		return rds_set_get_mr(rs, value, size);
	case RDS_GET_MR_FOR_DEST:
		return rds_set_get_mr_for_dest(rs, value, size);
	case RDS_FREE_MR:
		return rds_set_free_mr(rs, value, size);
	case RDS_RECVERR:
		return rds_set_flag(&rs->recverr, value, size);
	case RDS_CONG_MONITOR:
		return rds_set_monitor(rs, value, size);
	case SO_RDS_TRANSPORT:
		return rds_set_transport(rs, value, size);
	case SO_TIMESTAMP_OLD:
	case SO_TIMESTAMP_NEW:
		return rds_set_timestamp(&rs->sk, option == SO_TIMESTAMP_NEW, value, size);
	case SO_RDS_MSG_RXPATH_LATENCY:
		return rds_set_traces(rs, value, size);
	default:
		return -ENOPROTOOPT;
	}
}

int rds_getsockopt(struct socket *sock, int level, int option, char __user *value,
		   int __user *length)
{
	struct rds_sock *rs = to_rds_sock(sock->sk);
	int size, result;

	if (level != SOL_RDS)
		return -ENOPROTOOPT;
	if (option >= RDS_INFO_FIRST && option <= RDS_INFO_LAST)
		return rds_info_getsockopt(sock_net(&rs->sk), option, value, length);
	if (option != RDS_RECVERR && option != SO_RDS_TRANSPORT)
		return -ENOPROTOOPT;
	if (get_user(size, length))
		return -EFAULT;
	if (size < (int)sizeof(result))
		return -EINVAL;

	lock_sock(&rs->sk);
	if (option == RDS_RECVERR)
		result = READ_ONCE(rs->recverr);
	else
		result = rs->transport ? rs->transport->type : RDS_TRANS_NONE;
	release_sock(&rs->sk);
	return put_user(result, (int __user *)value) ?: put_user(sizeof(result), length);
}

/* A TCP socket's ToS stays 0, because TCP uses one connection for all types of service. */
static int rds_set_tos(struct rds_sock *rs, u8 tos)
{
	if (!rs->transport || rs->transport == &rds_loop)
		return -ENOIOCTLCMD;
	if (rs->tos || rs->has_sent)
		return -EINVAL;
	WRITE_ONCE(rs->tos, rs->transport->type == RDS_TRANS_IB ? tos : 0);
	return 0;
}

int rds_ioctl(struct socket *sock, unsigned int command, unsigned long arg)
{
	struct rds_sock *rs = to_rds_sock(sock->sk);
	u8 __user *value = (u8 __user *)arg;
	int err;
	u8 tos;

	if (command == SIOCRDSGETTOS)
		return put_user(READ_ONCE(rs->tos), value);
	if (command != SIOCRDSSETTOS)
		return -ENOIOCTLCMD;
	if (get_user(tos, value))
		return -EFAULT;
	lock_sock(&rs->sk);
	err = rds_set_tos(rs, tos);
	release_sock(&rs->sk);
	return err;
}
